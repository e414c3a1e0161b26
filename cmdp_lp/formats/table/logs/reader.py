"""From a table to a `Log`, under the titles that Gymnasium and the libraries built on it use."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table import TableSource
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.endings import ENDING_TITLES, Endings, read_endings
from cmdp_lp.formats.table.headers import ACTION, NEXT_STATE, PROBABILITY, STATE, Schema, key_of, option
from cmdp_lp.formats.table.logs import resets, time_limits
from cmdp_lp.formats.table.logs.episodes import Episodes, follow
from cmdp_lp.formats.table.logs.log import MOST_STEPS, UNNAMED, Log
from cmdp_lp.formats.table.names import read_moves
from cmdp_lp.formats.table.reader import OPTIONS, grids_of, table_in
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.names import index_of
from cmdp_lp.numbers.arrays import Bools, Floats

_TITLES = ENDING_TITLES | {
    "next state": f"{NEXT_STATE} nextstates nextobs nextobservation nextobservations newobs obsnext obstp1",
    "state": f"{STATE} states obs observation observations obst",
    "action": f"{ACTION} acts",
    "final state": "finalobs finalobservation terminalobservation infofinalobs infoterminalobservation",
    "count": "count counts occurrences",
    "env": "env worker agent infoenv",
    "episode": "episode episodes ep epsid episodeno episodenum trajectory traj",
    "step": "step t timestep timesteps globalstep episodestep",
}
_ORDER = ("state", "action", "next state", "reward")
_SCHEMA = Schema(_TITLES, ("state", "action"), [_ORDER], choosable=_TITLES)
_LIKE_COUNTS = ("n", "num", "freq", "frequency", "weight", "visits", "times", "samples")
_FILE_ORDER = "row"


def read_log(source: TableSource, options: Mapping[str, str], start: Name | None) -> Log:
    require_known(options, [*OPTIONS, "autoreset", *(role.replace(" ", "_") for role in _TITLES)], "option")
    autoreset = options.get("autoreset")
    require_known([autoreset] if autoreset else [], resets.MODES, "autoreset")
    in_file_order = options.get("step") == _FILE_ORDER
    options = {**options, "step": "none"} if in_file_order else options
    table = table_in(grids_of(source, options), _SCHEMA, options, [] if start is None else [str(start)])
    _find_next_states(table, in_file_order)
    endings = read_endings(table, options)
    log = _as_written(table, endings)
    if "count" not in options:
        _require_steps(log)

    start_state = index_of(start, {name: index for index, name in enumerate(log.states)})
    episodes = follow(log if log.count.all() else log[log.count > 0], in_file_order, autoreset, start_state)
    log = episodes.log
    if endings.role is not None and "terminated" not in options:
        log = time_limits.told_apart(log, episodes.at_limit, endings.role)
    if endings.role is None and "terminated" not in options:
        log = replace(log, possible_endings=_possible_endings(log, episodes.last))
    return _with_true_moves(replace(episodes, log=log), autoreset, start_state)


def _find_next_states(table: Columns, in_file_order: bool) -> None:
    """Where no title names them, they are names in the usual place, or else the states of the following rows."""
    if "next state" in table.roles:
        return
    column = table.roles["action"] + 1
    is_names = (
        column < len(table.titles) and column not in table.roles.values() and not table.holds_numbers(column)
    )
    if is_names and table["state"].distinct() & table[column].distinct():
        table.roles["next state"] = column
        table.notes.append(f"Read column {shown(table.titles[column])} as the next state.")
    elif not (in_file_order or "step" in table.roles):
        raise _no_next_states()


def _no_next_states() -> InputError:
    return InputError(
        f"There is no next state column. Name it with {option('next_state=COLUMN')}; or, if each row "
        f"leads to the state of the row below it, give {option(f'step={_FILE_ORDER}')}."
    )


def _as_written(table: Columns, endings: Endings) -> Log:
    """Names are sorted, so that the order of the rows cannot break a tie between two policies."""
    if {"next state", "final state"} <= table.roles.keys():  # a reset in the same step has replaced the true one
        table = table.with_next_states(~table.unknowns("final state"), "final state")
    moves = read_moves(table, endings.terminated | endings.truncated, alphabetical=True)
    columns = table.signal_columns()
    return Log(
        table=table,
        states=moves.states.texts,
        actions=moves.actions.texts,
        row=np.arange(len(table)),
        state=moves.state,
        action=moves.action,
        target=np.where(moves.is_unnamed, UNNAMED, moves.target),
        count=_counts(table),
        terminated=endings.terminated,
        truncated=endings.truncated,
        age=np.full(len(table), -1),
        starts=np.zeros(len(moves.states.texts)),
        signals={name: table.floats(column) for name, column in columns.items()},
        truths=frozenset(name for name, column in columns.items() if table.holds_truths(column)),
    )


def _require_steps(log: Log) -> None:
    """A table of probabilities, or of counts under another title, would be read as one step for each row."""
    if "count" in log.table.roles:
        return
    for name, values in log.signals.items():
        if key_of(name) in _LIKE_COUNTS and (values == np.floor(values)).all() and values.max() > 1:
            raise InputError(
                f"If column {shown(name)} counts identical rows, give {option(f'count={name}')}; "
                f"if it is a signal, {option('count=none')}."
            )
        if key_of(name) in PROBABILITY.split():
            totals = np.bincount(np.unique(log.pair, return_inverse=True)[1], values)
            if np.allclose(totals, 1, atol=0.025) or np.allclose(totals, 100, atol=2.5):
                raise InputError(
                    f"Column {shown(name)} sums to 1 for each state and action, so this is a model and not a log. "
                    "Use `cmdp solve`, or give the number of steps in a column 'count'."
                )


def _counts(table: Columns) -> Floats:
    if "count" not in table.roles:
        return np.ones(len(table))
    column = table.roles["count"]
    counts = table.floats(column)
    wrong = (counts < 0) | (counts != np.floor(counts))
    if wrong.any():
        raise InputError(
            f"{table.place(int(wrong.argmax()), column)}: a count is a whole number of identical rows, 0 or more. "
            "It cannot be a weight or a share."
        )
    if not 0 < counts.sum() < MOST_STEPS:
        raise InputError(f"The counts sum to {counts.sum():g}; a log has from 1 to {MOST_STEPS:.0e} steps.")
    return counts


def _possible_endings(log: Log, last: Bools | None) -> tuple[str, ...]:
    """Columns of true and false; and those of 0 and 1, unless their title or the episodes show that they pay."""
    possible = []
    for name, values in log.signals.items():
        known = ~np.isnan(values)
        if name == "reward" or not np.isin(values[known], (0, 1)).all() or not values[known].any():
            continue
        varies_midway = last is not None and "episode" in log.table.roles and len(set(values[known & ~last])) > 1
        if name in log.truths or not (varies_midway or "cost" in key_of(name)):
            possible.append(name)
    return tuple(possible)


def _with_true_moves(episodes: Episodes, autoreset: str | None, start: int | None) -> Log:
    """Without the last steps whose next state is not known. A time limit is blind to how they turned out."""
    log = episodes.log
    if episodes.last is None and "next state" not in log.table.roles:
        raise _no_next_states()
    last = episodes.at_limit if episodes.last is None else episodes.last
    cut = log.truncated if log.truncated.any() else last
    if autoreset is None:
        resets.require_true_last_moves(log, cut, start)
    if autoreset == "same-step":
        log = replace(log, target=np.where(cut | log.terminated, UNNAMED, log.target))
    lost = (log.target == UNNAMED) & ~log.terminated
    if not lost.any():
        return log
    by_the_clock = log.truncated | episodes.at_limit
    by_the_clock[-1] = True  # the log itself stops there
    if (lost & ~by_the_clock).any():
        raise InputError(
            f"{log.place(lost & ~by_the_clock)}: its next state is not known, and no column says whether the "
            f"episode ended or was cut off. Name one, as in {option('terminated=COLUMN')}."
        )
    if (lost & episodes.at_limit).any():
        lost |= episodes.at_limit  # to keep only the endings of that step would make them seem likelier
    lost |= log.truncated & (log.target == UNNAMED)
    if lost.all():
        raise InputError("No step of the log has a next state.")
    log.table.notes.append(f"Left out {log.count[lost].sum():,.0f} last step(s), whose next state is not known.")
    return log[~lost]
