"""How well Algorithm 1 solves the empirical CMDP: its dual regret, the effect of rounding, and Theorem 1."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from cmdp_lp import InputError, Optimum, UndecidedError
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import Interval, between, ends, greatest
from primal_dual.descent.accounting import Account
from primal_dual.descent.output import output
from verify.claims.case import Case, optimal_value
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, PremiseFailedError, at_most, below
from verify.claims.section import Section
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.facts import MODEL_BASED, Facts, facts, setup, shortfall
from verify.papers.buckley.prescription import LARGEST
from verify.papers.shared_findings import is_set, require_constraints
from verify.report.numbers import number

_BUDGETS = (100, 300_000, None)  # of steps for Theorem 1's own run; the first enclosure nearly always decides
_SHORT_RUNS = SearchSpace(ranges={"T": (10, 100_000), "U": (0.05, 100), "eps1": (1e-6, 0.05)})
_OWN_RUNS = SearchSpace(
    ranges={"U": (0.01, 500), "eps_opt": (0.02, 0.5)}, fixed={"T": 1, "omega": 0, "shift": 0, "max_steps": 20_000}
)
_ENCLOSED = SearchSpace(recipes=("corrected",), fixed={"max_steps": 200})
_BEYOND_ROUNDING = 1 + 1e-9

runs = Section(facts, paper=BUCKLEY, question="optimisation", algorithms=MODEL_BASED, search=_SHORT_RUNS)


@runs.claim("buckley/mixture", origin="ours", question="implementation")
def mixture(known: Facts) -> Finding:
    """The returned policy has the weighted mean of the values of the policies it stands for, as neither the last
    of them nor their averaged action probabilities would.
    """
    account = known.account
    promised = ends(account.values)[0] if account.kind == "exact" else output(account).totals
    error = greatest(abs(one - other) for one, other in zip(known.returned.empirical, promised))
    return Finding(error, "==", 0, model="empirical", tolerance=1e-9 * known.h + 1e-14 * known.h**2)


@runs.claim("buckley/one-step", origin="ours", question="implementation", search=_ENCLOSED)
def one_step(known: Facts) -> Iterator[Finding]:
    r"""The premises of the enclosure, on every executed step: it is within $\frac{ε_1}{2}$ of the projected
    gradient step, and its policy is no worse at $λ_t$ than the reference policy.
    """
    if audit := known.account.audit:
        yield Finding(audit.step_error, "<=", 0.5, part="dual step / ε₁")
        yield Finding(audit.shortfall, "<=", 0, part="primal step", tolerance=0)


def _executed_sums(account: Account) -> tuple[Floats, Floats]:
    """Over the iterations that were counted: the sums of (V̂_r, g), and of λ_i·g_i for each i."""
    regions = account.walk.regions
    walk = account.walk
    totals = regions.totals.array[: len(walk.counts)] - np.append(0.0, regions.problem.limits)
    return walk.counts.astype(float) @ totals, (walk.sums * totals[:, 1:]).sum(axis=0)


def _mean_dual_regret(account: Account) -> Interval:
    """max over λ in [0, U]^d of the mean of (λ_t − λ)·g_t. It is linear in λ, so a corner is worst."""
    parameters = account.parameters
    tail = account.tail
    sums, priced = _executed_sums(account)
    cap = float(parameters.U)
    eta = parameters.eta
    limits = account.walk.regions.problem.limits
    corners = np.array([[0.0], [cap]])
    counted = priced - corners * sums[1:]
    if account.kind == "exact":
        return Interval.of(counted.max(axis=0).sum() / parameters.T)
    if tail is None:
        return Interval(-math.inf, math.inf)
    n = float(tail.iterations)
    per_step = eta * tail.gradient_bound**2 / 2 + parameters.theta * cap
    rest = (tail.start - corners) ** 2 / (2 * eta) + n * per_step
    highest = ends(tail.values)[1]
    # λ_t·g_t = D(λ_t) − V̂_r^{π_t}, and no D(λ_t) is below the reference's value.
    low = priced.sum() + n * (tail.feasible_value - highest[0])
    low += cap * np.maximum(-sums[1:] - n * (highest[1:] - limits), 0.0).sum()
    high = (counted + rest).max(axis=0).sum()
    return Interval(min(low, high), high) / parameters.T


def _regret_conditions(case: Case) -> Iterator[Premise]:
    known = setup(case)
    require_constraints(case)
    parameters = known.parameters
    yield is_set("η = U/(h√T)", parameters.eta, known.formulas.step(parameters.U, parameters.T))
    yield at_most("b′ ≤ 1/(1 − γ)", case.scale.limits(case.model).max() + known.shift, known.h)


@runs.claim("buckley/dual-regret", conditions=_regret_conditions)
def dual_regret(known: Facts) -> Iterator[Finding]:
    r"""Eq. (14): with $η = \frac{U}{h\sqrt{T}}$, every $λ ∈ [0, U]^d$ has $\frac{1}{T}∑_t(λ_t - λ)⋅g_t ≤
    dh\left[\frac{\sqrt{T}(ε_1^2 + 2ε_1 U)}{2U} + \frac{U}{\sqrt{T}}\right]$. Eq. (17):
    $\hat{V}_{r_p}^{\hat{π}^*} - \hat{V}_{r_p}^{\bar{π}} ≤ \frac{1}{T}∑_t λ_t⋅g_t$, here over the iterations that
    were counted.
    """
    require_constraints(known.case)
    account = known.account
    U = known.cap
    root = math.sqrt(known.parameters.T)
    eps1 = float(known.parameters.eps1)
    finding = partial(Finding, model="empirical")
    bound = known.d * known.h * (root * (eps1**2 + 2 * eps1 * U) / (2 * U) + U / root)
    yield finding(_mean_dual_regret(account), "<=", bound, part="regret / T", tolerance=known.tolerance)
    if isinstance(optimum := known.empirical.answer, Optimum):
        (reward, *_), priced = (each / float(account.walk.time) for each in _executed_sums(account))
        rounding = 1e-13 * known.h**3 * (1 + account.walk.sums.sum() / account.walk.time)
        tolerance = known.lp_tolerance(optimum) + rounding
        yield finding(optimal_value(optimum) - reward, "<=", priced.sum(), part="counted gap", tolerance=tolerance)


@runs.claim("buckley/rounding-error", origin="ours")
def rounding_error(known: Facts) -> Iterator[Finding]:
    r"""Lemma R, which is model-derived. Let $θ = \frac{ε_1}{2η}$, $G = \frac{dη(h + θ)^2}{2}$ and
    $R = \frac{dU^2}{2η T} + G$, with $π^\circ$ and $λ^\circ$ optimal at $b' + θ$. Then (i)
    $\hat{V}_{r_p}^{π^\circ} - \hat{V}_{r_p}^{\bar{π}} ≤ G$, and $b' - \hat{V}_c^{\bar{π}}$ is at most (ii)
    $θ + \frac{(1 + ω)h + R}{U}$ and (iii) $θ + \frac{R + 2θ‖λ^\circ‖_1}{U - ‖λ^\circ‖_∞}$.
    """
    require_constraints(known.case)
    U = known.cap
    theta = known.parameters.theta
    eta = known.parameters.eta
    G = known.d * eta * (known.h + theta) ** 2 / 2
    R = known.d * U**2 / (2 * eta * known.parameters.T) + G
    values = known.mixture.empirical
    violation = shortfall(known.empirical.limits, values)
    reference = known.empirical.optimum_at(known.empirical.limits + theta)
    prices = reference.multipliers
    room = U - prices.max()
    third = theta + (R + 2 * theta * prices.sum()) / room if room > 0 else math.inf
    finding = partial(Finding, model="empirical", tolerance=known.tolerance)
    for found in (
        finding(optimal_value(reference) - values[0], "<=", G, part="(i) gap"),
        finding(violation, "<=", theta + ((1 + known.omega) * known.h + R) / U, part="(ii) violation"),
        finding(violation, "<=", third, part="(iii) violation", premises=[below("‖λ°‖∞ < U", prices.max(), U)]),
    ):
        yield known.unless_rounding(found, max(1.0, 1 / (room if room > 0 else U)))


def _largest_multiplier(case: Case) -> float:
    return float(facts(case).empirical.optimum.multipliers.max(initial=0.0))


def _roomy_cap(case: Case) -> list[Premise]:
    """κ > 0."""
    largest = case.after_run(lambda: _largest_multiplier(case))
    return [below("‖λ*‖∞ < U, on the empirical CMDP", largest * _BEYOND_ROUNDING, setup(case).cap)]


def _within_eps_opt(known: Facts, values: list[Interval], factor: float = 1.0) -> list[Finding]:
    errors = zip(known.optimisation_errors(values), ["gap", "violation"] if known.d else ["gap"])
    finding = partial(Finding, model="empirical", tolerance=known.tolerance)
    return [
        known.unless_rounding(finding(error, "<=", known.eps_opt, part=part), factor) for error, part in errors
    ]


def _theorem_1(known: Facts, corrected: bool) -> list[Finding]:
    """It fixes T, η and ε₁ from λ*, which no recipe knows. So it is judged on a run of its own."""
    if not _roomy_cap(known.case)[0].met:
        return _within_eps_opt(known, known.mixture.empirical)
    U = known.parameters.U
    eps_opt = known.parameters.eps_opt
    kappa = Fraction(f"{known.cap - _largest_multiplier(known.case):.12g}")
    T = known.formulas.iterations(U, eps_opt, kappa)
    if T > LARGEST:
        raise PremiseFailedError("its T is at most 1e100")
    eps1 = U / (2 * T) if corrected else known.formulas.resolution(U, eps_opt, kappa)
    own = replace(known.parameters, T=T, eta=known.formulas.step(U, T), eps1=eps1)
    rounding = 16 * EPS * known.h**2  # these values are the planner's own
    for steps in _BUDGETS:
        try:
            low, high = ends(known.account.rerun(own, steps, known.case.progress).values)
        except InputError as error:
            raise UndecidedError(str(error)) from None
        findings = _within_eps_opt(known, between(low - rounding, high + rounding), max(1.0, 1 / float(kappa)))
        if all(finding.met is not None for finding in findings):
            break
    constants = f"T = {number(T, 3)}, η = {number(own.eta, 3)} and ε₁ = {number(float(eps1), 3)}"
    note = f"That has the same empirical CMDP, and the theorem's {constants}."
    return [replace(each, elsewhere="a separate run", note=note) for each in findings]


@runs.claim("buckley/theorem-1", conditions=_roomy_cap, known_false=True, search=_OWN_RUNS)
def theorem_1(known: Facts) -> list[Finding]:
    r"""If $κ > 0$, $T = \frac{4U^2 d^2 h^2(1 + 1/κ^2)}{ε_\mathrm{opt}^2}$, $η = \frac{U}{h\sqrt{T}}$ and
    $ε_1 = \frac{ε_\mathrm{opt}^2 κ}{6dUh^2}$, then $\hat{V}_{r_p}^{\hat{π}^*} - \hat{V}_{r_p}^{\bar{π}} ≤
    ε_\mathrm{opt}$ and $\hat{V}_c^{\bar{π}} ≥ b' - ε_\mathrm{opt}$.
    """
    return _theorem_1(known, corrected=False)


@runs.corrects(theorem_1, conditions=_roomy_cap)
def theorem_1_corrected(known: Facts) -> list[Finding]:
    r"""If $κ > 0$, $T = \frac{4U^2 d^2 h^2(1 + 1/κ^2)}{ε_\mathrm{opt}^2}$, $η = \frac{U}{h\sqrt{T}}$ and
    $ε_1 = \frac{U}{2T}$, then $\hat{V}_{r_p}^{\hat{π}^*} - \hat{V}_{r_p}^{\bar{π}} ≤ ε_\mathrm{opt}$ and
    $\hat{V}_c^{\bar{π}} ≥ b' - ε_\mathrm{opt}$.
    """
    return _theorem_1(known, corrected=True)
