"""What cmdp-npz/3 adds to the entry `names`, where arrays of floats would change the model."""

from dataclasses import replace
from fractions import Fraction
from typing import TypedDict

import numpy as np
from scipy import sparse

from cmdp_lp.formats.saved import (
    on_every_policy,
    terminal_document,
    terminal_of,
    variables_document,
    with_variables,
)
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import Numerals, compact, exact, written
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.endings import as_given
from cmdp_lp.model.listing import Entries, Listing, build_dynamics
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse

_Spellings = dict[str, list[int]]  # each number that no float stands for, such as "1/3", and its places
_Ending = tuple[int, int, int, float | str]  # state, action, the state on which it lands, probability


class _Exact(TypedDict):
    """Places count only the pairs that the source listed, and in P only the transitions that are no endings."""

    P: _Spellings
    signals: dict[str, _Spellings]
    rho: _Spellings
    limits: _Spellings
    gamma: _Spellings


class Additions(TypedDict, total=False):
    exact: _Exact
    sink: int
    endings: list[_Ending]  # every move into the sink
    variables: JsonObject
    terminal: JsonObject  # of every signal, and exact; the array has only the objective's
    on_every_policy: list[str]  # for each constraint


def additions_of(model: CMDP, listing: Listing, start: Numerals) -> Additions:
    """Empty if an earlier version holds the whole model."""
    additions = Additions()
    if variables := variables_document(model.dynamics):
        additions["variables"] = variables
    if terminal := terminal_document(as_given(model.dynamics)):
        additions["terminal"] = terminal
    if any(bound.on_every_policy != "no" for bound in model.constraints):
        additions["on_every_policy"] = [bound.on_every_policy for bound in model.constraints]
    chances = listing.probability
    if listing.sink is not None and listing.landing is not None:
        ends = listing.target == listing.sink
        columns = (column[ends].tolist() for column in (listing.state, listing.action, listing.landing))
        additions["sink"] = listing.sink
        additions["endings"] = list(zip(*columns, chances.picked(np.flatnonzero(ends)).written()))
        chances = chances.picked(np.flatnonzero(~ends))
    stage = model.dynamics.stages[0]
    actions = len(model.actions)
    listed = (stage.pair_state * actions + stage.pair_action)[~stage.added]
    signals = {
        name: _spellings(entries.values, listed.searchsorted(entries.state * actions + entries.action))
        for name, entries in listing.by_pair.items()
    }
    spellings = _Exact(
        P=_spellings(chances),
        signals={name: spelled for name, spelled in signals.items() if spelled},
        rho=_spellings(start),
        limits=_spellings(Numerals.of([compact(bound.exact_limit) for bound in model.constraints])),
        gamma=_spellings(Numerals.of([compact(model.exact_discount)])),
    )
    if any(spellings.values()) or "sink" in additions:
        additions["exact"] = spellings
    return additions


def _spellings(numbers: Numerals, places: Ints | None = None) -> _Spellings:
    spellings: _Spellings = {}
    for index, value in numbers.typed.items():
        spellings.setdefault(str(written(value)), []).append(index if places is None else int(places[index]))
    return spellings


def with_additions(draft: Draft, names: Additions, kernel: Floats | Sparse) -> Draft:
    """The `kernel` is the file's own, since the draft's may have been renormalised."""
    if "exact" in names:
        draft = _with_exact_numbers(draft, names, kernel)
    scopes = names.get("on_every_policy", ["no"] * len(draft.constraints))
    constraints = tuple(
        replace(bound, on_every_policy=on_every_policy(scope, "on_every_policy"))
        for bound, scope in zip(draft.constraints, scopes, strict=True)
    )
    dynamics = with_variables(draft.dynamics, names.get("variables", {}))
    terminal = terminal_of(names.get("terminal", {}), dynamics)
    for name, payments in dynamics.terminal.items():  # an array that was changed means what it now says
        if name not in terminal or not np.array_equal(terminal[name].floats, payments.floats):
            terminal[name] = payments
    return replace(draft, dynamics=replace(dynamics, terminal=terminal), constraints=constraints)


def _with_exact_numbers(draft: Draft, names: Additions, kernel: Floats | Sparse) -> Draft:
    dynamics = draft.dynamics
    spellings = names["exact"]
    stage = dynamics.stages[0]
    sink = names.get("sink")
    moves = stage.kernel.sorted_indices().tocoo()
    goes_on = ~stage.added[moves.row] & (moves.col != sink)
    pair, target = moves.row[goes_on], moves.col[goes_on]
    state, action = stage.pair_state[pair], stage.pair_action[pair]
    rows = sparse.csr_array(kernel.reshape(-1, len(dynamics.states)), dtype=float)
    floats = rows[state * len(dynamics.actions) + action, target] if len(state) else np.zeros(0)
    signals = {name: _entries(stage, name, spellings["signals"].get(name, {})) for name in stage.signals}
    listing = Listing(state, action, target, _exactly(floats, spellings["P"]), by_pair=signals)
    if sink is not None:
        listing = _with_endings(listing, names["endings"], sink, dynamics)
    built = build_dynamics(dynamics.states, dynamics.actions, [listing])
    limits = _exactly(np.array([bound.limit for bound in draft.constraints]), spellings["limits"]).fractions()
    assert draft.start is not None
    return replace(
        draft,
        dynamics=replace(dynamics, stages=built.stages),
        start=_exactly(draft.start.floats, spellings["rho"]),
        discount=draft.discount and _exactly(np.array([float(draft.discount)]), spellings["gamma"]).at(0),
        constraints=tuple(replace(bound, exact_limit=limit) for bound, limit in zip(draft.constraints, limits)),
    )


def _entries(stage: Stage, name: str, spellings: _Spellings) -> Entries:
    """Of the pairs that pay."""
    listed = np.flatnonzero(~stage.added)
    values = _exactly(stage.signals[name][listed], spellings)
    pays = values.floats != 0
    pays[list(values.typed)] = True
    return Entries(
        stage.pair_state[listed[pays]], stage.pair_action[listed[pays]], values.picked(np.flatnonzero(pays))
    )


def _exactly(floats: Floats, spellings: _Spellings) -> Numerals:
    """A float that has been changed since the file was written means what it now says."""
    typed: dict[int, Fraction] = {}
    for text, places in spellings.items():
        value = exact(text)
        nearest = float(value)
        typed |= {place: value for place in places if floats[place] == nearest}
    return Numerals(floats, typed)


def _with_endings(listing: Listing, endings: list[_Ending], sink: int, dynamics: Dynamics) -> Listing:
    state, action, landing, chances = zip(*endings, strict=True)
    states = np.arange(len(dynamics.states))  # indexing these refuses a number that is out of range
    actions = np.arange(len(dynamics.actions))
    return replace(
        listing,
        state=np.append(listing.state, states[list(state)]),
        action=np.append(listing.action, actions[list(action)]),
        target=np.append(listing.target, states[[sink] * len(state)]),
        landing=np.append(listing.target, states[list(landing)]),
        probability=listing.probability.followed_by(Numerals.of([compact(exact(each)) for each in chances])),
    )
