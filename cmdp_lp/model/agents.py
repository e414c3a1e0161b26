"""A policy that is given as a function of the state, or as a dict: what it plays at each point of a model."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from cmdp_lp.errors import InputError, shown, within
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.matrices import real_array
from cmdp_lp.numbers.arrays import Floats

Agent: TypeAlias = Callable[..., Any] | Mapping[Any, Any]

_STEP_NAMES = ("step", "t", "h", "time")
_QUESTIONS = 200  # in all at least, and two for each state, to notice a function that draws its action


@dataclass(frozen=True)
class Reading:
    """States and actions are the model's own, or else `by_number`, as an environment gives and takes them."""

    model: CMDP
    agent: Agent
    by_number: bool = False

    def answers(self) -> tuple[Floats, dict[int, InputError]]:
        """(points, A) probabilities; and for each point that has NaN, why there is no answer."""
        decisions = self.model.posed.decisions
        *_, states, actions = decisions.shape
        points = states * (len(decisions.steps) if self._is_timed else 1)
        repeats = 1 if isinstance(self.agent, Mapping) else max(_QUESTIONS // points, 2)
        table = np.full((points, actions), np.nan)
        errors = {}
        for point in range(points):
            try:
                with within(decisions.place(point, with_step=self._is_timed)):
                    table[point] = self._agreed([self._ask(*divmod(point, states)) for _ in range(repeats)])
            except InputError as error:
                errors[point] = error
        return table, errors

    def _agreed(self, asked: list[Any]) -> Floats:
        first, *others = map(self._chances, asked)
        if not np.allclose(first, others or first, rtol=1e-6, atol=1e-9, equal_nan=True):
            raise InputError("The policy's answer changes from call to call. If it draws, give its probabilities.")
        return first

    @cached_property
    def _is_timed(self) -> bool:
        if isinstance(self.agent, Mapping):
            return any(step is not None for step, _ in self._entries)
        return self._step_parameter is not None

    @cached_property
    def _step_parameter(self) -> tuple[int, str] | None:
        """Its place and name. The name tells it from the state, since both may be numbers."""
        assert callable(self.agent)
        try:
            names = list(inspect.signature(self.agent).parameters)
        except ValueError:  # some built-in functions have none
            return None
        places = [(place, name) for place, name in enumerate(names) if name in _STEP_NAMES]
        return places[0] if places and self.model.horizon and len(names) > 1 else None

    @cached_property
    def _entries(self) -> dict[tuple[int | None, int], Any]:
        """Of a dict, by step and state."""
        assert isinstance(self.agent, Mapping)
        entries: dict[tuple[int | None, int], Any] = {}
        for key, value in self.agent.items():
            try:
                entries[None, self._state_number(key)] = value
            except InputError:
                if not (isinstance(key, tuple) and len(key) == 2 and key[0] in range(self.model.horizon or 0)):
                    raise
                entries[key[0], self._state_number(key[1])] = value
        return entries

    def _state_number(self, key: Any) -> int:
        dynamics = self.model.posed.decisions.dynamics
        return _number(key, len(dynamics.states)) if self.by_number else dynamics.find_state(key)

    def _ask(self, step: int, node: int) -> Any:
        memory = self.model.posed.decisions.memory
        state = int(memory.state[node]) if memory else node
        if isinstance(self.agent, Mapping):
            for key in [(step, node), (None, node), (step, state), (None, state)]:
                if key in self._entries:
                    return self._entries[key]
            raise InputError("The policy has no entry for it, and can get there.")
        given = node if self.by_number else self.model.states[state]
        try:
            if self._step_parameter is None:
                return self.agent(given)
            place, name = self._step_parameter
            return self.agent(given, **{name: step}) if place else self.agent(step, given)
        except Exception as error:
            raise InputError(f"The policy raised {type(error).__name__}: {error}") from error

    def _chances(self, answer: Any) -> Floats:
        """From an action, a dict of actions' probabilities, or a probability for each action."""
        chances: Floats = np.zeros(len(self.model.actions))
        if isinstance(answer, Mapping):
            actions = list(map(self._action_number, answer))
            np.add.at(chances, actions, real_array(list(answer.values()), "The probabilities"))
        elif self._is_action(answer):
            chances[self._action_number(np.asarray(answer).item() if hasattr(answer, "ndim") else answer)] = 1
        elif np.shape(answer) == chances.shape:
            chances = real_array(answer, "The probabilities")
        else:
            raise InputError(
                f"The policy must give an action, or {len(chances)} probabilities; found {shown(answer)}."
            )
        return chances

    def _is_action(self, answer: Any) -> bool:
        if isinstance(answer, tuple):  # as a rule-built action may be
            return answer in self.model.actions
        return not isinstance(answer, list) and np.ndim(answer) == 0

    def _action_number(self, action: Any) -> int:
        """A number can be no more than a place in the list, if no action has a number as its name."""
        if self.by_number or (isinstance(action, Integral) and not self._has_numbers_as_names):
            return _number(action, len(self.model.actions))
        return self.model.dynamics.find_action(action)

    @cached_property
    def _has_numbers_as_names(self) -> bool:
        return any(str(name).lstrip("-").isdigit() for name in self.model.dynamics.actions)


def _number(value: Any, count: int) -> int:
    if not (isinstance(value, Integral) and 0 <= int(value) < count):
        raise InputError(f"Expected a number from 0 to {count - 1}; found {shown(value)}.")
    return int(value)
