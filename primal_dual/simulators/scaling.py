"""The theorems' units: maximise, every constraint ≥, every signal in [0, 1].

A signal that runs the other way becomes 1 − x. Only one that leaves [0, 1] is shifted and divided by its span.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class UnitScale:
    """unit = (sign · x − offset) / span, for the objective's signal and then each constraint's."""

    signs: Ints
    offsets: Floats
    spans: Floats
    mass: float  # the value of the constant signal 1: 1/(1 − γ), or H

    @classmethod
    def of(cls, model: CMDP) -> "UnitScale":
        signed = np.concatenate([model.posed.payoffs(stage) for stage in set(model.posed.steps)])
        low = signed.min(axis=0)
        high = signed.max(axis=0)
        signs = model.posed.signs
        floor = np.minimum(signs, 0)
        inside = (low >= floor - 1e-15) & (high <= floor + 1 + 1e-15)
        mass = model.posed.criterion.mass
        return cls(signs, np.where(inside, floor, low), np.where(inside | (high == low), 1.0, high - low), mass)

    @property
    def largest_span(self) -> float:
        """Dividing ε by this makes a guarantee in unit scale hold in the model's units."""
        return float(self.spans.max())

    @property
    def is_shifted(self) -> bool:
        return bool(self.offsets.any())

    @property
    def is_identity(self) -> bool:
        return bool((self.signs > 0).all() and not self.is_shifted and (self.spans == 1).all())

    def signals(self, signed_payoffs: Floats) -> Floats:
        return (signed_payoffs - self.offsets) / self.spans

    def limits(self, model: CMDP) -> Floats:
        return (model.posed.signed_limits - self.offsets[1:] * self.mass) / self.spans[1:]

    def model_values(self, in_unit_scale: Floats) -> Floats:
        """(…, 1 + d) values of the used signals, to the model's units."""
        return self.signs * (in_unit_scale * self.spans + self.offsets * self.mass) + 0.0

    def q_values(self, in_model_units: Floats, masses: Floats) -> Floats:
        """(rows, 1 + d) action values, to unit scale. `masses` are those of `row_masses`."""
        return (self.signs * in_model_units - self.offsets * masses) / self.spans

    def model_q_values(self, in_unit_scale: Floats, masses: Floats) -> Floats:
        return self.signs * (in_unit_scale * self.spans + self.offsets * masses) + 0.0

    def multipliers(self, in_model_units: Floats) -> Floats:
        multipliers: Floats = in_model_units * self.spans[1:] / self.spans[0]
        return multipliers

    def model_multipliers(self, in_unit_scale: Floats) -> Floats:
        multipliers: Floats = in_unit_scale * self.spans[0] / self.spans[1:]
        return multipliers

    def problem(self, model: CMDP) -> Problem:
        """`model` in unit scale, with all its states, so that its pairs are a policy's rows."""
        problem = model.posed.form.original
        return replace(problem, paid=self.signals(problem.payoffs), limits=self.limits(model))


def row_masses(model: CMDP) -> Floats:
    """(rows, 1): the action values of the constant signal 1. With a horizon they shrink from step to step."""
    if model.horizon is None:
        return np.full((len(model.posed.decisions.action), 1), model.posed.criterion.mass)
    to_go = (model.discount ** np.arange(model.horizon)).cumsum()[::-1]
    return to_go[model.posed.decisions.point // len(model.states), None]
