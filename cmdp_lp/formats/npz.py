"""Models as arrays in an .npz: maximise `r` subject to V_c ≥ `b`.

Files that we write add `names`, a JSON text with the names and directions. The arrays keep their plain meaning.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.archives import read_npz
from cmdp_lp.formats.documents import a_name, require_format
from cmdp_lp.formats.npz_additions import Additions, additions_of, with_additions
from cmdp_lp.inputs.files import Location, writing
from cmdp_lp.inputs.numerals import Numerals, exact, whole
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model import matrices
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.dynamics import Name, packed
from cmdp_lp.model.endings import as_given
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.listing import Listing
from cmdp_lp.model.probabilities import require_finite
from cmdp_lp.model.relisting import exact_listing, exact_start
from cmdp_lp.model.signals import signal_values
from cmdp_lp.numbers.arrays import Floats, Sparse

VERSIONS = (
    "cmdp-npz/1",
    "cmdp-npz/2",  # `names` adds `until`, `average`, and what each signal pays until it stops
    "cmdp-npz/3",  # adds `terminal`, and in `names` the `Additions`
)

_SPARSE = ("P_data", "P_indices", "P_indptr")
_KEYS = (
    *("P", *_SPARSE, "r", "c", "b", "rho", "gamma"),
    *("horizon", "terminal", "axes", "available", "format", "names", "others"),
)
_SCALARS = ("gamma", "horizon", "axes", "format")
_DENSE_UP_TO = 1_000_000

Arrays = dict[str, NDArray[Any]]


class _Names(Additions):
    """The entry `names`: all that the arrays cannot say."""

    name: str
    states: Sequence[Name] | None  # None if they are numbered from 0
    actions: Sequence[Name] | None
    signals: list[str]  # in the model's order
    objective: str
    minimize: bool
    constraints: list[tuple[str, bool]]  # each one's signal, and whether its limit is an upper one
    others: list[str]  # the signals in the array `others`
    added: list[int]  # the states that had no rows
    labels: dict[str, list[int]]
    paid: NotRequired[list[str]]  # the plain signals in `r` and `c`; these three came with version 2
    until: NotRequired[str | None]
    average: NotRequired[bool]


def read(path: Location, options: Mapping[str, str], tolerance: float) -> Draft:
    require_known(options, ("renormalise",), "option")
    arrays = read_npz(path)
    single = {key: matrices.scalar(arrays[key], key) for key in _SCALARS if key in arrays}
    require_format(single, *VERSIONS)
    require_known(arrays, _KEYS, "array")
    kernel_keys = _SPARSE if any(key in arrays for key in _SPARSE) else ("P",)
    for key in ("r", "rho", *kernel_keys):
        if key not in arrays:
            raise InputError(f"The array {key!r} is missing. A model has P, r, c, b, rho and gamma.")
    if "P" in arrays and "P_data" in arrays:
        raise InputError("Give either P, or P_data, P_indices and P_indptr, and not both.")
    kernel = arrays["P"] if "P" in arrays else _sparse_kernel(arrays)
    given = arrays["r"], arrays.get("c"), arrays.get("b"), arrays["rho"]
    axes = single.get("axes", "SAS" if "format" in single else None)  # in a file of ours there is no doubt
    available, terminal = arrays.get("available"), arrays.get("terminal")
    dynamics, start, constraints = matrices.read(kernel, *given, axes, available, tolerance, terminal)
    discount = exact(single["gamma"], "gamma") if "gamma" in single else None
    horizon = whole(single["horizon"], "horizon", 1) if "horizon" in single else None
    draft = Draft(dynamics, start, discount, horizon, None, constraints)
    if "names" not in arrays:
        return draft
    try:
        names = json.loads(str(arrays["names"]))
        return with_additions(_named(draft, names, arrays), names, kernel)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError, OverflowError):
        raise InputError(
            "The entry 'names' does not fit the arrays. Remove it if you changed their shapes."
        ) from None


def _sparse_kernel(arrays: Arrays) -> Sparse:
    if arrays["r"].ndim != 2:
        raise InputError(f"r must have shape (S, A); found {arrays['r'].shape}.")
    data, indices, indptr = (arrays[key] for key in _SPARSE)
    size = len(arrays["r"])
    rows = arrays["r"].size
    if indptr.shape != (rows + 1,) or indptr.dtype.kind not in "iu":
        raise InputError(f"P_indptr must be S*A + 1 = {rows + 1} integers; found shape {indptr.shape}.")
    if data.ndim != 1 or indices.shape != data.shape or indices.dtype.kind not in "iu":
        raise InputError("P_data and P_indices must be flat and of one length, and P_indices must be integers.")
    if indptr[0] != 0 or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        raise InputError("P_indptr must rise from 0 to the length of P_data.")
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        raise InputError(
            f"P_indices must be states, from 0 to {size - 1}; found {indices.min()} to {indices.max()}."
        )
    return sparse.csr_array((matrices.real_array(data, "P_data", copy=False), indices, indptr), shape=(rows, size))


def _named(draft: Draft, names: _Names, arrays: Arrays) -> Draft:
    dynamics = draft.dynamics
    stage = dynamics.stages[0]
    objective = Objective(str(names["objective"]), "minimize" if names["minimize"] else "maximize")
    constraints = tuple(
        Constraint(str(signal), "at_most", -plain.exact_limit) if at_most else replace(plain, signal=str(signal))
        for (signal, at_most), plain in zip(names["constraints"], draft.constraints, strict=True)
    )
    goals: list[Objective | Constraint] = [objective, *constraints]
    used = dict(zip(names.get("paid", [goal.signal for goal in goals]), zip(goals, stage.signals)))
    others = dict(zip(names["others"], arrays["others"], strict=True))

    def column(name: str) -> Floats:
        if name not in others:
            goal, plain = used[name]
            return goal.sign * stage.signals[plain] + 0.0
        values = matrices.real_array(others[name], "others")[stage.pair_state, stage.pair_action]
        require_finite(values, "a signal", lambda _: "others")
        return values

    signals = packed((str(name), column(name)) for name in names["signals"])
    added = np.isin(stage.pair_state, names["added"])
    states = _renamed(dynamics.states, names["states"], "states")
    actions = _renamed(dynamics.actions, names["actions"], "actions")
    every = np.arange(len(states))
    labels = {label: every[np.array(members, int).ravel()] for label, members in names["labels"].items()}
    stages = (replace(stage, signals=signals, added=added),)
    until = names.get("until")
    terminal = {}
    if due := dynamics.terminal.get("reward"):
        if objective.signal not in signals:
            raise InputError(f"The array 'terminal' cannot add to the objective {shown(objective.signal)}.")
        terminal[objective.signal] = Numerals(objective.sign * due.floats + 0.0)
    return replace(
        draft,
        dynamics=replace(
            dynamics, states=states, actions=actions, stages=stages, labels=labels, terminal=terminal
        ),
        objective=objective,
        constraints=constraints,
        name=str(names["name"]),
        until=None if until is None else str(until),
        average=names.get("average") is True,
    )


def _renamed(numbers: Sequence[Name], given: Sequence[Name] | None, kind: str) -> Sequence[Name]:
    if given is None:
        return numbers
    names = tuple(a_name(name, kind) for name in given)
    if len(names) != len(numbers) or len(set(map(str, names))) < len(names):
        raise ValueError("a name is missing or repeated")
    return names


def write(model: CMDP, path: Location) -> None:
    dynamics = as_given(model.dynamics)
    if len(dynamics.stages) > 1:
        raise InputError("An .npz cannot hold a model that changes with time. Write a .json instead.")
    listing = exact_listing(dynamics.stages[0])
    start = exact_start(model.start)
    additions = additions_of(model, listing, start)
    names = _names_of(model)
    names.update(additions)  # type: ignore[typeddict-item]
    version = VERSIONS[2] if additions else VERSIONS[1] if "paid" in names else VERSIONS[0]
    arrays = _plain_arrays(model, listing, names["others"])
    arrays |= {"rho": start.floats, "format": np.array(version), "names": np.array(json.dumps(names))}
    if payments := dynamics.terminal.get(model.objective.signal):
        arrays["terminal"] = model.objective.sign * payments.floats + 0.0
    with writing(path) as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]


def _plain_arrays(model: CMDP, listing: Listing, others: list[str]) -> Arrays:
    stage = model.dynamics.stages[0]
    size = len(model.states)
    actions = len(model.actions)

    def table(signal: str) -> Floats:
        values = np.zeros((size, actions))
        if entries := listing.by_pair.get(signal):
            values[entries.state, entries.action] = entries.values.floats
        else:
            values[stage.pair_state, stage.pair_action] = signal_values(model.dynamics, stage, signal)
        return values

    signed = np.array([sign * table(signal) for sign, signal in zip(model.posed.signs, model.posed.plain_signals)])
    arrays: Arrays = {
        "r": signed[0],
        "c": signed[1:],
        "b": model.posed.signed_limits,
        "gamma": np.array(model.discount),
    }
    arrays["others"] = np.array(list(map(table, others)))
    absorbing = stage.pair_state[stage.added]
    rows = np.append(
        listing.state * actions + listing.action, absorbing * actions + stage.pair_action[stage.added]
    )
    targets = np.append(listing.target, absorbing)
    chances = np.append(listing.probability.floats, np.ones(len(absorbing)))
    kernel = sparse.csr_array((chances, (rows, targets)), shape=(size * actions, size))
    if size * size * actions <= _DENSE_UP_TO:
        arrays["P"] = kernel.toarray().reshape(size, actions, size)
    else:
        arrays |= dict(zip(_SPARSE, (kernel.data, kernel.indices.astype(np.int32), kernel.indptr)))
    if len(stage.added) < size * actions:
        arrays["available"] = np.diff(kernel.indptr).reshape(size, actions) > 0
    if model.horizon is not None:
        arrays["horizon"] = np.array(model.horizon)
    return arrays


def _names_of(model: CMDP) -> _Names:
    dynamics = model.dynamics
    stage = dynamics.stages[0]
    names = _Names(
        name=model.name,
        states=None if isinstance(dynamics.states, range) else dynamics.states,
        actions=None if isinstance(dynamics.actions, range) else dynamics.actions,
        signals=list(model.signals),
        objective=model.objective.signal,
        minimize=model.objective.sign < 0,
        constraints=[(bound.signal, bound.sign < 0) for bound in model.constraints],
        others=[name for name in model.signals if name not in model.posed.plain_signals],
        added=stage.pair_state[stage.added].tolist(),
        labels={label: members.tolist() for label, members in model.dynamics.labels.items()},
    )
    if model.posed.has_stops or model.average:
        names["paid"] = model.posed.plain_signals
        names["until"] = model.until
        names["average"] = model.average
    return names
