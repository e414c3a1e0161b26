"""Theorem 3.0.1 and the identity behind it, which hold for the iterates of any primal-dual method.

h·R^p = Σ_t Σ_s visits*(s) ⟨π* − π_t, Q̂_r + λ_t·Q̂_c⟩(s),        R^d(λ) = Σ_t (λ_t − λ)·(V̂_c(ρ) − b)
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cmdp_lp.numbers.intervals import greatest
from verify.claims.analysis import ScaledIterates, scaled_iterates
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, at_least, at_most, below
from verify.claims.section import Section
from verify.papers.liu import in_scope
from verify.papers.liu.linear import CHAPTER_3
from verify.papers.shared_findings import worst_errors

_SEARCH = SearchSpace("coin-betting", ranges={"T": (1, 300)})
regrets = Section(scaled_iterates, paper=CHAPTER_3, question="optimisation", needs="iterates", search=_SEARCH)


def _cap(run: ScaledIterates) -> float:
    """The run's own. A method without one is given a U that meets the premises."""
    stated = run.case.run.recording.multiplier_cap if run.in_unit_scale else None
    return float(stated or max(run.multipliers.max(initial=0), 2 * run.largest_optimal_multiplier) or 1)


@regrets.claim("liu/uniform-mixture", origin="ours", question="implementation")
def uniform_mixture(run: ScaledIterates) -> Iterator[Finding]:
    r"""The returned policy has the mean values of the iterates, so $\mathrm{OG}$ and the mean violation are its
    own.
    """
    if run.case.run.recording.output == "mixture":
        distance = np.abs(run.returned_values - run.values.mean(axis=0)).max()
        yield Finding(distance, "==", 0, model="true", tolerance=run.rounding)


@regrets.claim("liu/regret-decomposition")
def regret_decomposition(run: ScaledIterates) -> Iterator[Finding]:
    r"""The identity behind Theorem 3.0.1: for every $λ$, $\mathrm{OG} + λ⋅\frac{1}{T}∑_t(b - V_c^{π_t}) =
    \frac{hR^p + R^d(λ)}{T} + \frac{1}{T}∑_t λ_t⋅(b - V_c^{π^*})$, plus the terms in $Q - \hat{Q}$.
    """
    cap = _cap(run)
    primal = run.priced(run.advantages(run.estimates)).mean()
    primal_error = run.priced(run.advantages(run.exact - run.estimates)).mean()
    slack = run.multipliers.mean(axis=0) @ (run.problem.limits - run.optimal_values[1:])
    tolerance = run.tolerance(max(cap, run.multipliers.max(initial=0)))
    for part, price in (("λ = 0", 0.0), ("λ = U", cap))[: 1 + bool(run.d)]:
        dual_error = -((run.multipliers - price) * (run.shortfalls + run.estimated_margins)).sum()
        dual = (run.dual_regret(price).sum() + dual_error) / run.T
        left = run.gap + price * run.shortfalls.mean(axis=0).sum()
        right = primal + primal_error + dual + slack
        yield Finding(left, "==", right, part=part, model="true", tolerance=tolerance)


def _theorem(run: ScaledIterates, printed: bool) -> Iterator[Finding]:
    cap = _cap(run)
    g = (1 if printed else 2) * (1 + run.d * cap) * run.problem.duration + run.d * cap
    common = run.priced(run.advantages(run.estimates)).mean() + run.estimation_error * g
    played = run.multipliers
    in_range = at_most("λ_t ≤ U", played.max(initial=0), cap)
    if played.min(initial=0) < 0:
        in_range = at_least("λ_t ≥ 0", played.min(), 0)
    roomy = below("λ* < U", run.largest_optimal_multiplier, cap)
    worst_gap, worst_violation = worst_errors(run.case, run.spans)
    tolerance = run.tolerance_with_optimum(cap)
    finding = partial(Finding, model="true", premises=[in_range, roomy], tolerance=tolerance)

    gap = finding(run.gap, "<=", common + run.dual_regret(0.0).sum() / run.T, part="gap", worst=worst_gap)
    yield gap if printed else replace(gap, premises=[in_range])
    if not run.d:
        return
    if printed:
        missed = np.maximum(run.shortfalls, 0.0).mean(axis=0)
        most = common + run.dual_regret(cap).sum() / run.T
    else:
        missed = np.maximum(run.shortfalls.mean(axis=0), 0.0)
        prices = cap * (missed > 0) if missed.any() else cap
        most = max(common + run.dual_regret(prices).sum() / run.T, 0.0)
    room = cap - run.largest_optimal_multiplier if roomy.met else cap
    worst = greatest([0, worst_violation])
    yield finding(missed.max(), "<=", most / room, part="violation", worst=worst, tolerance=tolerance / room)


@regrets.claim(
    "liu/theorem-3.0.1", conditions=in_scope, known_false=True, search=replace(_SEARCH, constraints=(1,))
)
def theorem_3_0_1(run: ScaledIterates) -> Iterator[Finding]:
    r"""Let $‖Q - \hat{Q}‖_∞ ≤ \tilde{ε}$, $λ_t ∈ [0, U]$, $U > λ^*$ and $g = (1 + U)h + U$. Then
    $\mathrm{OG} ≤ \frac{hR^p + R^d(0)}{T} + \tilde{ε}g$, and $\frac{1}{T}∑_t [b - V_c^{π_t}]_+ ≤ \frac{(hR^p +
    R^d(U))/T + \tilde{ε}g}{U - λ^*}$.
    """
    return _theorem(run, printed=True)


@regrets.corrects(theorem_3_0_1, search=_SEARCH)
def theorem_3_0_1_corrected(run: ScaledIterates) -> Iterator[Finding]:
    r"""Let $‖Q - \hat{Q}‖_∞ ≤ \tilde{ε}$, $λ_t ∈ [0, U]$, $U > λ^*$ and $g = 2(1 + U)h + U$. Then
    $\mathrm{OG} ≤ \frac{hR^p + R^d(0)}{T} + \tilde{ε}g$, and $\left[\frac{1}{T}∑_t(b - V_c^{π_t})\right]_+ ≤
    \frac{\left[\frac{hR^p + R^d(U)}{T} + \tilde{ε}g\right]_+}{U - λ^*}$.
    """
    return _theorem(run, printed=False)
