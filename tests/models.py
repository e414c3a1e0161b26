"""Small models that several tests share."""

import numpy as np

from cmdp_lp import CMDP


def bandit(rewards, signals, limits, discount=0):
    """One state. `signals` has a row per constraint."""
    costs = np.array(signals, float)[:, None] if len(limits) else None
    return CMDP.from_arrays(np.ones((1, len(rewards), 1)), [rewards], costs, limits or None, [1], discount)


def random_model(rng, d, states=4, actions=3, discount=0.7, twist=None):
    """Strictly feasible, with signals in [0, 1] and limits a little below what a random policy reaches."""
    P = rng.random((states, actions, states)) ** 3
    signals = rng.random((1 + d, states, actions))
    available = np.ones((states, actions), bool)
    if twist == "unreachable":
        P[:-1, :, -1] = 0
    if twist == "ties":
        P[:, -1], signals[:, :, -1] = P[:, 0], signals[:, :, 0]
    if twist == "duplicate":
        signals[-1] = signals[1]
    if twist == "missing":
        available[1:, 0] = False
    P /= P.sum(axis=2, keepdims=True)
    rho, safe = np.identity(states)[0], np.where(available, signals[1:].sum(axis=0), -1).argmax(axis=1)
    moves, paid = P[np.arange(states), safe], signals[1:, np.arange(states), safe]
    limits = 0.93 * (rho @ np.linalg.solve(np.identity(states) - discount * moves, paid.T))
    if twist == "slack":
        limits[-1] = -0.1
    return CMDP.from_arrays(P, signals[0], signals[1:], limits, rho, discount, available=available)
