"""Compiled loops, where their cache can and cannot be written; and how foreign code is stopped."""

import os
import subprocess
import sys
import threading

import numba
import pytest

import cmdp_lp.linalg.compiled  # noqa: F401 (it registers the listener)
from cmdp_lp.progress import Deadline, OutOfTimeError, interruptibly

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")

SCRIPT = """
import resource, sys
from cmdp_lp.linalg.compiled import compiled

@compiled
def double(x):
    return 2 * x

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]), -1))
print(double(21), sum(double.stats.cache_hits.values()))
"""
RECORD = """
from collections import namedtuple
from cmdp_lp.linalg.compiled import compiled

NAME = namedtuple("NAME", "x y")
pair = NAME(1, 2)

@compiled
def first(pair):
    return pair.x
"""


def run(folder, most_bytes=-1):
    command = [sys.executable, folder / "loop.py", str(most_bytes)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def test_a_full_disk_costs_only_the_cache(tmp_path):
    (tmp_path / "loop.py").write_text(SCRIPT)
    assert [run(tmp_path, most_bytes) for most_bytes in (0, -1, 0)] == ["42 0\n", "42 0\n", "42 1\n"]


def test_a_cache_that_names_a_type_of_an_earlier_version_is_dropped(tmp_path):
    def run(name):
        (tmp_path / "loop.py").write_text(RECORD.replace("NAME", name))
        command = [sys.executable, "-B", "-c", "from loop import *; print(first(pair))"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True).stdout

    assert [run("Old"), run("Renamed")] == ["1\n", "1\n"]


def zeroed_in_the_middle(data):
    quarter = len(data) // 4
    return data[:quarter] + bytes(quarter) + data[2 * quarter :]


@pytest.mark.parametrize(
    ("files", "damage"),
    [("*.nbi", lambda data: data[:20]), ("*.nbc", lambda data: b""), ("*.nbc", zeroed_in_the_middle)],
    ids=["index cut short", "code empty", "code changed"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, files, damage):
    (tmp_path / "loop.py").write_text(SCRIPT)
    run(tmp_path)
    (cached,) = tmp_path.rglob(files)
    cached.write_bytes(damage(cached.read_bytes()))
    assert [run(tmp_path), run(tmp_path)] == ["42 0\n", "42 1\n"]


def test_compiling_heeds_the_deadline_and_can_begin_again():
    triple = numba.njit(lambda x: 3 * x)
    with pytest.raises(OutOfTimeError), Deadline(-1).phase("optimum"):
        triple(1)
    assert triple(1) == 3


def test_foreign_code_is_left_behind_when_time_runs_out():
    released = threading.Event()
    with pytest.raises(OutOfTimeError), Deadline(0.01).phase("optimum"):
        interruptibly(released.wait, "waiting", released.set)
    assert released.is_set()
