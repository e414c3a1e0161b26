"""Real processes and a real Dask cluster, interrupted in every way: the rows must always be the same."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path

import pytest
from faults import whole_run

import cmdp_lp
import verify
from verify import study

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

TEXT = 'models = ["example:rover", "example:selfloop"]\nalgorithms = ["plug-in"]\nseeds = 60\ngrid.N = 50'
ENDLESS = 'models = ["example:tradeoff,constraints=4"]\nseeds = 4\ngrid = {N = 1000, max_steps = 1e13}'
SCRIPT = """
import os, resource, sys
from verify import study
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
    return [child for child in process.children() if "popen_loky" in " ".join(child.cmdline())]


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_workers_give_the_same_rows_though_one_is_killed(expected, tmp_path):
    def kill_one(progress):
        if 0.2 < progress.fraction < 1 and not killed:
            killed.append(workers_of(psutil.Process())[0])
            killed[0].kill()

    killed = []
    result = study(tmp_path / "study.toml", tmp_path / "out", jobs=2, progress=kill_one)
    assert killed and result.failed == 0 and not workers_of(psutil.Process())
    assert (tmp_path / "out" / "runs.csv").read_bytes() == expected


def test_after_kill_9_nothing_is_lost_or_repeated(expected, inline, tmp_path):
    parent = start(
        tmp_path, "if progress.fraction > 0.3: print(progress.fraction, flush=True); os.kill(os.getpid(), 9)"
    )
    saved = round(120 * float(parent.communicate(timeout=120)[0]))
    assert parent.returncode == -9 and inline(TEXT).reused == saved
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


DEADLY = """
import os
import primal_dual

@primal_dual.learner("deadly")
def deadly(simulator, rng):
    print("this must not reach the command's output")
    if simulator.settings.seed == 3:
        os._exit(7)
    yield simulator.task.uniform_policy(), None
"""
MINE = """
import primal_dual
from mine_settings import LEAVING

@primal_dual.learner("mine")
def mine(simulator, rng):
    yield [[1 - LEAVING, LEAVING], [1, 0]], None
"""


def test_a_run_that_kills_its_workers_is_recorded_and_the_rest_go_on(tmp_path, capfd):
    (tmp_path / "deadly.py").write_text(DEADLY)
    (tmp_path / "study.toml").write_text('models = ["example:rover"]\nalgorithms = ["deadly"]\nseeds = 6')
    verify.load_plugin(tmp_path / "deadly.py")
    runs = study(tmp_path / "study.toml", tmp_path / "out", jobs=1).tables["runs"]
    assert (
        runs.gap.isna().tolist() == [False, False, False, True, False, False] and "died 3 times" in runs.error[3]
    )
    assert not capfd.readouterr().out


def test_workers_that_cannot_start_end_the_study(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "no number, so Python cannot start")
    (tmp_path / "study.toml").write_text(TEXT)
    with pytest.raises(cmdp_lp.InputError, match="as soon as they start"):
        study(tmp_path / "study.toml", tmp_path / "out", jobs=1)


def test_a_script_without_a_main_guard_is_not_run_again_by_the_workers(tmp_path):
    (tmp_path / "study.toml").write_text(TEXT.replace("seeds = 60", "seeds = 1"))
    (tmp_path / "script.py").write_text("import verify\nprint(verify.study('study.toml', 'out', jobs=1).runs)")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("2\n", "")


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


def test_a_dask_cluster_gives_the_same_rows_though_a_worker_is_lost(dask, expected, tmp_path):
    import distributed

    def killing(process):
        return lambda progress: process.kill() if progress.fraction else None

    (address, scheduler, worker, _), path = dask, tmp_path / "study.toml"
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    assert study(path, tmp_path / "out", scheduler=address, progress=killing(worker)).failed == 0
    assert worker.wait(60) == -9 and (tmp_path / "out" / "runs.csv").read_bytes() == expected
    path.write_text(TEXT.replace("seeds = 60", "seeds = 2000"))
    with pytest.raises(cmdp_lp.InputError, match="Lost the Dask scheduler"):
        study(path, tmp_path / "cut", scheduler=address, progress=killing(scheduler))
    with pytest.raises(cmdp_lp.InputError, match="No Dask scheduler answers"):
        study(path, tmp_path / "cut", scheduler=address)
    with pytest.raises(cmdp_lp.InputError, match="is written tcp://HOST:PORT"):
        study(path, tmp_path / "cut", scheduler="nonsense://")
    with contextlib.closing(sqlite3.connect(tmp_path / "cut" / "journal.sqlite")) as database:
        assert database.execute("SELECT COUNT(*) FROM runs").fetchone()[0] > 0


def test_a_plug_in_travels_to_dask_workers_that_lack_its_files_and_an_edit_replaces_it(dask, tmp_path):
    (tmp_path / "study.toml").write_text('models = ["example:stay-or-leave"]\nalgorithms = ["mine"]')
    for leaving in (0.5, 0.25):
        (folder := tmp_path / "paper").mkdir()
        (folder / "mine.py").write_text(MINE)
        (folder / "mine_settings.py").write_text(f"LEAVING = {leaving}")
        verify.load_plugin(folder / "mine.py")
        shutil.rmtree(folder)
        result = study(tmp_path / "study.toml", tmp_path / "out", scheduler=dask[0])
        staying = 1 - leaving
        assert result.reused == 0 and result.tables["runs"].gap[0] == pytest.approx(
            5 - staying / (1 - 0.9 * staying)
        )


class OneDaskWorker:
    """A client whose worker dies at seed 3. Then every task that the worker held is killed, as in Dask."""

    status = "running"

    def __init__(self, *_, **__):
        self.held = []

    def nthreads(self):
        return {"worker": 1}

    def submit(self, function, *arguments, pure):
        import distributed

        if function is bytes:
            return arguments[0]
        held = self.held

        class Task(Future):
            def result(self):
                held.remove(self)
                return super().result()

        held.append(task := Task())
        try:
            task.set_result(function(*arguments))
        except Death:
            for each in held:
                each.result = lambda each=each: held.remove(each) or killed(distributed)
            task.set_result(None)
        return task

    def close(self):
        pass


class Death(BaseException):
    pass


def killed(distributed):
    raise distributed.KilledWorker("task", None, 3)


def test_only_the_run_that_kills_a_dask_worker_is_recorded_as_failed(inline, monkeypatch):
    def deadly(honest, simulator):
        if simulator.settings.seed == 3:
            raise Death
        return honest(simulator)

    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", OneDaskWorker)
    whole_run(monkeypatch, "plug-in", deadly)
    runs = inline(TEXT.replace("seeds = 60", "seeds = 12"), scheduler="tcp://127.0.0.1:1").tables["runs"]
    assert runs.seed[runs.error.notna()].tolist() == [3, 3]


def test_another_version_of_this_package_reuses_no_run_and_is_refused_by_dask_workers(dask, inline, tmp_path):
    inline(TEXT.replace("seeds = 60", "seeds = 1"))
    shutil.copytree(Path(verify.__file__).parent, tmp_path / "newer" / "verify")
    (tmp_path / "newer" / "verify" / "more.py").write_text("VERSION = 2")
    command = [
        sys.executable,
        "-m",
        "verify.cli",
        "study",
        "../study.toml",
        "--out",
        "../out",
        "--scheduler",
        dask[0],
    ]
    done = subprocess.run(command, cwd=tmp_path / "newer", capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "another version" in done.stderr


def test_a_scheduler_of_another_version_is_named_as_such(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "study.toml").write_text(TEXT)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as older:
        older.scheduler.handlers["identity"] = lambda unknown_argument: {"type": "Scheduler"}
        with pytest.raises(cmdp_lp.InputError, match="answers, but seems to be of another version"):
            study(tmp_path / "study.toml", tmp_path / "out", scheduler=older.scheduler_address)


def test_slow_runs_after_quick_ones_are_saved_as_they_finish(inline, monkeypatch):
    def slowing(honest, simulator):
        if simulator.settings.seed >= 57:
            saved_before.append(len(heard))
            time.sleep(0.11)
        return honest(simulator)

    saved_before, heard = [], []
    whole_run(monkeypatch, "plug-in", slowing)
    inline(TEXT.replace('"example:rover", ', ""), jobs=1, progress=heard.append)
    assert saved_before[1:] == [58, 59]
