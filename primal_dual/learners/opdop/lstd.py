"""Algorithm 4 of Liu's thesis: least-squares temporal differences with a bonus, backwards from the last step.

    Q_h = clip(φ·u_h + φ_h·w_h + β‖φ‖_{Λ⁻¹} + β‖φ_h‖_{Λ_h⁻¹}, 0, steps left)
    φ_h = Σ_s′ ψ(·, ·, s′) V_{h+1}(s′)

Episode k is evaluated on the data of the episodes before it, and then joins them.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cmdp_lp import InputError
from primal_dual import Episode, Task
from primal_dual.toolkit import Floats, Ints

from .features import MOST_ENTRIES, MixtureFeatures
from .regression import Dense, OneHotKernel, OneHotSignals, Regression


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    """What the claims read of the episodes, in unit scale."""

    paths: Ints  # (K, H): the row that was played at each step
    fits: Floats  # (K, rows, 1 + d): Q before the bonus and the clipping
    widths: Floats  # (K, rows, 1 + d): the bonus over β
    signal_variances: Floats  # (K, H, 1 + d): φᵀΛ⁻¹φ along the path
    kernel_variances: Floats


class Lstd:
    def __init__(self, task: Task, episodes: int, features: MixtureFeatures, beta: float) -> None:
        signals = len(task.signs)
        horizon = task.shape[0]
        rows = int(task.available.sum())
        if episodes * rows * signals > MOST_ENTRIES:
            raise InputError(
                f"Too large: opdop keeps its fit of every episode. Parameter T can be at most "
                f"{MOST_ENTRIES // (rows * signals):,}."
            )
        actions = task.available.sum(axis=-1)  # (H, S)
        self._beta = beta
        self._states = len(task.states)
        self._first_pairs = actions.cumsum(axis=1) - actions
        self._layers = [slice(*ends) for ends in pairwise([0, *actions.sum(axis=1).cumsum().tolist()])]
        self._regressions = [self._for_layer(features, layer, signals) for layer in self._layers]
        self._row_at = task.available.cumsum().reshape(task.shape) - 1
        self.experience = EpisodeRecord(
            paths=np.empty((episodes, horizon), int),
            fits=np.empty((episodes, rows, signals)),
            widths=np.empty((episodes, rows, signals)),
            signal_variances=np.empty((episodes, horizon, signals)),
            kernel_variances=np.empty((episodes, horizon, signals)),
        )

    def q_values(self, k: int, policy: Floats, episode: Episode) -> Floats:
        """The optimistic Q of `policy`, by rows, before `episode` joins the data as number k."""
        record = self.experience
        record.paths[k] = self._row_at[np.arange(len(episode.actions)), episode.states[:-1], episode.actions]
        q_values: Floats = np.empty_like(record.fits[k])
        values = np.zeros((self._states, q_values.shape[1]))
        for left, step in enumerate(reversed(range(len(self._layers))), 1):
            rows = self._layers[step]
            of_signals, of_kernel = self._regressions[step]
            payoffs, payoff_variance = of_signals.predict(values)
            later, later_variance = of_kernel.predict(values)
            fit = record.fits[k, rows] = payoffs + later
            width = record.widths[k, rows] = np.sqrt(payoff_variance) + np.sqrt(later_variance)
            q_values[rows] = np.maximum(np.minimum(fit + self._beta * width, left), 0.0)
            pair = int(record.paths[k, step]) - rows.start
            record.signal_variances[k, step] = payoff_variance[pair]
            record.kernel_variances[k, step] = later_variance[pair]
            of_signals.observe(pair, episode.signals[step])
            if left > 1:  # after the last step V is 0, and so are the features
                of_kernel.observe(pair, values[episode.states[step + 1]])
            values = np.add.reduceat(policy[rows, None] * q_values[rows], self._first_pairs[step])
        return q_values

    def _for_layer(self, features: MixtureFeatures, rows: slice, signals: int) -> tuple[Regression, Regression]:
        pairs = rows.stop - rows.start
        d1 = features.kernel_dimension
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
