"""What a claim measures: inequalities with their premises, and the verdict on each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp import InputError
from cmdp_lp.errors import shown
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.validators import require_known
from cmdp_lp.numbers.intervals import Interval, Number
from verify.claims.numbers import Exact, is_met, is_symbolic
from verify.report.numbers import cell_text

Verdict = Literal["holds", "violated", "not-applicable", "undecided"]
Relation = Literal["<=", ">=", "=="]
Comparison = Literal["<=", ">=", "==", "<", ">"]
Origin = Literal["source", "ours"]
Side: TypeAlias = "Number | ArrayLike | Sequence[Number]"

UNKNOWN = Interval(-math.inf, math.inf)  # a side that only a run can tell
TOLERANCE = 1e-9  # relative to the bound, or absolute where that is below 1
_ROUNDING = 1e-12  # a premise's tolerance in floats; fractions need none
_RANKS = {False: 0, None: 1, True: 2}  # of what is met, from the worst


@dataclass(frozen=True)
class Premise:
    """A condition of a claim. Unless it is met, the claim is not applicable.

    >>> verify.Finding(2, "<=", 1, premises=[verify.Premise("ζ > 0", False)]).verdict
    'not-applicable'
    """

    text: str  # what is required
    met: bool | None  # None if an interval leaves it open, or if only a run can tell
    scope: bool = False  # it says which runs the source is about at all, so that a terminal need not list a miss
    _: KW_ONLY
    measured: Interval | None = None
    relation: Comparison | None = None
    bound: Interval | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "met", None if self.met is None else bool(self.met))

    @classmethod
    def comparing(
        cls, text: str, measured: "Side | None", relation: Comparison, bound: Side, tolerance: float = _ROUNDING
    ) -> "Premise":
        """A premise that reports can show with its margin. Arrays must meet it entry by entry.

        `tolerance` is relative to the bound, and for ≤ and ≥ absolute where that is below 1. < and > have none.

        >>> verify.Premise.comparing("ζ > 0", 0.25, ">", 0).met
        True
        """
        require_known([relation], get_args(Comparison), "relation")
        if is_symbolic(measured) or is_symbolic(bound):
            if tolerance > TOLERANCE:
                raise ValueError("a premise has a tolerance")
            return cls(text, is_met(text, measured, relation, bound))
        if measured is None:  # as the Slater constant is, without constraints
            return cls(f"{text} (it has no value here)", False)
        if _has_entries(measured) or _has_entries(bound):
            suspects = _suspects(measured, bound)
            each = [cls._of(text, left, relation, right, tolerance) for _, left, right in suspects]
            return min(each, key=lambda one: (_RANKS[one.met], one.margin or 0.0), default=cls(text, True))
        return cls._of(text, measured, relation, bound, tolerance)

    @classmethod
    def _of(cls, text: str, measured: Any, relation: Comparison, bound: Any, tolerance: float) -> "Premise":
        left = Interval.of(measured)
        right = Interval.of(bound)
        size = abs(right.low) if math.isfinite(right.low) else 0.0
        kinds = {type(measured), type(bound)}
        met: bool | None
        if Exact in kinds and Interval not in kinds and tolerance <= _ROUNDING:
            met = is_met(text, measured, relation, bound)
        elif relation in ("<", ">"):
            opposite = compare(left, ">=" if relation == "<" else "<=", right, 0.0)
            met = None if opposite is None else not opposite
        else:
            met = compare(left, relation, right, tolerance * (size if relation == "==" else max(1.0, size)))
        return cls(text, met, measured=_settled(left), relation=relation, bound=_settled(right))

    @property
    def is_measured(self) -> bool:
        return self.measured not in (None, UNKNOWN)

    @property
    def margin(self) -> float | None:
        """The room that an inequality leaves, which is negative if it fails."""
        if self.measured is None or self.bound is None or self.relation == "==" or not self.is_measured:
            return None
        room = self.bound - self.measured if self.relation in ("<=", "<") else self.measured - self.bound
        return max(room.low, 0.0) if self.met else room.low

    @property
    def digits(self) -> int:
        """Enough that the sides of one that fails do not read alike."""
        if self.met is False and self.measured is not None and self.bound is not None:
            return distinguishing_digits(self.measured, self.bound, 4)
        return 4

    @property
    def as_found(self) -> str:
        """What is required, with what was found."""
        if self.bound is None or not self.is_measured:
            return self.text
        digits = max(self.digits, 6 if self.relation == "==" else 4)
        return f"{self.text} (found {cell_text(self.measured, digits)} against {cell_text(self.bound, digits)})"

    def to_json(self, claim: str) -> JsonObject:
        """Of an interval, the end that is nearer to failing."""
        from_below = self.relation in (">=", ">")
        return {
            "claim": claim,
            "condition": self.text,
            "measured": self.measured and self.measured.to_json()[0 if from_below else 1],
            "relation": self.relation,
            "bound": self.bound and self.bound.to_json()[1 if from_below else 0],
            "met": self.met,
        }


MEASURED_ON_A_RUN = Premise("whatever it requires of the run", None)


class PremiseFailedError(Exception):
    """Raised by a claim that cannot even measure its left side. Its row is not applicable, for this reason."""

    missed: Premise | None = None  # the one that was assumed, with its sides

    @property
    def premise(self) -> str:
        return str(self)


def compare(measured: Interval, relation: Comparison, bound: Interval, tolerance: float) -> bool | None:
    """True if the whole interval meets the bound, False if none of it does."""
    if relation == "<=" and bound.low == math.inf > measured.high:
        return True
    excess = bound - measured if relation == ">=" else measured - bound
    excess = abs(excess) if relation == "==" else excess
    return True if excess.high <= tolerance else False if excess.low > tolerance else None


def distinguishing_digits(one: Interval, other: Interval, least: int) -> int:
    """The fewest significant digits, from `least` on, with which two numbers that differ do not read alike."""
    enough = (n for n in range(least, 17) if cell_text(one.middle, n) != cell_text(other.middle, n))
    return next(enough, least)


def at_most(text: str, measured: Side, bound: Side, tolerance: float = _ROUNDING) -> Premise:
    return Premise.comparing(text, measured, "<=", bound, tolerance)


def at_least(text: str, measured: Side, bound: Side, tolerance: float = _ROUNDING) -> Premise:
    return Premise.comparing(text, measured, ">=", bound, tolerance)


def below(text: str, measured: Side, bound: Side) -> Premise:
    return Premise.comparing(text, measured, "<", bound)


def above(text: str, measured: Side, bound: Side) -> Premise:
    return Premise.comparing(text, measured, ">", bound)


def _has_entries(side: object) -> bool:
    return isinstance(side, list | tuple) or (hasattr(side, "__array__") and np.ndim(side) > 0)


def _suspects(measured: Any, bound: Any) -> list[tuple[tuple[int, ...], Any, Any]]:
    """The entries that may be the worst, each with its index. Of floats these are a few extremes."""
    try:
        left, right = np.broadcast_arrays(np.asarray(measured), np.asarray(bound))
    except ValueError:
        raise InputError(f"The sides do not broadcast together: {shown(measured)} and {shown(bound)}.") from None
    places: Iterable[int] = range(left.size)
    if left.size and left.dtype.kind in "fiub" and right.dtype.kind in "fiub":
        with np.errstate(all="ignore"):
            beyond = left.astype(float) - right
            keys = beyond, beyond / np.maximum(1.0, np.abs(right)), beyond / np.abs(right)
        extremes = {np.where(np.isnan(key), -np.inf, sign * key).argmax() for key in keys for sign in (1, -1)}
        places = sorted(map(int, {*extremes, np.isnan(beyond).argmax(), np.abs(beyond).argmin()}))
    return [(tuple(map(int, np.unravel_index(at, left.shape))), left.flat[at], right.flat[at]) for at in places]


def _settled(side: Interval) -> Interval:
    return side.settled(1e-9 * abs(side.high)) if math.isfinite(side.high) else side


@dataclass(frozen=True)
class Finding:
    """One inequality, `measured relation bound`. A claim gives one for each that it asserts.

    Sides that are arrays are broadcast, and the finding is that of the worst entry, which is at `index`.

    >>> verify.Finding(0.3, "<=", 0.1, part="gap").verdict
    'violated'
    """

    measured: Any  # given as a `Side`, and kept as one number
    relation: Relation
    bound: Any
    _: KW_ONLY
    part: str | None = None
    model: Literal["true", "empirical"] | None = None
    premises: Sequence[Premise] = ()
    tolerance: float | None = None  # absolute
    risk: float = 0.0  # the probability with which the claim lets its findings miss
    known_false: bool | None = None  # where that depends on the case; otherwise as the claim says
    origin: Origin | None = None  # likewise
    worst: "Number | None" = None  # the worst that any policy could measure; a bound that allows it is vacuous
    open_constant: bool = False  # it missed because of a constant that the statement gives only as O(·)
    elsewhere: str = ""  # what it was judged on, if that is not this run: "a made-up coreset"
    note: str = ""  # a sentence that a reader of the row needs
    index: tuple[int, ...] | None = None
    exact: bool = False  # the claim was given fractions

    def __post_init__(self) -> None:
        require_known([self.relation], get_args(Relation), "relation")
        require_known([self.origin or "source"], get_args(Origin), "origin")
        if is_symbolic([self.measured, self.bound, self.worst]):
            return
        if _has_entries(self.measured) or _has_entries(self.bound):
            self._keep_the_worst_entry()
        for side in (self.measured, self.bound, 0 if self.worst is None else self.worst):
            try:
                Interval.of(side)
            except (TypeError, ValueError):
                raise InputError(f"Each side of a Finding is a number or an array; found {shown(side)}.") from None

    def _keep_the_worst_entry(self) -> None:
        suspects = _suspects(self.measured, self.bound)
        each = [replace(self, measured=left, bound=right, index=index) for index, left, right in suspects]
        if not each:
            each = [replace(self, measured=0, bound=0, premises=[Premise("the sides have an entry", False)])]
        vars(self).update(vars(min(each, key=lambda one: (_RANKS[one.met], -one.excess))))

    @property
    def has_nan(self) -> bool:
        numbers = (self.measured, self.bound, self.tolerance or 0.0)
        return any(math.isnan(each) for each in numbers if not isinstance(each, Interval))

    @property
    def allowance(self) -> float:
        if self.tolerance is not None:
            return self.tolerance
        size = abs(Interval.of(self.bound)).low
        return TOLERANCE * (max(1.0, size) if math.isfinite(size) else 1.0)

    @property
    def met(self) -> bool | None:
        return compare(Interval.of(self.measured), self.relation, Interval.of(self.bound), self.allowance)

    @property
    def vacuous(self) -> bool:
        """It holds, and is not known to be breakable by any policy."""
        if self.verdict != "holds" or self.relation == "==":
            return False
        bound = Interval.of(self.bound)
        if self.worst is None:
            return bound.low == math.inf if self.relation == "<=" else bound.high == -math.inf
        return compare(Interval.of(self.worst), self.relation, bound, self.allowance) is not False

    @property
    def open_premise(self) -> Premise | None:
        """The first that failed (of scope, if any did), or else the first that could not be decided."""
        unmet = [premise for premise in self.premises if not premise.met]
        return min(unmet, key=lambda premise: (premise.met is None, not premise.scope), default=None)

    @property
    def verdict(self) -> Verdict:
        """On this draw alone, and taking no account of `risk`."""
        if premise := self.open_premise:
            return "undecided" if premise.met is None else "not-applicable"
        return "undecided" if self.met is None else "holds" if self.met else "violated"

    @property
    def excess(self) -> float:
        """By how much the bound is certainly missed; negative if it may be met."""
        beyond = Interval.of(self.measured) - Interval.of(self.bound)
        return {"<=": beyond, ">=": -beyond, "==": abs(beyond)}[self.relation].low
