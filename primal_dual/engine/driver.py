"""The one loop that runs every learner. It keeps the iterates, and stops at T or at the budget."""

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError, Mixture, UndecidedError, evaluate
from cmdp_lp.errors import argument, counted, shown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.validators import count
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.progress import Listener, OutOfTimeError, Progress, ignore
from primal_dual.engine import plugins
from primal_dual.engine.interface import Learner
from primal_dual.engine.parameters import REQUIRED
from primal_dual.engine.recording import MOST_NUMBERS, numbers_kept, record_iterate, recorded_run, require_room
from primal_dual.engine.run import Run
from primal_dual.settings import Settings
from primal_dual.simulators.generative import BudgetSpent, GenerativeModel, layout_of
from primal_dual.simulators.record import Record
from primal_dual.simulators.simulator import Simulator
from primal_dual.simulators.slater import NoMarginError
from primal_dual.simulators.sources import SIMULATED_STEPS
from primal_dual.simulators.task import LearnerError, outline

Call = Callable[[], object]  # a learner's function, with all its arguments

_DEFAULT_ITERATIONS = 1000
_DEFAULT_NUMBERS = 25_000_000  # on a large model, the default T shrinks so that a run keeps no more
_MOST_ITERATIONS = 100_000  # under a budget of queries, since a learner might stop querying and never end
_BATCHES = 200  # at most


class _Interruption(BaseException):
    """Carries what the caller's listener raised, past any `except Exception` of the learner."""


def drive(
    source: CMDP | GenerativeModel,
    learner: Learner,
    settings: Settings,
    given: Mapping[str, Any],
    progress: Listener,
    budget: int | None,
) -> Run:
    iterations = _iterations(layout_of(source), learner, given, budget)
    arguments = _arguments(learner, given, iterations)
    simulator = Simulator(
        source,
        learner,
        settings,
        given={name: value for name, value in given.items() if name != "T" and name not in arguments},
        iterations=iterations if "T" in given or not budget else 1,
        batches=_batches(iterations) if learner.yields == "batches" else (),
        budget=budget if learner.iterates else None,
        progress=_interruptible(progress),
    )
    rng = np.random.default_rng([1, settings.seed])  # independent of the simulator's own draws
    call = partial(learner.function, simulator, rng, **arguments)
    record = simulator.record
    if learner.iterates:
        _iterate(learner.name, call, simulator, iterations, budget, progress)
        if isinstance(source, CMDP) and not budget:  # otherwise the queries would be noticed
            _estimate_the_last(simulator)
        _note_what_went_unused(learner.name, simulator)
        run = recorded_run(learner, simulator)
        used = {name: value for name, value in arguments.items() if value is not None}
    else:
        run = _whole_run(learner.name, call, simulator)
        used = {}
    of_estimates = record.estimator.parameters() if record.estimator else {}
    of_estimates = {name: value for name, value in of_estimates.items() if name not in arguments}
    return replace(
        run,
        algorithm=learner.name,
        settings=settings,
        parameters=run.parameters | used | record.parameters | of_estimates,
        unit_scale=learner.unit_scale,
        notes=(*run.notes, *record.notes),
        details=record.details if run.details is None else run.details,
    )


def planned_arguments(
    model: CMDP, learner: Learner, settings: Settings, given: Mapping[str, Any]
) -> dict[str, Any]:
    """What a run would start with. What the learner works out for itself is left out."""
    iterations = _iterations(model, learner, given, None)
    arguments = {**given, **_arguments(learner, given, iterations)}
    if learner.iterates:
        arguments["T"] = iterations
    return {name: value for name, value in arguments.items() if value is not None}


def _iterations(model: CMDP, learner: Learner, given: Mapping[str, Any], budget: int | None) -> int:
    if learner.query_parameter != "T":
        return 1
    if learner.yields == "batches":
        require_room(learner.name, _BATCHES, numbers_kept(model, 0))
        return int(given.get("T") or _default_iterations(learner))
    if "T" in given:
        if given["T"] * numbers_kept(model, 0) > MOST_NUMBERS:  # else the run shows whether it keeps estimates
            require_room(learner.name, given["T"], numbers_kept(model, 1))
        return int(given["T"])
    if budget:
        return _MOST_ITERATIONS
    return max(1, min(_default_iterations(learner), _DEFAULT_NUMBERS // numbers_kept(model, 1)))


def _default_iterations(learner: Learner) -> int:
    default = learner.arguments["T"].default if "T" in learner.arguments else None
    return _DEFAULT_ITERATIONS if default in (None, REQUIRED) else count(default, "Its T")


def _batches(iterations: int) -> tuple[int, ...]:
    """Lengths that sum to `iterations`, and whose ends are evenly spaced on a logarithmic scale."""
    limits.require_within("iterations (parameter T)", iterations, SIMULATED_STEPS)
    ends = np.unique(np.geomspace(1, iterations, _BATCHES).round().astype(int))
    return tuple(np.diff(ends, prepend=0).tolist())


def _arguments(learner: Learner, given: Mapping[str, Any], iterations: int) -> dict[str, Any]:
    chosen = {**given, "T": iterations} if learner.iterates else given
    arguments = {}
    for name, each in learner.arguments.items():
        value = chosen.get(name, each.default)
        if value is REQUIRED:
            advice = argument("parameters", f"{name}=VALUE")
            raise InputError(f"Parameter {name} of {learner.name} has no default: give {advice}.")
        arguments[name] = each.as_annotated(value)
    return arguments


def _iterate(
    name: str, call: Call, simulator: Simulator, iterations: int, budget: int | None, progress: Listener
) -> None:
    """A run whose iterations would not fit in memory is refused as soon as that is known."""
    record = simulator.record
    wanted = len(simulator.batches) or iterations
    stride = 1 if simulator.batches else max(1, min(iterations // 100, 100))
    sizes = [numbers_kept(outline(simulator.task), tables) for tables in (0, 1)]
    with contextlib.suppress(BudgetSpent), contextlib.closing(_steps(name, call, record)) as steps:
        for t, step in enumerate(islice(steps, wanted)):
            require_room(name, t + 1 if budget else wanted, sizes[bool(record.estimates)])
            try:
                record_iterate(simulator, step)
            except InputError as error:
                raise LearnerError(f"{name}, iteration {t}: {error}") from None
            if t % stride == 0:
                done = sum(simulator.batches[: t + 1]) or t
                spent = simulator.queries / budget if budget else done / iterations
                progress(Progress(name, spent, f"iteration {done:,}"))
    made = len(record.policies)
    if not made and budget and simulator.queries > budget:
        raise InputError(f"{name} yielded no policy within the budget.")
    if not made:
        raise LearnerError(f"{name} yielded no policy.")
    if made < wanted and not budget:
        simulator.note(f"{name} ended by itself after {counted(made, 'iteration')}.")


def _steps(name: str, call: Call, record: Record) -> Generator[object, None, None]:
    with _blaming(name, record):
        steps = call()
        if not isinstance(steps, Iterable) or isinstance(steps, np.ndarray | tuple):
            raise LearnerError(f"It must yield (policy, multipliers), and it returned {shown(steps)}.")
        yield from steps


def _estimate_the_last(simulator: Simulator) -> None:
    """A learner that yields first is stopped before it asks. The run's count of queries leaves these out."""
    record = simulator.record
    if 0 < len(record.estimates) == len(record.policies) - 1 and record.estimates[-1].targets is not None:
        simulator.action_values(simulator.task.decisions.spread(record.policies[-1]))


def _note_what_went_unused(name: str, simulator: Simulator) -> None:
    record = simulator.record
    if simulator.settings.strict and not simulator.heeds_setting:
        simulator.note("This learner has no strict setting, and runs as it does in the relaxed one.")
    if simulator.known_model and simulator.queries:
        simulator.note("This learner draws its samples with a known model too.")
    unused = [parameter for parameter in simulator.given if parameter not in record.parameters]
    if unused and record.estimator is None:
        simulator.note(f"{name} asked for no action values, so {', '.join(unused)} did nothing.")


def _whole_run(name: str, call: Call, simulator: Simulator) -> Run:
    """What the learner returns, with the counts in which it has no say."""
    with _blaming(name, simulator.record):
        run = call()
        if not (isinstance(run, Run) and isinstance(run.policy, Mixture)):
            raise LearnerError(f"It must return a Run whose policy is a Mixture; found {shown(run)}.")
        if run.policy.by_row.shape != (len(run.policy.weights), run.policy.decisions.rows):
            raise LearnerError("The mixture that it returned does not have one whole policy for each weight.")
        if not (np.isfinite(run.policy.by_row).all() and np.isfinite(run.policy.weights).all()):
            raise LearnerError("The policy that it returned is not finite.")
    if run.empirical_model is not None and run.empirical is None:
        found = evaluate(run.empirical_model, run.policy)
        run = replace(run, empirical=[Interval.of(value) for value in (found.value, *found.constraint_values)])
    repeated = sum(uses - 1 for uses in simulator._streams.values() if uses)
    return replace(run, queries=simulator.queries, recording=replace(run.recording, repeated_draws=repeated))


def _interruptible(listener: Listener) -> Listener:
    """For use within `_blaming`, which then lets the listener's exceptions through."""

    def listen(progress: Progress) -> None:
        try:
            listener(progress)
        except Exception as error:
            raise _Interruption(error) from None

    return ignore if listener is ignore else listen


@contextlib.contextmanager
def _blaming(name: str, record: Record) -> Iterator[None]:
    """An exception becomes a LearnerError, with its place. Before the first iterate an InputError is a refusal."""
    try:
        yield
    except _Interruption as interruption:
        raise interruption.args[0] from None
    except (NoMarginError, UndecidedError, OutOfTimeError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        made = len(record.policies)
        if isinstance(error, InputError) and not isinstance(error, LearnerError) and not made:
            raise
        raise LearnerError(f"{name} failed in iteration {made}: {plugins.fault(error)}") from error
