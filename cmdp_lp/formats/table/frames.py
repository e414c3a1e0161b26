"""DataFrames as grids, and Parquet files as DataFrames."""

import contextlib
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from cmdp_lp.formats.table.cells import Cells
from cmdp_lp.formats.table.figures import POINT, cell_text
from cmdp_lp.formats.table.grids import Grid
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, require_file, require_modest_growth, undamaged
from cmdp_lp.numbers.arrays import Bools, Floats, Ints


def read_parquet(path: Location) -> pd.DataFrame:
    require_file(path, limits.TEXT_BYTES)
    complaint = "It is damaged, or is not the Parquet file that its name suggests."
    with open(path, "rb") as stream, undamaged(complaint):
        layout = parquet.read_metadata(stream)
        limits.require_within("cells", layout.num_rows * layout.num_columns, limits.CELLS)
        size = sum(layout.row_group(group).total_byte_size for group in range(layout.num_row_groups))
        require_modest_growth(path, size, limits.ARRAY_BYTES)
        table = parquet.ParquetFile(stream, read_dictionary=range(layout.num_columns)).read(use_threads=False)
        return table.to_pandas(integer_object_nulls=True)


def frame_grid(frame: pd.DataFrame) -> Grid:
    """Its rows are counted from 0, and the levels of its index that have names are columns too."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    titles = (-1, list(map(str, frame.columns)))
    columns = [_cells(series) for _, series in frame.items()]
    return Grid(lambda: [titles], columns, np.arange(len(frame)), "Row")


def _cells(series: pd.Series) -> Cells:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind == "f":
        floats = series.to_numpy(f"f{series.dtype.itemsize}", na_value=np.nan)
        # A float stands for its shortest decimal, so the 0.1 of single precision is 0.1, and not 0.10000000149.
        stored = _Stored(floats if floats.itemsize == 8 else floats.astype(str).astype(float))
        return Cells(stored.texts.chunks) if (np.abs(floats) > np.float64(limits.MAGNITUDE)).any() else stored
    if pd.api.types.infer_dtype(series) in ("integer", "string"):
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            texts = pa.table({"cells": series})["cells"].cast(pa.large_string()).fill_null("")
            return Cells(texts.chunks)
    if series.dtype == object:  # its values may not hash, and True would be one with 1
        return Cells.of(_texts(series))
    return _by_distinct_value(series)


def _by_distinct_value(series: pd.Series) -> Cells:
    codes, distinct = series.factorize(use_na_sentinel=False)
    texts = _texts(distinct.to_series())
    size = np.array(list(map(len, texts)), np.int64)[codes].sum()  # since many rows may share one long text
    limits.require_within("characters in a column", int(size), limits.TEXT_BYTES)
    return Cells.of(texts)[codes]


def _texts(series: pd.Series) -> list[str]:
    return ["" if is_missing else cell_text(value) for value, is_missing in zip(series.tolist(), series.isna())]


class _Stored(Cells):
    """Floats, which are written out only if they turn out to be names."""

    stored: Floats

    def __init__(self, floats: Floats) -> None:
        self.stored = floats

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: Ints | Bools) -> Cells:
        return _Stored(self.stored[rows])

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        return _by_distinct_value(pd.Series(self.stored)).texts

    @cached_property
    def is_filled(self) -> Bools:
        return ~np.isnan(self.stored)

    @cached_property
    def _shaped(self) -> list[pa.DictionaryArray]:
        return [
            pa.DictionaryArray.from_arrays(
                self.is_filled.astype(np.int32), pa.array(["", f"9{POINT}9"], pa.large_string())
            )
        ]
