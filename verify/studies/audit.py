"""Every claim judged on every run. The seeds of a cell are its repeats."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from verify.case import Case
from verify.claims.registry import registry
from verify.claims.rows import Row, combine, rows_of, speaks_of
from verify.intervals import Interval
from verify.report.document import Table
from verify.report.layout import VERDICTS
from verify.report.numbers import number
from verify.studies.columns import Columns
from verify.studies.journal import Journal
from verify.studies.plan import Plan
from verify.studies.spool import Spool

_MODELS = 12  # that fit side by side


def judged(case: Case) -> list[tuple[int, list[dict[str, Any]]]]:
    """One draw's rows, by each claim's place in the registry, as JSON can hold them."""
    return [
        (place, [_stored(row) for row in rows_of(claim, case)])
        for place, claim in enumerate(registry())
        if speaks_of(claim, case)
    ]


def _stored(row: Row) -> dict[str, Any]:
    measured = row.measured and [row.measured.low, row.measured.high]
    return vars(row) | {"claim": None, "measured": measured, "known_false": bool(row.known_false)}


def _restored(place: int, stored: dict[str, Any]) -> Row:
    measured = stored["measured"] and Interval(*stored["measured"])
    return replace(Row(**stored), claim=registry()[place], measured=measured)


@dataclass
class _Count:
    verdicts: Counter[str] = field(default_factory=Counter)
    ratio: float | None = None  # the greatest, where an upper bound was judged
    known_false: bool = False
    news: int = 0  # violations that are not known

    def add(self, row: Row) -> None:
        self.verdicts[row.verdict] += 1
        self.known_false |= row.known_false
        self.news += row.verdict == "violated" and not row.known_false
        if row.verdict in ("holds", "violated") and row.relation == "<=" and row.ratio is not None:
            self.ratio = row.ratio if self.ratio is None else max(self.ratio, row.ratio)

    @property
    def verdict(self) -> str:
        worst = next(filter(self.verdicts.get, ("violated", "undecided", "holds", "not-applicable")))
        return f"{worst} (known false)" if self.known_false and not self.news else worst

    @property
    def brief(self) -> str:
        verdict = self.verdict.split()[0].replace("not-applicable", "n/a")
        return verdict if self.ratio is None else f"{verdict} {number(self.ratio, 2)}"


class Audit:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._columns = Columns.varying(plan, (cell for cell in plan.cells() if cell.part.claims))
        self._claims: dict[int, _Count] = {}
        self._by_model: dict[str, dict[int, _Count]] = {}
        self._rows = Spool(self._findings(plan, journal))
        self.violated = sum(count.news for count in self._claims.values())

    def _findings(self, plan: Plan, journal: Journal) -> Iterator[list[Any]]:
        for cell in (each for each in plan.cells() if each.part.claims):
            draws: dict[int, list[list[Row]]] = {}
            for result in journal.results(cell.key, cell.part.seeds):
                for place, rows in result.get("claims", ()):
                    draws.setdefault(place, []).append([_restored(place, row) for row in rows])
            for place, row in ((place, row) for place, each in draws.items() for row in combine(each)):
                self._claims.setdefault(place, _Count()).add(row)
                self._by_model.setdefault(cell.subject.name, {}).setdefault(place, _Count()).add(row)
                what = [row.id, row.variant, row.part, row.model, row.verdict, row.known_false]
                yield [
                    *self._columns.of(cell),
                    *what,
                    row.measured,
                    row.relation,
                    row.bound,
                    row.ratio,
                    row.failed_premise,
                ]

    def verdict(self) -> str:
        def named(news: bool) -> str:
            counts = (
                (place, count) for place, count in sorted(self._claims.items()) if count.verdicts["violated"]
            )
            return ", ".join(
                dict.fromkeys(registry()[place].id for place, count in counts if bool(count.news) == news)
            )

        text = (
            f"Violated, though not known to be false: {named(True)}."
            if self.violated
            else "No sound claim is violated."
        )
        return f"{text} False as printed, and violated here: {named(False)}." if named(False) else text

    def overview(self) -> Iterator[Table]:
        names = {place: [registry()[place].id, registry()[place].variant] for place in sorted(self._claims)}
        counts = [self._claims[place] for place in names]
        rows = [
            [*name, count.verdict, *(count.verdicts[verdict] for verdict in VERDICTS), count.ratio]
            for name, count in zip(names.values(), counts)
        ]
        note = (
            "The verdict is the worst over the claim's inequalities and the study's cells, which the next columns "
            "count. ratio is the greatest measured / bound, over positive upper bounds that were judged: "
            "1 is tight, and near 0 is loose."
        )
        yield Table(
            "audit", "Each claim", ["claim", "variant", "verdict", *VERDICTS, "ratio"], rows, note, digits=3
        )
        if 1 < len(self._by_model) <= _MODELS:
            cells = [
                [*name, *(own[place].brief if place in own else None for own in self._by_model.values())]
                for place, name in names.items()
            ]
            note = (
                "The worst verdict, and the greatest measured / bound. A blank means there was nothing to judge."
            )
            yield Table(
                "audit-by-model", "Each claim on each model", ["claim", "variant", *self._by_model], cells, note
            )

    def findings(self) -> Table:
        what = ["claim", "variant", "inequality", "on", "verdict", "known_false"]
        columns = [*self._columns.names, *what, "measured", "relation", "bound", "ratio", "failed_premise"]
        return Table(
            "claims", "Each inequality", columns, self._rows, "Over several seeds, a row shows the worst."
        )
