"""Real processes and a real Dask cluster, interrupted in every way: the rows must always be the same."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

import cmdp_lp
from verify.studies import processes, schedule, study

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

TEXT = 'models = ["example:rover", "example:selfloop"]\nalgorithms = ["plug-in"]\nseeds = 60\ngrid.N = 50'
ENDLESS = 'models = ["example:tradeoff,constraints=4"]\nseeds = 4\ngrid = {N = 1000, max_steps = 1e13}'
SCRIPT = """
import os, resource, sys
from verify.studies import schedule, study
schedule._TICK = 0.001
def listen(progress):
    {action}
{before}
study("study.toml", "out", jobs={jobs}, progress=listen)
"""


@pytest.fixture
def expected(inline, tmp_path):
    inline(TEXT, "expected")
    return (tmp_path / "expected" / "runs.csv").read_bytes()


def start(folder, action="pass", before="", jobs=1):
    command = [sys.executable, "-c", SCRIPT.format(action=action, before=before, jobs=jobs)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def workers_of(process):
    return [child for child in process.children() if "verify.studies.worker" in " ".join(child.cmdline())]


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_workers_give_the_same_rows_though_one_is_killed(expected, tmp_path, monkeypatch):
    def kill_one(progress):
        if 0.2 < progress.fraction < 1 and not killed:
            killed.append(workers_of(psutil.Process())[0])
            killed[0].kill()

    killed = []
    monkeypatch.setattr(schedule, "_TICK", 0.001)
    result = study(tmp_path / "study.toml", tmp_path / "out", jobs=2, progress=kill_one)
    assert killed and result.failed == 0 and not workers_of(psutil.Process())
    assert (tmp_path / "out" / "runs.csv").read_bytes() == expected


def test_after_kill_9_nothing_is_lost_or_repeated(expected, inline, tmp_path):
    parent = start(
        tmp_path, "if progress.fraction > 0.3: print(progress.fraction, flush=True); os.kill(os.getpid(), 9)"
    )
    saved = round(120 * float(parent.communicate(timeout=120)[0]))
    assert parent.returncode == -9 and inline(TEXT).reused == saved
    assert sum(task.question is not None for task in inline.pool.performed) == 120 - saved
    assert (tmp_path / "out" / "runs.csv").read_bytes() == expected


def test_a_full_disk_gives_one_clear_error_and_keeps_the_runs(expected, inline, tmp_path):
    parent = start(tmp_path, before="resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))")
    assert "journal.sqlite: cannot write it" in parent.communicate(timeout=120)[1].splitlines()[-1]
    assert 0 < inline(TEXT).reused < 120
    assert (tmp_path / "out" / "runs.csv").read_bytes() == expected


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_study_which_holds_its_folder(tmp_path, inline, sent):
    (tmp_path / "study.toml").write_text(ENDLESS)
    before = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start(tmp_path, "print(flush=True)", before) as parent:
        try:
            parent.stdout.readline()
            workers = workers_of(psutil.Process(parent.pid))
            with pytest.raises(cmdp_lp.InputError, match="another study"):
                inline(TEXT)
            parent.send_signal(sent)
            parent.wait(60)
        finally:
            parent.kill()
    deadline = time.monotonic() + 60
    while any(map(running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert workers and not any(map(running, workers))


def test_a_run_that_kills_its_workers_is_recorded_and_the_rest_go_on(tmp_path, monkeypatch):
    crash = (
        "import os, verify.studies.tasks as t; sound = t.answer; "
        "t.answer = lambda question, optimum, seed: os._exit(7) if seed == 1 else sound(question, optimum, seed); "
    )
    monkeypatch.setattr(processes, "_START", crash + processes._START)
    monkeypatch.setattr(processes, "_ATTEMPTS", 2)
    (tmp_path / "study.toml").write_text('models = ["example:rover"]\nalgorithms = ["plug-in"]\nseeds = 5')
    runs = study(tmp_path / "study.toml", tmp_path / "out", jobs=1).tables["runs"]
    assert runs.gap.isna().tolist() == [False, True, False, False, False] and "status 7" in runs.error[1]


def test_workers_that_cannot_start_end_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_START", "raise SystemExit(5)")
    (tmp_path / "study.toml").write_text(TEXT)
    with pytest.raises(cmdp_lp.InputError, match="as soon as they start, with status 5"):
        study(tmp_path / "study.toml", tmp_path / "out", jobs=1)


@pytest.fixture
def dask(tmp_path):
    """The address of a scheduler on loopback, with its process and those of two workers."""
    pytest.importorskip("distributed")
    file, started = tmp_path / "scheduler.json", []
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    try:
        for role in (["scheduler", "--port", "0"], worker, worker):
            command = [sys.executable, "-m", "dask", *role, *shared]
            started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], *started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_dask_cluster_gives_the_same_rows_though_a_worker_is_lost(dask, expected, tmp_path, monkeypatch):
    import distributed

    from verify.studies import cluster

    def killing(process):
        return lambda progress: process.kill() if progress.fraction > 0.2 else None

    (address, scheduler, worker, _), path = dask, tmp_path / "study.toml"
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    monkeypatch.setattr(schedule, "_TICK", 0)
    monkeypatch.setattr(cluster, "_LARGEST_BATCH", 5)
    assert study(path, tmp_path / "out", scheduler=address, progress=killing(worker)).failed == 0
    assert worker.wait(60) == -9 and (tmp_path / "out" / "runs.csv").read_bytes() == expected
    with distributed.Client(address) as client:  # from here on, every batch comes back with one run done
        client.run(lambda: setattr(cluster, "_SLICE", -1))
    (tmp_path / "few.toml").write_text(TEXT.replace("seeds = 60", "seeds = 8"))
    few = study(tmp_path / "few.toml", tmp_path / "few", scheduler=address)
    assert few.runs == 16 and set((tmp_path / "few" / "runs.csv").read_bytes().split()) <= set(expected.split())
    with monkeypatch.context() as patch, pytest.raises(cmdp_lp.InputError, match="another version"):
        patch.setattr(cluster, "code_key", lambda: "newer")
        study(path, tmp_path / "newer", scheduler=address)
    monkeypatch.setattr(cluster, "_CONNECTING", 1)
    with pytest.raises(cmdp_lp.InputError, match="Lost the Dask scheduler"):
        study(path, tmp_path / "cut", scheduler=address, progress=killing(scheduler))
    with pytest.raises(cmdp_lp.InputError, match="No Dask scheduler answers"):
        study(path, tmp_path / "cut", scheduler=address)
    with pytest.raises(cmdp_lp.InputError, match="is written tcp://HOST:PORT"):
        study(path, tmp_path / "cut", scheduler="nonsense://")
    with contextlib.closing(sqlite3.connect(tmp_path / "cut" / "journal.sqlite")) as database:
        assert database.execute("SELECT COUNT(*) FROM runs").fetchone()[0] >= 24


def test_a_batch_ends_with_its_slice_of_time(monkeypatch):
    from verify.studies import cluster

    monkeypatch.setattr(cluster, "perform", lambda payload, question, seed: {"seed": seed})
    assert len(cluster._perform(cluster.code_key(), b"", None, [4, 5])[0]) == 2
    monkeypatch.setattr(cluster, "_SLICE", -1)
    assert cluster._perform(cluster.code_key(), b"", None, [4, 5])[0] == [{"seed": 4}]
