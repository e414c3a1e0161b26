"""An output folder. Its manifest holds the hash of each file that we wrote, and only those are ever replaced."""

import contextlib
import glob
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from cmdp_lp.errors import InputError, argument
from cmdp_lp.inputs.files import Location, can_write_in, is_input, will_write, write_json
from verify.report.names import PAGES
from verify.report.unlisted import recognised

MANIFEST = ".cmdp-manifest"
MANIFEST_FORMAT = "cmdp-manifest/1"

Kind = Literal["out", "proof"]  # a report takes the place of all that we wrote before; a proof joins it

_DRAFT = ".cmdp-draft-"


def reserve(folder: Location, patterns: Iterable[str], kind: Kind = "out") -> None:
    """Before the work: refuse if writing these files, or a report's pages, would lose anything."""
    path = _writable(folder, kind)
    names = {*PAGES} if kind == "out" else set()
    for pattern in patterns:
        names.update(glob.glob(pattern, root_dir=path) if glob.has_magic(pattern) else [pattern])
    require_replaceable(path, names)
    for name in sorted({MANIFEST, *names} if kind == "out" else names):  # the two kinds may share a manifest
        will_write(path / name)


@contextlib.contextmanager
def replacing(folder: Location, kind: Kind = "out") -> Iterator[Path]:
    """Gives an empty folder to write in, whose files then move into `folder`."""
    path = _writable(folder, kind)
    try:
        path.mkdir(parents=True, exist_ok=True)
        for abandoned in path.glob(f"{_DRAFT}*"):  # by a writer that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=path) as draft:
            yield Path(draft)
            _move_in(Path(draft), path, kind)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}.") from None


def _move_in(draft: Path, folder: Path, kind: Kind) -> None:
    new = {file.relative_to(draft).as_posix(): _hash(file) for file in draft.rglob("*") if file.is_file()}
    old = require_replaceable(folder, new)
    spared = {name: old[name] for name in old.keys() - new.keys() if kind == "proof" or is_input(folder / name)}
    _write_manifest(folder, [*old.items(), *new.items()])  # so that after a crash each file is still known
    for name in old.keys() - new.keys() - spared.keys():
        (folder / name).unlink()
        if "/" in name:
            with contextlib.suppress(OSError):
                (folder / name).parent.rmdir()  # if that has left it empty
    for name in sorted(new, key=lambda name: name in PAGES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    _write_manifest(folder, [*spared.items(), *new.items()])


def _writable(folder: Location, kind: Kind) -> Path:
    if not (os.fspath(folder) and can_write_in(Path(folder))):
        raise InputError(f"{argument(kind, os.fspath(folder))}: cannot write there: it is not a writable folder.")
    return Path(folder)


def require_replaceable(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Gives `_our_files`."""
    ours = _our_files(folder)
    for name in sorted(names):
        file = folder / name
        if is_input(file):
            raise InputError(f"{file} is an input, and would be overwritten. Choose another folder.")
        if os.path.lexists(file) and name not in ours:
            raise InputError(
                f"{file} could be overwritten, and cmdp-verify did not write it, or it has changed since. "
                "Move it away, or choose another folder."
            )
    return ours


def _our_files(folder: Path) -> dict[str, str]:
    """The hash, by name, of each file that we wrote and that nobody has changed."""
    try:
        if not os.path.lexists(folder / MANIFEST):
            return {file.name: _hash(file) for file in recognised(folder)}
        listed = [(name, digest) for name, digest in _read_manifest(folder / MANIFEST) if _is_within(folder, name)]
        return {name: digest for name, digest in listed if _hash(folder / name) == digest}
    except OSError as error:
        raise InputError(f"{error.filename}: cannot read it: {error.strerror or error}.") from None


def _is_within(folder: Path, name: str) -> bool:
    """A plain file, reached by no link and no `..`."""
    file = folder.resolve() / name
    return os.path.isfile(file) and file.resolve() == file and file.is_relative_to(folder.resolve())


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read_manifest(file: Path) -> list[tuple[str, str]]:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        manifest = json.loads(file.read_bytes())
        if manifest["format"] == MANIFEST_FORMAT:
            return [(str(name), str(digest)) for name, digest in manifest["files"]]
    raise InputError(f"{file}: it is damaged, or its format is not {MANIFEST_FORMAT}. Choose another folder.")


def _write_manifest(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    write_json(folder / MANIFEST, {"format": MANIFEST_FORMAT, "files": sorted(set(files))})
