"""A problem's start, transitions and payoffs as fractions, from the numbers as they were typed."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import ExactRows, Stage
from cmdp_lp.model.signals import exact_signal
from cmdp_lp.numbers.arrays import Scalars
from cmdp_lp.problems.looping import AverageProblem
from cmdp_lp.progress import checkpoint
from cmdp_lp.reductions.reduction import STAY, Origins

Rows = list[dict[int, Any]]


@dataclass(frozen=True, eq=False)
class Tables:
    start: Scalars
    flows: Rows  # γ·P
    payoffs: Scalars


def rationals(values: Iterable[Fraction | int | float]) -> Scalars:
    return np.array([fmpq(*value.as_integer_ratio()) for value in values], dtype=object)


def exact_tables(model: CMDP, origins: Origins) -> Tables:
    problem = origins.problem
    decisions = model.posed.decisions
    size = decisions.shape[-2]
    discount = rationals([model.exact_discount if problem.discount == model.discount else 0])[0]
    steps = model.posed.steps
    tables = {stage: _stage_tables(model, stage) for stage in set(steps)}
    flows: Rows = [{} for _ in origins.pairs]
    payoffs = np.full(problem.payoffs.shape, fmpq(0))
    first_settled = len(flows)
    if isinstance(problem, AverageProblem):
        first_settled = problem.first_pair[problem.first_settled]
        resets = problem.resets.tocoo()
        for pair, anchor, sign in zip(resets.row.tolist(), resets.col.tolist(), resets.data.tolist()):
            flows[pair][anchor] = fmpq(int(sign))
    for pair, row in enumerate(origins.pairs.tolist()):
        if row == STAY:
            continue
        step = int(decisions.point[row]) // size
        moves, signed = tables[steps[step]]
        own = row - decisions.first_row[step * size]
        payoffs[pair] = signed[own]
        if step + 1 == model.horizon:
            continue
        image = origins.image if origins.settled_image is None or pair < first_settled else origins.settled_image
        following = (step + 1) * size if decisions.timed else 0
        for to, flow in _moves(moves[own], discount):
            if (state := int(image[following + to])) >= 0:
                flows[pair][state] = flows[pair].get(state, 0) + flow
    start = np.full(problem.size, fmpq(0))
    is_kept = origins.image[:size] >= 0
    np.add.at(start, origins.image[:size][is_kept], _start(model)[is_kept])
    if not problem.every_policy_ends:  # a quotient leaves out the payoffs that do not count
        payoffs[problem.payoffs == 0] = fmpq(0)
    return Tables(start, flows, payoffs)


def _stage_tables(model: CMDP, stage: Stage) -> tuple[ExactRows, Scalars]:
    signals = [rationals(exact_signal(model.dynamics, stage, name)) for name in model.posed.used_signals]
    return stage.exact_rows(), np.array([values * int(sign) for values, sign in zip(signals, model.posed.signs)]).T


def _moves(row: dict[int, Fraction], discount: Any) -> list[tuple[int, Any]]:
    checkpoint("reading exact numbers")
    chances = rationals(row.values())
    return [(to, flow) for to, flow in zip(row, chances * (discount / chances.sum())) if flow != 0]


def _start(model: CMDP) -> Scalars:
    start = rationals(model.posed.product.start.fractions())
    return np.asarray(start / start.sum())
