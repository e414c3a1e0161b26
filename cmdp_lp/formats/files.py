"""Reading users' files within limits, and writing ours so that a crash loses nothing."""

import codecs
import contextlib
import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from cmdp_lp import limits
from cmdp_lp.errors import InputError

Location: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def reading(path: Location) -> Iterator[None]:
    """Put the file's name before any error about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot read it: {error.strerror or error}.") from None


def require_file(path: Location, limit: int) -> None:
    size = os.stat(path).st_size
    if not os.path.isfile(path):
        raise InputError("It is not a file.")
    if size == 0:
        raise InputError("The file is empty.")
    limits.require_within("bytes", size, limit)


def read_text(path: Location) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or else Windows-1252."""
    require_file(path, limits.TEXT_BYTES)
    data = Path(path).read_bytes()
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif data[:200].count(0) > len(data[:200]) / 4:
        encodings = ["utf-16-le" if data[1:200:2].count(0) > data[:200:2].count(0) else "utf-16-be"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        with contextlib.suppress(UnicodeDecodeError):
            if "\0" not in (text := data.decode(encoding)):
                return text
    raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252.")


def require_modest_archive(path: Location, limit: int, allowance: int = limits.INFLATION_ALLOWANCE) -> None:
    """Refuse a zip file, such as an .npz or an .xlsx, that would unpack to far more than it looks."""
    require_file(path, limit)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            f"It is not a zip archive, as {Path(path).suffix} files are; it may be damaged."
        ) from None
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("It is packed by an unusual method, whose output cannot be bounded. Save it again.")
    unpacked = sum(member.file_size for member in members)
    limits.require_within("bytes once unpacked", unpacked, limit)
    allowed = max(allowance, limits.INFLATION * os.stat(path).st_size)
    if unpacked > allowed:
        raise InputError(
            f"Too large: it unpacks to {unpacked:,} bytes, and the limit is {limits.INFLATION} times its size. "
            "If it is genuine, save it uncompressed or in sparse form."
        )


@contextlib.contextmanager
def writing(path: Location) -> Iterator[IO[bytes]]:
    """The file appears whole, in place of any old one, or not at all."""
    target = Path(path)
    draft = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot write it: {error.strerror or error}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: Location, text: str) -> None:
    with writing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Location, document: dict[str, Any]) -> None:
    """A line per key, so that a large file stays compact and a small one readable."""
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    write_text(path, "{" + ",\n ".join(lines) + "}\n")
