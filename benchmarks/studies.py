"""Time `cmdp study` on plug-in runs on rover, from the start of the command to its report.

Times are by the wall clock, so the machine must be idle. The table is Markdown. The exit status is 1 if the rows
differ with the number of workers.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from commands import run

STUDY = 'models = ["example:rover"]\nalgorithms = ["plug-in"]\nseeds = {}\ngrid.N = [10, 100, 1000, 10000]\n'


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float  # of all its processes
    megabytes: float  # of the largest process
    rows: int  # a hash of runs.csv


def measure(runs: int, jobs: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY.format(runs // 4))
        cost = run(f"study study.toml --out out --jobs {jobs}", folder)
        return Timing(*cost, rows=hash(Path(folder, "out", "runs.csv").read_bytes()))


def show(runs: int, jobs: int, timings: list[Timing]) -> float:
    seconds, cpu = (statistics.median(getattr(each, name) for each in timings) for name in ("seconds", "cpu"))
    megabytes = max(each.megabytes for each in timings)
    print(f"| {runs:,} | {jobs} | {seconds:.1f} | {cpu:.1f} | {megabytes:.0f} |", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of the 10,000 runs; the median is shown")
    parser.add_argument("--most", type=int, default=100_000, help="runs in the test of memory; 0 leaves it out")
    options = parser.parse_args()
    print("| runs | workers | seconds | CPU seconds | peak MB of a process |\n|--:|--:|--:|--:|--:|")
    one, two = map(list, zip(*((measure(10_000, 1), measure(10_000, 2)) for _ in range(options.repeats))))
    speedup = show(10_000, 1, one) / show(10_000, 2, two)
    if options.most:
        show(options.most, 2, [measure(options.most, 2)])
    print(f"\nTwo workers are {speedup:.2f} times as fast as one.")
    return int(len({each.rows for each in one + two}) > 1)


if __name__ == "__main__":
    sys.exit(main())
