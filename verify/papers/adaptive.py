"""What our `adaptive` learner promises, judged on the true model. The argument is model-derived: docs/data.md."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse, special

from cmdp_lp import Optimum
from cmdp_lp.confidence.bounds import ConfidenceBounds
from cmdp_lp.confidence.evidence import Evidence, Region
from cmdp_lp.confidence.floors import floor_of
from cmdp_lp.numbers.arrays import EPS, owners
from cmdp_lp.numbers.intervals import Interval, ends, greatest
from verify.claims.case import Case, optimal_value
from verify.claims.claim import SearchSpace
from verify.claims.expectations import Expected
from verify.claims.findings import Finding, Premise, PremiseFailedError, at_most
from verify.claims.section import Section, the_case
from verify.papers.buckley.prescription import Prescription
from verify.papers.rules.chance import plausible
from verify.papers.shared_findings import is_feasible, within_epsilon
from verify.report.numbers import number

_SEARCH = SearchSpace("adaptive", settings=("relaxed", "strict"), known_model=False)
adaptive = Section(the_case, algorithms="adaptive", origin="ours", search=_SEARCH)


def _bounds(case: Case) -> ConfidenceBounds:
    if case.run.bounds is None:
        raise PremiseFailedError("the run gave bounds of its own")
    return case.run.bounds


def _risk(case: Case) -> float:
    return 0.0 if case.known_model else case.delta


def _conditions(case: Case) -> Iterator[Premise]:
    yield is_feasible(case)
    settled = case.planned is None and (_bounds(case).met or _bounds(case).optimum is None)
    yield Premise("its bounds settle the goal before the budget ends", True if settled else None)


@adaptive.claim("adaptive/guarantee", guarantee=True, conditions=_conditions)
def guarantee(case: Case) -> Iterator[Finding]:
    r"""With probability $1 - \delta$, if adaptive stops with its goal met, then $V_r^* - V_r^\pi \le \varepsilon$
    and $V_c^\pi \ge b - \varepsilon$; in the strict setting, $V_c^\pi \ge b$.
    """
    return within_epsilon(case, case.true_values, _risk(case))


@adaptive.claim("adaptive/bounds", question="concentration")
def bounds_hold(case: Case) -> Iterator[Finding]:
    r"""With probability $1 - \delta$, the policy's true values and the true optimum all lie within the bounds that
    adaptive reports, whenever it stops. What is measured is how far one lies outside.
    """
    bounds = _bounds(case)
    finding = partial(Finding, relation="<=", bound=0.0, model="true", risk=_risk(case))
    yield finding(greatest(map(_outside, case.true_values, bounds.values)), part="values")
    if not isinstance(case.answer, Optimum):
        yield finding(float(bounds.feasible), part="optimum")
    elif bounds.optimum is None:
        yield finding(1.0, part="optimum", note="It called a feasible model infeasible.")
    else:
        yield finding(_outside(optimal_value(case.optimum), bounds.optimum), part="optimum")


def _outside(truth: Interval, bounds: Interval) -> Interval:
    return greatest([bounds.low - truth, truth - bounds.high])


@adaptive.claim("adaptive/update-rule", question="implementation")
def follows_its_rule(case: Case) -> Iterator[Finding]:
    r"""The bounds rest on the queries that were made, with $\delta$ split among the pairs, and are those of the
    policy returned. The run stops only when they settle the goal that was set, or when its budget ends.
    """
    return (each.finding() for each in _bookkeeping(case, _bounds(case)))


def _bookkeeping(case: Case, bounds: ConfidenceBounds) -> Iterator[Expected]:
    """Cautious bounds often hold in spite of a fault, so they alone would not show one."""
    run = case.run
    evidence = case.details(Evidence)
    draws = evidence.draws[np.isfinite(evidence.draws)]
    budget = run.parameters["budget"]
    yield Expected("draws behind the bounds", draws.sum(), run.queries)
    yield Expected("rounds that reuse an earlier round's random numbers", run.recording.repeated_draws, 0)
    yield Expected("queries", run.queries, budget, relation="<=")
    yield Expected("risk over all pairs", evidence.pair_risk * len(draws), case.delta, 4 * EPS, relation="<=")
    yield Expected("gap aimed at", bounds.goal.gap, case.epsilon)
    yield Expected("violation aimed at", bounds.goal.violation, case.settings.allowed_violation)
    if len(draws):
        if not bounds.met and bounds.optimum is not None:
            yield Expected("queries of a run that stopped short of its goal", run.queries, budget)
        yield from _frequencies(case, evidence)
    yield _floor(case, evidence, bounds)


def _floor(case: Case, evidence: Evidence, bounds: ConfidenceBounds) -> Expected:
    """The bounds are those of the policy that is returned."""
    proved = floor_of(Region.of(evidence), case.run.policy.by_row[0]).totals
    reported = (np.array(ends(bounds.values)) * case.model.posed.signs).min(axis=0)
    slack = 1e-3 * case.epsilon + 1e-6 * np.abs(proved)
    return Expected("worst value of the returned policy", proved[None], reported, slack, relation=">=", first=None)


def _frequencies(case: Case, evidence: Evidence) -> Iterator[Expected]:
    """The number of draws depends on what they showed, so the test must hold at every n at once.

    Krichevsky and Trofimov's mixture of likelihood ratios is a martingale, and is at least exp(n·KL(P̂ ‖ P))/(2√n).
    """
    true = sparse.vstack([stage.kernel for stage in case.model.posed.steps[: len(evidence.stages)]], "csr")
    found = sparse.vstack([stage.kernel for stage in evidence.stages], "csr")
    pairs = owners(true.indptr)
    draws = evidence.draws[pairs]
    drawn = np.isfinite(draws) & (draws > 0)
    n = draws[drawn]
    chances = true.data[drawn]
    frequencies = np.asarray(found[pairs, true.indices]).ravel()[drawn]
    counts = n * frequencies
    distance = np.abs(counts - np.rint(counts)).max(initial=0.0)
    yield Expected("distance of n·P̂ from whole numbers", distance, 0.0, 8 * EPS * n.max(initial=0.0))
    nearest = chances + (frequencies - chances).clip(-1e-9, 1e-9)  # a row of P sums to 1 only so closely
    nearest = nearest.clip(1e-300, 1 - EPS)
    divergence = special.kl_div(frequencies, nearest) + special.kl_div(1 - frequencies, 1 - nearest)
    surprise = (n * (divergence - 8 * EPS) - np.log(2 * np.sqrt(n))).max(initial=0.0)
    yield plausible("P̂ so far from P", len(chances) * np.exp(-surprise) if surprise else 1.0)


@adaptive.claim("adaptive/samples", question="concentration")
def samples(case: Case) -> Iterator[Finding]:
    r"""A measurement, and no promise: the queries with which adaptive met the goal, beside the $N \cdot S \cdot A$
    that Theorem 3 or 4 of Buckley et al. asks for.
    """
    if case.model.horizon is None and not case.known_model:
        queries = case.run.queries
        prescribed = float(Prescription(case, {})["N"]) * len(case.model.posed.decisions.action)
        premises = [Premise("the goal was met", _bounds(case).met), at_most("it took fewer", queries, prescribed)]
        ratio = number(prescribed / max(queries, 1), 2)
        note = f"The {case.settings.recipe} recipe asks for {ratio} times as many."
        yield Finding(queries, "<=", prescribed, part="queries", premises=premises, tolerance=0.0, note=note)
