"""Time `cmdp_lp.solve` beside HiGHS, CVXPY and Storm, and check that their values agree.

Every solver runs on one thread, in a process of its own. Times are CPU seconds, the mean of as many runs as fit
in a second. The table is Markdown. The exit status is 1 if we fail, or if a peer's value differs from ours.
"""

import argparse
import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from memory import peak_megabytes

GARNET = "example:garnet,actions=5,states={},constraints={},discount={}"
ROWS = {
    **{f"random-{states}": GARNET.format(states, 3, 0.95) for states in (20, 200, 1000, 10_000, 100_000)},
    **{f"grid-{size}": f"example:slippery,size={size}" for size in (50, 100)},
    "constraints-20": GARNET.format(1000, 20, 0.95),
    "discount-0.999": GARNET.format(1000, 3, 0.999),
    "random-1000000": GARNET.format(1_000_000, 3, 0.95),
}
PEERS = ("highs-simplex", "highs-ipm", "cvxpy", "storm")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
AGREEMENT = 1e-5  # relative; Storm is asked for 1e-6


@dataclass(frozen=True)
class Timing:
    seconds: float  # the limit, if it ran out; infinite if the solver failed
    value: float | None = None
    sweep: float = math.nan  # seconds for one product of P with a vector
    megabytes: float = math.nan

    def __str__(self) -> str:
        if self.value is None:
            return "failed" if math.isinf(self.seconds) else f"> {self.seconds:g}"
        return f"{self.seconds:.3g} ({self.megabytes:.0f} MB)"


def mean_time(call: Callable[[], object], budget: float) -> tuple[float, object]:
    """The mean over a batch, since some systems count CPU time in ticks of several milliseconds."""
    began, runs = time.process_time(), 0
    while (spent := time.process_time() - began) < budget:
        result, runs = call(), runs + 1
    return spent / runs, result


def measure_here(name: str, source: str, limit: int) -> None:
    """Print one Timing as JSON. The kernel ends this process if the solver uses more than `limit` CPU seconds."""
    from contestants import CONTESTANTS

    import cmdp_lp

    model = cmdp_lp.load(source)
    solve = CONTESTANTS[name](model)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + limit, resource.RLIM_INFINITY))
    seconds, value = mean_time(solve, 1.0)
    kernel = model.dynamics.stages[0].kernel
    sweep, _ = mean_time(lambda: kernel @ model.initial, 0.3)
    peak = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    print(json.dumps({"seconds": seconds, "value": value, "sweep": sweep, "megabytes": peak}))


def measure(name: str, source: str, limit: int) -> Timing:
    command = [sys.executable, __file__, "--measure", name, source, "--timeout", str(limit)]
    child = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if child.returncode == -signal.SIGXCPU:
        return Timing(limit)
    if child.returncode:
        print(f"{name} on {source}: {child.stderr.strip()[-300:] or child.returncode}", file=sys.stderr)
        return Timing(math.inf)
    return Timing(**json.loads(child.stdout.splitlines()[-1]))


def compare(row: str, peers: list[str], timeout: int) -> bool:
    ours = measure("ours", ROWS[row], max(timeout, 600))
    if ours.value is None:
        print(f"| {row} | {ours} |", flush=True)
        return False
    others = [measure(peer, ROWS[row], timeout) for peer in peers]
    differences = [abs(other.value / ours.value - 1) for other in others if other.value is not None]
    fastest = min(others, key=lambda other: other.seconds, default=Timing(math.inf))
    ratio = f"{'> ' if fastest.value is None else ''}{fastest.seconds / ours.seconds:.1f}"
    cells = [row, ours, f"{ours.seconds / ours.sweep:,.0f}", *others]
    cells += [ratio if math.isfinite(fastest.seconds) else "", f"{max(differences):.0e}" if differences else ""]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return all(difference <= AGREEMENT for difference in differences)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=list(ROWS)[:-1], help="default: all but the last"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--timeout", type=int, default=60, help="CPU seconds for each peer on each row")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure_here(*options.measure, options.timeout)
        return 0
    header = ["model", "ours", "in sweeps", *options.peers, "fastest peer / ours", "values differ by"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    agreed = [compare(row, options.peers, options.timeout) for row in options.rows]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
