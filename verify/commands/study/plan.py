"""From a study file to its runs, in their fixed order. Every model is loaded and every value checked first."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from cmdp_lp import CMDP, InputError, load
from cmdp_lp.errors import MissingFlagError, shown, unknown, within
from cmdp_lp.formats.archives import read_npy
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, reading
from cmdp_lp.inputs.validators import count, of_type
from cmdp_lp.model.matrices import real_array
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.sources import is_file
from primal_dual.engine import plugins
from primal_dual.engine.interface import Learner
from primal_dual.engine.plugin_code import PluginCode
from primal_dual.settings import Settings
from verify.claims.claim import Statement
from verify.commands.plain_limits import with_plain_limits
from verify.commands.study.spec import GOAL_KEYS, RUNS, ModelEntry, Part, Spec, filled, read_spec
from verify.experiments.cells import Cell, Subject, Value
from verify.experiments.identity import code_key, digest, model_key
from verify.experiments.runs.budgets import Budget
from verify.experiments.runs.search import stops_by_itself
from verify.experiments.runs.trial import Question, Search
from verify.experiments.variants import Variant, pairings
from verify.registry import named_claims, registry

FIELDS = ("gap", "violation", "met", "least", "samples", "iterations", "accounting", "error")  # of runs.csv

_MODELS = 10_000  # all are held in memory
_PROBLEM_KEYS = ("discount", "horizon")
_BUDGET = "queries"  # the grid key that gives every learner the same number of them


@dataclass(frozen=True, eq=False)
class Block:
    """One algorithm on one model. Its cells are made as they are needed."""

    part: Part
    subject: Subject
    variant: Variant
    claims: tuple[tuple[str, str], ...]  # the keys of those to judge
    code: str  # a hash of ours and of the plug-ins' that it uses
    grid: Mapping[str, Sequence[Value]]
    arrays: Mapping[Value, Floats]  # by the file name that the grid gives

    def cells(self, keys: Sequence[str]) -> Iterator[Cell]:
        """`keys` are those that the tables show."""
        part = self.part
        for values in itertools.chain.from_iterable(map(_points, self._grids())):
            question = self._question(values)
            key = digest(self.code, self.subject.key, question.identity)
            given = {**self.subject.variables, **values}
            shown = {name: given[name] for name in keys if name in given}
            yield Cell(key, self.subject, self.variant.label, question, part.seeds, part.tune, part.name, shown)

    def _question(self, values: Mapping[str, Value]) -> Question:
        learner = self.variant.learner
        goal: dict[str, Any] = {key: values[key] for key in (*GOAL_KEYS, "known_model") if key in values}
        parameters = {key: self.arrays.get(each, each) for key, each in values.items() if key not in goal}
        queries = None if _BUDGET in learner.parameters else parameters.pop(_BUDGET, None)
        budget = None if queries is None else Budget(cast(int, queries), "queries")
        return Question(
            learner.name, Settings(**goal, parameters=parameters), self.claims, self.part.search, budget
        )

    @property
    def size(self) -> int:
        """The number of its cells."""
        return sum(math.prod(map(len, grid.values())) for grid in self._grids())

    def _grids(self) -> Iterator[Mapping[str, Sequence[Value]]]:
        """A known model draws no samples, so it lacks N as another algorithm might."""
        if "known_model" not in self.grid:
            yield self.grid
        for known in self.grid.get("known_model", ()):
            kept = {key: each for key, each in self.grid.items() if not (known and key == "N")}
            yield kept | {"known_model": [known]}


@dataclass(eq=False)
class StudyPlan:
    spec: Spec
    folder: Path  # of the study file
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    claims: dict[tuple[str, str], Statement] = field(default_factory=dict)  # that it may judge, by key
    sources: dict[str, PluginCode] = field(default_factory=dict)  # of the plug-ins that it uses, by module
    _loaded: dict[str, tuple[str, CMDP]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Location) -> "StudyPlan":
        with reading(path):
            plan = cls(read_spec(path), Path(path).parent)
            for part in plan.spec.parts:
                with within(f"Part {shown(part.name)}" if part.name else ""):
                    plan._add(part)
            limits.require_within("runs", plan.runs, RUNS)
            limits.require_within("trials", sum(each.size * each.part.tune for each in plan.blocks), RUNS)
        return plan

    @property
    def runs(self) -> int:
        return sum(block.size * len(block.part.seeds) for block in self.blocks)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for part in self.spec.parts for key in part.grid))

    def cells(self) -> Iterator[Cell]:
        keys = self.keys
        return itertools.chain.from_iterable(block.cells(keys) for block in self.blocks)

    def _add(self, part: Part) -> None:
        variables = {name for entry in part.models for name in entry.variables}
        for_models = {key: values for key, values in part.grid.items() if key in variables or key in _PROBLEM_KEYS}
        for_learners = {key: values for key, values in part.grid.items() if key not in for_models}
        arrays = self._arrays(part, for_learners)
        grids = _learner_grids(part, for_learners, arrays)
        if taken := set(for_models) & {*FIELDS, "part", "model", "algorithm", "seed", "known_model", *GOAL_KEYS}:
            raise InputError(f"A model's variable cannot be called {min(taken)}, which has another meaning.")
        own = [
            {key: each for key, each in for_models.items() if key in entry.variables or key not in variables}
            for entry in part.models
        ]
        models = sum(math.prod(map(len, grid.values())) for grid in own)
        limits.require_within("models", len(self._loaded) + models, _MODELS)
        code = {variant.label: self._code_of(part, variant.learner) for variant in part.algorithms}
        self._require_subjects(part, {key for keys, _ in code.values() for key in keys})
        subjects = [
            self._subject(entry, values) for entry, grid in zip(part.models, own) for values in _points(grid)
        ]
        pairs, notes = pairings([(subject.name, subject.model) for subject in subjects], part.algorithms)
        self.notes += notes
        for place, variant in pairs:
            claims, hashed = code[variant.label]
            self.blocks.append(Block(part, subjects[place], variant, claims, hashed, grids[variant.label], arrays))

    def _code_of(self, part: Part, learner: Learner) -> tuple[tuple[tuple[str, str], ...], str]:
        """The keys of the claims that may speak of the learner, and a hash of its code and theirs."""
        asked = registry() if part.claims is True else named_claims(part.claims or [])
        self.claims |= {claim.key: claim.stated for claim in asked}
        claims = [claim for claim in asked if learner.name in (claim.algorithms or [learner.name])]
        used = {learner.module: f"The learner {shown(learner.name)}"}
        used |= {claim.module: f"The claim {shown(claim.id)}" for claim in claims}
        sources = [plugins.source_of(module, what) for module, what in used.items() if not plugins.is_ours(module)]
        self.sources |= {source.module: source for source in sources}
        code = digest(code_key(), sorted({source.digest for source in sources}))
        return tuple(claim.key for claim in claims), code

    @staticmethod
    def _require_subjects(part: Part, judged: set[tuple[str, str]]) -> None:
        for name in [] if isinstance(part.claims, bool) else part.claims:
            if not any(name == claim_id for claim_id, _ in judged):
                raise InputError(f"The claim {name} is about none of the algorithms {', '.join(part.labels)}.")

    def _arrays(self, part: Part, grid: Mapping[str, Sequence[Value]]) -> dict[Value, Floats]:
        """Read here and once, so that a changed file is noticed and a worker needs none."""
        arrays: dict[Value, Floats] = {}
        fixed = (variant.parameters.values() for variant in part.algorithms)
        for name in itertools.chain(*grid.values(), *fixed):
            if isinstance(name, str) and name.lower().endswith(".npy"):
                with reading(name):
                    arrays[name] = real_array(read_npy(self.folder / name), "It")
        return arrays

    def _subject(self, entry: ModelEntry, values: Mapping[str, Value]) -> Subject:
        source = filled(entry.source, values)
        source = str(self.folder / source) if is_file(source) else source
        flags = filled(entry.flags, values) | {key: values[key] for key in values if key not in entry.variables}
        if (request := repr((source, flags))) not in self._loaded:
            try:
                model = with_plain_limits(load(source, **flags))
            except InputError as error:
                unset = [name for name in entry.variables if name not in values]
                hint = f" The grid has no key {unset[0]}." if unset else ""
                if isinstance(error, MissingFlagError):
                    hint += ' In a study a flag is a key of the model, as in {source = "…", discount = 0.9}.'
                raise InputError(f"{error}{hint}") from None
            self._loaded[request] = model_key(model, source), model
        unnamed = [f"{key}={value}" for key, value in values.items() if f"{{{key}}}" not in entry.name]
        label = " ".join([filled(entry.name, values), *unnamed])
        return Subject(*self._loaded[request], entry.name, label, values)


def _learner_grids(
    part: Part, grid: Mapping[str, Sequence[Value]], arrays: Mapping[Value, Floats]
) -> dict[str, dict[str, Sequence[Value]]]:
    """Each algorithm's share of the grid, by its label."""
    parameters = {key for variant in part.algorithms for key in variant.learner.parameters}
    for key in grid:
        if key in ("format", "title", "rates", "models", "algorithms", "seeds", "claims", "search", "tune"):
            raise InputError(f"{key} is under [grid]. Move it above that line.")
        if key not in (known := [*GOAL_KEYS, "known_model", _BUDGET, *_PROBLEM_KEYS, *sorted(parameters)]):
            raise unknown(f"grid key for {', '.join(part.labels)}:", key, known)
    if "N" in grid and all(grid.get("known_model", [False])):
        raise InputError("grid.N has no meaning with known_model, which draws no samples.")
    grids: dict[str, dict[str, Sequence[Value]]] = {}
    for variant in part.algorithms:
        learner = variant.learner
        # One that lacks a key, or that fixes it, runs once, and not once for each of its values.
        own = {key: values for key, values in grid.items() if key in learner.parameters or key not in parameters}
        own |= {key: [value] for key, value in variant.parameters.items()}
        places = {key: f"{variant.label}: {key}" if key in variant.parameters else f"grid.{key}" for key in own}
        grids[variant.label] = {
            key: [_checked(key, value, places[key], learner, arrays) for value in values]
            for key, values in own.items()
        }
        if _BUDGET in own and _BUDGET not in learner.parameters:
            _require_budget(part, own, variant)
        if part.search:
            _require_search(part.search, {**part.grid, **own}, learner)
    return grids


def _require_budget(part: Part, grid: Mapping[str, Sequence[Value]], variant: Variant) -> None:
    if part.search or any(grid.get("known_model", ())):
        raise InputError("grid.queries goes with neither a search nor known_model. Give it a [[part]] of its own.")
    if (parameter := variant.learner.query_parameter) in grid:
        raise InputError(f"Parameter {parameter} of {variant.label} follows from grid.queries: give only one.")


def _require_search(search: Search, grid: Mapping[str, Sequence[Value]], learner: Learner) -> None:
    if search.least in grid or (search.least == "N" and any(grid.get("known_model", ()))):
        raise InputError(f"The search sets {search.least}, so the grid can neither set it nor rule it out.")
    if search.least == "N" and stops_by_itself(learner):
        return
    if search.least not in learner.parameters:
        raise unknown(f"parameter of {learner.name} to search:", search.least, learner.parameters)
    read = learner.parameters[search.least]
    if not isinstance(read(str(search.up_to), "search.least"), int):
        raise InputError(f"A search is for a count, such as N or T; {search.least} is not one.")


def _checked(key: str, value: Value, place: str, learner: Learner, arrays: Mapping[Value, Floats]) -> Value:
    if key == "known_model":
        return of_type(value, bool, place)
    if key in GOAL_KEYS:
        with within(place):
            Settings(**{key: value})  # type: ignore[arg-type]
        return value
    read = learner.parameters.get(key, count)(arrays.get(value, value), place)  # the budget is a count too
    return read if isinstance(read, int) else value  # 1e6 is shown as the count that it is


def _points(grid: Mapping[str, Sequence[Value]]) -> Iterator[dict[str, Value]]:
    return (dict(zip(grid, values)) for values in itertools.product(*grid.values()))
