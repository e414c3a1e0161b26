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
from cmdp_lp.numbers.arrays import Floats
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.settings import Settings
from verify.claims.choices import Choice, choices_json, save_choices
from verify.claims.claim import Statement
from verify.claims.rows import Row
from verify.commands.falsify.scope import Searched
from verify.commands.falsify.trials import Counterexample, SearchCount
from verify.report.document import Document, Table, Unbroken
from verify.report.numbers import cell_text, number
from verify.report.result import Reported
from verify.sections.captions import plain_parameters, settings_text
from verify.sections.claim_tables import SYMBOLS, label, measured_cell
from verify.sections.model_table import model_table

_ROWS = 40  # that a terminal shows of a table


@dataclass(frozen=True, eq=False)
class Nearest:
    """Where the claim came nearest to failing, or failed."""

    model: CMDP
    choices: dict[str, Choice]
    ratio: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Falsification(Reported):
    """If `found`, then `verify(model, **arguments, claims=[claim])` shows the violation or the failure again."""

    _claim: Statement
    _searched: Searched
    _tally: SearchCount
    _counterexample: Counterexample | None
    _nearest: Nearest | None
    _plugin_flags: list[str] | None
    _path: str = "model.json"
    _choices_path: str = "choices.json"
    _notes: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        return self._counterexample is not None

    @property
    def model(self) -> CMDP | None:
        return self._counterexample.case.model if self._counterexample else None

    @property
    def tightest(self) -> CMDP | None:
        """The model that came nearest, which is the counterexample if there is one."""
        return self._nearest.model if self._nearest else None

    @property
    def choices(self) -> dict[str, Choice]:
        """What each `any_…` was on that model, by name."""
        return dict(self._nearest.choices) if self._nearest else {}

    @property
    def failure(self) -> str | None:
        """How the learner crashed or gave NaN on `model`, if that is what was found."""
        return self._counterexample.failure or None if self._counterexample else None

    @property
    def arguments(self) -> dict[str, Any]:
        if not self._counterexample:
            return {}
        case = self._counterexample.case
        algorithm: Algorithm = case.algorithm_name
        learner = case.algorithm  # only a name, once the result has been pickled
        if isinstance(learner, Learner) and not plugins.is_ours(learner.module) and self._plugin_flags is None:
            algorithm = learner.function  # a name may not find it
        return {
            "algorithm": algorithm,
            **case.settings.goal,
            "known_model": case.known_model,
            "repeats": self._counterexample.repeats,
            "parameters": dict(case.settings.parameters),
            **({"choices": self.choices} if self._replays_choices else {}),
        }

    @property
    def tightest_ratio(self) -> float | None:
        """On that model: measured/bound for ≤, and bound/measured for ≥. None for ==, or a divisor of 0."""
        return self._nearest.ratio if self._nearest else None

    @property
    def _replays_choices(self) -> bool:
        """A lemma's are given even if there are none, so that `verify` runs no learner."""
        return self.found and bool(self.choices or not self._searched.algorithm)

    def _flat_arguments(self) -> dict[str, Any]:
        arguments = self.arguments
        arguments["algorithm"] = self._searched.algorithm
        arguments.pop("choices", None)
        return plain_parameters({**arguments.pop("parameters"), **arguments})

    def _command(self) -> str | None:
        if not self.found or self._plugin_flags is None:
            return None
        given = self.arguments
        words = ["cmdp", "verify", self._path, *self._plugin_flags, "--claim", self._claim.id]
        for name, default in {"algorithm": "model-based", **Settings().goal, "repeats": 1}.items():
            if given[name] != default:
                words += [f"--{name}", str(given[name])]
        if self._replays_choices:
            words += ["--choices", self._choices_path]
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
        stored = replace(self, _path=f"{stem}.json", _choices_path=f"{stem}-choices.json")
        try:
            save(self.model, stored._path)
            if self._replays_choices:
                save_choices(stored._choices_path, self.choices)
        except InputError as error:
            return replace(self, _notes=(f"The model was not saved: {error}",))
        return stored

    def _kept_in(self, folder: Location) -> "Falsification":
        return replace(
            self, _path=str(Path(folder, "model.json")), _choices_path=str(Path(folder, "choices.json"))
        )

    def _in_folder(self, folder: Path) -> Document:
        files: dict[str, Callable[[Path], None]] = {}
        if self.tightest:
            files["model.json" if self.found else "tightest.json"] = partial(save, self.tightest)
        if self.choices or self._replays_choices:
            files["choices.json"] = partial(save_choices, choices=self.choices)
        return replace(self._kept_in(folder)._illustrated(), files=files)

    def _all_notes(self) -> list[str]:
        tally = self._tally
        notes = list(self._notes)
        if tally.errors:
            notes.append(f"{tally.errors:,} of the models were passed over. On the first: {tally.first_error}")
        if not tally.applicable and tally.unmet_premise:
            notes.append(f"No model met the premises. The first that failed: {tally.unmet_premise}.")
        if tally.unconfirmed and not self.found:
            notes.append(f"{tally.unconfirmed:,} model(s) seemed to refute it, but may be chance or rounding.")
        if tally.needs_a_discount and not self.found:
            notes.append("Horizons were left out, as the claim may be meant for discounts. Name one to try it.")
        return notes

    def to_json(self) -> JsonObject:
        found = self._counterexample
        row = found.row.to_json() if found and found.row else {}
        return {
            "format": "cmdp-result/1",
            "found": self.found,
            "id": self._claim.id,
            "variant": self._claim.variant,
            "model": to_document(found.case.model) if found else None,
            "parameters": self._flat_arguments() if found else None,
            **{key: row.get(key) for key in ("part", "measured", "relation", "bound")},
            "exact": bool(found and found.row and found.row.exact),
            "choices": choices_json(self.choices),
            "failure": self.failure,
            "command": self._command(),
            "tightest": to_document(self.tightest) if self.tightest else None,
            "tightest_ratio": self.tightest_ratio,
            "tried": self._tally.tried,
            "searched": asdict(self._searched),
            "notes": self._all_notes(),
        }

    def _document(self) -> Document:
        claim = self._claim
        tally = self._tally
        notes = self._all_notes()
        facts = {"claim": f"{claim.id}, {claim.variant}", "statement": claim.plain_statement}
        facts["search"] = f"{tally.tried:,} models, of which {tally.applicable:,} met the premises"
        facts |= self._searched.facts()
        found = self._counterexample
        name = "counterexample" if found else "tightest"
        models = [self.tightest] if self.tightest else []
        tables = [_model_table(name, model) for model in models]
        tables += [_choices_table(self.choices, model) for model in models if self.choices]
        if self.tightest:
            facts[name] = repr(self.tightest)
        if found is None:
            verdict = "No counterexample was found, which proves nothing."
            if self.tightest_ratio is not None:
                verdict += f" The tightest ratio of the two sides was {number(self.tightest_ratio, 6)}."
            return Document("falsify", verdict, "no", tables, facts, notes, models)
        if found.row:
            facts["confirmed"] = "in exact arithmetic" if found.row.exact else "in floats, from exact optima"
        if self._searched.algorithm:
            facts["its run"] = settings_text(self._flat_arguments())
        elif found.case.epsilon != Settings().epsilon:
            facts["its ε"] = number(found.case.epsilon)
        if command := self._command():
            notes.append(Unbroken(f"To replay it: {command}"))
        verdict = _refutation(found.row) if found.row else f"The learner fails on this model: {self.failure}"
        return Document("falsify", verdict, "yes", tables, facts, notes, models)


def _refutation(row: Row) -> str:
    measured = cell_text(measured_cell(row), 6)
    sides = f"{measured}, which should be {SYMBOLS[row.relation]} {cell_text(row.bound, 6)}"
    return f"{'Refuted' if row.refutes else 'Missed'}: {label(row)}: measured {sides}. {row.note}".strip()


def _model_table(name: str, model: CMDP) -> Table:
    start = _chances(model.states, model.initial)
    where = f"state {start.removesuffix(': 1')}" if model.initial.max() == 1 else f"the states {start}"
    table = model_table(model, name, f"The model, which starts in {where}")
    return replace(table, digits=7, terminal_rows=_ROWS)


def _moves(model: CMDP) -> dict[tuple[str, str], str]:
    stage = model.steps[0]
    pairs = zip(stage.pair_state, stage.pair_action, stage.kernel.toarray())
    return {(str(model.states[s]), str(model.actions[a])): _chances(model.states, row) for s, a, row in pairs}


def _chances(names: Sequence[object], chances: Floats) -> str:
    return ", ".join(f"{name}: {number(chance, 6)}" for name, chance in zip(names, chances) if chance)


def _choices_table(choices: dict[str, Choice], model: CMDP) -> Table:
    """Of another model, only the moves that differ."""
    rows = []
    for name, choice in choices.items():
        if isinstance(choice, CMDP):
            own = _moves(model)
            moves = [(pair, each) for pair, each in _moves(choice).items() if each != own[pair]]
            changes = [[name, f"state {s}, action {a}", f"leads to {each}"] for (s, a), each in moves]
            rows += changes or [[name, "", "the same model"]]
        elif np.ndim(choice) == 2:
            plays = (_chances(model.actions, row) for row in np.asarray(choice))
            rows += [[name, f"state {state}", f"plays {each}"] for state, each in zip(model.states, plays)]
        else:
            rows.append([name, "", ", ".join(number(each, 6) for each in np.atleast_1d(choice))])
    return Table("choices", "The choices", ["name", "at", "value"], rows, terminal_rows=_ROWS)
