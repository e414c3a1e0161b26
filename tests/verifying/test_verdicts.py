"""How findings become verdicts, for our claims and for a user's."""

import math
import pickle
from dataclasses import replace

import pytest
from models import bandit
from scipy import stats

import verify
from cmdp_lp import InputError, load
from verify import Finding, Premise

MODEL = bandit([1, 0], [[0, 1]], [0.5])


@pytest.mark.parametrize(
    ("measured", "relation", "bound", "verdict"),
    [
        (1, "<=", 1, "holds"),
        (1 + 1e-10, "<=", 1, "holds"),
        (1 + 1e-8, "<=", 1, "violated"),
        (1 - 1e-8, ">=", 1, "violated"),
        (2, ">=", 1, "holds"),
        (0.9, "==", 1, "violated"),
        (math.nan, "<=", 1, "undecided"),
        (math.nan, "==", 1, "undecided"),
        (1, "==", math.nan, "undecided"),
        (1, ">=", math.nan, "undecided"),
        (5, "<=", math.inf, "holds"),
        (math.inf, "<=", 5, "violated"),
    ],
)
def test_one_inequality(measured, relation, bound, verdict):
    assert Finding(measured, relation, bound).verdict == verdict


def test_a_failed_premise_outranks_an_open_one():
    premises = [Premise("open", None), Premise("failed", False)]
    assert Finding(0, "<=", 1, premises=premises).verdict == "not-applicable"
    assert Finding(0, "<=", 1, premises=premises[:1]).verdict == "undecided"


@pytest.mark.parametrize(("misses", "draws"), [(1, 1), (3, 20), (0, 50)])
def test_the_binomial_limits_are_exact(misses, draws):
    mine = verify.claim("mine", "")(lambda case: Finding(float(case.seed < misses), "<=", 0, risk=0.1))
    ((low, high),) = verify.verify(MODEL, "plug-in", claims=[mine], repeats=draws).claims["failure_rate"]
    assert stats.binom(draws, low).sf(misses - 1) == pytest.approx(0.001 if misses else 1)
    assert stats.binom(draws, high).cdf(misses) == pytest.approx(0.001 if misses < draws else 1)


@pytest.mark.parametrize(("every", "verdict"), [(2, "violated"), (10, "undecided"), (1000, "holds")])
def test_a_probabilistic_claim_over_repeats(every, verdict):
    @verify.claim("mine", "It misses on every so many seeds.")
    def mine(case):
        return Finding(float((case.seed + 1) % every == 0), "<=", 0, risk=0.1)

    (found,) = verify.verify(MODEL, "plug-in", claims=[mine], repeats=60).rows
    assert (found.verdict, found.misses, found.draws) == (verdict, 60 // every, 60)


def test_a_claim_of_ones_own_is_verified_and_falsified():
    @verify.claim("mine/small-multipliers", "‖λ*‖₁ ≤ 1/(1 − γ).")
    def small(case):
        return Finding(case.optimum.multipliers.sum(), "<=", 1 / (1 - case.model.discount))

    assert verify.verify(MODEL, claims=[small]).claims.verdict.tolist() == ["holds"]
    search = verify.falsify(small)
    assert search.found and len(search.model.states) <= 2
    assert verify.verify(search.model, **search.arguments, claims=[small]).outcome == "no"


def test_exact_arithmetic_settles_what_a_wide_certificate_leaves_open(monkeypatch):
    solve = verify.Case.solve

    def blurred(case, model):
        found = solve(case, model)
        certificate = replace(found.certificate, lower=found.value - 1e-8, upper=found.value + 1e-8)
        return found if case.exact else replace(found, certificate=certificate)

    monkeypatch.setattr(verify.Case, "solve", blurred)
    report = verify.verify(MODEL, "plug-in", claims=["buckley/lemma-9"])  # it is tight here
    assert [each.verdict for each in report.rows] == ["holds", "holds"]
    assert verify.check(MODEL, [[0.5, 0.5]], epsilon=1e-9).passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"claims": ["buckley/lemma9"]}, "Did you mean 'buckley/lemma-9'"),
        ({"claims": ["buckley/theorem-4"]}, "setting='strict'"),
        ({"claims": ["buckley/theorem-1"], "algorithm": "plug-in"}, "algorithm='model-based'"),
        ({"claims": [verify.claim("mine", "")(lambda case: 3)]}, "must give a Finding"),
        ({"repeats": 0}, "repeats="),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(InputError, match=message):
        verify.verify(MODEL, **arguments)


def test_a_model_is_verified_after_it_was_sent_to_a_worker():
    sent = pickle.loads(pickle.dumps(load("example:lowrank"), protocol=4))
    assert verify.verify(sent, claims=["model-based/update-rule"]).outcome == "yes"
