"""Policies as tables: a row for each state and action, or a column for each action."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table import POLICY_FIELDS, ListedPolicy
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.figures import UNKNOWN
from cmdp_lp.formats.table.headers import ACTION, PROBABILITY, STATE, Schema, named_header
from cmdp_lp.formats.table.names import spellings
from cmdp_lp.formats.table.reader import grids_of, table_in
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location
from cmdp_lp.numbers.arrays import Floats

_ALIASES = {
    "step": "step t h time timestep stage period epoch",
    "state": STATE,
    "action": ACTION,
    "probability": f"{PROBABILITY} pi π policy weight actionprobability probaction",
}
_MIXTURE = Schema({"policy": "policy", "weight": "weight"} | _ALIASES, ("policy", "weight", "state", "action"))
_ROUNDING = 0.025  # by which probabilities of two digits may miss a sum of 1
_PROTECTED = re.compile(r"'\s*[-+=@＝＋－＠]")  # so that a spreadsheet does not run the name as a formula


def read(
    path: Location, timed: bool, states: Collection[str], actions: Collection[str], notes: list[str]
) -> list[ListedPolicy]:
    grids = grids_of(path, {})
    known = {*states, *actions}
    if any(named_header(grid.head, _MIXTURE) for grid in grids):
        table = table_in(grids, _MIXTURE, {}, known, "Keep only one.")
        policies = _mixture(table, known)
    else:
        orders = [POLICY_FIELDS, POLICY_FIELDS[1:]] if timed else [POLICY_FIELDS[1:]]
        table = table_in(
            grids, Schema(_ALIASES, ("state", "action"), orders, actions), {}, known, "Keep only one."
        )
        if table.header.by_position:
            _require_long_form(table, len(actions))
        policies = [_by_rows(table, known) if "action" in table.roles else _by_columns(table, known)]
    notes += table.notes
    return policies


def _mixture(table: Columns, known: Collection[str]) -> list[ListedPolicy]:
    """Each row names its policy, and repeats that policy's weight."""
    labels = spellings(table, "policy")
    limits.require_within("rows over all policies", len(labels.texts) * len(table), limits.CELLS)
    weights = table.numbers(table.roles["weight"]).floats
    policies = []
    for index, label in enumerate(labels.texts):
        rows = labels.codes[0] == index
        weight = float(weights[rows][0])
        if (differs := rows & (weights != weight)).any():
            line = table.line(int(np.argmax(differs)))
            raise InputError(f"{line}: policy {shown(label)} has another weight in an earlier row.")
        policies.append(replace(_by_rows(table.keeping(rows), known), weight=weight))
    return policies


def _by_rows(table: Columns, known: Collection[str]) -> ListedPolicy:
    """A row may lack its action or its probability, as the policy may never get to its state."""
    is_defined = ~table.unknowns("action") | table["action"].isin(known)
    if "probability" in table.roles:
        is_defined &= ~table.unknowns("probability")
    if not is_defined.any():
        raise InputError(f"{table.place(0)}: this row gives no probability, and nor does any other.")
    defined = table.keeping(is_defined)
    played = _names(defined, "action", known)
    actions = np.full(len(table), played[0], object)
    actions[is_defined] = played
    chances = np.full(len(table), np.nan)
    chances[is_defined] = _chances(defined)
    steps = _names(table, "step", known) if "step" in table.roles else None
    return ListedPolicy(steps, _names(table, "state", known), actions.tolist(), chances, table.line)


def _by_columns(table: Columns, known: Collection[str]) -> ListedPolicy:
    """An empty cell is 0, and a NaN leaves the policy undefined in that state."""
    columns = range(max(table.roles.values()) + 1, len(table.titles))
    table.notes.append("Read the columns after the state as the probabilities of the actions in their titles.")
    return ListedPolicy(
        _names(table, "step", known) * len(columns) if "step" in table.roles else None,
        _names(table, "state", known) * len(columns),
        [table.titles[column] for column in columns for _ in range(len(table))],
        np.concatenate([np.where(table.blanks(column), 0.0, table.floats(column)) for column in columns]),
        lambda entry: table.line(entry % len(table)),
    )


def _names(table: Columns, role: str, known: Collection[str]) -> list[str]:
    names = spellings(table, role)
    meant = [name[1:] if _PROTECTED.match(name) and name not in known else name for name in names.texts]
    if meant != names.texts:
        table.notes.append(f"Dropped the apostrophe that marks a {role}'s name as text.")
    return [meant[code] for code in names.codes[0].tolist()]


def _chances(table: Columns) -> Floats:
    others = [column for column in range(len(table.titles)) if column not in table.roles.values()]
    others = [column for column in others if not table.header.is_index(column) and not table.blanks(column).all()]
    if others:
        table.notes.append(f"Ignored the column(s) {', '.join(shown(table.titles[column]) for column in others)}.")
    if "probability" in table.roles:
        point = spellings(table, "state").codes[0]
        if "step" in table.roles:
            point = point + len(table) * spellings(table, "step").codes[0]
        return table.probabilities(point).floats
    for column in others:
        if table.holds_numbers(column):  # the policy is deterministic, unless a title misleads
            title = shown(table.titles[column])
            raise InputError(f"If column {title} holds the probabilities, call it 'probability'.")
    return np.ones(len(table))


def _require_long_form(table: Columns, actions: int) -> None:
    """Where no title tells, a column for each action could pass for the action and its probability."""
    starts = range(min(table.roles.values()), table.roles["action"] + 1)
    spans = [range(start, start + actions) for start in starts if start + actions <= len(table.titles)]
    if actions > 1 and any(_sums_to_one(table, span) for span in spans):
        raise InputError(
            f"The columns could be {', '.join(table.roles)}, or else a column of probabilities for each action. "
            f"Title them {', '.join(table.roles)}; or title them state, and then each action by its name."
        )


def _sums_to_one(table: Columns, columns: range) -> bool:
    try:
        totals = sum(replace(table, notes=[]).numbers(column, zeros=UNKNOWN).floats for column in columns)
    except InputError:
        return False
    return np.allclose(totals, 1, atol=_ROUNDING) or np.allclose(totals, 100, rtol=_ROUNDING)
