"""What every learner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from cmdp_lp.arrays import Floats
from cmdp_lp.model import CMDP
from cmdp_lp.numerals import exact
from cmdp_lp.policy import Mixture
from cmdp_lp.progress import Listener
from cmdp_lp.trace import Trace
from primal_dual.generative import GenerativeModel
from primal_dual.scaling import UnitScale
from primal_dual.settings import Goal, Reader

Accounting = Literal["exact", "enclosed", "truncated"]


@dataclass(frozen=True, eq=False)
class Request:
    simulator: GenerativeModel
    known_model: CMDP | None  # only if the user asked for exact values in place of samples
    goal: Goal
    parameters: Mapping[str, Any]  # those that the user set, already checked
    scale: UnitScale
    slater: Callable[[], Fraction]  # in unit scale: the user's lower bound, or else the LP's value
    seed: int
    progress: Listener

    @property
    def task(self) -> CMDP:
        return self.simulator.task

    @property
    def unit_epsilon(self) -> Fraction:
        return exact(self.goal.epsilon) / exact(self.scale.widest)

    def rng(self, stream: int) -> np.random.Generator:
        """Independent streams, so that more draws from one leave the others as they were."""
        return np.random.default_rng([stream, self.seed])


@dataclass(frozen=True, eq=False)
class Bounds:
    """Intervals for the objective's value and then each constraint's."""

    low: Floats
    high: Floats

    @classmethod
    def between(cls, one: Floats, other: Floats) -> "Bounds":
        return cls(np.minimum(one, other), np.maximum(one, other))

    def mapped(self, monotone: Callable[[Floats], Floats]) -> "Bounds":
        return Bounds.between(monotone(self.low), monotone(self.high))

    def to_json(self) -> dict[str, Any]:
        value, *constraints = np.array([self.low, self.high]).T.tolist()
        return {"value": value, "constraint_values": constraints}


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`policy` is the learner's output: for most, the uniform mixture of all `iterations` policies.

    If the accounting is not exact, it is the best mixture of those met, and `empirical` encloses the uniform one.
    """

    algorithm: str
    goal: Goal
    parameters: dict[str, Any]
    policy: Mixture
    iterations: int
    executed: int
    accounting: Accounting = "exact"
    queries: int = 0
    empirical_model: CMDP | None = None  # P̂, the perturbed reward and the shifted limits, in the model's units
    empirical: Bounds | None = None
    notes: tuple[str, ...] = ()
    iterates: Trace | None = (
        None  # each policy in order, and the multipliers in the model's units, if all are kept
    )
    seed: int = 0
    trace: Any = None  # private: what the claims about this algorithm read

    def __repr__(self) -> str:
        work = f"{self.iterations:,} iterations, {self.executed:,} executed, {self.accounting}"
        return f"Run({self.algorithm}: {work}; a mixture of {len(self.policy):,} policies)"


@dataclass(frozen=True)
class Algorithm:
    name: str
    run: Callable[[Request], Run]
    parameters: Mapping[str, Reader]
    episodic: bool = False  # needs a horizon, where the others need a discount below 1 and no horizon
