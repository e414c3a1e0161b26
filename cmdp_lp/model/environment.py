"""A model as a Gymnasium environment, in which an episode's plain sums have the model's values as their means.

Step t is reached with chance γ^t, since the episode ends with chance 1 − γ after each step has been paid.
"""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.model.dynamics import Stage
from cmdp_lp.model.posed import Posed
from cmdp_lp.numbers.arrays import Bools, Floats
from cmdp_lp.problems.graphs import leading_to

Info = dict[str, Any]


class Environment(gymnasium.Env[Any, Any]):  # type: ignore[misc]
    """Observations and actions are numbered as the rows and columns of a policy are.

    More reward is better, and the mean of an episode's `info["costs"]` must be at most `cost_limits`.
    """

    def __init__(self, posed: Posed, observation: str) -> None:
        require_known([observation], ("discrete", "one-hot"), "observation")
        self._decisions = posed.decisions
        self._discount = float(posed.timing.discount)
        self._payoffs = {stage: posed.payoffs(stage) for stage in set(self._decisions.steps)}
        self._start = np.cumsum(posed.product.start.floats)
        self._is_live = self._live_states(posed.product.pending)
        never_ends = self._discount == 1 and not self._decisions.timed and self._is_live.all()
        if posed.timing.average or never_ends:
            cause = (
                "A long-run average is no episode's sum"
                if posed.timing.average
                else "No episode of this model ends"
            )
            choices = f"{argument('discount', 'G')} below 1, or {argument('horizon', 'H')}"
            raise InputError(f"{cause}, so it has no environment. Give with_problem {choices}.")
        *_, states, actions = self._decisions.shape
        self._is_one_hot = observation == "one-hot"
        spaces = gymnasium.spaces
        self.observation_space = spaces.Box(0, 1, (states,)) if self._is_one_hot else spaces.Discrete(states)
        self.action_space = spaces.Discrete(actions)
        self.cost_limits: Floats = 0.0 - posed.signed_limits
        self._state = 0
        self._step = 0
        self._is_running = False

    def _live_states(self, pending: Bools) -> Bools:
        """Those from which something can still be paid, or a target is still to be reached."""
        matters = pending.copy()
        for stage, payoffs in self._payoffs.items():
            matters[stage.pair_state[payoffs.any(axis=1)]] = True
        return leading_to(self._decisions.dynamics.graph(), matters)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._state = self._draw(self._start)
        self._step = 0
        self._is_running = True
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """An action that the state lacks is played as the state's first, since many agents cannot be masked."""
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("No episode is running: call reset().")
        if not self.action_space.contains(action):
            raise InputError(
                f"An action is a number from 0 to {self._decisions.shape[-1] - 1}; found {shown(action)}."
            )
        stage = self._stage
        is_chosen = stage.pair_action[self._pairs] == action
        pair = self._pairs.start + int(is_chosen.argmax())
        payoffs = self._payoffs[stage][pair]
        moves = slice(*stage.kernel.indptr[pair : pair + 2])
        self._state = int(stage.kernel.indices[moves][self._draw(np.cumsum(stage.kernel.data[moves]))])
        self._step += 1
        is_last = self._decisions.timed and self._step == len(self._decisions.steps)
        is_over = bool(self.np_random.random() >= self._discount or is_last or not self._is_live[self._state])
        self._is_running = not is_over
        costs = 0.0 - payoffs[1:]
        paid = {"costs": costs, "cost": float(costs[0]) if len(costs) else 0.0}
        info = self._info() | paid | {"action_replaced": not is_chosen.any()}
        return self._observation(), float(payoffs[0]), is_over, False, info

    def action_masks(self) -> NDArray[np.int8]:
        """1 for each action that the current state has."""
        mask = np.zeros(self._decisions.shape[-1], np.int8)
        mask[self._stage.pair_action[self._pairs]] = 1
        return mask

    @property
    def _stage(self) -> Stage:
        steps = self._decisions.steps
        return steps[min(self._step, len(steps) - 1)]

    @property
    def _pairs(self) -> slice:
        return slice(*self._stage.first_pair[self._state : self._state + 2])

    def _draw(self, cumulative: Floats) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))

    def _observation(self) -> Any:
        if self._is_one_hot:
            return np.eye(1, len(self._start), self._state, dtype=np.float32)[0]
        return self._state

    def _info(self) -> Info:
        return {"action_mask": self.action_masks(), "step": self._step}


class SixValues(gymnasium.Wrapper[Any, Any, Any, Any]):  # type: ignore[misc]
    """Safety-Gymnasium's step: observation, reward, cost, terminated, truncated, info."""

    def step(self, action: Any) -> tuple[Any, float, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, float(reward), info["cost"], terminated, truncated, info
