"""The claims of chapters 3 and 4 and of the baselines: they pass correct learners."""

from dataclasses import replace

import numpy as np
import pytest
from models import bandit

import cmdp_lp
import primal_dual
import verify

CLAIMS = [each for each in verify.list_claims().to_json()["claims"] if not each["id"].endswith("/update-rule")]


def about(algorithm):
    return [each for each in CLAIMS if algorithm in (each["algorithms"] or [])]


def judged(model, algorithm, known_model=False, **parameters):
    claims = [each["id"] for each in about(algorithm)]
    return verify.verify(model, algorithm, claims=claims, known_model=known_model, parameters=parameters).rows


def failures(rows, verdicts=("violated",)):
    return {row.id for row in rows if row.verdict in verdicts and not row.known_false}


def random_case(rng, algorithm):
    """Signals of any scale and direction, missing actions, slack limits, and features that need not fit."""
    S, A, d, gamma = rng.integers(1, 5), rng.integers(1, 4), rng.integers(4), rng.choice([0, 0.5, 0.9])
    P, available = rng.dirichlet(np.full(S, 0.3), (S, A)), (rng.random((S, A)) < 0.8) | (np.arange(A) == 0)
    signals = rng.random((1 + d, S, A)) - rng.choice([0, 0.5])
    signals *= 10 ** rng.uniform(-2, 2, (1 + d, 1, 1)) if rng.random() < 0.5 else 1
    horizon, known = int(rng.integers(1, 4)) if algorithm == "opdop" else None, bool(rng.random() < 0.4)
    model = cmdp_lp.CMDP.from_arrays(
        P, *(signals[0], signals[1:], np.zeros(d)), np.eye(S)[0], gamma, available=available
    )
    model = model.with_problem(horizon=horizon)
    reached = cmdp_lp.evaluate(model, available / available.sum(axis=1, keepdims=True)).constraint_values
    sides, room = (
        rng.choice([-1, 1], d),
        rng.choice([0.05, 5], d) * np.abs(signals[1:]).max(axis=(1, 2), initial=0),
    )
    limits = [f"c{i + 1}{'>=' if sides[i] > 0 else '<='}{reached[i] - sides[i] * room[i]}" for i in range(d)]
    model = replace(model, constraints=()).with_problem(constraints=limits)
    parameters = {"T": int(10 ** rng.uniform(0, 2))}
    if not (known and horizon):
        parameters["features"] = ["one-hot", "tiles", rng.standard_normal((S, A, 3))][rng.integers(3)]
    if algorithm == "opdop":
        parameters["constants"] = str(rng.choice(["practical", "theory", "printed"]))
        if not known and rng.random() < 0.5:
            parameters["kernel_features"] = np.stack([P, rng.standard_normal(P.shape) / S], axis=-1)
    elif not known:
        parameters |= {"m": int(rng.integers(1, 20)), "H": int(rng.integers(1, 20))}
    return model, known, parameters


@pytest.mark.parametrize("algorithm", ["coin-betting", "npg-pd", "crpo", "opdop"])
def test_no_sound_claim_fails_on_a_correct_run_and_each_is_put_to_the_test(algorithm):
    held = set()
    for seed in range(25):
        model, known, parameters = random_case(np.random.default_rng(seed), algorithm)
        rows = judged(model, algorithm, known, **parameters)
        assert not failures(rows, ("violated", "undecided")), seed
        held |= {row.claim.key for row in rows if row.verdict == "holds"}
    sound = {(each["id"], each["variant"]) for each in about(algorithm) if not each["known_false"]}
    silent = {name for name, _ in sound - held}
    open_constants = {"liu/lemma-4.2.3", "liu/lemma-4.2.4", "liu/lemma-4.2.5", "liu/optimism"}
    discounted = {"liu/assumption-3.2.1", "liu/equation-4.6", "liu/equation-4.7"}  # the last two need a horizon
    unmixed = {"liu/uniform-mixture"} if algorithm == "crpo" else set()
    assert silent == (open_constants if algorithm == "opdop" else discounted | unmixed)


@pytest.mark.parametrize("source", ["garnet,states=5", "garnet,states=160,successors=3", "inventory"])
def test_the_judges_batched_values_are_those_of_evaluate(source):
    model = cmdp_lp.load(f"example:{source}")
    run = primal_dual.learn(model, "opdop" if model.horizon else "npg-pd", known_model=True, parameters={"T": 4})
    case = verify.Case(model, given_run=run)
    for values, (_, policy) in zip(case.iterates.values, case.run.iterates.policies):
        found = cmdp_lp.evaluate(model, policy)
        assert values == pytest.approx([found.value, *found.constraint_values])


def test_the_bias_is_the_chebyshev_error_and_not_that_of_least_squares():
    rows = judged(bandit([0, 0, 0, 0.8], [], []), "crpo", True, T=3, features=np.ones((4, 1)))
    (row,) = (row for row in rows if row.id == "liu/assumption-3.2.1")
    assert (row.measured.low, row.measured.high) == pytest.approx((0.4, 0.4))
    assert row.verdict == "not-applicable" and "no value for ε_b" in row.failed_premise


def test_features_that_miss_the_kernel_are_a_failed_premise_and_no_violation():
    model = cmdp_lp.load("example:inventory,steps=2")
    good = judged(model, "opdop", T=5, constants="theory")
    bad = judged(model, "opdop", T=5, constants="theory", kernel_features=np.full((10, 4, 10, 1), 0.1))
    for rows, verdict in ((good, "holds"), (bad, "not-applicable")):
        chosen = [row for row in rows if row.part == "|P − ψ·θ| = 0" or row.claim.guarantee]
        assert [row.verdict for row in chosen] == [verdict] * 3 and not failures(rows)


def test_the_least_constant_for_optimism_has_its_closed_form():
    """One arm that pays 1: before any data the fit is 0 and the width is 1, so β must be 1."""
    rows = judged(bandit([1], [], []).with_problem(horizon=1), "opdop", T=10)
    (row,) = (row for row in rows if row.id == "liu/optimism" and row.variant == "printed")
    assert row.measured.low == pytest.approx(np.log(10 / 0.05) ** -0.5) and row.verdict == "not-applicable"


@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize("horizon", [None, 3])
def test_somebody_elses_trace_is_judged_in_the_models_units(horizon, priced):
    rng = np.random.default_rng(0)
    model = cmdp_lp.load("example:rover", horizon=horizon, constraints=["contact>=2.5"] if horizon else [])
    policies = np.array(
        [model.posed.decisions.spread(rng.random(len(model.posed.decisions.action))) for _ in range(6)]
    )
    policies /= policies.sum(axis=-1, keepdims=True)
    verdict = verify.check(model, policies, multipliers=3 * rng.random((6, 2)) if priced else None)
    rows = [row for row in verdict.to_json()["claims"] if not row["known_false"]]
    assert {row["verdict"] for row in rows} == {"holds"}
    assert ("liu/equation-4.6" in {row["id"] for row in rows}) == bool(horizon)
    (gap,) = (row for row in rows if row["part"] == "gap")
    assert gap["measured"][0] == pytest.approx(verdict.gap)


def test_a_bound_that_is_only_rounding_has_no_ratio():
    """With the model known, CRPO's bound is its tolerance plus rounding."""
    rows = [judged(cmdp_lp.load("example:rover"), "crpo", True, T=50, tolerance=allowed) for allowed in (0, 0.01)]
    rounding, real = (row for run in rows for row in run if row.id == "crpo/feasibility")
    assert rounding.verdict == "holds" and rounding.bound < 1e-12 and rounding.ratio is None
    assert real.ratio == pytest.approx(real.measured.high / 0.01)


@pytest.mark.parametrize(
    ("algorithm", "name", "choice", "other"),
    [
        ("coin-betting", "dual", "printed", "repaired"),
        ("coin-betting", "dual", "practical", "repaired"),
        ("opdop", "constants", "theory", "printed"),
        ("opdop", "constants", "printed", "theory"),
    ],
)
def test_each_form_of_a_rule_passes_its_own_run_and_no_other(algorithm, name, choice, other):
    model = bandit([1, 0], [[0, 1]], [0.7])
    model = model.with_problem(horizon=1) if algorithm == "opdop" else model
    parameters = {"T": 30, name: choice}
    report = verify.verify(model, algorithm, parameters=parameters, claims=[f"{algorithm}/update-rule"])
    assert set(report.claims["verdict"]) == {"holds"}

    run = primal_dual.learn(model, algorithm, known_model=True, parameters=parameters)
    iterates = verify.Case(model, given_run=run).iterates
    trace = {"policy": iterates.policies, "multipliers": iterates.multipliers, "algorithm": algorithm}
    own, foreign = (str(verify.check(model, **trace, parameters={name: each})) for each in (choice, other))
    assert "follows the rule" in " ".join(own.split()) and "departs from the rule" in " ".join(foreign.split())
