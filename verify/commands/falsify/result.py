"""What `falsify` found, as JSON and as a document."""

import hashlib
import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError, save
from cmdp_lp.formats.native import to_document
from cmdp_lp.inputs.files import JsonObject, Location
from cmdp_lp.results import RESULT_FORMAT
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.settings import Settings
from verify.claims.choices import Choice, choices_json, save_choices
from verify.claims.claim import SearchSpace, Statement
from verify.claims.rows import Row
from verify.commands.falsify.trials import Example, Tally
from verify.report.document import Document, Table, Unbroken
from verify.report.numbers import cell_text, number
from verify.report.result import Reported
from verify.search.instance import Space
from verify.sections.captions import listed, plain_parameters, settings_text
from verify.sections.claim_tables import SYMBOLS, label, measured_cell
from verify.sections.model_table import chances_text, model_table

_ROWS = 40  # that a terminal shows of a table


@dataclass(frozen=True, eq=False, repr=False)
class Falsification(Reported):
    """If `found`, then `verify(model, **arguments, claims=[claim])` shows the violation or the failure again."""

    _claim: Statement
    _space: Space
    _runs: SearchSpace  # as plain data: its algorithm is a name, or None if no learner was run
    _start: CMDP | None
    _tally: Tally
    _example: Example | None
    _plugin_flags: list[str] | None
    _notes: Sequence[str]
    _path: Path = Path("model.json")
    _choices_path: Path = Path("choices.json")

    @property
    def found(self) -> bool:
        return self._example is not None and self._example.refutes

    @property
    def model(self) -> CMDP | None:
        return self.tightest if self.found else None

    @property
    def tightest(self) -> CMDP | None:
        """The model that came nearest, which is the counterexample if there is one."""
        return self._example.case.model if self._example else None

    @property
    def tightest_ratio(self) -> float | None:
        """On that model: measured/bound for ≤, and bound/measured for ≥. None for ==, or a divisor of 0."""
        return self._example.ratio if self._example else None

    @property
    def choices(self) -> dict[str, Choice]:
        """What each `any_…` was on that model, by name."""
        return dict(self._example.choices) if self._example else {}

    @property
    def failure(self) -> str | None:
        """How the learner crashed or gave NaN on `model`, if that is what was found."""
        return self._example.failure if self._example and self._example.failure else None

    @property
    def arguments(self) -> dict[str, Any]:
        if not (self._example and self.found):
            return {}
        case = self._example.case
        algorithm: Algorithm = case.algorithm_name
        learner = case.algorithm  # only a name, once the result has been pickled
        if isinstance(learner, Learner) and not plugins.is_ours(learner.module) and self._plugin_flags is None:
            algorithm = learner.function  # a name may not find it
        return {
            "algorithm": algorithm,
            **case.settings.goal,
            "known_model": case.known_model,
            "repeats": self._example.repeats,
            "parameters": dict(case.settings.parameters),
            **({"choices": self.choices} if self._replays_choices else {}),
        }

    @property
    def _replays_choices(self) -> bool:
        """A lemma's are given even if there are none, so that `verify` runs no learner."""
        return self.found and bool(self.choices or not self._runs.algorithm)

    def _flat_arguments(self) -> dict[str, Any]:
        arguments = self.arguments
        arguments["algorithm"] = self._runs.algorithm
        arguments.pop("choices", None)
        return plain_parameters({**arguments.pop("parameters"), **arguments})

    def _command(self) -> str | None:
        if not self.found or self._plugin_flags is None:
            return None
        given = self.arguments
        words = ["cmdp", "verify", str(self._path), *self._plugin_flags, "--claim", self._claim.id]
        for name, default in {"algorithm": "model-based", **Settings().goal, "repeats": 1}.items():
            if given[name] != default:
                words += [f"--{name}", str(given[name])]
        if self._replays_choices:
            words += ["--choices", str(self._choices_path)]
        if given["known_model"]:
            words.append("--known-model")
        for name, value in given["parameters"].items():
            words += ["--set", f"{name}={value}"]
        return shlex.join(words)

    def _for_command(self, folder: Location | None) -> "Falsification":
        """With no folder, the model and its choices are saved here, under names that only they can have."""
        if folder is not None:
            return self._kept_in(folder)
        if self.model is None:
            return self
        content = json.dumps([to_document(self.model), choices_json(self.choices)])
        stem = f"counterexample-{hashlib.sha256(content.encode()).hexdigest()[:8]}"
        stored = replace(self, _path=Path(f"{stem}.json"), _choices_path=Path(f"{stem}-choices.json"))
        try:
            save(self.model, stored._path)
            if self._replays_choices:
                save_choices(stored._choices_path, self.choices)
        except InputError as error:
            return replace(self, _notes=[f"The model was not saved: {error}", *self._notes])
        return stored

    def _kept_in(self, folder: Location) -> "Falsification":
        return replace(self, _path=Path(folder, "model.json"), _choices_path=Path(folder, "choices.json"))

    def _in_folder(self, folder: Path) -> Document:
        files: dict[str, Callable[[Path], None]] = {}
        if self.tightest:
            files["model.json" if self.found else "tightest.json"] = partial(save, self.tightest)
        if self.choices or self._replays_choices:
            files["choices.json"] = partial(save_choices, choices=self.choices)
        return replace(self._kept_in(folder)._illustrated(), files=files)

    def to_json(self) -> JsonObject:
        row = self._example.row if self._example else None
        sides = row.to_json() if row else {}
        return {
            "format": RESULT_FORMAT,
            "found": self.found,
            "id": self._claim.id,
            "variant": self._claim.variant,
            "model": to_document(self.model) if self.model else None,
            "parameters": self._flat_arguments() if self.found else None,
            **{key: sides.get(key) for key in ("part", "measured", "relation", "bound")},
            "exact": bool(row and row.exact),
            "choices": choices_json(self.choices),
            "failure": self.failure,
            "command": self._command(),
            "tightest": to_document(self.tightest) if self.tightest else None,
            "tightest_ratio": self.tightest_ratio,
            "tried": self._tally.tried,
            "searched": self._searched(),
            "notes": list(self._notes),
        }

    def _searched(self) -> JsonObject:
        space, runs = self._space, self._runs
        return {
            **asdict(space),
            "constraints": list(range(space.constraints[0], space.constraints[1] + 1)),
            "horizons": list(space.horizons),
            "start_from": repr(self._start) if self._start else None,
            "algorithm": runs.algorithm,
            "known_model": runs.known_model,
            "settings": list(runs.settings),
            "epsilon": runs.epsilons,
            "parameters": runs.fixed,
            "ranges": runs.ranges,
        }

    def _facts(self) -> dict[str, str]:
        space, runs = self._space, self._runs
        times = [f"a discount of {_span(space.discount)}"] if space.discount else []
        times += [f"a horizon of {listed(space.horizons, 'or')}"] if space.horizons else []
        sizes = f"{_span(space.states)} state(s), {_span(space.actions)} action(s)"
        facts = {
            "claim": f"{self._claim.id}, {self._claim.variant}",
            "statement": self._claim.plain_statement,
            "search": f"{self._tally.tried:,} models, of which {self._tally.applicable:,} met the premises",
            "models": f"{sizes}, {_span(space.constraints)} constraint(s); {', or '.join(times)}",
        }
        if self._start:
            facts["started from"] = repr(self._start)
        if runs.algorithm:
            access = "with the known model" if runs.known_model else "on samples"
            facts["runs"] = f"{runs.algorithm} {access}, {listed(runs.settings, 'or')}, ε = {_span(runs.epsilons)}"
            ranges = [f"{name} = {_span(ends)}" for name, ends in runs.ranges.items()]
            facts["parameters"] = ", ".join(filter(None, [settings_text(runs.fixed), *ranges])) or "the defaults"
        return facts

    def _document(self) -> Document:
        example = self._example
        facts = self._facts()
        verdict = "No counterexample was found, which proves nothing."
        if example is None:
            return Document("falsify", verdict, "no", [], facts, self._notes)
        model = example.case.model
        name = "counterexample" if self.found else "tightest"
        facts[name] = repr(model)
        tables = [replace(model_table(model, name, "The model"), terminal_rows=_ROWS)]
        tables += [_choices_table(example.choices, model)] if example.choices else []
        if not self.found:
            if example.ratio is not None:
                verdict += f" The tightest ratio of the two sides was {number(example.ratio, 6)}."
            return Document("falsify", verdict, "no", tables, facts, self._notes, [model])
        verdict = _refutation(example.row) if example.row else f"The learner fails on this model: {self.failure}"
        if example.row:
            facts["confirmed"] = "in exact arithmetic" if example.row.exact else "in floats, from exact optima"
        if self._runs.algorithm:
            facts["its run"] = settings_text(self._flat_arguments())
        elif example.case.epsilon != Settings().epsilon:
            facts["its ε"] = number(example.case.epsilon)
        replay = [Unbroken(f"To replay it: {command}")] if (command := self._command()) else []
        return Document("falsify", verdict, "yes", tables, facts, [*self._notes, *replay], [model])


def _span(ends: tuple[float, float]) -> str:
    low, high = ends
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _refutation(row: Row) -> str:
    measured = cell_text(measured_cell(row), 6)
    sides = f"{measured}, which should be {SYMBOLS[row.relation]} {cell_text(row.bound, 6)}"
    return f"{'Refuted' if row.refutes else 'Missed'}: {label(row)}: measured {sides}. {row.note}".strip()


def _choices_table(choices: dict[str, Choice], model: CMDP) -> Table:
    """Of another model, only the moves that differ."""
    rows = []
    for name, choice in choices.items():
        if isinstance(choice, CMDP):
            pairs = zip(model_table(choice).rows, model_table(model).rows)
            moved = [row for row, own in pairs if row != own]
            changes = [[name, f"state {s}, action {a}", f"leads to {targets}"] for s, a, targets, *_ in moved]
            rows += changes or [[name, "", "the same model"]]
        elif np.ndim(choice) == 2:
            plays = (chances_text(model.actions, row) for row in np.asarray(choice))
            rows += [[name, f"state {state}", f"plays {each}"] for state, each in zip(model.states, plays)]
        else:
            rows.append([name, "", ", ".join(number(each, 6) for each in np.atleast_1d(choice))])
    return Table("choices", "The choices", ["name", "at", "value"], rows, terminal_rows=_ROWS)
