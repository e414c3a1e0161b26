"""CPU time and peak memory of reading a table of a million rows: `python benchmarks/reading.py`."""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import peak_megabytes

ROWS = 1_000_000
CASES = {
    "plain.csv": "50,000 states, six columns, 17 digits",
    "named.csv": "the same with names for the states and actions",
    "plain.parquet": "the same as Parquet, against pandas on the first",
    "european.csv": "the same with semicolons, decimal commas and Windows-1252",
    "money.csv": "the same with percentages and $1,234.56",
    "untidy.csv": "the same with a comment and a blank line every 1,000 rows",
    "chain.csv": "a million named states",
    "log.csv": "a log of 20,000 episodes, put in order and checked",
    "tenth.xlsx": "the first 100,000 rows of the first, as a workbook",
}


def write_cases(folder: Path) -> None:
    import numpy as np
    import pandas as pd

    rng, row = np.random.default_rng(0), np.arange(ROWS)
    table = pd.DataFrame({"state": row // 20, "action": row // 5 % 4, "next": rng.integers(0, ROWS // 20, ROWS)})
    table["probability"] = rng.dirichlet(np.ones(5), ROWS // 5).ravel()
    table["reward"], table["cost"] = rng.normal(size=(2, ROWS))
    table.to_csv(folder / "plain.csv", index=False)
    table.to_parquet(folder / "plain.parquet")
    named = {name: "Place " + table[name].astype(str) for name in ("state", "next")}
    named["action"] = np.array(["up", "down", "left", "right"])[table.action]
    table.assign(**named).replace("Place 0", "0").to_csv(folder / "named.csv", index=False)
    european = table.rename(columns={"cost": "coût"})
    european.to_csv(folder / "european.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    chances, rewards = table.probability.map("{:.8%}".format), (5000 * table.reward).map("${:,.2f}".format)
    table.assign(probability=chances, reward=rewards).to_csv(folder / "money.csv", index=False)
    lines = (folder / "plain.csv").read_text().splitlines()
    lines[1000::1000] = [f"\n# a comment\n{line}" for line in lines[1000::1000]]
    (folder / "untidy.csv").write_text("\n".join(lines))
    episode, step = np.divmod(row, 50)
    log = table[["action", "next"]].assign(
        episode=episode, step=step, reward=table.reward.round(3), truncated=step == 49
    )
    log.assign(state=np.where(step == 0, 0, np.roll(log.next, 1))).to_csv(folder / "log.csv", index=False)
    names = ["0", *(f"Place {index}" for index in row)]
    chain = table.drop(columns="cost").assign(state=names[:-1], next=names[1:], probability=1)
    chain.to_csv(folder / "chain.csv", index=False)
    table[: ROWS // 10].to_excel(folder / "tenth.xlsx", index=False)


def measure(path: Path) -> None:
    """The least of three runs each, in turn, so that neither time includes the loading of a library."""
    from cmdp_lp import load
    from cmdp_lp.formats.table.logs.reader import read_log

    ours, theirs = [], []
    for _ in range(3):
        start = time.process_time()
        read_log(path, {}, 0) if path.name == "log.csv" else load(path, discount=0.9, start=0)
        ours.append(time.process_time() - start)
        if not theirs:
            used = resource.getrusage(resource.RUSAGE_SELF)
        theirs.append(splitting(path))
    took = min(ours)
    ratio = took / min(theirs)
    print(f"{CASES[path.name]:60} {took:5.1f} s {peak_megabytes(used):5.0f} MB {ratio:5.1f} x pandas")


def splitting(path: Path) -> float:
    """CPU seconds for pandas to read the table, when it is told how it was written. It makes no model."""
    import pandas as pd

    start = time.process_time()
    if path.suffix == ".xlsx":
        pd.read_excel(path)
    else:
        dialect = {"sep": ";", "decimal": ",", "encoding": "cp1252"} if path.name == "european.csv" else {}
        pd.read_csv(path.with_suffix(".csv"), **dialect)
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        writer = multiprocessing.Process(target=write_cases, args=(Path(folder),))  # its memory must not count
        writer.start()
        writer.join()
        for name in CASES:
            subprocess.run([sys.executable, __file__, str(Path(folder, name))], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if len(sys.argv) > 1 else main()
