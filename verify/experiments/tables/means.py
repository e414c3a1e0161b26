"""Means over the seeds, arranged as a table for a paper."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cmdp_lp import InputError
from cmdp_lp.errors import argument, counted, shown, unknown
from cmdp_lp.inputs.files import will_write, write_text
from cmdp_lp.inputs.validators import of_type, require_distinct, require_known
from verify.experiments.tables.columns import telling_apart
from verify.report.crossed import CrossedTable, Labels, require_label
from verify.report.document import Document, Table
from verify.report.numbers import Cell, Mean
from verify.report.result import Reported
from verify.report.tex_text import authored, escape
from verify.statistics import mean_and_radius

Names = str | Iterable[str] | None


@dataclass(frozen=True, repr=False, eq=False)
class Repeated(Reported):
    """The result of runs that were repeated over seeds."""

    _contents: Document

    def _document(self) -> Document:
        return self._contents

    @property
    def _tables(self) -> dict[str, Table]:
        return {each.name: each for each in self._contents.sections if isinstance(each, Table)}

    def latex(
        self,
        rows: Names = None,
        columns: Names = None,
        values: Names = None,
        caption: str | None = None,
        label: str = "tab:results",
        *,
        headings: Mapping[str, str] | None = None,
    ) -> str:
        """A table of means over the seeds, ± the half-width of their 95% intervals, as the text of a float.

        `rows`, `columns` and `values` each name one or several columns of the table "runs". By default they are
        the algorithm, the model, and the gap and violation. Only seeds are averaged: anything else in which a
        cell's runs differ joins the rows. `caption` is LaTeX, as is what `headings` puts in place of a name.

        >>> result = verify.compare(cmdp_lp.load("example:rover"), ["plug-in"], queries=1200, seeds=3)
        >>> text = result.latex(values="gap", caption="At $N = 100$.", headings={"plug-in": "Plug-in"})
        >>> "Plug-in &" in text
        True
        """
        runs = self._tables["runs"]
        down, across, measured = _arrangement(runs.columns, rows, columns, values)
        coordinates = runs.columns[: runs.columns.index("seed")]
        # The part comes last, since the others say more.
        keys = list(dict.fromkeys([*down, *across, *sorted(coordinates, key=lambda key: key == "part")]))
        samples = _samples(runs, keys, measured)
        places = [dict(zip(keys, place)) for place in samples]
        down += telling_apart(places, [*down, *across], keys)
        cells = {
            (tuple(map(here.get, down)), tuple(map(here.get, across))): list(map(sample.entry, measured))
            for here, sample in zip(places, samples.values())
        }
        renamed = {name: of_type(text, str, "A heading") for name, text in (headings or {}).items()}
        names = [name for row, group in cells for name in (*row, *group) if isinstance(name, str)]
        require_known(renamed, dict.fromkeys([*runs.columns, *names]), "name in headings:")
        title = _caption(samples.values()) if caption is None else authored(of_type(caption, str, "The caption"))
        return CrossedTable(down, across, measured, cells, renamed).latex(title, label)


def table_writer(flags: dict[str, Any], columns: Sequence[str] = ()) -> Callable[[Repeated], None]:
    """Remove --latex and its flags from `flags`, and check them before the work, against any known `columns`."""
    file = flags.pop("latex", None)
    lists = {name: flags.pop(name) for name in ("rows", "columns", "values") if name in flags}
    lists = {name: [each.strip() for each in text.split(",") if each.strip()] for name, text in lists.items()}
    wording = {name: flags.pop(name) for name in ("caption", "label") if name in flags}
    if file is None:
        if given := [*lists, *wording]:
            raise InputError(
                f"{argument(given[0])} shapes the table of {argument('latex', 'FILE')}: give that too."
            )
        return lambda result: None
    will_write(file)
    require_label(wording.get("label", "tab:results"))
    if columns:
        _arrangement(columns, **lists)
    return lambda result: write_text(file, result.latex(**lists, **wording))


def _arrangement(
    known: Sequence[str], rows: Names = None, columns: Names = None, values: Names = None
) -> tuple[list[str], list[str], list[str]]:
    """The arguments of `latex` as `known` columns of the table of runs, with their defaults filled in."""
    down = _named(rows, known, "rows")
    across = _named(columns, known, "columns")
    measured = _named(values, known, "values")
    if rows is None:
        down = [key for key in ("algorithm", "model") if key not in across][:1]
    if columns is None:
        across = [key for key in ("model", "algorithm") if key not in down][:1]
    if values is None:  # a study that only searches counts no iterations
        measured = ["gap", "violation"] if "iterations" in known else ["least"]
    if not measured:
        raise InputError(f"Name at least one column of the runs in {argument('values')}.")
    require_distinct([*down, *across, *measured], "The table's rows, columns and values")
    return down, across, measured


def _named(names: Names, known: Sequence[str], place: str) -> list[str]:
    """A name may be spelt as in the JSON, with underscores for spaces."""
    spellings = {name.replace(" ", "_"): name for name in known} | {name: name for name in known}
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, str) or name not in spellings:
            raise unknown(f"column of the runs in {argument(place)}:", name, known)
    return [spellings[name] for name in listed]


@dataclass
class _Sample:
    """The runs that differ only in their seed."""

    runs: int = 0
    has_failed: bool = False
    numbers: "dict[str, array[float]]" = field(default_factory=lambda: defaultdict(lambda: array("d")))
    truths: set[str] = field(default_factory=set)  # the columns of yes and no

    def add(self, run: Mapping[str, Cell], columns: Sequence[str]) -> None:
        self.runs += 1
        self.has_failed |= run["error"] is not None
        for column in columns:
            cell = run[column]
            if isinstance(cell, bool):
                self.truths.add(column)
            if isinstance(cell, int | float):
                self.numbers[column].append(cell)
            elif cell is not None:
                raise InputError(f"{argument('values')} takes columns of numbers; {column} holds {shown(cell)}.")

    def entry(self, column: str) -> Cell:
        numbers = np.asarray(self.numbers[column])
        if not len(numbers):
            return "failed" if self.has_failed else None
        if column in self.truths:
            return f"{numbers.sum():.0f}/{self.runs}"
        return Mean.of(*mean_and_radius(numbers), partial=len(numbers) < self.runs)


def _samples(runs: Table, keys: Sequence[str], columns: Sequence[str]) -> dict[Labels, _Sample]:
    samples: dict[Labels, _Sample] = defaultdict(_Sample)
    for row in runs.rows:
        run = dict(zip(runs.columns, row))
        samples[tuple(run[key] for key in keys)].add(run, columns)
    return samples


def _caption(samples: Iterable[_Sample]) -> str:
    counts = {sample.runs for sample in samples}
    if counts == {1}:
        return "One run each."
    seeds = counted(min(counts), "seed") if len(counts) == 1 else f"{min(counts)} to {max(counts)} seeds"
    return escape(f"Means over {seeds}, ± the half-width of Student's 95% interval.")
