"""Algorithm 4 of Liu's thesis: least-squares temporal differences with a bonus, backwards from the last step.

    Q_h = clip(φ·u_h + φ_h·w_h + β‖φ‖_{Λ⁻¹} + β‖φ_h‖_{Λ_h⁻¹}, 0, steps left)
    φ_h = Σ_s′ ψ(·, ·, s′) V_{h+1}(s′)

Episode k is evaluated on the data of the episodes before it, and then joins them.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cmdp_lp.arrays import Floats, Ints
from primal_dual.access import OnlineAccess
from primal_dual.episodic.mixtures import MixtureFeatures
from primal_dual.episodic.regression import Dense, OneHotKernel, OneHotSignals, Regression
from primal_dual.generative import require_queries
from primal_dual.history import History
from primal_dual.runs import Request
from primal_dual.sources import draw

_ACTIONS, _TRANSITIONS = range(2)  # the random streams


@dataclass(frozen=True, eq=False)
class Experience:
    """What the claims read of the episodes, in unit scale."""

    paths: Ints  # (K, H): the row that was played at each step
    fits: Floats  # (K, rows, 1 + d): Q before the bonus and the clipping
    widths: Floats  # (K, rows, 1 + d): the bonus over β
    signal_variances: Floats  # (K, H, 1 + d): φᵀΛ⁻¹φ along the path
    kernel_variances: Floats


class Lstd:
    def __init__(self, request: Request, history: History, features: MixtureFeatures, beta: float) -> None:
        task, signals = request.task, len(request.task.used_signals)
        shape = history.estimates.shape
        self._scale, self._decisions, self._beta = request.scale, task.decisions, beta
        self._states, horizon = len(task.states), len(task.steps)
        require_queries(request.simulator, history.length * horizon, "Set a smaller T")
        self._online = OnlineAccess(request.simulator, request.rng(_TRANSITIONS))
        self._rng = request.rng(_ACTIONS)
        self._first_pairs = [stage.first_pair[:-1] for stage in task.steps]
        self._layers = [slice(*ends) for ends in pairwise(task.decisions.first_row[:: self._states].tolist())]
        self._regressions = [self._for_layer(features, rows, signals) for rows in self._layers]
        paths, along = np.empty((history.length, horizon), int), np.empty((2, history.length, horizon, signals))
        self.experience = Experience(paths, np.empty(shape), np.empty(shape), *along)

    def action_values(self, episode: int, policy: Floats) -> Floats:
        """Play one episode, and give the optimistic Q of `policy`."""
        record, (signals, next_states) = self.experience, self._play(episode, policy)
        worth: Floats = np.empty_like(record.fits[episode])
        values = np.zeros((self._states, signals.shape[1]))
        for left, step in enumerate(reversed(range(len(self._layers))), 1):
            rows, (of_signals, of_kernel) = self._layers[step], self._regressions[step]
            (paid, paid_variance), (later, later_variance) = of_signals.predict(values), of_kernel.predict(values)
            fit = record.fits[episode, rows] = paid + later
            width = record.widths[episode, rows] = np.sqrt(paid_variance) + np.sqrt(later_variance)
            worth[rows] = np.maximum(np.minimum(fit + self._beta * width, left), 0.0)
            pair = int(record.paths[episode, step]) - rows.start
            record.signal_variances[episode, step] = paid_variance[pair]
            record.kernel_variances[episode, step] = later_variance[pair]
            of_signals.observe(pair, signals[step])
            if left > 1:  # after the last step V is 0, and so are the features
                of_kernel.observe(pair, values[next_states[step]])
            values = np.add.reduceat(policy[rows, None] * worth[rows], self._first_pairs[step])
        return worth

    def _play(self, episode: int, policy: Floats) -> tuple[Floats, list[int]]:
        """The signals that each step revealed, in unit scale, and its next state."""
        state, signals, next_states = self._online.reset(), [], []
        for step in range(len(self._layers)):
            point = step * self._states + state
            low, high = self._decisions.first_row[point : point + 2].tolist()
            row = self.experience.paths[episode, step] = low + draw(policy[low:high], self._rng)
            state, revealed = self._online.step(int(self._decisions.action[row]))
            signals.append(revealed)
            next_states.append(state)
        return self._scale.signals(self._scale.signs * np.array(signals)), next_states

    def _for_layer(self, features: MixtureFeatures, rows: slice, signals: int) -> tuple[Regression, Regression]:
        pairs, d1 = rows.stop - rows.start, features.kernel_dimension
        of_signals: Regression
        if features.signal is None:
            of_signals = OneHotSignals(pairs, signals)
        else:
            fixed = features.signal[rows]
            of_signals = Dense(lambda _: fixed, features.signal_dimension, signals)
        if features.kernel is None:
            return of_signals, OneHotKernel(pairs, self._states, signals)
        kernel = features.kernel[rows.start * d1 : rows.stop * d1]
        return of_signals, Dense(lambda values: (kernel @ values).T.reshape(signals, pairs, d1), d1, signals)
