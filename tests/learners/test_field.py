"""The field's ten learners: their accuracy, the published end points, and what they ask of the interface."""

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import InputError
from primal_dual import GenerativeModel, learn

ONLINE = ("opt-cmdp", "opt-dual", "opt-primal-dual", "conrl", "triple-q")
DISCOUNTED = random_model(np.random.default_rng(11), 2, twist="missing")
EPISODIC = bandit([1, 0, 0], [[0, 1, 0], [0, 0, 1]], [0.9, 0.6]).with_problem(discount=1, horizon=3)
ARMS = bandit([1, 0], [[0, 1]], [1], discount=0.5)


def error(model, policy):
    found = cmdp_lp.evaluate(model, policy)
    return max(cmdp_lp.solve(model).value - found.value, found.violation)


@pytest.mark.parametrize(
    ("algorithm", "known_model", "parameters", "allowed"),
    [
        ("opg-pd", True, {"T": 2000}, 0.02),
        ("rpg-pd", True, {"T": 2000}, 0.1),
        ("pid-lagrangian", True, {"T": 1000}, 0.1),
        ("gm-crl", False, {"N": 10**8}, 0.02),
        ("cspda", False, {"T": 500_000}, 0.1),
    ],
)
def test_a_discounted_learner_nears_the_optimum(algorithm, known_model, parameters, allowed):
    run = learn(DISCOUNTED, algorithm, known_model=known_model, parameters=parameters)
    assert error(DISCOUNTED, run.policy) <= allowed < error(DISCOUNTED, _uniform(DISCOUNTED)) / 2


@pytest.mark.parametrize("algorithm", ONLINE)
def test_an_online_learner_meets_two_limits(algorithm):
    episodes = 2000 if algorithm in ("triple-q", "opt-primal-dual") else 400
    run = learn(EPISODIC, algorithm, parameters={"T": episodes})
    assert run.queries == 3 * episodes
    assert error(EPISODIC, run.policy) <= 0.25


def _uniform(model):
    return GenerativeModel.from_model(model).task.uniform_policy()


@pytest.mark.parametrize(
    ("algorithm", "parameters", "ends"),
    [("rpg-pd", {"tau": 0.08}, (7.99797, -0.01251)), ("opg-pd", {}, (8.16304, -0.00134))],
)
def test_the_last_iterates_end_where_the_authors_do(algorithm, parameters, ends):
    model = cmdp_lp.load("example:ding-random")
    run = learn(model, algorithm, known_model=True, parameters={"T": 1061, "eta": 0.1, **parameters})
    found = cmdp_lp.evaluate(model, run.policy)
    assert len(run.policy) == 1
    assert (found.value, *found.constraint_values) == pytest.approx(ends, abs=5e-5)


def test_rpg_pd_ends_at_the_regularised_saddle_point():
    # With p the chance of the first arm: log(p/(1 − p)) = (1 − λ)/τ, and τλ = 1 − 2(1 − p).
    run = learn(ARMS, "rpg-pd", known_model=True, parameters={"T": 1000, "eta": 0.1, "tau": 0.3})
    p = run.policy.by_row[0, 0]
    multiplier = run.iterates.multipliers[-1, 0]
    assert np.log(p / (1 - p)) == pytest.approx((1 - multiplier) / 0.3)
    assert 0.3 * multiplier == pytest.approx(2 * p - 1)


@pytest.mark.parametrize("algorithm", ["rpg-pd", "opg-pd"])
def test_large_units_change_no_policy(algorithm):
    models = (bandit([3 * unit, 0], [[0, 5 * unit]], [4 * unit], discount=0.5) for unit in (1, 1000))
    small, large = (learn(model, algorithm, known_model=True, parameters={"T": 40}) for model in models)
    assert small.policy.by_row == pytest.approx(large.policy.by_row)


def test_cspda_calls_a_sampling_function_once_a_step():
    calls = []

    def sample(state, action, rng):
        calls.append(action)
        return action

    simulator = GenerativeModel.from_function(sample, [[1, 1], [0, 0]], [[0, 0], [1, 1]], [0.4], [1, 0], 0.5)
    run = learn(simulator, "cspda", parameters={"T": 700, "zeta": 0.5})
    assert len(calls) == run.queries == run.iterations == run.iterates.times[-1] == 700
    assert len(run.iterates.policies) <= 200


def test_equal_queries_set_each_learners_own_budget():
    runs = verify.compare(ARMS, ["gm-crl", "cspda"], seeds=1, queries=5000).tables["runs"]
    assert list(runs["queries"]) == [5000, 5000]


def test_gm_crl_says_when_no_model_is_feasible():
    run = learn(ARMS.with_problem(constraints=["c1>=3"]), "gm-crl", parameters={"N": 10})
    assert run.policy.by_row.tolist() == [[0, 1]]
    assert "violates them least" in run.notes[0]


def test_an_optimistic_learner_notes_only_its_last_plan():
    """Before any episode every state may be reached. After one, it is known that the limit is out of reach."""
    kernel = np.eye(2)[[[0], [1]]]
    model = cmdp_lp.CMDP.from_arrays(kernel, [[0], [0]], [[0], [1]], [0.5], [1, 0], 0.5)
    model = model.with_problem(discount=1, horizon=2)
    notes = [learn(model, "opt-cmdp", parameters={"T": T}).notes for T in (1, 3)]
    assert notes[0] == () and ["violates them least" in note for note in notes[1]] == [True]


@pytest.mark.parametrize(
    ("model", "algorithm", "settings", "cause"),
    [
        (EPISODIC, "cspda", {}, "discounted"),
        (ARMS, "triple-q", {}, "horizon"),
        (ARMS, "gm-crl", {"parameters": {"T": 5}}, "Unknown parameter"),
        (ARMS, "gm-crl", {"parameters": {"N": 5}, "known_model": True}, "no meaning"),
        (ARMS, "cspda", {"parameters": {"T": 10**12}}, "Too large"),
        (ARMS, "rpg-pd", {"parameters": {"eta": 2, "tau": 1}}, "product of at most 1"),
        (ARMS, "pid-lagrangian", {"parameters": {"smoothing": 1}}, "below 1"),
    ],
)
def test_a_run_that_makes_no_sense_is_refused(model, algorithm, settings, cause):
    with pytest.raises(InputError, match=cause):
        learn(model, algorithm, **settings)


def test_regret_is_summed_with_and_without_cancellation():
    @primal_dual.learner(criterion="horizon", access="online")
    def alternating(simulator, rng):
        while True:
            yield [[1, 0]], None  # worth 1, which is 0.25 more than the optimum, and 0.25 short of the limit
            yield [[0, 1]], None  # worth 0, and 0.75 beyond the limit

    model = bandit([1, 0], [[0, 1]], [0.25]).with_problem(discount=1, horizon=1)
    described = verify.describe(model, learn(model, alternating, parameters={"T": 4}))
    sums = {"regret": 1, "strong_regret": 1.5, "violation": -1, "strong_violation": 0.5}
    assert described.to_json()["regret"] == pytest.approx(sums)
    assert described.tables["regret"]["without"].tolist() == pytest.approx([1.5, 0.5])


@pytest.mark.parametrize("known_model", [True, False])
def test_an_extra_signal_is_valued_like_the_models_own(known_model):
    seen = []

    def spy(simulator, rng):
        policy = simulator.task.uniform_policy()
        seen.append(simulator.action_values(policy, extra=-2 * simulator.task.payoffs[1]))
        yield policy, None

    learn(DISCOUNTED, spy, known_model=known_model)
    assert seen[0][-1] == pytest.approx(-2 * seen[0][1])


def test_a_long_run_of_npg_pd_follows_its_rule():
    parameters = {"T": 4200, "eta1": 0.01, "eta2": 0.01}
    report = verify.verify(
        DISCOUNTED, "npg-pd", known_model=True, parameters=parameters, claims="npg-pd/update-rule"
    )
    assert set(report.claims["verdict"]) == {"holds"}
