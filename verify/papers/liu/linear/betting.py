"""Coin-Betting Politex: the regret of its two bettors (section 3.1), and Theorem 3.2.2."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from cmdp_lp.numbers.arrays import Floats
from verify.claims.analysis import ScaledIterates, scaled_iterates
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, at_least
from verify.claims.section import Section
from verify.claims.supplements import derives_parameters_of
from verify.papers.liu import in_scope
from verify.papers.liu.linear import CHAPTER_3
from verify.papers.liu.linear.estimation import fits
from verify.papers.shared_findings import gap_and_violation, multiplier_cap, roomy_multipliers

betting = Section(
    scaled_iterates, paper=CHAPTER_3, question="optimisation", algorithms="coin-betting", known_false=True
)

_SEARCH = SearchSpace("coin-betting", ranges={"T": (1, 2000)})
_one_limit = partial(SearchSpace, "coin-betting", constraints=(1,))
_TRADE_OFF = ((1, 0), (0, 1), 0.5)
_LOPSIDED = _one_limit(ranges={"T": (500, 2000)}, fixed={"policy0": "first"}, first=_TRADE_OFF)
_PRINTED = _one_limit(ranges={"T": (100, 2000)}, fixed={"dual": "printed"})
_LONG = replace(_PRINTED, ranges={"T": (8000, 12_000)}, first=_TRADE_OFF)
_ONE_STEP = _one_limit(fixed={"T": 1})


@derives_parameters_of("coin-betting")
def _parameters(case: Case) -> dict[str, float]:
    return {"U": multiplier_cap(case)}


def _rule(case: Case, *allowed: str) -> Premise:
    rule = case.parameters["dual"]
    text = f"the dual rule is {' or '.join(allowed)}"
    return Premise(text, True) if rule in allowed else Premise(f"{text} (found {rule})", False)


def _primal_bound(run: ScaledIterates, policy: Floats, reference: Floats) -> float:
    """3(1 + U)h√T·√(1 + KL(policy ‖ reference)), with the divergence averaged over π*'s normalised occupancy."""
    visited = run.optimal_visits > 0
    divergences = run.problem.per_state(special.rel_entr(policy, reference))
    divergence = run.optimal_visits[visited] @ divergences[visited] / run.h
    cap: float = run.case.parameters["U"]
    return 3 * (1 + run.d * cap) * run.h * math.sqrt(run.T) * math.sqrt(1 + divergence)


def _primal_regret(run: ScaledIterates) -> float:
    return float(run.priced(run.advantages(run.estimates)).sum() / run.h)


@betting.claim("liu/primal-regret", conditions=in_scope, search=_LOPSIDED)
def primal_regret(run: ScaledIterates) -> Finding:
    r"""The policy updates (3.5) and (3.6) have $R^p ≤ 3(1 + U)h\sqrt{T}⋅\sqrt{1 + \mathrm{KL}(π_0‖π^*)}$."""
    return Finding(
        _primal_regret(run), "<=", _primal_bound(run, run.policies[0], run.optimal_policy), model="true"
    )


@betting.corrects(primal_regret, search=_SEARCH)
def primal_regret_corrected(run: ScaledIterates) -> Finding:
    r"""With $\hat{Q}$ clipped to $[0, h]$ and $λ_t ∈ [0, U]$, the updates (3.5) and (3.6) have
    $R^p ≤ 3(1 + U)h\sqrt{T}⋅\sqrt{1 + \mathrm{KL}(π^*‖π_0)}$.
    """
    return Finding(
        _primal_regret(run), "<=", _primal_bound(run, run.optimal_policy, run.policies[0]), model="true"
    )


@betting.claim(
    "liu/dual-regret", conditions=lambda case: [*in_scope(case), _rule(case, "printed")], search=_PRINTED
)
def dual_regret(run: ScaledIterates) -> Iterator[Finding]:
    r"""The dual update (3.7) has $R^d(λ) ≤ h + |λ - λ_0|⋅\sqrt{(h^2 + hG)\log(1 + (G/h + 1)^2(λ - λ_0)^2)}$,
    where $G = ∑_t |\hat{V}_c^{π_t} - b|$.
    """
    h = run.h
    parameters = run.case.parameters
    G = np.abs(run.estimated_margins).sum(axis=0)
    for part, price in (("λ = 0", 0.0), ("λ = U", parameters["U"])) if run.d else ():
        distance = abs(price - parameters["lambda0"])
        bounds = h + distance * np.sqrt((h**2 + h * G) * np.log1p(((G / h + 1) * distance) ** 2))
        yield Finding(run.dual_regret(price), "<=", bounds, part=part)


@betting.corrects(dual_regret, conditions=lambda case: [_rule(case, "repaired")], search=_SEARCH)
def dual_regret_corrected(run: ScaledIterates) -> Finding | Iterable[Finding]:
    r"""With $β = (1 - γ)(2σ(x) - 1)$ in (3.7), and the bet projected on $[0, U]$, $R^d(λ) ≤ h +
    |λ - λ_0|⋅\sqrt{(h^2 + hG)\log(1 + (G/h + 1)^2(λ - λ_0)^2)}$, where $G = ∑_t |\hat{V}_c^{π_t} - b|$.
    """
    return dual_regret.measure(run.case)


@betting.claim("liu/dual-range", origin="ours", question="multipliers", conditions=in_scope, search=_ONE_STEP)
def dual_range(run: ScaledIterates) -> Iterator[Finding]:
    """What the proof of Theorem 3.2.2 takes for granted: Algorithm 2, which has no projection, keeps
    $λ_t ∈ [0, U]$, as Theorem 3.0.1 needs.
    """
    if run.d:
        margins = run.estimated_margins[0]
        following = run.case.parameters["lambda0"] - np.tanh(margins / (run.h + np.abs(margins)))
        note = "That is the first one, with the repaired β and no projection."
        yield Finding(following.min(), ">=", 0, elsewhere="a made-up step", note=note)


@betting.corrects(dual_range, search=_SEARCH)
def dual_range_corrected(run: ScaledIterates) -> Iterator[Finding]:
    """With the projection, every $λ_t ∈ [0, U]$."""
    if run.d:
        yield Finding(run.multipliers.min(), ">=", 0, part="least")
        yield Finding(run.multipliers.max(), "<=", run.case.parameters["U"], part="greatest")


def _printed_conditions(case: Case) -> Iterator[Premise]:
    """The algorithm estimates ζ, which must not exceed the Slater constant."""
    yield from in_scope(case)
    yield _rule(case, "printed", "repaired")
    _ = case.optimum
    yield at_least("U ≥ 2h/ζ*", case.parameters["U"], multiplier_cap(case, true_margin=True), 1e-9)


def _corrected_conditions(case: Case) -> Iterator[Premise]:
    """The proof uses U = 2h/ζ only through these."""
    yield _rule(case, "repaired")
    yield roomy_multipliers(case, "U", case.parameters["U"])
    yield at_least("U ≥ 2", case.parameters["U"], 2)


def _rate(run: ScaledIterates, policy: Floats, reference: Floats) -> float:
    """X."""
    U: float = run.case.parameters["U"]
    dual = 4 * U * math.sqrt(max(math.log((run.T + 1) * U), 0.0)) + 1  # Ψ
    return _primal_bound(run, policy, reference) / run.T + run.d * dual / math.sqrt(run.T)


@betting.claim("liu/theorem-3.2.2", question="guarantee", conditions=_printed_conditions, search=_LONG)
def theorem_3_2_2(run: ScaledIterates) -> Iterator[Finding]:
    r"""Let $U = \frac{2h}{ζ}$, $X = \frac{3(1 + U)h\sqrt{1 + \mathrm{KL}(π_0‖π^*)} + 4U\sqrt{\log((T + 1)U)} +
    1}{\sqrt{T}}$, and $\tilde{ε}$ be as in Lemma 3.2.1. Then $\mathrm{OG} ≤ h(X + \tilde{ε}(1 + 2U))$ and
    $\frac{1}{T}∑_t [b - V_c^{π_t}]_+ ≤ ζ(X + \tilde{ε}(1 + 2U))$.
    """
    fit = fits(run.case)
    U = run.case.parameters["U"]
    n = fit.design.dimension
    error = fit.bias.high * (1 + math.sqrt(n)) + math.sqrt(n) * fit.target_error(2 * n * (n + 1), truncation=False)
    total = _rate(run, run.policies[0], run.optimal_policy) + error * (1 + 2 * U)
    gap = Finding(run.gap, "<=", run.h * total, part="gap", risk=fit.risk)
    if run.case.parameters["dual"] != "printed":
        note = "The run used our repaired dual rule, and not the printed one (dual=printed)."
        gap = replace(gap, origin="ours", note=note)
    return gap_and_violation(run, gap, np.maximum(run.shortfalls, 0.0).mean(axis=0), 2 * run.h / U * total)


@betting.corrects(theorem_3_2_2, conditions=_corrected_conditions, guarantee=True, search=_SEARCH)
def theorem_3_2_2_corrected(run: ScaledIterates) -> Iterator[Finding]:
    r"""Use the repaired dual rule, and let $X = \frac{3(1 + U)h\sqrt{1 + \mathrm{KL}(π^*‖π_0)} + 4U\sqrt{\log((T +
    1)U)} + 1}{\sqrt{T}}$, with $\tilde{ε}$ from the corrected Lemma 3.2.1. With probability $1 - δ$,
    $\mathrm{OG} ≤ h(X + \tilde{ε}(2 + 3U))$ and $\left[\frac{1}{T}∑_t(b - V_c^{π_t})\right]_+ ≤ \frac{2h}{U}⋅(X +
    \tilde{ε}(2 + 3U))$.
    """
    fit = fits(run.case)
    U = run.case.parameters["U"]
    n = fit.design.dimension
    norm = max(math.sqrt(n), float(fit.norms.max()))  # a design that is found by iteration may exceed √n a little
    noise = fit.target_error(max(2, 1 + run.d) * n * (n + 1) * run.T)
    error = fit.bias.high * (1 + norm) + norm * noise if math.isfinite(norm) else math.inf
    total = _rate(run, run.optimal_policy, run.policies[0]) + error * (2 + 3 * run.d * U)
    finite = Premise("the bound is finite: π₀ plays every action of π*", math.isfinite(total))
    gap = Finding(run.gap, "<=", run.h * total, part="gap", risk=fit.risk, premises=[finite])
    return gap_and_violation(run, gap, run.shortfalls.mean(axis=0), 2 * run.h / U * total)
