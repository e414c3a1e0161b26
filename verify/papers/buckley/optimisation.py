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
from verify.claims.claim import SearchSpace, claim, corrects
from verify.claims.findings import Finding, Premise, PremiseFailedError, at_most, below
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.facts import BEYOND_ROUNDING, MODEL_BASED, facts, roomy_cap, setup, shortfall
from verify.papers.buckley.prescription import LARGEST
from verify.papers.shared_findings import is_set
from verify.report.numbers import number

_BUDGETS = (100, 300_000, None)  # of steps for Theorem 1's own run; the first enclosure nearly always decides
_SHORT_RUNS = SearchSpace(ranges={"T": (10, 100_000), "U": (0.05, 100), "eps1": (1e-6, 0.05)})
_OWN_RUNS = SearchSpace(
    ranges={"U": (0.01, 500), "eps_opt": (0.02, 0.5)}, fixed={"T": 1, "omega": 0, "shift": 0, "max_steps": 20_000}
)
_claim = partial(claim, paper=BUCKLEY, question="optimisation", algorithms=MODEL_BASED, search=_SHORT_RUNS)


@_claim(
    "buckley/mixture",
    "The returned policy has the weighted mean of the values of the policies it stands for, as neither the last "
    "of them nor their averaged action probabilities would.",
    origin="ours",
    question="implementation",
)
def mixture(case: Case) -> Finding:
    known = facts(case)
    account = case.details(Account)
    promised = ends(account.values)[0] if account.kind == "exact" else output(account).totals
    error = greatest(abs(one - other) for one, other in zip(known.returned.empirical, promised))
    return Finding(error, "==", 0, model="empirical", tolerance=1e-9 * known.h + 1e-14 * known.h**2)


@_claim(
    "buckley/one-step",
    r"The premises of the enclosure, on every executed step: it is within $\frac{\varepsilon_1}{2}$ of the "
    r"projected gradient step, and its policy is no worse at $\lambda_t$ than the reference policy.",
    origin="ours",
    question="implementation",
    search=SearchSpace(recipes=("corrected",), fixed={"max_steps": 200}),
)
def one_step(case: Case) -> Iterator[Finding]:
    if audit := case.details(Account).audit:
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
    (sums, priced) = _executed_sums(account)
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
    known.require_constraints()
    parameters = known.parameters
    yield is_set("η = U/(h√T)", parameters.eta, known.constants.step(parameters.U, parameters.T))
    yield at_most("b′ ≤ 1/(1 − γ)", case.scale.limits(case.model).max() + known.shift, known.h)


@_claim(
    "buckley/dual-regret",
    r"Eq. (14): with $\eta = \frac{U}{h\sqrt{T}}$, every $\lambda \in [0, U]^d$ has "
    r"$\frac{1}{T}\sum_t(\lambda_t - \lambda) \cdot g_t \le dh\left[\frac{\sqrt{T}(\varepsilon_1^2 + "
    r"2\varepsilon_1 U)}{2U} + \frac{U}{\sqrt{T}}\right]$. Eq. (17): $\hat{V}_{r_p}^{\hat{\pi}^*} - "
    r"\hat{V}_{r_p}^{\bar{\pi}} \le \frac{1}{T}\sum_t \lambda_t \cdot g_t$, here over the iterations that "
    "were counted.",
    conditions=_regret_conditions,
)
def dual_regret(case: Case) -> Iterator[Finding]:
    known = facts(case)
    account = case.details(Account)
    known.require_constraints()
    parameters = known.parameters
    cap = known.cap
    root = math.sqrt(parameters.T)
    eps1 = float(parameters.eps1)
    finding = partial(Finding, model="empirical")
    bound = known.d * known.h * (root * (eps1**2 + 2 * eps1 * cap) / (2 * cap) + cap / root)
    yield finding(_mean_dual_regret(account), "<=", bound, part="regret / T", tolerance=known.tolerance)
    if not isinstance(known.empirical.answer, Optimum):
        return
    (reward, *_), priced = (each / float(account.walk.time) for each in _executed_sums(account))
    optimum = known.empirical.optimum
    rounding = 1e-13 * known.h**3 * (1 + account.walk.sums.sum() / account.walk.time)
    tolerance = known.lp_tolerance(optimum) + rounding
    yield finding(optimal_value(optimum) - reward, "<=", priced.sum(), part="counted gap", tolerance=tolerance)


@_claim(
    "buckley/rounding-error",
    r"Lemma R, which is model-derived. Let $\theta = \frac{\varepsilon_1}{2\eta}$, "
    r"$G = \frac{d\eta(h + \theta)^2}{2}$ and $R = \frac{dU^2}{2\eta T} + G$, with $\pi^\circ$ and "
    r"$\lambda^\circ$ optimal at $b' + \theta$. Then (i) "
    r"$\hat{V}_{r_p}^{\pi^\circ} - \hat{V}_{r_p}^{\bar{\pi}} \le G$, and $b' - \hat{V}_c^{\bar{\pi}}$ is at "
    r"most (ii) $\theta + \frac{(1 + \omega)h + R}{U}$ and (iii) "
    r"$\theta + \frac{R + 2\theta\|\lambda^\circ \|_1}{U - \|\lambda^\circ \|_\infty}$.",
    origin="ours",
)
def rounding_error(case: Case) -> Iterator[Finding]:
    known = facts(case)
    known.require_constraints()
    parameters = known.parameters
    cap = known.cap
    values = known.mixture.empirical
    theta = parameters.theta
    eta = parameters.eta
    reference = known.empirical.optimum_at(known.empirical.limits + theta)
    prices = reference.multipliers
    violation = shortfall(known.empirical.limits, values)
    drift = known.d * eta * (known.h + theta) ** 2 / 2
    regret = known.d * cap**2 / (2 * eta * parameters.T) + drift
    room = cap - prices.max()

    def finding(measured: Interval, bound: float, part: str, *premises: Premise) -> Finding:
        found = Finding(
            measured, "<=", bound, part=part, model="empirical", premises=premises, tolerance=known.tolerance
        )
        return known.unless_rounding(found, max(1.0, 1 / (room if room > 0 else cap)))

    yield finding(optimal_value(reference) - values[0], drift, "(i) gap")
    yield finding(violation, theta + ((1 + known.omega) * known.h + regret) / cap, "(ii) violation")
    bound = theta + (regret + 2 * theta * prices.sum()) / room if room > 0 else math.inf
    yield finding(violation, bound, "(iii) violation", below("‖λ°‖∞ < U", prices.max(), cap))


def _theorem_1(case: Case, corrected: bool) -> list[Finding]:
    """It fixes T, η and ε₁ from λ*, which no recipe knows. So it is judged on a run of its own."""
    known = facts(case)
    room = known.cap - known.largest_multiplier
    roomy = known.largest_multiplier * BEYOND_ROUNDING < known.cap

    def judged(values: list[Interval], elsewhere: str = "", note: str = "") -> list[Finding]:
        errors = zip(known.optimisation_errors(values), ["gap", "violation"] if known.d else ["gap"])
        finding = partial(Finding, model="empirical", tolerance=known.tolerance, elsewhere=elsewhere, note=note)
        factor = max(1.0, 1 / room) if roomy else 1.0
        return [
            known.unless_rounding(finding(error, "<=", known.eps_opt, part=part), factor) for error, part in errors
        ]

    if not roomy:
        return judged(known.mixture.empirical)
    constants = known.constants
    cap = known.parameters.U
    eps_opt = known.parameters.eps_opt
    kappa = Fraction(f"{room:.12g}")
    iterations = constants.iterations(cap, eps_opt, kappa)
    if iterations > LARGEST:
        raise PremiseFailedError("its T is at most 1e100")
    eps1 = cap / (2 * iterations) if corrected else constants.resolution(cap, eps_opt, kappa)
    own = replace(known.parameters, T=iterations, eta=constants.step(cap, iterations), eps1=eps1)
    note = (
        f"That has the same empirical CMDP, and the theorem's T = "
        f"{number(iterations, 3)}, η = {number(own.eta, 3)} and ε₁ = {number(float(eps1), 3)}."
    )
    rounding = 16 * EPS * known.h**2  # these values are the planner's own
    for steps in _BUDGETS:
        try:
            low, high = ends(case.details(Account).rerun(own, steps, case.progress).values)
        except InputError as error:
            raise UndecidedError(str(error)) from None
        findings = judged(between(low - rounding, high + rounding), "a separate run", note)
        if all(finding.met is not None for finding in findings):
            break
    return findings


def _theorem_1_statement(resolution: str) -> str:
    return (
        r"If $\kappa > 0$, $T = \frac{4U^2 d^2 h^2(1 + 1/\kappa^2)}{\varepsilon_{\mathrm{opt}}^2}$, "
        r"$\eta = \frac{U}{h\sqrt{T}}$ and "
        + resolution
        + r", then $\hat{V}_{r_p}^{\hat{\pi}^*} - \hat{V}_{r_p}^{\bar{\pi}} \le \varepsilon_{\mathrm{opt}}$ and "
        r"$\hat{V}_c^{\bar{\pi}} \ge b' - \varepsilon_{\mathrm{opt}}$."
    )


@_claim(
    "buckley/theorem-1",
    _theorem_1_statement(r"$\varepsilon_1 = \frac{\varepsilon_{\mathrm{opt}}^2 \kappa}{6dUh^2}$"),
    conditions=roomy_cap,
    known_false=True,
    search=_OWN_RUNS,
)
def theorem_1(case: Case) -> list[Finding]:
    return _theorem_1(case, corrected=False)


@corrects(theorem_1, _theorem_1_statement(r"$\varepsilon_1 = \frac{U}{2T}$"), conditions=roomy_cap)
def theorem_1_corrected(case: Case) -> list[Finding]:
    return _theorem_1(case, corrected=True)
