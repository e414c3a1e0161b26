"""Each cell's figures over its seeds, and the tables of runs and of failures."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.experiments.cells import Cell
from verify.experiments.experiment import Experiment
from verify.experiments.runs.history import CURVES
from verify.experiments.runs.trial import COSTS, Result
from verify.experiments.tables.columns import NAMES, labels
from verify.experiments.tables.spool import Spool
from verify.report.document import Table
from verify.report.numbers import Cell as Entry
from verify.report.numbers import Mean
from verify.statistics import mean_and_radius

_FIGURES = {*CURVES, *COSTS, "met", "samples", "scaled error", "least"}
_ERRORS = 100  # distinct messages that are counted apart


@dataclass(frozen=True, eq=False)
class Summary:
    cell: Cell
    values: Mapping[str, Floats]  # of the runs that finished, for each figure that they all have
    first: Result  # of those runs; empty if there are none
    errors: Counter[str]  # the messages of the others

    @classmethod
    def of(cls, cell: Cell, results: Iterable[Result]) -> "Summary":
        """Where a search reached its limit, `least` is inf."""
        columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        first: Result = {}
        errors = Counter[str]()
        for result in results:
            if "error" in result:
                errors[result["error"]] += 1
                continue
            first = first or result
            for name in _FIGURES & result.keys():
                columns[name].append(math.inf if result[name] is None else result[name])
        finished = len(cell.seeds) - errors.total()
        values = {name: np.asarray(column) for name, column in columns.items() if len(column) == finished}
        return cls(cell, values, first, errors)

    @property
    def failed(self) -> int:
        return self.errors.total()

    @property
    def finished(self) -> int:
        return len(self.cell.seeds) - self.failed

    @property
    def met(self) -> int:
        return int(np.sum(self.values.get("met", 0)))

    def mean(self, name: str) -> Mean:
        return Mean.of(*mean_and_radius(self.values[name]))


def summaries(experiment: Experiment, searches: bool | None = None) -> Iterator[Summary]:
    """Of the cells that are searches, or of those that are not, or by default of all."""
    for cell in experiment.cells():
        if searches in (None, cell.question.search is not None):
            yield Summary.of(cell, experiment.results(cell))


def runs_table(experiment: Experiment, keys: Sequence[str], fields: Sequence[str], note: str = "") -> Table:
    def rows() -> Iterator[list[Entry]]:
        for cell in experiment.cells():
            place = labels(cell.coordinates, keys)
            for seed, result in zip(cell.seeds, experiment.results(cell)):
                yield [*place, seed, *map(result.get, fields)]

    note = f"Where only an interval is known, gap and violation are its worse end.{note}"
    return Table("runs", "Runs", [*keys, "seed", *fields], Spool(rows()), note)


def failures_table(found: Iterable[Summary]) -> Table:
    counts = Counter[tuple[str, str, str]]()
    for summary in found:
        for error, runs in summary.errors.items():
            kind = summary.cell.subject.label, summary.cell.algorithm, error
            counts[kind if kind in counts or len(counts) < _ERRORS else ("", "", "Others: see runs.csv.")] += runs
    rows = [(model, algorithm, runs, error) for (model, algorithm, error), runs in counts.items()]
    return Table("failures", "Runs that failed", [*NAMES, "runs", "error"], rows)
