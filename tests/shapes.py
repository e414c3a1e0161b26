"""Models of any size in the shapes that trouble sparse solvers, with limits set as garnet sets them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from cmdp_lp import CMDP
from cmdp_lp.examples.random import with_midway_limits

ACTIONS = 3


def _scattered(rng, size, successors=6):
    shape = size, ACTIONS, successors
    return rng.integers(size, size=shape), rng.random(shape) + 0.1


def _along_a_line(rng, size, wrap):
    targets = np.arange(size)[:, None, None] + np.array([[-1, 0, 1]] * ACTIONS)
    return targets % size if wrap else targets.clip(0, size - 1), rng.random(targets.shape) ** 3 + 0.01


def _lattice(rng, size, axes):
    side = round(size ** (1 / axes))
    places = np.array(np.unravel_index(np.arange(side**axes), [side] * axes))
    moves = np.concatenate([np.identity(axes, int), -np.identity(axes, int)])
    ends = [np.ravel_multi_index(places + move[:, None], [side] * axes, mode="clip") for move in moves]
    targets = np.repeat(np.array(ends).T[:, None], ACTIONS, axis=1)
    return targets, rng.random(targets.shape) ** 4 + 0.01


def _with_reset(rng, size):
    targets, weights = _along_a_line(rng, size, wrap=False)
    targets[:, 0, 0] = 0
    return targets, weights


def _with_sink(rng, size, chance):
    targets, weights = _scattered(rng, size - 1)
    targets[:, :, 0], weights[:, :, 0] = size - 1, chance * weights[:, :, 0]
    return np.concatenate([targets, np.full_like(targets[:1], size - 1)]), np.concatenate([weights, weights[:1]])


GRAPHS = {
    "scattered": _scattered,
    "sparse": lambda rng, size: _scattered(rng, size, 2),
    "deterministic": lambda rng, size: _scattered(rng, size, 1),
    "ring": lambda rng, size: _along_a_line(rng, size, wrap=True),
    "reset": _with_reset,
    "square": lambda rng, size: _lattice(rng, size, 2),
    "cube": lambda rng, size: _lattice(rng, size, 3),
    "sink": lambda rng, size: _with_sink(rng, size, 0.1),
    "rare sink": lambda rng, size: _with_sink(rng, size, 1e-9),
}
TWISTS = ("plain", "one start", "whole", "tied", "scales", "penalty", "last state", "never", "horizon", "beyond")


def shaped_model(rng, graph, size, twist="plain", discount="0.95", d=2):
    targets, weights = GRAPHS[graph](rng, size)
    size, _, successors = targets.shape
    signals, start = rng.random((1 + d, size, ACTIONS)), np.full(size, 1 / size)
    if twist in ("one start", "last state", "horizon"):
        start = np.eye(1, size)[0]
    if twist in ("whole", "never"):
        signals = signals.round()
    if twist == "tied":
        targets[:, 1], weights[:, 1], signals[:, :, 1] = targets[:, 0], weights[:, 0], signals[:, :, 0]
    if twist == "scales":
        signals *= 10.0 ** rng.integers(-4, 10, (1 + d, 1, 1))
    if twist == "penalty":
        signals[0, ::5, 0] = -1e12
    if twist == "last state":
        signals[-1] = 0
        signals[-1, -1] = -1e9 if graph == "rare sink" else -1
    if twist == "never":
        signals[-1] -= 1
        signals[-1, :, 0] = 0
    chances = (weights / weights.sum(axis=2, keepdims=True)).ravel()
    kernel = sparse.csr_array((chances, targets.ravel(), np.arange(0, chances.size + 1, successors)))
    kernel.resize(size * ACTIONS, size)
    draft = with_midway_limits(graph, kernel, signals, start, Fraction(discount))
    model: CMDP = replace(draft, horizon=20 if twist == "horizon" else None).pose()
    limits = [constraint.exact_limit for constraint in model.constraints]
    if twist == "never":
        limits = [limit * Fraction(8, 10) for limit in limits[:-1]] + [Fraction(0)]
    if twist == "horizon":
        limits = [limit * (1 - Fraction(discount) ** 20) for limit in limits]
    return model.with_limits([limit * Fraction(14, 10) for limit in limits] if twist == "beyond" else limits)
