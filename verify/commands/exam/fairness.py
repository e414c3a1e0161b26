"""A solver is blamed only on a model that floating point can be expected to get right."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse

from cmdp_lp import Optimum, solve
from cmdp_lp.model.policy_arrays import as_mixture
from cmdp_lp.numbers.arrays import Floats
from verify.commands.exam.oracle import Oracle
from verify.commands.exam.questions import Question

_ROOM = 10  # a limit must be met, or missed, by this many times its rounding
_SPARE = 0.1  # the share of an allowance that the textbook solvers may use


def is_fair(question: Question, oracle: Oracle, needs_room: bool) -> bool:
    """`oracle` is the question's own. The suite's models need no room, since their numbers are exact."""
    plain = replace(question, criterion="sum")
    in_floats = oracle if question.criterion == "sum" and oracle.epsilon is None else Oracle(plain.model())
    if needs_room and not _has_room(plain, in_floats, oracle.epsilon):
        return False
    return question.horizon is not None or _is_well_conditioned(in_floats)  # a short horizon magnifies no error


def _has_room(question: Question, oracle: Oracle, epsilon: float | None) -> bool:
    """Whether the model stays feasible, or infeasible, when its limits move a little.

    A budget of 0 on a cost is exact in floating point, so it needs no room.
    """
    room = np.maximum(_ROOM * oracle.rounding[1:], epsilon or 0.0)
    is_feasible = isinstance(oracle.answer, Optimum)
    is_prohibition = (question.limits == 0) & (question.signals[1:] <= 0).all(axis=(1, 2))
    limits = question.limits + (room * ~is_prohibition if is_feasible else -room)
    return isinstance(solve(replace(question, limits=limits).model()), Optimum) == is_feasible


def _is_well_conditioned(oracle: Oracle) -> bool:
    """Whether a simplex and an interior-point method both solve the textbook LP well, with no signal rescaled."""
    P, r, c, b, rho, gamma = oracle.model.to_arrays()
    exists = P.sum(axis=2) > 0
    flow = np.identity(len(P))[:, exists.nonzero()[0]] - gamma * P[exists].T
    for method, scale in product((_simplex, _interior_point), (1, 1 - gamma)):  # visits, or shares of the time
        solution = method(r[exists], flow, scale * rho, c[:, exists], scale * b)
        if (solution is not None) != isinstance(oracle.answer, Optimum):
            return False
        if solution is not None:
            visits = np.zeros(r.shape)
            visits[exists] = np.maximum(solution, 0) + 1e-100
            policy = as_mixture(oracle.model, visits / visits.sum(axis=1, keepdims=True))
            if oracle.severities(policy).max() > _SPARE:
                return False
    return True


def _simplex(r: Floats, flow: Floats, rho: Floats, c: Floats, b: Floats) -> Floats | None:
    from scipy.optimize import linprog

    found = linprog(-r, -c, -b, flow, rho)
    return np.asarray(found.x) if found.success else None


def _interior_point(r: Floats, flow: Floats, rho: Floats, c: Floats, b: Floats) -> Floats | None:
    import clarabel  # type: ignore[import-untyped]

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    rows = sparse.csc_matrix(np.vstack([flow, -np.identity(len(r)), -c]))
    bounds = np.concatenate([rho, np.zeros(len(r)), -b])
    cones = [clarabel.ZeroConeT(len(rho)), clarabel.NonnegativeConeT(len(r) + len(b))]
    found = clarabel.DefaultSolver(sparse.csc_matrix((len(r), len(r))), -r, rows, bounds, cones, settings).solve()
    return np.array(found.x) if str(found.status) == "Solved" else None
