"""Tiny models with closed-form answers, each built to show one thing."""

from fractions import Fraction
from typing import Any

from cmdp_lp import limits
from cmdp_lp.errors import InputError
from cmdp_lp.examples.writing import from_rules
from cmdp_lp.model import Draft


def stay_or_leave() -> Draft:
    """V* = 5 and λ* = 10/9, by staying or leaving on one coin toss. Averaging the actions earns only 0.91."""
    rules: Any = {
        ("start", "stay"): ({"start": 1}, {"reward": 1}),
        ("start", "leave"): ({"sink": 1}, {}),
        ("sink", "stay"): ({"sink": 1}, {"safe": 1}),
    }
    bounds = [{"signal": "safe", "at_least": 4.5}]
    return from_rules(rules, name="stay-or-leave", discount=0.9, initial={"start": 1}, constraints=bounds)


def _staying(discount: Fraction) -> tuple[Fraction, Fraction]:
    """The self-loop p = (4γ − 1)/(3γ), and the time 3/(4(1 − γ)) spent on it, of variance ~ (1 − γ)⁻³."""
    if not Fraction(1, 4) < discount < 1:
        raise InputError(f"Option discount must lie between 1/4 and 1; found {float(discount):g}.")
    return (4 * discount - 1) / (3 * discount), 3 / (4 * (1 - discount))


def selfloop(discount: Fraction = Fraction(9, 10), constraints: int = 1) -> Draft:
    """Hard for relaxed feasibility: each constraint is earned on a self-loop whose length must be estimated.

    From the start, `work` enters a sink that pays reward, and `serve i` enters loop i, which pays c_i until it
    ends. The limits take half of the start's probability between them, so V* = γ/(2(1 − γ)).
    """
    limits.require_within("constraints", constraints, limits.CONSTRAINTS)
    stay, time = _staying(discount)
    rules: Any = {("start", "work"): ({"working": 1}, {}), ("working", "go on"): ({"working": 1}, {"reward": 1})}
    bounds = []
    for index in range(1, constraints + 1):
        rules["start", f"serve {index}"] = {f"loop {index}": 1}, {}
        rules[f"loop {index}", "go on"] = {f"loop {index}": stay, "over": 1 - stay}, {f"c{index}": 1}
        bounds.append({"signal": f"c{index}", "at_least": discount * time / (2 * constraints)})
    rules["over", "go on"] = {"over": 1}, {}
    return from_rules(rules, name="selfloop", discount=discount, initial={"start": 1}, constraints=bounds)


def tradeoff(discount: Fraction = Fraction(9, 10), zeta: Fraction = Fraction(1, 2), constraints: int = 1) -> Draft:
    """Hard for strict feasibility: reward of order 1/(1 − γ) is traded for a margin of order ζ.

    The start chooses between two self-loops. `rich` pays reward, and falls short of every limit by ζ; `safe` pays
    none, and clears every limit by ζ. So the Slater constant is ζ, Σλ* = V*/ζ, and V* = 3γ/(8(1 − γ)).
    With d constraints each loop passes to and fro between d states, and c_i pays a little less in state i.
    """
    limits.require_within("constraints", constraints, 100)
    (stay, time), d = _staying(discount), max(constraints, 1)
    rate = zeta / (discount * time)
    if not 0 < rate <= Fraction(1, 4):
        raise InputError(
            f"Option zeta must lie between 0 and {float(discount * time / 4):g}; found {float(zeta):g}."
        )
    rules: Any = {}
    for loop, reward, level in (("rich", 1, Fraction(1, 2) - rate), ("safe", 0, Fraction(1, 2) + rate)):
        places = [f"{loop} {index}" for index in range(1, d + 1)]
        rules["start", loop] = dict.fromkeys(places, Fraction(1, d)), {}
        for here, place in enumerate(places):
            paid = {f"c{i + 1}": level + (Fraction(1, d) - (i == here)) / 4 for i in range(constraints)}
            rules[place, "go on"] = (
                {**dict.fromkeys(places, stay / d), "over": 1 - stay},
                {"reward": reward, **paid},
            )
    rules["over", "go on"] = {"over": 1}, {}
    bounds = [{"signal": f"c{i + 1}", "at_least": discount * time / 2} for i in range(constraints)]
    return from_rules(rules, name="tradeoff", discount=discount, initial={"start": 1}, constraints=bounds)
