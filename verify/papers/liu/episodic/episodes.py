"""The terms of OPDOP's analysis, computed from its run and the true model."""

import math
from functools import cached_property

import numpy as np

from cmdp_lp.forms.evaluator import one_step_on, policy_means
from cmdp_lp.numbers.arrays import Floats
from primal_dual.learners.opdop import Regressions
from verify.claims.analysis import scaled_iterates
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.paper import Question
from verify.claims.section import Section
from verify.papers.liu.episodic import CHAPTER_4
from verify.papers.shared_findings import log_actions

SEARCH = SearchSpace("opdop", horizons=(1, 2, 3), known_model=False, ranges={"T": (1, 200), "beta": (0.01, 30.0)})


class Episodes:
    """With a known model no episode is played: there is no `experience`, and β is 0."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.run = run = scaled_iterates(case)
        self.features = case.details(Regressions).features
        self.experience = case.details(Regressions).experience
        self.H = len(case.model.posed.steps)
        self.K = run.T
        self.p = case.delta
        self.m = run.d
        self.d = self.features.dimension if self.features else 1
        self.alpha: float = case.parameters["alpha"]
        self.beta: float = case.parameters["beta"] or 0.0
        self.eta: float = case.parameters["eta"]
        self.theta: float = case.parameters["theta"]
        self.chi: float = case.parameters["chi"]
        self.log_actions = log_actions(case)
        self.log_factor = math.log(self.d * self.H * self.K / self.p)  # log(dT/p)
        self.dual_drift = self.eta * self.H**2 * self.K / 2  # for one constraint
        self._log_determinant = self.d * math.log(1 + self.K * self.H**2)

    @cached_property
    def errors(self) -> Floats:
        """ι = x + P·V^k − Q^k, for each episode, pair and signal."""
        run = self.run
        errors = one_step_on(run.problem, policy_means(run.problem, run.policies, run.estimates))
        errors += run.problem.payoffs
        errors -= run.estimates
        return errors

    @cached_property
    def path_errors(self) -> Floats:
        """(1 + m,): the sum of ι along the episodes."""
        if self.experience is None:
            return np.zeros(1 + self.m)
        return np.asarray(self.errors[np.arange(self.K)[:, None], self.experience.paths].sum(axis=(0, 1)))

    @cached_property
    def prediction_error(self) -> float:
        """Σ (E_π* ι_r − ι_r on the path)."""
        return float(self.run.under_optimum(self.errors)[:, 0].sum() - self.path_errors[0])

    @cached_property
    def martingale(self) -> Floats:
        """(1 + m,): M of eq. (4.20). A random start adds a term, in place of the last step's, which is 0."""
        if self.experience is None:
            return np.zeros(1 + self.m)
        problem = self.run.problem
        paths = self.experience.paths
        episode = np.arange(self.K)[:, None]
        excess = self.run.estimates - self.run.exact
        by_state = policy_means(problem, self.run.policies, excess)
        met = by_state[episode, problem.pair_state[paths]]
        after_moves = one_step_on(problem, by_state)[episode, paths[:, :-1]]
        expected = np.concatenate([(problem.start @ by_state)[:, None], after_moves], axis=1)
        of_actions = met - excess[episode, paths]
        of_moves = expected - met
        return np.asarray((of_actions + of_moves).sum(axis=(0, 1)))

    def mirror_descent_bound(self, alpha: float) -> float:
        """B_K, which is what Lemma 4.2.3's proof gives."""
        price = 1 + self.m * self.chi
        drift = alpha * price**2 * self.H**3 * self.K / 2 + self.theta * price * self.H**2 * self.K
        return drift + (self.theta * self.K + 1) * self.H * self.log_actions / alpha

    @property
    def sufficient_beta(self) -> float:
        """From the self-normalised bound of Abbasi-Yadkori et al., at p/2 over all steps and signals."""
        confidence = 2 * math.log(2 * (1 + self.m) * self.H / self.p)
        return self.H / 2 * math.sqrt(self._log_determinant + confidence) + math.sqrt(self.d)

    @property
    def bonus_bound(self) -> float:
        """On the sum of −ι along the episodes, given (4.29)."""
        return 4 * max(self.beta, self.H / 2) * self.H * math.sqrt(2 * self.K * self._log_determinant)

    def azuma_bound(self, risk: float) -> float:
        return 4 * math.sqrt(self.H**3 * self.K * math.log(2 / risk))


def section(question: Question) -> Section[Episodes]:
    return Section(
        lambda case: case.shared(Episodes), paper=CHAPTER_4, question=question, algorithms="opdop", search=SEARCH
    )
