"""Line 2 of Algorithm 2: estimate the Slater constant ζ by maximising the estimated constraint values.

Approximate policy iteration climbs a weighted sum of the constraints. With several, the weights are those against
which the best mixture of the policies so far does worst. Fresh rollouts of that mixture then give a bound that
holds with probability 1 − δ whatever the features, since the theorem needs ζ from below.
"""

import math

import numpy as np

from cmdp_lp.arrays import Floats
from cmdp_lp.progress import Progress
from primal_dual.generative import rollout_sums
from primal_dual.history import History, uniform_policy
from primal_dual.linear.estimation import Estimator
from primal_dual.runs import Request

_CONFIRMATION = 1  # the random stream
_LEAST_ROLLOUTS = 10_000


class MarginSearch:
    def __init__(self, request: Request, history: History, estimator: Estimator) -> None:
        assert estimator.rollouts is not None
        self._request, self._history, self._estimator = request, history, estimator
        self._rounds = min(10 + 10 * len(history.problem.limits), 100)
        self._length = estimator.rollouts.length
        self._draws = max(self._rounds * estimator.cost // self._length, _LEAST_ROLLOUTS)

    @property
    def cost(self) -> int:
        """In queries. It is the same for every seed."""
        return self._rounds * self._estimator.cost + self._draws * self._length

    def lower_bound(self) -> float | None:
        """None if the confidence interval would take more than half of the estimate."""
        request, problem = self._request, self._history.problem
        rng, totals = request.rng(_CONFIRMATION), np.zeros(len(problem.limits))
        policies, shares = self._best_mixture()
        for policy, draws in zip(policies, rng.multinomial(self._draws, shares)):
            chances = problem.start[problem.pair_state] * policy
            pairs = np.flatnonzero(chances)
            counts = rng.multinomial(draws, chances[pairs] / chances.sum())
            sums = rollout_sums(request.simulator, policy, pairs, counts, self._length, problem.payoffs, rng)
            totals += sums[:, 1:].sum(axis=0)
        estimate = float((totals / self._draws - problem.limits).min())  # truncation can only lower it
        radius = request.scale.mass * math.sqrt(math.log(len(totals) / request.goal.delta) / (2 * self._draws))
        return estimate - radius if estimate > 2 * radius else None

    def _best_mixture(self) -> tuple[list[Floats], Floats]:
        problem = self._history.problem
        policy, policies, margins = uniform_policy(problem), [], []
        for index in range(self._rounds):
            self._request.progress(Progress("estimating the Slater constant", index / self._rounds))
            estimates = self._estimator.action_values(policy)
            policies.append(policy)
            margins.append(self._history.margins(policy, estimates))
            shares, weights = _game(np.array(margins))
            worth = estimates[:, 1:] @ weights
            best = (worth >= problem.best_per_state(worth)[problem.pair_state]).astype(float)
            policy = best / problem.per_state(best)[problem.pair_state]  # ties share, so that it still explores
        return policies, shares


def _game(margins: Floats) -> tuple[Floats, Floats]:
    """The mixture of the rows whose least column is greatest, and the weights on the columns that prove it."""
    from scipy.optimize import linprog

    rows, columns = margins.shape
    found = linprog(
        -np.eye(1, rows + 1, rows)[0],
        A_ub=np.column_stack([-margins.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[[1.0] * rows + [0.0]],
        b_eq=[1.0],
        bounds=[(0, None)] * rows + [(None, None)],
    )
    shares = found.x[:-1].clip(0)
    return shares / shares.sum(), -found.ineqlin.marginals
