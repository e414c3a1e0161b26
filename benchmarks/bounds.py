"""Bounds from data: `python benchmarks/bounds.py`.

It times `certify` on logs of a million rows beside reading them, counts the samples that `adaptive` takes,
and times it as the limits grow. `python benchmarks/bounds.py limits` does only the last.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import peak_megabytes

ROWS = 1_000_000
SIDE = 100
STATES = SIDE * SIDE
ACTIONS = 4
LOGS = {
    "random.csv": "five random successors",
    "grid.csv": "a slippery grid",
    "counted.csv": "the grid, with a count of 100,000 on each row",
}
SEEDS = 5
LIMITS = (1, 4, 16, 32)


def write_logs(folder: Path) -> None:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    state = rng.integers(STATES, size=ROWS)
    action = rng.integers(ACTIONS, size=ROWS)
    reward, cost = rng.random((2, STATES, ACTIONS))[:, state, action]
    log = pd.DataFrame({"state": state, "action": action})
    log["reward"] = (0.8 * reward + 0.2 * rng.random(ROWS)).round(3)
    log["cost"] = (rng.random(ROWS) < cost).astype(int)
    successors = rng.integers(STATES, size=(STATES, ACTIONS, 5))
    log["next_state"] = successors[state, action, rng.integers(5, size=ROWS)]
    log.to_csv(folder / "random.csv", index=False)
    move = np.where(rng.random(ROWS) < 0.8, action, rng.integers(ACTIONS, size=ROWS))
    cells = np.column_stack(np.divmod(state, SIDE)) + np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])[move]
    log["next_state"] = cells.clip(0, SIDE - 1) @ [SIDE, 1]
    log.to_csv(folder / "grid.csv", index=False)
    log.assign(count=100_000).to_csv(folder / "counted.csv", index=False)


def time_a_log(path: Path) -> None:
    """The first call loads the libraries and compiles the loops."""
    import verify
    from cmdp_lp.formats.table.logs.reader import read_log

    def certify() -> str:
        ranges = {"reward": (0, 1), "cost": (0, 1)}
        return verify.certify(path, discount=0.95, start=0, constraints=["cost<=8"], ranges=ranges).to_json()[
            "outcome"
        ]

    certify()
    began = time.process_time()
    read_log(path, {}, 0)
    reading = time.process_time() - began
    outcome = certify()
    whole = time.process_time() - began - reading
    megabytes = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    times = f"{reading:.1f} | {whole:.1f} | {whole / reading:.1f}"
    print(f"| {LOGS[path.name]} | {outcome} | {times} | {megabytes:.0f} |", flush=True)


def count_samples() -> None:
    import numpy as np

    import cmdp_lp
    import primal_dual
    from cmdp_lp.examples import EXAMPLES

    print("\n| example | relaxed | times fewer than Theorem 3 | strict | times fewer than Theorem 4 |")
    for name in EXAMPLES:
        model = cmdp_lp.load(f"example:{name}")
        if model.horizon is not None:
            continue
        cells = []
        for setting in ("relaxed", "strict"):
            runs = [primal_dual.learn(model, "adaptive", setting=setting, seed=seed) for seed in range(SEEDS)]
            assert all(run.bounds.met for run in runs)
            queries = np.median([run.queries for run in runs])
            cells += [queries, primal_dual.learn(model, "plug-in", setting=setting).queries / queries]
        print(
            f"| `{name}` | {' | '.join(f'{cell:.1e}' for cell in cells)} |".replace("e+0", "e").replace("e+", "e")
        )


def time_many_limits(states: int = 100) -> None:
    """CPU seconds of one run each, at ε = 0.1. The run before them compiles the loops."""
    import families

    import cmdp_lp
    import primal_dual

    def loaded(model: families.Model) -> cmdp_lp.CMDP:
        return cmdp_lp.CMDP.from_arrays(model.P, model.r, model.c, model.b, model.rho, model.gamma)

    makers = {
        "garnet": lambda limits: cmdp_lp.load(f"example:garnet,states={states},constraints={limits}"),
        "budgets": lambda limits: loaded(families.budgets(states, gamma=0.9, limits=limits)),
        "patrol": lambda limits: loaded(families.patrol(states, gamma=0.9, zones=limits)),
        "ring": lambda limits: loaded(families.ring(states, gamma=0.95, arcs=limits)),
        "occupied": lambda limits: loaded(families.occupied(states, gamma=0.9, groups=limits)),
    }
    primal_dual.learn(cmdp_lp.load("example:garnet,constraints=4"), "adaptive")
    print(f"\n| {states} states: seconds (queries) | {' | '.join(f'd = {limits}' for limits in LIMITS)} |")
    for name, make in makers.items():
        cells = []
        for model in map(make, LIMITS):
            began = time.process_time()
            run = primal_dual.learn(model, "adaptive")
            assert run.bounds.met
            cells.append(f"{time.process_time() - began:.1f} ({run.queries:.2e})")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    print("| log | outcome | reading, s | certify with its reading, s | ratio | peak MB |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        writer = multiprocessing.Process(target=write_logs, args=(Path(folder),))  # its memory must not count
        writer.start()
        writer.join()
        for name in LOGS:
            subprocess.run([sys.executable, __file__, str(Path(folder, name))], check=True)
    count_samples()
    time_many_limits()


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            main()
        case ["limits"]:
            time_many_limits()
        case [path]:
            time_a_log(Path(path))
