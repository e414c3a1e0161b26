"""NumPy's .npy and .npz files, opened without unpickling and without trusting the sizes that they declare."""

import math
import os
import zipfile
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, require_file, require_modest_archive, require_modest_growth, undamaged

_DAMAGED = "{} is damaged, or was not saved by NumPy."


def read_npy(path: Location) -> NDArray[Any]:
    require_file(path, limits.ARRAY_BYTES)
    with open(path, "rb") as stream, undamaged(_DAMAGED.format("The array")):
        return _array(stream, os.stat(path).st_size, "The array")


def read_npz(path: Location) -> dict[str, NDArray[Any]]:
    require_modest_archive(path, limits.ARRAY_BYTES)
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            what = f"Array {shown(name)}"
            if name in arrays:
                raise InputError(f"{what} appears twice.")
            with undamaged(_DAMAGED.format(what)), archive.open(member) as stream:
                arrays[name] = _array(stream, member.file_size, what)
    as_floats = 8 * sum(array.size for array in arrays.values())  # which is what booleans become
    require_modest_growth(path, as_floats, limits.ARRAY_BYTES)
    return arrays


def _array(stream: IO[bytes], size: int, what: str) -> NDArray[Any]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(f"{what} holds pickled Python objects, which are never loaded. Save plain numbers.")
    declared = math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1)
    allowed = 1000 * size if 0 in shape else size  # an empty array stores nothing for its other axes
    if shape[:1] == (0,):  # as is `c`, in a model without constraints
        allowed = limits.ARRAY_BYTES
    if declared > allowed:
        raise InputError(f"{what} declares the shape {shown(shape)}, which is more than the file holds.")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
