"""Sparse LU for all the policies of one problem, whose order and pattern are worked out once.

I − γP_π is diagonally dominant, so it needs no pivoting, and its pattern lies within that of all actions together.
Made symmetric, that pattern lets one loop fill L and U at once, row by row, as in a Cholesky factorisation
(Davis 2005, "Algorithm 849"). On grids this is several times faster than a general LU of each policy.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from cmdp_lp.arrays import Floats, Sparse, offsets_of
from cmdp_lp.planning.compiled import compiled
from cmdp_lp.planning.sweeps import LANES, parts

Indices: TypeAlias = NDArray[np.integer[Any]]


class Pattern:
    def __init__(self, graph: Sparse) -> None:
        """`graph` is symmetric, with positive entries."""
        size = graph.shape[0]
        dominant = sparse.diags_array(graph.sum(axis=1) + 1.0) - graph
        options = {"SymmetricMode": True, "Equil": False}
        found = splu(
            dominant.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, relax=1, panel_size=1, options=options
        )
        self.place = found.perm_c.astype(np.uint32)  # of each state in the order of elimination
        self.order = np.argsort(self.place).astype(np.uint32)
        self.row_start, self.row_columns = _row_patterns(*parts(graph)[:2], self.place, self.order)
        self.column_start = offsets_of(np.bincount(self.row_columns, minlength=size))
        self.column_rows = np.empty(len(self.row_columns), np.uint32)  # every factorisation fills in the same


class Factors:
    """I − γ·matrix = (I + L)·D·(I + U)."""

    def __init__(self, pattern: Pattern, matrix: Sparse, discount: float) -> None:
        self._pattern = pattern
        self._entries, self._diagonal = np.empty(2 * len(pattern.row_columns)), np.empty(len(pattern.order))
        shape = pattern.place, pattern.order, pattern.row_start, pattern.row_columns, pattern.column_start
        both = *parts(matrix), *parts(matrix.tocsc())
        _factorise(*both, discount, *shape, pattern.column_rows, self._entries, self._diagonal)

    def solve(self, right: Floats, trans: str = "N") -> Floats:
        """As SuperLU's: `right` is a vector or a table, and "T" solves the transposed system."""
        pattern, table = self._pattern, right.reshape(len(right), -1)
        solution = np.empty(table.shape)
        for first in range(0, table.shape[1], LANES):
            block, lanes = table[:, first : first + LANES], np.zeros((len(table), LANES))
            lanes[:, : block.shape[1]] = block.take(pattern.order, axis=0)
            _substitute(
                pattern.column_start,
                pattern.column_rows,
                self._entries,
                self._diagonal,
                lanes.ravel(),
                int(trans == "T"),
            )
            solution[:, first : first + LANES] = lanes.take(pattern.place, axis=0)[:, : block.shape[1]]
        return solution.reshape(right.shape)


@compiled
def _row_patterns(indptr: Indices, indices: Indices, place: Indices, order: Indices) -> tuple[Indices, Indices]:
    """The columns of each row of L, each before its ancestors in the elimination tree."""
    size = len(order)
    parent, seen, stack = np.full(size, -1), np.full(size, -1), np.empty(size, np.uint32)
    start, columns = np.zeros(size + 1, np.int64), np.empty(8 * size, np.uint32)
    for row in range(size):
        seen[row], top = row, size
        for entry in range(indptr[order[row]], indptr[order[row] + 1]):
            column, length = np.int64(place[indices[entry]]), 0
            while column < row and seen[column] != row:
                stack[length], seen[column], length = column, row, length + 1
                if parent[column] < 0:
                    parent[column] = row
                column = parent[column]
            for step in range(length - 1, -1, -1):
                top -= 1
                stack[top] = stack[step]
        start[row + 1] = start[row] + size - top
        if start[row + 1] > len(columns):
            columns = np.concatenate((columns, columns))
        for step in range(size - top):
            columns[start[row] + step] = stack[top + step]
    return start, columns[: start[size]]


@compiled
def _factorise(
    indptr: Indices,
    indices: Indices,
    data: Floats,
    back_indptr: Indices,
    back_indices: Indices,
    back_data: Floats,
    discount: float,
    place: Indices,
    order: Indices,
    row_start: Indices,
    row_columns: Indices,
    column_start: Indices,
    column_rows: Indices,
    entries: Floats,
    diagonal: Floats,
) -> None:
    """`entries` holds L[i, j] and U[j, i] side by side, and `work` the same for the row and column in hand."""
    work, filled = np.zeros(2 * len(order)), column_start[:-1].copy()
    one, two = np.uint64(1), np.uint64(2)
    for row in range(len(order)):
        state, pivot = order[row], 1.0
        for entry in range(indptr[state], indptr[state + 1]):
            if place[indices[entry]] < row:
                work[two * place[indices[entry]]] -= discount * data[entry]
            elif indices[entry] == state:
                pivot -= discount * data[entry]
        for entry in range(back_indptr[state], back_indptr[state + 1]):
            if place[back_indices[entry]] < row:
                work[two * place[back_indices[entry]] + one] -= discount * back_data[entry]
        for step in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
            column = row_columns[step]
            lower, upper, end = work[two * column], work[two * column + one], np.uint64(filled[column])
            work[two * column] = work[two * column + one] = 0.0
            for entry in range(np.uint64(column_start[column]), end):
                at = two * column_rows[entry]
                across, down = (
                    work[at] - lower * entries[two * entry + one],
                    work[at + one] - upper * entries[two * entry],
                )
                work[at], work[at + one] = across, down
            lower *= diagonal[column]
            entries[two * end], entries[two * end + one], column_rows[end] = lower, upper * diagonal[column], row
            pivot -= lower * upper
            filled[column] += 1
        diagonal[row] = 1.0 / pivot


@compiled
def _substitute(
    start: Indices, rows: Indices, entries: Floats, diagonal: Floats, x: Floats, transposed: int
) -> None:
    """Solve in place, for four right-hand sides laid out as (S·4,)."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    first, second = np.uint64(transposed), np.uint64(1 - transposed)
    for column in range(len(diagonal)):
        here = np.uint64(column) * four
        x0, x1, x2, x3 = x[here], x[here + one], x[here + two], x[here + three]
        for entry in range(np.uint64(start[column]), np.uint64(start[column + 1])):
            factor, at = entries[two * entry + first], four * rows[entry]
            x[at] -= factor * x0
            x[at + one] -= factor * x1
            x[at + two] -= factor * x2
            x[at + three] -= factor * x3
    for column in range(len(diagonal) - 1, -1, -1):
        here, scale = np.uint64(column) * four, diagonal[column]
        x0, x1, x2, x3 = x[here] * scale, x[here + one] * scale, x[here + two] * scale, x[here + three] * scale
        for entry in range(np.uint64(start[column]), np.uint64(start[column + 1])):
            factor, at = entries[two * entry + second], four * rows[entry]
            x0 -= factor * x[at]
            x1 -= factor * x[at + one]
            x2 -= factor * x[at + two]
            x3 -= factor * x[at + three]
        x[here], x[here + one], x[here + two], x[here + three] = x0, x1, x2, x3
