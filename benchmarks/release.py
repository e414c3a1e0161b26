"""Time commands beside those of an earlier commit, in CPU seconds on one thread, start-up and compilation apart.

It needs the git history. The table is Markdown. The exit status is 1 if a command of ours gives no answer.
"""

import argparse
import contextlib
import io
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "85e51fe"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
FAMILIES = (
    *("admission", "tandem", "inventory", "maintenance", "birth_death", "river_swim"),
    *("maze", "grid", "cube", "hazard", "dense", "patrol", "budgets"),
)
WARM_UP = (
    "verify example:rover",
    "solve example:slippery,size=20",
    "learn example:gridworld --algorithm npg-pd --known-model --set T=2000",
)
ROWS = [  # a file is named by the arguments of families.py
    *(f"verify {family},{size},gamma=0.99.npz" for family in FAMILIES for size in (50, 200)),
    *(
        f"learn example:{model} --algorithm {algorithm} --known-model --set T=10000"
        for algorithm in ("npg-pd", "crpo", "coin-betting")
        for model in ("stay-or-leave", "gridworld")
    ),
    "solve dense,1000.npz",
    "frontier tandem,1000.npz --vary c1",
]


def measure_here(command: str, limit: float) -> float:
    """The kernel ends this process once the command has used `limit` CPU seconds."""
    from verify.cli import main

    with contextlib.redirect_stdout(io.StringIO()):
        for each in WARM_UP:
            main(shlex.split(each))
        signal.setitimer(signal.ITIMER_PROF, limit)
        began = time.process_time()
        if main(shlex.split(command)) not in (0, 1):
            raise SystemExit("no answer")
    return time.process_time() - began


def measure(code: Path, command: str, limit: float, folder: Path) -> float | None:
    """`limit` if it runs out, and None if the command ends without an answer."""
    arguments = [sys.executable, __file__, "--measure", command, "--timeout", str(limit)]
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(code)}
    child = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    if child.returncode:
        return limit if child.returncode == -signal.SIGPROF else None
    return float(child.stdout)


def compare(command: str, earlier: Path, limit: float, folder: Path) -> bool:
    if (file := command.split()[1]).endswith(".npz"):
        family, size, *options = file.removesuffix(".npz").split(",")
        maker = [sys.executable, ROOT / "benchmarks/families.py", family, size, folder / file, *options]
        subprocess.run(maker, check=True)
    ours = measure(ROOT, command, limit, folder)
    theirs = measure(earlier, command, limit, folder)
    more = "> " if theirs == limit else ""
    cells = [
        "no answer" if ours is None else f"{ours:.2f}",
        "no answer" if theirs is None else f"{more}{theirs:.2f}",
    ]
    ratio = f"{more}{theirs / ours:.1f}" if ours and theirs else ""
    print("|", " | ".join([f"`{command}`", *cells, ratio]), "|", flush=True)
    return ours is not None and ours < limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default=FIRST_RELEASE)
    parser.add_argument("--rows", default="", help="only the commands that contain this text")
    parser.add_argument("--timeout", type=float, default=90, help="CPU seconds for each side on each row")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(measure_here(options.measure, options.timeout))
        return 0
    print(f"| command | ours | {options.commit} | times as fast |\n|---|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as earlier, tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", options.commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        rows = [row for row in ROWS if options.rows in row]
        answered = [compare(row, Path(earlier), options.timeout, Path(folder)) for row in rows]
    return 0 if all(answered) else 1


if __name__ == "__main__":
    sys.exit(main())
