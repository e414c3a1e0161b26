"""Checks what a learner yields, and makes a Run of what was recorded."""

import math
from collections.abc import Sequence

import numpy as np

from cmdp_lp import CMDP, InputError, Mixture
from cmdp_lp.errors import shown
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Iterates
from cmdp_lp.numbers.arrays import Floats, Ints, freeze
from primal_dual.engine.interface import Learner
from primal_dual.engine.run import Recording, Run
from primal_dual.simulators.estimation import Fit
from primal_dual.simulators.record import Episode, Record
from primal_dual.simulators.simulator import Simulator
from primal_dual.simulators.task import LearnerError

MOST_NUMBERS = 200_000_000  # 1.6 GB


def numbers_kept(model: CMDP, tables: int) -> int:
    """For each iteration: a policy, its multipliers, and that many (rows, 1 + d) arrays."""
    signals = len(model.posed.used_signals)
    return len(model.posed.decisions.action) * (1 + tables * signals) + signals


def require_room(algorithm: str, iterations: int, each: int) -> None:
    if iterations * each > MOST_NUMBERS:
        raise InputError(
            f"Too large: {algorithm} keeps {each:,} numbers an iteration on this model, and the limit is "
            f"{MOST_NUMBERS:,} in all. Parameter T can be at most {MOST_NUMBERS // each:,}."
        )


def record_iterate(simulator: Simulator, step: object) -> None:
    if not (isinstance(step, tuple) and len(step) == 2):
        raise InputError(f"It must yield (policy, multipliers); found {shown(step)}.")
    record = simulator.record
    policy = simulator.task.policy_rows(step[0])
    if record.policies and (step[1] is None) == bool(record.multipliers):
        raise InputError("The multipliers must be None at every iteration, or at none.")
    multipliers = None if step[1] is None else _checked_multipliers(step[1], len(simulator.task.constraints))
    record.add_iterate(policy, multipliers, simulator.queries)


def recorded_run(learner: Learner, simulator: Simulator) -> Run:
    """The estimates and the episodes are kept only if every iterate has its own."""
    record = simulator.record
    task = simulator.task
    made = len(record.policies)
    estimates = record.estimates if len(record.estimates) == made else []
    multipliers = _stacked(record.multipliers)
    if multipliers is not None and task.unit_scale:
        multipliers = task.scale.model_multipliers(multipliers)
        freeze(multipliers)
    times = np.cumsum(simulator.batches[:made]) if simulator.batches else None
    policies = Mixture.uniform(task.decisions, np.array(record.policies))
    q_values = _stacked([each.q_values for each in estimates])
    chosen = _checked_choice(learner.name, record)
    output = policies
    if chosen is not None or learner.output == "last":
        output = Mixture.uniform(task.decisions, policies.by_row[[-1] if chosen is None else chosen])
    online = learner.access == "online"
    has_episodes = online and len(record.episodes) >= made
    recording = Recording(
        output=learner.output if chosen is None else "chosen",
        chosen=chosen,
        multiplier_cap=record.multiplier_cap,
        fit=_fit(record) if estimates and not task.horizon else None,
        extra_estimates=_stacked([each.extra for each in estimates]),
        online=online,
        episodes=Episode(*map(np.array, zip(*record.episodes[:made]))) if has_episodes else None,
    )
    iterations = made if times is None else int(times[-1])
    return Run(
        policy=output,
        parameters={"T": iterations} if "T" in learner.parameters else {},
        iterations=iterations,
        executed=iterations,
        queries=record.queries[-1],
        empirical_model=record.empirical_model,
        iterates=Iterates(policies, multipliers, q_values, np.array(record.queries), times),
        recording=recording,
    )


def _stacked(arrays: Sequence[Floats | None]) -> Floats | None:
    """None if there are none, or if one is missing."""
    if not arrays or any(each is None for each in arrays):
        return None
    stack = np.array(arrays)
    freeze(stack)
    return stack


def _fit(record: Record) -> Fit | None:
    last_targets = record.estimates[-1].targets
    if record.estimator is None or last_targets is None:
        return None
    design = record.estimator.design
    targets = None if design.features is None else _stacked([each.targets for each in record.estimates])
    return Fit(design, record.estimator.rollouts, last_targets, targets)


def _checked_multipliers(given: object, d: int) -> Floats:
    multipliers = real_array(given, "The multipliers")
    if not multipliers.ndim:
        multipliers = multipliers.reshape(1)
    if multipliers.shape != (d,):
        found = multipliers.shape
        raise InputError(f"The multipliers must have shape ({d},), one for each constraint; found {found}.")
    for each in multipliers.tolist():
        if not 0 <= each < math.inf:
            raise InputError(f"Multipliers are finite and 0 or more, for <= and >= alike; found {each:g}.")
    return multipliers


def _checked_choice(name: str, record: Record) -> Ints | None:
    if record.chosen is None:
        return None
    made = len(record.policies)
    numbers = np.asarray(record.chosen)
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu" or not ((numbers >= 0) & (numbers < made)).any():
        raise LearnerError(f"{name}: choose takes iterations from 0 to {made - 1}; found {shown(record.chosen)}.")
    return numbers[(numbers >= 0) & (numbers < made)]  # the budget may have cut the last one off
