"""What a learner has yielded, estimated, played and said in one run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cmdp_lp import CMDP
from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.simulators.estimation import Estimate, Estimator

_CANDIDATES = 4  # estimates that wait for their policy to be yielded; a learner may try many policies in between


class Episode(NamedTuple):
    """What `Simulator.episode` gives. States and actions are positions."""

    states: Ints  # (steps + 1,)
    actions: Ints  # (steps,)
    signals: Floats  # (steps, 1 + d)


class Record:
    """An estimate belongs to an iterate if it is of that policy, and was made just before or just after it."""

    def __init__(self) -> None:
        self.policies: list[Floats] = []
        self.multipliers: list[Floats] = []
        self.queries: list[int] = []
        self.estimates: list[Estimate] = []  # of the iterates from the first on, for as long as each has one
        self.episodes: list[Episode] = []  # likewise
        self.estimator: Estimator | None = None  # if it asked for action values
        self.parameters: dict[str, Any] = {}
        self.notes: list[str] = []
        self.chosen: Sequence[int] | None = None
        self.multiplier_cap: float | None = None  # in unit scale
        self.empirical_model: CMDP | None = None
        self.details: object = None
        self._waiting: dict[bytes, Estimate] = {}  # since the last iterate, by policy

    def add_iterate(self, policy: Floats, multipliers: Floats | None, queries: int) -> None:
        if len(self.estimates) == len(self.policies) and (estimate := self._waiting.get(policy.tobytes())):
            self.estimates.append(estimate)
        self._waiting.clear()
        self.policies.append(policy)
        self.queries.append(queries)
        if multipliers is not None:
            self.multipliers.append(multipliers)

    def add_estimate(self, estimate: Estimate) -> None:
        contents = estimate.policy.tobytes()
        lacking = len(self.policies) - len(self.estimates)
        if lacking == 1 and contents == self.policies[-1].tobytes():
            self.estimates.append(estimate)
        elif not lacking:
            if len(self._waiting) >= _CANDIDATES:
                del self._waiting[next(iter(self._waiting))]
            self._waiting[contents] = estimate
