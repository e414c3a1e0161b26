"""Models as tables, with a row per transition: state, action, next state, probability, then the signals."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table import TableSource
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.endings import ENDING_TITLES, read_endings
from cmdp_lp.formats.table.headers import ACTION, NEXT_STATE, PROBABILITY, STATE, Schema, key_of, option
from cmdp_lp.formats.table.joins import all_signals
from cmdp_lp.formats.table.names import Moves, read_moves, spellings
from cmdp_lp.formats.table.reader import OPTIONS, grids_of, table_in
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model.cmdp import Draft
from cmdp_lp.model.listing import Listing, build_dynamics
from cmdp_lp.numbers.arrays import Floats

_ORDER = ("state", "action", "next state", "probability")
_ALIASES = {
    "next state": NEXT_STATE,
    "state": STATE,
    "action": ACTION,
    "probability": f"{PROBABILITY} transitionprobability transitionprob transprob",
    "outcome": "idoutcome outcomeid",
} | ENDING_TITLES
_ZERO = re.compile(r"0[0.,]*([eE][-+]0+)?%?")
_STEPS = ("step", "timestep", "stage", "period", "epoch")


def read(source: TableSource, options: Mapping[str, str], starts: Collection[str], tolerance: float) -> Draft:
    require_known(options, (*OPTIONS, "outcome", "signals", "renormalise", *ENDING_TITLES), "option")
    path = Path(source) if isinstance(source, str | os.PathLike) else Path()
    grids = grids_of(source, options)
    table = table_in(grids, Schema(_ALIASES, _ORDER, [_ORDER], choosable=ENDING_TITLES), options, starts)
    table = _one_outcome(table, options.get("outcome"))
    ends = read_endings(table, options).terminated
    moves = read_moves(table, may_lack_target=ends)
    states = moves.states.texts
    actions = moves.actions.texts
    chances = table.probabilities(moves.state * len(actions) + moves.action)
    if table.header.by_position:
        _require_long_form(table, moves, chances.floats)
    other_sheets = [grid for grid in grids if grid.sheet != table.grid.sheet]
    signals = all_signals(table, moves, path, other_sheets, options)
    listing = Listing(moves.state, moves.action, moves.target, chances, signals)
    if ends.any():
        landing = np.where(moves.is_unnamed, len(states), moves.target)
        listing = replace(listing, target=np.where(ends, len(states), moves.target), landing=landing)
        states = [*states, "end of episode" if "end" in states else "end"]
    suspicions = [
        f"Column {shown(name)} is a signal. A model that changes with time needs 'steps' in a .json."
        for name in signals
        if key_of(name) in _STEPS
    ]
    suspicions += moves.states.notes("states") + moves.actions.notes("actions")
    dynamics = build_dynamics(states, actions, [listing], None, table.notes, suspicions, tolerance)
    return Draft(replace(dynamics, ignored=table.ignored), name=path.stem)


def _one_outcome(table: Columns, chosen: str | None) -> Columns:
    if "outcome" not in table.roles:
        if chosen is not None:
            raise InputError("Option outcome needs a column 'idoutcome', and there is none.")
        return table
    outcomes = spellings(table, "outcome").texts
    if chosen is None and len(outcomes) > 1:
        raise InputError(
            f"Column {shown(table.titles[table.roles['outcome']])} puts {len(outcomes):,} models in one file. "
            f"Choose one, as in {option(f'outcome={outcomes[0][:40]}')}."
        )
    if chosen is None:
        return table
    require_known([chosen], outcomes, "outcome")
    return table.keeping(spellings(table, "outcome").codes[0] == outcomes.index(chosen))


def _require_long_form(table: Columns, moves: Moves, chances: Floats) -> None:
    """In a table with a column for each next state, a pair has one row, and a 1 has only zeros beside it."""
    is_zero = np.array([_ZERO.fullmatch(name) is not None for name in moves.states.texts])
    if (is_zero[moves.target] | (chances != 1)).all() and len(is_zero) > 1:
        pairs = np.sort(moves.state * len(moves.actions.texts) + moves.action)
        if np.diff(pairs).all():
            first = table.roles["next state"] + 1
            raise InputError(
                f"Columns {first} and {first + 1} could be the next state and its probability, or else a column "
                "of probabilities for each next state. Give a row for each transition, under the titles state, "
                "action, next state and probability."
            )
