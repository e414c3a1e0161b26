"""What a problem asks: one objective, limits on any other signals, and the time over which they add up."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.signals import Signal

OnEveryPolicy: TypeAlias = Literal["no", "yes", "strictly"]

_CONSTRAINT = re.compile(r"(.+)(<=|>=)(.+)", re.DOTALL)


@dataclass(frozen=True)
class Objective:
    signal: str
    sense: Literal["maximize", "minimize"] = "maximize"

    @property
    def sign(self) -> int:
        return 1 if self.sense == "maximize" else -1


@dataclass(frozen=True)
class Constraint:
    """A limit on a signal's value. Its margin is sign · (value − limit)."""

    signal: str
    side: Literal["at_least", "at_most"]
    exact_limit: Fraction
    # PRISM's bound outside multi(…), which `solve` asks of every policy. A strict one excludes the limit itself.
    on_every_policy: OnEveryPolicy = "no"

    @classmethod
    def parse(cls, text: str) -> "Constraint":
        match = _CONSTRAINT.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
        if match is None:
            raise InputError(f"Constraint {shown(text)}: write it as 'SIGNAL<=NUMBER' or 'SIGNAL>=NUMBER'.")
        limit = exact(match[3], f"The limit of constraint {shown(text)}")
        return cls(match[1].strip(), "at_least" if match[2] == ">=" else "at_most", limit)

    @property
    def limit(self) -> float:
        return float(self.exact_limit)

    @property
    def sign(self) -> int:
        return 1 if self.side == "at_least" else -1

    def __str__(self) -> str:
        return f"{self.signal}{'>=' if self.side == 'at_least' else '<='}{self.limit:.12g}"


@dataclass(frozen=True)
class Timing:
    """What sets the criterion, and which of these go together."""

    discount: Fraction
    horizon: int | None
    until: str | None
    average: bool

    def __post_init__(self) -> None:
        if not 0 <= self.discount <= 1:
            raise InputError(f"The discount must lie between 0 and 1; found {float(self.discount):g}.")

    def __str__(self) -> str:
        if self.average:
            return "long-run averages"
        if self.until is not None:
            return f"totals until {self.until}"
        return f"discount {float(self.discount):.12g}" + (f", horizon {self.horizon}" if self.horizon else "")

    def require_steps(self, dynamics: Dynamics) -> None:
        stages = len(dynamics.stages)
        if self.horizon is None:
            if stages > 1:
                raise InputError(f"The model changes over its {stages} steps, so it needs a horizon.")
            return
        if 1 < stages < self.horizon:
            raise InputError(f"The model has {stages} steps, so the horizon cannot be {self.horizon}.")
        limits.require_within("steps in the horizon", self.horizon, limits.HORIZON)
        limits.require_within("states over all steps", self.horizon * len(dynamics.states), limits.STATES)

    def require_fit(self, name: str, signal: Signal) -> None:
        is_discounted = self.discount != 1
        is_bounded = is_discounted or self.horizon is not None
        if self.average and is_bounded:
            raise InputError("A long-run average takes no discount below 1, and no horizon.")
        if signal.required and (is_bounded or self.average):
            raise InputError("Totals until a target take no discount below 1 and no horizon, and are no averages.")
        if signal.is_chance and is_discounted:
            flag = argument("discount", 1)
            raise InputError(f"Signal {shown(name)} is a probability, and takes no discount: give {flag}.")
        if signal.stops and not signal.is_chance and self.average:
            raise InputError(f"Signal {shown(name)} stops, and so it has no long-run average.")
