"""The finished runs of a folder, in SQLite, whose commits survive kill -9 and a full disk.

The connection holds the file's lock for as long as it is open, which keeps a second study out of the folder.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from cmdp_lp import InputError
from verify.experiments.experiment import RunKey
from verify.experiments.runs.trial import Result

JOURNAL = "journal.sqlite"

_APPLICATION = int.from_bytes(b"cmdp")
_VERSION = 1
_CREATE = f"""
BEGIN;
CREATE TABLE runs (cell TEXT, seed INTEGER, lasting INTEGER, result TEXT, PRIMARY KEY (cell, seed)) WITHOUT ROWID;
CREATE TABLE files (name TEXT PRIMARY KEY);  -- unused, but part of version 1
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __contains__(self, run: RunKey) -> bool:
        return bool(self._lookup(run))

    def __getitem__(self, run: RunKey) -> Result:
        [(text,)] = self._lookup(run)
        return dict(json.loads(text))

    def __setitem__(self, run: RunKey, result: Result) -> None:
        row = *run, result.get("lasting", True), json.dumps(result)
        self._database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", row)

    def _lookup(self, run: RunKey) -> list[tuple[str]]:
        return self._database.execute("SELECT result FROM runs WHERE cell = ? AND seed = ?", run).fetchall()


@contextlib.contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    path = folder / JOURNAL
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder: {error.strerror or error}.") from None
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as database:
            _prepare(database, path)
            yield Journal(database)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{folder}: another study is running in this folder. Wait, or choose another."
            ) from None
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise InputError(f"{path}: it is damaged ({error}). Delete it to start again.") from None
        raise InputError(
            f"{path}: cannot write it: {error}. The runs saved so far are kept, and the same command goes on."
        ) from None


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    # In exclusive mode the write-ahead log needs no shared memory, which a network file system may lack.
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    stamp = [database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")]
    empty = stamp == [0, 0] and not database.execute("SELECT 1 FROM sqlite_master").fetchall()
    if not empty and stamp != [_APPLICATION, _VERSION]:
        raise InputError(
            f"{path}: it is not a journal of version {_VERSION}. Move it away, or choose another folder."
        )
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if empty:
        database.executescript(_CREATE)
    database.execute("DELETE FROM runs WHERE NOT lasting")
