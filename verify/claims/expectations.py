"""What an update rule expects of a run, and the first place where the run departs from that."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.claims.findings import Finding, Relation

_WORDS = {"==": "", "<=": "at most ", ">=": "at least "}


@dataclass(frozen=True)
class Entry:
    """One number of a run, beside what the rule gives for it."""

    what: str
    iteration: int | None  # counted from 0; None for something of the whole run
    place: str
    found: float
    relation: Relation
    expected: float
    slack: float

    def __str__(self) -> str:
        when = "" if self.iteration is None else f" at iteration {self.iteration:,}"
        where = f" ({self.place})" if self.place else ""
        digits = next((n for n in range(6, 17) if f"{self.found:.{n}g}" != f"{self.expected:.{n}g}"), 6)
        room = f" ± {self.slack:.2g}" if self.slack > 1e-3 * abs(self.found - self.expected) else ""
        expected = f"{_WORDS[self.relation]}{self.expected:.{digits}g}{room}"
        return f"{self.what}{when}{where}: expected {expected}, found {self.found:.{digits}g}"


@dataclass(frozen=True, eq=False)
class Expected:
    """`found relation expected`, to within `slack`, in every entry. The three broadcast together.

    In an array, the first axis is the iteration, from `first` on, and `place` names an entry of the second.
    A number, or an array with `first=None`, is of the whole run. An infinite slack leaves an entry free.
    """

    what: str
    found: Floats | float
    expected: Floats | float
    slack: Floats | float = 0.0
    _: KW_ONLY
    relation: Relation = "=="
    place: Callable[[int], str] | None = None
    first: int | None = 0
    times: Floats | None = None  # the iterations, where they are not consecutive

    @cached_property
    def _arrays(self) -> tuple[Floats, ...]:
        sides = (np.asarray(side, float) for side in (self.found, self.expected, self.slack))
        return tuple(np.broadcast_arrays(*sides))

    @cached_property
    def _distance(self) -> Floats:
        found, expected, _ = self._arrays
        beyond = expected - found if self.relation == ">=" else found - expected
        return np.asarray(np.abs(beyond) if self.relation == "==" else beyond)

    @property
    def is_empty(self) -> bool:
        return not self._distance.size

    @cached_property
    def departure(self) -> Entry | None:
        """The worst entry of the first iteration that has a wrong one. NaN is wrong."""
        excess = np.nan_to_num(self._distance - self._arrays[2], nan=np.inf)
        if not (excess > 0).any():
            return None
        if not excess.ndim:
            return self._entry(())
        step = int((excess > 0).reshape(len(excess), -1).any(axis=1).argmax())
        return self._entry((step, *map(int, np.unravel_index(excess[step].argmax(), excess.shape[1:]))))

    def finding(self) -> Finding:
        """At the departure, or else at the entry that uses most of its slack."""
        entry = self.departure
        if entry is None:
            used = self._distance / np.maximum(self._arrays[2], 1e-100)
            entry = self._entry(tuple(map(int, np.unravel_index(used.argmax(), used.shape))))
        note = f"The run departs from its rule in the {entry}." if self.departure else ""
        return Finding(
            entry.found, self.relation, entry.expected, part=self.what, tolerance=entry.slack, note=note
        )

    def _entry(self, index: tuple[int, ...]) -> Entry:
        found, expected, slack = (float(side[index]) for side in self._arrays)
        iteration = self.first + index[0] if index and self.first is not None else None
        if self.times is not None:
            iteration = int(self.times[index[0]])
        place = self.place(index[1]) if self.place else ""
        return Entry(self.what, iteration, place, found, self.relation, expected, slack)
