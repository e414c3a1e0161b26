"""Totals with loops, and averages: a policy can go on for ever, and the optimum may be a mixture.

The planner sees the quotient by the end components. A given policy is followed on the quotient by its own
recurrent classes, where it may stay in any loop.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from cmdp_lp.certificates.flat import Bounds, Values, mixed
from cmdp_lp.certificates.looping import LoopBounds
from cmdp_lp.errors import InputError, UnboundedError, UndecidedError
from cmdp_lp.forms.form import Followed, TableForm, VisitsOf
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars
from cmdp_lp.planning.loops import LoopPlanner, loop_planner
from cmdp_lp.problems.looping import LoopingProblem
from cmdp_lp.reductions.quotient import Quotient
from cmdp_lp.reductions.reduction import STAY, Origins, Reduction

_LONG = 1e4  # steps, from which LAPACK loses digits of a rare exit that elimination keeps


class GainingLoopError(UnboundedError):
    """A loop gains a signal, and so the optimum, if it is finite, is no mixture of deterministic policies."""

    form: TableForm | None = None  # the same question, for a method that proposes stationary policies


class LoopingForm(TableForm):
    """Each criterion says how its loops are merged."""

    every_policy_ends = False
    _bounds: ClassVar[type[LoopBounds]] = LoopBounds

    @property
    @abstractmethod
    def quotient(self) -> Quotient:
        """Raises UnboundedError if the question has no finite answer."""

    @abstractmethod
    def chain_of(self, played: Bools) -> tuple[Quotient, Bools]:
        """For a policy that plays those rows: the quotient by its classes, and the payoffs that have no total."""

    @property
    def origins(self) -> Origins:
        return self.quotient

    def reduced(self) -> Reduction:
        raise InputError("This needs a discount below 1, a horizon, or a model whose policies all end soon.")

    def following(self, policy: Scalars) -> Followed:
        chain, is_endless = self.chain_of(policy != 0)
        return Followed(chain, chain.project(policy), is_endless)

    def values(self, weights: Floats, policies: Floats, guesses: Floats | None = None) -> Values:
        """A payoff that has no total counts as −∞."""
        parts = []
        is_endless = np.zeros(len(self.original.scales), bool)
        played = weights > 0
        for policy in policies[played]:
            chain, lacks_total = self.chain_of(policy > 0)
            is_endless |= lacks_total
            try:
                with np.errstate(all="raise", under="ignore"):
                    parts.append(self._bounds(loop_planner(chain.problem)).policy_values(chain.project(policy)))
            except FloatingPointError:
                raise UndecidedError(
                    "The policy takes too long to settle for floating point to bound its values."
                ) from None
        values = mixed(weights[played], parts)
        totals = np.where(is_endless, -np.inf, values.totals)
        return replace(values, totals=totals, errors=values.errors * ~is_endless)

    def occupancy(self, weights: Floats, policies: Floats) -> Floats:
        occupancy = np.zeros(self.original.pair_count)
        for weight, policy in zip(weights, policies):
            chain, _ = self.chain_of(policy > 0)
            occupancy += weight * _by_row(chain, _flows(chain.problem, chain.project(policy)))
        return occupancy

    def planning(self) -> tuple[LoopPlanner, Bounds]:
        planner = loop_planner(self.quotient.problem, totals_only=True)
        return planner, self._bounds(planner)

    def lift(self, policy: Scalars) -> Scalars:
        return self.quotient.lift_policy(policy)

    def blend(self, weights: Scalars, choices: Sequence[Ints], visits_of: VisitsOf) -> Scalars:
        """Rows are counted in the long run at the states where a policy stays, and elsewhere on the way."""
        problem = self.original
        lifted = [self.quotient.lift(choice) for choice in choices]
        passing = np.zeros(problem.pair_count, weights.dtype)
        lasting = passing.copy()
        for weight, choice in zip(weights, lifted):
            chain, _ = self.chain_of(problem.playing(choice) > 0)
            flows = _by_row(chain, visits_of(chain, np.arange(chain.problem.size))) * weight
            inside = chain.components.inside
            passing[~inside] += flows[~inside]
            lasting[inside] += self._shares_of_time(flows[inside], weight)
        flows = np.where(problem.any_per_state(lasting > 0)[problem.pair_state], lasting, passing)
        flows[lifted[0][problem.per_state(flows) == 0]] = weights.sum()
        return np.asarray(flows / problem.per_pair(problem.per_state(flows)))

    def _shares_of_time(self, flows: Scalars, weight: float) -> Scalars:
        """Of the rows within a policy's recurrent classes, given their `flows` and the policy's `weight`."""
        return flows


def _flows(problem: LoopingProblem, policy: Floats) -> Floats:
    planner = loop_planner(problem)
    with np.errstate(all="ignore"):
        flows = planner.occupancy(policy)
    if 0 < flows.sum() < _LONG:
        return flows
    planner.chains = Chains(problem, "components")
    return planner.occupancy(policy)


def _by_row(chain: Quotient, flows: Scalars) -> Scalars:
    """The flows of a policy's quotient, on the original's pairs."""
    by_row = np.zeros(chain.original.pair_count, flows.dtype)
    moves = chain.pairs != STAY
    by_row[chain.pairs[moves]] = flows[moves]
    return by_row
