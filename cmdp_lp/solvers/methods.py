"""The methods for one form of a problem. Each is made when it is first asked for, and then stays warm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

import numpy as np

from cmdp_lp.forms.flat import FlatForm
from cmdp_lp.forms.form import Form, TableForm
from cmdp_lp.inputs import limits as size_limits
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.planning.planner import MANY_LIMITS, Planner
from cmdp_lp.problems.looping import AverageProblem, TotalProblem
from cmdp_lp.problems.problem import Problem
from cmdp_lp.progress import Deadline
from cmdp_lp.results import MethodName
from cmdp_lp.solvers.candidate import Candidate, Column, Method, MethodFailedError, StalledError, attempt
from cmdp_lp.solvers.decomposition import Decomposition
from cmdp_lp.solvers.decomposition.mixtures import among_played, decompose, mixture_with_flows, totals_of
from cmdp_lp.solvers.interior.looping import AverageInterior, GainingInterior, LoopingInterior
from cmdp_lp.solvers.interior.method import InteriorPoint
from cmdp_lp.solvers.interior.polish import fixes_multipliers, mixing_of
from cmdp_lp.solvers.iteration import ConstrainedIteration
from cmdp_lp.solvers.lp import simplex
from cmdp_lp.solvers.lp.mixing import MixingLP
from cmdp_lp.solvers.lp.occupancy import Backend, OccupancyLP
from cmdp_lp.solvers.prohibitions import restriction_of

_MANY_TIES = 50
_FAITHFUL = 1e-7  # relative
_SEVERAL = 4  # limits
_DOZENS = 24
_QUICK_STATES = 20_000


class Methods:
    """The decomposition needs only a planner, so it serves every form."""

    has_mixtures = True  # whether the optimum is a mixture of deterministic policies

    def __init__(self, form: Form, deadline: Deadline, asked: MethodName = "auto") -> None:
        self.form = form
        self._asked = asked
        self.planner, self.bounds = form.planning()
        self.problem = self.planner.problem
        self._deadline = deadline

    @cached_property
    def decomposition(self) -> Decomposition:
        return Decomposition(self.planner, self._deadline, self._has_rival)

    def _has_rival(self) -> bool:
        return False

    @property
    def suits_interior(self) -> bool:
        """Whether the decomposition has proved slower than the interior-point method, or surely would."""
        return False

    def optimum_under(self, limits: Floats) -> Candidate | None:
        """By the interior-point method."""
        raise MethodFailedError("no method was left")

    def columns_of(self, candidate: Candidate) -> list[tuple[float, Column]]:
        """A mixture of deterministic policies that does as well."""
        assert candidate.mixture
        return candidate.mixture

    def fixes_multipliers(self, candidate: Candidate) -> bool:
        """True if an optimal candidate shows at a glance that no other multipliers are optimal."""
        return candidate.unique


class TableMethods(Methods, ABC):
    """Those that need the whole problem as one table."""

    form: TableForm
    planner: Planner
    problem: Problem
    _interior: ClassVar[type[InteriorPoint]]

    def _has_rival(self) -> bool:
        return self._asked != "decomposition" and self.interior.is_affordable()

    @property
    def suits_interior(self) -> bool:
        problem = self.problem
        is_clear = self._prefers_interior and len(problem.limits) >= _DOZENS and problem.size <= _QUICK_STATES
        return self.decomposition.gave_way or (is_clear and self._has_rival())

    def named(self, name: MethodName) -> Method:
        if name == "simplex":
            return self._simplex
        if name == "iteration":
            return ConstrainedIteration(self.planner, self._deadline, self._widest)
        if name == "interior":
            return self.interior
        if name == "decomposition":
            return self.decomposition
        return self._lp(_backend(name))

    @property
    @abstractmethod
    def _prefers_interior(self) -> bool:
        """With dozens of limits."""

    @property
    @abstractmethod
    def suits_iteration(self) -> bool:
        """It soon gives up where chains mix slowly."""

    @abstractmethod
    def _lp(self, backend: Backend) -> Method: ...

    @abstractmethod
    def _parts_of(self, policy: Floats) -> list[tuple[float, Column]]: ...

    @property
    def is_tiny(self) -> bool:
        """Enough for the dense simplex."""
        return False

    def refusal(self, name: MethodName) -> str | None:
        """Why that method cannot be used, if it is asked for."""
        return None

    @cached_property
    def _simplex(self) -> Method:
        return simplex.DenseSimplex(self.planner, self._deadline, self._widest)

    @cached_property
    def interior(self) -> InteriorPoint:
        return self._interior(self.planner, self._deadline)

    @cached_property
    def without_prohibitions(self) -> "TableMethods | None":
        """For what prohibitions leave of the problem, where that helps."""
        return None

    def optimum_under(self, limits: Floats) -> Candidate | None:
        return self.interior.optimum_under(limits, "multipliers")

    def columns_of(self, candidate: Candidate) -> list[tuple[float, Column]]:
        return candidate.mixture or self._parts_of(candidate.policy)

    def fixes_multipliers(self, candidate: Candidate) -> bool:
        if candidate.unique or candidate.mixture or not len(self.problem.limits):
            return candidate.unique
        mixing = mixing_of(self.planner, candidate.policy)
        return fixes_multipliers(mixing, candidate.policy, self.problem.limits, candidate.weights[1:])

    def _widest(self, rough: bool) -> Candidate:
        if not self.decomposition.gave_way:
            with suppress(StalledError):
                return self.decomposition.max_margin(rough)
        return self.interior.max_margin(rough)


class FlatMethods(TableMethods):
    _interior = InteriorPoint

    @property
    def is_tiny(self) -> bool:
        return simplex.suits(self.problem)

    @property
    def suits_iteration(self) -> bool:
        return self.planner.may_mix_fast and not self.is_tiny and not self.suits_interior

    @property
    def _prefers_interior(self) -> bool:
        return self.problem.has_sparse_limits

    def refusal(self, name: MethodName) -> str | None:
        is_too_large = name == "simplex" and simplex.entries(self.problem) > size_limits.DENSE_ENTRIES
        return "the model is too large for it" if is_too_large else None

    def _lp(self, backend: Backend) -> Method:
        return OccupancyLP(self.problem, self._deadline, backend)

    @cached_property
    def without_prohibitions(self) -> "TableMethods | None":
        """With few limits the decomposition is quicker by itself."""
        restriction = restriction_of(self.problem) if len(self.problem.limits) >= MANY_LIMITS else None
        return None if restriction is None else FlatMethods(FlatForm(self.problem, restriction), self._deadline)

    def optimum_under(self, limits: Floats) -> Candidate | None:
        rest = self.without_prohibitions
        if rest and len(limits) - len(rest.problem.limits) >= MANY_LIMITS:
            raise MethodFailedError("easing so many prohibitions opens ways that are too rare to price")
        return super().optimum_under(limits)

    def _parts_of(self, policy: Floats) -> list[tuple[float, Column]]:
        ties = np.count_nonzero(policy) - self.problem.size
        if ties > _MANY_TIES + 10 * len(self.problem.limits):
            with attempt():
                return among_played(self.planner, policy, self._deadline)
        return decompose(self.planner, policy)


class LoopMethods(TableMethods):
    _interior = LoopingInterior

    @property
    def suits_iteration(self) -> bool:
        """With few limits the decomposition is as quick."""
        problem = self.problem
        return self.planner.may_mix_fast and len(problem.limits) >= _SEVERAL and not problem.has_sparse_limits

    @property
    def _prefers_interior(self) -> bool:
        return True

    def refusal(self, name: MethodName) -> str | None:
        is_unfit = name == "simplex" or (name == "iteration" and not self.planner.may_mix_fast)
        return "the model has policies that go on for ever" if is_unfit else None

    def _lp(self, backend: Backend) -> Method:
        return MixingLP(self.planner, self._deadline, backend)

    def _parts_of(self, policy: Floats) -> list[tuple[float, Column]]:
        problem = self.problem
        flows = self.planner.occupancy(policy)
        achieved = flows @ problem.compact_payoffs
        mixture = mixture_with_flows(self.planner, flows, np.minimum(problem.limits, achieved[1:]))
        shortfalls = np.append(achieved[0], problem.limits) - totals_of(mixture)
        if not (shortfalls <= _FAITHFUL * (flows @ abs(problem.compact_payoffs)) + 1e-100).all():
            raise MethodFailedError("no mixture of deterministic policies was found that does as well")
        return mixture


class AverageMethods(LoopMethods):
    _interior = AverageInterior


class GainingMethods(LoopMethods):
    """Where a loop gains, the optimum goes round it for a random time, as no deterministic policy can."""

    has_mixtures = False
    _interior = GainingInterior

    def __init__(self, form: Form, deadline: Deadline) -> None:
        super().__init__(form, deadline)
        self.planner.chains = Chains(self.problem, "components")  # LAPACK would lose the digits of a rare exit


def methods_for(form: TableForm, deadline: Deadline, asked: MethodName) -> TableMethods:
    kinds: dict[type[Problem], Callable[..., TableMethods]] = {
        Problem: FlatMethods,
        TotalProblem: LoopMethods,
        AverageProblem: AverageMethods,
    }
    return kinds[type(form.problem)](form, deadline, asked)


def _backend(name: MethodName) -> Backend:
    """Each library is loaded only when it is used."""
    if name == "cvxpy":
        from cmdp_lp.solvers.lp.clarabel import solve_with_clarabel

        return solve_with_clarabel
    from cmdp_lp.solvers.lp.highs import solve_with_highs

    return solve_with_highs
