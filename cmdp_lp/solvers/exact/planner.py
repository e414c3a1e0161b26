"""The planner again, in rational arithmetic, on the numbers as they were typed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from cmdp_lp.certificates.flat import Values
from cmdp_lp.errors import UndecidedError
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture
from cmdp_lp.numbers.arrays import EPS, Floats, Ints, Scalars
from cmdp_lp.planning.planner import Plan
from cmdp_lp.problems.graphs import strong_components
from cmdp_lp.progress import Deadline
from cmdp_lp.reductions.reduction import Origins
from cmdp_lp.solvers.exact.tables import Rows, exact_tables, rationals


def fraction(value: Any) -> Fraction:
    return Fraction(int(fmpq(value).p), int(fmpq(value).q))


def rounded(values: Scalars) -> Floats:
    try:
        return np.array([int(value.p) / int(value.q) for value in map(fmpq, values.flat)]).reshape(values.shape)
    except OverflowError:
        raise UndecidedError(
            "A value or a multiplier is beyond the range of floating point. Rescale the signals."
        ) from None


def solve_dense(matrix: Scalars, right: Scalars) -> Scalars:
    solution = fmpq_mat(matrix.tolist()).solve(fmpq_mat(right.tolist()))
    return np.array(solution.entries(), dtype=object).reshape(right.shape)


def _product(left: Scalars, right: Scalars) -> Scalars:
    """left @ right for two tables. FLINT cancels common factors once per sum, not once per term."""
    product = fmpq_mat(left.tolist()) * fmpq_mat(right.tolist())
    return np.array(product.entries(), dtype=object).reshape(len(left), -1)


class RationalPlanner:
    """A choice gives each state a pair, and a policy gives each pair a fraction."""

    def __init__(self, model: CMDP, origins: Origins, deadline: Deadline | None = None) -> None:
        self.problem = problem = origins.problem
        limits.require_within("transitions for exact arithmetic", problem.kernel.nnz, limits.EXACT_NONZEROS)
        limits.require_within("connected states for exact arithmetic", problem.largest_block(), limits.EXACT_BLOCK)
        self._deadline = deadline or Deadline()
        self.limits = rationals(bound.sign * bound.exact_limit for bound in model.constraints)
        tables = exact_tables(model, origins)
        self.start = tables.start
        self.payoffs = tables.payoffs
        self._flows = tables.flows
        self._near_payoffs = rounded(self.payoffs)  # the model's floats may have lost digits to cancellation
        self._evaluated: dict[bytes, Plan] = {}
        self._visited: dict[bytes, Scalars] = {}
        self._priced: tuple[Plan, Scalars, Scalars] | None = None  # the last plan, weights and weighted values

    def evaluate(self, choice: Ints, near: Plan | None = None) -> Plan:
        choice = self.problem.admissible(choice, near.choice if near else None)
        key = choice.astype(np.int64).tobytes()
        if key not in self._evaluated:
            values = solve_blocks([self._flows[pair] for pair in choice], self.payoffs[choice], self._deadline)
            starts = np.flatnonzero(self.problem.start)
            self._evaluated[key] = Plan(choice, values, _product(self.start[None, starts], values[starts])[0])
        return self._evaluated[key]

    def visits(self, choice: Ints) -> Scalars:
        key = choice.astype(np.int64).tobytes()
        if key not in self._visited:
            self._visited[key] = self._visits_along([self._flows[pair] for pair in choice])
        return self._visited[key]

    def choice_totals(self, choice: Ints) -> Scalars:
        """As `evaluate(choice).totals`, from one solve in place of 1 + d."""
        totals: Scalars = _product(self.visits(choice)[None], self.payoffs[choice])[0]
        return totals

    def totals(self, policy: Scalars) -> Scalars:
        """(1 + d,): V^π at the start."""
        return np.asarray(self.start @ self._state_values(policy))

    def q_values(self, policy: Scalars) -> Scalars:
        """(pairs, 1 + d): Q^π."""
        values = self._state_values(policy)
        return np.array([paid + self._ahead(pair, values) for pair, paid in enumerate(self.payoffs)])

    def occupancy(self, policy: Scalars) -> Scalars:
        return np.asarray(self._visits_along(self._chain(policy))[self.problem.pair_state] * policy)

    def advantages(self, values: Scalars, weights: Scalars) -> Scalars:
        """Q − V of each pair, for the weighted `values` of a plan."""
        ahead = np.array([self._ahead(pair, values) for pair in range(len(self._flows))], object)
        return np.asarray(self.payoffs @ weights + ahead - values[self.problem.pair_state])

    def improve(self, plan: Plan, weights: Scalars) -> tuple[Ints, float]:
        """One step of policy iteration, which over a horizon is a whole backward induction."""
        problem = self.problem
        values = self._weighted(plan, weights)
        choice = plan.choice.copy()
        if problem.layered:
            pairs = np.argsort(-problem.pair_state, kind="stable")
            best = values  # the same array, so that earlier steps see what later ones gained
        else:
            pairs = self._contenders(plan, values, weights)
            best = values.copy()
        for pair, state in zip(pairs.tolist(), problem.pair_state[pairs].tolist()):
            q_value = self.payoffs[pair] @ weights + self._ahead(pair, values)
            if q_value > best[state]:
                best[state] = q_value
                choice[state] = pair
        return choice, np.inf

    def _weighted(self, plan: Plan, weights: Scalars) -> Scalars:
        """The fractions are long, and the proof asks again for what planning asked last."""
        if self._priced is None or self._priced[0] is not plan or (self._priced[1] != weights).any():
            self._priced = plan, weights.copy(), plan.values @ weights
        return self._priced[2].copy()

    def _contenders(self, plan: Plan, values: Scalars, weights: Scalars) -> Ints:
        """The pairs beside the plan's that floats cannot show to be worse."""
        problem = self.problem
        near = rounded(values)
        scale = rounded(weights)
        q_values = self._near_payoffs @ scale + problem.discount * (problem.kernel @ near)
        size = np.abs(self._near_payoffs) @ np.abs(scale) + problem.unsigned(problem.kernel) @ np.abs(near)
        is_worse = q_values + 1e-9 * size + 1e-200 < (near - 1e-9 * np.abs(near))[problem.pair_state]
        is_worse[plan.choice] = True
        return np.flatnonzero(~is_worse)

    def _ahead(self, pair: int, values: Scalars) -> Any:
        """γ·P·values, at one pair."""
        return sum(values[target] * flow for target, flow in self._flows[pair].items())

    def _chain(self, policy: Scalars) -> Rows:
        """γ·P_π."""
        rows: Rows = [{} for _ in self.start]
        for pair in np.flatnonzero(policy != 0):
            row = rows[self.problem.pair_state[pair]]
            for target, flow in self._flows[pair].items():
                row[target] = row.get(target, 0) + policy[pair] * flow
        return rows

    def _state_values(self, policy: Scalars) -> Scalars:
        payoffs = self.problem.per_state(self.payoffs * policy[:, None])
        return solve_blocks(self._chain(policy), payoffs, self._deadline)

    def _visits_along(self, chain: Rows) -> Scalars:
        backwards: Rows = [{} for _ in chain]
        for state, row in enumerate(chain):
            for target, flow in row.items():
                backwards[target][state] = flow
        return solve_blocks(backwards, self.start[:, None], self._deadline)[:, 0]


def solve_blocks(rows: Rows, rewards: Scalars, deadline: Deadline | None = None) -> Scalars:
    """x = rewards + M·x, one strongly connected block at a time."""
    solution = rewards.copy()
    for block in _blocks(rows):
        if deadline is not None:
            deadline.remaining()
        place = {state: index for index, state in enumerate(block)}
        system = np.identity(len(block), dtype=int).astype(object)
        for index, state in enumerate(block):
            for target, flow in rows[state].items():
                if target in place:
                    system[index, place[target]] -= flow
                else:
                    solution[state] += solution[target] * flow
        right = solution[block]
        solution[block] = right / system[0, 0] if len(block) == 1 else solve_dense(system, right)
    return solution


def exact_totals(model: CMDP, policy: Scalars, deadline: Deadline | None = None) -> Scalars:
    """The signed values of a policy that gives each of the model's rows a fraction. One with no end is None."""
    followed = model.posed.form.tabulated().following(policy)
    totals = RationalPlanner(model, followed.origins, deadline).totals(followed.policy)
    totals[followed.is_endless] = None
    return totals


def mixture_totals(model: CMDP, mixture: Mixture) -> list[Fraction | None]:
    """`exact_totals`, with each probability taken as the decimal that it prints as."""
    decisions = model.posed.decisions
    played = mixture.weights > 0
    weights = rationals(map(exact, mixture.weights[played].tolist()))
    totals = []
    for row in mixture.by_row[played]:
        policy = rationals(map(exact, row.tolist()))
        sums = np.add.reduceat(policy, decisions.first_row[:-1])
        totals.append(exact_totals(model, policy / sums[decisions.point]))
    shares = weights / weights.sum()
    return [
        None if any(each is None for each in column) else fraction(shares @ column)
        for column in np.array(totals).T
    ]


def rounded_values(totals: Sequence[Fraction | None]) -> Values:
    """Exact totals as floats, with −∞ for those that have no end."""
    nearest = np.array([-np.inf if total is None else total for total in totals], float)
    sizes = np.where(np.isfinite(nearest), np.abs(nearest), 0.0)
    return Values(nearest, EPS * sizes, sizes)


def _blocks(rows: Rows) -> Iterable[list[int]]:
    """Strongly connected sets of states, each after all those that it leads to."""
    edges = np.array([(state, target) for state, row in enumerate(rows) for target in row], int).reshape(-1, 2)
    graph = sparse.csr_array((np.ones(len(edges)), edges.T.astype(np.int32)), shape=(len(rows), len(rows)))
    labels = strong_components(graph).tolist()
    members: dict[int, list[int]] = defaultdict(list)
    later: dict[int, set[int]] = defaultdict(set)
    for state, block in enumerate(labels):
        members[block].append(state)
        later[block] |= {labels[target] for target in rows[state]} - {block}
    return (members[block] for block in TopologicalSorter(later).static_order())
