"""A file in each version of each format. They are never written again: later versions must still read them.

The machine runs for 2 a step and is then worn, or rests; worn, it runs for 1 at a cost of 1, or is repaired.
With discount 1/2, run-and-repair earns 8/3 at no cost, and always running earns 3 at a cost of 1.
"""

from fractions import Fraction
from pathlib import Path

import pytest

import cmdp_lp
import verify

STORED = Path(__file__).parents[1] / "data" / "stored"


@pytest.mark.parametrize("name", ["model.json", "dense.npz", "sparse.npz", "named.npz"])
def test_a_stored_model_has_its_known_optimum(name):
    optimum = cmdp_lp.solve(cmdp_lp.load(STORED / name))
    assert (optimum.value, *optimum.multipliers, optimum.slater.value) == pytest.approx((17 / 6, 1 / 3, 1 / 2))


def test_a_written_npz_keeps_its_names():
    model = cmdp_lp.load(STORED / "named.npz")
    assert (model.states, model.actions) == (("new", "worn"), ("run", "rest", "repair"))
    assert str(model.constraints[0]) == "cost<=0.5"


def test_a_stored_model_with_steps():
    optimum = cmdp_lp.solve(cmdp_lp.load(STORED / "steps.json"))  # the one sale waits for the better price
    assert (optimum.value, *optimum.multipliers) == pytest.approx((7 / 3, 1))


@pytest.mark.parametrize(
    ("name", "value", "cost"),
    [("policy.json", 11 / 4, 1 / 4), ("result.json", 17 / 6, 1 / 2), ("trace.npz", 17 / 6, 1 / 2)],
)
def test_a_stored_policy_has_its_known_values(name, value, cost):
    model = cmdp_lp.load(STORED / "model.json")
    found = cmdp_lp.evaluate(model, cmdp_lp.load_policy(model, STORED / name))
    assert (found.value, *found.constraint_values) == pytest.approx((value, cost))


def test_a_stored_trace_has_its_multipliers():
    trace = verify.check(cmdp_lp.load(STORED / "model.json"), STORED / "trace.npz").tables["trace"]
    regrets = [(0 - 1 / 3) * -0.5, (0.5 - 1 / 3) * 0.5]  # (λ − λ*) × margin
    assert list(trace["dual regret"]) == pytest.approx([regrets[0], sum(regrets)])


def test_the_second_versions_hold_a_criterion_and_a_memory():
    alarms = cmdp_lp.load(STORED / "until.json")  # a second push is free of risk once the bell has rung
    found = cmdp_lp.evaluate(alarms, cmdp_lp.load_policy(alarms, STORED / "memory-policy.json"))
    assert (alarms.until, found.value, *found.constraint_values) == ("end", pytest.approx(1.5), pytest.approx(0.5))
    assert cmdp_lp.solve(cmdp_lp.load(STORED / "average.npz")).value == pytest.approx(2)


@pytest.mark.parametrize("name", ["salvage.json", "salvage.npz"])
def test_the_third_versions_hold_terminal_payments_and_variables_of_any_kind(name):
    model = cmdp_lp.load(STORED / name)  # one run pays 1, and leaves a value of 3 one time in three
    assert cmdp_lp.solve(model, exact=True).exact.value == Fraction(3, 2)
    worn = model.with_problem(discount=1, maximize="reach[wear=0.5 & grade=B]")
    assert cmdp_lp.solve(worn, exact=True).exact.value == Fraction(2, 3)


@pytest.mark.parametrize("name", ["endings.json", "endings.npz"])
def test_the_third_versions_hold_endings_variables_and_exact_numbers(name):
    ledge = cmdp_lp.load(STORED / name)  # a jump pays 1/7 and lands in the pit two times in three: half a jump
    assert cmdp_lp.solve(ledge, exact=True).exact.value == Fraction(1, 14)
    assert ledge.state_names[2] == "height=-1 & over=true"
    falling = ledge.with_problem(discount=1, maximize="reach[pit]", drop=["enter[2]"])
    assert cmdp_lp.solve(falling, exact=True).exact.value == Fraction(2, 3)
