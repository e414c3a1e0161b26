"""Putting a log's steps in the order in which they were taken, and checking that each episode is one path."""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.headers import option
from cmdp_lp.formats.table.logs import resets
from cmdp_lp.formats.table.logs.log import UNNAMED, Log
from cmdp_lp.formats.table.names import names_in
from cmdp_lp.numbers.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Episodes:
    log: Log
    last: Bools | None  # the steps that close an episode, if the episodes can be followed
    at_limit: Bools  # the steps that are as far into an episode as any is, if that is known


def follow(log: Log, in_file_order: bool, autoreset: str | None, start: int | None) -> Episodes:
    """The log in order, with its starts counted, and without the rows that an autoreset added."""
    table = log.table
    env = _labels(table, "env")
    episode = _labels(table, "episode")
    step = np.arange(len(table), dtype=float) if in_file_order else _steps(table)
    has_episodes = "episode" in table.roles
    has_order = has_episodes or (step is not None and _is_a_counter(env[log.row], step[log.row]))
    clock = step if has_order and step is not None else np.arange(len(table), dtype=float)
    log = log[np.lexsort((clock[log.row], episode[log.row], env[log.row]))]

    opens = _changes(env[log.row])
    after_stop = _after(log.stops) if log.stops.any() else _changes(episode[log.row])
    earliest = np.zeros_like(opens) if step is None else step[log.row] == step[log.row].min()
    added = resets.added_rows(log, opens, after_stop & ~opens, autoreset, start, earliest)
    if added.any():
        log = log[~added]
        opens = opens[~added]
    if not (has_order or added.any()):
        return _by_step_alone(log, step)

    begins = opens | (_changes(episode[log.row]) if has_episodes else _after(log.stops))
    if has_order:
        _require_paths(log, begins, clock[log.row])
    if "next state" not in table.roles:
        log = _with_following_states(log, begins, clock[log.row])
    if added.any() or in_file_order or step is None:
        first = begins
    elif has_episodes:
        first = _whole_episodes(begins, step[log.row])
    else:
        first = begins & ~(opens & (step[log.row] > 1))  # the log may begin in the middle of an episode
    index = np.arange(len(begins))
    position = index - np.maximum.accumulate(np.where(begins, index, 0))
    log = replace(log, starts=log.by_state(log.state, first), age=np.where(first[index - position], position, -1))
    return Episodes(log, np.roll(begins, -1), position == position.max())


def _labels(table: Columns, role: str) -> Ints:
    return names_in(table, role).codes[0] if role in table.roles else np.zeros(len(table), np.int64)


def _steps(table: Columns) -> Floats | None:
    if "step" not in table.roles:
        return None
    column = table.roles["step"]
    title = table.titles[column]
    remedy = f"If it does not count the steps, give {option('step=none')}."
    table.ignored[title] = f"Column {shown(title)} gives the order of the rows. {remedy}"
    steps = table.floats(column) if table.holds_numbers(column) else np.full(len(table), np.nan)
    if np.isnan(steps).any():
        raise InputError(f"{table.place(int(np.isnan(steps).argmax()), column)}: it is no number. {remedy}")
    return steps


def _is_a_counter(env: Ints, step: Floats) -> bool:
    """Whether the steps run on through the episodes, so that they order all the rows of each environment."""
    order = np.lexsort((step, env))
    return bool((_changes(env[order]) | _changes(step[order])).all())


def _changes(values: Ints | Floats) -> Bools:
    return np.append(True, values[1:] != values[:-1])


def _after(steps: Bools) -> Bools:
    return np.append(False, steps[:-1])


def _by_step_alone(log: Log, step: Floats | None) -> Episodes:
    """Rows that cannot be joined into episodes still show how far into one they are."""
    nowhere = np.zeros(len(log.row), bool)
    if step is None:
        return Episodes(log, None, nowhere)
    steps = step[log.row]
    first = steps == steps.min()
    at_limit = steps == steps.max()
    begun = log.count[first].sum()
    runs_on = log.count[log.stops].sum() > 2 * begun  # as in several environments, so it does not show the starts
    if runs_on or log.count[at_limit].sum() > begun:
        at_limit = nowhere
    return Episodes(log if runs_on else replace(log, starts=log.by_state(log.state, first)), None, at_limit)


def _require_paths(log: Log, begins: Bools, clock: Floats) -> None:
    elsewhere = (log.state != np.roll(log.target, 1)) & (np.roll(log.target, 1) != UNNAMED)
    faults = {
        "it has the same step as": ~_changes(clock),
        "its episode has already stopped at": _after(log.stops),
        "its state is not the next state of": elsewhere,
    }
    for cause, rows in faults.items():
        if (broken := np.flatnonzero(rows & ~begins)).size:
            place = log.table.place(log.row[broken[0]])
            earlier = log.table.line(log.row[broken[0] - 1]).lower()
            raise InputError(f"{place}: the rows do not chain, since {cause} {earlier}. {_on_chaining(log.table)}")


def _on_chaining(table: Columns) -> str:
    if "episode" not in table.roles:
        remedy = f"Name the column that tells episodes apart, with {option('episode=COLUMN')}"
    elif "step" not in table.roles:
        remedy = f"Put each episode's rows in order, or name their order with {option('step=COLUMN')}"
    else:
        remedy = f"If runs or environments share episode numbers, give {option('env=COLUMN')}"
    ignoring = option("episode=none" if "episode" in table.roles else "step=none")
    return f"{remedy}. If the rows are a fair sample of true moves, give {ignoring}."


def _with_following_states(log: Log, begins: Bools, clock: Floats) -> Log:
    """For a table without next states. Where a step is skipped, the following row is not the next one."""
    strides = np.diff(clock)
    goes_on = ~begins[1:]
    if "step" in log.table.roles and goes_on.any():
        goes_on &= strides == strides[goes_on].min()
    return replace(log, target=np.append(np.where(goes_on, log.state[1:], UNNAMED), UNNAMED))


def _whole_episodes(begins: Bools, steps: Floats) -> Bools:
    """Where the steps restart with each episode, one that begins at a later step has lost its start."""
    at_least = steps == steps.min()
    _, rows_per_step = np.unique(steps, return_counts=True)
    runs_on = 2 * at_least.sum() <= begins.sum() and rows_per_step.max() == rows_per_step[0]
    return begins if runs_on else begins & at_least
