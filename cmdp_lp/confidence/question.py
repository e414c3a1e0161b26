"""A question to a log as a model with a discount or a horizon, whose signals never stop.

A signal that stops needs the states' product with a memory, as in a model. But a model's signal also stops where
it can pay nothing more, which no log can show. So the product is made for a clock that ticks until the end.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture
from cmdp_lp.model.product import AT_START, Product, product_of
from cmdp_lp.model.signals import Signal, Target, parse_signal, signal_values
from cmdp_lp.numbers.arrays import Floats, Ints

NEARLY_ONE = 1 - Fraction(1, 2**23)  # stands in for a discount of 1: see `evidence._with_caps`


@dataclass(frozen=True, eq=False)
class Counting:
    """For each pair, a signal pays `settled` + `factor` · its plain signal."""

    factor: Floats  # 0 once it has stopped, and −1 for avoid[…]
    settled: Floats  # 1 where the start itself settles a chance


@dataclass(frozen=True, eq=False)
class Question:
    posed: CMDP  # as it was asked, of the log's frequencies
    ended: int | None  # the state to which the steps that end an episode lead, if the log marks them

    @cached_property
    def signals(self) -> dict[str, Signal]:
        dynamics = self.posed.dynamics
        signals = {name: parse_signal(dynamics, name) for name in self.posed.posed.used_signals}
        if self.posed.until is None:
            return signals
        target = Target.of(dynamics, self.posed.until)
        return {name: signal.stopped_at(target, required=True) for name, signal in signals.items()}

    @property
    def is_total(self) -> bool:
        return self.posed.exact_discount == 1 and self.posed.horizon is None

    @cached_property
    def _product(self) -> Product:
        dynamics = self.posed.dynamics
        stage = dynamics.stages[0]
        ticks = (stage.pair_state != self.ended).astype(float)
        clocked = replace(dynamics, stages=(replace(stage, signals=dict.fromkeys(self.signals, ticks)),))
        clocks = {name: replace(signal, plain=name) for name, signal in self.signals.items()}
        return product_of(clocked, self.posed.start, clocks)

    @cached_property
    def source(self) -> Ints:
        """For each pair of `model`, that of `posed` of which it is a copy."""
        own = self.posed.dynamics.stages[0]
        stage = self._product.dynamics.stages[0]
        memory = self._product.memory
        node = stage.pair_state
        state = memory.state[node] if memory else node
        return np.arange(len(node)) - stage.first_pair[node] + own.first_pair[state]

    @cached_property
    def counting(self) -> dict[str, Counting]:
        stage = self._product.dynamics.stages[0]
        memory = self._product.memory
        counting = {}
        for name, signal in self.signals.items():
            settled = np.zeros(len(self.source))
            if memory and signal.target:
                is_met = signal.target.members[memory.state] != signal.avoids
                settled += (is_met & (memory.flags & AT_START != 0))[stage.pair_state]
            counting[name] = Counting(stage.signals[name] - settled, settled)
        return counting

    @cached_property
    def model(self) -> CMDP:
        posed = self.posed
        discount = NEARLY_ONE if self.is_total else posed.exact_discount
        if not posed.posed.has_stops:
            return replace(posed, exact_discount=discount)
        signals = {}
        for name, counting in self.counting.items():
            paid = signal_values(posed.dynamics, posed.dynamics.stages[0], self.signals[name].plain)
            signals[name] = counting.settled + counting.factor * paid[self.source]
        product = self._product
        stage = replace(product.dynamics.stages[0], signals=signals, typed=None)
        dynamics = replace(product.dynamics, stages=(stage,))
        return replace(posed, dynamics=dynamics, start=product.start, exact_discount=discount, until=None)

    def lifted(self, policy: Mixture) -> Mixture:
        """A policy of `model`, from one that has no memory."""
        by_step = policy.by_row.reshape(len(policy), self.posed.horizon or 1, -1)
        by_row = by_step[..., self.source].reshape(len(policy), -1)
        return replace(policy, decisions=self.model.posed.decisions, by_row=by_row)

    def for_use(self, policy: Mixture) -> Mixture:
        """A policy of `model` with the memory that tells its states apart."""
        return replace(policy, decisions=replace(policy.decisions, memory=self._product.memory))
