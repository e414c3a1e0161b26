"""Inside the judge: its p-values, its intervals, and the identities that catch its own faults."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from faults import wrapped
from models import random_model
from scipy import sparse, stats

import verify
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.intervals import Interval, greatest
from verify import Finding
from verify.papers.liu.episodic import episodes
from verify.papers.rules import chance, samples
from verify.papers.rules.empirical import _uniform_p_value
from verify.report.numbers import cell_text


@pytest.mark.parametrize(("n", "p"), list(product([1, 7, 300, 5000], [1e-6, 0.02, 0.31, 0.5])))
def test_the_binomial_p_values_bound_the_exact_tails(n, p):
    k = np.arange(n + 1.0)
    kernel = sparse.csr_array(np.tile([p, 1 - p], (n + 1, 1)))
    far, close, _ = samples._p_values(kernel, np.column_stack([k, n - k]).ravel(), float(n), 1.0)
    mass = stats.binom.pmf(k, n, p)
    for p_values in (far, close):
        order = np.argsort(p_values)
        assert (mass[order].cumsum() <= p_values[order] * (1 + 1e-9) + 1e-300).all()


@pytest.mark.parametrize("draws", [1e3, 1e9])
def test_pooling_tells_half_and_four_times_the_samples_from_the_right_number(draws):
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.full(5, 9), 400)

    def pooled(factor):
        counts = rng.multinomial(int(factor * draws), P) / factor
        far, close, _ = samples._p_values(sparse.csr_array(P), counts.ravel(), draws, 1.0)
        return chance.product_of(far) < chance.LEVEL, chance.product_of(close) < chance.LEVEL

    assert [pooled(1), pooled(0.5), pooled(4)] == [(False, False), (True, False), (False, True)]


@pytest.mark.parametrize("p", [0.01, 0.5])
def test_the_drift_p_value_bounds_a_binomial_tail(p):
    n = 1000
    tails = [
        (chance.drift_p_value(k - n * p, n * p * (1 - p), 1.0), stats.binom.sf(k - 1, n, p)) for k in range(n)
    ]
    assert all(bound >= exact for bound, exact in tails)
    assert all(bound < chance.LEVEL for bound, exact in tails if exact < 1e-20)


def test_uniform_draws_are_suspected_no_more_often_than_their_p_value_says():
    rng = np.random.default_rng(0)
    suspected = Counter(n for n in [1, 2, 5, 50] * 1000 if _uniform_p_value(rng.random(n), 0.0) < 0.05)
    assert max(suspected.values()) < 70
    assert _uniform_p_value(rng.random(50) / 2, 0.0) < chance.LEVEL


def test_the_identities_fail_if_the_judge_takes_the_wrong_occupancy_or_kernel(monkeypatch):
    wrapped(monkeypatch, Evaluator, "visits", lambda honest, *rest: honest(*rest) / 2)
    wrapped(monkeypatch, episodes, "one_step_on", lambda honest, *rest: honest(*rest) / 2)
    model = random_model(np.random.default_rng(0), 1, 2, 2).with_problem(horizon=2, constraints=["c1>=0.5"])
    names = ("regret-decomposition", "equation-4.6", "equation-4.7", "lemma-4.2.1", "lemma-4.2.2")
    claims = {f"liu/{name}" for name in names}
    rows = verify.verify(model, "opdop", parameters={"T": 10}, claims=claims).rows
    assert {row.id for row in rows if row.verdict == "violated"} == claims


def test_an_interval_that_straddles_its_bound_is_undecided():
    near, unknown = Interval(0.9, 1.1), Interval(-math.inf, math.inf)
    for sides in (near, "<=", 1), (near, "==", 1), (1, "<=", near), (unknown, "<=", 1):
        assert Finding(*sides).verdict == "undecided"


def test_a_nan_survives_the_arithmetic():
    for poisoned in (greatest([0, math.nan]), abs(Interval.of(math.nan)), Interval.of(math.nan) * 2):
        assert Finding(poisoned, "<=", 1).verdict == "undecided"


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (1.2e-9, "1.2e-9"),
        (-0.0, "0"),
        (1234567.0, "1.235e6"),
        (Interval(-0.123449, 0.999911), "[-0.1235, 1]"),
        (10**9 - 1, "999999999"),
    ],
)
def test_numbers_keep_their_meaning(cell, text):
    assert cell_text(cell) == text
