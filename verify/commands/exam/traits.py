"""What the models on which a solver fails have in common, and those on which it passes mostly lack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from scipy import sparse

from cmdp_lp import Infeasible, Optimum
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.problems.graphs import reachable
from verify.commands.exam.questions import Question
from verify.report.numbers import number

_MOST_NAMED = 2


@dataclass(frozen=True)
class Trait:
    """A model has it to some degree. `words` has a place for that, unless it can only be 0 or 1."""

    words: str
    degree: SupportsFloat
    notable: float = 1  # the least degree that is worth naming; both are negated where the less, the harder

    def __str__(self) -> str:
        return self.words.format(number(abs(float(self.degree)), 6))


def traits_of(question: Question, answer: Optimum | Infeasible) -> list[Trait]:
    """Always the same ones, in the same order. Of two that tell as much, the earlier is named."""
    kernel = question.kernel
    signals = question.signals
    limited = signals[1:].reshape(question.constraints, signals[0].size)
    sizes = np.abs(signals).max(axis=(1, 2))
    chances = kernel[kernel > 0]
    is_reached = reachable(sparse.csr_array(kernel.sum(axis=1)), question.start > 0)
    is_optimum = isinstance(answer, Optimum)
    prices = answer.multipliers if isinstance(answer, Optimum) else np.zeros(0)
    played = _played(answer)
    mixed = (played > 0).sum(axis=1)
    return [
        Trait("limits that no policy meets", not is_optimum),
        Trait("a horizon", question.horizon is not None),
        Trait("a long-run average", question.criterion == "average"),
        Trait("a limit on a chance", question.criterion == "reach"),
        Trait("totals with no discount", question.criterion in ("total", "reach")),
        Trait("a state that lacks an action", question.available is not None and not question.available.all()),
        Trait("no limits", not question.constraints),
        Trait("a limit that binds", prices.any()),
        Trait("a limit that does not bind", not prices.all()),
        Trait("an optimum that randomises", (mixed > 1).any()),
        Trait("as many states as actions", question.states == question.actions),
        Trait("a random start", question.start.max() < 1),
        Trait("a start other than state 0", question.start[0] < 1),
        Trait("random moves", chances.min() < 1),
        Trait("a state that cannot be reached", not is_reached.all()),
        Trait("a state that the optimum never visits", is_optimum and not mixed.all()),
        Trait("two limits on one signal", len(np.unique(limited, axis=0)) < len(limited)),
        Trait("a limit of 0", not question.limits.all()),
        Trait("a negative limit", (question.limits < 0).any()),
        Trait("a negative reward", (signals[0] < 0).any()),
        Trait("a limited signal that is negative", (limited < 0).any()),
        Trait("two actions with the same moves and reward", _has_a_tie(question)),
        Trait("{} or more limits", question.constraints, 2),
        Trait("{} or more limits that bind", np.count_nonzero(prices), 2),
        Trait("{} or more states", question.states, 2),
        Trait("{} or more actions", question.actions, 3),
        Trait("a discount of {} or more", 0 if question.horizon else question.discount, 0.5),
        Trait("an optimum that randomises in {} or more states", np.count_nonzero(mixed > 1), 2),
        Trait("an optimum that mixes {} or more actions in a state", mixed.max(initial=0), 3),
        Trait("a multiplier of {} or more", prices.max(initial=0), 5),
        Trait("a signal as large as {}", sizes.max(), 2),
        Trait("a signal that is never larger than {}", -sizes[sizes > 0].min(initial=np.inf), -0.05),
        Trait("a move with a chance of {} or less", -chances.min(), -0.05),
        Trait("an optimal action with a probability of {} or less", -played[played > 0].min(initial=1), -0.05),
    ]


def _played(answer: Optimum | Infeasible) -> Floats:
    """(points, A): the optimum's probabilities, with zeros where it never goes."""
    if not isinstance(answer, Optimum):
        return np.zeros((0, 1))
    decisions = answer.model.posed.decisions
    policy = answer.policy.as_mixture().by_row[0]
    reached = answer.model.posed.form.reached(policy)
    return decisions.spread(policy * reached[decisions.point]).reshape(len(reached), -1)


def _has_a_tie(question: Question) -> bool:
    outcomes = np.concatenate([question.kernel, question.signals[0, ..., None]], axis=2)
    is_alike = (outcomes[:, :, None] == outcomes[:, None]).all(axis=3)
    return bool(is_alike.sum() > question.states * question.actions)


def shared_trait(failing: Sequence[list[Trait]], passing: Sequence[list[Trait]]) -> str:
    """A sentence on the traits of every failing model that rule out most passing ones. It may be empty."""
    if not failing or not passing:
        return ""
    shared = [min(column, key=lambda trait: float(trait.degree)) for column in zip(*failing)]
    degrees = np.array([[trait.degree for trait in traits] for traits in passing], float)
    has = degrees >= [float(trait.degree) for trait in shared]
    weights = np.array([0.8 if "{}" in trait.words else 1.0 for trait in shared])  # some threshold always fits
    weights *= [float(trait.degree) >= trait.notable for trait in shared]
    is_alike = np.ones(len(passing), bool)
    named = []
    for _ in range(_MOST_NAMED):
        ruled_out = weights * (~has[is_alike]).sum(axis=0)
        best = int(ruled_out.argmax())
        if ruled_out[best] <= max(is_alike.sum() / 4, len(passing) / 20):
            break
        named.append(str(shared[best]))
        is_alike &= has[:, best]
    if not named:
        return ""
    others = f"{is_alike.sum():,} of the {len(passing):,} that passed"
    return f"Every model that failed in this way has {', and '.join(named)}, against {others}."
