"""Algorithm 1 as its pseudocode reads, sharing no code with the product. Its dual update is exact."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np


def greedy(P, reward, gamma, exists):
    """Policy iteration. Ties go to the first action."""
    states = np.arange(len(P))
    policy = exists.argmax(axis=1)
    while True:
        values = np.linalg.solve(np.identity(len(P)) - gamma * P[states, policy], reward[states, policy])
        worth = np.where(exists, reward + gamma * P @ values, -np.inf)
        better = (worth >= worth.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
        if (better == policy).all():
            return policy
        policy = better


def values_of(P, signals, gamma, rho, policy):
    states = np.arange(len(P))
    return rho @ np.linalg.solve(np.identity(len(P)) - gamma * P[states, policy], signals[:, states, policy].T)


def round_to_net(value, U, eps1):
    """The nearest point of {k·ε₁ ≤ U} ∪ {U}; halves round up."""
    below = math.floor(value / eps1) * eps1
    above = min(below + eps1, U)
    return above if above - value <= value - below else below


def algorithm_1(P, r, c, b, rho, gamma, T, U, eta, eps1):
    """Returns how often each policy was played, the mean values, and the dual regret's sums (λ·g, g)."""
    exists, signals = P.sum(axis=2) > 0, np.concatenate([r[None], c])
    multipliers, counts = [Fraction(0)] * len(b), Counter()
    total, priced = np.zeros(len(signals)), 0.0
    for _ in range(T):
        prices = np.array(multipliers, float)
        policy = greedy(P, r + np.tensordot(prices, c, 1), gamma, exists)
        values = values_of(P, signals, gamma, rho, policy)
        gradient = values[1:] - b
        moved = (old - Fraction(eta) * Fraction(step) for old, step in zip(multipliers, gradient))
        multipliers = [round_to_net(min(max(value, 0), U), U, eps1) for value in moved]
        counts[tuple(policy.tolist())] += 1
        total, priced = total + values, priced + prices @ gradient
    return counts, total / T, priced
