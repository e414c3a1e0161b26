"""Every claim judged on every run. The seeds of a cell are its repeats."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from verify.claims.claim import Statement
from verify.claims.rows import Row, combine
from verify.experiments.experiment import Experiment
from verify.experiments.runs.stored_rows import restored
from verify.experiments.tables.columns import labels, varying
from verify.experiments.tables.spool import Spool
from verify.report.document import Judged, Table
from verify.report.layout import VERDICTS
from verify.report.numbers import Cell, number

Key = tuple[str, str]  # a claim's id and variant

_MODELS = 12  # that fit side by side


@dataclass
class _VerdictCount:
    verdicts: Counter[str] = field(default_factory=Counter)
    ratio: float | None = None  # the greatest, where an upper bound was judged
    known_false: bool = False
    open_constant: bool = False  # a recipe missed, and the statement stands
    unexpected: int = 0  # violations that are not known
    nans: int = 0
    vacuous: int = 0

    def add(self, row: Row) -> None:
        self.verdicts[row.verdict] += 1
        self.nans += row.nan
        self.vacuous += row.verdict == "holds" and row.vacuous
        self.known_false |= row.known_false
        self.open_constant |= row.open_constant
        self.unexpected += row.verdict == "violated" and not (row.known_false or row.open_constant)
        if row.verdict in ("holds", "violated") and row.relation == "<=" and row.ratio is not None:
            self.ratio = row.ratio if self.ratio is None else max(self.ratio, row.ratio)

    @property
    def verdict(self) -> Judged:
        worst = next(filter(self.verdicts.get, ("violated", "undecided", "holds", "not-applicable")))
        excuse = " (known false)" if self.known_false else " (by the recipe)" if self.open_constant else ""
        return Judged.of(worst, "" if self.unexpected else excuse)

    @property
    def brief(self) -> str:
        verdict = "n/a" if self.verdict.verdict == "not-applicable" else self.verdict.verdict
        return verdict if self.ratio is None else f"{verdict} {number(self.ratio, 2)}"


class Audit:
    def __init__(self, experiment: Experiment, claims: Mapping[Key, Statement]) -> None:
        self._keys = varying((cell.coordinates for cell in experiment.cells() if cell.question.claims), ["model"])
        self._claims: dict[Key, _VerdictCount] = {}
        self._by_model: dict[str, dict[Key, _VerdictCount]] = {}
        self._rows = Spool(self._findings(experiment, claims))
        self._claims = {key: self._claims[key] for key in claims if key in self._claims}  # in their order
        self.unmeasured = sum(count.nans for count in self._claims.values())
        self.violated = sum(count.unexpected for count in self._claims.values())

    def _findings(self, experiment: Experiment, claims: Mapping[Key, Statement]) -> Iterator[list[Cell]]:
        for cell in (each for each in experiment.cells() if each.question.claims):
            draws: dict[Key, list[list[Row]]] = {}
            for result in experiment.results(cell):
                for (name, variant), rows in result.get("claims", ()):
                    claim = claims[name, variant]
                    draws.setdefault(claim.key, []).append([restored(claim, row) for row in rows])
            for key, row in ((key, row) for key, each in draws.items() for row in combine(each)):
                self._claims.setdefault(key, _VerdictCount()).add(row)
                self._by_model.setdefault(cell.subject.name, {}).setdefault(key, _VerdictCount()).add(row)
                what = [row.id, row.variant, row.part, row.model, Judged.of(row.verdict), row.known_false]
                sides = [row.measured, row.relation, row.bound, row.ratio]
                yield [*labels(cell.coordinates, self._keys), *what, *sides, row.failed_premise]

    def verdict(self) -> str:
        violated = {key: count for key, count in self._claims.items() if count.verdicts["violated"]}
        unexpected = _ids(key for key, count in violated.items() if count.unexpected)
        known = _ids(key for key, count in violated.items() if not count.unexpected and count.known_false)
        missed = _ids(key for key, count in violated.items() if not count.unexpected and not count.known_false)
        unmeasured = _ids(key for key, count in self._claims.items() if count.nans)
        none = "No claim is violated, but for any that are known to be false."
        sentences = [f"Violated, though not known to be false: {unexpected}." if unexpected else none]
        if unmeasured:
            sentences.append(f"Undecided, since it measured NaN: {unmeasured}.")
        if known:
            sentences.append(f"False as printed, and violated here: {known}.")
        if missed:
            sentences.append(f"Missed by a recipe's constants, which the statement leaves open: {missed}.")
        return " ".join(sentences)

    def overview(self) -> Iterator[Table]:
        rows = [
            [*key, count.verdict, *(count.verdicts[verdict] for verdict in VERDICTS), count.vacuous, count.ratio]
            for key, count in self._claims.items()
        ]
        note = (
            "The verdict is the worst over the claim's inequalities and the study's cells, which the next columns "
            "count. vacuous counts those that hold and could not have failed. ratio is the greatest measured / "
            "bound, over positive upper bounds that were judged: 1 is tight, and near 0 is loose."
        )
        columns = ["claim", "variant", "verdict", *VERDICTS, "vacuous", "ratio"]
        yield Table("audit", "Each claim", columns, rows, note, digits=3)
        if 1 < len(self._by_model) <= _MODELS:
            yield self._side_by_side()

    def _side_by_side(self) -> Table:
        models = self._by_model
        rows = [
            [*key, *(own[key].brief if key in own else None for own in models.values())] for key in self._claims
        ]
        note = "The worst verdict, and the greatest measured / bound. A blank means there was nothing to judge."
        return Table("audit-by-model", "Each claim on each model", ["claim", "variant", *models], rows, note)

    def findings(self) -> Table:
        what = ["claim", "variant", "inequality", "on", "verdict", "known_false"]
        columns = [*self._keys, *what, "measured", "relation", "bound", "ratio", "failed_premise"]
        return Table(
            "claims", "Each inequality", columns, self._rows, "Over several seeds, a row shows the worst."
        )


def _ids(keys: Iterable[Key]) -> str:
    return ", ".join(dict.fromkeys(name for name, _ in keys))
