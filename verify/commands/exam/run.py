"""`exam`: search for a model on which a solver is wrong."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from cmdp_lp import CMDP, InputError, load
from cmdp_lp.errors import argument, shown, unknown
from cmdp_lp.inputs.files import Location
from cmdp_lp.inputs.validators import count, positive
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm
from primal_dual.engine.parameters import validated
from primal_dual.registry import find_learner
from primal_dual.settings import Setting, Settings
from verify.commands.exam.examinees import Examinee, call_function, call_learner
from verify.commands.exam.examiner import Examiner, Terms
from verify.commands.exam.programs import call_program
from verify.commands.exam.questions import kinds_of
from verify.commands.exam.replay import Replay
from verify.commands.exam.result import Exam
from verify.commands.plain_limits import with_plain_limits
from verify.sections.captions import plain_parameters


def exam(
    solver: Callable[..., Any] | str | None = None,
    *,
    command: str | None = None,
    algorithm: Algorithm | None = None,
    kinds: Iterable[str] = (),
    models: Iterable[CMDP | Location] = (),
    time_limit: float = 30.0,
    max_models: int | None = None,
    call_limit: float | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    setting: Setting = "relaxed",
    known_model: bool = False,
    parameters: Mapping[str, object] | None = None,
    seed: int = 0,
    progress: Listener = ignore,
) -> Exam:
    """`solver(model)` gives a policy in any form that `check` takes, or None for "infeasible".

    In its place may stand "FILE.py:FUNCTION", a program's `command`, or a learner as `algorithm`. The models are
    discounted and feasible, unless `kinds` adds others. If `models` are given, only they are tried.

    A solver that is only meant to come within `epsilon` gets small models with signals in [0, 1]. One that is
    random may miss with a chance of `delta`. A learner has 0.1 and 0.05 by default.

    >>> def greedy(model):
    ...     P, r, c, b, rho, gamma = model.to_arrays()
    ...     return np.identity(r.shape[1])[r.argmax(axis=1)]
    >>> result = verify.exam(greedy, max_models=1)
    >>> result.outcome, result.failures[0].symptom
    ('no', 'limit')
    """
    if sum(each is not None for each in (solver, command, algorithm)) != 1:
        others = f"{argument('command', 'COMMAND')} or {argument('algorithm', 'NAME')}"
        raise InputError(f"Give one solver: a function, {others}.")
    if callable(solver) and (inspect.isgeneratorfunction(solver) or hasattr(solver, "_declared")):
        algorithm = solver
    learner = None if algorithm is None else find_learner(algorithm)
    if learner is None and (parameters or known_model):
        choices = f"{argument('parameters')} and {argument('known_model')}"
        raise InputError(f"{choices} are for a learner: give {argument('algorithm', 'NAME')}.")
    settings = Settings(
        setting,
        epsilon=Settings.epsilon if epsilon is None else epsilon,
        delta=Settings.delta if delta is None else delta,
        seed=seed,
        known_model=known_model,
        parameters=parameters or {},
    )
    terms = Terms(
        kinds=kinds_of(kinds),
        epsilon=settings.epsilon if learner or epsilon is not None else None,
        delta=settings.delta if learner or delta is not None else None,
        strict=settings.strict,
        needs_horizon=learner is not None and learner.criterion == "horizon",
        call_limit=None if call_limit is None else float(positive(call_limit, argument("call_limit"))),
    )
    keywords = _keywords(terms, settings)
    examinee: Examinee
    if learner:
        validated(settings.parameters, learner.parameters, learner.name)
        if set(terms.kinds) - {"action-sets", "horizon"}:
            raise InputError("A learner takes only the kinds 'action-sets' and 'horizon'.")
        examinee, name = partial(call_learner, learner, settings), learner.name
        is_ours = plugins.is_ours(learner.module)
        replay = Replay({"algorithm": name, **keywords}) if is_ours else Replay.of(learner.function, keywords)
    elif command is not None:
        examinee, name = partial(call_program, command), command
        replay = Replay({"command": command, **keywords})
    else:
        function = _function(solver)
        examinee, name = partial(call_function, function), getattr(function, "__name__", type(function).__name__)
        replay = Replay.of(function, keywords)
    seconds = float(positive(time_limit, argument("time_limit")))
    most_models = math.inf if max_models is None else count(max_models, argument("max_models"))
    given = [with_plain_limits(each if isinstance(each, CMDP) else load(each)) for each in models]
    examiner = Examiner(examinee, terms, settings.seed, progress)
    failures = examiner.replay(given) if given else examiner.search(seconds, most_models)
    tally = examiner.tally
    if tally.refusals and not tally.tried:
        raise InputError(tally.refusals[0])
    return Exam(failures, name, terms, tally, bool(given), replay)


def _function(solver: object) -> Callable[[CMDP], Any]:
    if callable(solver):
        return solver
    source, _, name = solver.rpartition(":") if isinstance(solver, str) else ("", "", "")
    if not source:
        raise InputError(f"A solver is a function, FILE.py:FUNCTION or MODULE:FUNCTION; found {shown(solver)}.")
    defined = vars(plugins.load(source).module)
    functions: dict[str, Callable[[CMDP], Any]] = {key: each for key, each in defined.items() if callable(each)}
    if name not in functions:
        raise unknown(f"function of {source}:", name, functions)
    return functions[name]


def _keywords(terms: Terms, settings: Settings) -> dict[str, object]:
    """Those with which a replay holds the solver to the same terms."""
    keywords = {
        "epsilon": terms.epsilon,
        "delta": terms.delta,
        "setting": terms.strict and settings.setting,
        "call_limit": terms.call_limit,
        "known_model": settings.known_model,
        "parameters": plain_parameters(settings.parameters),
    }
    return {name: value for name, value in keywords.items() if value}
