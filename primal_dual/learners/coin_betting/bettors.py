"""Coin betting (Orabona and Pál 2016; Orabona and Tommasi 2017), as Algorithm 2 of Liu's thesis uses it.

A dual bettor plays a multiplier in [0, U] for each constraint, and is then told the margins V̂_c − b.
"""

import numpy as np

from primal_dual.toolkit import Floats

_CAUTION = 8  # α of the practical rule


class PolicyBettor:
    """Eqs (3.5) and (3.6): a bettor for each state and action, whose coin is the normalised advantage."""

    def __init__(self, prior: Floats, rounds: int) -> None:
        self.policy = prior
        self._prior = prior
        self._ones = np.ones((prior.shape[-1], 1))  # a product with it sums over actions, faster than `sum`
        self._clock = rounds / 2
        self._playable = 1.0 * (prior > 1e-300)  # wealth stays below 1/prior, and would overflow on the others
        self._coins = np.zeros(prior.shape)
        self._bets = np.zeros(prior.shape)
        self._wealth = np.ones(prior.shape)

    def update(self, q_values: Floats) -> None:
        """`q_values` is Q̂_r + λ·Q̂_c, scaled into [0, 1]."""
        advantage = q_values - (self.policy * q_values).dot(self._ones)
        coin = self._coin(advantage) * self._playable
        self._coins += coin
        self._wealth += coin * self._bets
        self._clock += 1
        self._bets = self._coins / self._clock * self._wealth
        stakes = self._prior * np.maximum(self._bets, 0.0)
        totals = stakes.dot(self._ones)
        self.policy = np.divide(stakes, totals, out=self._prior.copy(), where=totals > 0)

    def _coin(self, advantage: Floats) -> Floats:
        """A loss counts only where something was bet."""
        return np.where(self._bets > 0, advantage, np.maximum(advantage, 0.0))


class DualBettor:
    def __init__(self, start: Floats, cap: float, mass: float) -> None:
        self.multipliers = start
        self._start = start
        self._cap = cap
        self._mass = mass
        self._sum = np.zeros(len(start))
        self._size = np.zeros(len(start))
        self._winnings = np.zeros(len(start))

    def update(self, margins: Floats) -> None:
        raise NotImplementedError

    def _tally(self, margins: Floats, played: Floats) -> Floats:
        """Settle the last bet, and give the argument x of eq. (3.7)'s sigmoid."""
        self._sum += margins
        self._size += np.abs(margins)
        self._winnings -= (played - self._start) * margins
        return 2 * self._sum / (self._mass + self._size)

    def _stake(self, fraction: Floats) -> Floats:
        return self._start - fraction * (1 + self._winnings / self._mass)


class Printed(DualBettor):
    """β = (1 − γ)·2σ(x − 1), which is positive, so that λ never rises above λ₀. It is clipped to [0, U]."""

    def update(self, margins: Floats) -> None:
        fraction = 2 / (1 + np.exp(1 - self._tally(margins, self.multipliers)))
        self.multipliers = self._stake(fraction).clip(0.0, self._cap)


class Repaired(DualBettor):
    """β = (1 − γ)(2σ(x) − 1). The bet is free, and its projection on [0, U] is played.

    A margin that would push the bet further outside is not passed on. The bettor's regret then bounds the
    projection's, and its wealth cannot grow without end on a constraint that is slack.
    """

    def __init__(self, start: Floats, cap: float, mass: float) -> None:
        super().__init__(start, cap, mass)
        self._free = start

    def update(self, margins: Floats) -> None:
        margins = np.where(margins * (self._free - self.multipliers) < 0, 0.0, margins)
        self._free = self._stake(np.tanh(self._tally(margins, self._free) / 2))
        self.multipliers = self._free.clip(0.0, self._cap)


class Practical(DualBettor):
    """The rule of Jain et al.'s experiments: λ = λ₀ + θ(L + R)/(L·max(G + L, αL)), clipped to [0, U]."""

    def __init__(self, start: Floats, cap: float, mass: float) -> None:
        super().__init__(start, cap, mass)
        self._largest = np.full(len(start), 1e-100)  # not 0, so that margins of 0 leave λ at λ₀

    def update(self, margins: Floats) -> None:
        self._sum += margins
        self._size += np.abs(margins)
        self._winnings += np.maximum((self._start - self.multipliers) * margins, 0.0)
        largest = self._largest = np.maximum(self._largest, np.abs(margins))
        fraction = self._sum / np.maximum(self._size + largest, _CAUTION * largest)
        self.multipliers = (self._start - fraction * (1 + self._winnings / largest)).clip(0.0, self._cap)


DUAL_RULES: dict[str, type[DualBettor]] = {"repaired": Repaired, "printed": Printed, "practical": Practical}
