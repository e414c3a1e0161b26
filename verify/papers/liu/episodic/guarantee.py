"""Theorem 4.2.1. Regret and violation are exact: every π^k is evaluated on the true model."""

import math
from collections.abc import Iterator
from dataclasses import replace

from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise
from verify.claims.supplements import derives_parameters_of
from verify.papers.liu import in_scope
from verify.papers.liu.episodic.episodes import SEARCH, Episodes, section
from verify.papers.liu.episodic.optimism import optimistic
from verify.papers.shared_findings import (
    gap_and_violation,
    in_model_units,
    is_feasible,
    is_set,
    least_constant,
    log_actions,
    multiplier_cap,
    roomy_multipliers,
)

guarantee = section("guarantee")

_SLACK_BANDIT = SearchSpace("opdop", constraints=(1,), horizons=(1,), first=((1, 0), (1, 1), 0.5))
_PRINTED = replace(_SLACK_BANDIT, ranges={"T": (2000, 5000)}, fixed={"constants": "printed"})
_OUR_BOUND = (
    "C has no stated value, so no single run refutes the theorem. The bound is the one that we derive from its "
    "proof, on the total over all episodes."
)


@derives_parameters_of("opdop")
def _parameters(case: Case) -> dict[str, float]:
    """α is left to the learner's `constants`, since the corrected theorem holds for any."""
    K = case.parameters["T"]
    return {"eta": 1 / math.sqrt(K), "theta": 1 / K, "chi": multiplier_cap(case)}


def _printed_conditions(case: Case) -> Iterator[Premise]:
    yield from in_scope(case)
    K = case.parameters["T"]
    H = len(case.model.posed.steps)
    alpha = case.after_run(lambda: case.parameters["alpha"])
    yield is_set("α = √(log|A|)/(H²K)", alpha, math.sqrt(log_actions(case)) / (H**2 * K))
    yield is_set("η = 1/√K", case.parameters["eta"], 1 / math.sqrt(K))
    yield is_set("θ = 1/K", case.parameters["theta"], 1 / K)


def _corrected_conditions(case: Case) -> Iterator[Premise]:
    yield is_feasible(case)
    yield roomy_multipliers(case, "χ", case.parameters["chi"])
    if case.planned is not None and not case.known_model:
        yield Premise("the features fit the model, and the estimates are optimistic (4.29)", None)


def _estimation(terms: Episodes) -> float:
    """E, which bounds Σ_k (V^k − V^{π^k}) for every signal."""
    return terms.bonus_bound + terms.azuma_bound(terms.p / (2 * (1 + terms.m))) if terms.experience else 0.0


def _regret(terms: Episodes, alpha: float, note: str) -> Finding:
    """Regret ≤ B_K + ηH²K/2 + E."""
    regret = terms.K * terms.run.gap
    bound = terms.mirror_descent_bound(alpha) + terms.m * terms.dual_drift + _estimation(terms)
    risk = terms.p if terms.experience else 0.0
    return Finding(regret, "<=", bound, part="regret", premises=optimistic(terms), risk=risk, note=note)


@guarantee.claim("liu/theorem-4.2.1", conditions=_printed_conditions, known_false=True, search=_PRINTED)
def theorem_4_2_1(terms: Episodes) -> Iterator[Finding]:
    r"""With $α = \frac{\sqrt{\log A}}{H^2 K}$, $η = \frac{1}{\sqrt{K}}$, $θ = 1/K$ and probability $1 - p$,
    $\mathrm{Regret} ≤ CdH^{2.5}\sqrt{T}\log(dT/p)$ and $\mathrm{Violation} ≤ C'dH^{2.5}\sqrt{T}\log(dT/p)$, for
    absolute constants $C$ and $C'$.
    """
    regret = _regret(terms, math.sqrt(terms.log_actions / terms.K) / terms.H**2, _OUR_BOUND)
    rate = terms.d * terms.H**2.5 * math.sqrt(terms.H * terms.K) * terms.log_factor
    yield least_constant("C", max(regret.measured, 0.0) / rate)
    if terms.m:
        yield least_constant("C′", terms.run.shortfalls.sum(axis=0).max(initial=0) / rate)
    yield in_model_units(terms.run, 0, replace(regret, origin="ours"), terms.K)


@guarantee.corrects(theorem_4_2_1, conditions=_corrected_conditions, guarantee=True, search=SEARCH)
def theorem_4_2_1_corrected(terms: Episodes) -> Iterator[Finding]:
    r"""Given optimism and $χ ≥ 2λ^*$, with probability $1 - p$, $\mathrm{Regret} ≤ B_K + \frac{η H^2 K}{2} + E$
    and $\mathrm{Violation} ≤ \frac{2}{χ}⋅\left(B_K + \frac{χ^2}{2η} + \frac{η H^2 K}{2} + (1 + χ)E\right)$, where
    $E$ adds the bounds of Lemmas 4.2.5 and 4.2.6. Both are of order $\sqrt{K}$ for
    $α = \frac{\sqrt{\log A}}{H^2 \sqrt{K}}$.
    """
    chi = terms.chi
    regret = _regret(terms, terms.alpha, f"Regret and violation are totals over the {terms.K:,} episodes.")
    bound = 2 / chi * (regret.bound + terms.m * (chi**2 / (2 * terms.eta) + chi * _estimation(terms)))
    return gap_and_violation(terms.run, regret, terms.run.shortfalls.sum(axis=0), bound, terms.K)
