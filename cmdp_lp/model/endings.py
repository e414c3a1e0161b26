"""How an episode ends: with a payment as the horizon runs out, or by a move that Gymnasium marks as the last.

A terminal payment gives V = E [Σ_{t < H} γ^t x(s_t, a_t) + γ^H terminal(s_H)]. The last step pays its expectation,
γ·P·terminal, so everything else sees a model that changes with time.

Gymnasium lists a state on which each last move lands, and the model sends it to a sink. A file of version 1 or 2
has only the move to the sink. Its label `gym:endings` marks the states on which such moves landed, so that a
question which it cannot answer is refused.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Closing, Dynamics
from cmdp_lp.model.listing import CANCELLATION, arriving_at
from cmdp_lp.model.signals import Target, entered_states, exact_signal
from cmdp_lp.numbers.arrays import Bools, Floats

_LOST_ENDINGS = "gym:endings"


def with_terminal_paid(dynamics: Dynamics, horizon: int | None, discount: Fraction) -> Dynamics:
    """Without a horizon the payment stays due, and `Posed.steps` refuses the model."""
    if not dynamics.terminal or horizon is None:
        return dynamics
    stages = dynamics.steps(horizon)
    last = replace(stages[-1], closing=Closing(dynamics, stages[-1], discount))

    def paid(name: str, payments: Numerals) -> Floats:
        own = last.signals[name]
        values: Floats = own + float(discount) * (last.kernel @ payments.floats)
        sizes = np.abs(own) + float(discount) * (last.kernel @ np.abs(payments.floats))
        if (np.abs(values) < CANCELLATION * sizes).any():
            return np.array(exact_signal(dynamics, last, name), float)
        return values

    signals = {name: paid(name, payments) for name, payments in dynamics.terminal.items()}
    last = replace(last, signals={**last.signals, **signals})
    return replace(dynamics, stages=(*stages[:-1], last), terminal={})


def as_given(dynamics: Dynamics) -> Dynamics:
    """The way back: the source's own steps, with the payment due."""
    closing = dynamics.stages[-1].closing
    return dynamics if closing is None else closing.dynamics


def retargeted(dynamics: Dynamics, old: str | None, new: str | None) -> Dynamics:
    """For another target. Moves that land on the `new` target arrive there, and other endings go to the sink."""
    if old is None and new is None:
        return dynamics
    members = _target(dynamics, new)
    if _LOST_ENDINGS in dynamics.labels:
        _require_no_endings(dynamics, members != _target(dynamics, old), "Another target, or none,")
    stages = tuple(arriving_at(stage, members) for stage in dynamics.stages)
    return dynamics if stages == dynamics.stages else replace(dynamics, stages=stages)


def require_landings(dynamics: Dynamics, plain_signal: str, until: str | None, name: str) -> None:
    """Refuse the signal `name` if it counts moves into a state on which they are no longer known to land."""
    if _LOST_ENDINGS in dynamics.labels and (entered := entered_states(dynamics, plain_signal)) is not None:
        _require_no_endings(dynamics, entered & ~_target(dynamics, until), f"Signal {shown(name)}")


def _target(dynamics: Dynamics, until: str | None) -> Bools:
    if until is None:
        return np.zeros(len(dynamics.states), bool)
    return Target.of_question(dynamics, until).members


def _require_no_endings(dynamics: Dynamics, members: Bools, subject: str) -> None:
    endings = dynamics.labels[_LOST_ENDINGS]
    if members[endings].any():
        state = dynamics.states[endings[members[endings].argmax()]]
        raise InputError(
            f"{subject} depends on which moves end an episode in state {shown(state)}, and this file "
            "does not keep that. Convert the gym: model again."
        )
