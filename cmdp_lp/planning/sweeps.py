"""The compiled passes over a sparse kernel. Indices are unsigned, which spares Numba a wrap-around test."""

from typing import Any

import numpy as np

from cmdp_lp.arrays import Floats, Ints, Sparse
from cmdp_lp.planning.compiled import compiled

LANES = 4  # signals evaluated together: they share each index, and one cache line


def parts(matrix: Sparse) -> tuple[Any, Any, Floats]:
    """(indptr, indices, data), always of one type, so that each loop is compiled once."""
    views = [index.astype(np.int32, copy=False).view(np.uint32) for index in (matrix.indptr, matrix.indices)]
    views.append(matrix.data.view())
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2]


@compiled
def evaluation_sweep(
    indptr: Ints, indices: Ints, data: Floats, discount: float, paid: Floats, old: Floats, new: Floats, shift: Floats
) -> Floats:
    """new = paid + γ(P·old + shift), last state first, for four signals laid out as (S·4,).

    Returns (3, 4): the least and the greatest change, and the greatest size. With `new` the same array as `old`
    this is backward induction.
    """
    low0 = low1 = low2 = low3 = np.inf
    high0 = high1 = high2 = high3 = -np.inf
    size0 = size1 = size2 = size3 = 0.0
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for state in range(len(indptr) - 2, -1, -1):
        v0, v1, v2, v3 = shift[0], shift[1], shift[2], shift[3]
        for entry in range(indptr[state], indptr[state + 1]):
            chance, at = data[entry], np.uint64(indices[entry]) * four
            v0 += chance * old[at]
            v1 += chance * old[at + one]
            v2 += chance * old[at + two]
            v3 += chance * old[at + three]
        at = np.uint64(state) * four
        v0, v1 = paid[at] + discount * v0, paid[at + one] + discount * v1
        v2, v3 = paid[at + two] + discount * v2, paid[at + three] + discount * v3
        d0, d1, d2, d3 = v0 - old[at], v1 - old[at + one], v2 - old[at + two], v3 - old[at + three]
        low0, low1, low2, low3 = min(low0, d0), min(low1, d1), min(low2, d2), min(low3, d3)
        high0, high1, high2, high3 = max(high0, d0), max(high1, d1), max(high2, d2), max(high3, d3)
        size0, size1, size2, size3 = max(size0, abs(v0)), max(size1, abs(v1)), max(size2, abs(v2)), max(size3, abs(v3))
        new[at], new[at + one], new[at + two], new[at + three] = v0, v1, v2, v3
    lows = np.array([low0, low1, low2, low3]) - shift
    highs = np.array([high0, high1, high2, high3]) - shift
    return np.vstack((lows, highs, np.array([size0, size1, size2, size3])))


@compiled
def improvement_sweep(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    discount: float,
    first_pair: Ints,
    reward: Floats,
    values: Floats,
    threshold: Floats,
    choice: Ints,
    direction: int,
) -> float:
    """Switch `choice` wherever another pair is better by more than `threshold`. Returns the greatest residual.

    With a `direction` of 1 or -1 the states are taken in that order and `values` is updated in place.
    """
    size, residual = len(values), 0.0
    for step in range(size):
        state = size - 1 - step if direction < 0 else step
        best, kept, winner = -np.inf, 0.0, 0
        for pair in range(first_pair[state], first_pair[state + 1]):
            ahead = 0.0
            for entry in range(indptr[np.uint64(pair)], indptr[np.uint64(pair + 1)]):
                ahead += data[entry] * values[indices[entry]]
            worth = reward[np.uint64(pair)] + discount * ahead
            if worth > best:
                best, winner = worth, pair
            if pair == choice[state]:
                kept = worth
        residual = max(residual, best - values[state])
        if best > kept + threshold[state]:
            choice[state] = winner
        if direction != 0:
            values[state] = best
    return residual
