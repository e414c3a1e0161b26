"""Feature maps φ(s, a): one-hot, tiles, the model's own `feature…` signals, or a user's matrix."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmdp_lp.errors import InputError, unknown
from cmdp_lp.formats.archives import read_npy
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import reading
from cmdp_lp.inputs.validators import Validator, count
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.probabilities import require_finite
from cmdp_lp.numbers.arrays import Floats

_MOST_FEATURES = 1_000
_MOST_ENTRIES = 50_000_000
_TILING = {"tile": 2, "tilings": 1, "columns": None}


@dataclass(frozen=True, eq=False)
class Choice:
    """A parameter that is a name or an array. `label` stands for it in a run's parameters."""

    label: str
    array: Floats | None = None

    @classmethod
    def among(cls, *names: str) -> Validator:
        """Reads one of `names`, an array, or the path of an .npy file."""

        def read(value: Any, place: str) -> Choice:
            label = "array"
            if isinstance(value, str | os.PathLike):
                label = os.fspath(value)
                if label in names:
                    return cls(label)
                if not label.lower().endswith(".npy"):
                    raise InputError(f"{place}: {unknown('value', label, names)} An array goes in an .npy file.")
                with reading(f"{place}: {label}"):
                    value = read_npy(label)
            array = real_array(value, place)
            require_finite(array.ravel(), "an entry", lambda _: place)
            return cls(label, array)

        return read


FEATURE_PARAMETERS = {"features": Choice.among("one-hot", "tiles", "signals"), **dict.fromkeys(_TILING, count)}


def numbered_signals(model: CMDP, stem: str) -> dict[str, Floats]:
    """The signals named `stem` and a number, in the numbers' order, with an entry for each of a policy's rows."""
    names = [name for name in model.signals if re.fullmatch(stem + "[0-9]{1,9}", name)]
    names.sort(key=lambda name: int(name.removeprefix(stem)))
    _require_modest(model, len(names))
    return {name: np.concatenate([stage.signals[name] for stage in model.posed.steps]) for name in names}


def pair_features(
    model: CMDP, given: Mapping[str, Any], own_by_default: bool, shifted: bool
) -> tuple[Floats | None, dict[str, Any]]:
    """A row for each of a policy's rows, or None for one-hot features; and the parameters that say so.

    `own_by_default` takes the model's features if it has any. `shifted` says that unit scale moved some signal.
    """
    choice: Choice = given.get("features", Choice("signals" if own_by_default else "one-hot"))
    described: dict[str, Any] = {"features": choice.label}
    if choice.label != "tiles" and (stray := [name for name in _TILING if name in given]):
        raise InputError(f"Parameter {stray[0]} has a meaning only with features=tiles.")
    if choice.array is not None:
        matrix = _user_rows(model, choice.array)
    elif choice.label == "tiles":
        tiling = {name: given.get(name, default or len(model.states)) for name, default in _TILING.items()}
        matrix = _tiles(model, **tiling)
        described |= tiling
    elif choice.label == "signals" and (own := numbered_signals(model, "feature")):
        matrix = np.column_stack(list(own.values()))
    elif choice.label == "signals" and "features" in given:
        raise InputError("Parameter features: the model has no signals named feature1, feature2 and so on.")
    else:
        return None, {"features": "one-hot"}
    return (_with_constant(matrix) if shifted else matrix), described


def _require_modest(model: CMDP, features: int) -> None:
    limits.require_within("features", features, _MOST_FEATURES)
    limits.require_within("entries in the feature matrix", model.posed.decisions.rows * features, _MOST_ENTRIES)


def _tiles(model: CMDP, tile: int, tilings: int, columns: int) -> Floats:
    """States lie by rows on a grid. Each tiling is shifted diagonally, and has a feature per tile and action."""
    size = len(model.states)
    actions = len(model.actions)
    if tilings > tile:
        raise InputError(f"Parameter tilings can be at most tile, which is {tile:,}; found {tilings:,}.")
    limits.require_within("tilings", tilings, _MOST_FEATURES)
    tile = min(tile, size)
    row, column = np.divmod(model.posed.decisions.point % size, min(columns, size))
    members = []
    features = 0
    for shift in (index * tile // tilings for index in range(tilings)):
        cell = (row + shift) // tile * 2 * size + (column + shift) // tile
        kinds, member = np.unique(cell * actions + model.posed.decisions.action, return_inverse=True)
        members.append(features + member)
        features += len(kinds)
        _require_modest(model, features)
    matrix = np.zeros((len(row), features))
    matrix[np.arange(len(row)), members] = 1.0
    return matrix


def _user_rows(model: CMDP, array: Floats) -> Floats:
    size = len(model.states)
    actions = len(model.actions)
    if array.shape[:-1] not in ((size, actions), (size * actions,)) or array.size == 0:
        raise InputError(
            f"Parameter features must have shape ({size}, {actions}, n) or ({size * actions}, n), with n features "
            f"for each state and action; found {array.shape}."
        )
    _require_modest(model, array.shape[-1])
    return array.reshape(size, actions, -1)[model.posed.decisions.point % size, model.posed.decisions.action]


def _with_constant(matrix: Floats) -> Floats:
    """Unit scale shifts a signal by a constant, so features that fit the signal must also span the constant."""
    ones = np.ones(len(matrix))
    spanned = np.abs(matrix @ np.linalg.lstsq(matrix, ones)[0] - 1).max() < 1e-12
    return matrix if spanned else np.column_stack([matrix, ones])
