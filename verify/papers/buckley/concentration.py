"""How far the empirical CMDP is from the true one: the perturbation, the ι-gap, and the sampling error."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from cmdp_lp import Optimum
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import Interval, greatest
from cmdp_lp.planning.planner import Planner
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, PremiseFailedError, above, at_least, at_most
from verify.claims.section import Section, the_case
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.facts import MODEL_BASED, RECIPE_LEARNERS, Facts, PolicyValues, Setup, facts, setup

lemmas = Section(the_case, paper=BUCKLEY, question="concentration", algorithms=RECIPE_LEARNERS, unit_scale=True)
sampling = Section(facts, paper=BUCKLEY, question="concentration", algorithms=RECIPE_LEARNERS)

_SAMPLED = SearchSpace("plug-in", known_model=False, ranges={"N": (2_000, 1_000_000)})
_WELL_SAMPLED = replace(_SAMPLED, ranges={"N": (20_000, 10_000_000)})
_SAMPLED_RUNS = replace(_WELL_SAMPLED, algorithm="model-based", fixed={"T": 1000})
_COARSE_NETS = SearchSpace(ranges={"eps1": (0.01, 0.5), "U": (0.5, 5)}, fixed={"T": 200})


@lemmas.claim("buckley/lemma-3", search=SearchSpace("plug-in"))
def lemma_3(case: Case) -> Iterator[Finding]:
    r"""For every policy, $|V_r^π - V_{r_p}^π| ≤ ω h$, under $P$ and under $\hat{P}$."""
    policy = case.any_policy("π")
    noise = case.empirical.signals[0] - case.signals[0]
    bound = case.parameters["omega"] * case.mass
    yield Finding(abs((case.evaluate(policy).occupancy * noise).sum()), "<=", bound, model="true")
    yield Finding(abs((case.empirical.evaluate(policy).occupancy * noise).sum()), "<=", bound, model="empirical")


def _perturbed(case: Case) -> list[Premise]:
    return [above("ω > 0", setup(case).omega, 0)]


def _net(known: Setup) -> tuple[Fraction, Fraction, Fraction]:
    """ω, U and ε₁, on which ι rests."""
    if not known.parameters.omega:
        raise PremiseFailedError("ω > 0")
    return known.parameters.omega, known.parameters.U, known.parameters.eps1


def _log_iota(known: Setup) -> float:
    """Lemma 5's ι, on the net as it is."""
    omega, U, eps1 = _net(known)
    return known.formulas.log_iota(omega, math.log(known.case.delta), math.log(math.ceil(U / eps1) + 1))


def _leads_by_iota(known: Facts, points: list[list[int]]) -> Finding:
    """At these points of the net, and in every state, the best action leads the second by ι."""
    iota = max(math.exp(_log_iota(known)), math.ulp(0.0))
    planner = Planner(known.problem)
    plan = None
    leads = []
    for point in points:
        weights = np.append(1.0, known.account.walk.net.multipliers(point))
        plan = planner.optimise(weights, plan)
        advantages = planner.advantages(plan) @ weights
        advantages[plan.choice] = -np.inf
        lead = -float(advantages.max())
        if lead == math.inf:
            raise PremiseFailedError("some state has two actions")
        noise = 64 * EPS * known.h**2 * float(weights.sum())
        # If the plan is not clearly the best, another may lead by more; but then only by what rounding hides.
        leads.append(Interval(max(lead - noise, 0.0), abs(lead) + noise))
    least = -greatest(-lead for lead in leads)
    return Finding(least, ">=", iota, model="empirical", tolerance=0, risk=known.case.delta / 10)


@sampling.claim("buckley/iota-gap", conditions=_perturbed, algorithms=MODEL_BASED, search=_COARSE_NETS)
def iota_gap(known: Facts) -> Finding:
    """Definition 1, at the last recorded $λ_t$: in every state the best action leads the second by $ι$ or more."""
    return _leads_by_iota(known, [known.account.walk.history[-1].point])


@sampling.claim("buckley/lemma-5", conditions=_perturbed, algorithms=MODEL_BASED, search=_COARSE_NETS)
def lemma_5(known: Facts) -> Finding:
    r"""With probability $1 - δ/10$, at every $λ$ of the net the best action leads by
    $ι = \frac{ωδ}{30h|Λ|^d⋅SA^2}$ or more. It is tested at up to 24 of the multipliers.
    """
    history = known.account.walk.history
    tested = history[:: -math.ceil(len(history) / 24)]
    return _leads_by_iota(known, [snapshot.point for snapshot in reversed(tested)])


def _samples(known: Setup) -> int:
    if known.parameters.N is None:
        raise PremiseFailedError("samples were drawn (the model was known)")
    return known.parameters.N


def _prices(known: Setup) -> Floats:
    """Lemma 2 is judged on the Lagrangian at the true λ*, which does not depend on the samples."""
    answer = known.case.in_unit_scale.answer
    return np.minimum(answer.multipliers, known.cap) if isinstance(answer, Optimum) else np.zeros(known.d)


def _lemma_2_constant(known: Setup) -> float:
    """Before a run, f_max is known only to within the perturbation, and its greatest value is taken."""
    case = known.case.in_unit_scale
    signals, allowance = (case.empirical.signals, 0.0) if case.planned is None else (case.signals, known.omega)
    largest = float(np.tensordot([1, *_prices(known)], signals, 1).max()) + allowance
    return known.formulas.lemma_2(Fraction(max(largest, 1e-300)), _log_iota(known), math.log(case.delta))


def _lemma_2_conditions(case: Case) -> Iterator[Premise]:
    known = setup(case)
    yield at_least("N ≥ 4h·C(δ)", _samples(known), 4 * known.h * _lemma_2_constant(known))


@sampling.claim("buckley/lemma-2", conditions=_lemma_2_conditions, search=_WELL_SAMPLED)
def lemma_2(known: Facts) -> Finding:
    r"""Fix rewards $f$ and $g$ before sampling, and let $N ≥ 4hC(δ)$. If the $ι$-gap holds, then but for a chance
    of $δ/10$ the empirically optimal policy for $f$ has $‖\hat{V}_g - V_g‖_∞ ≤ g_{\max}⋅\sqrt{C(δ)h^3/N}$. It is
    measured with the Lagrangian at $λ^*$ as $f$, and each signal as $g$.
    """
    bound = math.sqrt(known.h**3 / _samples(known) * max(_lemma_2_constant(known), 0.0))
    policy = known.empirical.dual(_prices(known)).policy
    true, empirical = (each.state_values(policy.by_row)[:, :-1] for each in known.evaluators)
    peaks = known.problem.payoffs.max(axis=0)
    errors = np.abs(true - empirical).max(axis=0) / np.where(peaks > 0, peaks, 1.0)
    risk = (2 + known.d) * known.case.delta / 10  # the gap, and each signal
    error = Interval.around(errors.max(), 64 * EPS * known.h**2)
    return Finding(abs(error), "<=", bound, part="error / g_max", risk=risk, tolerance=0)


@dataclass(frozen=True)
class Deviations:
    """dev_{r_p} ≤ 2√(C(δ)h³/N) and dev_c ≤ √(C(δ/d)h³/N). Lemma 4 and Theorem 2 each have their own C."""

    name: str  # of C(δ/d)
    constant: Callable[[Setup, float], float]

    def conditions(self, case: Case) -> Iterator[Premise]:
        known = setup(case)
        needed = 4 * known.h * self.constant(known, case.delta / known.formulas.d)
        yield at_most("ω ≤ 1", known.omega, 1)
        yield at_least(f"N ≥ 4h·{self.name}", _samples(known), needed)

    def of(self, known: Facts, values: PolicyValues, risk: float) -> Iterator[Finding]:
        def radius(delta: float) -> float:
            return math.sqrt(self.constant(known, delta) * known.h**3 / _samples(known))

        delta = known.case.delta
        finding = partial(Finding, risk=risk, tolerance=0)
        yield finding(values.reward_deviation, "<=", 2 * radius(delta), part="reward")
        if known.d:
            yield finding(values.constraint_deviation, "<=", radius(delta / known.d), part="constraints")


INDEPENDENT = Deviations("C′(δ/d)", lambda known, delta: known.formulas.lemma_4(delta))
_PRINTED = Deviations("C(δ/d)", lambda known, delta: known.formulas.theorem_2(*_net(known), delta))
_CORRECTED = Deviations("C̃", lambda known, _: known.formulas.theorem_2_corrected(*_net(known), known.case.delta))


@sampling.claim("buckley/lemma-4", conditions=INDEPENDENT.conditions, search=_SAMPLED)
def lemma_4(known: Facts) -> Iterator[Finding]:
    r"""Let $ω ≤ 1$ and $N ≥ 4hC'(δ/d)$. A policy that does not depend on the samples, here $π^*$, has
    $\mathrm{dev}_{r_p} ≤ 2\sqrt{C'(δ)h^3/N}$ and $\mathrm{dev}_c ≤ \sqrt{C'(δ/d)h^3/N}$, each with probability
    $1 - δ$.
    """
    return INDEPENDENT.of(known, known.optimal, known.case.delta)


@sampling.claim("buckley/theorem-2", algorithms=MODEL_BASED, conditions=_PRINTED.conditions, search=_SAMPLED_RUNS)
def theorem_2(known: Facts) -> Iterator[Finding]:
    r"""Let $ω ≤ 1$ and $N ≥ 4hC(δ/d)$, with $f_{\max} = 1 + ω + dU$. With probability $1 - δ/5$,
    $\mathrm{dev}_{r_p}(\bar{π}) ≤ 2\sqrt{C(δ)h^3/N}$ and $\mathrm{dev}_c(\bar{π}) ≤ \sqrt{C(δ/d)h^3/N}$. Its proof
    has a gap.
    """
    return _PRINTED.of(known, known.mixture, known.case.delta / 5)


@sampling.corrects(theorem_2, conditions=_CORRECTED.conditions)
def theorem_2_corrected(known: Facts) -> Iterator[Finding]:
    r"""Let $ω ≤ 1$ and $N ≥ 4h\tilde{C}$. With probability $1 - δ/5$,
    $\mathrm{dev}_{r_p}(\bar{π}) ≤ 2\sqrt{\tilde{C}h^3/N}$ and $\mathrm{dev}_c(\bar{π}) ≤ \sqrt{\tilde{C}h^3/N}$.
    """
    return _CORRECTED.of(known, known.mixture, known.case.delta / 5)
