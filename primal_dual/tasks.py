"""Copies of a model with other tables: what a learner may know of it, and what a learner estimates."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from cmdp_lp.arrays import Floats, Sparse
from cmdp_lp.dynamics import Stage
from cmdp_lp.model import CMDP
from cmdp_lp.signals import signal_values


def with_tables(model: CMDP, kernel: Sparse | None = None, signals: dict[str, Floats] | None = None) -> CMDP:
    """A stationary model with another kernel, or more signals. Those in use keep their values."""
    stage = model.dynamics.stages[0]
    if kernel is None:
        changed = replace(stage, signals={**stage.signals, **(signals or {})})
    else:
        changed = replace(stage, kernel=kernel, signals=_used(model, stage) | (signals or {}), typed=None)
    return replace(model, dynamics=replace(model.dynamics, stages=(changed,), notes=()))


def with_signals(model: CMDP, more: Callable[[Stage], Mapping[str, Floats]]) -> CMDP:
    """Any model with more signals at each of its stages."""
    stages = tuple(replace(stage, signals={**stage.signals, **more(stage)}) for stage in model.dynamics.stages)
    return replace(model, dynamics=replace(model.dynamics, stages=stages))


def withheld(model: CMDP) -> CMDP:
    """The states, actions, signals, limits and start, with a kernel that tells nothing: every action stays put."""
    stages = []
    for stage in model.dynamics.stages:
        kernel = staying_put(stage.pair_state, len(model.states))
        stages.append(replace(stage, kernel=kernel, signals={**stage.signals, **_used(model, stage)}, typed=None))
    return replace(model, dynamics=replace(model.dynamics, stages=tuple(stages), notes=()))


def staying_put(pair_state: np.ndarray, states: int) -> Sparse:
    pairs = len(pair_state)
    return sparse.csr_array((np.ones(pairs), pair_state.copy(), np.arange(pairs + 1)), shape=(pairs, states))


def _used(model: CMDP, stage: Stage) -> dict[str, Floats]:
    return {name: signal_values(model.dynamics, stage, name) for name in model.used_signals}
