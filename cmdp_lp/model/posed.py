"""A model's question as solvers, learners and checks see it: every signal is plain, and more of each is better."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.criteria import Average, Discounted, Horizon, Total
from cmdp_lp.criteria.criterion import Criterion
from cmdp_lp.errors import InputError, MissingFlagError, UnboundedError, argument, counted, shown
from cmdp_lp.forms.form import Form
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.endings import as_given, require_landings
from cmdp_lp.model.goals import Constraint, Objective, Timing
from cmdp_lp.model.product import Product, product_of
from cmdp_lp.model.signals import Signal, Target, is_entered, parse_signal, recounted, signal_values
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.problems.problem import StepTables, payoff_table


@dataclass(frozen=True, eq=False)
class Posed:
    """Each part is made when it is first read: the `product`, its `steps`, and from those the `form`."""

    dynamics: Dynamics
    start: Numerals
    timing: Timing
    objective: Objective
    constraints: tuple[Constraint, ...]

    def validate(self) -> None:
        limits.require_within("constraints", len(self.constraints), limits.CONSTRAINTS)
        given = as_given(self.dynamics)
        self.timing.require_steps(given)
        if self.timing.horizon is not None:
            nonzeros = sum(stage.kernel.nnz for stage in self.steps)
            limits.require_within("transitions over all steps", nonzeros, limits.STEPWISE_NONZEROS)
            pairs = sum(len(stage.added) for stage in self.steps)
            limits.require_within("state–action pairs over all steps", pairs, limits.DENSE_ENTRIES)
        for name, signal in self._signals.items():
            signal_values(self.dynamics, self.dynamics.stages[0], signal.plain)  # refuses an unknown name
            require_landings(self.dynamics, signal.plain, self.timing.until, name)
            self.timing.require_fit(name, signal)
            if signal.stops and signal.plain in given.terminal:
                raise InputError(f"Signal {shown(name)} has a terminal payment, so only a horizon can stop it.")

    @property
    def used_signals(self) -> list[str]:
        """The objective's signal, then each constraint's: the order of every vector of values."""
        return [self.objective.signal, *(constraint.signal for constraint in self.constraints)]

    @property
    def goal_names(self) -> list[str]:
        """Such as "maximize reward" and "cost<=3"."""
        return [f"{self.objective.sense} {self.objective.signal}", *map(str, self.constraints)]

    @property
    def signs(self) -> Ints:
        """What turns each used signal into one of which more is better."""
        return np.array([self.objective.sign, *(constraint.sign for constraint in self.constraints)])

    @property
    def signed_limits(self) -> Floats:
        return np.array([constraint.sign * constraint.limit for constraint in self.constraints])

    @cached_property
    def _signals(self) -> dict[str, Signal]:
        signals = {name: parse_signal(self.dynamics, name) for name in self.used_signals}
        if self.timing.until is None:
            return signals
        target = Target.of_question(self.dynamics, self.timing.until)
        return {name: signal.stopped_at(target, required=True) for name, signal in signals.items()}

    @property
    def plain_signals(self) -> list[str]:
        """The plain signal that each used one pays until it stops."""
        return [self._signals[name].plain for name in self.used_signals]

    @property
    def has_stops(self) -> bool:
        """Whether some signal is a chance, or stops at a target."""
        return any(signal.stops for signal in self._signals.values())

    @cached_property
    def product(self) -> Product:
        """The dynamics with what a policy must remember. Without signals that stop, they are the model's own."""
        return product_of(self.dynamics, self.start, self._signals)

    @property
    def steps(self) -> tuple[Stage, ...]:
        """The product's stage of each step; just one without a horizon."""
        if self.dynamics.terminal:
            flag = argument("horizon", "H")
            raise MissingFlagError(f"The model has a terminal payment, due when a horizon ends: give {flag}.")
        return self.product.dynamics.steps(self.timing.horizon or 1)

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.product.dynamics, self.steps, self.timing.horizon is not None, self.product.memory)

    def payoffs(self, stage: Stage) -> Floats:
        """(pairs, 1 + d): the used signals, signed."""
        return self._tables_of(stage).payoffs

    def _tables_of(self, stage: Stage) -> StepTables:
        signed = zip(self.used_signals, self.signs)
        columns = (sign * signal_values(self.dynamics, stage, name) for name, sign in signed)
        paid = payoff_table(columns, len(stage.pair_action), len(self.signs))
        return StepTables(stage.first_pair, stage.kernel, paid)

    def step_tables(self) -> list[StepTables]:
        """Steps that are alike share theirs."""
        steps = self.steps
        tables = {stage: self._tables_of(stage) for stage in set(steps)}
        return [tables[stage] for stage in steps]

    @property
    def criterion(self) -> Criterion:
        timing = self.timing
        if timing.horizon is not None:
            return Horizon(timing.discount, timing.horizon)
        if timing.discount < 1:
            return Discounted(timing.discount)
        if timing.average:
            return Average(np.array([self._signals[name].is_chance for name in self.used_signals]))
        return Total(self.product.pending, self._wording)

    @cached_property
    def form(self) -> Form:
        """The question as tables, which evaluate, plan and certify."""
        chances = self.product.start.floats
        return self.criterion.pose(self.step_tables(), chances / chances.sum(), self.signed_limits)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Where the question may not ask what its author meant."""
        return (*self._on_repeated_entries(), *self._on_unreachable_targets(), *self._on_ruled_out_actions())

    def _on_repeated_entries(self) -> Iterator[str]:
        if self.timing.horizon == 1 or self.has_stops:
            return
        for name in self._signals:
            if listed := recounted(self.dynamics, name, self.start.floats > 0):
                yield (
                    f"{name} counts every entry, and a path can enter more than once. "
                    f"For the probability of ever being there, use reach[{listed}]."
                )

    def _on_unreachable_targets(self) -> Iterator[str]:
        for name, signal in self._signals.items():
            target = signal.target
            if target is None or not target.members.any() or self.start.floats[target.members].any():
                continue
            if not is_entered(self.dynamics, target):
                yield (
                    f"No move enters {shown(target.name)}, so no policy can change {name}. If this is a cmdp/1 "
                    "copy of a gym: model, its last moves all lead to 'end': ask the gym: model itself."
                )

    def _on_ruled_out_actions(self) -> Iterator[str]:
        if self.timing.discount < 1 or self.timing.horizon is not None or self.dynamics.terminal:
            return
        with suppress(UnboundedError):  # which is said when an answer is sought
            pairs = self.form.ruled_out.tolist()
            if not pairs:
                return
            wording = self._wording
            risk = f"miss {wording.targets} or " if wording.targets else ""
            example = f"{wording.action(pairs[0])} at state {wording.state(self.decisions.point[pairs[0]])}"
            yield (
                f"Only policies of finite value count. That rules out {counted(len(pairs), 'action')} after which "
                f"a policy may {risk}pay for ever, such as {example}."
            )

    @property
    def _wording(self) -> "_Wording":
        required = dict.fromkeys(target.name for signal in self._signals.values() for target in signal.required)
        return _Wording(self.decisions, self.used_signals, " and ".join(map(shown, required)))

    def __str__(self) -> str:
        terminal = ", with a terminal payment" if as_given(self.dynamics).terminal else ""
        objective, *bounds = self.goal_names
        return f"{self.timing}{terminal}; {objective}" + (f" subject to {', '.join(bounds)}" if bounds else "")


@dataclass(frozen=True, eq=False)
class _Wording:
    """The user's names for the parts of a problem, ready for a message."""

    decisions: Decisions
    used_signals: list[str]
    targets: str  # which every policy must reach

    def state(self, state: int) -> str:
        dynamics = self.decisions.dynamics
        return dynamics.shown_state(dynamics.states[state])

    def action(self, pair: int) -> str:
        return shown(self.decisions.dynamics.actions[self.decisions.action[pair]])

    def signal(self, column: int) -> str:
        return shown(self.used_signals[column])
