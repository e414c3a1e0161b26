"""Time `cmdp_lp.solve` beside Clarabel, HiGHS and Storm, and check that their values agree.

A row is a family of families.py with its size and options, as in `patrol,1000,zones=100`, or an example, as in
`example:garnet,states=200`. A family with `average=True` asks for long-run averages, and with `free=True` has no
limits. Every solver runs on one thread, in a process of its own. Times are CPU seconds. A peer is stopped at
`--timeout`, or once another peer has beaten it. The table is Markdown. The exit status is 1 if we give no answer,
if a peer's value differs, or if we take more than twice the fastest peer's time plus 0.2 s. `--peers` may also
name `highs-hipo`, and for models without limits `mdpsolver`, where those are installed. Our other methods can be
peers too, to show what each earns: `--peers ours-iteration ours-decomposition`.
"""

import argparse
import ast
import math
import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

import families
from contestants import CONTESTANTS, warm_up
from memory import peak_megabytes
from threadpoolctl import threadpool_limits

import cmdp_lp

FAMILIES = (
    *("admission", "tandem", "inventory", "maintenance", "birth_death", "river_swim", "maze"),
    *("grid", "cube", "shortest_path", "hazard", "patrol", "budgets", "infeasible"),
)
GARNET = "example:garnet,actions=5,states={},constraints={},discount={}"
SUITES = {
    "1000": [f"{family},1000" for family in (*FAMILIES, "dense")],
    "10000": [f"{family},10000" for family in FAMILIES],
    "100000": [f"{family},100000" for family in FAMILIES if family != "inventory"],
    "limits": [
        *("patrol,1000,zones=100", "patrol,1000,zones=200", "grid,1000,zones=50", "budgets,1000,limits=200"),
        *("occupied,1000", "occupied,10000", "hazard,1000,kinds=50", "hazard,10000,kinds=50"),
    ],
    "rings": ["ring,1200", "ring,8000,arcs=200"],
    "averages": [
        f"{row},average=True"
        for row in (
            *("ring,1200,arcs=40", "ring,1000", "ring,8000,arcs=200", "patrol,1000", "patrol,10000"),
            *("budgets,300", "budgets,3000", "admission,50000", "river_swim,100000", "maintenance,100000"),
        )
    ],
    "free": [f"{family},10000,free=True" for family in ("tandem", "maintenance", "grid", "budgets")],
    "horizon": ["tandem,1000,gamma=1.0,horizon=1000"],
    "random": [
        *(GARNET.format(states, 3, 0.95) for states in (20, 200, 1000, 10_000, 100_000)),
        GARNET.format(1000, 20, 0.95),
        GARNET.format(1000, 3, 0.999),
        *(f"example:slippery,size={size}" for size in (50, 100)),
    ],
}
PEERS = ("clarabel", "highs-ipm", "highs-simplex", "storm")
AGREEMENT = 1e-4  # relative; the peers keep their default tolerances
OUR_LIMIT = 600


@dataclass(frozen=True)
class Timing:
    seconds: float  # the limit, if it ran out; infinite if the solver failed
    value: float | None = None  # −∞ for an infeasible model
    megabytes: float = math.nan

    def __str__(self) -> str:
        if self.value is None:
            return "failed" if math.isinf(self.seconds) else f"> {self.seconds:.2g}"
        return f"{self.seconds:.2g}" if self.seconds < 10 else f"{self.seconds:.0f}"


def model_of(row: str) -> cmdp_lp.CMDP:
    if row.startswith("example:"):
        return cmdp_lp.load(row)
    family, size, *options = row.split(",")
    keywords = {key: ast.literal_eval(value) for key, value in (option.split("=") for option in options)}
    is_average = keywords.pop("average", False)
    is_free = keywords.pop("free", False)
    made = getattr(families, family)(int(size), **keywords)
    if is_free:
        made = replace(made, c=made.c[:0], b=made.b[:0])
    arrays = made.P, made.r, made.c, made.b, made.rho
    if is_average:  # with the same limits for each step
        arrays = made.P, made.r, made.c, made.b * (1 - made.gamma), made.rho
        return cmdp_lp.CMDP.from_arrays(*arrays, 0, available=made.available).with_problem(average=True)
    if made.horizon is None:
        return cmdp_lp.CMDP.from_arrays(*arrays, made.gamma, available=made.available)
    model = cmdp_lp.CMDP.from_arrays(*arrays, 0, available=made.available)
    return model.with_problem(discount=made.gamma, horizon=made.horizon)


def mean_time(call: Callable[[], float], budget: float) -> tuple[float, float]:
    """The mean over a batch, since some systems count CPU time in ticks of several milliseconds."""
    began = time.process_time()
    runs = 0
    while (spent := time.process_time() - began) < budget or not runs:
        value = call()
        runs += 1
    return spent / runs, value


def measure_here(name: str, model: cmdp_lp.CMDP, limit: float, answer: Connection) -> None:
    """The kernel ends this process if the solver uses more than `limit` CPU seconds."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Storm warns there, among the rows
    solve = CONTESTANTS[name](model)
    signal.setitimer(signal.ITIMER_PROF, limit + 0.5)
    try:
        seconds, value = mean_time(solve, 0.2)
    except RuntimeError as error:
        sys.exit(f"{name}: {error}")
    answer.send(Timing(seconds, value, peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))))


def measure(name: str, model: cmdp_lp.CMDP, limit: float) -> Timing:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=measure_here, args=(name, model, limit, theirs))
    child.start()
    child.join()
    if child.exitcode:
        return Timing(limit if child.exitcode == -signal.SIGPROF else math.inf)
    return ours.recv()


def compare(row: str, peers: list[str], timeout: float) -> bool:
    model = model_of(row)
    ours = measure("ours", model, OUR_LIMIT)
    if ours.value is None:
        print(f"| `{row}` | {ours} |", flush=True)
        return False
    others: list[Timing] = []
    for peer in peers:
        others.append(measure(peer, model, min([timeout, *(other.seconds for other in others)])))
    values = [other.value for other in others if other.value is not None]
    differences = [0.0 if value == ours.value else abs(value / ours.value - 1) for value in values]
    fastest = min(others, key=lambda other: (other.seconds, other.value is None), default=Timing(math.inf))
    ratio = f"{'> ' if fastest.value is None else ''}{fastest.seconds / ours.seconds:.1f}"
    cells = [f"`{row}`", ours, f"{ours.megabytes:.0f}", *others]
    cells += [ratio if math.isfinite(fastest.seconds) else "", f"{max(differences):.0e}" if differences else ""]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    in_time = fastest.value is None or ours.seconds <= 2 * fastest.seconds + 0.2
    return in_time and all(difference <= AGREEMENT for difference in differences)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", default=list(SUITES), help=f"rows, or suites: {', '.join(SUITES)}")
    parser.add_argument("--peers", nargs="*", choices=list(CONTESTANTS), default=list(PEERS))
    parser.add_argument("--timeout", type=float, default=60, help="CPU seconds for each peer on each row")
    options = parser.parse_args()
    header = ["model", "ours", "peak MB", *options.peers, "fastest peer / ours", "values differ by"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    rows = [row for name in options.rows for row in SUITES.get(name, [name])]
    warm_up(options.peers)
    for row in ("admission,1000", "patrol,600,average=True"):  # they take loops that the examples do not
        cmdp_lp.solve(model_of(row))
    with threadpool_limits(1):
        passed = [compare(row, options.peers, options.timeout) for row in rows]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
