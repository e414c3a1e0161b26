"""From the arrays (P, r, c, b, rho) of a paper or a toolbox to dynamics. Axes are checked and never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals, exact
from cmdp_lp.model.dynamics import Dynamics, Stage, packed, pair_name
from cmdp_lp.model.goals import Constraint
from cmdp_lp.model.listing import Grouped, Listing
from cmdp_lp.model.probabilities import MOST_ERROR, normalise, require_finite, require_probabilities, require_start
from cmdp_lp.numbers.arrays import Bools, Floats, Sparse, offsets_of, owners

Axes: TypeAlias = Literal["SAS", "ASS", "SSA"]
_Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
ArrayInput: TypeAlias = _Matrix | Sequence[_Matrix]

_AXES = {"SAS": (0, 1, 2), "ASS": (1, 0, 2), "SSA": (0, 2, 1)}  # where the state, action and next state are
_ADVICE = {
    "SAS": "If P is in (S, A, S) order, leave axes out.",
    "ASS": "If P is in (A, S, S) order, as in pymdptoolbox, pass axes='ASS' (in an .npz, the entry axes='ASS').",
    "SSA": "If P is in (S, S, A) order, as in MATLAB's and R's MDPtoolbox, pass axes='SSA'.",
}


def real_array(value: Any, name: str, copy: bool = True) -> Floats:
    """A user's array as floats."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO":
            return array.astype(float, copy=copy)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a rectangular array of real numbers.")


def scalar(value: Any, name: str) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.size != 1:
        raise InputError(f"{name} must be a single value; found shape {value.shape}.")
    return value.item()


def read(
    P: Any,
    r: Any,
    c: Any,
    b: Any,
    rho: Any,
    axes: str | None,
    available: Any,
    tolerance: float = 0.0,
    terminal: Any = None,
) -> tuple[Dynamics, Numerals, tuple[Constraint, ...]]:
    """`axes` is None if nobody has stated them, so that a note must say where others would fit too."""
    given = _array(P, "P")
    form = _form(given, "SAS" if axes is None else axes)
    notes = _other_readings(given, form, tolerance, is_stated=axes is not None)
    kernel = sparse.csr_array(form.rows(given))
    bounds = np.atleast_1d(real_array([] if b is None else b, "b"))
    tables = {"reward": form.signal(r, "r")}
    tables |= {f"c{index + 1}": form.signal(cost, "c") for index, cost in enumerate(_costs(c, bounds, form))}
    start = real_array(rho, "rho")
    if start.shape != (form.states,):
        raise InputError(f"rho must have shape ({form.states},), a probability per state; found {start.shape}.")
    require_start(Numerals(start), range(form.states), tolerance)
    exists = _available(available, form, tables["reward"], notes)
    constraints = tuple(
        Constraint(f"c{index + 1}", "at_least", exact(limit, f"b[{index}]"))
        for index, limit in enumerate(bounds.tolist())
    )
    dynamics = _dynamics(kernel, tables, exists, notes, tolerance)
    if terminal is not None:
        dynamics = replace(dynamics, terminal={"reward": _terminal(terminal, form.states)})
    return dynamics, Numerals(start), constraints


def _terminal(terminal: Any, states: int) -> Numerals:
    payments = real_array(terminal, "terminal")
    if payments.shape not in ((states,), (states, 1)):
        raise InputError(f"terminal must have shape ({states},), a reward per state; found {payments.shape}.")
    require_finite(payments.ravel(), "the terminal reward", lambda state: f"State {state}")
    typed = Numerals.of(np.ravel(terminal).tolist()).typed
    return Numerals(payments.ravel(), typed)


def _array(value: Any, name: str) -> Floats | Sparse:
    """A dense array may be the caller's own, and must not be kept. A toolbox's list of matrices gains an axis."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        value = list(value)
    if isinstance(value, list | tuple) and any(map(sparse.issparse, value)):
        parts = [_array(part, name) for part in value]
        if len({part.shape for part in parts}) > 1 or parts[0].ndim != 2:
            raise InputError(f"The matrices in {name} must all have one shape.")
        return _Stack(
            sparse.vstack([sparse.csr_array(part) for part in parts], "csr"), (len(parts), *parts[0].shape)
        )
    if not sparse.issparse(value):
        return real_array(value, name, copy=False)
    if value.dtype.kind not in "biuf" or value.ndim != 2:
        raise InputError(f"A sparse {name} must be a matrix of real numbers.")
    limits.require_within("transitions", value.nnz, limits.NONZEROS)
    rows = sparse.csr_array(value)
    arrays = rows.data.astype(float), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sparse.csr_array(arrays, shape=rows.shape)


@dataclass(frozen=True)
class _Stack:
    """Sparse matrices, one above another."""

    rows: Sparse
    shape: tuple[int, ...]
    ndim = 3


@dataclass(frozen=True)
class _Form:
    """The sizes of a model, and the order of the axes of its transitions."""

    states: int
    actions: int
    axes: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.actions if axis == "A" else self.states for axis in self.axes)

    def rows(self, array: Any) -> Floats | Sparse:
        """(S·A, S), with row s·A + a."""
        if isinstance(array, np.ndarray) and array.ndim == 3:
            return array.transpose(_AXES[self.axes]).reshape(-1, self.states)
        if self.axes == "SSA":
            raise InputError("With axes='SSA', the arrays must be dense. For a list by action, pass axes='ASS'.")
        rows = array.rows if isinstance(array, _Stack) else array
        return rows[np.arange(rows.shape[0]).reshape(self.actions, -1).T.ravel()] if self.axes == "ASS" else rows

    def signal(self, value: Any, name: str) -> Floats | Sparse:
        """(S·A,) for a signal by pair or by state, and (S·A, S) for one by transition."""
        array = _array(value, name)
        if array.shape in ((self.states, self.actions), (self.states,), (self.states, 1)):
            dense = array if isinstance(array, np.ndarray) else array.toarray()
            return np.broadcast_to(dense.reshape(self.states, -1), (self.states, self.actions)).reshape(-1)
        if array.shape in (self.shape, (self.states * self.actions, self.states)):
            return self.rows(array)
        raise InputError(
            f"{name} must have shape (S, A) = {(self.states, self.actions)}, or (S,), or that of P, "
            f"{self.shape}; found {array.shape}."
        )


def _form(P: Any, axes: str) -> _Form:
    if not isinstance(axes, str) or axes not in _AXES:
        raise InputError(f"axes must be 'SAS', 'ASS' or 'SSA'; found {shown(axes)}.")
    if sparse.issparse(P):
        if 0 in P.shape or P.shape[0] % P.shape[1]:
            raise InputError(f"A sparse P must have shape (S*A, S); found {P.shape}.")
        form = _Form(P.shape[1], P.shape[0] // P.shape[1], axes)
    else:
        forms = {
            name: _Form(P.shape[state], P.shape[action], name)
            for name, (state, action, target) in _AXES.items()
            if P.ndim == 3 and P.shape[state] == P.shape[target] and 0 not in P.shape
        }
        if axes not in forms:
            advice = " ".join(_ADVICE[name] for name in forms)
            raise InputError(f"P must have shape ({', '.join(axes)}); found {P.shape}. {advice}".strip())
        form = forms[axes]
    limits.require_within("states", form.states, limits.STATES)
    return form


def _other_readings(P: Any, form: _Form, tolerance: float, is_stated: bool) -> list[str]:
    """With as many actions as states, the shape of P cannot show the order of its axes."""
    if P.ndim != 3 or form.states != form.actions:
        return []
    if isinstance(P, _Stack):
        if not is_stated:
            raise InputError(f"P could hold a matrix for each state, or for each action. {_ADVICE['ASS']}")
        return []
    with np.errstate(all="ignore"):
        sums = {name: P.sum(axis=order[2]) for name, order in _AXES.items()}
    slack = max(tolerance, MOST_ERROR)
    valid = [name for name, totals in sums.items() if ((abs(totals - 1) <= slack) | (totals == 0)).all()]
    if "SSA" in valid and form.axes not in valid:
        cause = "P sums to 1 over its second axis and not over its last. The next state must come last."
        raise InputError(f"{cause} {_ADVICE['SSA']}")
    others = [name for name in valid if not np.array_equal(P.transpose(_AXES[name]), P, equal_nan=True)]
    if is_stated or not others:
        return []
    return [f"P was read in (S, A, S) order, but S = A, and another order would fit too. {_ADVICE[others[0]]}"]


def _costs(c: Any, bounds: Floats, form: _Form) -> list[Any]:
    """A signal for each limit. A single one may stand alone."""
    array = _array([] if c is None else c, "c")
    pairs = (form.states, form.actions)
    by_pair = array.ndim == 0 or sparse.issparse(array) or array.shape in (pairs, (form.states,))
    by_transition = array.shape == form.shape and bounds.size == 1 and array.shape[0] > 1
    if 0 in array.shape:
        costs = []
    elif by_pair or by_transition:
        costs = [c]
    else:
        costs = list(c)
    if bounds.shape != (len(costs),):
        raise InputError(f"b must have shape ({len(costs)},), a limit per constraint in c; found {bounds.shape}.")
    return costs


def _available(available: Any, form: _Form, reward: Floats | Sparse, notes: list[str]) -> Bools:
    shape = (form.states, form.actions)
    exists: Bools = np.ones(shape, bool) if available is None else real_array(available, "available") != 0
    if exists.shape != shape:
        raise InputError(f"available must have shape (S, A) = {shape}; found {exists.shape}.")
    if reward.ndim == 1 and (barred := exists & (reward == -np.inf).reshape(shape)).any():
        notes.append(f"Read the reward -inf of {barred.sum():,} pair(s) as marking an action that does not exist.")
        exists &= ~barred
    if not exists.any(axis=1).all():
        raise InputError(f"State {int(np.argmin(exists.any(axis=1)))} has no available action.")
    return exists


def _dynamics(
    kernel: Sparse, signals: dict[str, Floats | Sparse], exists: Bools, notes: list[str], tolerance: float
) -> Dynamics:
    size, actions = exists.shape
    kept = np.flatnonzero(exists)
    if len(kept) < exists.size:
        kernel = kernel[kept]

    def place(pair: int) -> str:
        return pair_name(*divmod(int(kept[pair]), actions))

    require_probabilities(
        kernel.data, lambda entry: place(int(np.searchsorted(kernel.indptr, entry, "right")) - 1)
    )
    kernel.sum_duplicates()
    kernel.eliminate_zeros()
    empty = (np.diff(kernel.indptr) == 0).any()
    advice = "Mark the actions that exist with `available` (S, A)." if empty else ""
    notes = notes + normalise(kernel, place, advice, tolerance)
    if any(table.ndim == 2 for table in signals.values()):
        notes.append("Read a signal with the shape of P by transition: its value for a pair is the expectation.")
        pairs = kept[owners(kernel.indptr)]
        by_outcome = {
            name: Numerals(table[pairs, kernel.indices] if table.ndim == 2 else table[pairs])
            for name, table in signals.items()
        }
        listing = Listing(pairs // actions, pairs % actions, kernel.indices, Numerals(kernel.data), by_outcome)
        stage, _ = Grouped(listing, range(size), range(actions)).stage(signals, "", 0.0)
    else:

        def column(name: str) -> Floats:
            values = signals[name][kept]
            require_finite(values, f"signal {shown(name)}", place)
            return values

        values = packed((name, column(name)) for name in signals)
        stage = Stage(offsets_of(exists.sum(axis=1)), kept % actions, kernel, values, np.zeros(len(kept), bool))
    return Dynamics(range(size), range(actions), (stage,), notes=tuple(notes))
