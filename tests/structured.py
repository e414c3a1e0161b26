"""Lines, rings and grids with many limits or with loops, and SciPy's answers for them."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import cmdp_lp
from cmdp_lp import CMDP

CASES = Path(__file__).parent / "data" / "criteria"
QUESTIONS = {
    "shortest-path.csv": (
        5,
        {"discount": 1, "start": "gate", "minimize": "minutes", "constraints": ["risk<=0.25"]},
    ),
    "free-loop.csv": (2.5, {"discount": 1, "start": "desk", "constraints": ["spend<=1"]}),
    "must-sell.csv": (10, {"discount": 1, "start": "door", "constraints": ["action[sell]>=1"]}),
    "kiln.csv": (2, {"average": True, "start": "kiln", "constraints": ["smoke<=0.5"]}),
    "courier.prism": (0.6, {"discount": 1, "maximize": "reach[arrived]", "constraints": ["reach[lost]<=0.1"]}),
    "two-alarms.prism": (1.5, {"discount": 1, "maximize": "yield", "constraints": ["reach[rang]<=0.5"]}),
    "upload.prism": (3, {"until": "finished", "minimize": "hours", "constraints": ["fee<=3"]}),
}


def case(name):
    if name.endswith(".prism"):
        pytest.importorskip("stormpy")
    return cmdp_lp.load(CASES / name, **QUESTIONS[name][1])


def by_linprog(model, method="highs"):
    kernel, r, c, b, rho, gamma = model.to_arrays()
    flow = np.repeat(np.identity(len(rho)), r.shape[1], axis=1) - gamma * kernel.reshape(r.size, -1).T
    return linprog(-r.ravel(), -c.reshape(len(b), -1), -b, sparse.csr_array(flow), rho, method=method)


def line(size, up, down):
    """P for (S, A) chances of a step to either side. The rest stays."""
    up, down = np.broadcast_arrays(up, down)
    states = np.broadcast_to(np.arange(size)[:, None], up.shape)
    targets = np.stack([states + 1, states - 1, states], axis=-1).clip(0, size - 1).ravel()
    chances = np.stack([up, down, 1 - up - down], axis=-1).ravel()
    kernel = sparse.csr_array((chances, (np.arange(len(targets)) // 3, targets)), shape=(up.size, size))
    kernel.eliminate_zeros()
    return kernel


def zoned(side=20, zones=25, extra=()):
    """A slippery walk must spend a fair time in each strip of a grid."""
    model = cmdp_lp.load(f"example:slippery,size={side}")
    kernel, reward, *_ = model.to_arrays()
    size, actions = reward.shape
    kernel[-1] = kernel[-2]
    zone = np.arange(size) * zones // size
    costs = np.repeat((zone == np.array([*range(zones), *extra])[:, None])[..., None], actions, axis=2) * 1.0
    reward = np.repeat((np.random.default_rng(0).random(size) + 2 * zone / zones)[:, None], actions, axis=1)
    return CMDP.from_arrays(kernel, reward, costs, np.full(len(costs), 60 / zones), np.full(size, 1 / size), 0.99)


def with_pits(kinds, others):
    """Until the far corner a sure step costs 3, and one that may slip costs 1. Each kind of pit is forbidden."""
    rng = np.random.default_rng(0)
    x, y = divmod(np.arange(900), 30)
    moves = [(x + dx).clip(0, 29) * 30 + (y + dy).clip(0, 29) for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1))]
    sure = np.identity(900)[np.array(moves).T]
    sure[-1] = np.identity(900)[-1]
    kernel = np.concatenate([0.9 * sure + 0.1 * sure.mean(axis=1, keepdims=True), sure], axis=1)
    kind = np.where((rng.random(900) < 0.05) & (x > 0) & (y < 29), rng.integers(kinds, size=900), -1)
    costs = [-(kernel @ (kind == k)) for k in range(kinds)]
    costs += [np.outer(x == row, np.ones(8)) for row in range(others)]
    reward = -np.outer(x + y < 58, np.repeat([1.0, 3.0], 4))
    return CMDP.from_arrays(kernel, reward, costs, [0] * kinds + [3] * others, np.eye(900)[0], 0.99)


def ring(size, arcs, chances=(0.7, 0.2, 0.1)):
    """The average reward, with half a fair share of the time in each arc; and its optimum by SciPy."""
    rng = np.random.default_rng(0)
    up, down = np.array(chances), np.array(chances[::-1])
    eye = np.eye(size)[:, None]
    P = up[:, None] * np.roll(eye, 1, 2) + down[:, None] * np.roll(eye, -1, 2) + (1 - up - down)[:, None] * eye
    reward = rng.random((size, 3)) + np.sin(2 * np.pi * np.arange(size) / size)[:, None]
    zones = np.repeat(np.eye(arcs), size // arcs * 3, axis=1)
    limits = np.full(arcs, 0.5 / arcs)
    model = CMDP.from_arrays(P, reward, zones.reshape(arcs, size, 3), limits, np.full(size, 1 / size), 0)
    flow = sparse.csr_array(np.vstack([(eye - P).reshape(-1, size).T, np.ones(3 * size)]))
    plain = linprog(-reward.ravel(), -zones, -limits, flow, np.eye(size + 1)[-1], method="highs-ipm")
    return model.with_problem(average=True), -plain.fun


def walk(side, rng):
    """A slippery grid whose last corner ends the episode, and its flow equations."""
    size = side**2
    x, y = divmod(np.arange(size), side)
    steps = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    moves = np.stack(
        [np.eye(size)[(x + i).clip(0, side - 1) * side + (y + j).clip(0, side - 1)] for i, j in steps], 1
    )
    P = 0.75 * moves + 0.25 * moves[:, rng.permutation(4)]
    P[-1] = np.eye(size)[-1]
    return P, sparse.csr_array((np.eye(size)[:, None] - P)[:-1, :, :-1].reshape(-1, size - 1).T)


def total_by_linprog(flow, reward, cost, limit):
    start = np.eye(1, flow.shape[0])[0]
    return -linprog(-reward[:-1].ravel(), cost[:-1].reshape(1, -1), [limit], flow, start).fun


def posed(P, reward, cost, limit, **problem):
    reward[-1] = cost[-1] = 0
    return CMDP.from_arrays(P, reward, -cost, [-limit], np.eye(1, len(P))[0], 1).with_problem(**problem)


def shaped(side, free_share, nudge=0.0):
    rng = np.random.default_rng(side)
    P, flow = walk(side, rng)
    plain = -rng.integers(1, 4, (side**2, 4)) * (rng.random((side**2, 4)) >= free_share)
    cost = rng.integers(0, 3, (side**2, 4)) * (rng.random((side**2, 4)) < 0.3) * 1.0
    potential = np.append(rng.integers(-40, 40, side**2 - 1) / 8, 0)
    reward = plain + P @ potential - potential[:, None] + nudge * (P.diagonal(0, 0, 2).T < 1)
    limit = side / 4
    model = posed(P, reward, cost, limit, until=side**2 - 1)
    return model, lambda: total_by_linprog(flow, plain, cost, limit) - potential[0]


def slippery_lake(side, holes, rng):
    """A step goes sideways one time in five. Far from the holes, a policy can hover for 1e15 steps."""
    size = side * side
    ends = rng.random(size) < holes
    ends[[0, -1]] = False, True
    P = np.zeros((size, 4, size))
    for state, action in np.ndindex(size, 4):
        for turn, chance in [(0, 0.8), (1, 0.1), (3, 0.1)]:
            step = [(0, 1), (1, 0), (0, -1), (-1, 0)][(action + turn) % 4]
            y, x = np.clip(np.add(divmod(state, side), step), 0, side - 1)
            P[state, action, state if ends[state] else y * side + x] += chance
    return P


def lake_with_a_goal_to_stay_at(side):
    P = slippery_lake(side, 0.12, np.random.default_rng(2))
    model = CMDP.from_arrays(P, np.zeros(P.shape[:2]), None, None, np.eye(len(P))[0], 0.5)
    chance = cmdp_lp.solve(model.with_problem(discount=1, maximize=f"reach[{len(P) - 1}]")).value
    return model.with_problem(average=True, maximize=f"state[{len(P) - 1}]"), chance
