"""Chains of a small problem whose moves all go to states with nearby numbers, as on a line or a grid."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from cmdp_lp.arrays import Bools, Floats, Ints, owners
from cmdp_lp.graphs import reachable
from cmdp_lp.problem import Problem

_FEWEST_STATES = 64  # below which LU of the whole matrix takes no longer
_WIDEST = 0.4  # of the states


@dataclass(frozen=True, eq=False)
class Band:
    behind: int  # how far back a move can go
    ahead: int
    moves: Floats  # (pairs, behind + 1 + ahead): each pair's chances, from `behind` states before its own

    @classmethod
    def of(cls, problem: Problem) -> "Band | None":
        """None unless LU gains by keeping to the band."""
        kernel = problem.kernel
        if problem.size < _FEWEST_STATES or kernel.nnz > _WIDEST * problem.size * kernel.shape[0]:
            return None
        offsets = kernel.indices - problem.pair_state[owners(kernel.indptr)]
        behind = -int(offsets.min(initial=0))
        ahead = int(offsets.max(initial=0))
        if behind + ahead > _WIDEST * problem.size:
            return None
        shape = kernel.shape[0], behind + 1 + ahead
        return cls(
            behind, ahead, sparse.csr_array((kernel.data, offsets + behind, kernel.indptr), shape).toarray()
        )


class BandChain:
    def __init__(self, problem: Problem, band: Band, moves: Floats) -> None:
        """`moves` is as the band's, with a row for each state."""
        self._problem = problem
        self._band = band
        self._moves = moves
        system = np.zeros((problem.size, band.behind + 1 + 2 * band.ahead))  # LAPACK wants room for swapped rows
        np.multiply(moves, -problem.discount, out=system[:, band.ahead :])
        system[:, band.ahead + band.behind] += 1.0
        # As in DenseChain, it is the transpose that is factorised.
        self._factors, self._pivots, _ = lapack.dgbtrf(system.T, band.ahead, band.behind, overwrite_ab=True)

    @classmethod
    def of_choice(cls, problem: Problem, band: Band, choice: Ints) -> "BandChain":
        return cls(problem, band, band.moves.take(choice, axis=0))

    @classmethod
    def of(cls, problem: Problem, band: Band, policy: Floats) -> "BandChain":
        used = (policy > 0).nonzero()[0]
        states = problem.pair_state[used]
        if len(used) == problem.size and (states == np.arange(problem.size)).all():
            return cls(problem, band, policy[used, None] * band.moves.take(used, axis=0))
        return cls(problem, band, problem.averaging(policy) @ band.moves)

    def values(self, payoffs: Floats, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        return self.solve(payoffs)

    def visits(self, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        visits: Floats = np.maximum(self.solve(self._problem.start, transposed=True), 0.0)
        return visits

    def solve(self, right: Floats, transposed: bool = False) -> Floats:
        band = self._band
        solution: Floats = lapack.dgbtrs(
            self._factors, band.ahead, band.behind, right, self._pivots, trans=int(not transposed)
        )[0]
        return solution

    def reached(self) -> Bools:
        size = self._problem.size
        states, places = (self._moves > 0).nonzero()
        targets = (states + places - self._band.behind).astype(np.int32)
        first = states.searchsorted(np.arange(size + 1)).astype(np.int32)
        graph = sparse.csr_array((np.ones(len(targets)), targets, first), shape=(size, size))
        return reachable(graph, self._problem.start > 0)
