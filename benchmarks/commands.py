"""Time whole `cmdp` commands, start-up included, by the wall clock. The machine must be idle.

Each row gives the slowest of its commands, after one run that compiles. The table is Markdown. The exit status is
1 if a command does not answer yes, or misses its target.
"""

import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import peak_megabytes


def garnets(states: int) -> list[str]:
    return [
        f"verify example:garnet,states={states},constraints={d} --recipe corrected --setting {setting}"
        for d, setting in itertools.product((1, 2, 3, 5), ("relaxed", "strict"))
    ]


FAMILIES = Path(__file__).with_name("families.py")
STRUCTURED = {  # each file's family and size
    f"{name}-{size}.npz": (name, str(size))
    for name in ("admission", "tandem", "inventory", "maintenance", "birth_death", "grid", "dense")
    for size in (50, 200)
}
FALSE_AS_PRINTED = ("buckley/lemma-9", "buckley/lemma-8", "buckley/theorem-1", "liu/theorem-2.2.1")
ROWS = {  # each with its target in seconds
    "`--help`": (0.4, ["--help"]),
    "`solve`, the rover": (1.5, ["solve example:rover"]),
    "`solve --exact`, 200 states × 5 actions, d = 3": (
        10,
        ["solve example:garnet,states=200,actions=5,constraints=3 --exact"],
    ),
    "`verify`, the rover, ε = 0.1": (15, ["verify example:rover --epsilon 0.1"]),
    "`verify`, FrozenLake, ε = 0.01": (
        15,
        ["verify gym:FrozenLake-v1 --discount 0.95 --constraint hole<=0.01 --epsilon 0.01"],
    ),
    "`verify`, garnet, 100 states": (20, garnets(100)),
    "`verify`, garnet, 1,000 states": (120, garnets(1000)),
    "`verify`, seven families, 50 and 200 states, γ = 0.99": (15, [f"verify {file}" for file in STRUCTURED]),
    "`falsify`, four false claims": (30, [f"falsify {claim}" for claim in FALSE_AS_PRINTED]),
}


def run(arguments: str, folder: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds of all its processes, and peak megabytes of the largest."""
    began = time.monotonic()
    command = [sys.executable, "-m", "verify.cli", *shlex.split(arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"cmdp {arguments} ended with exit status {os.waitstatus_to_exitcode(status)}.")
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, peak_megabytes(usage)


def main() -> int:
    print("| command | seconds | peak MB |\n|---|--:|--:|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:  # `falsify` saves what it finds
        for file, (family, size) in STRUCTURED.items():
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, FAMILIES, family, size, Path(folder, file), "gamma=0.99"], check=True)
        for name, (target, commands) in ROWS.items():
            run(commands[0], folder)
            seconds, _, megabytes = map(max, zip(*(run(command, folder) for command in commands)))
            print(f"| {name} | {seconds:.2f} | {megabytes:.0f} |", flush=True)
            missed |= seconds > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
