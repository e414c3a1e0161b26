"""Telling a table's rows of data from what surrounds them: titles, comments, units and totals."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.figures import ERROR, MISSING, is_number
from cmdp_lp.formats.table.grids import HEAD, Grid
from cmdp_lp.formats.table.headers import Header, Row
from cmdp_lp.inputs import limits
from cmdp_lp.numbers.arrays import Ints

_UNIT = re.compile(r"[-–—:=]*|[(\[][^\d,]*[)\]]")  # or the rule of a Markdown table
_TOTAL = re.compile(r"(grand |sub)?(total|sum)", re.IGNORECASE)


def data_rows(grid: Grid, header: Header, known: Collection[str]) -> Grid:
    """Just those, in a column for each title. `known` are names that are real, however odd they look."""
    width = len(header.titles)
    limits.require_within("columns", width, limits.COLUMNS)
    above = [(line, cells) for line, cells in grid.head if line < header.line and any(cells)]
    grid = _squared(grid, header)
    rows = np.flatnonzero(grid.is_filled & (grid.lines >= header.first_line))
    rows = rows[np.argsort(grid.lines[rows], kind="stable")]
    comments, fillers = _without_data(grid, header, rows, known)
    rows = rows[~np.isin(grid.lines[rows], [line for line, _ in comments + fillers])]
    if not len(rows):
        raise InputError("The table has a header and no rows.")
    last_line = grid.lines[rows[-1]]
    skipped = {
        "above the table": above,
        "that are comments": comments,
        "below the table": [row for row in fillers if row[0] > last_line],
        "that hold no data": [row for row in fillers if row[0] < last_line],
    }
    notes = list(grid.notes)
    for kind, ignored in skipped.items():
        if ignored := [(line, cells) for line, cells in ignored if any(cells)]:
            line, cells = ignored[0]
            text = shown(next(filter(None, cells)))
            notes.append(f"Ignored {len(ignored):,} row(s) {kind}, from {grid.place(line).lower()}: {text}.")
    return replace(
        grid, columns=[cells[rows] for cells in grid.columns[:width]], lines=grid.lines[rows], notes=notes
    )


def _squared(grid: Grid, header: Header) -> Grid:
    """With the ragged rows after the others, in columns. One more column holds what stands beyond the titles."""
    width = len(header.titles)
    padding = len(grid.lines) * max(width - len(grid.columns), 0)
    lines = []
    rows = []
    for line, cells in grid.ragged():
        if line >= header.first_line:
            lines.append(line)
            rows.append(cells[:width] + list(filter(str.strip, cells[width:]))[:1])
            padding += max(width, len(grid.columns)) - min(len(cells), width)
            limits.require_within("empty cells", padding, limits.PADDING)
    limits.require_within("empty cells", padding, limits.PADDING)
    limits.require_within("cells", width * (len(grid.lines) + len(lines)), limits.CELLS)
    columns = [*grid.columns, *[Cells.empty(len(grid.lines))] * (width + 1 - len(grid.columns))]
    if rows:
        added = (Cells.of(row[at] if at < len(row) else "" for row in rows) for at in range(len(columns)))
        columns = list(map(Cells.joined, zip(columns, added)))
    return replace(grid, ragged=list, columns=columns, lines=np.append(grid.lines, np.array(lines, np.int64)))


def _without_data(grid: Grid, header: Header, rows: Ints, known: Collection[str]) -> tuple[list[Row], list[Row]]:
    """The comments among those rows, and the others that hold no data. Only doubtful rows are looked at."""
    width = len(header.titles)
    lead = next(column for column, title in enumerate(header.titles) if title or grid.sheet is None)
    is_doubtful = grid.columns[header.action].isin({"", "NA", header.titles[header.action]})
    is_doubtful |= grid.columns[lead].where(_is_marked)
    for beyond in grid.columns[width:]:
        is_doubtful |= beyond.is_filled
    is_doubtful[rows[:HEAD]] = True  # where units may stand
    marked_names = cache(lambda: _marked_names(grid, header, rows, lead))
    comments = []
    fillers = []
    is_first = True
    for line, cells in grid.rows_at(rows[is_doubtful[rows]]):
        if _is_marked(cells[lead]) and cells[lead] not in known and cells[lead] not in marked_names():
            comments.append((line, cells))
        elif _is_filler(cells, header, known, is_first):
            fillers.append((line, cells))
        elif any(cells[width:]):
            raise InputError(
                f"{grid.place(line)}: {shown(next(filter(None, cells[width:])))} stands beyond the last of the "
                f"{width} columns. Give its column a title, or quote the cell if a comma has split it."
            )
        else:
            is_first = False
    return comments, fillers


def _is_marked(cell: str) -> bool:
    return cell.startswith(("#", "//", "%")) and not ERROR.fullmatch(cell)


def _marked_names(grid: Grid, header: Header, rows: Ints, lead: int) -> set[str]:
    """The states in other columns than the first; and its own cells, if every one is written as #1 is."""
    states = [grid.columns[at] for role, at in header.roles.items() if role.endswith("state") and at != lead]
    names = {name for cells in states for name in cells[cells.where(_is_marked)].distinct()}
    acting = rows[grid.columns[header.action].is_filled[rows]]
    if grid.columns[lead].where(_is_marked)[acting].all():
        names.update(name for name in grid.columns[lead][acting].distinct() if " " not in name)
    return names


def _is_filler(cells: list[str], header: Header, known: Collection[str], is_first: bool) -> bool:
    """A repeated header, units, a state's name alone, a remark or totals."""
    chance = header.roles.get("probability")
    if chance is not None and cells[chance] in MISSING:
        cells = ["" if cell in MISSING else cell for cell in cells]
    state = cells[header.roles["state"]]
    action = cells[header.action]
    filled = list(filter(None, cells))
    if filled in ([], [state]) or cells[: len(header.titles)] == header.titles:
        return True
    is_unlabelled = chance is not None and not any(cells[at] for at in header.roles.values() if at != chance)
    is_total = is_unlabelled or (not action and _TOTAL.match(filled[0]) is not None)
    is_remark = len(filled) == 1 and (" " in filled[0] or ":" in filled[0])
    is_nameless = all(_UNIT.fullmatch(name) and name not in known for name in (state, action))
    is_title = action == header.titles[header.action]  # a merged title stands in both rows
    is_units = is_first and (is_nameless or is_title)
    return is_total or ((is_remark or is_units) and not any(map(is_number, filled)))
