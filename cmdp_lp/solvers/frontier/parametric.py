"""The parametric simplex method: every vertex that is optimal for objective + μ·signal, as μ rises from 0.

The signal is the problem's last payoff, and the other limits are held. A basis is a deterministic policy π, and
one more pair for each limit that binds. With the advantages A of each payoff under π, an occupancy that spends z_p
on each other pair p has the totals

    V(π) + Σ_p z_p·A(p).

So a pivot needs only π's values, and its ratio test only the few states that mix actions. A limit is first met in
the same way, by raising its own multiplier until it binds. Like every method, this one only proposes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmdp_lp.linalg.switching import SwitchingPolicy
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Problem
from cmdp_lp.solvers.candidate import MethodFailedError

_NOISE = 256 * EPS  # relative to the terms of a difference
_LEAST_PIVOT = 1e-9  # in the same way
_PIVOTS = 20  # for each pair; more means that rounding leads in circles
_HEAD_START = 1 - 1e-6  # the share of each multiplier that is known in advance


@dataclass(frozen=True, eq=False)
class Vertex:
    basis: "Basis"
    weights: Floats  # (1, λ, μ), with the greatest μ for which it is optimal, or for the last vertex the least

    @property
    def potential(self) -> Floats:
        potential: Floats = self.basis.base.values @ self.weights
        return potential


def vertices(planner: Planner, multipliers: Floats) -> Iterator[Vertex]:
    """In the order of rising μ; many may have the same totals. `multipliers` are the other limits' at μ = 0."""
    signal = len(multipliers) + 1
    basis = _feasible(planner, np.array([1.0, *(_HEAD_START * multipliers), 0.0]))
    objective = np.identity(signal + 1)[0]
    # A head start changes nothing if its limits bind, since their totals are then constants.
    if not set(1 + multipliers.nonzero()[0]) <= set(basis.binding):
        basis = _feasible(planner, objective)
    yield from _walk(basis, objective, signal)


def _feasible(planner: Planner, objective: Floats) -> "Basis":
    """The optimum of the payoffs so weighted, within all limits but the last."""
    problem = planner.problem
    best = SwitchingPolicy.of(planner.chains, planner.optimise(objective).choice)
    limits = np.append(np.nan, problem.limits + _inset(problem, best.values))
    limits[-1] = np.inf
    basis = Basis(best, limits, [], [])
    for rising in range(1, len(limits) - 1):
        for vertex in _walk(basis, objective, rising):
            basis = vertex.basis
            if rising in basis.binding or basis.totals[rising] >= limits[rising]:
                break
        else:
            raise MethodFailedError("the limits leave no room")
    return basis


def _walk(basis: "Basis", objective: Floats, rising: int) -> Iterator[Vertex]:
    """It ends where payoff `rising` can rise no more, or has reached its limit."""
    price = 0.0
    for _ in range(_PIVOTS * basis.base.problem.pair_count):
        weights = basis.weights(objective, rising)
        entering = None if rising in basis.binding else basis.entering(weights, rising)
        price = max(price, entering.price) if entering else price
        yield Vertex(basis, weights[0] + price * weights[1])
        if entering is None:
            return
        basis = basis.pivoted(entering, rising)
    raise MethodFailedError("the pivots did not end")


def _inset(problem: Problem, values: Floats) -> Floats:
    """Aiming this far inside the limits lets a vertex prove its own feasibility, in spite of rounding."""
    cancels = (problem.payoffs.min(axis=0) < 0) & (problem.payoffs.max(axis=0) > 0)
    sizes = np.abs(problem.limits) + (cancels * np.abs(values).max(axis=0))[1:]
    inset: Floats = min(64 * EPS * (4 + problem.duration), 3e-11) * sizes
    return inset


@dataclass(frozen=True)
class _Entering:
    """A pair that comes into use, or else a limit that ceases to bind."""

    price: float  # the μ from which that pays
    pair: int | None = None
    limit: int | None = None


@dataclass(frozen=True, eq=False)
class _Mixing:
    """The states in which some pairs other than π's lie."""

    states: list[int]
    visits_to: Floats  # (S, states): under π, from every state
    own: Floats  # (states,): the visits to π's own pair there, at z = 0
    displaced: Floats  # (states, pairs): how those fall with z

    @classmethod
    def of(cls, base: SwitchingPolicy, pairs: list[int]) -> "_Mixing":
        places = base.problem.pair_state[pairs].tolist()
        states = list(dict.fromkeys(places))
        visits = base.visits_to(states)
        displaced = [visits[state] - base.ahead(pair, visits) for state, pair in zip(places, pairs)]
        return cls(states, visits, base.problem.start @ visits, np.array(displaced).T)


class Basis:
    """Limits are numbered as the payoffs are, from 1."""

    def __init__(self, base: SwitchingPolicy, limits: Floats, extra: list[int], binding: list[int]) -> None:
        self.base = base
        self.binding = binding
        self._limits = limits
        self._extra = extra
        self._gains = base.advantages.take(extra, axis=0)
        try:
            self._inverse = np.linalg.inv(self._gains.take(binding, axis=1))
        except np.linalg.LinAlgError:
            raise MethodFailedError("the basis is singular") from None
        self._amounts = (limits - base.totals).take(binding) @ self._inverse  # z, of the extra pairs
        self.totals: Floats = base.totals + self._amounts @ self._gains

    def weights(self, objective: Floats, rising: int) -> Floats:
        """(2, 1 + d): each payoff's weight at μ = 0, and its rate in μ. They tie the extra pairs with π."""
        weights = np.array([objective, np.arange(len(objective)) == rising])
        weights[:, self.binding] -= weights @ (self._inverse @ self._gains).T
        return weights

    def entering(self, weights: Floats, rising: int) -> _Entering | None:
        problem = self.base.problem
        advantages = self.base.advantages
        rates = advantages @ weights[1]
        rates[self._extra] = 0.0
        sizes = np.abs(self.base.values) @ np.abs(weights[1])
        pairs = (rates > problem.per_pair(_NOISE * (sizes + sizes.mean()))).nonzero()[0]
        options = []
        if len(pairs):
            prices = -(advantages.take(pairs, axis=0) @ weights[0]) / rates.take(pairs)
            first = prices.argmin()
            options.append(_Entering(prices[first], pair=int(pairs[first])))
        for limit in self.binding:
            multiplier, rate = weights[:, limit].tolist()
            if rate * problem.scales[limit] < -_NOISE * problem.scales[rising]:
                options.append(_Entering(-multiplier / rate, limit=limit))
        return min(options, key=lambda option: option.price, default=None)

    def pivoted(self, entering: _Entering, rising: int) -> "Basis":
        """Move until a pair falls out of use, a limit before `rising` binds, or `rising` reaches its own."""
        base = self.base
        pairs, amounts, direction = self._edge(entering)
        binding = [limit for limit in self.binding if limit != entering.limit]
        slack = [limit for limit in range(1, rising + 1) if limit not in binding]
        sides = np.append(np.ones(len(slack) - 1), -1.0)  # `rising` comes to its limit from below
        mixing = _Mixing.of(base, pairs)
        gains = base.advantages.take(pairs, axis=0).take(slack, axis=1)
        # Each row is a quantity that must stay at 0 or more: its level at z = 0, and its rates in z.
        levels = np.concatenate([np.zeros(len(pairs)), mixing.own, sides * (base.totals - self._limits)[slack]])
        rates = np.concatenate([np.identity(len(pairs)), -mixing.displaced, (sides * gains).T])
        leaving = _first_to_vanish(levels + rates @ amounts, rates, direction)
        if leaving < len(pairs):
            del pairs[leaving]
        elif (place := leaving - len(pairs)) < len(mixing.states):
            state = mixing.states[place]
            replacement = next(pair for pair in pairs[::-1] if base.problem.pair_state[pair] == state)
            pairs.remove(replacement)
            base = base.switched(replacement, mixing.visits_to[:, place])
        else:
            binding.append(slack[place - len(mixing.states)])
        return Basis(base, self._limits, pairs, binding)

    def _edge(self, entering: _Entering) -> tuple[list[int], Floats, Floats]:
        """The pairs beside π's along it, their visits now, and the direction in which those move."""
        if entering.pair is None:
            assert entering.limit is not None
            return [*self._extra], self._amounts, self._inverse[self.binding.index(entering.limit)]
        direction = -self.base.advantages[entering.pair].take(self.binding) @ self._inverse
        return [*self._extra, entering.pair], np.array([*self._amounts, 0.0]), np.array([*direction, 1.0])

    def stationary(self) -> tuple[Floats, Floats]:
        """The policy of this vertex, and a guess at its (S, 1 + d) values."""
        base = self.base
        problem = base.problem
        policy = problem.playing(base.choice)
        if not self._extra:
            return policy, base.values
        mixing = _Mixing.of(base, self._extra)
        member = np.equal.outer(mixing.states, problem.pair_state[self._extra])
        own = np.maximum(mixing.own - mixing.displaced @ self._amounts, 0.0)
        amounts = member * np.maximum(self._amounts, 0.0)
        visits = own + amounts.sum(axis=1)
        shares = amounts / np.where(visits > 0, visits, 1.0)[:, None]  # (states, pairs)
        policy[self._extra] = shares.sum(axis=0)
        policy[base.choice[mixing.states]] = np.where(visits > 0, own, 1.0) / np.where(visits > 0, visits, 1.0)
        # It differs from π in those states alone, so its values differ by columns of N (Woodbury).
        system = np.diag(policy[base.choice[mixing.states]]) + shares @ mixing.displaced.T
        changes = np.linalg.lstsq(system, shares @ self._gains)[0]
        return policy, base.values + mixing.visits_to @ changes


def _first_to_vanish(levels: Floats, rates: Floats, direction: Floats) -> int:
    speeds = rates @ direction
    falling = (speeds < -_LEAST_PIVOT * (np.abs(rates) @ np.abs(direction))).nonzero()[0]
    times = np.maximum(levels[falling], 0.0) / -speeds[falling]
    if not times.min(initial=np.inf) < np.inf:
        raise MethodFailedError("an edge has no end")
    return int(falling[times.argmin()])
