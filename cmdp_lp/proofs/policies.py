"""Policies as a proof holds them: rows on the checker's nodes, and a witness to each value."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import exact as as_fraction
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture
from cmdp_lp.model.product import AT_START
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.proofs import check_proof as checker
from cmdp_lp.proofs.tables import Tables
from cmdp_lp.proofs.witnesses import witness


@dataclass(frozen=True, eq=False)
class Bounded:
    document: JsonObject
    low: list[Fraction]  # what its witnesses prove of each signed value


Blend: TypeAlias = dict[Bounded, Fraction]  # a mixture, whose weights sum to exactly 1


class Policies:
    def __init__(self, model: CMDP, checked: checker.Model) -> None:
        self._model = model
        self._checked = checked
        first_rows = model.posed.decisions.first_row[_points(model, checked)].tolist()
        self._first_row = dict(zip(checked.graph, first_rows))
        self._known: dict[tuple[bytes, bool, bool], Bounded] = {}

    def blend(self, mixture: Mixture, exact: bool, from_above: bool = False) -> Blend:
        weights = list(map(as_fraction, mixture.weights.tolist()))
        total = sum(weights)
        blend: Blend = {}
        for weight, by_row in zip(weights, mixture.by_row):
            if weight > 0:
                if (key := (by_row.tobytes(), exact, from_above)) not in self._known:
                    self._known[key] = self._bounded(by_row, exact, from_above)
                blend[self._known[key]] = blend.get(self._known[key], 0) + weight / total
        return blend

    def _bounded(self, by_row: Floats, exact: bool, from_above: bool) -> Bounded:
        checked = self._checked
        decisions = self._model.posed.decisions
        chances = (by_row / np.add.reduceat(by_row, decisions.first_row[:-1])[decisions.point]).tolist()
        rows: list[list[str | int]] = []

        def played(node: checker.Node) -> checker.Pairs:
            step, seen, state = node
            pairs = {}
            for row, (action, pair) in enumerate(checked.graph[node].items(), self._first_row[node]):
                if chances[row] > 0:
                    rows.append([step, seen, checked.states[state], action, repr(chances[row]).removesuffix(".0")])
                    pairs[action] = pair
            return pairs

        checker.explored(checked.start, played)
        try:
            chain = checker.chain_of(checked, rows)
        except ValueError:
            raise ValueError("the policy may pay for ever or miss its target, so it has no finite value") from None
        tables = Tables(chain)
        signals = np.identity(len(checked.goals), int).tolist()
        low = [witness(tables, [-Fraction(each) for each in signal], exact) for signal in signals]
        high = [witness(tables, list(map(Fraction, signal)), exact) for signal in signals if from_above]
        return Bounded({"rows": rows, "low": low, "high": high}, chain.signal_bounds(-1, low))

    def low(self, blend: Blend) -> list[Fraction]:
        signals = range(len(self._checked.goals))
        return [Fraction(sum(weight * each.low[index] for each, weight in blend.items())) for index in signals]

    def margins(self, blend: Blend) -> list[Fraction]:
        return self._checked.margins(self.low(blend))

    def mended(self, best: Blend, other: Blend) -> Blend | None:
        """With just enough of the `other` to meet every limit, if any share does."""
        ends = list(zip(self.margins(best), self.margins(other)))
        if any(own < 0 and room < 0 for own, room in ends):
            return None
        least = max(own / (own - room) for own, room in ends if own < 0)
        share = Fraction(Context(3, ROUND_CEILING).divide(least.numerator, least.denominator))  # a short number
        blend = {each: (1 - share) * best.get(each, 0) + share * other.get(each, 0) for each in best | other}
        return blend if min(self.margins(blend)) >= 0 else None

    def refitted(self, blend: Blend, values: Sequence[Fraction]) -> Blend:
        """With the exact weights that give those values, in place of rounded ones, if there are such weights."""
        from flint import fmpq, fmpq_mat

        from cmdp_lp.solvers.exact.planner import fraction

        signed = [goal.sign * value for goal, value in zip(self._checked.goals, values)]
        columns = [[Fraction(1), *each] for each in [*(policy.low for policy in blend), signed]]
        system = fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in zip(*columns)])
        reduced, rank = system.rref()
        if rank != len(blend) or reduced[rank - 1, rank - 1] != 1:
            return blend
        weights = [fraction(reduced[row, rank]) for row in range(rank)]
        return dict(zip(blend, weights)) if min(weights) >= 0 else blend


def _points(model: CMDP, checked: checker.Model) -> Ints:
    """The model's own point for each of the checker's nodes. Its memory has fewer flags, on the same paths."""
    steps, _, states = np.array([(step, 0, state) for step, _, state in checked.graph]).T
    if memory := model.posed.decisions.memory:
        raised = memory.raised.tolist()
        first = AT_START if (memory.flags & AT_START).any() else 0
        flags = {node: raised[node[2]] | first for node in checked.start}
        for node, pairs in checked.graph.items():  # each comes after one that leads to it
            for pair in pairs.values():
                for target in pair.targets:
                    flags.setdefault(target, flags[node] & ~AT_START | raised[target[2]])
        states = memory.nodes(states, np.array([flags[node] for node in checked.graph]))
    return np.asarray(states + steps * len(model.posed.decisions.dynamics.states) * model.posed.decisions.timed)
