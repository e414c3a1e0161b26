"""The conservative stochastic primal-dual algorithm (Bai et al. 2022), after the authors' code. It is model-free.

It seeks the normalised occupancy q that maximises ⟨q, r⟩ subject to ⟨q, g⟩ ≥ κ, where g = c − (1 − γ)b. From q
uniform, multipliers u = 0 and values v = 0, each step makes one query:

    z = (1 − δ) q + δ · uniform;   draw (s, a) ~ z,  s′ ~ P(·|s, a),  s₀ ~ ρ;   w = q(s, a)/z(s, a)
    Z = r(s, a) + γ v(s′) − v(s) + u·g(s, a)
    u ← u − α (w g(s, a) − κ),                         projected on u ≥ 0, ‖u‖₁ ≤ 4/φ
    v ← v − α ((1 − γ) e_{s₀} + w (γ e_{s′} − e_s)),     clipped to ±2(h + 2h/φ)
    q(s, a) ← q(s, a) · exp(β (Z − M)/z(s, a)),        and q is normalised

φ is the Slater constant of g. It returns the policy of the mean of q. The code names both radii but does not
project on them, and takes Z after u and v have moved; here Z comes first, so that it does not depend on s′ twice.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np

from primal_dual import Iterate, Simulator, learner
from primal_dual.toolkit import Floats, Ints, compiled, nonnegative, positive, real, share

_KEPT_DRAWS = 2000
_LARGEST_EXPONENT = 300.0  # with _LEAST_OCCUPANCY, it keeps q from overflowing, or from sticking at 0
_LEAST_OCCUPANCY = 1e-150


class CspdaConstants(NamedTuple):
    alpha: float
    beta: float
    M: float
    kappa: float
    exploration: float  # δ
    u_radius: float
    v_radius: float


class Knowns(NamedTuple):
    """For the pairs that exist."""

    state: Ints
    action: Ints
    r: Floats
    g: Floats  # (pairs, d)
    start: Floats  # (S,): ρ, summed up to each state
    gamma: float


class Variables(NamedTuple):
    q: Floats
    u: Floats
    v: Floats
    summed_q: Floats


@dataclass(frozen=True, eq=False)
class Draws:
    """What the claims read: (s, a, s′, s₀) for each of the first steps."""

    rows: Ints


@learner(
    "cspda",
    criterion="discounted",
    unit_scale=True,
    output="last",
    yields="batches",
    ranges={"alpha": (1e-5, 0.1), "beta": (1e-6, 0.01)},
    rates={"gap": -0.5},
)
def cspda(
    simulator: Simulator,
    rng: np.random.Generator,
    *,
    T: int = 1_000_000,
    constants: Literal["practical", "theory"] = "practical",
    alpha: Annotated[float | None, positive] = None,
    beta: Annotated[float | None, positive] = None,
    M: Annotated[float | None, real] = None,
    kappa: Annotated[float | None, nonnegative] = None,
    exploration: Annotated[float | None, share] = None,
    zeta: Annotated[float | None, positive] = None,
) -> Iterator[Iterate]:
    task = simulator.task
    given = {"alpha": alpha, "beta": beta, "M": M, "kappa": kappa, "exploration": exploration}
    defaults = _defaults(simulator, constants, T, zeta)
    chosen = defaults._replace(**{name: value for name, value in given.items() if value is not None})
    simulator.report(**chosen._asdict())
    state, action = np.nonzero(task.available)
    payoffs = task.payoffs[:, state, action]
    g = np.ascontiguousarray(payoffs[1:].T - task.limits / task.mass)
    knowns = Knowns(state.copy(), action.copy(), payoffs[0].copy(), g, task.initial.cumsum(), task.discount)
    uniform = np.full(len(state), 1 / len(state))
    variables = Variables(uniform, np.zeros(len(task.limits)), np.zeros(len(task.states)), np.zeros(len(state)))
    draws = np.zeros((min(T, _KEPT_DRAWS), 4), np.int64)
    simulator.keep(Draws(draws))
    supply = simulator.supply(rng.spawn(1)[0])
    done = 0
    for length in simulator.batches:
        for pair in _steps(length, chosen, knowns, variables, supply.states, supply.left, draws[done:], rng):
            supply.refill(state[pair], action[pair])
        supply.settle()
        done += length
        occupancy = np.zeros(task.shape)
        occupancy[state, action] = variables.summed_q
        yield occupancy / occupancy.sum(axis=1, keepdims=True), variables.u


@compiled
def _steps(
    length: int,
    constants: CspdaConstants,
    knowns: Knowns,
    variables: Variables,
    next_states: Ints,
    left: Ints,
    draws: Ints,
    rng: np.random.Generator,
) -> Iterator[int]:
    """Moves `variables` on by `length` steps. It yields each pair whose next states have run out."""
    alpha, beta, M, kappa, exploration, u_radius, v_radius = constants
    state, action, r, g, start, gamma = knowns
    q, u, v, summed_q = variables
    pairs = len(q)
    for t in range(length):
        uniform_draw = rng.random()
        for pair in range(pairs):
            z = (1 - exploration) * q[pair] + exploration / pairs
            uniform_draw -= z
            if uniform_draw < 0:
                break
        s = state[pair]
        a = action[pair]
        if left[s, a] == 0:
            yield pair
        left[s, a] -= 1
        s_next = next_states[s, a, left[s, a]]
        s_start = np.searchsorted(start, rng.random() * start[-1], "right")
        if t < len(draws):
            draws[t] = s, a, s_next, s_start

        w = q[pair] / z
        Z = r[pair] + gamma * v[s_next] - v[s]
        for i in range(len(u)):
            Z += u[i] * g[pair, i]
            u[i] = max(u[i] - alpha * (w * g[pair, i] - kappa), 0.0)
        if u.sum() > u_radius:
            shift = ((np.sort(u)[::-1].cumsum() - u_radius) / np.arange(1, len(u) + 1)).max()
            u[:] = np.maximum(u - shift, 0.0)
        v[s_start] -= alpha * (1 - gamma)
        v[s_next] -= alpha * w * gamma
        v[s] += alpha * w
        for moved in (s_start, s_next, s):
            v[moved] = min(max(v[moved], -v_radius), v_radius)
        for each in range(pairs):
            summed_q[each] += q[each]
        q[pair] *= math.exp(min(max(beta * (Z - M) / z, -_LARGEST_EXPONENT), _LARGEST_EXPONENT))
        scale = 1 / q.sum()
        for each in range(pairs):
            q[each] = max(q[each] * scale, _LEAST_OCCUPANCY)


def _defaults(simulator: Simulator, name: str, T: int, zeta: float | None) -> CspdaConstants:
    """`theory` has the formulas of the authors' code, with its c = 0.01 in κ."""
    task = simulator.task
    h = task.mass
    S = len(task.states)
    d = max(len(task.limits), 1)
    pairs = int(task.available.sum())
    entropy = math.log(max(pairs, 2))
    phi = min(float(simulator.unit_slater(zeta)) / h, 1.0)
    radii = 4 / phi, 2 * (h + 2 * h / phi)
    if name == "theory":
        alpha = h * math.sqrt(S / (T * d)) / phi
        beta = phi / h * math.sqrt(entropy / (T * pairs))
        kappa = 0.02 * h * math.sqrt(d * pairs * entropy / T)
        return CspdaConstants(alpha, beta, 4 * (1 / phi + h + 2 * h / phi), kappa, 0.01, *radii)
    return CspdaConstants(math.sqrt(S / T), 3 * math.sqrt(entropy / (T * pairs)), 0.5, 0.0, 0.1, *radii)
