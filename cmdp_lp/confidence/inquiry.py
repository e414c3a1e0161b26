"""What is asked of a log: the best policy that it proves good, or the bounds on a given one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.confidence.assessment import Assessment, assess
from cmdp_lp.confidence.bounds import ConfidenceBounds, Goal
from cmdp_lp.confidence.evidence import Evidence, Region
from cmdp_lp.confidence.floors import Floor, floor_of
from cmdp_lp.confidence.proposals import Proposal
from cmdp_lp.model.policy import Mixture
from cmdp_lp.numbers.arrays import EPS


@dataclass(frozen=True, eq=False)
class GivenPolicy:
    best: Assessment  # which bounds the optimum
    region: Region  # of the pairs that the policy plays
    policy: Mixture

    @cached_property
    def floors(self) -> list[Floor]:
        return [floor_of(self.region, rows) for rows in self.policy.by_row]

    @cached_property
    def bounds(self) -> ConfidenceBounds:
        weights = self.policy.weights
        lows = np.array([floor.totals for floor in self.floors])
        highs = np.array([self.region.highest_totals(rows) for rows in self.policy.by_row])
        rounding = 4 * EPS * (len(weights) - 1)
        least = weights @ (lows - rounding * np.abs(lows))
        most = weights @ (highs + rounding * np.abs(highs))
        return self.best.bounds_between(least, most)

    @property
    def ruled_out(self) -> bool:
        """That the log's actions cannot meet the limits says nothing of a policy that may play others."""
        own = self.region.evidence
        unknown_pairs = np.count_nonzero(own.draws == 0)
        keeps_to_the_log = unknown_pairs == np.count_nonzero(self.best.region.evidence.draws == 0)
        keeps_to_the_log &= unknown_pairs == np.count_nonzero(own.stages[0].added & (own.draws == 0))
        gap = self.bounds.gap
        is_poor = gap is not None and gap.low > self.best.goal.gap
        return is_poor or self.bounds.violated or bool(self.best.ruled_out and keeps_to_the_log)

    @property
    def settled(self) -> bool:
        return self.bounds.met or self.ruled_out


@dataclass(frozen=True, eq=False)
class Inquiry:
    evidence: Evidence
    empirical: Proposal
    goal: Goal
    given: tuple[Evidence, Mixture] | None

    def supposing(self, more: Callable[[Evidence], Evidence]) -> Assessment | GivenPolicy:
        """Enough of the answer to tell whether it would be settled, if the evidence had `more` draws."""
        region = Region.of(more(self.evidence))
        if self.given is None:
            return assess(region, self.goal, self.empirical, self.goal.violation)
        evidence, policy = self.given
        return GivenPolicy(assess(region, self.goal, self.empirical, 0.0), Region.of(more(evidence)), policy)
