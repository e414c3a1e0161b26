"""Lemmas 6 and 8: the true gap as a sum of errors, each with its budget. A report shows it term by term."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cmdp_lp import InputError, Optimum, UndecidedError
from cmdp_lp.numbers.intervals import Interval, greatest
from primal_dual.registry import find_learner
from verify.claims.case import Case, optimal_value
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, at_most, below
from verify.claims.section import Section
from verify.claims.supplements import Supplement, supplement
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.duality import SHIFTED
from verify.papers.buckley.facts import RECIPE_LEARNERS, Facts, facts, setup, shortfall
from verify.papers.shared_findings import is_set, worst_errors
from verify.report.curves import Curve, Panel, curve_plot
from verify.report.document import Plot, Table
from verify.report.ranges import Range, RangePlot

lemmas = Section(facts, paper=BUCKLEY, question="guarantee", algorithms=RECIPE_LEARNERS)

_SAMPLE_SIZES = 14
_SAMPLED = SearchSpace("plug-in", known_model=False, ranges={"N": (5, 100_000)})
_SHIFTED_AND_SAMPLED = replace(SHIFTED, known_model=False, ranges={**SHIFTED.ranges, "N": (100, 1_000_000)})


def _parts(known: Facts, allowed: float, bound: Interval) -> Iterator[Finding]:
    """(a) The violation is at most `allowed`. (b) The gap is at most 2ωh + ε_opt + `bound`."""
    mixture = known.mixture
    optimum = known.true.optimum
    worst_gap, worst_violation = worst_errors(known.case, known.case.scale.spans)
    if known.d:
        violation = shortfall(known.true.limits, mixture.true)
        finding = partial(Finding, model="true", tolerance=2 * known.tolerance, known_false=False)
        yield finding(violation, "<=", allowed, part="(a) violation", worst=worst_violation)
    gap = optimal_value(optimum) - mixture.true[0] + mixture.bonus
    bound += 2 * known.omega * known.h + known.eps_opt
    tolerance = known.lp_tolerance(optimum)
    yield Finding(gap, "<=", bound, part="(b) gap", model="true", tolerance=tolerance, worst=worst_gap)


def _constraint_deviations(case: Case) -> tuple[Interval, Interval]:
    """Of π̄, and of π*."""
    mixture = case.after_run(lambda: facts(case).mixture.constraint_deviation)
    return mixture, case.after_run(lambda: facts(case).optimal.constraint_deviation)


def _optimised(case: Case) -> Premise:
    """The conclusion of Theorem 1."""
    error = case.after_run(lambda: greatest(facts(case).optimisation_errors(facts(case).mixture.empirical)))
    return at_most("optimisation error ≤ ε_opt", error, setup(case).eps_opt, setup(case).tolerance)


def _lemma_6_conditions(case: Case) -> Iterator[Premise]:
    known = setup(case)
    room = (known.epsilon - known.eps_opt) / 2
    yield below("ε_opt < ε", known.eps_opt, known.epsilon)
    yield is_set("b′ − b = −(ε − ε_opt)/2", known.shift, -room)
    mixture, best = _constraint_deviations(case)
    yield at_most("dev_c(π̄) ≤ (ε − ε_opt)/2", mixture, room)
    yield at_most("dev_c(π*) ≤ (ε − ε_opt)/2", best, room)
    yield _optimised(case)


@lemmas.claim("buckley/lemma-6", setting="relaxed", conditions=_lemma_6_conditions, search=_SAMPLED)
def lemma_6(known: Facts) -> Iterator[Finding]:
    r"""Let $b' = b - \frac{ε - ε_\mathrm{opt}}{2}$, and $\mathrm{dev}_c ≤ \frac{ε - ε_\mathrm{opt}}{2}$ for
    $\bar{π}$ and $π^*$. Then (a) $V_c^{\bar{π}} ≥ b - ε$, and (b) $V_r^* - V_r^{\bar{π}} ≤ 2ω h + ε_\mathrm{opt} +
    \mathrm{dev}_{r_p}(π^*) + \mathrm{dev}_{r_p}(\bar{π})$.
    """
    return _parts(known, known.epsilon, known.optimal.reward_deviation + known.mixture.reward_deviation)


def _is_tightened(case: Case) -> bool:
    return setup(case).shift > 0 or case.settings.strict


def _lemma_8_conditions(case: Case) -> Iterator[Premise]:
    known = setup(case)
    if _is_tightened(case):
        yield below("ε_opt < Δ", known.eps_opt, known.shift)
        mixture, best = _constraint_deviations(case)
        yield at_most("dev_c(π̄) ≤ Δ − ε_opt", mixture, known.shift - known.eps_opt, 0)
        yield at_most("dev_c(π*) ≤ Δ", best, known.shift, 0)
        yield _optimised(case)


@lemmas.claim("buckley/lemma-8", known_false=True, conditions=_lemma_8_conditions, search=SHIFTED)
def lemma_8(known: Facts) -> Iterator[Finding]:
    r"""Let $b' = b + Δ$, $\mathrm{dev}_c(\bar{π}) ≤ Δ - ε_\mathrm{opt}$ and $\mathrm{dev}_c(π^*) ≤ Δ$. Then (a)
    $V_c^{\bar{π}} ≥ b$, and (b) the gap $V_r^* - V_r^{\bar{π}}$ is at most $2ω h + ε_\mathrm{opt} +
    2dΔ\min_i \hat{λ}_i^* + (V_{r_p} - \hat{V}_{r_p})(π^*) + (V_{r_p} - \hat{V}_{r_p})(\bar{π})$. Part (b) is
    false.
    """
    if _is_tightened(known.case):
        errors = known.optimal.error[0] + known.mixture.error[0]
        price = known.d * min(known.empirical.optimum.multipliers, default=0.0)
        yield from _parts(known, 0.0, errors + 2 * known.shift * price)


@lemmas.corrects(lemma_8, conditions=_lemma_8_conditions, search=_SHIFTED_AND_SAMPLED)
def lemma_8_corrected(known: Facts) -> Iterator[Finding]:
    r"""Let $b' = b + Δ$, $\mathrm{dev}_c(\bar{π}) ≤ Δ - ε_\mathrm{opt}$ and $\mathrm{dev}_c(π^*) ≤ Δ$. Then (a)
    $V_c^{\bar{π}} ≥ b$, and (b) the gap $V_r^* - V_r^{\bar{π}}$ is at most $2ω h + ε_\mathrm{opt} +
    2Δ‖\hat{λ}^*‖_1 + (V_{r_p} - \hat{V}_{r_p})(π^*) + (\hat{V}_{r_p} - V_{r_p})(\bar{π})$.
    """
    if _is_tightened(known.case):
        errors = known.optimal.error[0] - known.mixture.error[0]
        yield from _parts(known, 0.0, errors + 2 * known.shift * known.empirical.optimum.multipliers.sum())


class _Term(NamedTuple):
    name: str
    formula: str
    measured: Interval
    budget: float


def _terms(known: Facts) -> list[_Term]:
    """They sum to V_r* − V_r^π̄. The budgets are the shares of ε that the proofs of Theorems 3 and 4 allow."""
    best = known.optimal
    mixture = known.mixture
    optimum = optimal_value(known.empirical.optimum)
    strict = known.shift > 0
    share = known.epsilon / (5 if strict else 4)
    bonus = mixture.bonus - best.bonus
    return [
        _Term("perturbation", "(V_rp − V_r)(π̄) − the same of π*", bonus, 2 * known.omega * known.h),
        _Term("concentration of π*", "V_rp(π*) − V̂_rp(π*)", best.error[0], share),
        _Term("sensitivity", "V̂_rp(π*) − V̂_rp(π̂*)", best.empirical[0] - optimum, share if strict else 0.0),
        _Term("optimisation", "V̂_rp(π̂*) − V̂_rp(π̄)", optimum - mixture.empirical[0], known.eps_opt),
        _Term("concentration of π̄", "V̂_rp(π̄) − V_rp(π̄)", -mixture.error[0], share),
    ]


@supplement
def errors_by_cause(case: Case) -> Supplement:
    solved = case.algorithm_name in RECIPE_LEARNERS and case.run_if_any and isinstance(case.answer, Optimum)
    if not solved:
        return Supplement({"decomposition": []})
    if not isinstance(case.empirical_answer, Optimum):
        return Supplement({"decomposition": []}, plots=lambda: _samples_plot(case))
    rows = [term._replace(measured=term.measured.settled(1e-9)) for term in _terms(facts(case))]
    records = [{"term": row.name, "measured": row.measured.to_json(), "budget": row.budget} for row in rows]
    note = "The terms sum to the gap, in unit scale. Each budget is the share of ε that the proof allows."
    table = Table("decomposition", "The gap, term by term", ["term", "formula", "measured", "budget"], rows, note)
    ranges = [Range(name, measured, measured.middle, budget) for name, _, measured, budget in rows]
    drawing = RangePlot({"part of the gap, in unit scale": ranges}, names=("", "measured", "budget"))
    plot = Plot("decomposition-plot", "The error decomposition", drawing.draw)
    return Supplement({"decomposition": records}, [table], lambda: [plot, *_samples_plot(case)])


def _samples_plot(case: Case) -> list[Plot]:
    """It runs the plug-in learner at each size."""
    if case.known_model:
        return []
    plug_in = find_learner("plug-in")
    sizes = np.unique(np.geomspace(1, float(case.parameters["N"]), _SAMPLE_SIZES).round())
    kept = {name: value for name, value in case.settings.parameters.items() if name in plug_in.parameters}
    errors = np.full((len(sizes), 2), np.nan)
    for index, size in enumerate(sizes):
        settings = replace(case.settings, parameters=kept | {"N": int(size)})
        other = case.changed(algorithm=plug_in, settings=settings)
        with contextlib.suppress(UndecidedError, InputError):
            errors[index] = other.gap(other.true_values).high, other.violation(other.true_values).high
    caption = "Of the empirical CMDP's optimum, on the true model, for one draw at each size up to the run's N."
    curves = [Curve("gap", sizes, errors[:, 0]), Curve("violation", sizes, errors[:, 1])]
    panel = Panel("samples per state–action pair", "error", curves, allowed=case.epsilon)
    return [curve_plot("samples", "Gap and violation by samples", [panel], caption)]
