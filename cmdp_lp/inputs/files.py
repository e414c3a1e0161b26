"""Reading users' files within limits, and writing ours so that a crash loses nothing."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import os
import re
import secrets
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from cmdp_lp.errors import InputError, argument, shown, within
from cmdp_lp.inputs import limits

Location: TypeAlias = str | os.PathLike[str]
JsonObject: TypeAlias = dict[str, Any]  # as read from JSON or about to be written as it; never a record of ours

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_SAMPLE = 200_000  # bytes that tell the encoding, from the first that is not ASCII


@dataclass(frozen=True)
class _Uses:
    inputs: set[Path] = field(default_factory=set)
    outputs: set[Path] = field(default_factory=set)


_USES: ContextVar[_Uses | None] = ContextVar("uses", default=None)


@contextlib.contextmanager
def guarding_inputs() -> Iterator[None]:
    """Within this, no file is both read and written. Whichever of the two is asked for second is refused."""
    token = _USES.set(_USES.get() or _Uses())
    try:
        yield
    finally:
        _USES.reset(token)


def will_read(path: Location) -> None:
    if uses := _USES.get():
        if output := _same_among(path, uses.outputs):
            raise _both(output)
        uses.inputs.add(Path(path).absolute())


def will_write(path: Location) -> None:
    """Say so before the work, so that a refusal wastes none."""
    if os.path.isdir(path) or not can_write_in(Path(path).parent):
        raise InputError(f"{os.fspath(path)}: cannot write it: it is a folder, or lies in no writable one.")
    if is_input(path):
        raise _both(path)
    if uses := _USES.get():
        if os.path.realpath(path) in map(os.path.realpath, uses.outputs):
            raise InputError(f"{os.fspath(path)}: two outputs would have this name. Choose another for one.")
        uses.outputs.add(Path(path))


def is_input(path: Location) -> bool:
    uses = _USES.get()
    return uses is not None and _same_among(path, uses.inputs) is not None


def can_write_in(folder: Path) -> bool:
    """It need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK)


def _same_among(path: Location, others: Iterable[Path]) -> Path | None:
    """By any spelling or link."""
    existing = filter(os.path.exists, others) if os.path.exists(path) else ()
    return next((other for other in existing if os.path.samefile(path, other)), None)


def _both(output: Location) -> InputError:
    return InputError(f"{os.fspath(output)} is an input, and would be overwritten. Write the output elsewhere.")


@contextlib.contextmanager
def reading(path: Location) -> Iterator[None]:
    """Put the file's name before any error about it."""
    try:
        with within(os.fspath(path)):
            yield
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot read it: {error.strerror or error}.") from None


def require_file(path: Location, limit: int) -> None:
    """Every reader begins with this."""
    if "\0" in os.fspath(path):
        raise InputError("A file's name cannot hold a NUL.")
    size = os.stat(path).st_size
    if not os.path.isfile(path):
        raise InputError("It is not a file.")
    if size == 0:
        raise InputError("The file is empty.")
    limits.require_within("bytes", size, limit)
    will_read(path)


@contextlib.contextmanager
def undamaged(complaint: str) -> Iterator[None]:
    """A library may raise nearly anything at a broken file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception:
        raise InputError(complaint) from None


def _only_member(path: Location) -> IO[bytes]:
    require_modest_archive(path, limits.TEXT_BYTES)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]
        if len(names) != 1:
            raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[Location], IO[bytes] | io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def suffix_of(path: Location) -> str:
    """The ending that tells a file's format, which is .csv for log.csv.gz."""
    name = Path(path)
    return (Path(name.stem) if name.suffix.lower() in _UNPACKERS else name).suffix.lower()


def _unpacked(path: Location) -> bytes:
    require_file(path, limits.TEXT_BYTES)
    packing = Path(path).suffix.lower()
    if packing not in _UNPACKERS:
        return Path(path).read_bytes()
    complaint = f"It is damaged, or is not the {packing} file that its name suggests."
    with undamaged(complaint), _UNPACKERS[packing](path) as stream:
        data = stream.read(limits.TEXT_BYTES + 1)
    require_modest_growth(path, len(data), limits.TEXT_BYTES)
    return data


class Decoded(NamedTuple):
    utf8: bytes
    notes: list[str]


def read_text(path: Location) -> str:
    return decode(path).utf8.decode()


def decode(path: Location, encoding: str | None = None) -> Decoded:
    """A file's text, without what copying and joining leave: a Markdown code fence, and byte-order marks."""
    data = _unpacked(path).rstrip(b"\x1a")  # DOS ended its files with Ctrl-Z
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError("It is a workbook or an archive, and not the text that its name suggests.")
    is_plain = not encoding and data.isascii() and b"\0" not in data  # and so need not be copied twice
    data, notes = Decoded(data, []) if is_plain else _transcoded(data, encoding)
    if b"\0" in data:
        raise InputError("It holds NUL characters, so it is damaged or is not text. Save it again as UTF-8.")
    if fence := re.match(rb"(\s*+)```[^\r\n]*", data):
        data = fence[1] + data[fence.end() :].rstrip().removesuffix(b"```")
    return Decoded(data, notes)


def _transcoded(data: bytes, encoding: str | None) -> Decoded:
    import chardet

    beyond_ascii = re.search(rb"[^\x01-\x7f]", data)
    telling = _SAMPLE + (beyond_ascii.start() if beyond_ascii else 0)
    name = encoding or chardet.detect(data, max_bytes=telling, include_encodings=[*_UNICODE, "cp1252"])["encoding"]
    try:
        utf8 = data.decode(name or "").replace("\ufeff", "").encode()
    except (LookupError, ValueError):
        cause = f"Option encoding: {shown(encoding)} is unknown or wrong" if encoding else "It is not Unicode text"
        raise InputError(
            f"{cause}. Save it as UTF-8, or name its encoding, as in {argument('options', 'encoding=gbk')}."
        ) from None
    if not encoding and name == "Windows-1252":
        remedy = argument("options", "encoding=NAME")
        return Decoded(utf8, [f"Read the text as Windows-1252. If names look garbled, give {remedy}."])
    return Decoded(utf8, [])


def require_modest_archive(path: Location, limit: int, allowance: int = limits.INFLATION_ALLOWANCE) -> None:
    """Refuse a zip file, such as an .npz or an .xlsx, that would unpack to far more than it looks."""
    require_file(path, limit)
    complaint = f"It is not a zip archive, as {Path(path).suffix} files are; it may be damaged."
    with open(path, "rb") as stream, undamaged(complaint):
        members = zipfile.ZipFile(stream).infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("It is packed by an unusual method, whose output cannot be bounded. Save it again.")
    require_modest_growth(path, sum(member.file_size for member in members), limit, allowance)


def require_modest_growth(
    path: Location, unpacked: int, limit: int, allowance: int = limits.INFLATION_ALLOWANCE
) -> None:
    limits.require_within("bytes once unpacked", unpacked, limit)
    allowed = max(allowance, limits.INFLATION * os.stat(path).st_size)
    if unpacked > allowed:
        raise InputError(
            f"Too large: it unpacks to {unpacked:,} bytes, and the limit is {limits.INFLATION} times its size. "
            "If it is genuine, save it uncompressed, in sparse form or as .csv."
        )


@contextlib.contextmanager
def writing(path: Location) -> Iterator[IO[bytes]]:
    """The file appears whole, in place of any old one, or not at all."""
    if is_input(path):
        raise _both(path)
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


def write_json(path: Location, document: JsonObject) -> None:
    write_text(path, json_text(document))


def json_text(document: JsonObject) -> str:
    """A line per key, so that a large file stays compact and a small one readable."""
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{" + ",\n ".join(lines) + "}\n"
