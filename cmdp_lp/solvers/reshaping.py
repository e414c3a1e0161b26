"""Bounds where the gains and losses of a loop cancel, which floating point cannot tell from a slight gain.

For any potential Φ, a policy that ends collects x as it does x + PΦ − Φ, plus Φ at the start. The right Φ makes
such a loop pay exactly nothing, and the certificate then merges it like any free loop. Φ is only a guess, from
floats, but the payoffs are reshaped in exact arithmetic. So a wrong one can spoil a bound, and not falsify it.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cmdp_lp.certificates.looping import LoopBounds
from cmdp_lp.forms.form import TableForm
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.numbers.arrays import EPS, Floats, Scalars
from cmdp_lp.planning.loops import loop_planner
from cmdp_lp.problems.looping import TotalProblem
from cmdp_lp.progress import checkpoint
from cmdp_lp.reductions.end_components import EndComponents, end_components
from cmdp_lp.reductions.quotient import total_quotient
from cmdp_lp.solvers.exact.planner import rounded
from cmdp_lp.solvers.exact.tables import exact_tables, rationals

_TIE = 1e-9  # relative
_SIMPLE = 10_000  # a denominator
_DIGITS = 10


class ReshapedBounds(LoopBounds):
    def __init__(self, model: CMDP, form: TableForm) -> None:
        problem = form.problem
        assert isinstance(problem, TotalProblem)
        super().__init__(loop_planner(problem))
        self._form = form
        tables = exact_tables(model, form.origins)
        shaping = np.array([_potential(problem, signal) for signal in problem.payoffs.T]).T
        payoffs = tables.payoffs - shaping[problem.pair_state]
        for column, potential in enumerate(shaping.T.tolist()):
            checkpoint("reshaping")
            if any(potential):
                payoffs[:, column] += [
                    sum(flow * potential[to] for to, flow in row.items()) for row in tables.flows
                ]
        offsets = tables.start @ shaping
        limits = rationals(bound.sign * bound.exact_limit for bound in model.constraints) - offsets[1:]
        self._offset = float(rounded(offsets)[0])
        self._reshaped = loop_planner(replace(problem, paid=rounded(payoffs), limits=rounded(limits)))

    def upper_bound(self, weights: Floats, potential: Floats, wanted: float = math.inf) -> float:
        """Raises UnboundedError if a tight bound shows that staying in such a loop may be best."""
        offset = float(weights[0] * self._offset)
        values = self._reshaped.optimise(weights).values @ weights  # `potential` less Φ would not be level enough
        bound = LoopBounds(self._reshaped).upper_bound(weights, values, wanted - offset)
        bound += offset + 2 * EPS * (abs(offset) + abs(bound))
        if bound <= wanted < math.inf:
            problem = self.problem
            reward = problem.payoffs @ weights
            tie = _TIE * (np.abs(reward).max() + np.abs(potential).max())
            advantages = reward + problem.kernel @ potential - problem.per_pair(potential)
            self._form.refuse_better_loops(np.minimum(advantages + tie, 0.0), potential + tie)
        return bound


def _potential(problem: TotalProblem, signal: Floats) -> Scalars:
    """The most of `signal` that can be had along loops by stopping at will. Reshaped by it, no step gains."""
    if not (signal[problem.on_loop] > 0).any():
        return rationals([0] * problem.size)
    alone = replace(problem, paid=signal[:, None] * problem.on_loop[:, None], limits=np.zeros(0))
    everywhere = np.ones(problem.size, bool)
    each_state = EndComponents(np.arange(problem.size), np.zeros(len(signal), bool))
    stopping = total_quotient(alone, np.ones(len(signal), bool), each_state, everywhere, problem.on_loop).problem
    assert isinstance(stopping, TotalProblem)
    planner = loop_planner(replace(stopping, ends=~stopping.on_loop))
    values = planner.optimise(np.ones(1), planner.evaluate(stopping.first_pair[1:] - 1)).values[:, 0]
    gains = signal + problem.kernel @ values - problem.per_pair(values)
    is_tied = problem.on_loop & (gains >= -_TIE * (np.abs(signal) + values.max()))
    bases = values[end_components(problem, is_tied).representatives()]
    return np.asarray(_as_typed(values - bases) + _as_typed(bases))  # only the differences need be simple


def _as_typed(potential: Floats) -> Scalars:
    """The simple fractions, or else the short decimals, for which those floats seem to stand."""
    size = float(np.abs(potential).max()) or 1.0
    places = _DIGITS - math.ceil(math.log10(size))

    def typed(value: float) -> Fraction:
        simple = Fraction(value).limit_denominator(_SIMPLE)
        return simple if abs(simple - value) < 1e-11 * size else round(Fraction(value), places)

    distinct, places_of = np.unique(potential, return_inverse=True)
    return np.asarray(rationals(map(typed, distinct.tolist()))[places_of])
