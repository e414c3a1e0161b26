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
from verify.claims.claim import Claim, Statement
from verify.commands.plain_limits import with_plain_limits
from verify.commands.study.spec import GOAL_KEYS, PART_KEYS, RUNS, Grid, ModelEntry, Part, Spec, filled, read_spec
from verify.experiments.cells import Cell, Subject, Value
from verify.experiments.identity import code_key, digest, model_key
from verify.experiments.runs.budgets import Budget
from verify.experiments.runs.search import stops_by_itself
from verify.experiments.runs.trial import Question, Search
from verify.experiments.variants import Variant, pairings
from verify.registry import named_claims, registry

FIELDS = ("gap", "violation", "met", "least", "samples", "iterations", "accounting", "error")  # of runs.csv

_MODELS = 10_000  # all are held in memory
_SETTINGS = (*GOAL_KEYS, "known_model")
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
    grid: Grid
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
        goal: dict[str, Any] = {key: values[key] for key in _SETTINGS if key in values}
        parameters = {key: self.arrays.get(each, each) for key, each in values.items() if key not in goal}
        queries = None if _BUDGET in learner.parameters else parameters.pop(_BUDGET, None)
        budget = None if queries is None else Budget(cast(int, queries), "queries")
        settings = Settings(**goal, parameters=parameters)
        return Question(learner.name, settings, self.claims, self.part.search, budget)

    @property
    def size(self) -> int:
        """The number of its cells."""
        return sum(map(_size, self._grids()))

    def _grids(self) -> Iterator[Grid]:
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
        for_learners = {key: each for key, each in part.grid.items() if key not in (*variables, *_PROBLEM_KEYS)}
        _require_keys(part, for_learners)
        arrays = self._arrays(part, for_learners)
        grids = {variant: _learner_grid(part, for_learners, variant, arrays) for variant in part.algorithms}
        claims = {variant: self._claims_on(part, variant.learner) for variant in part.algorithms}
        for name in [] if isinstance(part.claims, bool) else part.claims:
            if not any(claim.id == name for own in claims.values() for claim in own):
                raise InputError(f"The claim {name} is about none of the algorithms {', '.join(part.labels)}.")
        code = {variant: self._code_of(variant.learner, own) for variant, own in claims.items()}
        pairs, notes = pairings(self._subjects(part, variables), part.algorithms)
        self.notes += notes
        for subject, variant in pairs:
            keys = tuple(claim.key for claim in claims[variant])
            self.blocks.append(Block(part, subject, variant, keys, code[variant], grids[variant], arrays))

    def _claims_on(self, part: Part, learner: Learner) -> list[Claim]:
        asked = registry() if part.claims is True else named_claims(part.claims or [])
        self.claims |= {claim.key: claim.stated for claim in asked}
        return [claim for claim in asked if learner.name in (claim.algorithms or [learner.name])]

    def _code_of(self, learner: Learner, claims: Sequence[Claim]) -> str:
        used = {learner.module: f"The learner {shown(learner.name)}"}
        used |= {claim.module: f"The claim {shown(claim.id)}" for claim in claims}
        sources = [plugins.source_of(module, what) for module, what in used.items() if not plugins.is_ours(module)]
        self.sources |= {source.module: source for source in sources}
        return digest(code_key(), sorted({source.digest for source in sources}))

    def _subjects(self, part: Part, variables: set[str]) -> list[Subject]:
        """A model takes the keys that it names, and those of the problem that no model names."""
        if taken := variables & part.grid.keys() & {*FIELDS, "part", "model", "algorithm", "seed", *_SETTINGS}:
            raise InputError(f"A model's variable cannot be called {min(taken)}, which has another meaning.")
        grids = []
        for entry in part.models:
            own = {*entry.variables, *(set(_PROBLEM_KEYS) - variables)}
            grids.append({key: values for key, values in part.grid.items() if key in own})
        limits.require_within("models", len(self._loaded) + sum(map(_size, grids)), _MODELS)
        return [self._subject(entry, point) for entry, grid in zip(part.models, grids) for point in _points(grid)]

    def _arrays(self, part: Part, grid: Grid) -> dict[Value, Floats]:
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


def _learner_grid(part: Part, grid: Grid, variant: Variant, arrays: Mapping[Value, Floats]) -> Grid:
    """A variant that lacks a key, or that fixes it, runs once, and not once for each of its values."""
    learner = variant.learner
    own: dict[str, Sequence[Value]] = {}
    for key, values in grid.items():
        is_anothers = key in part.parameters and key not in learner.parameters
        if not is_anothers and key not in variant.parameters:
            own[key] = [_checked(key, value, f"grid.{key}", learner, arrays) for value in values]
    for key, value in variant.parameters.items():
        own[key] = [_checked(key, value, f"{variant.label}: {key}", learner, arrays)]
    if _BUDGET in own and _BUDGET not in learner.parameters:
        _require_budget(part, own, variant)
    if part.search:
        _require_search(part.search, {**part.grid, **own}, learner)
    return own


def _require_keys(part: Part, grid: Grid) -> None:
    known = [*_SETTINGS, _BUDGET, *_PROBLEM_KEYS, *part.parameters]
    for key in grid:
        if key in ("format", "title", "rates", *PART_KEYS):
            raise InputError(f"{key} is under [grid]. Move it above that line.")
        if key not in known:
            raise unknown(f"grid key for {', '.join(part.labels)}:", key, known)
    if "N" in grid and all(grid.get("known_model", [False])):
        raise InputError("grid.N has no meaning with known_model, which draws no samples.")


def _require_budget(part: Part, grid: Grid, variant: Variant) -> None:
    if part.search or any(grid.get("known_model", ())):
        raise InputError("grid.queries goes with neither a search nor known_model. Give it a [[part]] of its own.")
    if (parameter := variant.learner.query_parameter) in grid:
        raise InputError(f"Parameter {parameter} of {variant.label} follows from grid.queries: give only one.")


def _require_search(search: Search, grid: Grid, learner: Learner) -> None:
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


def _points(grid: Grid) -> Iterator[dict[str, Value]]:
    return (dict(zip(grid, values)) for values in itertools.product(*grid.values()))


def _size(grid: Grid) -> int:
    return math.prod(map(len, grid.values()))
