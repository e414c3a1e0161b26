"""On a worker: load the study's plug-ins, exactly as they were when the study began."""

import contextlib
import importlib.util
import sys
import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from cmdp_lp import InputError
from primal_dual.engine import plugins
from primal_dual.engine.plugin_code import PluginCode

_adopted: dict[str, plugins.Plugin] = {}  # by digest; a Dask worker outlives many studies
_lock = threading.Lock()


def adopt(sources: Sequence[PluginCode]) -> None:
    wanted = {source.digest: source for source in sources}
    with _lock:
        for digest in _adopted.keys() - wanted.keys():
            stale = _adopted.pop(digest)
            plugins.forget(stale)
            if not stale.source.is_package:
                plugins.unimport(stale, also=stale.source.others)
        for digest, source in wanted.items():
            if digest not in _adopted and not any(each.source.digest == digest for each in plugins.loaded()):
                _drop_compilations(source)
                _adopted[digest] = _load_package(source) if source.is_package else _load_files(source)


def _drop_compilations(source: PluginCode) -> None:
    """Python trusts one if the file has kept its size and its time in whole seconds, so it can miss an edit."""
    for file in [*source.paths, *source.others]:
        if file.suffix == ".py" and "site-packages" not in file.parts:
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(file)).unlink()


def _load_package(source: PluginCode) -> plugins.Plugin:
    advice = f"Install the same version of the plug-in {source.name} on every worker, and restart them."
    try:
        plugin = plugins.load(source.module)
    except InputError as error:
        raise InputError(f"On a worker: {error} {advice}") from None
    if plugin.source.digest != source.digest:
        raise InputError(f"A worker has other code for a plug-in. {advice}")
    return plugin


def _load_files(source: PluginCode) -> plugins.Plugin:
    """From their own folder if this machine has it, so that they find any data beside them. Else from a copy."""
    folder = source.folder
    files = {folder / name: text for name, text in source.files.items()}
    if not all(file.is_file() and file.read_bytes() == text for file, text in files.items()):
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))  # or else its neighbours would come from there
        folder = Path(_copies().name, source.digest)
        for name, text in source.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
    return plugins.load(folder / next(iter(source.files)))


@cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="cmdp-plugins-")
