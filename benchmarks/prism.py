"""Time PRISM files from file to answer, beside Storm, and check that the answers agree.

Each side runs on one thread, in a process of its own, and is timed in CPU seconds once it has started up. Storm
keeps its default methods, which do not certify, and is asked for 1e-6. The rows on published files run if
CMDP_EXTERNAL_MODELS names their folder. The table is Markdown. The exit status is 1 if we give no answer, if the
answers differ, or if we take more than twice Storm's time.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

OURS = Path(__file__).with_name("models")
PUBLISHED = Path(os.environ.get("CMDP_EXTERNAL_MODELS", "no folder")) / "suite"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
AGREEMENT = 1e-3  # relative; Storm's value iteration stops when it moves little, and not when it is near
FLOOR = 2.0
LONG = 5  # seconds


@dataclass(frozen=True)
class Row:
    file: Path
    constants: str
    query: str


ROWS = {
    "total": Row(OURS / "survey.prism", "B=1000", 'R{"finds"}max=? [C]'),
    "total, limit": Row(OURS / "survey.prism", "B=1000", 'multi(R{"finds"}max=? [C], R{"damage"}<=100 [C])'),
    "until": Row(OURS / "marsh.prism", "N=150", 'R{"minutes"}min=? [F "home"]'),
    "until, limit": Row(
        OURS / "marsh.prism", "N=150", 'multi(R{"minutes"}min=? [F "home"], R{"rescues"}<=0.01 [F "home"])'
    ),
    "reach": Row(OURS / "link.prism", "T=300", "Pmax=? [!tripped U sent=20]"),
    "reach, limit": Row(OURS / "link.prism", "T=300", "multi(Pmax=? [F sent=20], P<=0.2 [F tripped])"),
    "average": Row(OURS / "desks.prism", "N=100", 'R{"waiting"}min=? [LRA]'),
    "average, limit": Row(OURS / "desks.prism", "N=100", 'multi(R{"waiting"}min=? [LRA], R{"effort"}<=0.2 [LRA])'),
    "steps": Row(OURS / "desks.prism", "N=150", 'R{"waiting"}min=? [C<=200]'),
    "quotients": Row(OURS / "herd.prism", "N=250", 'R{"balance"}max=? [C<=100]'),
    "rover": Row(
        PUBLISHED / "qcomp23/rov.prism", "B=1000,Unf=1", 'multi(R{"time"}min=? [C], R{"energy"}<=4400 [C])'
    ),
    "resource-gathering": Row(
        PUBLISHED / "qvbs/resource-gathering.pm",
        "B=200,GOLD_TO_COLLECT=15,GEM_TO_COLLECT=15",
        'R{"rew_gold"}max=? [C<=200]',
    ),
    "scheduler": Row(
        PUBLISHED / "storm/multiobj_scheduler05.nm",
        "",
        'multi(R{"time"}min=? [F "tasks_complete"], R{"energy"}<=1.45 [F "tasks_complete"])',
    ),
    "rabin": Row(PUBLISHED / "qcomp23/rab3.prism", "", 'multi(R{"trying"}max=? [S], R{"critical"}>=0.5 [S])'),
    "zeroconf": Row(PUBLISHED / "qvbs/zeroconf.prism", "N=1000,K=4,reset=false", "Pmax=? [F l=4 & ip=1]"),
    "firewire": Row(PUBLISHED / "qvbs/firewire.false.prism", "delay=36,deadline=800", 'R{"time"}min=? [F "done"]'),
    "pacman": Row(PUBLISHED / "qvbs/pacman.nm", "MAXSTEPS=20", 'Pmin=? [F "Crash"]'),  # Storm stops at the target
    "firewire, deadline": Row(PUBLISHED / "qvbs/firewire_dl.prism", "delay=36,deadline=800", "Pmin=? [F s=9]"),
}


@dataclass(frozen=True)
class Timing:
    seconds: float = math.inf
    value: float = math.nan
    states: int = 0
    reading: float = math.nan


def ours(row: Row) -> Timing:
    import cmdp_lp

    for example in ("garnet,states=400", "slippery,size=20"):  # load the compiled loops and SciPy's modules
        cmdp_lp.solve(cmdp_lp.load(f"example:{example}"))
    for name, size in (("until, limit", 120), ("average", 50), ("steps", 40)):  # and those of each criterion
        cmdp_lp.solve(cmdp_lp.load(ROWS[name].file, options={"N": size}, property=ROWS[name].query))
    options = dict(setting.split("=") for setting in row.constants.split(",") if setting)
    began = time.process_time()
    model = cmdp_lp.load(row.file, options=options, property=row.query)
    reading = time.process_time() - began
    optimum = cmdp_lp.solve(model)
    assert isinstance(optimum, cmdp_lp.Optimum)
    return Timing(time.process_time() - began, optimum.value, len(model.states), reading)


def storm(row: Row) -> Timing:
    import stormpy

    environment = stormpy.Environment()
    environment.modelchecker().multi().precision = stormpy.Rational("1/1000000")
    began = time.process_time()
    program = stormpy.instantiate_constants(stormpy.parse_prism_program(row.file), row.constants)[0]
    query = stormpy.parse_property(row.query, program)
    model = stormpy.build_model(program, [query])
    reading = time.process_time() - began
    result = stormpy.model_checking(model, query, only_initial_states=True, environment=environment)
    value = float(result.get_value(model.initial_states[0]))
    return Timing(time.process_time() - began, value, model.nr_states, reading)


def measure(side: str, name: str, limit: int) -> Timing:
    command = [sys.executable, __file__, "--measure", side, name, "--timeout", str(limit)]
    child = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if child.returncode:
        print(f"{side} on {name}: {child.stderr.strip()[-300:] or 'no answer in time'}", file=sys.stderr)
        return Timing()
    return Timing(**json.loads(child.stdout.splitlines()[-1]))


def median(side: str, name: str, limit: int) -> Timing:
    """Of three runs, unless the first is long: short ones vary by half."""
    runs = [measure(side, name, limit)]
    while len(runs) < 3 and runs[0].seconds < LONG:
        runs.append(measure(side, name, limit))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def compare(name: str, limit: int) -> bool:
    mine = median("ours", name, limit)
    peer = median("storm", name, limit)
    ratio = mine.seconds / peer.seconds
    difference = abs(peer.value / mine.value - 1)
    times = [f"{each.seconds:.2f} ({each.reading:.2f})" if each.states else "no answer" for each in (mine, peer)]
    comparison = [f"{ratio:.2f}", f"{difference:.0e}"] if mine.states and peer.states else ["", ""]
    print("|", " | ".join([name, f"{mine.states:,}", *times, *comparison]), "|", flush=True)
    return ratio <= FLOOR and not difference > AGREEMENT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=[name for name in ROWS if ROWS[name].file.exists()]
    )
    parser.add_argument("--timeout", type=int, default=120, help="CPU seconds for each side on each row")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        side, name = options.measure
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (options.timeout, options.timeout))
        print(json.dumps(asdict({"ours": ours, "storm": storm}[side](ROWS[name]))))
        return 0
    header = ["model", "states", "ours (reading)", "Storm (reading)", "ours / Storm", "answers differ by"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    met = [compare(name, options.timeout) for name in options.rows]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
