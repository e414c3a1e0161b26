"""A stationary policy as a mixture of at most d + 1 deterministic ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from cmdp_lp.forms.form import Form
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.planning.planner import Planner
from cmdp_lp.problems.looping import LoopingProblem
from cmdp_lp.problems.problem import Layout
from cmdp_lp.progress import Deadline
from cmdp_lp.reductions.reduction import Reduction
from cmdp_lp.solvers.candidate import Column, MethodFailedError
from cmdp_lp.solvers.decomposition.columns import ColumnGeneration
from cmdp_lp.solvers.decomposition.master import FLOATS, Master

_FIT = 1e-9  # relative
NO_FLOW = 1e-11  # in an LP solver's answer, less than this is noise
_LOST = 1e-8  # divided by the pairs: flows so small that to ignore them all costs less than the tolerance
_OVERDRAFT = 100  # times the noise
_MOST_MIXING = 2000  # pairs, each of which takes a peel
_FIRST_FIT = 1e-4  # the share of the flows that is left
_CLOSE = 1e-11  # relative


def decompose(planner: Planner, policy: Floats) -> list[tuple[float, Column]]:
    """Peel off as much of one deterministic policy's occupancy as fits; each peel empties one pair."""
    problem = planner.problem
    occupancy = planner.occupancy(policy)
    left = occupancy.copy()
    usual = problem.greedy(policy)
    share = 1.0
    mixture = []
    while share > 0:
        options = problem.per_state((left > 0).astype(float))
        choice = np.where(options > 0, problem.greedy(left), usual)
        visits, totals = planner.follow(choice)
        mixed = np.flatnonzero((options > 1) & (visits > 0) & (left[choice] < share * visits))
        weight = share
        if len(mixed):
            emptied = mixed[np.argmin(left[choice[mixed]] / visits[mixed])]
            weight = float(left[choice[emptied]] / visits[emptied])
            left[choice] = np.maximum(left[choice] - weight * visits, 0.0)
            left[choice[emptied]] = 0.0
        mixture.append((weight, Column(choice, totals)))
        share = share - weight if share - weight > 1e-15 else 0.0
    mixture = _refitted(mixture, occupancy @ problem.paid, occupancy @ abs(problem.paid))
    if len(mixture) <= len(problem.limits) + 1:
        return mixture
    return best_of([column for _, column in mixture], np.minimum(problem.limits, totals_of(mixture)[1:]))


def mixture_with_flows(
    planner: Planner, flows: Floats, limits: Floats, widest: bool = False
) -> list[tuple[float, Column]]:
    """`decompose` for a looping problem, whose flows may be nearly balanced only.

    The weights are fitted afresh, so peeling can stop once a mixture does as well as the flows.
    """
    payoffs = planner.problem.compact_payoffs
    wanted = flows @ payoffs
    enough = _CLOSE * (flows @ abs(payoffs))

    def does_as_well(totals: Floats) -> bool:
        if widest:
            return bool((totals[1:] - limits + enough[1:]).min() >= (wanted[1:] - limits).min())
        meets_limits = (totals[1:] >= limits - enough[1:] / 1e4).all()
        return bool(meets_limits and totals[0] >= wanted[0] - enough[0])

    columns = []
    next_fit = _FIRST_FIT
    for column, share in _peels(planner, flows):
        columns.append(column)
        if share < next_fit:
            next_fit = share / 100
            mixture = best_of(columns, limits, widest)
            if does_as_well(totals_of(mixture)):
                return mixture
    return best_of(columns, limits, widest)


def _peels(planner: Planner, flows: Floats) -> Iterator[tuple[Column, float]]:
    """Each policy, with the share of the flows that is then left.

    A peel empties a pair of a state that mixes, or else a whole well. A policy that turns back at the rim of a
    well is there more often than the flows are, so states that do not mix may be overdrawn a little.
    """
    problem = planner.problem
    assert isinstance(problem, LoopingProblem)
    imbalances = np.abs(problem.per_state(flows) - flows @ problem.kernel - problem.start)
    imbalance = np.sort(imbalances)[-2:].min()  # an average's anchor gathers the errors of all other states
    noise = min(max(_LOST / len(flows), 100 * imbalance), NO_FLOW)
    left = flows.copy()
    share = 1.0
    mixing = int((flows > noise).sum() - problem.any_per_state(flows > noise).sum())
    for _ in range(min(mixing, _MOST_MIXING) + 4 * len(problem.limits) + 50):
        has_flow = left > noise
        choice = problem.within(left * has_flow)
        visits, totals = planner.follow(choice)
        states = np.flatnonzero(has_flow[choice] & (visits > 1e-100))
        weight = share
        if len(states):
            room = left[choice[states]]
            ratios = room / visits[states]
            overdraft = _OVERDRAFT * noise * (problem.per_state(has_flow.astype(int))[states] == 1)
            most = (ratios + overdraft / visits[states]).min()
            blocking = np.argmax(visits[states] * (ratios <= most))  # Harris's ratio test
            weight = float(ratios[blocking])
            if overdraft[blocking] and room[blocking] < 10 * noise:  # a trickle, which would take a peel a state
                noise = min(1.5 * noise, _OVERDRAFT * NO_FLOW)
        left[choice] -= weight * visits
        share -= weight
        yield Column(choice, totals), share
        if share < 10 * NO_FLOW:
            return


def split_at_merged(planner: Planner, policy: Floats) -> list[tuple[float, Floats]]:
    """`decompose`, for the merged states alone. Elsewhere each policy of the mixture plays as `policy` does."""
    problem = planner.problem
    assert isinstance(problem, LoopingProblem)
    is_merged = np.isin(problem.pair_state, problem.merged)
    left = planner.occupancy(policy) * is_merged
    share = 1.0
    mixture = []
    while share > 1e-15:
        options = problem.per_state((left > 0).astype(float))
        chosen = np.where(options > 0, problem.greedy(left), problem.greedy(policy))[problem.merged]
        part = np.where(is_merged, problem.playing(chosen), policy)
        flows = planner.occupancy(part) * is_merged
        mixed = chosen[(options[problem.merged] > 1) & (left[chosen] < share * flows[chosen])]
        ratios = left[mixed] / flows[mixed]
        weight = float(ratios.min(initial=share))
        left = np.maximum(left - weight * flows, 0.0)
        left[mixed[ratios == weight]] = 0.0
        mixture.append((weight, part))
        share -= weight
    return mixture


def totals_of(mixture: list[tuple[float, Column]]) -> Floats:
    return np.asarray(np.sum([weight * column.totals for weight, column in mixture], axis=0))


def _refitted(mixture: list[tuple[float, Column]], totals: Floats, sizes: Floats) -> list[tuple[float, Column]]:
    """Peeling leaves a tiny weight few digits, and its policy's totals may be huge. So fit it to the `totals`."""
    weights = np.array([weight for weight, _ in mixture])
    units = np.append(1.0, np.where(sizes > 0, sizes, 1.0))
    shares = np.array([weight * np.append(1.0, column.totals) / units for weight, column in mixture]).T
    missing = np.append(1.0, totals) / units - shares.sum(axis=1)
    changes = np.linalg.lstsq(shares, missing, rcond=_FIT)[0]
    if np.abs(shares @ changes - missing).max() > _FIT:  # a policy of negligible weight was left out
        return mixture
    weights *= 1 + changes
    return [(weight, column) for weight, (_, column) in zip(weights.tolist(), mixture) if weight > 0]


def among_played(planner: Planner, policy: Floats, deadline: Deadline) -> list[tuple[float, Column]]:
    """Where thousands of pairs tie, peeling would take a solve for each. So solve again, with only those pairs."""
    problem = planner.problem
    achieved = planner.occupancy(policy) @ problem.paid
    played = Reduction.of(problem, policy > 0)
    first = played.problem.greedy(played.project(policy))
    columns = ColumnGeneration(Planner(played.problem, totals_only=True), FLOATS, first, deadline)
    if (found := columns.optimum(np.minimum(problem.limits, achieved[1:]), "mixture")) is None:
        raise MethodFailedError("the policy's own totals looked out of reach")
    return [(float(weight), Column(played.pairs[each.choice], each.totals)) for weight, each in found.played]


def mixture_from(
    decisions: Decisions, form: Form, problem: Layout, columns: Sequence[tuple[float, Column]]
) -> Mixture:
    """The model's mixture, for deterministic policies of the `problem` that the form plans on."""
    weights = np.array([weight for weight, _ in columns])
    by_row = np.empty((len(columns), decisions.rows))
    for rows, (_, column) in zip(by_row, columns):
        rows[:] = Policy(decisions, form.lift(problem.playing(column.choice))).by_row
    return Mixture(decisions, weights / weights.sum(), by_row)


def best_of(columns: Sequence[Column], limits: Floats, widest: bool = False) -> list[tuple[float, Column]]:
    """The best mixture of those policies, or with `widest` the one with the greatest least margin."""
    master = Master(FLOATS, limits, [column.totals for column in columns], widest)
    if len(limits):
        master.optimise()
    if not widest:
        master.begin_second_phase()
        master.optimise()
    return [(float(weight), columns[index]) for weight, index in master.mixture if weight > 0]
