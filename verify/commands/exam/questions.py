"""The models of an exam: arrays that can be shrunk, posed under the criteria that the user asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.errors import unknown
from cmdp_lp.numbers.arrays import EPS, Floats
from verify.search.instance import Instance, tidy

Kind = Literal["infeasible", "action-sets", "horizon", "total", "reach", "average"]
Criterion = Literal["sum", "total", "reach", "average"]


def kinds_of(names: Iterable[str] | str) -> list[Kind]:
    """Each may be singular or plural, or list several with commas."""
    known: dict[str, Kind] = {kind.removesuffix("s"): kind for kind in get_args(Kind)}
    text = names if isinstance(names, str) else ",".join(map(str, names))
    stems = {name.removesuffix("s"): name for name in text.replace(",", " ").split()}
    for stem, name in stems.items():
        if stem not in known:
            raise unknown("kind of model", name, known.values())
    return [known[stem] for stem in stems]


@dataclass(frozen=True, eq=False)
class Question(Instance):
    """Under another criterion the discount becomes part of the moves, so the same policies meet the limits."""

    criterion: Criterion = "sum"

    @classmethod
    def of(cls, model: CMDP) -> Self:
        P, r, c, b, rho, gamma = model.to_arrays()
        return cls(P, np.concatenate([r[None], c]), b, rho, gamma)

    @property
    def size(self) -> tuple[int, int]:
        return self.states * self.actions, self.constraints

    def model(self) -> CMDP:
        if self.criterion == "sum":
            return Instance.model(replace(self, kernel=_normalised(self.kernel), start=_normalised(self.start)))
        if self.criterion == "average":
            return self._restarting()
        if self.criterion == "reach" and self.constraints and np.ptp(self.signals[1]):
            return self._at_risk()
        ending = self._ending(np.ones((self.states, self.actions, 1)))
        return ending.model().with_problem(until=self.states)

    def _restarting(self) -> CMDP:
        """With a restart at the rate 1 − γ, every policy has one recurrent class, and averages of (1 − γ)·V."""
        kernel = tidy(self.discount * self.kernel + (1 - self.discount) * self.start)
        restarting = replace(self, kernel=kernel, limits=tidy(self.limits / self.mass), criterion="sum")
        return restarting.model().with_problem(average=True)

    def _at_risk(self) -> CMDP:
        """The first limit becomes one on the chance of ending badly, which is the greater the less it is paid."""
        best = self.signals[1].max()
        span = np.ptp(self.signals[1])
        risk = (best - self.signals[1]) / span
        chance = (best - self.limits[0] / self.mass) / span
        others = self.keeping_limits(np.arange(1, self.constraints))
        model = others._ending(np.stack([1 - risk, risk], axis=-1)).model()
        return model.with_problem(discount=1, constraints=[f"reach[{self.states + 1}]<={chance:.12g}"])

    def _ending(self, shares: Floats) -> Self:
        """With n new states that pay nothing. Steps end in them at the rate 1 − γ, by (S, A, n) `shares`."""
        added = shares.shape[-1]
        moves = np.concatenate([self.discount * self.kernel, (1 - self.discount) * shares], axis=-1)
        stays = np.eye(self.states + added)[self.states :, None].repeat(self.actions, axis=1)
        new_rows = (0, added), (0, 0)
        return replace(
            self,
            kernel=np.concatenate([tidy(moves), stays]),
            signals=np.pad(self.signals, [(0, 0), *new_rows]),
            start=np.pad(self.start, (0, added)),
            available=None if self.available is None else np.pad(self.available, new_rows, constant_values=True),
            criterion="sum",
        )


def _normalised(rows: Floats) -> Floats:
    """Rounding to 13 digits may move a sum. A row that is right keeps its short decimals."""
    sums = rows.sum(axis=-1, keepdims=True)
    return rows / np.where(np.abs(sums - 1) > 2 * EPS, sums, 1.0)
