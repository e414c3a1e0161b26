"""The best that a confidence region can prove: a policy, its floor, and a ceiling on the optimum.

Everything here is signed so that more is better, except `ConfidenceBounds`, which is in the model's units.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmdp_lp.confidence.bounds import Allowance, ConfidenceBounds, Goal
from cmdp_lp.confidence.ceilings import Ceiling, lowest_ceiling
from cmdp_lp.confidence.certificate import rounded_up, upper_bound
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.floors import Floor, best_floor, floor_of, shortfalls_of
from cmdp_lp.confidence.proposals import Proposal
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval, spanning

_AIM = 0.98  # of the gap allowed


@dataclass(frozen=True, eq=False)
class Assessment:
    region: Region
    goal: Goal
    floor: Floor  # of the chosen policy
    witness: Floor  # of the best policy that is proved feasible, or else of the nearest to it
    ceiling: Ceiling

    @property
    def gap(self) -> float:
        return self.ceiling.bound - float(self.floor.totals[0])

    @property
    def ruled_out(self) -> bool:
        """Short of infeasibility, more data could always show a better policy."""
        return self.ceiling.proves_infeasibility

    @property
    def settled(self) -> bool:
        return self.ruled_out or (self.gap < self.goal.gap and self.floor.excess(self.goal.violation) <= 0)

    def bounds_of(self, floor: Floor) -> ConfidenceBounds:
        return self.bounds_between(floor.totals, self.region.highest_totals(floor.policy))

    def bounds_between(self, lows: Floats, highs: Floats) -> ConfidenceBounds:
        """For a policy whose totals lie between these."""
        model = self.region.model
        lows = self.region.evidence.clipped(lows)
        highs = self.region.evidence.clipped(highs)
        values = spanning(model.posed.signs * lows + 0.0, model.posed.signs * highs + 0.0)
        shortfalls = spanning(
            np.maximum(shortfalls_of(model, highs, round_up=False), 0.0),
            np.maximum(shortfalls_of(model, lows, round_up=True), 0.0),
        )
        if self.ruled_out:
            return ConfidenceBounds(values, None, None, shortfalls, False, self.goal)
        feasible = self.witness.excess() <= 0
        optimum = self._optimum
        gap = Interval(
            max(0.0, -rounded_up(highs[0] - optimum.low)) if feasible else 0.0,
            max(rounded_up(optimum.high - lows[0]), 0.0),
        )
        return ConfidenceBounds(values, optimum * model.objective.sign + 0.0, gap, shortfalls, feasible, self.goal)

    @cached_property
    def _optimum(self) -> Interval:
        """If no policy is proved feasible, it may be as low as any policy's value."""
        region = self.region
        least = self.witness.totals[0]
        if self.witness.excess() > 0:
            least = -upper_bound(region.mdp, region.lowest(0, None, precision=1e-4))
        ends = region.evidence.clipped(np.array([[least], [max(self.ceiling.bound, least)]]))
        return Interval(*ends[:, 0].tolist())


def assess(region: Region, goal: Goal, first: Proposal, allowed: Allowance) -> Assessment:
    """The policy is the best whose violation is proved to be at most `allowed`. The searches start at `first`."""
    floor = best_floor(region, floor_of(region, first.policy), allowed)
    ceiling = lowest_ceiling(region, first.weights, floor)
    return Assessment(region, goal, floor, floor, ceiling)


def recommend(region: Region, goal: Goal, empirical: Proposal) -> Assessment:
    """The best policy that is proved feasible, unless only one that may violate a limit can meet the goal."""
    strict = assess(region, goal, empirical, 0.0)
    # No floor is above the empirical optimum, and easing the limits raises that by at most their prices.
    highest_floor = empirical.value + np.sum(goal.violation * empirical.weights[1:])
    is_out_of_reach = empirical.is_feasible and strict.ceiling.bound - highest_floor > goal.gap
    if strict.settled or is_out_of_reach or not np.any(goal.violation):
        return strict
    relaxed = replace(strict, floor=best_floor(region, strict.floor, goal.violation))
    if not relaxed.settled:
        return strict
    # Use no more of the allowance than the gap needs.
    least = np.clip(strict.floor.shortfalls, 0.0, goal.violation)
    needed = (strict.gap - _AIM * goal.gap) / max(strict.gap - relaxed.gap, 1e-300)
    allowed = least + float(np.clip(needed, 0.0, 1.0)) * (goal.violation - least)
    sparing = replace(strict, floor=best_floor(region, strict.floor, allowed))
    return sparing if sparing.settled else relaxed
