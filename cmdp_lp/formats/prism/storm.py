"""What Storm builds for us. It hands a model over as UMB: a tar file of raw arrays, which index.json describes."""

import contextlib
import importlib.util
import json
import operator
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmdp_lp.errors import InputError, import_extra
from cmdp_lp.formats.prism import program, storm_process
from cmdp_lp.formats.prism.built import Budget, Built
from cmdp_lp.formats.prism.columns import Column
from cmdp_lp.formats.prism.expressions import Expression, Parser, written
from cmdp_lp.formats.prism.ratios import Ratios
from cmdp_lp.formats.prism.storm_process import ANSWER, ARCHIVE, REQUEST, Answer, Request
from cmdp_lp.inputs import numerals
from cmdp_lp.model.valuations import Valuations, Variable
from cmdp_lp.numbers.arrays import Ints, owners
from cmdp_lp.progress import interruptibly

_DISCRETE = ("bool", "uint", "int")  # JANI's rewards are variables too, and no part of a state's name
_STORMS_OWN = ("_OutOfBoundsBit", "_loc_")


def build(text: str, suffix: str, constants: Mapping[str, Expression], budget: Budget) -> Built:
    given = {name: written(value) for name, value in constants.items()}
    request = Request(f"model{suffix}", given, budget.states, budget.seconds, budget.memory)
    answer, archive = _ask(text, request, budget)
    states = archive.index["transition-system"]["#states"]
    owner = owners(archive.array("state-to-choices", "<i8", np.arange(states + 1)))
    structures = answer.rewards or {}
    rewards = {}
    for name, (by_state, by_choice) in structures.items():
        of_state = _numbers(by_state, answer)[owner] if by_state else Column.full(len(owner), 0)
        paid = of_state.combined(operator.add, _numbers(by_choice, answer)) if by_choice else of_state
        rewards[name or program.unnamed_reward(structures)] = paid
    values = answer.constants or {}
    return Built(
        states=states,
        owner=owner,
        action=archive.array("actions/choices/values", "<i4", np.zeros(len(owner), int)),
        actions=archive.actions(),
        choice=owners(archive.array("choice-to-branches", "<i8", np.arange(len(owner) + 1))),
        target=archive.array("branch-to-target", "<i8"),
        chances=_numbers(answer.chances, answer),
        rewards=rewards,
        labels=archive.labels(),
        valuations=archive.valuations(states),
        definitions={name: Parser(value, lambda _: None).expression() for name, (value, _) in values.items()},
        spelling=lambda name: values[name][1] if name in values else name,
        ranked_rewards=list(rewards) if len(rewards) == 1 else [],
        is_dtmc=answer.kind == "DTMC",
    )


def initial_states(model: program.Program, budget: Budget) -> Ints:
    """(states, variables). Storm lists them with an SMT solver, whose order decides the numbers of the states.

    That order depends on how the program is written. Storm refuses or misreads some expressions, though, so the
    states themselves come from a form that it reads rightly.
    """

    def listed(text: str, constants: Mapping[str, Expression]) -> Ints:
        valuations = build(f"mdp {text}", ".prism", constants, budget).valuations
        assert valuations is not None
        columns = {variable.name: valuations.values(variable) for variable in valuations.variables}
        return np.column_stack([columns[name] for name in model.variables])

    assert model.initial is not None
    in_order = np.zeros((0, len(model.variables)), np.int64)
    with contextlib.suppress(InputError):
        in_order = listed("\n".join(model.declarations), model.given)
    if model.initial is True and len(in_order) == model.declared_states:
        return in_order
    ranges = " ".join(f"{name} : {each.kind};" for name, each in model.variables.items())
    states = listed(f"module _all {ranges} endmodule init {written(model.initial)} endinit", {})
    return in_order if np.array_equal(np.unique(in_order, axis=0), np.unique(states, axis=0)) else states


def _numbers(words: str, answer: Answer) -> Column:
    places: dict[str, int] = {}
    which = np.array([places.setdefault(word, len(places)) for word in words.split()], int)
    values = Ratios.of([numerals.exact(word, "A probability or a reward") for word in places])
    return Column(Ratios.over_one(values.floats()) if answer.is_rounded else values, which)


def _ask(text: str, request: Request, budget: Budget) -> tuple[Answer, "_Archive"]:
    if importlib.util.find_spec("stormpy") is None:
        _require_stormpy()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / request.file).write_text(text.removesuffix("\n") + "\n", "utf-8")
        (folder / REQUEST).write_text(json.dumps(request))
        silent = subprocess.DEVNULL
        command = [sys.executable, "-P", storm_process.__file__, name]
        with subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent) as process:
            try:
                status = interruptibly(process.wait, "Storm is building the model")
            finally:
                process.kill()
        if status == -signal.SIGPROF:
            raise budget.exceeded(f"Storm had not found the states after {budget.seconds} s")
        if status != 0:
            _require_stormpy()
            raise InputError("Storm crashed on it. It may be malformed, nest too deeply, or divide by zero.")
        answer = Answer(*json.loads((folder / ANSWER).read_text()))
        if answer.error:
            _require_stormpy()
            raise InputError(f"Storm cannot read it: {answer.error}.")
        program.require_mdp(answer.kind)
        if answer.open_constants is not None:
            program.require_constants(answer.open_constants, request.constants)
        if answer.is_too_large:
            raise budget.exceeded(f"more than {budget.states:,} states are reachable, or Storm ran out of memory")
        return answer, _Archive(folder / ARCHIVE)


def _require_stormpy() -> None:
    import_extra("stormpy", "storm", "A JANI or DRN model, or PRISM's init … endinit,")


class _Archive:
    def __init__(self, path: Path) -> None:
        with tarfile.open(path) as tar:
            self._bytes = {member.name: file.read() for member in tar if (file := tar.extractfile(member))}
        self.index = json.loads(self._bytes["index.json"])

    def array(self, name: str, kind: str, otherwise: NDArray[Any] | None = None) -> NDArray[Any]:
        if otherwise is not None and f"{name}.bin" not in self._bytes:
            return otherwise
        return np.frombuffer(self._bytes[f"{name}.bin"], kind)

    def labels(self) -> dict[str, Ints]:
        annotations = self.index.get("annotations", {}).get("aps", {})
        members = {each["alias"]: f"annotations/aps/{key}/states/values" for key, each in annotations.items()}
        members.pop("out_of_bounds", None)
        return {
            label: np.flatnonzero(np.unpackbits(self.array(member, "u1"), bitorder="little"))
            for label, member in (members | {"init": "state-is-initial"}).items()
        }

    def actions(self) -> list[str]:
        """A choice with several labels, as a DTMC's may have, is `a,b` in the archive and `a+b` for us."""
        ends = self.array("actions/choices/string-mapping", "<i8", np.zeros(2, int))
        text = self.array("actions/choices/strings", "u1", np.zeros(0, "u1")).tobytes()
        return ["+".join(sorted(text[low:high].decode().split(","))) for low, high in pairwise(ends)]

    def valuations(self, states: int) -> Valuations | None:
        if "valuations" not in self.index:
            return None
        variables = []
        first_bit = 0
        for field in self.index["valuations"]["states"]["classes"][0]["variables"]:
            bits = field.get("padding") or field["type"]["size"]
            kind = field["type"]["type"] if "name" in field else "padding"
            if kind in _DISCRETE and not field["name"].startswith(_STORMS_OWN):
                variables.append(Variable(field["name"], first_bit, bits, field.get("offset", 0), kind == "bool"))
            first_bit += bits
        variables.sort(key=lambda variable: variable.name)
        packed = self.array("valuations/states/valuations", "u1").reshape(states, -1)
        return Valuations(tuple(variables), packed) if variables else None
