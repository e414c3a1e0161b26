"""One step of constrained policy iteration: the best policy under the limits, if the visits did not change.

Each state starts from its best pair at the last multipliers, and may move any part of its visits to another pair.
The LP lets a state's alternatives be taken independently. That errs only where two of them overtake the best in
one step, and so not at a fixed point.
"""

import math
from dataclasses import dataclass

import numpy as np

from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from cmdp_lp.problems.problem import Problem
from cmdp_lp.solvers.candidate import MethodFailedError
from cmdp_lp.solvers.iteration.boxed import BoxVertex, solve_boxed


@dataclass(frozen=True, eq=False)
class Step:
    policy: Floats
    weights: Floats  # (1, λ) towards the optimum, and (0, y) towards the widest margin
    choice: Ints  # the likeliest pair of each state
    mixed: Ints  # the other pairs that are played
    slack: Ints  # the constraints that are not tight
    room: float  # how far the limits can move, relative to their sizes, before other pairs are mixed
    switched: int  # how many states changed their choice


def first_step(problem: Problem, weights: Floats) -> Step:
    choice = problem.greedy(problem.compact_payoffs @ weights)
    return Step(problem.playing(choice), weights, choice, choice[:0], choice[:0], 0.0, problem.size)


def next_step(
    problem: Problem, last: Step, q_values: Floats, visits: Floats, needs: Floats, sizes: Floats
) -> Step:
    """`q_values` is (pairs, 1 + d). Its constraint columns, weighted by visits, must sum to `needs` or more."""
    state_of = problem.pair_state
    d = len(needs)
    priced = q_values @ last.weights
    mixed_states = state_of[last.mixed]
    priced[last.choice] += 16 * EPS * np.abs(priced[last.choice])  # ties keep their choice
    priced[last.mixed] = priced[last.choice[mixed_states]]
    choice = problem.greedy(priced)
    choice[mixed_states] = last.choice[mixed_states]
    switched = int(np.count_nonzero(choice != last.choice))
    others = len(priced) - len(choice)
    if not d:
        return Step(problem.playing(choice), last.weights, choice, last.mixed, last.slack, math.inf, switched)
    loss = priced[choice][state_of] - priced
    loss[choice] = np.inf
    loss[last.mixed] = -np.inf
    kept = q_values.take(choice, axis=0)
    missing = (needs - (visits @ kept)[1:]) / sizes
    likely = min(40 * d + 4 * (last.switched + switched), problem.size + d, others)
    for count in sorted({likely, others} - {0}):
        pairs = (loss <= np.partition(loss, count - 1)[count - 1]).nonzero()[0]
        change = q_values.take(pairs, axis=0) - kept.take(state_of[pairs], axis=0)
        caps = visits[state_of[pairs]]
        if vertex := _best_moves(last, pairs, change, caps, missing, sizes):
            slack = vertex.basis[(vertex.basis >= len(pairs)) & (vertex.basis < len(pairs) + d)] - len(pairs)
            weights = np.append(last.weights[0], np.maximum(-vertex.duals, 0.0) / sizes)
            weights[1 + slack] = 0.0
            moved = vertex.capped[: len(pairs)].nonzero()[0]
            moved = pairs[moved[(change[moved] @ weights).argsort()]]
            choice[state_of[moved]] = moved  # where several pairs of a state gain, the best is assigned last
            shares = {
                int(pairs[column]): level / caps[column]
                for column, level in zip(vertex.basis, vertex.levels)
                if column < len(pairs) and caps[column] > 0 and state_of[pairs[column]] not in state_of[moved]
            }
            policy, mixed = _mix(problem, choice, shares)
            return Step(policy, weights, choice, mixed, slack, vertex.room, switched + len(moved))
    raise MethodFailedError("the limits looked out of reach")


def _best_moves(
    last: Step, pairs: Ints, change: Floats, caps: Floats, missing: Floats, sizes: Floats
) -> BoxVertex | None:
    """The columns are `pairs`, a slack for each constraint, and towards the widest margin, that margin."""
    width = len(pairs)
    d = len(sizes)
    free = int(last.weights[0] == 0)
    rows = np.empty((d, width + d + free))
    np.divide(change.T[1:], sizes[:, None], out=rows[:, :width])
    rows[:, width : width + d] = -np.identity(d)
    rows[:, width + d :] = -1 / sizes[:, None]
    cost = np.concatenate([change[:, 0] * last.weights[0], np.zeros(d), np.ones(free)])
    caps = np.concatenate([caps, np.full(d + free, np.inf)])
    cold = width + np.arange(d + free)[::-1][:d]
    warm = np.concatenate([cold[:free], pairs.searchsorted(last.mixed), width + last.slack])
    vertex = solve_boxed(cost, rows, missing, caps, warm, free) if len(warm) == d else None
    return vertex or solve_boxed(cost, rows, missing, caps, cold, free)


def _mix(problem: Problem, choice: Ints, shares: dict[int, float]) -> tuple[Floats, Ints]:
    """The policy that gives pairs their `shares`, and the pairs played besides `choice`, which is updated."""
    policy = problem.playing(choice)
    mixed = list(shares)
    for pair, share in shares.items():
        main = choice[problem.pair_state[pair]]
        policy[pair] = min(max(share, 0.0), policy[main])
        policy[main] -= policy[pair]
    for index, pair in enumerate(mixed):
        state = problem.pair_state[pair]
        if policy[pair] > policy[choice[state]]:
            mixed[index] = choice[state]
            choice[state] = pair
    return policy, np.array(mixed, int)
