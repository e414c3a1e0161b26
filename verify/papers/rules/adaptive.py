"""The bookkeeping of our `adaptive` learner, whose cautious bounds often hold in spite of a fault."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from cmdp_lp.confidence.bounds import ConfidenceBounds
from cmdp_lp.confidence.evidence import Evidence, Region
from cmdp_lp.confidence.floors import floor_of
from cmdp_lp.numbers.arrays import EPS, owners
from cmdp_lp.numbers.intervals import ends
from verify.claims.case import Case
from verify.claims.expectations import Expected
from verify.papers.rules.chance import plausible


def bookkeeping(case: Case, bounds: ConfidenceBounds) -> Iterator[Expected]:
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
    reported = (np.array(ends(bounds.values)) * case.model.signs).min(axis=0)
    slack = 1e-3 * case.epsilon + 1e-6 * np.abs(proved)
    return Expected("worst value of the returned policy", proved[None], reported, slack, relation=">=", first=None)


def _frequencies(case: Case, evidence: Evidence) -> Iterator[Expected]:
    """The number of draws depends on what they showed, so the test must hold at every n at once.

    Krichevsky and Trofimov's mixture of likelihood ratios is a martingale, and is at least exp(n·KL(P̂ ‖ P))/(2√n).
    """
    true = sparse.vstack([stage.kernel for stage in case.model.steps[: len(evidence.stages)]], "csr")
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
