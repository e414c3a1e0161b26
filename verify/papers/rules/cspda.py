"""CSPDA's rule, replayed from the draws of its first steps."""

import math
from collections.abc import Iterator

import numpy as np

from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.learners.cspda import CspdaConstants, Draws
from verify.claims.expectations import Expected
from verify.claims.rules import update_rule
from verify.claims.trace import IncompleteTraceError, Trace
from verify.papers.rules.chance import bias_p_value, least_of, plausible
from verify.papers.rules.episodes import moves_p_value, row_table, starts_p_value

_NUDGE = 1e-12  # to the step sizes, which shows how far rounding can carry the replay


@update_rule("cspda", output="last")
def cspda(trace: Trace) -> Iterator[Expected]:
    r"""Each of the first 2,000 steps draws $(s, a)$ from $z$, which mixes the occupancy $q$ with a share of the
    uniform one, and then a next state and a start. It multiplies $q(s, a)$ by $\exp(β⋅(Z - M)/z(s, a))$, where $Z$
    is the sampled advantage of $r + u⋅g$, and moves $u$ and $v$ by a projected stochastic gradient step $α$. The
    output is the policy of the mean of $q$.
    """
    run = trace.case.run
    if not isinstance(run.details, Draws) or run.iterates is None or run.iterates.times is None:
        raise IncompleteTraceError("the draws of each step")
    constants = _constants(trace)
    states, actions, next_states, starts = run.details.rows[: run.iterations].T
    model = trace.case.model
    rows = row_table(model)[states, actions]
    times = run.iterates.times[run.iterates.times <= len(rows)]
    policies, multipliers, chances = _replay(trace, constants, rows, next_states, starts, times)
    nudged = constants._replace(alpha=constants.alpha * (1 + _NUDGE), beta=constants.beta * (1 - _NUDGE))
    other_policies, other_multipliers, _ = _replay(trace, nudged, rows, next_states, starts, times)
    drift = 1000 * np.abs(np.hstack([policies - other_policies, multipliers - other_multipliers])).max(axis=1)
    slack = np.maximum.accumulate(drift)[:, None] + trace.precision
    yield trace.policies_are(policies, slack)
    yield trace.multipliers_are(multipliers, slack)
    yield Expected("queries", run.queries, trace.T)
    p_values = [moves_p_value(model.posed.steps[0].kernel[rows], next_states), starts_p_value(model, starts)]
    if slack.max() < 1e-6:  # otherwise z is no longer known
        p_values.append(bias_p_value(np.bincount(rows, minlength=len(chances)) - chances, chances, 1.0))
    yield plausible("these draws", least_of(*p_values))


def _constants(trace: Trace) -> CspdaConstants:
    h = trace.h
    T = trace.T
    S = trace.problem.size
    n = len(trace.uniform)
    d = max(trace.d, 1)
    spread = math.sqrt(math.log(max(n, 2)) / (T * n))
    phi = trace.slater() / h
    theory = trace.has_theory_constants
    return CspdaConstants(
        alpha=trace.parameter("alpha", math.sqrt(S / T) * (h / (phi * math.sqrt(d)) if theory else 1)),
        beta=trace.parameter("beta", spread * (phi / h if theory else 3)),
        M=trace.parameter("M", 4 * (h + (1 + 2 * h) / phi) if theory else 0.5),
        kappa=trace.parameter("kappa", 0.02 * h * n * math.sqrt(d) * spread if theory else 0.0),
        exploration=trace.parameter("exploration", 0.01 if theory else 0.1),
        u_radius=trace.parameter("u_radius", 4 / phi),
        v_radius=trace.parameter("v_radius", 2 * h * (1 + 2 / phi)),
    )


def _replay(
    trace: Trace, constants: CspdaConstants, rows: Ints, next_states: Ints, starts: Ints, times: Ints
) -> tuple[Floats, Floats, Floats]:
    """The policy and the multipliers after each of `times` steps, and the sum of z over all the steps."""
    problem = trace.problem
    gamma = problem.discount
    g = problem.payoffs[:, 1:] - problem.limits / trace.h
    q = np.full(len(g), 1 / len(g))
    u: Floats = np.zeros(trace.d)
    v = np.zeros(problem.size)
    total = np.zeros(len(g))
    policies = []
    multipliers = []
    for t, (row, next_state, start) in enumerate(zip(rows, next_states, starts), 1):
        total += q
        state = problem.pair_state[row]
        z = q[row] + constants.exploration * (1 / len(q) - q[row])
        weight = q[row] / z
        advantage = problem.payoffs[row, 0] + u @ g[row] + gamma * v[next_state] - v[state]
        flow = np.bincount([start, next_state, state], [1 - gamma, gamma * weight, -weight], len(v))
        v = (v - constants.alpha * flow).clip(-constants.v_radius, constants.v_radius)
        u = _within_budget(u - constants.alpha * (weight * g[row] - constants.kappa), constants.u_radius)
        q[row] *= math.exp(min(max(constants.beta * (advantage - constants.M) / z, -300), 300))
        q = np.maximum(q / q.sum(), 1e-150)
        if t in times:
            policies.append(total / trace.state_sums(total))
            multipliers.append(u)
    chances = total + constants.exploration * (len(rows) / len(q) - total)
    return np.array(policies), np.array(multipliers), chances


def _within_budget(point: Floats, budget: float) -> Floats:
    """The nearest point that is 0 or more, and sums to at most `budget`."""
    point = np.maximum(point, 0.0)
    for _ in point:
        if (excess := point.sum() - budget) > 0:
            point = np.maximum(point - excess / np.count_nonzero(point), 0.0)
    return point
