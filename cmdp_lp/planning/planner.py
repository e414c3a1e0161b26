"""Policy iteration for any weighted sum of a problem's payoffs, with all payoffs evaluated together."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from cmdp_lp.linalg.chains import RESIDUAL, Chain, Chains
from cmdp_lp.linalg.methods import DENSE_STATES
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Indices, Ints, Scalars, owners
from cmdp_lp.problems.graphs import Routes, local_maxima, state_graph
from cmdp_lp.problems.problem import Layout, Problem
from cmdp_lp.progress import checkpoint

_LOOKAHEAD = 8  # value sweeps before each solve, where policy iteration alone would crawl a state at a time
_AGES = 1e5  # a duration
_CRAWL = 50  # states, for each that switches in a round that gets almost nowhere
_FIRST_SHORTCUT = 6  # the round in which one is first tried
MANY_LIMITS = 8  # from which a policy's totals come faster from its visits than from its values


@dataclass(frozen=True, eq=False)
class Plan:
    """A deterministic policy, as the pair it takes in each state, with its values."""

    choice: Ints  # (S,)
    values: Scalars  # (S, 1 + d), or none from a planner that needs only totals
    totals: Scalars  # (1 + d,): from the start


class Plans(Protocol):
    """Planning in floating point or in exact arithmetic."""

    @property
    def problem(self) -> Layout: ...
    def evaluate(self, choice: Ints, near: Plan | None = None) -> Plan: ...
    def improve(self, plan: Plan, weights: Scalars) -> tuple[Ints, float]:
        """A choice that is at least as good, and a bound on the weighted total of any policy."""
        ...


class FloatPlans(Plans, Protocol):
    def first_choice(self, weights: Floats) -> Ints:
        """One from which to start planning."""
        ...

    def blend(self, mixture: Sequence[tuple[float, Ints]], otherwise: Ints) -> Floats:
        """The policy with the occupancy of those weighted choices. Where they never go, it plays `otherwise`."""
        ...

    def potential(self, plan: Plan, weights: Floats) -> Floats:
        """The weighted value of each state, as the certificate takes it."""
        ...


def fingerprint(choice: Ints) -> bytes:
    data = choice.astype(np.int32).tobytes()
    return data if len(data) < 4096 else hashlib.sha256(data).digest()


def improvements(planner: Plans, plan: Plan, weights: Scalars) -> Iterator[tuple[Plan, float]]:
    """Policy iteration after `plan`: each next policy, with a bound on the best weighted total of any."""
    seen: set[bytes] = set()
    while True:
        choice, bound = planner.improve(plan, weights)
        if (choice == plan.choice).all() or (key := fingerprint(choice)) in seen:  # rounding can lead in circles
            return
        seen.add(key)
        plan = planner.evaluate(choice, plan)
        yield plan, bound


class Planner:
    def __init__(self, problem: Problem, negligible: float = 0.0, *, totals_only: bool = False) -> None:
        """No action is changed for a gain that is `negligible`.

        With `totals_only` and many limits, totals come from the visits, and a round takes two solves, not 1 + d.
        """
        self.problem = problem
        self.chains = Chains(problem)
        self._negligible = negligible
        self._moves = problem.kernel
        self._by_visits = totals_only and len(problem.limits) >= MANY_LIMITS
        self._latest: tuple[Ints, Chain] | None = None
        self._guess: Floats | None = None  # the last weighted values, and their sizes
        self._rounds = 0  # of improvement that switched something
        self._next_shortcut = _FIRST_SHORTCUT

    def first_choice(self, weights: Floats) -> Ints:
        """Undiscounted problems are often nearly acyclic, and there one sweep comes close to the best."""
        problem = self.problem
        reward = problem.compact_payoffs @ weights
        if self.chains.method != "components":
            return problem.greedy(reward)
        choice = problem.first_pair[:-1].astype(np.int32)
        self._sweep(reward, np.zeros(problem.size), np.zeros(problem.size), choice, self._orders[0], True)
        return choice

    def _sweep(
        self, reward: Floats, values: Floats, threshold: Floats, choice: Ints, order: Indices, in_place: bool
    ) -> tuple[float, int]:
        from cmdp_lp.linalg.sweeps import improvement_sweep, parts, read_only

        checkpoint("improving a policy")
        problem = self.problem
        tables = *parts(self._moves), problem.discount, read_only(problem.first_pair), reward
        return improvement_sweep(*tables, values, threshold, choice, order, in_place)

    def follow(self, choice: Ints) -> tuple[Floats, Floats]:
        """The visits to each state, and the total of each payoff."""
        problem = self.problem
        visits = self._chain_at(choice).visits()
        if problem.has_sparse_limits:
            return visits, np.bincount(choice, visits, problem.pair_count) @ problem.compact_payoffs
        return visits, visits @ problem.payoffs_of(choice)

    @property
    def may_mix_fast(self) -> bool:
        """False once sweeps have failed on a chain, and elimination has proved cheap."""
        return self.chains.method not in ("components", "narrow", "lu")

    def _chain_at(self, choice: Ints) -> Chain:
        """The last one is kept, with its factors."""
        if self._latest is None or not np.array_equal(self._latest[0], choice):
            self._latest = None  # so that its memory is free for the next
            self._latest = choice.copy(), self._new_chain(choice)
        return self._latest[1]

    def _new_chain(self, choice: Ints) -> Chain:
        return self.chains.of_choice(choice)

    def chain_of(self, policy: Floats) -> Chain:
        return self.chains.of(policy)

    def visits(self, policy: Floats) -> Floats:
        return self.chain_of(policy).visits()

    def occupancy(self, policy: Floats) -> Floats:
        """The visits to each pair."""
        return policy * self.problem.per_pair(self.visits(policy))

    def blend(self, mixture: Sequence[tuple[float, Ints]], otherwise: Ints) -> Floats:
        occupancy = np.zeros(self.problem.pair_count)
        for weight, choice in mixture:
            occupancy[choice] += weight * self.follow(choice)[0]
        return self.problem.policy_of(occupancy, otherwise)

    def evaluate(self, choice: Ints, near: Plan | None = None) -> Plan:
        problem = self.problem
        if self._by_visits:
            return Plan(choice, np.zeros((0, len(problem.scales))), self.follow(choice)[1])
        values = self._chain_at(choice).values(problem.payoffs_of(choice), near.values if near else None)
        return Plan(choice, values, problem.start @ values)

    def potential(self, plan: Plan, weights: Floats) -> Floats:
        return self._weighted(plan, weights)[0]

    def _reward(self, weights: Floats, values: Floats) -> Floats:
        return np.asarray(self.problem.compact_payoffs @ weights)

    def _weighted(self, plan: Plan, weights: Floats) -> tuple[Floats, Floats]:
        """The weighted value of each state, and the size of its terms."""
        if not self._by_visits:
            return plan.values @ weights, np.abs(plan.values) @ np.abs(weights)
        payoffs = self.problem.compact_payoffs[plan.choice]
        both = np.column_stack([payoffs @ weights, abs(payoffs) @ np.abs(weights)])
        self._guess = self._chain_at(plan.choice).values(both, self._guess)
        return self._guess[:, 0].copy(), np.abs(self._guess[:, 1])

    def improve(self, plan: Plan, weights: Floats) -> tuple[Ints, float]:
        problem = self.problem
        values, magnitude = self._weighted(plan, weights)
        reward = self._reward(weights, values)
        choice, bound = self._improved(plan, weights, reward, values, magnitude)
        if problem.stochastic and problem.duration > _AGES and (choice == plan.choice).all():
            # The values' rounding hides gains that add up. Less their common level, they keep more digits.
            centred = reward - plan.totals @ weights / problem.duration
            values = self._chain_at(choice).values(centred[choice, None])[:, 0].copy()
            magnitude = np.abs(values) + np.abs(values).mean() + magnitude * (8 / problem.duration)
            choice = self._improved(plan, weights, centred, values, magnitude, is_centred=True)[0]
        return choice, bound

    def _improved(
        self,
        plan: Plan,
        weights: Floats,
        reward: Floats,
        values: Floats,
        magnitude: Floats,
        is_centred: bool = False,
    ) -> tuple[Ints, float]:
        problem = self.problem
        threshold = 8 * (RESIDUAL if self.chains.iterative else EPS) * magnitude + self._negligible
        method = self.chains.method
        if method == "dense":
            kernel = self._moves if problem.size <= DENSE_STATES else self.chains.dense_kernel
            q_values = reward + problem.discount * (kernel @ values)
            best = problem.greedy(q_values)
            gains = q_values[best] - q_values[plan.choice]
            bound = plan.totals @ weights + problem.duration * gains.max()
            choice = np.where(gains > threshold, best, plan.choice)
            if 0 < np.count_nonzero(gains > threshold) < problem.size // _CRAWL:
                self._rounds += 1
                if self._rounds >= _FIRST_SHORTCUT:
                    choice = self._looking_ahead(reward, q_values[best], threshold, choice)
            return choice, float(bound)
        choice = plan.choice.astype(np.int32)
        sweep = partial(self._sweep, reward, values, threshold, choice)
        if method == "layers":
            sweep(self._natural_order, True)
            return choice, float(problem.start @ values)
        residual, switched = sweep(self._natural_order, False)
        bound = plan.totals @ weights + problem.duration * residual
        if method == "sweeps" or is_centred or not switched:
            return choice, float(bound)
        for index in range(self._lookahead):
            _, switched = sweep(self._orders[index % len(self._orders)], True)
            if not switched and index + 1 >= len(self._orders):
                break
        self._rounds += 1
        if self._rounds >= self._next_shortcut:
            choice = self._try_shortcut(plan, choice, weights, values, threshold)
        return choice, float(bound)

    def _looking_ahead(self, reward: Floats, values: Floats, threshold: Floats, choice: Ints) -> Ints:
        """Value sweeps without compiled code, for as long as each switches something."""
        problem = self.problem
        for _ in range(problem.size):
            q_values = reward + problem.discount * (self._moves @ values)
            best = problem.greedy(q_values)
            values = q_values[best]
            is_better = values > q_values[choice] + threshold
            if not is_better.any():
                break
            choice = np.where(is_better, best, choice)
        return choice

    @cached_property
    def _natural_order(self) -> Indices:
        return np.arange(self.problem.size, dtype=np.uint32)[::-1].copy()

    @cached_property
    def _orders(self) -> list[Indices]:
        """Each component after those that it leads to, and within it backwards, or else forwards."""
        from cmdp_lp.linalg.components import components_of

        states, begins = components_of(state_graph(self._moves, self.problem.first_pair))
        if len(begins) > len(states):  # acyclic, so that one sweep settles everything
            return [states]
        component = np.empty(len(states), np.int64)
        component[states] = owners(begins)
        forwards = component.argsort(kind="stable").astype(np.uint32)
        backwards = self._natural_order[component[::-1].argsort(kind="stable")]
        return [backwards, forwards]

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._moves, self.problem.first_pair)

    @property
    def _lookahead(self) -> int:
        """Fewer sweeps where there are so many actions that one costs as much as a solve."""
        return min(_LOOKAHEAD, 10 * _LOOKAHEAD * self.problem.size // self.problem.pair_count)

    def _try_shortcut(self, plan: Plan, choice: Ints, weights: Floats, values: Floats, threshold: Floats) -> Ints:
        """A high value can fade so fast with distance that each round spreads it over only a few more states.

        So try the shortest paths to the peaks above the states that switch, or else to the one above the state
        that gains most. A shortcut that gains little is tried again ever more rarely.
        """
        switched = choice != plan.choice
        peak_above = local_maxima(self._moves[choice], values)
        options = [np.unique(peak_above[switched])]
        if len(options[0]) > 1 and np.count_nonzero(switched) < len(choice) // _CRAWL:
            rises = (values - self.potential(plan, weights)) * switched
            options.append(peak_above[[rises.argmax()]])
        for peaks in options:
            heading = self._routes.towards(choice[peaks], surely=False)
            heading = np.where(heading < 0, choice, heading)
            direct = self.evaluate(self.problem.admissible(heading, plan.choice), plan)
            better = self._where_better(direct, plan, weights, values, threshold) & (direct.choice != choice)
            if is_useful := np.count_nonzero(better) > np.count_nonzero(switched):
                break
        self._next_shortcut = self._rounds + (2 if is_useful else 2 * self._rounds)
        return np.where(better, direct.choice, choice)

    def _where_better(self, other: Plan, plan: Plan, weights: Floats, values: Floats, threshold: Floats) -> Bools:
        """To follow in each state whichever of two policies is worth more there is at least as good as both."""
        other_values, magnitude = self._weighted(other, weights)
        return np.asarray(other_values > values + np.maximum(threshold, 32 * EPS * magnitude))

    def optimise(self, weights: Floats, plan: Plan | None = None) -> Plan:
        """A policy that is greedy at every state, from `plan` or else from the myopic policy."""
        plan = plan or self.evaluate(self.first_choice(weights))
        for better, _ in improvements(self, plan, weights):
            plan = better
        return plan

    def advantages(self, plan: Plan) -> Floats:
        """(pairs, 1 + d): Q − V of each payoff under `plan`."""
        problem = self.problem
        q_values = problem.payoffs + problem.discount * (problem.kernel @ plan.values)
        advantages: Floats = q_values - q_values[plan.choice][problem.pair_state]
        return advantages
