"""The verdicts of one run as the journal holds them: by each claim's id and variant, as JSON."""

from collections.abc import Iterable
from dataclasses import replace

from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.numbers.intervals import Interval
from verify.claims.case import Case
from verify.claims.claim import Claim, Statement
from verify.claims.rows import Row, rows_of
from verify.planning import as_prescribed
from verify.registry import find_claims, registry


def judged(case: Case, keys: Iterable[tuple[str, str]]) -> list[tuple[tuple[str, str], list[JsonObject]]]:
    listed = {claim.key: claim for claim in registry()}
    claims = [listed.get(key) or find_claims(*key)[0] for key in keys]
    return [(claim.key, _stored_rows(claim, case)) for claim in claims if claim.speaks_of(case)]


def _stored_rows(claim: Claim, case: Case) -> list[JsonObject]:
    """A claim that prescribes parameters which the study leaves open gets a run of its own."""
    prescribed = as_prescribed(case, claim)
    is_same = prescribed.settings.parameters.keys() == case.settings.parameters.keys()
    return [_stored(row) for row in rows_of(claim, case if is_same else prescribed)]


def restored(claim: Statement, stored: JsonObject) -> Row:
    measured = stored["measured"] and Interval(*stored["measured"])
    return replace(Row(**stored), claim=claim, measured=measured)


def _stored(row: Row) -> JsonObject:
    measured = row.measured and [row.measured.low, row.measured.high]
    return vars(row) | {
        "claim": None,
        "premises": (),
        "choices": {},
        "measured": measured,
        "risk": float(row.risk),
    }
