"""Models as tables, with a row per transition: state, action, next state, probability, then the signals."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats.table import TableSource
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.endings import ENDING_TITLES, read_endings, with_next_states
from cmdp_lp.formats.table.headers import ACTION, NEXT_STATE, PROBABILITY, STATE, Schema, key_of, option
from cmdp_lp.formats.table.joins import Join
from cmdp_lp.formats.table.names import names_in, require_one_spelling, spellings
from cmdp_lp.formats.table.reader import OPTIONS, grids_of, table_in
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model.cmdp import Draft
from cmdp_lp.model.listing import Listing, build_dynamics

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
    grids = [grid for grid in grids if grid.sheet != table.grid.sheet]
    table = _one_outcome(table, options.get("outcome"))
    ended = read_endings(table, options).terminated
    table, unnamed = with_next_states(table, ended)
    state_names = names_in(table, "state", "next state")
    action_names = names_in(table, "action")
    require_one_spelling(table, state_names)
    states = state_names.texts
    actions = action_names.texts
    state, target, action = *state_names.codes, *action_names.codes
    chances = table.probabilities(state * len(actions) + action)
    listing = Listing(state, action, target, chances, table.signals())
    if table.header.by_position:
        _require_long_form(table, states, listing)
    join = Join(listing, states, actions, options)
    if "signals" in options:
        join.add_file(options["signals"], path)
    else:
        join.add_sheets(grids)
    listing = replace(listing, by_outcome=join.signals)
    suspicions = []
    for name in listing.by_outcome:
        if key_of(name) in _STEPS:
            suspicions.append(
                f"Column {shown(name)} is a signal. A model that changes with time needs 'steps' in a .json."
            )
    suspicions += state_names.notes("states") + action_names.notes("actions")
    if ended.any():
        sink = len(states)
        listing = replace(listing, target=np.where(ended, sink, target), landing=np.where(unnamed, sink, target))
        states.append("end of episode" if "end" in states else "end")
    dynamics = build_dynamics(states, actions, [listing], None, table.notes + join.notes, suspicions, tolerance)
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
    if chosen is not None and chosen not in outcomes:
        raise unknown("outcome", chosen, outcomes)
    return (
        table if chosen is None else table.keeping(spellings(table, "outcome").codes[0] == outcomes.index(chosen))
    )


def _require_long_form(table: Columns, states: list[str], listing: Listing) -> None:
    """In a table with a column for each next state, a pair has one row, and a 1 has only zeros beside it."""
    is_zero = np.array([_ZERO.fullmatch(name) is not None for name in states])
    if (is_zero[listing.target] | (listing.probability.floats != 1)).all() and len(states) > 1:
        first = table.roles["next state"] + 1
        if len(set(zip(listing.state.tolist(), listing.action.tolist()))) == len(table):
            raise InputError(
                f"Columns {first} and {first + 1} could be the next state and its probability, or else a column "
                "of probabilities for each next state. Give a row for each transition, under the titles state, "
                "action, next state and probability."
            )
