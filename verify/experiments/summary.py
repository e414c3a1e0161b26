"""The table of runs, and each cell's figures over its seeds."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from verify.experiments.cells import Cell
from verify.experiments.columns import RunColumns
from verify.experiments.curves import REGRETS
from verify.experiments.journal import Journal
from verify.experiments.means import Runs, Spread
from verify.experiments.plan import Block, StudyPlan
from verify.experiments.spool import Spool
from verify.experiments.trial import FIELDS, Result
from verify.report.document import Table

_FIGURES = ("gap", "violation", "met", "samples")


@dataclass(frozen=True, eq=False)
class Summary:
    cell: Cell
    runs: int
    spreads: Mapping[str, Spread]  # of the figures that every run has

    @classmethod
    def of(cls, cell: Cell, results: Iterable[Result], figures: Sequence[str]) -> "Summary":
        columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        runs = 0
        for result in results:
            runs += 1
            for name in figures:
                if name in result:
                    columns[name].append(result[name])
        return cls(
            cell, runs, {name: Spread.of(values) for name, values in columns.items() if len(values) == runs}
        )


def table_of_runs(
    cells: Iterable[Cell], results: Callable[[Cell], Iterable[Result]], columns: RunColumns, fields: Sequence[str]
) -> Table:
    def rows() -> Iterator[list[Any]]:
        for cell in cells:
            labels = columns.of(cell)
            for seed, result in zip(cell.part.seeds, results(cell)):
                yield [*labels, seed, *map(result.get, fields)]

    note = "Where only an interval is known, gap and violation are its worse end."
    return Table("runs", "Runs", [*columns.names, "seed", *fields], Spool(rows()), note)


def summaries(plan: StudyPlan, journal: Journal) -> Iterator[Summary]:
    """Of the cells that are not searches, and in which some run finished."""
    for cell in (each for each in plan.cells() if not each.part.search):
        summary = Summary.of(cell, journal.finished(cell), _FIGURES)
        if summary.spreads:
            yield summary


def summary_table(plan: StudyPlan, journal: Journal) -> Table:
    cells = (cell for cell in plan.cells() if not cell.part.search)
    columns = RunColumns.varying(plan, cells, ("model", "algorithm"))

    def row(cell: Cell) -> list[Any]:
        summary = Summary.of(cell, journal.finished(cell), _FIGURES)
        if not summary.spreads:
            return [*columns.of(cell), 0, 0, *[None] * (len(figures) + 1)]
        gap, violation, met, samples = summary.spreads.values()
        errors = [figure for each in (gap, violation) for figure in (each.mean, each.error, each.worst)]
        return [*columns.of(summary.cell), met.count, round(met.mean * met.count), *errors, samples.mean]

    figures = [f"{name}_{figure}" for name in ("gap", "violation") for figure in ("mean", "se", "max")]
    note = (
        "Over the runs that finished, in the model's units; positive is bad. met counts those with a gap of at "
        "most ε and a violation of at most ε (relaxed) or 0 (strict). se is the standard error of the mean, and "
        "samples the mean number that a run drew in all."
    )
    names = [*columns.names, "runs", "met", *figures, "samples"]
    rows = Spool(row(cell) for cell in plan.cells() if not cell.part.search)
    return Table("summary", "Gap and violation over the seeds", names, rows, note, digits=3)


def runs_table(plan: StudyPlan, journal: Journal) -> Runs:
    searches = [bool(part.search) for part in plan.spec.parts]
    unused = ("least",) if not any(searches) else ("iterations", "accounting") if all(searches) else ()
    columns = RunColumns.all(plan)
    fields = [name for name in FIELDS if name not in unused]
    if any(_is_online(block) for block in plan.blocks if not block.part.search):
        fields += REGRETS
    table = table_of_runs(plan.cells(), journal.results, columns, fields)
    if any(searches):
        note = "For a search they and the samples are the 1 − δ quantiles of the trials at the value found."
        table = replace(table, note=f"{table.note} {note}")
    keys = sorted(columns.names, key=lambda name: name == "part")  # last, since the others say more
    return Runs(table, keys, ("least",) if all(searches) else ("gap", "violation"))


def _is_online(block: Block) -> bool:
    learner = block.variant.learner
    return learner.iterates and learner.access == "online"
