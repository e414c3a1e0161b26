"""Finding the table in a file, or in a DataFrame."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats.table import SUFFIXES, TableSource
from cmdp_lp.formats.table.columns import Columns
from cmdp_lp.formats.table.delimited import DELIMITERS, text_grid
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.formats.table.headers import (
    NO_COLUMN,
    Header,
    Schema,
    named_header,
    no_header,
    option,
    positional_header,
)
from cmdp_lp.formats.table.rows import data_rows
from cmdp_lp.inputs.files import decode, suffix_of
from cmdp_lp.inputs.validators import require_known

_ONLY_FOR = {"sheet": (".xlsx",), "encoding": (".csv", ".tsv"), "delimiter": (".csv", ".tsv")}
OPTIONS = ("decimal", *_ONLY_FOR)

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", "": ""}


def table_in(
    grids: list[Grid], schema: Schema, options: Mapping[str, str], known: Collection[str], remedy: str = ""
) -> Columns:
    """The one table among `grids`. An option that is named for a role gives the title of its column.

    `known` are names of states or actions from elsewhere, so that a row that begins with one is no comment.
    `remedy` is the advice if several sheets hold such a table, where the user cannot choose one.
    """
    decimal = options.get("decimal", "").lower()
    if decimal not in _MARKS:
        raise InputError(f"Option decimal is 'point' or 'comma'; found {shown(decimal)}.")
    chosen = {role: options[key] for role in schema.choosable if (key := role.replace(" ", "_")) in options}
    headers = _headers(grids, schema.with_titles(chosen))
    if len(headers) > 1:
        sheets = ", ".join(shown(grid.sheet) for grid in list(headers)[:12])
        remedy = remedy or f"Choose one with {option('sheet=NAME')}."
        raise InputError(f"Several sheets hold such a table: {sheets}. {remedy}")
    grid, header = headers.popitem()
    for role, title in chosen.items():
        if title != NO_COLUMN and role not in header.roles:
            raise unknown(f"{role} column", title, header.titles)
    notes = list(grid.notes)
    if grid.sheet is not None and len(grids) > 1:
        notes.append(f"Read sheet {shown(grid.sheet)}, the only one with such a table.")
    if header.is_data:
        notes.append(f"There is no header, so the columns were read as {', '.join(filter(None, header.titles))}.")
    elif header.by_position:
        titles = ", ".join(shown(header.titles[column]) for column in header.roles.values())
        notes.append(f"Read the columns {titles} by their order, as {', '.join(header.roles)}.")
    grid = data_rows(replace(grid, notes=notes), header, known)
    return Columns(grid, header, _MARKS[decimal], list(grid.notes))


def grids_of(source: TableSource, options: Mapping[str, str]) -> list[Grid]:
    """Every grid in which a table may lie. Only a workbook has several."""
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not (hasattr(source, "reset_index") and getattr(source, "ndim", 0) == 2):
        raise InputError(f"Expected a file's name or a pandas DataFrame; found {type(source).__name__}.")
    suffix = suffix_of(source) if is_file else None
    for name, suffixes in _ONLY_FOR.items():
        if name in options and suffix in SUFFIXES and suffix not in suffixes:
            raise InputError(f"Option {name} does not apply to {suffix} files.")
    if suffix == ".xlsx":
        from cmdp_lp.formats.table.workbooks import sheet_grids

        return sheet_grids(source, options.get("sheet"))
    if suffix in (None, ".parquet"):
        from cmdp_lp.formats.table.frames import frame_grid, read_parquet

        return [frame_grid(read_parquet(source) if is_file else source)]
    delimiter = options.get("delimiter")
    require_known([delimiter] if delimiter else [], DELIMITERS, "delimiter")
    return [text_grid(*decode(source, options.get("encoding")), DELIMITERS.get(delimiter or ""))]


def _headers(grids: list[Grid], schema: Schema) -> dict[Grid, Header]:
    """Of every grid that has one. Titles count before places."""
    for order in (None, *schema.orders):
        headers = {
            grid: named_header(grid.head, schema) if order is None else positional_header(grid.head, schema, order)
            for grid in grids
        }
        if found := {grid: header for grid, header in headers.items() if header}:
            return found
    raise no_header((row for grid in grids for row in grid.head), schema)
