"""The three kinds of access, and the compiled rollouts."""

import numpy as np
import pytest
from models import random_model

import cmdp_lp
from cmdp_lp import InputError
from primal_dual import GenerativeModel, LearnerError, LocalAccess, OnlineAccess, learn

ROVER = cmdp_lp.load("example:rover")
LANDER, PLAIN, SAND = (ROVER.states.index(name) for name in ("lander", "plain", "sand"))
REST, DRIVE, DRILL = (ROVER.actions.index(name) for name in ("rest", "drive", "drill"))


def as_function(model, **options):
    P, *rest = model.to_arrays()
    sums, calls = P.cumsum(axis=2), []

    def sample(state, action, rng):
        calls.append(None)
        return min(int(sums[state, action].searchsorted(rng.random())), len(P) - 1)

    return GenerativeModel.from_function(sample, *rest, **options), calls


def test_global_access_draws_from_the_row_and_reveals_the_signals_in_the_models_units():
    simulator, rng = GenerativeModel.from_model(ROVER), np.random.default_rng(0)
    draws = [simulator.query(SAND, DRIVE, rng) for _ in range(4000)]
    shares = np.bincount([draw.next_state for draw in draws], minlength=5) / 4000
    assert shares == pytest.approx(ROVER.to_arrays()[0][SAND, DRIVE], abs=0.035)
    assert draws[0].signals.tolist() == [0, 0.6, 0.1]
    assert simulator.queries == 4000


@pytest.mark.parametrize(("state", "action"), [(LANDER, DRILL), (5, REST), (-1, REST), ("lander", REST), (0, 1.0)])
def test_a_pair_that_does_not_exist_is_refused_and_not_counted(state, action):
    simulator = GenerativeModel.from_model(ROVER)
    with pytest.raises(LearnerError):
        simulator.query(state, action, np.random.default_rng(0))
    assert simulator.queries == 0


def test_local_access_opens_a_state_once_it_is_seen():
    local = LocalAccess(GenerativeModel.from_model(ROVER), np.random.default_rng(0))
    with pytest.raises(LearnerError, match="not been observed"):
        local.query(LANDER, DRIVE)
    assert local.reset() == LANDER
    with pytest.raises(LearnerError, match="not been observed"):
        local.actions(PLAIN)
    assert {local.query(LANDER, DRIVE).next_state for _ in range(200)} == {LANDER, PLAIN}
    assert len(local.actions(PLAIN)) == 3
    with pytest.raises(LearnerError, match="not been observed"):
        local.query(SAND, REST)
    assert local.queries == 200


def test_local_access_with_a_horizon_remembers_the_step():
    local = LocalAccess(GenerativeModel.from_model(ROVER.with_problem(horizon=2)), np.random.default_rng(0))
    state = local.reset()
    with pytest.raises(LearnerError, match="at step 1"):
        local.query(state, REST, step=1)
    local.query(state, REST)
    local.query(state, REST, step=1)
    with pytest.raises(LearnerError, match="not a step"):
        local.query(state, REST, step=2)


def test_online_access_follows_one_episode_of_a_model_that_changes_with_time():
    model = cmdp_lp.load("example:inventory,steps=3")
    online = OnlineAccess(GenerativeModel.from_model(model), np.random.default_rng(0))
    with pytest.raises(LearnerError, match="reset"):
        online.step(0)
    totals = np.zeros(2)
    for _ in range(1500):
        online.reset()
        totals += sum(online.step(1).signals for _ in range(3)) / 1500
    with pytest.raises(LearnerError, match="episode ended"):
        online.step(0)
    exact = cmdp_lp.evaluate(model, np.eye(4)[[1] * 10])
    assert totals == pytest.approx([exact.value, *exact.constraint_values], abs=0.02)
    assert online.queries == 4500
    assert not hasattr(online, "query")


@pytest.mark.parametrize("through_function", [False, True])
def test_rollouts_average_to_the_truncated_action_values(through_function):
    rng = np.random.default_rng(2)
    model = random_model(rng, 1)
    P, r, c, *_ = model.to_arrays()
    policy, paid = rng.dirichlet(np.ones(3), 4), np.stack([r, c[0]], axis=-1)
    exact = np.zeros_like(paid)
    for _ in range(3):
        exact = paid + 0.7 * P @ np.einsum("sa,sal->sl", policy, exact)
    simulator = as_function(model)[0] if through_function else GenerativeModel.from_model(model)
    m = 1500 if through_function else 40_000

    def spy(simulator, rng):
        yield policy, None
        simulator.keep(simulator.action_values(policy))
        yield policy, None

    run = learn(simulator, spy, parameters={"T": 2, "m": m, "H": 3})
    assert np.moveaxis(run.details, 0, -1) == pytest.approx(exact, abs=1.5 / m**0.5)
    assert run.queries == 3 * 12 * m


@pytest.mark.parametrize("algorithm", ["coin-betting", "npg-pd", "crpo", "opdop"])
def test_queries_are_linear_in_the_iterations_and_the_same_for_every_seed(algorithm):
    model, sizes = random_model(np.random.default_rng(3), 2), {"m": 3, "H": 4}
    if algorithm == "opdop":
        model, sizes = model.with_problem(horizon=4), {}
    queries = [learn(model, algorithm, seed=T, parameters={"T": T, **sizes}).queries for T in (1, 2, 7)]
    each = 4 if algorithm == "opdop" else 12 * 3 * 4
    assert np.diff(queries).tolist() == [each, 5 * each]
    assert learn(model, algorithm, known_model=True, parameters={"T": 2}).queries == 0


@pytest.mark.parametrize("algorithm", ["coin-betting", "npg-pd", "crpo", "opdop"])
def test_a_sampling_function_serves_every_learner_and_each_call_is_counted(algorithm):
    model, episodic = random_model(np.random.default_rng(4), 1), algorithm == "opdop"
    simulator, calls = as_function(model, max_queries=1000)
    if episodic:
        simulator = GenerativeModel.from_function(
            lambda *_: calls.append(None) or 0, *model.to_arrays()[1:5], 1, horizon=3, max_queries=1000
        )
    parameters = ({} if episodic else {"m": 2, "H": 3}) | ({} if algorithm == "crpo" else {"zeta": 0.1})
    assert learn(simulator, algorithm, parameters={"T": 5, **parameters}).queries == len(calls) > 0
    calls.clear()
    with pytest.raises(InputError, match="more than 1,000 calls"):
        learn(simulator, algorithm, parameters={"T": 500, **parameters})
    assert not calls
