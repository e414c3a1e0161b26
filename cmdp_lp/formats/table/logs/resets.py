"""Resets that a vector environment writes as moves. Gymnasium has a name for each way in which it does so.

- *next-step:* after an episode stops, one more row goes from its last state to the new start, and pays nothing.
- *same-step:* the last row has the new start as its next state.
"""

import numpy as np
from scipy import sparse, special

from cmdp_lp.errors import InputError, counted
from cmdp_lp.formats.table.headers import option
from cmdp_lp.formats.table.logs.log import UNNAMED, Log
from cmdp_lp.numbers.arrays import Bools, Ints

MODES = ("next-step", "same-step", "none")

_FEWEST = 3  # episodes that show a pattern
_SURPRISE = 12  # a log-likelihood ratio that chance alone gives about once in 100,000 logs


def added_rows(
    log: Log, opens: Bools, after_stop: Bools, mode: str | None, start: int | None, earliest: Bools
) -> Bools:
    """The rows that a next-step reset added. `opens` marks the first row of each environment.

    `log` is in the best order that is known, and `earliest` marks the rows at its least step.
    """
    none = np.zeros(len(log.row), bool)
    if mode in ("same-step", "none") or not after_stop.any():
        return none
    previous = np.roll(log.target, 1)
    is_one_path = ((log.state == previous) | opens).all() and (log.count == 1).all()
    looks_added = (log.reward == 0) & ~log.stops & ((log.state == previous) | (previous == UNNAMED))
    if mode == "next-step" and not looks_added[after_stop].all():
        raise InputError(
            f"{log.place(after_stop & ~looks_added)}: it follows the end of an episode, and is no reset. With "
            f"several environments, name the column that tells them apart: {option('env=COLUMN')}."
        )
    if mode is None and not is_one_path:
        _require_no_added_rows(log, start, earliest)
        return none
    if mode is None and not (looks_added[after_stop].all() and _are_resets(log, opens, after_stop)):
        return none
    log.table.notes.append(f"Ignored {counted(int(after_stop.sum()), 'row')} that only reset the environment.")
    return after_stop


def _are_resets(log: Log, opens: Bools, suspects: Bools) -> bool:
    """Each suspect goes on from where an episode stopped, and pays nothing. So may a true first step."""
    starts = log.state[opens]
    from_starts = np.isin(log.state[suspects], starts).all()
    if not from_starts and np.isin(log.target[suspects], starts).all():
        return True
    outcome = 2 * log.target + (log.reward == 0)
    are_usual = from_starts or not _unusual(log, suspects)
    if are_usual and not _outcomes_differ(log, np.ones_like(suspects), suspects, outcome):
        return False
    raise InputError(
        f"{log.place(suspects)}: each episode is followed by a row like this, which goes on from its last state "
        f"and pays nothing. If those rows are resets, give {option('autoreset=next-step')}; if they "
        f"are true moves, {option('autoreset=none')}."
    )


def _require_no_added_rows(log: Log, start: int | None, earliest: Bools) -> None:
    """Resets show in any order: they join the episodes into few paths, by unpaid rows from their last states."""
    stopped = log.by_state(log.target, log.stops)
    starts = np.unique(log.state[earliest]) if start is None else [start]
    if len(starts) == 1:
        stopped[starts[0]] = 0  # a stop there cannot be told from a new start
    unpaid = (log.reward == 0) & ~log.stops & (log.target != UNNAMED)
    size = len(log.states)
    moves = sparse.csr_array((log.count[unpaid], (log.state[unpaid], log.target[unpaid])), (size, size)).tocoo()
    by_target = np.bincount(moves.col, np.minimum(moves.data, stopped[moves.row]), size)
    to_one_start = max(log.loose_ends, stopped.sum() - by_target.max()) < stopped.sum() / 4
    unexplained = np.maximum(stopped - log.by_state(log.state, unpaid), 0).sum()
    to_any_start = max(log.loose_ends, unexplained) <= 1 and stopped.sum() >= _FEWEST and not earliest.any()
    if (to_one_start and not _shows_several_starts(log, earliest)) or to_any_start:
        raise InputError(
            "From the states in which episodes stop, as many rows go on and pay nothing, as if they were resets. "
            "Remove them, or give the rows in order, with any column that tells environments apart as "
            f"{option('env=COLUMN')}. If they are true moves, give {option('autoreset=none')}."
        )


def _shows_several_starts(log: Log, earliest: Bools) -> bool:
    """Whether the steps restart with each episode, in rows that neither leave one state nor lead to one."""
    episodes = log.count[earliest].sum()
    alike = max(log.by_state(log.state, earliest).max(), log.by_state(log.target, earliest).max())
    return bool(episodes >= log.count[log.stops].sum() / 2 and alike < 0.75 * episodes)


def require_true_last_moves(log: Log, cut: Bools, start: int | None) -> None:
    """Refuse a log in which the steps that are `cut` off go to a start, where the same pairs otherwise do not."""
    goes_on = ~log.terminated & (log.target != UNNAMED)
    cut = cut & goes_on
    is_start = log.by_state(log.state) > log.by_state(log.target, goes_on & ~cut)
    if start is not None:
        is_start[start] = True
    to_start = is_start[log.target] & goes_on
    returns = cut & to_start
    cuts = log.count[cut].sum()
    if 2 * log.count[returns].sum() <= cuts:
        return
    only_they_return = not (to_start & ~cut).any() and (log.target != log.state)[returns].any()
    join_the_episodes = log.loose_ends <= 1 and _unusual(log, cut) >= max(_FEWEST, cuts / 4)
    outcome = np.where(to_start, log.target, UNNAMED)
    if only_they_return or join_the_episodes or _outcomes_differ(log, goes_on, cut, outcome):
        raise InputError(
            f"{log.place(returns)}: rows that are cut off go back to a start, and others like them do not. If "
            f"their next state is a reset, as a vector environment writes it, give "
            f"{option('autoreset=same-step')}; if it is true, {option('autoreset=none')}."
        )


def _unusual(log: Log, chosen: Bools) -> float:
    """How many of the `chosen` steps make a move that no other step makes."""
    move = log.pair * (len(log.states) + 1) + log.target
    others = np.sort(move[~chosen])  # which is far quicker than np.isin on numbers so far apart
    is_new = others.searchsorted(move[chosen]) == others.searchsorted(move[chosen], "right")
    return float(log.count[chosen][is_new].sum())


def _outcomes_differ(log: Log, among: Bools, chosen: Bools, outcome: Ints) -> bool:
    """A G-test of whether the `chosen` steps turn out as the other steps of the same pairs do, `among` some."""
    steps = among & np.isin(log.pair, log.pair[chosen])
    count, chosen, outcome = log.count[steps], chosen[steps], outcome[steps]
    _, pair = np.unique(log.pair[steps], return_inverse=True)
    _, first, cell = np.unique(pair * (np.ptp(outcome) + 1) + outcome, return_index=True, return_inverse=True)
    share = np.bincount(pair, count * chosen) / np.bincount(pair, count)
    expected = share[pair[first]] * np.bincount(cell, count)
    observed = np.bincount(cell, count * chosen)
    freedom = np.count_nonzero(expected) - np.count_nonzero(share)
    return bool(special.rel_entr(observed, expected).sum() > freedom + _SURPRISE)
