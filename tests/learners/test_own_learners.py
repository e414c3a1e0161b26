"""A user's generator under the driver: what it is given, what is kept of it, and how its mistakes are reported."""

import functools
import sys
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import InputError
from primal_dual import learn
from primal_dual.toolkit import share

ROVER = cmdp_lp.load("example:rover")  # its states have different actions, and it limits a cost
TIMED = ROVER.with_problem(horizon=4, constraints=["contact>=1"])
CHANGING = cmdp_lp.load("example:inventory,steps=3")


def ascent(simulator, rng, *, step=0.1):
    task = simulator.task
    policy = task.uniform_policy()
    multipliers = np.zeros(len(task.limits))
    while True:
        yield policy, multipliers
        q = simulator.action_values(policy)
        multipliers = np.maximum(multipliers - step * task.margins(policy, q), 0)
        policy = policy * np.exp(step * task.lagrangian(q, multipliers))
        policy /= policy.sum(axis=-1, keepdims=True)


def seen_by_a_learner(model, look, **settings):
    seen = []

    def spy(simulator, rng):
        seen.append(look(simulator, rng))
        yield simulator.task.uniform_policy(), None

    return seen, learn(model, spy, **settings)


def plain_action_values(model, policy):
    """(1 + d, S, A) or (1 + d, H, S, A) in the model's units, by a slow loop."""
    values = np.zeros((len(model.states), len(model.posed.used_signals)))
    tables = []
    for step in reversed(range(model.horizon or 400)):
        stage = model.posed.steps[step if model.horizon else 0]
        q = np.zeros((len(model.states), len(model.actions), values.shape[1]))
        q[stage.pair_state, stage.pair_action] = model.posed.payoffs(
            stage
        ) * model.posed.signs + model.discount * (stage.kernel @ values)
        values = np.einsum("sa,sal->sl", policy[step] if model.horizon else policy, q)
        tables.insert(0, q)
    return np.moveaxis(np.array(tables) if model.horizon else tables[0], -1, 0)


@pytest.mark.parametrize("model", [ROVER, TIMED, CHANGING, TIMED.with_problem(discount=0.5)], ids=repr)
@pytest.mark.parametrize("known", [True, False])
def test_action_values_are_those_of_a_plain_loop_in_the_models_units(model, known):
    def look(simulator, rng):
        return simulator.task.uniform_policy(), simulator.action_values(simulator.task.uniform_policy())

    [(policy, q)], run = seen_by_a_learner(
        model, look, known_model=known, parameters={} if known else {"m": 20_000}
    )
    assert q == pytest.approx(plain_action_values(model, policy), abs=1e-12 if known else 0.1)
    assert (run.queries == 0) == known


@pytest.mark.parametrize("model", [ROVER, TIMED, CHANGING], ids=repr)
def test_a_case_has_the_true_values_of_every_iterate(model):
    case = verify.verify(model, ascent, known_model=True, parameters={"T": 5, "step": 0.3}, claims=[])._case
    iterates = case.iterates
    payoffs = primal_dual.GenerativeModel.from_model(model).task.payoffs
    assert (case.epsilon, case.delta, case.parameters["step"], len(iterates)) == (0.1, 0.05, 0.3, 5)
    for t, policy in enumerate(iterates.policies):
        verdict = verify.check(model, policy)
        assert (iterates.gaps[t], -iterates.margins[t].min()) == pytest.approx((verdict.gap, verdict.violation))
        assert iterates.action_values[t] == pytest.approx(plain_action_values(model, policy))
        collected = (payoffs * iterates.occupancies[t]).reshape(len(payoffs), -1).sum(axis=1)
        assert collected == pytest.approx([verdict.value, *verdict.constraint_values])
    assert iterates.estimates == pytest.approx(iterates.action_values, abs=1e-12)


@pytest.mark.parametrize("model", [ROVER, TIMED, ROVER.with_problem(minimize="wear")], ids=repr)
def test_a_real_algorithm_reaches_the_optimum(model):
    run = learn(model, ascent, known_model=True, parameters={"T": 3000})
    assert verify.check(model, run.policy, epsilon=0.1).passed


def test_p_is_withheld_and_does_not_pass_for_data():
    [(P, r, *_)], _ = seen_by_a_learner(ROVER, lambda simulator, _: simulator.task.to_arrays())
    assert (r == ROVER.to_arrays()[1]).all()
    uses = [np.asarray, len, lambda P: P[0], lambda P: 0.9 * P, lambda P: r @ P, lambda P: P.shape, np.linalg.inv]
    for use in uses:
        with pytest.raises(InputError, match="P is withheld"):
            use(P)
    with pytest.raises(InputError, match="Expected a CMDP"):
        seen_by_a_learner(ROVER, lambda simulator, _: cmdp_lp.solve(simulator.task))
    [(P, *_)], _ = seen_by_a_learner(ROVER, lambda simulator, _: simulator.task.to_arrays(), known_model=True)
    assert (ROVER.to_arrays()[0] == P).all()


def test_frequencies_have_a_row_for_every_state_and_action():
    [estimate], run = seen_by_a_learner(ROVER, lambda simulator, rng: simulator.frequencies(10**8, rng))
    P = ROVER.to_arrays()[0]
    assert estimate.toarray().reshape(P.shape) == pytest.approx(P, abs=1e-3) and run.queries == 12 * 10**8


@pytest.mark.parametrize("model", [ROVER, CHANGING], ids=repr)
def test_a_model_based_learner_gets_the_claims_about_its_empirical_model(model):
    def plan(simulator, rng):
        optimum = cmdp_lp.solve(simulator.empirical_model(10**6, rng))
        yield optimum.policy, optimum.multipliers

    report = verify.verify(model, plan)
    duality = report.claims[report.claims.id == "buckley/strong-duality"]
    assert list(duality.model) == ["true", "empirical"] and report.outcome == "yes"
    assert report.empirical_optimum.value == pytest.approx(report.optimum.value, abs=0.05)


def test_online_access_plays_episodes_and_allows_nothing_else():
    totals = []

    @primal_dual.learner(access="online")
    def play(simulator, rng, *, cheat=False):
        policy = simulator.task.uniform_policy()
        while True:
            totals.append(simulator.episode(policy, rng).signals.sum(axis=0))
            if cheat:
                simulator.action_values(policy)
            yield policy, None

    run = learn(TIMED, play, parameters={"T": 3000})
    exact = cmdp_lp.evaluate(TIMED, run.policy.draw(np.random.default_rng(0)))
    assert np.mean(totals, axis=0) == pytest.approx([exact.value, *exact.constraint_values], abs=0.08)
    assert run.queries == 4 * 3000
    with pytest.raises(InputError, match="declares online access"):
        learn(TIMED, play, parameters={"cheat": "true"})


def test_a_copy_of_one_of_ours_gets_the_same_general_claims(tmp_path):
    ours_as_text = (Path(primal_dual.__file__).parent / "learners" / "npg_pd.py").read_text("utf-8")
    (tmp_path / "mine.py").write_text(ours_as_text.replace('"npg-pd"', '"mine/copy"'), "utf-8")
    copy = verify.load_plugin(tmp_path / "mine.py").npg_pd
    ours, theirs = (
        verify.verify(ROVER, each, known_model=True, parameters={"T": 20}) for each in ("npg-pd", copy)
    )
    assert set(ours.claims.id) - set(theirs.claims.id) == {"ding/theorem-10", "npg-pd/update-rule"}


def test_a_strict_run_says_if_its_learner_never_asked_for_the_setting():
    for look, notes in [(lambda simulator, _: simulator.strict, 0), (lambda *_: None, 1)]:
        _, run = seen_by_a_learner(ROVER, look, setting="strict", parameters={"T": 1})
        assert sum("no strict setting" in note for note in run.notes) == notes


def test_an_episode_cannot_outlast_the_horizon():
    with pytest.raises(primal_dual.LearnerError, match="at most 4 step"):
        seen_by_a_learner(TIMED, lambda simulator, rng: simulator.episode(simulator.task.uniform_policy(), rng, 5))


@pytest.mark.parametrize("seed", range(20))
def test_no_sound_claim_of_ours_fails_on_a_users_learner(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, seed % 3).with_problem(horizon=[None, 3][seed % 2], discount=0.7)
    report = verify.verify(model, ascent, known_model=seed % 4 < 2, seed=seed, parameters={"T": 8})
    assert report.outcome == "yes" and "liu/uniform-mixture" in set(report.claims.id)


def test_parameters_come_as_text_or_as_they_are():
    def echo(simulator, rng, *, T, rate=0.5, rounds=3, rule="a", fast=False, extra=None):
        simulator.report(twice=2 * T)
        while True:
            yield simulator.task.uniform_policy(), None

    given = {"T": "2", "rate": "1", "rounds": "1e2", "rule": "7", "fast": "True", "extra": "1/4"}
    expected = {"T": 2, "rate": 1.0, "rounds": 100, "rule": "7", "fast": True, "extra": 0.25, "twice": 4}
    found = learn(ROVER, echo, parameters=given).parameters
    assert found == expected and list(map(type, found.values())) == list(map(type, expected.values()))
    run = learn(ROVER, functools.partial(echo, rounds=9), parameters={"T": 1, "extra": np.eye(2)})
    assert verify.describe(ROVER, run).to_json()["parameters"].items() >= {"rounds": 9, "extra": "array"}.items()
    for bad, message in [
        ({"rat": 1}, "Did you mean 'rate'"),
        ({"rate": "x"}, "not a number"),
        ({"T": 0}, "whole"),
    ]:
        with pytest.raises(InputError, match=message):
            learn(ROVER, echo, parameters=bad)


def test_the_output_can_be_the_last_iterate_or_chosen_ones():
    def arms(simulator, rng, *, chosen=None):
        for t in range(4):
            if chosen is not None:
                simulator.choose(chosen)
            yield [[t / 4, 1 - t / 4]], None

    model = bandit([1, 0], [], [])
    runs = [learn(model, arms), learn(model, arms, parameters={"chosen": [0, 1]})]
    runs.append(learn(model, primal_dual.learner(output="last")(arms)))
    assert [cmdp_lp.evaluate(model, run.policy).value for run in runs] == pytest.approx([3 / 8, 1 / 8, 3 / 4])
    assert runs[0].iterations == 4 and "ended by itself after 4" in runs[0].notes[0]


def test_a_learner_that_never_yields_again_is_stopped_at_the_budget():
    def greedy(simulator, rng):
        yield simulator.task.uniform_policy(), None
        while True:
            simulator.frequencies(1, rng)

    assert verify.compare(ROVER, [greedy], queries=100, seeds=1).tables["runs"].iterations[0] == 1


UNIFORM = primal_dual.GenerativeModel.from_model(ROVER).task.uniform_policy()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (UNIFORM, "must yield .policy, multipliers."),
        ((UNIFORM.T[:2], None), r"shape \(5, \d\); found \(2, 5\)"),
        ((None, None), "must be probabilities"),
        ((UNIFORM * 2, None), "sum to 2"),
        ((UNIFORM * np.nan, None), "State 'lander'"),
        ((np.full(UNIFORM.shape, 1 / UNIFORM.shape[1]), None), "does not exist there"),
        ((UNIFORM, [1, 2, 3]), "one for each constraint"),
        ((UNIFORM, [0, -1]), "0 or more"),
        ((UNIFORM, [0, np.nan]), "finite"),
        ((UNIFORM, None), "at every iteration, or at none"),
    ],
)
def test_a_bad_iterate_is_refused_with_the_learners_name_and_the_iteration(step, message):
    def faulty(simulator, rng):
        yield UNIFORM, [0, 0]
        yield step

    with pytest.raises(InputError, match=f"^faulty, iteration 1: .*{message}"):
        learn(ROVER, faulty)


def test_an_exception_in_a_learner_is_its_own_and_has_its_place():
    def dividing(simulator, rng):
        yield UNIFORM, None
        yield 1 / 0

    with pytest.raises(
        InputError, match=r"dividing failed in iteration 1: ZeroDiv.*test_own_learners.py, line \d"
    ):
        learn(ROVER, dividing)
    with pytest.raises(InputError, match="It must yield"):
        learn(ROVER, lambda simulator, rng: None)


def crashing_at_once(simulator, rng):
    yield {}["policy"]


def exiting(simulator, rng):
    yield sys.exit(1)


def evaluating_nan(simulator, rng):
    yield simulator.action_values(UNIFORM * np.nan), None


def estimating_nan(simulator, rng):
    simulator.report_estimates(UNIFORM, np.full((3, *UNIFORM.shape), np.nan))
    yield UNIFORM, None


def yielding_nan(simulator, rng):
    yield UNIFORM, [np.nan, 0]


def yielding_nothing(simulator, rng):
    yield from ()


@primal_dual.learner(yields="run")
def returning_no_run(simulator, rng):
    return UNIFORM


@pytest.mark.parametrize(
    "faulty",
    [crashing_at_once, exiting, evaluating_nan, estimating_nan, yielding_nan, yielding_nothing, returning_no_run],
)
def test_a_failure_is_a_learner_error(faulty):
    with pytest.raises(primal_dual.LearnerError, match=f"^{faulty.__name__}"):
        learn(ROVER, faulty)


def test_a_refusal_is_no_failure():
    for algorithm, parameters in [("pid-lagrangian", {"smoothing": 2}), ("npg-pd", {"T": 10**12})]:
        with pytest.raises(InputError) as refusal:
            learn(ROVER, algorithm, parameters=parameters)
        assert not isinstance(refusal.value, primal_dual.LearnerError)


def test_what_the_callers_listener_raises_is_not_blamed_on_the_learner():
    def listener(progress):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        learn(ROVER, "adaptive", progress=listener)


def test_a_learner_can_return_a_whole_run():
    @primal_dual.learner("mine/whole", yields="run")
    def whole(simulator, rng, *, N=10, rule: Literal["a", "b"] = "a", part: Annotated[Fraction, share] = 1):
        simulator.keep(part)
        return primal_dual.Run(policy=cmdp_lp.solve(simulator.empirical_model(N, rng)).policy.as_mixture())

    run = learn(ROVER, whole, seed=4, parameters={"N": 10**8, "part": "1/3"})
    assert (run.algorithm, run.settings.seed, run.queries) == ("mine/whole", 4, 12 * 10**8)
    assert run.details == Fraction(1, 3) and verify.check(ROVER, run.policy, epsilon=0.01).passed
    with pytest.raises(InputError, match="Unknown value 'c'"):
        learn(ROVER, whole, parameters={"rule": "c"})


def test_crpo_returns_its_nearest_iterate_when_a_budget_ends_it_before_any_passed():
    model = bandit([1, 0], [[0, 1]], [0.99])
    parameters = {"m": 1, "H": 1, "step": 0.1}
    cut_short = verify.compare(model, ["crpo"], queries=20, seeds=1, parameters=parameters).tables["runs"]
    whole = learn(model, "crpo", parameters=parameters | {"T": int(cut_short.iterations[0])})
    assert len(whole.policy) == 1 < whole.iterations
    assert cut_short.violation[0] == pytest.approx(cmdp_lp.evaluate(model, whole.policy).violation)
