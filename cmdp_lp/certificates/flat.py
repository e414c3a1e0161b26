"""The judge of every solver: bounds computed from the original data, in a few plain lines.

Solvers and linear algebra only supply guesses here. Each bound holds whatever the guess, because it is built from
the guess's residual, with an allowance for rounding in the data and in these sums.

    a policy's values:  |V − ρ·w| ≤ duration · max |x_π + γ P_π w − w|                     for any w
    or from its visits: |V − u·x_π| ≤ |ρ + γ u P_π − u| · (I − γ P_π)⁻¹ · |x_π|              for any u
    weak duality:       max_π V_x ≤ ρ·v + duration · max(x + γ P v − v, 0)                 for any v

Where that is too coarse, as with rare failures, the residual is treated as a signal and bounded in the same way.
Over a long duration rounding adds up, so there residuals are summed from the differences between values.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy import sparse

from cmdp_lp.linalg.chains import AnyChain, Chain, Chains
from cmdp_lp.numbers.arrays import EPS, Floats, Ints, Sparse, by_column
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Layout, Problem
from cmdp_lp.progress import checkpoint

_NEAR = 1e6  # times its rounding: a residual that a slow enough policy could still make up for
_FINE = 1e-11  # a relative error above this is worth a second solve
TINY = 1e-300  # covers underflow, by which a far-off payoff would seem to be worth exactly 0
_FEW = 5000  # non-zeros below which picking a policy's rows costs more than it saves
LONG = 300  # a duration
_SHARP = 2e-13  # as _FINE, over a long duration: a high price may multiply the error
_ROUGH = 0.4  # steps; a duration that is up to 1/(1 − this) too long does no harm
_BLOCK = 100_000  # entries that are worked on together, which stay in the cache
DEPTH = 16  # residuals of residuals; each gains about 13 digits


@dataclass(frozen=True, eq=False)
class Values:
    """Of each payoff column under one policy."""

    totals: Floats
    errors: Floats
    sizes: Floats  # the value of |payoff|, against which errors are relative


class Bounds(Protocol):
    """The two bounds, for one problem."""

    @property
    def problem(self) -> Layout: ...
    def policy_values(self, policy: Floats, guess: Floats | None = None) -> Values: ...
    def upper_bound(self, weights: Floats, potential: Floats, wanted: float = np.inf) -> float: ...


class ChainBounds:
    def __init__(self, chains: Chains) -> None:
        self.problem = chains.problem
        self._chains = chains

    def policy_values(self, policy: Floats, guess: Floats | None = None) -> Values:
        return policy_values(self._chains, policy, guess)

    def upper_bound(self, weights: Floats, potential: Floats, wanted: float = np.inf) -> float:
        return upper_bound(self.problem, weights, potential, wanted)


def _residuals(
    problem: Problem, kernel: Sparse, states: Ints, payoffs: Floats, magnitude: Floats, values: Floats, terms: int
) -> tuple[Floats, Floats]:
    """payoffs + γ·kernel·values − values[states], and a bound on its rounding error, with that of the data.

    `magnitude` bounds the terms that made `payoffs`, and `terms` counts those summed besides the kernel's.
    """
    if problem.stochastic:
        # Each true row sums to 1, so a part common to all values need not pass through P and gather its errors.
        level = np.minimum(np.maximum(by_column(np.minimum, values), 0.0), by_column(np.maximum, values))
        leak = level / problem.duration
        values = values - level
        payoffs = payoffs - leak
        magnitude = magnitude + np.abs(leak)
    here = values.take(states, axis=0)
    residuals = payoffs + problem.discount * (kernel @ values) - here
    magnitude = magnitude + problem.discount * (problem.unsigned(kernel) @ np.abs(values)) + np.abs(here)
    # A stored row may miss 1 by EPS an entry; measuring that, and the product here, cost half as much each.
    rounding = EPS * (2 * (kernel.indptr[1:] - kernel.indptr[:-1]) + (terms + 3))
    return residuals, (magnitude.T * rounding).T


def _sharp_residuals(
    problem: Problem, pairs: Ints, payoffs: Floats, magnitude: Floats, values: Floats, terms: int
) -> tuple[Floats, Floats] | None:
    """The same, as payoffs − leak·v(s) + γ Σ P(s′|s, a)·(v(s′) − v(s)), where the leaks are known.

    No term is as large as the values, and so neither is the rounding.
    """
    if (leaks := problem.leaks(pairs)) is None:
        return None
    rows, reset = problem.moves_and_reset(pairs, values)
    payoffs = payoffs + reset
    magnitude = magnitude + np.abs(reset)
    lengths = np.diff(rows.indptr)
    states = problem.pair_state[pairs]
    sources = np.repeat(states, lengths)
    entries = np.arange(rows.nnz, dtype=rows.indptr.dtype)
    adding = sparse.csr_array((problem.discount * rows.data, entries, rows.indptr), (len(pairs), rows.nnz))
    leaked = leaks[:, None] * values.take(states, axis=0)
    residuals = payoffs - leaked
    magnitude += np.abs(leaked)
    width = max(_BLOCK // (rows.nnz + 1), 1)
    for block in (np.s_[:, first : first + width] for first in range(0, values.shape[1], width)):
        some = np.ascontiguousarray(values[block])
        rises = some.take(rows.indices, axis=0) - some.take(sources, axis=0)
        residuals[block] += adding @ rises
        magnitude[block] += adding @ np.abs(rises)
    if problem.exits is not None:
        lengths = np.where(leaks > 0, problem.exits.terms, lengths)
    return residuals, EPS * (2 * lengths + (terms + 4))[:, None] * magnitude


def from_start(problem: Layout, values: Floats) -> tuple[Floats, Floats]:
    """ρ·values and its rounding error. NumPy sums a contiguous row pairwise, so the error grows as log S."""
    terms = np.ascontiguousarray(values.T) * problem.start
    return terms.sum(axis=-1), EPS * (min(len(problem.start), 40) + 3) * np.abs(terms).sum(axis=-1)


def policy_values(chains: Chains, policy: Floats, guess: Floats | None = None) -> Values:
    """`policy` gives each pair a probability. A `guess` at its values in each state only saves time."""
    problem = chains.problem
    chain = chains.of(policy)
    if problem.has_sparse_limits:
        values = values_from_visits(problem, chain, policy)
        distances = np.append(np.inf, np.abs(values.totals[1:] - problem.limits))
        if (values.errors <= np.minimum(_FINE * values.sizes, distances / 1.5)).all():
            return values
    return chain_values(problem, chain, policy, guess)


class FlowBalance:
    """The flow equations of one policy, which gives the rows of `kernel`, in `states`, their `chances`."""

    def __init__(self, kernel: Sparse, states: Ints, chances: Floats, discount: float) -> None:
        self._backwards = kernel.T
        self._states = states
        self._chances = chances
        self._discount = discount
        # As in `_residuals`.
        self._rounding_out = EPS * (2 * np.diff(kernel.indptr) + 2 * np.bincount(states)[states] + 3)
        self._rounding_in = EPS * (np.bincount(kernel.indices, minlength=kernel.shape[1]) / 2 + 2)

    def flows(self, visits: Floats) -> Floats:
        return np.asarray(visits[self._states] * self._chances)

    def arriving(self, start: Floats, visits: Floats) -> tuple[Floats, Floats]:
        """start + γ·visits·P_π, for visits of 0 or more; and a bound on its rounding, with that of the data."""
        flows = self.flows(visits)
        arriving = start + self._discount * (self._backwards @ flows)
        return arriving, self._backwards @ (self._rounding_out * flows) + self._rounding_in * arriving


def values_from_visits(problem: Problem, chain: AnyChain, policy: Floats) -> Values:
    """Two solves, however many limits there are: for the visits, and for a bound on the error of each."""
    reached = chain.reached()
    pairs = np.flatnonzero((policy > 0) & reached[problem.pair_state])
    states = problem.pair_state[pairs]
    balance = FlowBalance(problem.kernel[pairs], states, policy[pairs], problem.discount)

    def flows_and_residual(start: Floats, visits: Floats) -> tuple[Floats, Floats]:
        visits = visits * reached
        arriving, noise = balance.arriving(start, visits)
        return balance.flows(visits), np.abs(arriving - visits) * (1 + EPS) + noise

    flows, residual = flows_and_residual(problem.start, chain.visits())
    flow_errors, residual = flows_and_residual(residual, chain.visits_from(residual))
    return values_of_flows(problem, pairs, flows, flow_errors, problem.duration * (residual.sum() + TINY))


def values_of_flows(
    problem: Problem, pairs: Ints, flows: Floats, flow_errors: Floats, tail: float = 0.0
) -> Values:
    """The true flows of `pairs` differ from `flows` by `flow_errors` at most, and by `tail` more in all."""
    paid = sparse.csc_array(problem.compact_payoffs[pairs])
    terms = paid.data * flows[paid.indices]
    columns = [slice(*ends) for ends in pairwise(paid.indptr)]
    totals = np.array([terms[column].sum() for column in columns])  # pairwise, as in `from_start`
    magnitudes = abs(paid).T
    sizes = magnitudes @ flows
    tails = (tail * problem.scales + TINY * problem.duration) * (np.diff(paid.indptr) > 0)
    errors = magnitudes @ flow_errors + 90 * EPS * sizes + tails
    return Values(totals, errors * (1 + EPS * len(pairs)), sizes)


def chain_values(
    problem: Problem, chain: Chain, policy: Floats, guess: Floats | None = None, floor: Floats | float = 0.0
) -> Values:
    """`problem.duration` need hold only for this policy. For the precision, no size counts as below `floor`."""
    reached = chain.reached()
    pairs = (policy > 0).nonzero()[0] if problem.kernel.nnz > _FEW else np.arange(len(policy))
    kernel = problem.kernel[pairs] if len(pairs) < len(policy) else problem.kernel
    states = problem.pair_state[pairs]
    first = pairs.searchsorted(problem.first_pair[:-1])
    chance = (policy[pairs] * reached[states])[:, None]
    terms = 2 * int(np.add.reduceat(chance > 0, first, dtype=int).max())
    stand_in = np.where(reached, np.arange(problem.size), reached.argmax())  # keeps moot values out of the level

    averaging = None
    if len(pairs) * problem.payoff_count > _FEW:  # where it repays its making
        averaging = sparse.csr_array((chance[:, 0], np.arange(len(pairs)), np.append(first, len(pairs))))

    def averaged(by_pair: Floats) -> Floats:
        return np.add.reduceat(chance * by_pair, first) if averaging is None else np.asarray(averaging @ by_pair)

    def solve(payoffs: Floats, guess: Floats | None = None) -> tuple[Floats, Floats]:
        checkpoint("bounding a policy's values")
        values = chain.values(averaged(payoffs), guess).take(stand_in, axis=0)
        residuals, noise = _residuals(problem, kernel, states, payoffs, np.abs(payoffs), values, terms)
        return values, np.abs(averaged(residuals)) + averaged(noise)

    payoffs = problem.payoffs_of(pairs)
    values, residual = solve(payoffs, guess)
    totals, errors = from_start(problem, values)
    sizes = np.abs(totals)
    if ((by_column(np.minimum, payoffs) < 0) & (by_column(np.maximum, payoffs) > 0)).any():
        sizes = np.abs(problem.start @ chain.values(averaged(np.abs(payoffs))))
    tail = problem.duration * by_column(np.maximum, residual)
    found = errors
    errors = found + tail
    adds_up = (problem.duration > LONG or problem.exits) and (tail > _SHARP * np.maximum(sizes, floor)).any()
    if adds_up and (sharp := _sharp_residuals(problem, pairs, payoffs, np.abs(payoffs), values, terms)):
        signed, noise = sharp
        values, residual = solve(signed)  # by these the first values are off
        shift, rounding = from_start(problem, values)
        residual += averaged(noise)
        totals = totals + shift
        rounding += EPS * np.abs(totals)
        found = found + rounding
        tail = problem.duration * by_column(np.maximum, residual)
        errors = np.minimum(errors + np.abs(shift) + rounding, found + tail)
    for _ in range(DEPTH):
        if not (tail > _FINE * np.maximum(sizes, floor) + found).any():
            break
        values, residual = solve(residual[states])
        found = found + sum(from_start(problem, values))
        tail = problem.duration * by_column(np.maximum, residual)
        errors = np.minimum(errors, found + tail)
    underflow = TINY * problem.duration * (chance[:, 0] @ (payoffs != 0) > 0)
    return Values(totals, errors + underflow, sizes)


def mixture_values(bounds: Bounds, weights: Floats, policies: Iterable[Floats]) -> Values:
    return mixed(weights, [bounds.policy_values(policy) for policy in policies])


def guessed_values(
    problem: Problem, weights: Floats, policies: Floats, guesses: Floats, tolerance: float = _FINE
) -> Values | None:
    """`mixture_values` with no solve, from (K, S, n) `guesses` at the values. None if that misses `tolerance`."""
    count, size, signals = guesses.shape
    values = guesses.swapaxes(0, 1).reshape(size, -1)
    pairs = np.flatnonzero(policies.any(axis=0))
    kernel = problem.kernel[pairs] if len(pairs) < problem.pair_count else problem.kernel
    first = pairs.searchsorted(problem.first_pair)
    payoffs = np.tile(problem.payoffs[pairs], count)
    chances = policies.T[pairs].repeat(signals, axis=1)
    terms = 2 * int(np.diff(first).max())
    states = problem.pair_state[pairs]
    residuals, noise = _residuals(problem, kernel, states, payoffs, np.abs(payoffs), values, terms)
    adding = sparse.csr_array((np.ones(len(pairs)), np.arange(len(pairs)), first))
    missed = np.abs(adding @ (chances * residuals)) + adding @ (chances * noise)
    totals, errors = (each.reshape(count, signals) for each in from_start(problem, values))
    errors = weights @ (errors + problem.duration * missed.max(axis=0).reshape(count, signals))
    sizes = weights @ np.abs(totals)
    if not (errors <= tolerance * sizes).all():
        return None
    errors += EPS * count * sizes + TINY * problem.duration * problem.payoffs[pairs].any(axis=0)
    return Values(weights @ totals, errors, sizes)


def mixed(weights: Floats, parts: Sequence[Values]) -> Values:
    """The values of a mixture, from those of its policies."""
    totals = np.array([part.totals for part in parts])
    errors = np.array([part.errors for part in parts]) + EPS * len(weights) * np.abs(totals)
    sizes = np.array([part.sizes for part in parts])
    return Values(weights @ totals, weights @ errors, weights @ sizes)


def excess(
    problem: Problem, reward: Floats, magnitude: Floats, potential: Floats, sharply: bool = False
) -> Floats:
    """For each pair, an upper bound on reward + γ P v − v."""
    terms = problem.payoff_count
    residuals, noise = _residuals(problem, problem.kernel, problem.pair_state, reward, magnitude, potential, terms)
    bound = residuals + noise
    adds_up = problem.duration > LONG and problem.duration * noise.max() > _SHARP * abs(problem.start @ potential)
    if sharply or adds_up:
        near = (residuals > -noise * (_NEAR if sharply else 1)).nonzero()[0]
        columns = reward[near, None], magnitude[near, None], potential[:, None]
        if sharp := _sharp_residuals(problem, near, *columns, terms):
            bound[near] = np.minimum(bound[near], (sharp[0] + sharp[1])[:, 0])
    checkpoint("bounding the optimum")
    return bound


def priced(problem: Layout, weights: Floats) -> tuple[Floats, Floats, float]:
    """The weighted payoff of each pair, the size of its terms, and an upper bound on −λ·b."""
    prices = weights[1:] * problem.limits
    constant = float(EPS * (len(weights) + 1) * np.abs(prices).sum() - prices.sum())
    return problem.compact_payoffs @ weights, abs(problem.compact_payoffs) @ np.abs(weights), constant


def upper_bound(problem: Problem, weights: Floats, potential: Floats, wanted: float = np.inf) -> float:
    """A bound on weights·(V_0, V_1 − b_1, …, V_d − b_d) for every policy. It tries harder while above `wanted`."""
    reward, magnitude, found = priced(problem, weights)
    greatest = float((reward + EPS * (len(weights) + 1) * magnitude).max())
    bound = found + problem.duration * max(greatest, 0.0)  # with v = 0, which can prove an optimum of 0
    for depth in range(DEPTH):
        reward = excess(problem, reward, magnitude, potential)
        found += float(sum(from_start(problem, potential)))
        greatest = float(reward.max())
        bound = min(bound, found + problem.duration * max(greatest, 0.0))  # a NaN changes nothing
        if not bound > wanted >= found - (0.0 if depth else problem.duration * abs(greatest)):
            break
        magnitude = np.abs(reward)
        negligible = max(wanted - found, 0.0) / (8 * problem.duration)
        guessed = problem.greedy(reward)  # the policy that the potential came from
        potential = _best_values(problem, reward, negligible, guessed)
    return bound


def _best_values(problem: Problem, reward: Floats, negligible: float, first: Ints | None = None) -> Floats:
    planner = Planner(replace(problem, paid=reward[:, None], limits=np.zeros(0)), negligible)
    plan = None if first is None else planner.evaluate(first)
    return planner.optimise(np.ones(1), plan).values[:, 0]


def longest_duration(problem: Problem) -> float:
    """For discount 1: if w ≥ (1 − δ) + P w on every pair, then no policy lasts longer than w / (1 − δ)."""
    ones = np.ones(problem.pair_count)
    with np.errstate(all="ignore"):
        steps = _best_values(replace(problem, duration=1e3), ones, _ROUGH)  # the 1e3 stands in for the answer
        shortfall = float(excess(problem, ones, ones, steps).max())
    if not shortfall < 0.5:
        return np.inf  # some policy takes too long for floating point
    return float(steps.max()) / (1 - max(shortfall, 0.0)) * (1 + 4 * EPS)
