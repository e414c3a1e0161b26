"""A model and a run as the papers see them: maximised, with every signal in [0, 1] and every limit as ≥."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.dynamics import ExactRows, Stage
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.signals import exact_signal
from cmdp_lp.numbers.intervals import Interval
from primal_dual import Run
from primal_dual.simulators.scaling import UnitScale


def exact_mass(model: CMDP) -> Fraction:
    discount = model.exact_discount
    if model.horizon is None:
        return 1 / (1 - discount)
    return Fraction(model.horizon) if discount == 1 else (1 - discount**model.horizon) / (1 - discount)


@dataclass(frozen=True, eq=False)
class Rescaling:
    """A model's `UnitScale` in fractions, so that a limit that is only just met stays so."""

    scale: UnitScale
    offsets: list[Fraction]
    spans: list[Fraction]

    @classmethod
    def of(cls, model: CMDP, scale: UnitScale) -> "Rescaling":
        highs = np.max([model.posed.payoffs(stage).max(axis=0) for stage in set(model.posed.steps)], axis=0)
        offsets = [exact(offset) for offset in scale.offsets]
        spans = [
            Fraction(1) if span == 1 else exact(high) - offset
            for span, high, offset in zip(scale.spans, highs, offsets)
        ]
        return cls(scale, offsets, spans)

    def model(self, model: CMDP) -> CMDP:
        """The true model, or an empirical one. Its signals are named reward, c1, c2 and so on."""
        names = ["reward", *(f"c{index + 1}" for index in range(len(model.constraints)))]
        stages = []
        for stage in model.posed.product.dynamics.stages:
            signals = dict(zip(names, self.scale.signals(model.posed.payoffs(stage)).T.copy()))
            typed = _Rescaled(self, model, stage, names)
            stages.append(replace(stage, signals=signals, typed=typed, closing=None))
        mass = exact_mass(model)
        limits = [
            Constraint(name, "at_least", (limit.sign * limit.exact_limit - offset * mass) / span)
            for name, limit, offset, span in zip(names[1:], model.constraints, self.offsets[1:], self.spans[1:])
        ]
        dynamics = replace(model.posed.product.dynamics, stages=tuple(stages))
        question = model.exact_discount, model.horizon, Objective("reward"), tuple(limits), model.name
        return CMDP(dynamics, model.posed.product.start, *question)

    def run(self, run: Run) -> Run:
        """Its parameters and `details` stay as the learner had them. Its own `bounds` are left out."""
        scale = self.scale
        iterates = run.iterates
        if iterates is not None and iterates.multipliers is not None:
            iterates = replace(iterates, multipliers=scale.multipliers(iterates.multipliers))
        return replace(
            run,
            settings=replace(run.settings, epsilon=run.settings.epsilon / scale.largest_span),
            empirical_model=run.empirical_model and self.model(run.empirical_model),
            empirical=run.empirical and self._values(run.empirical),
            bounds=None,
            iterates=iterates,
        )

    def _values(self, values: list[Interval]) -> list[Interval]:
        scale = self.scale
        parts = zip(values, scale.signs, scale.offsets, scale.spans)
        return [(value * sign - offset * scale.mass) / span for value, sign, offset, span in parts]


@dataclass(frozen=True, eq=False)
class _Rescaled:
    """The exact numbers of a rescaled stage, from those of its source."""

    rescaling: Rescaling
    model: CMDP
    stage: Stage
    names: list[str]

    def rows(self) -> ExactRows:
        return self.stage.exact_rows()

    def signal(self, name: str) -> list[Fraction]:
        index = self.names.index(name)
        sign = int(self.model.posed.signs[index])
        values = exact_signal(self.model.dynamics, self.stage, self.model.posed.used_signals[index])
        return [(sign * value - self.rescaling.offsets[index]) / self.rescaling.spans[index] for value in values]
