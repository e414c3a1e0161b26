"""The policies that `certify` sets side by side, and which of them it advises."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from cmdp_lp import Evaluation, Mixture, Optimum, Policy, evaluate
from cmdp_lp.confidence.advice import frequencies, safely_improved, why_better
from cmdp_lp.confidence.assessment import Assessment
from cmdp_lp.confidence.bounds import ConfidenceBounds
from cmdp_lp.confidence.evidence import Evidence
from cmdp_lp.confidence.floors import Floor, floor_of
from cmdp_lp.confidence.question import Question
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.numbers.arrays import Floats

Role: TypeAlias = Literal["log", "proved", "empirical", "given"]

TITLES: dict[Role, str] = {
    "log": "the log's",
    "proved": "the proved one",
    "empirical": "the empirical optimum",
    "given": "the given one",
}


@dataclass(frozen=True, eq=False)
class BoundedPolicy:
    """A policy, with (low, high) around each of its true values."""

    mixture: Mixture
    bounds: ConfidenceBounds
    evidence: Evidence

    @property
    def policy(self) -> Policy | Mixture:
        mixture = self.mixture
        return Policy(mixture.decisions, mixture.by_row[0]) if len(mixture) == 1 else mixture

    @property
    def value(self) -> tuple[float, float]:
        return self.bounds.values[0].low, self.bounds.values[0].high

    @property
    def constraint_values(self) -> list[tuple[float, float]]:
        return [(each.low, each.high) for each in self.bounds.values[1:]]

    @cached_property
    def estimates(self) -> list[float]:
        """Of the objective and of each constraint, if the log's frequencies were the truth."""
        model = self.evidence.model
        found = evaluate(model, Mixture(model.posed.decisions, self.mixture.weights, self.mixture.by_row))
        return estimates_of(found, self.evidence)

    def to_json(self) -> JsonObject:
        policy = self.policy
        return {
            "policy": policy.rows() if isinstance(policy, Policy) else None,
            **({} if isinstance(policy, Policy) else {"mixture": policy.to_json()["components"]}),
            "value": list(self.value),
            "constraint_values": [list(each) for each in self.constraint_values],
            "estimates": self.estimates,
        }


def estimates_of(found: Evaluation | Optimum, evidence: Evidence) -> list[float]:
    """Its values, brought within what an episode can come to."""
    signs = evidence.model.posed.signs
    signed = evidence.clipped(signs * np.append(found.value, found.constraint_values))
    return list(map(float, signs * signed + 0.0))


def compared(
    question: Question, best: Assessment, empirical: Floats, played: tuple[Floats, Floats] | None
) -> tuple[dict[Role, BoundedPolicy], str | None]:
    """The three policies, and any reason to leave the log's for the proved one.

    `played` bounds the signed values of the one policy that made the log, if the user says that one did.
    """
    region = best.region

    def bounded(floor: Floor, bounds: ConfidenceBounds | None = None) -> BoundedPolicy:
        mixture = question.for_use(Policy(region.model.posed.decisions, floor.policy).as_mixture())
        return BoundedPolicy(mixture, bounds or best.bounds_of(floor), region.evidence)

    logs_floor = floor_of(region, frequencies(region))
    logs = bounded(logs_floor, best.bounds_between(*played) if played else None)
    proved = bounded(best.floor)
    reason = why_better(proved.bounds, logs.bounds, region.model.objective.sign)
    if not reason and not played and (improved := safely_improved(region, logs_floor, best.goal.violation)):
        proved = bounded(improved)
        reason = "it departs from the log's only where that is proved to help"
    return {"log": logs, "proved": proved, "empirical": bounded(floor_of(region, empirical))}, reason
