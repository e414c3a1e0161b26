"""How the actions of a log are chosen."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.errors import InputError, shown
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.model.probabilities import ROW_SUM_TOLERANCE, require_distributions, require_probabilities
from primal_dual.simulators.environments import GymnasiumEnvironment, ModelEnvironment
from primal_dual.simulators.sources import draw

Environment: TypeAlias = ModelEnvironment | GymnasiumEnvironment
Played: TypeAlias = Policy | Mixture | ArrayLike | Callable[[int], int] | None
Chances: TypeAlias = dict[tuple[int, str], dict[str, float]]  # of each action's name, by step and state's name


class Behaviour:
    def __init__(self, policy: Played, environment: Environment, rng: np.random.Generator) -> None:
        self._environment = environment
        self._rng = rng
        self._function = policy if callable(policy) else None
        self._weights = np.ones(1)
        self._tables: list[Chances] = [{}]
        self._is_timed = False
        if isinstance(policy, Policy | Mixture):
            mixture = policy.as_mixture()
            if mixture.decisions.memory:
                raise InputError("The policy remembers what it has reached. Give a function that plays it.")
            self._weights = np.array(mixture.weights)
            self._tables = [_by_name(component.named_rows()) for _, component in mixture]
            self._is_timed = mixture.decisions.timed
        elif policy is not None and not callable(policy):
            self._tables = [_by_name(self._rows_of_array(policy))]

    def for_an_episode(self) -> Callable[[int, int], int]:
        """The action, given the state and the step."""
        if (function := self._function) is not None:
            return lambda state, _: function(state)
        return partial(self._draw, self._tables[draw(self._weights, self._rng)])

    def _draw(self, table: Chances, state: int, step: int) -> int:
        environment = self._environment
        actions = environment.actions(state, step)
        chances = table.get((step * self._is_timed, str(environment.state_name(state))))
        if chances is None:
            return actions[int(self._rng.random() * len(actions))]
        available = {str(environment.action_name(action)): action for action in actions}
        name = list(chances)[draw(np.array(list(chances.values())), self._rng)]
        if name not in available:
            raise InputError(f"State {shown(environment.state_name(state))} has no action {shown(name)}.")
        return available[name]

    def _rows_of_array(self, policy: Any) -> list[list[Any]]:
        table = real_array(policy, "The policy")
        if table.ndim != 2:
            raise InputError(f"A policy must be probabilities of shape (S, A); found {table.shape}.")
        require_probabilities(table.ravel(), lambda cell: f"State {cell // table.shape[1]}")
        totals = table.sum(axis=1)
        rows = np.repeat(np.arange(len(table)), table.shape[1])
        sums = np.where(totals > 0, totals, 1.0)
        require_distributions(table.ravel(), rows, sums, lambda state: f"State {state}", ROW_SUM_TOLERANCE)
        environment = self._environment
        cells = np.argwhere(table).tolist()
        return [[environment.state_name(s), environment.action_name(a), table[s, a]] for s, a in cells]


def _by_name(rows: list[list[Any]]) -> Chances:
    table: Chances = defaultdict(dict)
    for *step, state, action, chance in rows:
        table[step[0] if step else 0, str(state)][str(action)] = chance
    return dict(table)
