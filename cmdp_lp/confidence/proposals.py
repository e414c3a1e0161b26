"""Ordinary CMDPs that stand in for a confidence region. Their optima only propose policies and multipliers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.numbers.arrays import Floats, Sparse, offsets_of
from cmdp_lp.results import Infeasible, Optimum
from cmdp_lp.solvers.ladder import solve

_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Proposal:
    policy: Floats  # (rows,): the best, or else the one that misses the limits least
    weights: Floats  # (1, λ); or (0, y), under which no policy meets the limits
    value: float  # signed; −∞ if the limits cannot be met

    @classmethod
    def of(cls, answer: Optimum | Infeasible) -> "Proposal":
        if isinstance(answer, Optimum):
            value = answer.value * answer.model.objective.sign
            return cls(answer.policy.by_row, np.append(1.0, answer.multipliers), value)
        assert answer.slater.policy is not None
        return cls(answer.slater.policy.by_row, np.append(0.0, answer.slater.weights), -np.inf)

    @classmethod
    def optimal_in(cls, model: CMDP) -> "Proposal":
        return cls.of(solve(model, tolerance=_TOLERANCE))

    @property
    def is_feasible(self) -> bool:
        return bool(self.weights[0])


def propose(model: CMDP, payoffs: Floats, limits: Floats, others: Sequence[Sequence[Sparse]] = ()) -> Proposal:
    """Maximise the first column of `payoffs` (rows, 1 + d), with each other one's value at least its limit.

    Each of the `others` has a kernel for each step. A pair may choose its row of any, as well as the model's own.
    """
    choices = 1 + len(others)
    names = [str(column) for column in range(payoffs.shape[1])]
    ends = offsets_of(np.array([len(stage.pair_action) for stage in model.posed.steps]))[1:-1]
    stages = []
    for stage, table, *kernels in zip(model.posed.steps, np.split(payoffs, ends), *others):
        pair, choice = np.divmod(np.arange(len(table) * choices), choices)
        kernel = stage.kernel
        if others:
            kernel = sparse.vstack([kernel, *kernels], "csr")[choice * len(table) + pair]
        action = stage.pair_action[pair] * choices + choice
        signals = dict(zip(names, table[pair].T))
        stages.append(Stage(stage.first_pair * choices, action, kernel, signals, stage.added[pair]))
    stand_in = replace(
        model,
        dynamics=Dynamics(model.dynamics.states, range(len(model.actions) * choices), tuple(stages)),
        objective=Objective(names[0]),
        constraints=tuple(Constraint(name, "at_least", Fraction(limit)) for name, limit in zip(names[1:], limits)),
    )
    found = Proposal.optimal_in(stand_in)
    return replace(found, policy=found.policy.reshape(-1, choices).sum(axis=1))
