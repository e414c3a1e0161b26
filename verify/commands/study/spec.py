"""A study file, read and checked for its shape. docs/tables.md describes the format."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cmdp_lp import InputError
from cmdp_lp.errors import shown, unknown, within
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, read_text, require_file
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.inputs.validators import of_type, require_distinct, require_known
from primal_dual.registry import all_learners
from verify.experiments.cells import Value
from verify.experiments.runs.trial import Search
from verify.experiments.tuning import trial_count
from verify.experiments.variants import Variant, names_for_print
from verify.registry import find_claims

Grid = Mapping[str, Sequence[Value]]

FORMATS = ("cmdp-study/1", "cmdp-study/2")  # 2 has the keys tune and names
RUNS = 10_000_000
GOAL_KEYS = ("setting", "epsilon", "delta", "recipe")
VARIABLE = re.compile(r"\{(\w+)\}")

_BYTES = 2_000_000
PART_KEYS = ("models", "algorithms", "seeds", "grid", "claims", "search", "tune")
_MODEL_KEYS: dict[str, Any] = {
    "source": str, "name": str, "discount": float | int | str, "horizon": int | str, "start": int | str,
    "maximize": str, "minimize": str, "constraints": list, "options": dict,
}  # fmt: skip


@dataclass(frozen=True)
class ModelEntry:
    """A model as the file gives it. Its text may hold {variables}, which the grid fills in."""

    name: str
    source: str
    flags: Mapping[str, Any]  # the keywords of cmdp_lp.load

    @property
    def variables(self) -> list[str]:
        return VARIABLE.findall(repr((self.source, self.flags)))


@dataclass(frozen=True)
class Part:
    """One sweep: models × algorithms × grid × seeds."""

    name: str
    models: Sequence[ModelEntry]
    algorithms: Sequence[Variant]
    grid: Grid
    seeds: Sequence[int]
    claims: bool | Sequence[str]  # all, none, or these ids
    search: Search | None
    tune: int  # trials for each learner on each model, at each point of the grid

    @property
    def labels(self) -> list[str]:
        return [variant.label for variant in self.algorithms]

    @property
    def parameters(self) -> list[str]:
        return sorted({key for variant in self.algorithms for key in variant.learner.parameters})


@dataclass(frozen=True)
class Spec:
    title: str
    parts: Sequence[Part]
    rates: bool


def filled(template: Any, values: Mapping[str, Value]) -> Any:
    if isinstance(template, str):
        return VARIABLE.sub(lambda match: str(values.get(match[1], match[0])), template)
    if isinstance(template, dict):
        return {key: filled(each, values) for key, each in template.items()}
    return [filled(each, values) for each in template] if isinstance(template, list) else template


def read_spec(path: Location) -> Spec:
    require_file(path, _BYTES)
    text = read_text(path)
    try:
        top = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None
    if top.get("format", FORMATS[-1]) not in FORMATS:
        raise InputError(f"Its format is {shown(top['format'])}, and this version reads {' and '.join(FORMATS)}.")
    _require_keys(top, ("format", "title", "rates", "names", "part", *PART_KEYS))
    parts = []
    for number, own in enumerate(_list(top["part"], "part") if "part" in top else [], 1):
        with within(f"Part {number}"):
            _require_keys(of_type(own, dict, "It"), ("name", *PART_KEYS))
            grid = of_type(top.get("grid", {}), dict, "grid") | of_type(own.get("grid", {}), dict, "grid")
            parts.append(_part(top | own | {"grid": grid}, of_type(own.get("name", str(number)), str, "name")))
    require_distinct((part.name for part in parts), "The names of the parts")
    title = of_type(top.get("title", ""), str, "title")
    rates = of_type(top.get("rates", False), bool, "rates")
    names = of_type(top.get("names", {}), dict, "names")
    return Spec(title, _renamed(parts or [_part(top, "")], names), rates)


def _renamed(parts: Sequence[Part], names: Mapping[str, Any]) -> list[Part]:
    known = [name for part in parts for name in (*part.labels, *(entry.name for entry in part.models))]
    printed = names_for_print(known, names)
    return [
        replace(
            part,
            algorithms=[replace(each, label=printed[each.label]) for each in part.algorithms],
            models=[replace(each, name=printed[each.name]) for each in part.models],
        )
        for part in parts
    ]


def _part(table: Mapping[str, Any], name: str) -> Part:
    if "models" not in table:
        raise InputError('There are no models. Add a line such as models = ["example:rover"].')
    models = [_entry(model) for model in _list(table["models"], "models")]
    require_distinct((entry.name for entry in models), "models")
    listed = _list(table.get("algorithms", "model-based"), "algorithms")
    algorithms = [Variant.of(of_type(each, str, "An algorithm")) for each in listed]
    require_distinct((each.label for each in algorithms), "algorithms")
    grid = {key: _values(key, values) for key, values in of_type(table.get("grid", {}), dict, "grid").items()}
    claims = _claims(table.get("claims", False))
    search = _search(table["search"]) if "search" in table else None
    if claims and search:
        raise InputError("claims and search do not go together. Give each a [[part]] of its own.")
    tune = trial_count(table.get("tune", 0), "tune")
    if tune and search:
        raise InputError("tune and search do not go together. Give each a [[part]] of its own.")
    return Part(name, models, algorithms, grid, _seeds(table.get("seeds", 1)), claims, search, tune)


def _claims(claims: Any) -> bool | list[str]:
    if isinstance(claims, bool):
        return claims
    if not isinstance(claims, list):
        raise InputError(f"claims must be true or false, or a list of ids; found {shown(claims)}.")
    for name in claims:
        find_claims(of_type(name, str, "A claim's id"))
    require_distinct(claims, "claims")
    return claims


def _entry(model: Any) -> ModelEntry:
    given = {"source": model} if isinstance(model, str) else model
    table: dict[str, Any] = dict(of_type(given, dict, "A model that is not text"))
    require_known(table, _MODEL_KEYS, "key of a model:")
    if "source" not in table:
        raise InputError(f"The model {shown(model)} has no source.")
    if "constraints" in table:
        listed = _list(table["constraints"], "constraints", 0)
        table["constraints"] = [of_type(each, str, "A constraint") for each in listed]
    for key, value in table.items():
        if isinstance(value, bool) or not isinstance(value, _MODEL_KEYS[key]):
            raise InputError(f"The {key} of a model cannot be {shown(value)}.")
    source = table.pop("source")
    name = table.pop("name", None)
    if "\0" in source:
        raise InputError(f"The source of a model cannot be {shown(source)}.")
    flags = [f"{key}={value}" for key, value in table.items() if key not in ("constraints", "options")]
    flags += table.get("constraints", ())
    flags += [f"{key}={value}" for key, value in table.get("options", {}).items()]
    return ModelEntry(name or " ".join([source, *flags]), source, table)


def _values(key: str, values: Any) -> list[Value]:
    listed = _list(values, f"grid.{key}")
    for value in listed:
        if not isinstance(value, str | int | float):
            raise InputError(f"grid.{key} must list numbers, text, true or false; found {shown(value)}.")
    require_distinct(listed, f"grid.{key}")
    return listed


def _seeds(seeds: Any) -> Sequence[int]:
    if not isinstance(seeds, list):
        limits.require_within("seeds", count := whole(seeds, "seeds", 1), RUNS)
        return range(count)
    listed = [whole(seed, "A seed") for seed in _list(seeds, "seeds")]
    limits.require_within("as a seed", max(listed), 2**63 - 1)
    require_distinct(listed, "seeds")
    return listed


def _search(table: Any) -> Search:
    require_known(of_type(table, dict, "search"), ("least", "up_to", "trials"), "key of search:")
    if not {"least", "up_to"} <= set(table):
        raise InputError('A search needs a parameter and a limit, as in {least = "N", up_to = 1e15}.')
    trials = whole(table.get("trials", 100), "search.trials", 1)
    limits.require_within("trials", trials, RUNS)
    return Search(of_type(table["least"], str, "search.least"), whole(table["up_to"], "search.up_to", 1), trials)


def _require_keys(table: Mapping[str, Any], known: Sequence[str]) -> None:
    for key in table:
        if key in known:
            continue
        is_parameter = any(key in each.parameters for each in all_learners().values())
        if is_parameter or key in (*GOAL_KEYS, "known_model", "queries"):
            raise InputError(f"{key} belongs under [grid], as one value or a list.")
        if key in _MODEL_KEYS and key != "name":
            raise InputError(f'{key} belongs to a model, as in models = [{{source = "…", {key} = …}}].')
        raise unknown("key", key, known)


def _list(value: Any, place: str, least: int = 1) -> list[Any]:
    """One value stands for a list of one."""
    listed = value if isinstance(value, list) else [value]
    if len(listed) < least:
        raise InputError(f"{place} is empty.")
    return listed
