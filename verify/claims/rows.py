"""A claim's rows on one case: over a handful of choices, and with each miss checked against rounding and units."""

from collections.abc import Sequence
from dataclasses import replace

from cmdp_lp import InputError
from cmdp_lp.evaluation import has_mass
from cmdp_lp.solvers.rules import exact_is_affordable
from verify.claims.case import Case
from verify.claims.choices import replaying
from verify.claims.claim import Claim
from verify.claims.handful import described, handful
from verify.claims.verdicts import Row, combine, measured_rows, worst_rows

__all__ = ["Row", "combine", "rows_of"]

_FLOAT_ERROR = 1e-8  # of a value, relative to the greatest that it could be; optima are certified to 1e-9
_ROUNDED_ERROR = 1e-13  # the same, of an exact one in the claim's own floats, such as 1/(1 − γ)
_WITHIN_ROUNDING = "It misses its bound, but rounding could explain that."
_MIXED_SCALES = (
    "It fails in this model's units, but holds in unit scale, where signals lie in [0, 1] and limits are ≥. "
    "If it is meant in that scale, write @claim(…, unit_scale=True)."
)


def rows_of(claim: Claim, case: Case) -> list[Row]:
    """On one draw, where any miss counts as violated."""
    case.reading.forget()
    rows = _over_choices(claim, case)
    reads_the_scale = case.reading.has_read_the_scale
    if not (_has_a_miss(rows) and _holds_in_unit_scale(claim, case)):
        return rows
    rows = [_with_caveat(row, _MIXED_SCALES) for row in rows]
    return [_undecided(row, "one scale throughout") for row in rows] if reads_the_scale else rows


def _with_caveat(row: Row, caveat: str) -> Row:
    return replace(row.noting(caveat), caveat=caveat) if row.misses else row


def _has_a_miss(rows: Sequence[Row]) -> bool:
    return any(row.misses for row in rows)


def _holds_in_unit_scale(claim: Claim, case: Case) -> bool:
    if claim.unit_scale or not claim.own or not has_mass(case.model) or case.in_unit_scale is case:
        return False
    try:
        rows = _over_choices(replace(claim, unit_scale=True), case)
    except InputError:  # it names a signal, say
        return False
    return not _has_a_miss(rows) and any(row.verdict == "holds" for row in rows)


def _over_choices(claim: Claim, case: Case) -> list[Row]:
    """The worst row of each part. Misses are confirmed from the worst down, until one stands."""
    tries = []
    for chooser in [case.chooser] if case.chooser else handful(case, thorough=claim.own):
        case.reading.restart(chooser)
        rows = measured_rows(claim, case)
        if not case.choices:
            return _confirmed(claim, case, rows)
        tries.append((rows, case.choices))
    tries.sort(key=lambda each: max((row.severity for row in each[0]), default=(0, 0.0)), reverse=True)
    judged: list[list[Row]] = []
    for rows, choices in tries:
        if not (_has_a_miss(rows) and any(map(_has_a_miss, judged))):
            case.reading.restart(replaying(choices, otherwise=case.chooser or next(handful(case))))
            case.reading.made = choices
            judged.append([replace(row, choices=choices) for row in _confirmed(claim, case, rows)])
    opening = f"The worst of {len(tries)} choices" if len(tries) > 1 else "The choices"
    return [
        row.noting(f"{opening}: {described(row.choices, claim.seen(case))}.") if row.measured else row
        for row in worst_rows(judged)
    ]


def _confirmed(claim: Claim, case: Case, rows: list[Row]) -> list[Row]:
    """A lemma's miss, and whatever floats leave open, is measured again with exact values.

    A clear miss of our own lemmas stands as it is, since they are also a check on our floating-point code.
    """
    is_missed = claim.is_lemma and any(row.misses and not row.risk for row in rows)
    judged = _unless_rounding(claim, case, rows) if is_missed else rows
    is_in_doubt = (is_missed and claim.own) or any(map(_only_rounding_is_in_doubt, judged))
    if case.exact or not is_in_doubt or not exact_is_affordable(case.model):
        return judged
    rows = measured_rows(claim, case.exactly)
    return _unless_rounding(claim, case.exactly, rows) if is_missed else rows


def _only_rounding_is_in_doubt(row: Row) -> bool:
    """An enclosure's width is not helped by exact optima, and neither is a gap that floats cannot see."""
    if row.caveat == _WITHIN_ROUNDING:
        return True
    if row.verdict != "undecided" or row.measured is None or row.relation == ">=":
        return False
    return row.measured.high - row.measured.low <= 1e-7 * max(1.0, abs(row.measured.high), abs(row.bound or 0.0))


def _unless_rounding(claim: Claim, case: Case, rows: list[Row]) -> list[Row]:
    """The error of one value may have met a premise, or been multiplied by a number that the claim was given."""
    model = claim.seen(case).model
    error = _ROUNDED_ERROR if case.exact and not case.reading.has_float_values else _FLOAT_ERROR
    error *= max(abs(model.posed.payoffs(stage)).max() for stage in set(model.posed.steps))
    error *= model.posed.criterion.mass if has_mass(model) else 1.0

    def judged(row: Row) -> Row:
        is_barely_met = not row.exact and any(0 < (premise.margin or 0.0) <= error for premise in row.premises)
        is_clear = row.miss > error * (1 + case.reading.greatest_factor) and not is_barely_met
        if is_clear or row.risk:
            return row
        return _undecided(_with_caveat(row, _WITHIN_ROUNDING), "a bound that floating point resolves")

    return list(map(judged, rows))


def _undecided(row: Row, lacking: str) -> Row:
    return replace(row, verdict="undecided", failed_premise=lacking, draws=0, misses=0) if row.misses else row
