"""Policies, and mixtures that draw one policy at the start and follow it for ever."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from cmdp_lp.errors import InputError
from cmdp_lp.inputs.files import JsonObject, Location, write_json
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars, freeze
from cmdp_lp.problems.problem import Stepwise

POLICY_FORMAT = "cmdp-policy/1"
MEMORY_FORMAT = "cmdp-policy/2"  # its rows may name a state with a memory, as in "3 after alarm"
_NOT_ONE_POLICY = "This is a mixture of policies. Take one for each episode with draw(rng), or iterate over it."


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Action probabilities for each state. `np.asarray` gives (S, A), or (H, S, A) with a horizon."""

    decisions: Decisions
    stored: Scalars  # as the solver found it: a probability for each row, or a choice

    def __post_init__(self) -> None:
        freeze(self.stored)

    @property
    def is_choice(self) -> bool:
        """Whether `stored` has the place of each point's one action: far smaller, over a long horizon."""
        return Stepwise.is_choice(self.stored)

    @cached_property
    def by_row(self) -> Floats:
        if not self.is_choice:
            return self.stored
        by_row = np.zeros(self.decisions.rows)
        by_row[self.decisions.first_row[:-1] + self.stored] = 1.0
        freeze(by_row)
        return by_row

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.decisions.spread(self.by_row), dtype=dtype)

    def at_step(self, step: int) -> Floats:
        """The probability of each pair of that step. Without a horizon there is only step 0."""
        first = self.decisions.first_row_of_step
        if not self.is_choice:
            return self.by_row[first[step] : first[step + 1]]
        first_pair = self.decisions.steps[step].first_pair
        chances = np.zeros(first_pair[-1])
        chances[first_pair[:-1] + self.stored.reshape(len(first) - 1, -1)[step]] = 1.0
        return chances

    def played(self, step: int) -> Ints:
        """The pairs of that step that are played, apart from those that we added to the model."""
        return np.flatnonzero((self.at_step(step) > 0) & ~self.decisions.steps[step].added)

    def rows(self) -> list[list[Any]]:
        """[state, action, probability] for each action that is played, after the step if there is a horizon."""
        return self._rows(self.decisions.dynamics.own_states, self.decisions.dynamics.own_actions)

    def named_rows(self) -> list[list[Any]]:
        """The same for a file, which has names in place of the values that rules gave."""
        return self._rows(self.decisions.dynamics.states, self.decisions.dynamics.actions)

    def _rows(self, states: Sequence[Any], actions: Sequence[Any]) -> list[list[Any]]:
        rows = []
        for step, stage in enumerate(self.decisions.steps):
            pairs = self.played(step)
            when = [step] if self.decisions.timed else []
            columns = stage.pair_state[pairs], stage.pair_action[pairs], self.at_step(step)[pairs]
            cells = zip(*(column.tolist() for column in columns))
            rows += [[*when, states[state], actions[action], chance] for state, action, chance in cells]
        return rows

    def act(
        self, state: Hashable, rng: np.random.Generator, step: int = 0, seen: Iterable[Hashable] | None = None
    ) -> Any:
        """Draw an action. `step` matters only where there is a horizon.

        A policy with memory also needs the states `seen` earlier in the episode, in any order.
        """
        decisions = self.decisions
        dynamics = decisions.dynamics
        if decisions.timed and not 0 <= step < decisions.shape[0]:
            raise InputError(f"Step {step} is outside the horizon of {decisions.shape[0]}.")
        node = dynamics.find_states(state)[0]
        if decisions.memory:
            if seen is None:
                raise InputError("This policy has memory: give the states of the episode so far, as seen=[…].")
            node = decisions.memory.node_after(map(dynamics.find_state, seen), node)
        point = step * len(dynamics.states) + node if decisions.timed else node
        rows = slice(decisions.first_row[point], decisions.first_row[point + 1])
        return dynamics.own_actions[int(rng.choice(decisions.action[rows], p=self.by_row[rows]))]

    def as_mixture(self) -> "Mixture":
        return Mixture(self.decisions, np.ones(1), self.by_row[None])

    def save(self, path: Location) -> None:
        self.as_mixture().save(path)

    def __repr__(self) -> str:
        return f"Policy of shape {self.decisions.shape}"


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Iterating gives (weight, policy). Averaging the action probabilities would be another, wrong policy."""

    decisions: Decisions
    weights: Floats  # (K,)
    by_row: Floats  # (K, rows)
    notes: tuple[str, ...] = ()  # what was inferred while it was read from a file

    def __post_init__(self) -> None:
        freeze(self.weights, self.by_row)

    @classmethod
    def uniform(cls, decisions: Decisions, by_row: Floats) -> "Mixture":
        return cls(decisions, np.full(len(by_row), 1 / len(by_row)), by_row)

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[tuple[float, Policy]]:
        return ((float(weight), Policy(self.decisions, row)) for weight, row in zip(self.weights, self.by_row))

    def draw(self, rng: np.random.Generator) -> Policy:
        """The policy to follow for one whole episode."""
        return Policy(self.decisions, self.by_row[rng.choice(len(self), p=self.weights)])

    def as_mixture(self) -> "Mixture":
        return self

    def rows(self) -> NoReturn:
        raise InputError(_NOT_ONE_POLICY)

    def act(
        self, state: Hashable, rng: np.random.Generator, step: int = 0, seen: Iterable[Hashable] | None = None
    ) -> NoReturn:
        raise InputError(_NOT_ONE_POLICY)

    def to_json(self) -> JsonObject:
        components = [{"weight": weight, "rows": policy.named_rows()} for weight, policy in self]
        return {"format": MEMORY_FORMAT if self.decisions.memory else POLICY_FORMAT, "components": components}

    def save(self, path: Location) -> None:
        write_json(path, self.to_json())

    def __repr__(self) -> str:
        return f"Mixture of {len(self):,} policies of shape {self.decisions.shape}"


@dataclass(frozen=True, eq=False)
class Iterates:
    """Those of an algorithm, ours or anybody's: its policies in order, and what it kept beside each."""

    policies: Mixture  # with uniform weights, in order
    multipliers: Floats | None  # (T, d), in the model's units
    estimates: Floats | None = None  # (T, rows, 1 + d): the Q̂ that the learner had of each policy, in unit scale
    queries: Ints | None = None  # (T,): how many had been made by each iterate
    times: Ints | None = None  # (T,): the iterations made by each iterate, if not every one was kept


def reached_points(model: CMDP, policy: Policy) -> Bools:
    """The states, or with a horizon the states at each step, to which a policy can lead."""
    return model.posed.form.reached(policy.stored)
