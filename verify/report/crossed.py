"""A table for a paper, such as learners by models, with its columns in groups."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from cmdp_lp import InputError
from cmdp_lp.errors import shown
from verify.report.latex import Tabular, cell_latex, floats, heading
from verify.report.layout import CellText, printable
from verify.report.numbers import Cell, cell_text
from verify.report.tex_text import authored

Labels = tuple[Cell, ...]  # one for each key

_LABEL = re.compile(r"[\w:./+-]+", re.ASCII)
_COLUMN_WIDTH = 72  # characters; more would have to shrink too far to fit one of a page's two columns
_NO_RUN = "--"


@dataclass(frozen=True)
class CrossedTable:
    """Each group of columns has a column for each of the `values`."""

    row_keys: Sequence[str]
    column_keys: Sequence[str]
    values: Sequence[str]
    cells: Mapping[tuple[Labels, Labels], Sequence[Cell]]  # by row and group, if there were runs
    headings: Mapping[str, str]  # the author's LaTeX, in place of names

    def latex(self, caption: str, label: str) -> str:
        require_label(label)
        rows = _nested(row for row, _ in self.cells)
        groups = _nested(group for _, group in self.cells)
        body = [self._entries(row, groups) for row in rows]
        lines = []
        for above, row, entries in zip([(), *rows], rows, body):
            repeated = next((index for index, (old, new) in enumerate(zip(above, row)) if old != new), 0)
            names = [*[""] * repeated, *map(self._name, row[repeated:])]
            space = r"\addlinespace " if above and len(row) > 1 and not repeated else ""
            lines.append(space + " & ".join([*names, *(cell_latex(entry) or _NO_RUN for entry in entries)]))
        tabular = Tabular(
            alignment="l" * len(self.row_keys) + "r" * len(body[0]),
            header=self._header(groups),
            rows=[(line, 1) for line in lines],
            wide=_width(rows, body) > _COLUMN_WIDTH,
        )
        is_partial = any("†" in entry.text for entries in body for entry in entries)
        return floats(tabular, caption, label, "† Over only those runs that have a value." if is_partial else "")

    def _entries(self, row: Labels, groups: Sequence[Labels]) -> list[CellText]:
        blank = [None] * len(self.values)
        cells = (cell for group in groups for cell in self.cells.get((row, group), blank))
        return [CellText(cell_text(cell), numeric=cell not in (None, "failed")) for cell in cells]

    def _header(self, groups: Sequence[Labels]) -> list[str]:
        def titled(column: str) -> str:
            return authored(self.headings[column]) if column in self.headings else heading(column)

        lines = []
        for depth, key in enumerate(self.column_keys):
            cells = [""] * len(self.row_keys)
            rules = []
            first = len(self.row_keys) + 1
            for (*_, label), members in groupby(group[: depth + 1] for group in groups):
                span = len(list(members)) * len(self.values)
                name = self._name(label)
                if not isinstance(label, str | None):  # a number or a truth value says nothing by itself
                    name = f"{titled(key)} = {name}"
                cells.append(rf"\multicolumn{{{span}}}{{c}}{{{name}}}")
                rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
                first += span
            lines += [" & ".join(cells) + r" \\", "".join(rules)]
        names = [*self.row_keys, *list(self.values) * len(groups)]
        return [*lines, " & ".join(map(titled, names)) + r" \\"]

    def _name(self, cell: Cell) -> str:
        if isinstance(cell, str) and cell in self.headings:
            return authored(self.headings[cell])
        return cell_latex(
            CellText(printable(cell_text(cell, 17)), numeric=not isinstance(cell, str | bool | None))
        )


def require_label(label: str) -> None:
    if not isinstance(label, str) or not _LABEL.fullmatch(label):
        raise InputError(f"A label has only letters, digits and : . / + - _; found {shown(label)}.")


def _nested(labels: Iterable[Labels]) -> list[Labels]:
    """In the order in which they first come, but with those that begin alike kept together."""
    ranks: dict[Labels, int] = {}

    def rank(each: Labels) -> list[int]:
        return [ranks.setdefault(each[: depth + 1], len(ranks)) for depth in range(len(each))]

    return sorted(dict.fromkeys(labels), key=rank)


def _width(rows: Sequence[Labels], body: Sequence[Sequence[CellText]]) -> int:
    """In characters, with the space between columns."""
    labels = (max(len(cell_text(cell)) for cell in column) for column in zip(*rows))
    numbers = (max(12, *(len(entry.text) for entry in column)) for column in zip(*body))
    return sum(width + 3 for width in (*labels, *numbers))
