"""A payment for the state in which a horizon ends, such as a salvage value.

    V = E [Σ_{t < H} γ^t x(s_t, a_t) + γ^H terminal(s_H)]

The last step pays its expectation, γ·P·terminal. So everything else sees a model that changes with time.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Closing, Dynamics
from cmdp_lp.model.signals import exact_signal
from cmdp_lp.numbers.arrays import Floats

_CANCELLATION = 1e-2  # a sum this much smaller than its terms is taken again, exactly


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
        if (np.abs(values) < _CANCELLATION * sizes).any():
            return np.array(exact_signal(dynamics, last, name), float)
        return values

    signals = {name: paid(name, payments) for name, payments in dynamics.terminal.items()}
    last = replace(last, signals={**last.signals, **signals})
    return replace(dynamics, stages=(*stages[:-1], last), terminal={})


def as_given(dynamics: Dynamics) -> Dynamics:
    """The way back: the source's own steps, with the payment due."""
    closing = dynamics.stages[-1].closing
    return dynamics if closing is None else closing.dynamics
