"""Long horizons are solved step by step."""

import tracemalloc

import numpy as np
from pytest import approx
from scipy import sparse
from shapes import shaped_model

import cmdp_lp


def test_a_reward_at_the_edge_of_what_the_horizon_can_reach_counts():
    # Only walking on at each of six steps stands at state 5 for the last, where walking pays 10. Resting pays 1.
    states = np.arange(12_000)  # so that five steps have more than 100,000 transitions
    targets = np.column_stack([states, np.minimum(states + 1, states[-1])]).ravel()
    kernel = sparse.eye_array(len(states), format="csr")[targets]
    reward = np.column_stack([np.ones(len(states)), 10 * (states == 5)])
    model = cmdp_lp.CMDP.from_arrays(kernel, reward, [], [], 1.0 * (states == 0), 0)
    values = [cmdp_lp.solve(model.with_problem(discount=1, horizon=steps)).value for steps in (5, 6, 7)]
    assert values == approx([5, 10, 11])


def test_the_kernel_is_not_copied_for_each_step():
    discounted = shaped_model(np.random.default_rng(0), "scattered", 400, d=0)
    model = discounted.with_problem(horizon=300)
    cmdp_lp.solve(discounted.with_problem(horizon=300))  # compiles outside the measurement
    tracemalloc.start()
    cmdp_lp.solve(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * np.count_nonzero(discounted.to_arrays()[0])
