"""The compiled passes of the interval planner.

The distribution with the greatest mean value is a sort and a fill: give each next state its least probability,
and hand out the rest from the best state down. The value at which it runs out is the row's *threshold*.
"""

import numpy as np

from cmdp_lp.confidence.interval_mdp import IntervalRows
from cmdp_lp.linalg.compiled import compiled, compiled_without_allocation
from cmdp_lp.numbers.arrays import Floats, Ints

_SHORT = 40  # entries, up to which a row is sorted by insertion


@compiled_without_allocation
def _sift(order: Ints, keys: Floats, length: int, gap: int) -> None:
    """One pass of Shell's sort, greatest key first."""
    for end in range(gap, length):
        item = order[end]
        key = keys[end]
        place = end
        while place >= gap and keys[place - gap] < key:
            order[place] = order[place - gap]
            keys[place] = keys[place - gap]
            place -= gap
        order[place] = item
        keys[place] = key


@compiled_without_allocation
def _fill(
    rows: IntervalRows, row: int, values: Floats, ranking: Ints, order: Ints, chances: Floats
) -> tuple[float, float, float]:
    """The best mean of `values`, the threshold, and the mass that goes elsewhere, which is to ranking[0].

    `ranking` lists the states from the best down. `chances` receives each entry's probability; `order` is scratch.
    """
    first = rows.first_entry[row]
    length = rows.first_entry[row + 1] - first
    if length == len(values):
        order = ranking
    else:
        for entry in range(length):
            order[entry] = entry
            chances[entry] = values[rows.target[first + entry]]
        gap = length // 3 if length > _SHORT else 1
        while gap > 1:
            _sift(order, chances, length, gap)
            gap = max(gap // 3, 1)
        _sift(order, chances, length, 1)
    spare = 1.0
    for entry in range(first, first + length):
        spare -= rows.low[entry]
    threshold = values[ranking[0]]
    elsewhere = min(rows.elsewhere[row], max(spare, 0.0))
    spare -= elsewhere
    mean = elsewhere * threshold
    for place in range(length):
        entry = first + order[place]
        value = values[rows.target[entry]]
        chance = rows.low[entry]
        if spare > 0:
            added = min(rows.high[entry] - chance, spare)
            chance += added
            spare -= added
            threshold = value
        chances[order[place]] = chance
        mean += chance * value
    return mean, threshold, elsewhere


@compiled
def best_mean(rows: IntervalRows, values: Floats) -> tuple[float, float, Floats]:
    """For the first row: the best mean of `values`, the threshold, and the distribution."""
    size = len(values)
    ranking = np.argsort(-values)
    chances = np.empty(size)
    mean, threshold, elsewhere = _fill(rows, 0, values, ranking, np.empty(size, np.int64), chances)
    distribution = np.zeros(size)
    distribution[ranking[0]] = elsewhere
    for entry in range(rows.first_entry[1]):
        distribution[rows.target[entry]] += chances[entry]
    return mean, threshold, distribution


@compiled
def back_up(
    moves: IntervalRows,
    first_row: Ints,
    discount: float,
    payoffs: Floats,
    policy: Floats,
    values: Floats,
    cap: float,
    greedy: bool,
    every_row: bool,
) -> tuple[Floats, Floats]:
    """Work out each row of `values` (steps + 1, S) from the one after it. Returns Q and the thresholds.

    If `greedy`, the best actions are written into `policy`. Without `every_row`, Q is NaN where it does not play.
    """
    size = values.shape[1]
    pairs = len(payoffs)
    q_values = np.full(len(policy), np.nan)
    thresholds = np.zeros(len(policy))
    order = np.empty(size, np.int64)
    chances = np.empty(size)
    for step in range(len(values) - 2, -1, -1):
        ahead = values[step + 1]
        ranking = np.argsort(-ahead)
        repeated = first_row[step * size] // pairs * pairs  # rows of earlier steps that share this stage
        for state in range(size):
            low = first_row[step * size + state]
            best = low
            mean = 0.0
            for row in range(low, first_row[step * size + state + 1]):
                if every_row or policy[row] > 0:
                    future, thresholds[row], _ = _fill(moves, row - repeated, ahead, ranking, order, chances)
                    q_values[row] = payoffs[row - repeated] + discount * future
                    mean += policy[row] * q_values[row]
                if greedy:
                    policy[row] = 0.0
                    best = row if q_values[row] > q_values[best] else best
            if greedy:
                policy[best] = 1.0
                mean = q_values[best]
            values[step, state] = min(mean, cap)
    return q_values, thresholds


@compiled
def best_chain(moves: IntervalRows, first_row: Ints, policy: Floats, ahead: Floats) -> tuple[Ints, Ints, Floats]:
    """One step of `policy` under the best distributions for the values `ahead`, as (indptr, indices, data).

    It mixes each group of rows that `first_row` marks off. A next state may come up several times in a group.
    """
    pairs = len(moves.elsewhere)
    room = 0
    for row in range(first_row[0], first_row[-1]):
        if policy[row] > 0:
            room += moves.first_entry[row % pairs + 1] - moves.first_entry[row % pairs] + 1
    indptr = np.zeros(len(first_row), np.int64)
    indices = np.empty(room, np.int64)
    data = np.empty(room)
    ranking = np.argsort(-ahead)
    order = np.empty(len(ahead), np.int64)
    chances = np.empty(len(ahead))
    count = 0
    for group in range(len(first_row) - 1):
        for row in range(first_row[group], first_row[group + 1]):
            if policy[row] > 0:
                pair = row % pairs
                _, _, elsewhere = _fill(moves, pair, ahead, ranking, order, chances)
                indices[count] = ranking[0]
                data[count] = policy[row] * elsewhere
                count += 1
                first = moves.first_entry[pair]
                for entry in range(moves.first_entry[pair + 1] - first):
                    if chances[entry] > 0:
                        indices[count] = moves.target[first + entry]
                        data[count] = policy[row] * chances[entry]
                        count += 1
        indptr[group + 1] = count
    return indptr, indices[:count], data[:count]


@compiled
def visits_by_step(
    moves: IntervalRows, first_row: Ints, discount: float, policy: Floats, values: Floats, start: Floats
) -> Floats:
    """(H, S): the discounted chance of each state at each step, under the best distributions for `values`."""
    size = len(start)
    visits = np.zeros((len(values) - 1, size))
    visits[0] = start
    for step in range(len(visits) - 1):
        rows = first_row[step * size : (step + 1) * size + 1]
        indptr, indices, data = best_chain(moves, rows, policy, values[step + 1])
        for state in range(size):
            for entry in range(indptr[state], indptr[state + 1]):
                visits[step + 1, indices[entry]] += discount * visits[step, state] * data[entry]
    return visits


@compiled
def dense_system(indptr: Ints, indices: Ints, data: Floats, discount: float) -> Floats:
    """I − γP"""
    system = np.identity(len(indptr) - 1)
    for state in range(len(system)):
        for entry in range(indptr[state], indptr[state + 1]):
            system[state, indices[entry]] -= discount * data[entry]
    return system
