"""The sheets of an .xlsx file as grids, read without trusting the sizes or the XML that it declares."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats.table.figures import FORMULA, cell_text, is_number
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.formats.table.headers import Row
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, require_modest_archive, require_modest_growth, undamaged

_DAMAGED = "It is damaged, or is not an Excel workbook. Save it again as .xlsx or .csv."
_LAST_ROW = 1_048_576  # of any sheet that Excel can hold
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
_ASKS_TO_RECALCULATE = re.compile(rb'<(\w+:)?calcPr[^<>]*(fullCalcOnLoad="(1|true)"|calcOnSave="(0|false)")')


def sheet_grids(path: Location, chosen: str | None) -> list[Grid]:
    """The sheet of that name, or else all that are visible."""
    require_modest_archive(path, limits.TEXT_BYTES, limits.WORKBOOK_ALLOWANCE)
    warnings.filterwarnings("ignore", module="openpyxl")  # it warns of each feature that it skips
    stream = io.BytesIO(Path(path).read_bytes())
    uncomputed = False
    with undamaged(_DAMAGED), zipfile.ZipFile(stream) as archive:
        for xml in map(archive.read, archive.infolist()):
            if b"<!ENTITY" in xml.replace(b"\0", b""):  # a few bytes of them can grow into gigabytes
                raise InputError("Its XML declares entities, which no spreadsheet program writes.")
            uncomputed = uncomputed or _ASKS_TO_RECALCULATE.search(xml) is not None
        sheets = openpyxl.load_workbook(stream, read_only=True, keep_links=False).worksheets
        named = [sheet for sheet in sheets if sheet.title.strip().lower() == (chosen or "").strip().lower()]
        if chosen is not None and not named:
            raise unknown("sheet", chosen, [sheet.title for sheet in sheets])
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        return [_grid(path, sheet, uncomputed) for sheet in named[:1] or visible]


class _SheetParser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's own, since its streaming sheets hide either formulas or their values."""

    def __init__(self, sheet: Any, uncomputed: bool) -> None:
        book = sheet.parent
        super().__init__(sheet._get_source(), sheet._shared_strings, True, book.epoch, book._date_formats)
        self._uncomputed = uncomputed

    def parse_cell(self, element: Any) -> tuple[int, str]:
        cell = super().parse_cell(element)
        formula = element.find(FORMULA_TAG)
        # A program that cannot compute a formula stores nothing, or else 0 and a request to recalculate.
        valueless = cell["value"] is None and cell["data_type"] != "str"
        if formula is not None and (valueless or (self._uncomputed and cell["value"] == 0)):
            return cell["column"], f"{FORMULA}{element.get('r')}: the formula {shown('=' + (formula.text or ''))}"
        return cell["column"], cell_text(cell["value"])


def _grid(path: Location, sheet: Any, uncomputed: bool) -> Grid:
    merged = defaultdict[int, dict[int, tuple[int, int]]](dict)  # by the first corner, which alone holds the value
    area_cells = 0
    for area in _MERGED.findall(sheet._get_source().read()):
        left, top, right, bottom = range_boundaries(area.decode())
        merged[top][left] = (right, bottom)
        area_cells += (right + 1 - left) * (bottom + 1 - top)
        limits.require_within("merged cells", area_cells, limits.PADDING)

    def rows() -> Iterator[Row]:
        size = 0
        carried: dict[int, tuple[int, str]] = {}  # for a column, the last row of its merged cell, and the text
        with undamaged(_DAMAGED):
            for line, cells in _SheetParser(sheet, uncomputed).parse():
                limits.require_within("rows in a sheet", line, _LAST_ROW)
                filled = {column: text for column, text in cells if text}
                carried = {column: held for column, held in carried.items() if held[0] >= line}
                for left, (right, bottom) in merged.get(line, {}).items():
                    if text := filled.get(left):
                        covered = range(left, (right if is_number(text) else left) + 1)  # a title stays one cell
                        carried |= dict.fromkeys(covered, (bottom, text))
                if filled:
                    filled = {column: text for column, (_, text) in carried.items()} | filled
                    texts = [filled.get(column + 1, "") for column in range(max(filled))]
                    size += len(texts) + sum(map(len, texts))  # cells can lie far apart, or share one long text
                    if size > limits.INFLATION_ALLOWANCE:
                        require_modest_growth(path, size, limits.TEXT_BYTES)
                    yield line, texts

    notes = ["Read each merged cell as the same value in all the rows that it covers."] if merged else []
    return Grid(rows, unit="Row", sheet=sheet.title, notes=notes)
