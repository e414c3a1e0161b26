"""Which linear solver serves the chains of a problem. It starts with the cheapest, and moves on when one fails.

dense        LAPACK, within a band if the problem has one
layers       backward induction, over a horizon
sweeps       Gauss–Seidel. It fails where the chain mixes slowly
components   elimination along the chain's own graph. It fails unless that is nearly acyclic or a line
narrow       sparse LU on the graph of all actions, for grids and bands
krylov       preconditioned BiCGSTAB. It fails once it has cost as much as LU would
lu           sparse LU on each component of the chain's own graph
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from cmdp_lp.numbers.arrays import Sparse
from cmdp_lp.problems.graphs import state_graph
from cmdp_lp.problems.problem import Problem

if TYPE_CHECKING:
    from cmdp_lp.linalg.patterns import Pattern

LinearSolver = Literal["dense", "layers", "sweeps", "components", "narrow", "krylov", "lu"]

# Measured on example:garnet with 5 actions: a policy's values and visits take LAPACK 2 ms at 300 states and 4 ms
# at 400, and sweeps about 3.5 ms at either. But Numba takes 0.5 s to load them, and 10 s to compile them first.
DENSE_STATES = 500
BATCHED_STATES = 150  # up to which many policies, or many steps of a learner, are solved as dense tables
ITERATION_WORK = 100  # LU's multiplications, for each entry of a chain, that cost as much as a Krylov iteration
FEWEST_ITERATIONS = 30
_DENSE_ENTRIES = 25_000_000  # of the kernel as a table: 200 MB
_LONGEST_CALL = 4000  # states, beyond which LAPACK would keep the clock waiting


@dataclass(frozen=True, eq=False)
class Structure:
    """What the rules ask of a problem, each worked out only when it is asked."""

    problem: Problem
    chain_entries: int = 0  # of the chain on which the last solver failed

    def is_small(self) -> bool:
        size = self.problem.size
        return size <= DENSE_STATES and self.problem.pair_count * size <= _DENSE_ENTRIES

    def is_layered(self) -> bool:
        return self.problem.layers is not None

    def is_discounted(self) -> bool:
        return self.problem.discount < 1

    def has_few_zeros(self) -> bool:
        pairs, size = self.problem.kernel.shape
        return bool(self.problem.kernel.nnz > pairs * size / 4 and size <= _LONGEST_CALL)

    def has_sparse_factors(self) -> bool:
        return self.pattern is not None

    @cached_property
    def band_work(self) -> float:
        """The multiplications of a band LU."""
        from cmdp_lp.linalg.patterns import band_work

        return band_work(self._graph)

    @cached_property
    def pattern(self) -> "Pattern | None":
        """Of LU, if that costs no more than a short Krylov solve, or than it does on a plane grid."""
        from cmdp_lp.linalg.patterns import pattern_of

        size = self.problem.size
        krylov_work = FEWEST_ITERATIONS * ITERATION_WORK * self.chain_entries
        plane_work = 100 * size**1.5
        affordable = max(krylov_work, plane_work)
        is_worth_ordering = self.band_work <= max(3 * affordable, 5 * size**2)
        return pattern_of(self._graph, affordable) if is_worth_ordering else None

    @cached_property
    def _graph(self) -> Sparse:
        from cmdp_lp.linalg.patterns import undirected

        return undirected(state_graph(self.problem.kernel, self.problem.first_pair))


class SolverRule(NamedTuple):
    failed: LinearSolver | None  # None at the start
    chosen: LinearSolver
    applies: Callable[[Structure], bool] = lambda _: True


RULES = (  # the first that fits is taken
    SolverRule(None, "dense", Structure.is_small),
    SolverRule(None, "layers", Structure.is_layered),
    SolverRule(None, "sweeps", Structure.is_discounted),
    SolverRule(None, "components"),
    SolverRule("sweeps", "components"),
    SolverRule("components", "dense", Structure.has_few_zeros),
    SolverRule("components", "narrow", Structure.has_sparse_factors),
    SolverRule("components", "krylov"),
    SolverRule("krylov", "lu"),
)


def solver_after(failed: LinearSolver | None, structure: Structure) -> LinearSolver:
    return next(rule.chosen for rule in RULES if rule.failed == failed and rule.applies(structure))
