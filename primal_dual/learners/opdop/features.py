"""The feature maps of a linear mixture CMDP: P_h(s′|s, a) = ψ(s, a, s′)·θ_h, and signals that are linear in φ."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmdp_lp import InputError
from primal_dual import Simulator, Task
from primal_dual.toolkit import Choice, Floats

MOST_ENTRIES = 50_000_000  # of each array that a run keeps
_MOST_FEATURES = 1_000
_LARGEST_FEATURE = 1e6  # the ridge weight is 1, so the features' scale matters


@dataclass(frozen=True, eq=False)
class MixtureFeatures:
    """None stands for one-hot features, which are never built."""

    kernel: sparse.csr_array | None  # ψ, (rows · d₁, S): row r · d₁ + j holds feature j of a policy's row r
    signal: Floats | None  # φ, (rows, d₂)
    kernel_dimension: int
    signal_dimension: int

    @property
    def dimension(self) -> int:
        return max(self.kernel_dimension, self.signal_dimension)


def mixture_features(simulator: Simulator, choice: Choice | None) -> MixtureFeatures:
    """`choice` is that of ψ. By default it is the model's own outcomes, if it names any."""
    task = simulator.task
    signal = simulator.features()
    choice = choice or Choice("signals" if task.numbered_signals("next") else "one-hot")
    kernel = None
    if choice.array is not None:
        kernel = _user_kernel(task, choice.array)
    elif choice.label == "signals":
        kernel = _outcomes(task)
    for name, entries in (("features", signal), ("kernel_features", choice.array)):
        if entries is not None and np.abs(entries).max() > _LARGEST_FEATURE:
            raise InputError(f"Parameter {name}: an entry is above {_LARGEST_FEATURE:g} in size. Rescale them.")
    pairs = task.available.sum(axis=(1, 2)).tolist()  # at each step
    d1 = max(pairs) * len(task.states) if kernel is None else kernel.shape[0] // sum(pairs)
    d2 = max(pairs) if signal is None else signal.shape[1]
    squares = (kernel is not None) * d1**2 + (signal is not None) * d2**2
    _require_at_most(MOST_ENTRIES, squares * len(pairs) * len(task.signs), "entries in the Gram matrices")
    features = MixtureFeatures(kernel, signal, d1, d2)
    simulator.report(kernel_features=choice.label, dimension=features.dimension)
    return features


def _outcomes(task: Task) -> sparse.csr_array:
    """Signal `next j` holds the position of the state to which outcome j leads. Only their chances are unknown."""
    outcomes = task.numbered_signals("next")
    if not outcomes:
        raise InputError("Parameter kernel_features: the model has no signals named next1, next2 and so on.")
    S = len(task.states)
    for name, targets in outcomes.items():
        wrong = ~np.isin(targets, np.arange(S))
        if wrong.any():
            step, state, _ = np.argwhere(task.available)[wrong.argmax()]
            raise InputError(
                f"Step {step}, state {task.states[state]!r}: signal {name!r} is {targets[wrong][0]:g}, which is "
                f"not the position of a state, from 0 to {S - 1}. "
                "If these signals are not next states, set kernel_features=one-hot."
            )
    next_states = np.column_stack(list(outcomes.values())).astype(int).ravel()
    return sparse.eye_array(S, format="csr")[next_states]


def _user_kernel(task: Task, array: Floats) -> sparse.csr_array:
    H, S, A = task.shape
    if array.shape[:-1] != (S, A, S) or array.size == 0:
        raise InputError(
            f"Parameter kernel_features must have shape ({S}, {A}, {S}, n), with n features for each state, "
            f"action and next state; found {array.shape}."
        )
    width = array.shape[-1]
    _require_at_most(_MOST_FEATURES, width, "features")
    _require_at_most(MOST_ENTRIES, H * max(int(np.count_nonzero(array)), S * A * width), "kernel features in all")
    pairs = np.flatnonzero(task.available) % (S * A)
    table = sparse.csr_array(array.swapaxes(2, 3).reshape(-1, S))
    return table[(pairs[:, None] * width + np.arange(width)).ravel()]


def _require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"Too large: {count:,} {what}, and the limit is {limit:,}.")
