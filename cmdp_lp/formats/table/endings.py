"""The columns that end an episode, for models and logs alike. A time limit is never an ending.

`terminated` marks the end of the process, `truncated` marks a time limit, and `done` may mark either.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.headers import key_of, option
from cmdp_lp.numbers.arrays import Bools

ENDING_TITLES = {
    "terminated": "terminated terminateds termination terminations isterminated terminal terminals isterminal",
    "truncated": "truncated truncateds truncation truncations istruncated trunc timeout timeouts istimeout "
    "timedout timelimit timelimittruncated infotimelimittruncated infostimelimittruncated",
    "done": "done dones isdone episodedone episodeterminals",
}


@dataclass(frozen=True, eq=False)
class Endings:
    terminated: Bools
    truncated: Bools
    role: str | None  # of the column that `terminated` comes from


def read_endings(table: Columns, options: Mapping[str, str]) -> Endings:
    role = next((role for role in ("terminated", "done") if role in table.roles), None)
    flagged = _flags(table, role)
    truncated = _flags(table, "truncated")
    if role == "terminated" and "done" in table.roles:
        return Endings(flagged, truncated | (_flags(table, "done") & ~flagged), role)
    if role == "terminated" and role not in options:
        # Gymnasium may set both flags at a true ending. Before it, `terminal` often meant the same as `done`.
        is_older = "terminal" in key_of(table.titles[table.roles[role]])
        includes_limits = is_older and bool(flagged[truncated].all())
    else:
        includes_limits = role == "done"
    return Endings(flagged & ~truncated if includes_limits else flagged, truncated, role)


def _flags(table: Columns, role: str | None) -> Bools:
    if role not in table.roles:
        return np.zeros(len(table), bool)
    column = table.roles[role]
    title = table.titles[column]
    remedy = f"To read it as a signal, give {option(f'{role}=none')}."
    table.ignored[title] = f"Column {shown(title)} marks where episodes stop. {remedy}"
    values = table.floats(column) if table.holds_numbers(column) else np.where(table.blanks(column), np.nan, -1)
    may_be_empty = role == "truncated" or not (values == 0).any()  # as where only the true rows are marked
    wrong = ~np.isin(values, (0, 1)) & ~(np.isnan(values) & may_be_empty)
    if wrong.any():
        raise InputError(f"{table.place(int(wrong.argmax()), column)}: write true or false, or 1 or 0. {remedy}")
    flags: Bools = values == 1
    return flags
