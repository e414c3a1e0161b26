"""The program that has Storm build one JANI or DRN model, or list the initial states of a PRISM program.

It runs as a process of its own because Storm logs to standard output, cannot be interrupted, and can abort on
bad input. It imports nothing of ours, so that it starts quickly. It answers the request in a folder with an
archive of the model, and with what that does not say.
"""

import contextlib
import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

REQUEST = "request.json"
ANSWER = "answer.json"
ARCHIVE = "model.umb"

_BYTES_PER_STATE = 1_000_000


class Request(NamedTuple):
    file: str
    constants: dict[str, str]
    states: int  # the search is given up past this many,
    seconds: int  # or after this much CPU time,
    memory: int  # or at this many bytes. 0 is no bound


class Answer(NamedTuple):
    """It ends at the first field that shows why the model cannot be used."""

    error: str = ""
    kind: str = "MDP"
    open_constants: list[str] | None = None
    is_too_large: bool = False
    constants: dict[str, tuple[str, str]] | None = None  # the value of each in PRISM's language, and its spelling
    is_rounded: bool = False  # Storm could build it only in doubles
    chances: str = ""  # a word for each transition
    rewards: dict[str, tuple[str, str]] | None = None  # a word for each state and for each choice, or none


def _answer(folder: Path, request: Request) -> Answer:
    import stormpy
    from stormpy import developer

    path = folder / request.file
    if path.suffix == ".drn":
        parsing = stormpy.io.DirectEncodingParserOptions()
        parsing.build_choice_labeling = True
        model = _in_rationals(lambda number: stormpy.build_model_from_drn[number](path, options=parsing))
        return _exported(model, folder)

    def parsed() -> Any:
        if path.suffix == ".jani":
            return stormpy.parse_jani_model(path, property_filter=[])[0]
        return stormpy.parse_prism_program(path, simplify=False)

    def instantiated() -> Any:
        """Anew for each build, which declares a variable in it."""
        given = ",".join(f"{name}={value}" for name, value in request.constants.items())
        return stormpy.instantiate_constants(parsed(), given)[0]

    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_origins(False)
    options.set_add_out_of_bounds_state()  # or else a variable that leaves its range wraps round
    with _bounded(request.seconds, request.memory):
        program = parsed()
        kind = program.model_type.name.upper()
        open_constants = [constant.name for constant in program.constants if not constant.defined]
        if kind not in ("MDP", "DTMC") or set(open_constants) != request.constants.keys():
            return Answer(kind=kind, open_constants=open_constants)
        constants = dict(_constants(instantiated()))
        exploration = developer.ExplicitModelBuilderOptions[float]()  # only a build in doubles has a limit
        exploration.exploration_state_limit = request.states + 2
        description = developer.SymbolicModelDescription(instantiated())
        model = developer.make_explicit_model_builder[float](description, options, None, exploration).build()
    if model.labeling.contains_label("out_of_bounds") and not model.labeling.get_states("out_of_bounds").empty():
        return Answer("an update takes a variable out of its range")
    if model.nr_states > request.states:
        return Answer(is_too_large=True)
    if path.suffix == ".jani":
        with _bounded(0, request.memory and request.memory + _BYTES_PER_STATE * model.nr_states):
            model = _in_rationals(lambda number: stormpy.build_model[number](instantiated(), options=options))
    return _exported(model, folder)._replace(constants=constants)


def _constants(program: Any) -> Iterator[tuple[str, tuple[str, str]]]:
    """stormpy gives their values only as the bound of a property."""
    import stormpy

    for constant in program.constants:
        is_boolean = constant.type.is_boolean
        number = f"({constant.name} ? 1 : 0)" if is_boolean else constant.name
        with contextlib.suppress(RuntimeError):  # it is not rational
            bound = stormpy.parse_properties(f"R>={number} [C]", program)[0].get_raw_formula().threshold_expr
            value, spelling = str(bound.evaluate_as_rational()), str(bound)
            if is_boolean:
                value, spelling = f"{value} = 1", spelling[1:].removesuffix(" ? 1 : 0)")
            yield constant.name, (value, spelling)


def _in_rationals(build: Callable[[type], Any]) -> Any:
    import stormpy

    with contextlib.suppress(RuntimeError, stormpy.exceptions.StormError):
        return build(stormpy.Rational)
    return build(float)  # logarithms and roots have no rational value


def _exported(model: Any, folder: Path) -> Answer:
    from stormpy import io

    kind = model.model_type.name.upper()
    if kind not in ("MDP", "DTMC"):
        return Answer(kind=kind)
    rewards = {}
    for name, structure in model.reward_models.items():
        if structure.has_transition_rewards:
            return Answer("rewards are on single transitions. Put them on states or on actions")
        by_state = structure.state_rewards if structure.has_state_rewards else ()
        by_choice = structure.state_action_rewards if structure.has_state_action_rewards else ()
        rewards[name] = " ".join(map(str, by_state)), " ".join(map(str, by_choice))
    options = io.UmbExportOptions()
    options.compression = io.CompressionMode.NO_COMPRESSION
    options.value_type = io.UmbExportValueType.DOUBLE  # stormpy 2.0 cannot write rationals
    io.export_to_umb(model, folder / ARCHIVE, options=options)
    chances = " ".join(str(entry.value) for entry in model.transition_matrix)
    return Answer(kind=kind, is_rounded=not model.is_exact, chances=chances, rewards=rewards)


@contextlib.contextmanager
def _bounded(seconds: int, memory: int) -> Iterator[None]:
    """The CPU time and, on Linux, the further memory that Storm may take. 0 is no bound."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    with contextlib.suppress(OSError, ValueError):
        if memory:
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (in_use + memory, before[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)  # ends the process, as no handler could while Storm is busy
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def _main(folder: Path) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    request = Request(*json.loads((folder / REQUEST).read_text()))
    try:
        answer = _answer(folder, request)
    except MemoryError:
        answer = Answer(is_too_large=True)
    except Exception as error:  # Storm's errors arrive as many types
        complaint = " ".join(str(error).replace(str(folder / request.file), "the file").split())
        cause = re.sub(r"^\w+Exception: |\[json\.exception\S+ ", "", complaint)
        answer = Answer("".join(filter(str.isprintable, cause))[:300].rstrip(".^ ") or type(error).__name__)
    (folder / ANSWER).write_text(json.dumps(answer))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
