"""Algorithm 4's ridge regressions, for one step of the horizon and every signal at once.

With Λ = I + Σ φφᵀ and w = Λ⁻¹ Σ φy, `predict` gives φ·w and φᵀΛ⁻¹φ for each pair, as (pairs, 1 + d) arrays.
`observe` adds one pair, with its features from the last prediction. Neither goes back over earlier episodes.
"""

from collections.abc import Callable

import numpy as np

from primal_dual.toolkit import Floats


class Dense:
    """Any features, (1 + d, pairs, n). Λ⁻¹ is kept as RRᵀ by Potter's update, so that it stays positive."""

    def __init__(self, features: Callable[[Floats], Floats], dimension: int, signals: int) -> None:
        self._features = features
        self._root = np.tile(np.identity(dimension), (signals, 1, 1))
        self._weights = np.zeros((signals, dimension, 1))

    def predict(self, next_values: Floats) -> tuple[Floats, Floats]:
        features = self._features(next_values)
        self._whitened = features @ self._root
        self._fit = (features @ self._weights)[..., 0].T
        self._variance: Floats = np.einsum("lpn,lpn->pl", self._whitened, self._whitened)
        return self._fit, self._variance

    def observe(self, pair: int, targets: Floats) -> None:
        whitened = self._whitened[:, pair, None]
        shrink = 1 / (1 + self._variance[pair])
        direction = self._root @ whitened.swapaxes(1, 2)
        self._weights += direction * (shrink * (targets - self._fit[pair]))[:, None, None]
        self._root -= direction * whitened * (shrink / (1 + np.sqrt(shrink)))[:, None, None]


class OneHotSignals:
    """φ(s, a) is a unit vector, so Λ is diagonal."""

    def __init__(self, pairs: int, signals: int) -> None:
        self._sums = np.zeros((pairs, signals))
        self._counts = np.ones((pairs, signals))

    def predict(self, next_values: Floats) -> tuple[Floats, Floats]:
        return self._sums / self._counts, 1 / self._counts

    def observe(self, pair: int, targets: Floats) -> None:
        self._sums[pair] += targets
        self._counts[pair] += 1


class OneHotKernel:
    """ψ(s, a, s′) is a unit vector, so each pair has an S × S block of Λ to itself, and V for its features.

    A block is kept as Λ⁻¹ = I − FᵀF and w = Fᵀe. A visit adds a row to F and e, and at 2S rows a QR factorisation
    folds them into S. So a pair that is never visited takes no room, and none takes more than 2S rows.
    """

    def __init__(self, pairs: int, states: int, signals: int) -> None:
        self._shape = (pairs, signals)
        self._states = states
        self._rows = np.zeros((signals, 0, states + 1))  # [F | e]
        self._cells = np.zeros((signals, 0), int)  # where each row's share goes, in a flat (pairs, 1 + d) array
        self._slots: dict[int, list[int]] = {}  # the rows of each visited pair
        self._spare: list[int] = []

    def predict(self, next_values: Floats) -> tuple[Floats, Floats]:
        self._values = values = next_values.T
        self._images = images = (self._rows[..., :-1] @ values[..., None])[..., 0]
        cells = self._cells.ravel()
        size = self._shape[0] * self._shape[1]
        fit = np.bincount(cells, (images * self._rows[..., -1]).ravel(), size)
        self._fit: Floats = np.asarray(fit, float).reshape(self._shape)
        explained = np.bincount(cells, (images * images).ravel(), size).reshape(self._shape)
        self._variance: Floats = np.maximum((values * values).sum(axis=1) - explained, 0.0)
        return self._fit, self._variance

    def observe(self, pair: int, targets: Floats) -> None:
        slots = self._slots.setdefault(pair, [])
        held = np.array(slots, int)
        direction = self._values - (self._images.take(held, 1)[:, None] @ self._rows.take(held, 1))[:, 0, :-1]
        slots.append(slot := self._free_slot())
        row = self._rows[:, slot]
        row[:, :-1] = direction
        row[:, -1] = targets - self._fit[pair]
        row /= np.sqrt(1 + self._variance[pair])[:, None]
        self._cells[:, slot] = range(pair * len(row), (pair + 1) * len(row))
        if len(slots) == 2 * self._states:
            kept = slots[: self._states]
            freed = slots[self._states :]
            self._rows[:, kept] = np.asarray(np.linalg.qr(self._rows[:, slots], "r"))[:, : self._states]
            self._rows[:, freed] = 0.0
            self._slots[pair] = kept
            self._spare = self._spare + freed

    def _free_slot(self) -> int:
        if not self._spare:
            old = self._rows.shape[1]
            more = 4 + old // 4
            self._rows = np.pad(self._rows, ((0, 0), (0, more), (0, 0)))
            self._cells = np.pad(self._cells, ((0, 0), (0, more)))
            self._spare = list(range(old, old + more))
        return self._spare.pop()


Regression = Dense | OneHotSignals | OneHotKernel
