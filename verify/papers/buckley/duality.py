"""Strong duality, and what follows from λ*: its size (Lemma 7), violations (Lemma 1) and sensitivity (Lemma 9)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from cmdp_lp import Optimum
from cmdp_lp.evaluation import certified_values
from cmdp_lp.model.policy_arrays import PolicyLike
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, total
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import UNKNOWN, Finding, Premise, PremiseFailedError, above, at_most, below
from verify.claims.section import Section, the_case
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.facts import RECIPE_LEARNERS
from verify.papers.shared_findings import require_constraints

duality = Section(the_case, paper=BUCKLEY, question="duality", needs="model")
lemmas = Section(the_case, paper=BUCKLEY, question="duality", algorithms=RECIPE_LEARNERS, unit_scale=True)

PROVED = (1, 2, 3)
_ROOM = "‖λ*‖∞ < U"

Side = Literal["true", "empirical"]

QUICK = SearchSpace("plug-in", settings=("relaxed", "strict"))
SHIFTED = SearchSpace(
    "plug-in", ("strict",), constraints=(1, 2, 3), ranges={"shift": (0.001, 0.3)}, fixed={"omega": 0}
)
_CAPPED = SearchSpace(ranges={"U": (0.05, 100)}, fixed={"T": 50})


def _optimality(case: Case) -> list[tuple[Finding, Finding]]:
    """For each model that is feasible, the findings of duality and of slackness."""
    answers: dict[Side, object] = {"true": case.answer, "empirical": case.run_if_any and case.empirical_answer}
    found = [_conditions(answer, side) for side, answer in answers.items() if isinstance(answer, Optimum)]
    if not found:
        raise PremiseFailedError("the CMDP is feasible")
    return found


def _conditions(optimum: Optimum, side: Side) -> tuple[Finding, Finding]:
    model = optimum.model
    problem = model.posed.form.problem
    sign = model.objective.sign
    weights = np.append(1.0, optimum.multipliers)
    offsets = np.append(0.0, problem.limits)
    achieved = certified_values(model, optimum.policy.as_mixture())
    sizes = achieved.sizes + np.abs(offsets) + 1e-12 * problem.scales  # the last for an optimum of exactly 0
    tolerance = 4e-9 * float(weights @ sizes)
    planner, bounds = model.posed.form.tabulated().planning()
    plan = planner.optimise(weights)
    greedy = bounds.policy_values(problem.playing(plan.choice))
    low = max(float(weights @ (each.totals - each.errors - offsets)) for each in (achieved, greedy))
    high = bounds.upper_bound(weights, planner.potential(plan, weights), low + tolerance / 2)
    dual = Interval(low, max(low, high))
    value, *margins = map(Interval.around, achieved.totals - offsets, achieved.errors)
    slack = total(price * abs(margin) for price, margin in zip(optimum.multipliers, margins))
    finding = partial(Finding, model=side, tolerance=tolerance)
    return finding(value * sign, "==", dual * sign), finding(slack, "==", 0)


@duality.claim("buckley/strong-duality", search=QUICK)
def strong_duality(case: Case) -> list[Finding]:
    r"""Eq. (6): for a feasible CMDP, $V_r^* = \max_π [V_r^π + λ^*⋅(V_c^π - b)]$. The same holds for the empirical
    one.
    """
    return [duality for duality, _ in case.shared(_optimality)]


@duality.claim("buckley/complementary-slackness", search=QUICK)
def complementary_slackness(case: Case) -> list[Finding]:
    """A limit that $π^*$ meets with room has no price: $∑_i λ_i^*⋅|V_{c_i}^{π^*} - b_i| = 0$."""
    return [slackness for _, slackness in case.shared(_optimality)]


def resolution(case: Case, optimum: Optimum) -> float:
    """Optima are certified to a relative 1e-9 of the Lagrangian's terms."""
    prices: float = optimum.multipliers.sum()
    return 4e-9 * case.mass * (1 + prices)


def _cap(case: Case) -> float:
    """U: the run's, or any if the learner has none."""
    cap: float = case.parameters["U"] if "U" in case.parameters else case.any_number("U", 0, math.inf)
    return cap


def room_below_cap(case: Case, side: Case) -> Premise:
    """κ > 0, on the true or the empirical `side`."""
    return below(_ROOM, side.optimum.multipliers, _cap(case))


def violation_bound(case: Case, side: Case) -> Finding:
    """Lemma 1, with the least β that its premise allows."""
    require_constraints(case)
    case.assume(room_below_cap(case, side))
    cap = _cap(case)
    optimum = side.optimum
    policy = side.evaluate(case.any_policy("π"))
    violations = np.maximum(-policy.margins, 0)
    beta = optimum.value - policy.value + cap * violations.sum()
    room = cap - optimum.multipliers.max()
    tolerance = (resolution(case, optimum) + 1e-13 * cap * case.mass**2) / room
    which: Side = "true" if side is case else "empirical"
    return Finding(violations, "<=", beta / room, model=which, tolerance=tolerance)


def _lemma_1_conditions(case: Case) -> Iterator[Premise]:
    if "U" in case.parameters:
        yield room_below_cap(case, case.empirical) if case.planned is None else below(_ROOM, UNKNOWN, _cap(case))


@lemmas.claim("buckley/lemma-1", proved_for=PROVED, conditions=_lemma_1_conditions, search=_CAPPED)
def lemma_1(case: Case) -> Finding:
    r"""If $κ > 0$ and $\hat{V}_{r_p}^{\hat{π}^*} - \hat{V}_{r_p}^π + λ⋅(b' - \hat{V}_c^π) ≤ β$ for all
    $λ ∈ [0, U]^d$, then $b' - \hat{V}_c^π ≤ β/κ$.
    """
    return violation_bound(case, case.empirical)


def _witness(case: Case, safest: bool) -> PolicyLike:
    """The feasible policy of Lemma 7: π* if the limits are eased, or else the one with the margin ζ."""
    policy = case.optimum.slater.policy if safest or case.parameters["shift"] >= 0 else case.optimum.policy
    assert policy is not None
    return policy


def _deviations(case: Case, policy: PolicyLike) -> Floats | Interval:
    """V_c − V̂_c and its negative, so that the greatest is dev_c."""
    if case.planned is not None:
        return UNKNOWN
    errors = case.evaluate(policy).constraint_values - case.empirical.evaluate(policy).constraint_values
    return np.concatenate([errors, -errors])


def multiplier_conditions(case: Case, safest: bool = False) -> Iterator[Premise]:
    """Both cases of Lemma 7."""
    require_constraints(case)
    shift = case.parameters["shift"]
    deviations = _deviations(case, _witness(case, safest))
    if shift < 0:
        yield at_most("dev_c ≤ ε′/2", deviations, -shift / 2)
    else:
        zeta = case.optimum.slater.value
        assert zeta is not None
        yield above("Δ > 0", shift, 0)
        yield below("Δ < ζ/2", shift, zeta / 2)
        yield at_most("dev_c ≤ ζ/2 − Δ", deviations, zeta / 2 - shift)


def multiplier_bound(case: Case, safest: bool = False) -> Finding:
    require_constraints(case)
    shift = case.parameters["shift"]
    empirical = case.empirical
    greatest_value = (1 + case.parameters["omega"]) * case.mass
    lead = empirical.optimum.value - empirical.evaluate(_witness(case, safest)).value
    built_as_stated = [
        at_most("b′ is b, shifted", empirical.limits, case.limits + shift),
        at_most("values of r_p differ by at most (1 + ω)h", lead, greatest_value),
    ]
    room = -shift if shift < 0 else case.optimum.slater.value
    bound = 2 * greatest_value / room if room is not None and room > 0 else math.inf
    prices = empirical.optimum.multipliers
    return Finding(prices, "<=", bound, part="‖λ*‖∞", model="empirical", premises=built_as_stated)


@lemmas.claim(
    "buckley/lemma-7", proved_for=PROVED, question="multipliers", conditions=multiplier_conditions, search=QUICK
)
def lemma_7(case: Case) -> Iterator[Finding]:
    r"""If $b' = b - ε'$ and a feasible policy has $\mathrm{dev}_c ≤ ε'/2$, then
    $‖\hat{λ}^*‖_∞ ≤ \frac{2(1 + ω)h}{ε'}$. If $b' = b + Δ$ with $0 < Δ < ζ/2$, and a policy with margin $ζ$ has
    $\mathrm{dev}_c ≤ ζ/2 - Δ$, then $‖\hat{λ}^*‖_∞ ≤ \frac{2(1 + ω)h}{ζ}$.
    """
    finding = multiplier_bound(case)
    yield finding
    note = "The lemma states ‖λ̂*‖∞, and its proof gives the same bound on ‖λ̂*‖₁."
    summed = case.empirical.optimum.multipliers.sum()
    yield replace(finding, measured=summed, part="‖λ*‖₁", origin="ours", note=note)


def _optima_apart(case: Case) -> tuple[Optimum, Optimum]:
    """The empirical optima at b − Δ and at b + Δ, with Δ = |b′ − b|."""
    shift = abs(case.parameters["shift"])
    harder = case.empirical.optimum_at(case.limits + shift)
    return case.empirical.optimum_at(case.limits - shift), harder


def _sensitivity(case: Case, price: Callable[[Floats], float]) -> Finding:
    """Lemma 9, with the `price` of the multipliers at b + Δ."""
    require_constraints(case)
    shift = case.parameters["shift"]
    case.assume(above("Δ > 0", abs(shift), 0))
    easier, harder = case.shared(_optima_apart)
    bound = 2 * abs(shift) * price(harder.multipliers)
    note = "This run eases its limits, so Δ = b − b′ was taken." if shift < 0 else ""
    tolerance = resolution(case, harder)
    return Finding(easier.value - harder.value, "<=", bound, model="empirical", tolerance=tolerance, note=note)


@lemmas.claim("buckley/lemma-9", known_false=True, proved_for=(1,), search=SHIFTED)
def lemma_9(case: Case) -> Finding:
    r"""As a function of the limits, the empirical optimum has $\hat{V}^*(b - Δ) - \hat{V}^*(b + Δ)$ at most
    $2dΔ\min_i \hat{λ}_i^*$, with $\hat{λ}^*$ taken at $b + Δ$. It is false for $d ≥ 2$.
    """
    d = len(case.limits)
    return replace(_sensitivity(case, lambda prices: d * prices.min()), known_false=d > 1)


@lemmas.corrects(lemma_9, proved_for=PROVED)
def lemma_9_corrected(case: Case) -> Finding:
    r"""As a function of the limits, the empirical optimum has $\hat{V}^*(b - Δ) - \hat{V}^*(b + Δ)$ at most
    $2Δ‖\hat{λ}^*‖_1$, with $\hat{λ}^*$ taken at $b + Δ$.
    """
    return _sensitivity(case, np.sum)
