"""The checker's graph as arrays of whole numbers, in which a residual is exact."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars, Sparse, offsets_of
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.problem import Problem
from cmdp_lp.proofs.check_proof import Process

_DIGITS = 18  # of the greatest value, when floats become decimals
_MOST_PLACES = 300


@dataclass(frozen=True, eq=False)
class Scaled:
    """Python's integers over one denominator."""

    numerators: Scalars
    denominator: int

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Scaled":
        """From fractions."""
        ratios = [(int(value.numerator), int(value.denominator)) for value in values]
        common = math.lcm(*{bottom for _, bottom in ratios})
        return cls(_objects([top * (common // bottom) for top, bottom in ratios]), common)

    @classmethod
    def near(cls, values: Floats) -> "Scaled":
        """Decimals. Values that are all nearly whole are made so, since a chance of 1 has no room for error."""
        places = 0
        if not np.allclose(values, np.rint(values), rtol=1e-13, atol=0):
            places = min(max(_DIGITS - math.ceil(math.log10(np.abs(values).max())), 0), _MOST_PLACES)
        return cls(_objects(list(map(int, np.rint(values * 10.0**places).tolist()))), 10**places)

    def over(self, denominator: int) -> Scalars:
        return self.numerators * (denominator // self.denominator)

    def __add__(self, other: "Scaled") -> "Scaled":
        common = math.lcm(self.denominator, other.denominator)
        return Scaled(self.over(common) + other.over(common), common)

    def followed_by(self, other: "Scaled") -> "Scaled":
        common = math.lcm(self.denominator, other.denominator)
        return Scaled(np.concatenate([self.over(common), other.over(common)]), common)

    def texts(self) -> list[str]:
        places = round(math.log10(self.denominator))
        if self.denominator == 10**places and places <= _MOST_PLACES:
            return [str(Decimal(f"{top}e-{places}")) if top else "0" for top in self.numerators]
        return [text_of(Fraction(top, self.denominator)) for top in self.numerators]


def text_of(value: Fraction) -> str:
    """Through Decimal, since Python refuses to print a long integer."""
    return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")


@dataclass(frozen=True, eq=False)
class Rows:
    """A row for each pair. Its probabilities, and any reward on it, are also divided by its `scale`."""

    size: int
    owner: Ints  # each row's node
    first_move: Ints  # (rows + 1,)
    targets: Ints
    weights: Scalars
    scale: Scalars
    discount: Fraction

    def with_endings(self, nodes: Ints) -> "Rows":
        """With one more row for each of those nodes, which leads nowhere."""
        first_move = np.pad(self.first_move, (0, len(nodes)), mode="edge")
        scale = np.concatenate([self.scale, np.full(len(nodes), 1, object)])
        owner = np.concatenate([self.owner, nodes])
        return Rows(self.size, owner, first_move, self.targets, self.weights, scale, self.discount)

    @cached_property
    def kernel(self) -> Sparse:
        chances = (self.weights / self.scale.repeat(np.diff(self.first_move))).astype(float)
        parts = chances, self.targets.astype(np.int32), self.first_move.astype(np.int32)
        kernel = sparse.csr_array(parts, shape=(len(self.owner), self.size))
        kernel.sum_duplicates()
        return kernel

    @property
    def is_last(self) -> Bools:
        return np.equal(np.diff(self.first_move), 0)

    def residual(self, reward: Scaled, values: Scaled) -> Scaled:
        """reward + γ·P·values − values, on each row."""
        above, below = self.discount.as_integer_ratio()
        running = np.cumsum(np.concatenate([_objects([0]), self.weights * values.numerators[self.targets]]))
        change = above * np.diff(running[self.first_move]) - below * self.scale * values.numerators[self.owner]
        return reward + Scaled(change, values.denominator * below)

    def floats(self, reward: Scaled) -> Floats:
        return np.asarray(reward.numerators / (self.scale * reward.denominator), float)


class Tables:
    """Of the whole model, or of one policy's chain. Nodes are numbered in the checker's order."""

    def __init__(self, process: Process) -> None:
        self.model = model = process.model
        number = {node: index for index, node in enumerate(process.nodes)}
        pairs = [pair for node in process.nodes for pair in process.graph[node].values()]
        self.rows = Rows(
            size=len(number),
            owner=np.repeat(np.arange(len(number)), [len(process.graph[node]) for node in process.nodes]),
            first_move=offsets_of(np.array([len(pair.targets) for pair in pairs])),
            targets=np.array([number[target] for pair in pairs for target in pair.targets], int),
            weights=_objects([weight for pair in pairs for weight in pair.weights]),
            scale=_objects([pair.scale for pair in pairs]),
            discount=model.discount,
        )
        self._pays = [_objects([pair.pays[index] for pair in pairs]) for index in range(len(model.goals))]
        self._steps = np.array([step for step, _, _ in process.nodes])
        self.idle = np.flatnonzero([node in process.idle for node in process.nodes])
        self.start = np.array([model.start.get(node, 0) / model.start_total for node in process.nodes])

    @cached_property
    def problem(self) -> Problem:
        """In floating point, with no payoffs yet. It starts everywhere, since every node needs its value."""
        rows = self.rows
        horizon = self.model.horizon
        return Problem(
            first_pair=offsets_of(np.bincount(rows.owner)),
            kernel=rows.kernel,
            discount=float(rows.discount),
            paid=np.zeros((len(rows.owner), 1)),
            limits=np.zeros(0),
            start=np.full(rows.size, 1 / rows.size),
            duration=horizon or (math.inf if rows.discount == 1 else float(1 / (1 - rows.discount))),
            layers=offsets_of(np.bincount(self._steps)) if horizon else None,
        )

    @cached_property
    def chain_values(self) -> Floats:
        """(nodes, 1 + d), from one factorisation: where each node has one row, under a discount or a horizon."""
        payoffs = np.column_stack([self.rows.floats(Scaled(pays, 1)) for pays in self._pays])
        planner = Planner(replace(self.problem, paid=payoffs))
        return np.asarray(planner.evaluate(np.arange(self.rows.size)).values)

    def reward(self, weights: Sequence[Fraction]) -> Scaled:
        prices = Scaled.of(weights)
        total = np.zeros(len(self.rows.owner), object)
        for price, pays in zip(prices.numerators, self._pays):
            if price:
                total += pays * price
        return Scaled(total, prices.denominator)


def _objects(integers: list[int]) -> Scalars:
    return np.array(integers, object)
