"""Exact action values, which `known_model` offers a learner in place of samples."""

from cmdp_lp.arrays import Floats
from cmdp_lp.model import CMDP
from cmdp_lp.planning.chains import Chains
from primal_dual.scaling import UnitScale


class Oracle:
    def __init__(self, model: CMDP, scale: UnitScale) -> None:
        self._chains = Chains(scale.problem(model))
        self._values: Floats | None = None  # the last policy's, from which iterative methods start

    def action_values(self, policy: Floats) -> Floats:
        """(rows, 1 + d): Q^π of each used signal, in unit scale."""
        chains, problem = self._chains, self._chains.problem
        paid = problem.per_state(policy[:, None] * problem.payoffs)
        self._values = chains.of(policy).values(paid, self._values)
        kernel = chains.dense_kernel if chains.method == "dense" else problem.kernel
        worth: Floats = problem.payoffs + problem.discount * (kernel @ self._values)
        return worth
