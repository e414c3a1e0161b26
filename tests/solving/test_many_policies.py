"""A mixture of many policies is certified in one pass."""

from fractions import Fraction

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
from cmdp_lp.evaluation import certified_values
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.model.policy_arrays import as_mixture

MODEL = random_model(np.random.default_rng(0), 2)


def policies(model, count=150):
    *states, actions = model.posed.decisions.shape
    return np.random.default_rng(1).dirichlet(np.ones(actions), (count, *states))


@pytest.mark.parametrize("model", [MODEL, MODEL.with_problem(horizon=3)])
@pytest.mark.parametrize("mistake", [0, 1e-6])
def test_it_agrees_with_each_policy_by_itself_whatever_the_guess(monkeypatch, model, mistake):
    honest = Evaluator._many_state_values
    monkeypatch.setattr(Evaluator, "_many_state_values", lambda *arguments: honest(*arguments) + mistake)
    each = [cmdp_lp.evaluate(model, policy).value for policy in policies(model)]
    together = cmdp_lp.evaluate(model, [(1 / 150, policy) for policy in policies(model)])
    assert abs(together.value - np.mean(each)) <= together.errors[0] < 1e-11


@pytest.mark.parametrize("guess", [0.0, 3.0, np.nan, np.inf])
def test_a_learners_wrong_estimates_change_nothing(guess):
    mixture = as_mixture(MODEL, [(1 / 150, policy) for policy in policies(MODEL)])
    misled = certified_values(MODEL, mixture, np.full((150, len(MODEL.states), 3), guess))
    assert misled.totals == pytest.approx(certified_values(MODEL, mixture).totals, rel=1e-12)


def test_its_interval_holds_the_exact_value():
    model = bandit([1, 0], [[0, 1]], [0], discount=0.99)
    chances = np.arange(128) / 128
    found = cmdp_lp.evaluate(model, [(1 / 128, [[p, 1 - p]]) for p in chances])
    assert abs(Fraction(found.value) - Fraction(127, 256) * 100) <= found.errors[0] < 1e-9
