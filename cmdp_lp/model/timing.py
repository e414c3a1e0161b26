"""What sets the criterion: a discount, a horizon, a target or averages; and which of them go together."""

from dataclasses import dataclass
from fractions import Fraction

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs import limits
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.stops import Signal


@dataclass(frozen=True)
class Timing:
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
