"""What trips solvers, added at random to the models that `verify.search` draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cmdp_lp.numbers.arrays import Floats
from verify.commands.exam.questions import Kind, Question
from verify.search.drawing import draw, draw_limits, one_of, share
from verify.search.instance import Space, distributions, floored, significant, tidy, with_entry

_Chances = dict[Callable[[Question, Generator], Question], float]

_LONG = 10  # states


def draw_question(space: Space, kinds: Sequence[Kind], unit_scale: bool, rng: Generator) -> Question:
    """Each of `kinds` is as likely as a plain model. With `unit_scale`, signals stay in [0, 1]."""
    kind = one_of(rng, None, *kinds)
    if kind == "horizon":
        space = replace(space, discount=None, horizons=space.horizons or (1, 2, 3, 5, 10))
    elif kind in ("total", "reach", "average"):
        space = replace(space, discount=(0.5, 0.99), horizons=())
    if rng.random() < 0.15:  # so that a slip of the axes raises no error
        side = int(rng.integers(2, max(min(space.states[1], space.actions[1]), 2) + 1))
        space = replace(space, states=(side, side), actions=(side, side))
    question = Question(**vars(draw(space, rng)))
    if question.states > _LONG and rng.random() < 0.5:
        question = _far_reward(question, rng)
    else:
        question = _with_some(question, _OF_MOVES, rng)
    if kind == "action-sets" or ("action-sets" in kinds and rng.random() < 0.2):
        question = _with_action_sets(question, rng)
    question = replace(question, limits=draw_limits(question, rng))
    if question.constraints:
        question = _with_some(question, _OF_LIMITS, rng)
        if not unit_scale:
            question = _with_some(question, _OF_COSTS, rng)
        if kind == "infeasible":
            question = _out_of_reach(question, rng)
    if not unit_scale:
        question = _with_some(question, _OF_SCALES, rng)
    if rng.random() < 0.3:
        order = rng.permutation(question.states)
        question = question.keeping_states(order, np.argsort(order))
    return replace(question, criterion=kind) if kind in ("total", "reach", "average") else question


def _with_some(question: Question, chances: _Chances, rng: Generator) -> Question:
    for change, chance in chances.items():
        if rng.random() < chance:
            question = change(question, rng)
    return question


def inner_limits(question: Question, rng: Generator) -> Floats:
    """The values of a policy that plays every action. Such limits leave room, and often bind."""
    weights = rng.uniform(0.2, 1, (question.states, question.actions))
    policy = distributions(weights if question.available is None else weights * question.available)
    return floored(question.values(policy)[1:], 4)


def _dense(question: Question, rng: Generator) -> Question:
    """No two numbers are alike, so the optimum is unique, and every entry matters."""
    kernel = distributions(rng.random(question.kernel.shape) ** 3 + 1e-9, 3)
    return replace(question, kernel=kernel, signals=rng.random(question.signals.shape).round(3))


def _far_reward(question: Question, rng: Generator) -> Question:
    """The last action walks a corridor to the reward. The others stay or go back to the start, for a little."""
    here = np.arange(question.states)
    targets = np.repeat(one_of(rng, here, 0 * here)[:, None], question.actions, axis=1)
    targets[:, -1] = np.minimum(here + 1, here[-1])
    signals = question.signals.copy()
    signals[0] = 0.0
    signals[0, :, :-1] = one_of(rng, 0.001, 0.1)
    signals[0, -1] = 1.0
    states = np.eye(question.states)
    return replace(question, kernel=states[targets], signals=signals, start=states[0])


def _temptation(question: Question, rng: Generator) -> Question:
    """An action that stays where it is pays a little at once, which tempts a short sight."""
    stays = np.einsum("sas->sa", question.kernel) > 0.5
    reward = np.maximum(question.signals[0], one_of(rng, 0.01, 0.1, 0.5) * stays)
    return replace(question, signals=with_entry(question.signals, 0, reward))


def _rare_move(question: Question, rng: Generator) -> Question:
    """Some actions may fall into a new last state, a trap or a prize, with a chance of 1e-7 to 1e-2."""
    grown = question.keeping_states(np.append(np.arange(question.states), 0), np.arange(question.states))
    slip = significant(10 ** -rng.uniform(2, 7), 1) * rng.integers(2, size=(grown.states, grown.actions, 1))
    slip[-1] = 1
    grown.signals[:, -1] = rng.integers(2, size=(len(grown.signals), 1))
    return replace(grown, kernel=tidy((1 - slip) * grown.kernel + slip * np.eye(grown.states)[-1]))


def _tie(question: Question, rng: Generator) -> Question:
    """One action moves and pays as another does. The limited signals may still tell them apart."""
    source, copy = rng.integers(question.actions, size=2)
    kernel = question.kernel.copy()
    signals = question.signals.copy()
    kernel[:, copy] = kernel[:, source]
    alike = one_of(rng, slice(1), slice(1), slice(1, None), slice(None))
    signals[alike, :, copy] = signals[alike, :, source]
    return replace(question, kernel=kernel, signals=signals)


def _with_action_sets(question: Question, rng: Generator) -> Question:
    available = rng.random((question.states, question.actions)) < 0.6
    available[np.arange(question.states), rng.integers(question.actions, size=question.states)] = True
    return replace(question, available=available)


def _all_binding(question: Question, rng: Generator) -> Question:
    """The reward is against every limit, so the optimum randomises once for each."""
    signals = question.signals.copy()
    noise = one_of(rng, 0.01, 0.1) * rng.random(signals[0].shape)
    signals[0] = (0.9 * (1 - signals[1:].mean(axis=0)) + noise).round(4)
    return replace(question, signals=signals, limits=inner_limits(question, rng))


def _duplicate(question: Question, rng: Generator) -> Question:
    """One signal has two limits, which may be equal. Either may be the tighter."""
    order = rng.permutation(np.append(np.arange(question.constraints), 0))
    doubled = question.keeping_limits(order)
    doubled.limits[rng.choice(np.flatnonzero(order == 0))] *= one_of(rng, 1.0, 0.9, 0.5)
    return doubled


def _with_room(question: Question, rng: Generator) -> Question:
    """Limits at the very edge of what can be met are mostly unfair to floating point."""
    return replace(question, limits=tidy(question.limits - one_of(rng, 1e-3, 1e-2) * np.abs(question.limits)))


def _band(question: Question, rng: Generator) -> Question:
    """The first signal is limited from both sides."""
    values = inner_limits(question, rng)
    width = one_of(rng, 0.001, 0.01, 0.1) * question.mass
    limits = tidy(np.append(values, -values[0]) - width)
    return replace(question, signals=np.concatenate([question.signals, -question.signals[1:2]]), limits=limits)


def _prohibition(question: Question, rng: Generator) -> Question:
    """One limit is a budget of 0, on a cost that a policy can avoid."""
    safe = question.best_policies(question.signals[1:].sum(axis=0)[None])[0]
    signals = question.signals.copy()
    signals[-1] = 0.0 - (safe == 0) * rng.integers(2, size=safe.shape)
    guarded = replace(question, signals=signals)
    return replace(guarded, limits=np.append(floored(0.9 * guarded.values(safe)[1:-1], 5), 0.0))


def _as_costs(question: Question, rng: Generator) -> Question:
    """Budgets on costs, as `to_arrays` gives them: with negative signals and limits."""
    return _shifted(question, np.append(0.0, -question.signals[1:].max(axis=(1, 2))))


def _flattened(question: Question, rng: Generator) -> Question:
    """The limited signals differ little beside their size, so that their multipliers are large beside it."""
    offsets = np.full(question.constraints, one_of(rng, -300.0, 300.0, 2000.0))
    return _shifted(question, np.append(0.0, offsets))


def _centred(question: Question, rng: Generator) -> Question:
    """Every limit is 0, and the signals have both signs."""
    centred = _shifted(question, np.append(0.0, -question.limits / question.mass))
    return replace(centred, limits=np.zeros(question.constraints))


def _out_of_reach(question: Question, rng: Generator) -> Question:
    """Each limit moves towards its signal's best value, or past it."""
    beyond = question.greatest_values() + one_of(rng, 0.0, share(rng)) * question.mass
    return replace(question, limits=(beyond + one_of(rng, 0.0, 0.1) * (question.limits - beyond)).round(4))


def _shifted(question: Question, offsets: Floats) -> Question:
    signals = tidy(question.signals + offsets[:, None, None])
    return replace(question, signals=signals, limits=tidy(question.limits + offsets[1:] * question.mass))


def _offset(question: Question, rng: Generator) -> Question:
    return _shifted(question, rng.choice([0, -0.5, -1, -2, -10, 10, -1000, 1000], len(question.signals)))


def _rescaled(question: Question, rng: Generator) -> Question:
    return question.scaled(10.0 ** rng.choice([0, 0, 0, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6], len(question.signals)))


def _penalty(question: Question, rng: Generator) -> Question:
    """One pair's reward dwarfs the others'."""
    pair = int(rng.integers(question.states)), int(rng.integers(question.actions))
    return replace(question, signals=with_entry(question.signals, (0, *pair), one_of(rng, -100, -1000, 100)))


# Each with the chance that a model has it. The limits are drawn after the moves, and the rest keep them feasible.
_OF_MOVES: _Chances = {_dense: 0.25, _temptation: 0.15, _rare_move: 0.2, _tie: 0.15}
_OF_LIMITS: _Chances = {_all_binding: 0.25, _duplicate: 0.1, _with_room: 0.6}
_OF_COSTS: _Chances = {_band: 0.05, _prohibition: 0.07, _as_costs: 0.15, _flattened: 0.08, _centred: 0.04}
_OF_SCALES: _Chances = {_offset: 0.15, _rescaled: 0.25, _penalty: 0.05}
