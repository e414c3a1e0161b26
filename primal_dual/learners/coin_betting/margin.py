"""Line 2 of Algorithm 2: estimate the Slater constant ζ by maximising the estimated constraint values.

Approximate policy iteration maximises a weighted sum of the constraints. With several, the weights are those
against which the best mixture of the policies so far does worst. Fresh rollouts of that mixture then give a bound
that holds with probability 1 − δ whatever the features, since the theorem needs ζ from below.
"""

import math
from dataclasses import dataclass

import numpy as np

from cmdp_lp import Progress
from primal_dual import Simulator
from primal_dual.toolkit import Floats

_LEAST_ROLLOUTS = 10_000


@dataclass(frozen=True, eq=False)
class SlaterSample:
    """What the estimate rests on."""

    policies: list[Floats]
    rollouts: list[int]  # of each
    means: Floats  # (d,): the constraints' values, over all rollouts
    length: int  # of a rollout


def slater_lower_bound(simulator: Simulator, rng: np.random.Generator) -> float | None:
    """None if the confidence interval would take more than half of the estimate. Its cost depends on no draw."""
    task = simulator.task
    before = simulator.queries
    policies, shares = _best_mixture(simulator, rounds=min(10 + 10 * len(task.limits), 100))
    draws = max((simulator.queries - before) // simulator.rollout_length, _LEAST_ROLLOUTS)
    totals = np.zeros(len(task.limits))
    counts = rng.multinomial(draws, shares).tolist()
    for policy, rollouts in zip(policies, counts):
        totals += simulator.summed_returns(policy, rollouts)[1:]
    simulator.keep(SlaterSample(policies, counts, totals / draws, simulator.rollout_length))
    estimate = float((totals / draws - task.limits.clip(0, task.mass)).min())  # truncation can only lower it
    radius = task.mass * math.sqrt(math.log(len(totals) / simulator.delta) / (2 * draws))
    return estimate - radius if estimate > 2 * radius else None


def _best_mixture(simulator: Simulator, rounds: int) -> tuple[list[Floats], Floats]:
    task = simulator.task
    policy = task.uniform_policy()
    policies = []
    margins = []
    for index in range(rounds):
        simulator.progress(Progress("estimating the Slater constant", index / rounds))
        q_values = simulator.action_values(policy)
        policies.append(policy)
        margins.append(task.bounded_margins(policy, q_values))
        shares, weights = _game(np.array(margins))
        weighted = np.where(task.available, np.moveaxis(q_values[1:], 0, -1) @ weights, -np.inf)
        best = weighted == weighted.max(axis=-1, keepdims=True)
        policy = best / best.sum(axis=-1, keepdims=True)  # ties share, so that it still explores
    return policies, shares


def _game(margins: Floats) -> tuple[Floats, Floats]:
    """The mixture of the rows whose least column is greatest, and the weights on the columns that prove it."""
    from scipy.optimize import linprog

    rows, columns = margins.shape
    found = linprog(
        -np.eye(1, rows + 1, rows)[0],
        A_ub=np.column_stack([-margins.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[[1.0] * rows + [0.0]],
        b_eq=[1.0],
        bounds=[(0, None)] * rows + [(None, None)],
    )
    shares = found.x[:-1].clip(0)
    return shares / shares.sum(), -found.ineqlin.marginals
