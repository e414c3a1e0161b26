"""Ways to plant a fault in one of our learners: replace a named function, or wrap the learner as a plug-in would.

A fault is a function of pytest's `monkeypatch`.
"""

import functools

import numpy as np

from primal_dual.registry import find_learner
from primal_dual.toolkit import recipe_parameters


def wrapped(monkeypatch, owner, name, change):
    """`change` gets the honest function, and then its arguments."""
    honest = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments, **named: change(honest, *arguments, **named))


def seam(owner, name, change):
    return functools.partial(wrapped, owner=owner, name=name, change=change)


def scaled(owner, name, factor):
    """The function's result is multiplied by `factor`."""
    return seam(owner, name, lambda honest, *arguments: factor * honest(*arguments))


def with_argument(owner, name, position, change):
    """The function gets `change` of its argument at `position`, where a method's own object is at 0."""

    def call(honest, *arguments, **named):
        return honest(*arguments[:position], change(arguments[position]), *arguments[position + 1 :], **named)

    return seam(owner, name, call)


def with_result(owner, name, change):
    return seam(owner, name, lambda honest, *arguments, **named: change(honest(*arguments, **named)))


def together(*faults):
    return lambda monkeypatch: [fault(monkeypatch) for fault in faults]


def impostor(algorithm, change):
    """`change(honest, simulator, rng, **arguments)` runs under the learner's name, and so faces its claims."""

    def plant(monkeypatch):
        learner = find_learner(algorithm)
        honest = learner.function

        @functools.wraps(honest)
        def run(simulator, rng, **arguments):
            return change(honest, simulator, rng, **arguments)

        monkeypatch.setitem(vars(learner), "function", run)

    return plant


def misusing(algorithm, name, change):
    """The learner reports its parameter `name` as it was given, and works with `change` of it."""

    def run(honest, simulator, rng, **arguments):
        for iterate in honest(simulator, rng, **arguments | {name: change(arguments[name])}):
            simulator.report(**{name: arguments[name]})
            yield iterate

    return impostor(algorithm, run)


def given_other(algorithm, name, value):
    """The learner works with `value(the recipe's parameters, h)` for a parameter that nobody set."""

    def run(honest, simulator, rng, **arguments):
        usual = recipe_parameters(simulator, **{key: arguments.get(key) for key in ("T", "U", "shift")})
        return honest(simulator, rng, **arguments | {name: value(usual, simulator.task.mass)})

    return impostor(algorithm, run)


def changing_the_run(algorithm, change):
    """The learner returns `change` of its whole run."""
    return impostor(algorithm, lambda honest, *arguments, **named: change(honest(*arguments, **named)))


def choosing(algorithm, chosen):
    """The learner's output mixes the iterates `chosen(t)`, where t is the last."""

    def run(honest, simulator, rng, **arguments):
        for t, iterate in enumerate(honest(simulator, rng, **arguments)):
            simulator.choose(chosen(t))
            yield iterate

    return impostor(algorithm, run)


class OtherNoise(np.random.Generator):
    def __init__(self, rng, change):
        super().__init__(rng.bit_generator)
        self._change = change

    def uniform(self, *arguments):
        return self._change(super().uniform(*arguments))


def with_noise(change):
    """The learners of the empirical CMDP perturb the reward by `change` of their noise."""

    def run(honest, simulator, rng, **arguments):
        return honest(simulator, OtherNoise(rng, change), **arguments)

    return together(impostor("model-based", run), impostor("plug-in", run))


def whole_run(monkeypatch, algorithm, change):
    """`change(honest, simulator)` runs in place of a learner that returns a whole run."""

    def run(honest, simulator, rng, **arguments):
        return change(lambda given: honest(given, rng, **arguments), simulator)

    impostor(algorithm, run)(monkeypatch)
