"""Checks on probabilities, and whether rounding explains why some do not sum to 1.

A row that is short may have lost an outcome, and a rare outcome is often the one that a limit is about. So 0.333
three times is three thirds, but 0.9998 alone is no rounding of 1, and neither is 0.9 beside 0.0998.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.inputs.validators import nonnegative
from cmdp_lp.numbers.arrays import EPS, Bools, Floats, Ints, Sparse, owners

ROW_SUM_TOLERANCE = 1e-6  # of a policy, which a solver computes only so well
MOST_ERROR = 0.005  # however many numbers were rounded
_FEWEST_DECIMALS = 3  # 0.3 or 0.33 is as likely to be meant as it stands
_FEWEST_SIGNIFICANT = 4
_MOST_DIGITS = 12  # a longer number was computed, and not typed
_COMPUTED_ERROR = 1e-11  # what a long computation in doubles may leave
_ROUNDS_TO_ONE = 5e-7  # at the six digits of printf's %g


def take_tolerance(options: dict[str, str]) -> float:
    """Removes the option renormalise, which every reader takes. Without it, only rounding excuses a sum."""
    given = options.pop("renormalise", None)
    if given is None:
        return 0.0
    tolerance = nonnegative(given, "Option renormalise")
    if tolerance >= 1:
        raise InputError(f"Option renormalise is how far from 1 a sum may be, such as 0.01; found {shown(given)}.")
    return float(tolerance) + 1e-14  # in doubles, three times 0.33 is a little more than 0.01 short of 1


def require_probabilities(values: Floats, place: Callable[[int], str]) -> None:
    if not (values >= 0).all():  # written this way round so that NaN fails too
        index = int(np.argmin(values >= 0))
        raise InputError(f"{place(index)}: found the probability {values[index]:.12g}, which must be 0 or more.")


def require_finite(values: Floats, what: str, place: Callable[[int], str]) -> None:
    usable = np.abs(values) <= limits.MAGNITUDE
    if not usable.all():
        index = int(np.argmin(usable))
        raise InputError(
            f"{place(index)}: {what} is {values[index]:.12g}; it must be a finite number, "
            f"at most {limits.MAGNITUDE:g} in size."
        )


def require_distributions(
    values: Floats, row: Ints, totals: Floats, place: Callable[[int], str], tolerance: float, advice: str = ""
) -> None:
    """Each row's total must be 1, but for rounding or the `tolerance` that the user asked for."""
    wrong = _unexplained(values, row, totals, tolerance)
    if not wrong.any():
        return
    index = int(np.argmax(wrong))
    total = totals[index]
    sentences = [f"{place(index)}: probabilities sum to {total:.15g}, not 1.", advice]
    if total < 1 and not advice:
        sentences.append("An outcome may be missing.")
    if abs(total - 1) < 0.025:
        enough = 10.0 ** math.ceil(math.log10(abs(total - 1)) - 1e-9)
        option = argument("options", f"renormalise={min(enough, 0.025):g}")
        sentences.append(f"If they were only rounded, give more digits, fractions such as 1/3, or {option}.")
    raise InputError(" ".join(filter(None, sentences)))


def require_distribution(values: Floats, what: str, tolerance: float) -> None:
    require_distributions(values, np.zeros(len(values), int), values.sum(keepdims=True), lambda _: what, tolerance)


def require_start(start: Numerals, states: Sequence[object], tolerance: float) -> None:
    require_probabilities(start.floats, lambda state: f"Initial state {shown(states[state])}")
    require_distribution(start.floats, "The initial distribution", tolerance)


def normalise(kernel: Sparse, place: Callable[[int], str], advice: str, tolerance: float) -> list[str]:
    """Make each row of `kernel` sum to 1, in place, or refuse it. Returns a note on any correction."""
    totals = kernel @ np.ones(kernel.shape[1])
    lengths = np.diff(kernel.indptr)
    errors = np.abs(totals - 1)
    is_off = ~(errors <= EPS * lengths)
    if not is_off.any():
        return []
    require_distributions(kernel.data, owners(kernel.indptr), totals, place, tolerance, advice)
    kernel.data /= np.repeat(np.where(is_off, totals, 1.0), lengths)
    worst = int(np.argmax(errors))
    return [
        f"Renormalised {int(is_off.sum()):,} row(s) whose probabilities did not sum to 1; "
        f"the largest correction was {errors[worst]:.2g} ({place(worst)})."
    ]


@dataclass(frozen=True, eq=False)
class _Rows:
    values: Floats  # all positive
    row: Ints  # of each value
    excess: Floats  # each row's sum, less 1

    def sum(self, terms: Floats | Bools) -> Floats:
        return np.bincount(self.row, terms, len(self.excess)).astype(float)

    def all(self, holds: Bools) -> Bools:
        return np.equal(self.sum(~holds), 0)

    def without(self, rows: Bools) -> "_Rows":
        """The values of those rows are left out. The rows keep their numbers."""
        kept = ~rows[self.row]
        return _Rows(self.values[kept], self.row[kept], self.excess)


def _unexplained(values: Floats, row: Ints, totals: Floats, tolerance: float) -> Bools:
    """The rows whose `totals` miss 1 by more than `tolerance`, and by more than rounding their `values` could."""
    error = np.abs(totals - 1)
    lengths = np.bincount(row[values > 0], minlength=len(totals))
    explained: Bools = error <= np.maximum(tolerance, EPS * (50 + 2 * lengths))
    too_far: Bools = ~explained & ~(error <= MOST_ERROR)  # written this way round so that NaN is too far
    if explained.all() or too_far.any():
        return too_far
    rows = _Rows(values[values > 0], row[values > 0], totals - 1)
    for explanation in (_binary_arithmetic, _decimal_rounding, _printed_singles):
        if not explained.all():
            explained |= explanation(rows.without(explained))
    return ~explained


def _binary_arithmetic(rows: _Rows) -> Bools:
    """Numbers that were computed in single or double precision, or a 1 that stands for nearly 1."""
    error = np.abs(rows.excess)
    is_single = rows.all(rows.values.astype(np.float32) == rows.values)
    is_long = ~_is_multiple(rows.values, _leading_place(rows.values) / 10 ** (_MOST_DIGITS - 1))
    is_nearly_sure = (rows.sum(rows.values == 1) > 0) & (error <= _ROUNDS_TO_ONE)
    is_computed = (rows.sum(is_long) >= 2) & (error <= _COMPUTED_ERROR)
    return (is_single & (error <= _single_error(rows))) | is_computed | is_nearly_sure


def _printed_singles(rows: _Rows) -> Bools:
    """Singles that were written as text, as in 0.33333334, and text that was read into singles."""
    singles = rows.values.astype(np.float32)
    printed = singles.astype(str).astype(float)
    is_long = ~_is_multiple(printed, _leading_place(printed) / 1e5)
    is_printed = rows.all(printed == rows.values)
    was_written = is_printed & (is_printed & (rows.sum(is_long) >= 2)).any()
    was_read = rows.all(singles == rows.values)
    as_text = _Rows(printed, rows.row, rows.sum(printed) - 1).without(~was_read)
    return (was_written & (np.abs(rows.excess) <= _single_error(rows))) | _decimal_rounding(as_text)


def _single_error(rows: _Rows) -> Floats:
    return 2 * float(np.finfo(np.float32).eps) * np.sqrt(rows.sum(rows.values > 0))


def _decimal_rounding(rows: _Rows) -> Bools:
    """Numbers that were rounded to some decimals, or to some significant digits.

    Each is then off by half a unit of its last place at most. But 0.9 is taken for 0.9000, rounded, only if some
    row shows that four places were kept: one that this explains, and in which two numbers use the fourth.
    """
    error = np.abs(rows.excess)
    is_left = rows.sum(rows.values) > 0
    explained = np.zeros(len(error), bool)
    for unit in _last_places(rows.values):
        fits = is_left & rows.all(_is_multiple(rows.values, unit))
        uses_last = ~_is_multiple(rows.values, 10 * unit)
        ties = np.where(rows.excess > 0, 1.001, 0.999)  # a half is rounded up: 1/16 and 15/16 give 1.001
        most = rows.sum(unit) / 2
        if (fits & (rows.sum(uses_last) >= 2) & (error <= ties * most)).any():
            explained |= fits & (error <= 1.001 * most)
        if explained[is_left].all():
            break
    return explained


def _last_places(values: Floats) -> Iterator[Floats]:
    """For each way to round, the unit of each value's last place."""
    leading = _leading_place(values)
    for digits in range(_FEWEST_DECIMALS, _MOST_DIGITS + 1):
        yield np.full(len(values), 10.0**-digits)
        if digits >= _FEWEST_SIGNIFICANT:
            yield leading / 10 ** (digits - 1)


def _leading_place(values: Floats) -> Floats:
    """0.01 for 0.025. Far smaller values count as 1e-280, so that no unit underflows."""
    return 10.0 ** np.floor(np.log10(np.maximum(values, 1e-280)))


def _is_multiple(values: Floats, unit: Floats) -> Bools:
    steps = values / unit
    return np.abs(steps - np.rint(steps)) <= 8 * EPS * steps
