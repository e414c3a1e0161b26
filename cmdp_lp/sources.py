"""`load` and `save`: which reader or writer a name calls for."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.formats import gym, native, npz
from cmdp_lp.formats.table import SUFFIXES as TABLES
from cmdp_lp.formats.table import TableSource
from cmdp_lp.inputs.files import Location, reading, suffix_of, write_json
from cmdp_lp.inputs.validators import of_type
from cmdp_lp.model.cmdp import CMDP, Draft, require_model
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.names import composed
from cmdp_lp.model.probabilities import ROW_SUM_TOLERANCE, take_tolerance

PRISM = (".drn", ".prism", ".nm", ".pm", ".jani")


def load(
    source: TableSource,
    *,
    discount: float | str | None = None,
    horizon: int | None = None,
    start: Name | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    constraints: Iterable[str] = (),
    until: Name | None = None,
    average: bool = False,
    drop: Iterable[str] = (),
    property: str | None = None,
    options: Mapping[str, object] | None = None,
) -> CMDP:
    """A model from a file, a DataFrame of transitions, `example:NAME[,key=value…]` or `gym:ID[,key=value…]`.

    The keywords override the source, and constraints are written as "hole<=0.01". `options` go to the reader:
    `renormalise`, a PRISM model's constants, or a table's `signals`, `sheet`, `delimiter` and others.
    `property` is a PRISM query, such as 'Pmax=? [F "done"]', in place of every keyword of the problem but `start`.

    >>> cmdp_lp.load("example:stay-or-leave", discount=0.5).discount
    0.5
    """
    settings = {key: str(value) for key, value in (options or {}).items()}
    with reading(source) if isinstance(source, str | os.PathLike) else contextlib.nullcontext():
        if property is None:
            draft = _draft(source, settings, start)
            return draft.pose(discount, horizon, start, maximize, minimize, constraints, until, average, drop)
        others = {
            "discount": discount,
            "horizon": horizon,
            "maximize": maximize,
            "minimize": minimize,
            "constraints": list(constraints) or None,
            "until": until,
            "average": average or None,
            "drop": list(drop) or None,
        }
        if given := [keyword for keyword, value in others.items() if value is not None]:
            raise InputError(
                f"{argument('property')} states the whole problem, so {argument(given[0])} cannot go with it."
            )
        return _with_property(source, settings, property, start)


def _with_property(source: TableSource, options: dict[str, str], text: str, start: Name | None) -> CMDP:
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() not in PRISM:
        raise InputError(
            f"{argument('property')} is for a file that ends in one of {', '.join(PRISM)}. For any other model, "
            f"state the problem as in {argument('maximize', 'reach[STATE]')}."
        )
    from cmdp_lp.formats import prism

    tolerance = take_tolerance(options)
    return prism.read_with_property(source, options, of_type(text, str, "The property"), start, tolerance)


def parse_settings(settings: Iterable[str], place: str) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for setting in settings:
        name, _, value = map(str.strip, setting.partition("="))
        if not (name and value):
            raise InputError(f"{place} is written NAME=VALUE; found {shown(setting)}.")
        if parsed.setdefault(name, value) != value:
            raise InputError(f"{place} gives {shown(name)} twice, as {shown(parsed[name])} and {shown(value)}.")
    return parsed


def is_file(source: str) -> bool:
    return not source.startswith(("example:", "gym:"))


def _draft(source: TableSource, options: dict[str, str], start: Name | None) -> Draft:
    file = None
    if isinstance(source, str) and not is_file(source):
        source, options = _without_options(source, options)
    elif isinstance(source, str | os.PathLike):
        file = Path(source).absolute()
    tolerance = take_tolerance(options)
    draft = _read(source, options, start, tolerance)
    dynamics = replace(draft.dynamics, tolerance=max(tolerance, ROW_SUM_TOLERANCE), file=file)
    return replace(draft, dynamics=dynamics)


def _without_options(source: str, options: dict[str, str]) -> tuple[str, dict[str, str]]:
    """`gym:ID,key=value` as `gym:ID`, with its own options joined to the caller's."""
    name, comma, listed = source.partition(",")
    settings = re.split(r",(?=[^,]*=)", listed) if comma else []  # any other comma is within a list
    return name, parse_settings([*settings, *map("=".join, options.items())], "An option")


def _read(source: TableSource, options: dict[str, str], start: Name | None, tolerance: float) -> Draft:
    if not isinstance(source, str | os.PathLike) or suffix_of(source) in TABLES:
        from cmdp_lp.formats.table import transitions

        return transitions.read(source, options, [] if start is None else [composed(str(start))], tolerance)
    if isinstance(source, str) and source.startswith("example:"):
        from cmdp_lp.examples import example

        return example(source.removeprefix("example:").strip(), options)
    if isinstance(source, str) and source.startswith("gym:"):
        return gym.read(source.removeprefix("gym:").strip(), options, tolerance)
    if suffix_of(source) == ".json":
        return native.read(source, options, tolerance)
    if Path(source).suffix.lower() == ".npz":
        return npz.read(source, options, tolerance)
    if Path(source).suffix.lower() in PRISM:
        from cmdp_lp.formats import prism

        return prism.read(source, options, tolerance)
    endings = ", ".join((".json", ".npz", *TABLES, *PRISM))
    raise InputError(f"A model is example:NAME, gym:ID, or a file that ends in one of {endings}.")


def save(model: CMDP, path: Location) -> None:
    """Write a .json or an .npz. Either keeps the whole problem, and every number exactly.

    >>> cmdp_lp.save(cmdp_lp.load("example:rover"), "rover.json")
    >>> len(cmdp_lp.load("rover.json").states)
    5
    """
    require_model(model)
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        write_json(path, native.to_document(model))
    elif suffix == ".npz":
        npz.write(model, path)
    else:
        raise InputError(f"{os.fspath(path)}: a model is written as .json or .npz.")
