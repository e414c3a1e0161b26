"""Time the learners, for docs/learners.md.

Times are CPU seconds on one thread, after compilation. The tables are Markdown. The exit status is 1 if a speed
target is missed.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import cmdp_lp
from primal_dual import GenerativeModel, learn

Table = Iterator[list[object]]

LEAST_STEPS_A_SECOND = 1e7
MOST_OPDOP_SECONDS = 30
MOST_OVERHEAD = 2  # of a learner with exact values, against a bare NumPy loop
MISSED: list[str] = []


def timed(call: Callable[[], object]) -> tuple[float, object]:
    began = time.process_time()
    result = call()
    return time.process_time() - began, result


def rollouts() -> Table:
    yield ["model", "pairs", "million steps a second"]
    for name in ("gridworld", "garnet,states=1000,actions=5", "garnet,states=100000,actions=5"):
        model, rng = cmdp_lp.load(f"example:{name}"), np.random.default_rng(0)
        simulator, stage = GenerativeModel.from_model(model), model.posed.steps[0]
        pairs, policy = np.arange(len(stage.added)), np.full(len(stage.added), 1 / len(model.actions))
        rest = 60, model.posed.payoffs(stage), rng
        simulator._rollout_sums(policy, pairs[:1], np.ones(1, int), *rest)
        counts = np.full(len(pairs), 1_000_000 // len(pairs))
        seconds, _ = timed(lambda: simulator._rollout_sums(policy, pairs, counts, *rest))  # noqa: B023
        if (speed := counts.sum() * 60 / seconds) < LEAST_STEPS_A_SECOND:
            MISSED.append(f"rollouts on {name}")
        yield [f"`{name}`", f"{len(pairs):,}", f"{speed / 1e6:.0f}"]
    model = cmdp_lp.load("example:gridworld")
    learn(model, "coin-betting", parameters={"T": 1})
    seconds, run = timed(lambda: learn(model, "coin-betting"))
    yield ["`gridworld`, a whole default run of `coin-betting`", 100, f"{run.queries / seconds / 1e6:.0f}"]


def episodes() -> Table:
    yield ["model", "seconds for 10,000 episodes", *(f"ms an episode, {n} tenth" for n in ("2nd", "5th", "9th"))]
    for name, horizon in (("garnet,states=10,actions=4,constraints=1", 10), ("inventory,steps=10", None)):
        model, clock = cmdp_lp.load(f"example:{name}", horizon=horizon), []

        def listen(progress: cmdp_lp.Progress, clock: list[float] = clock) -> None:
            clock += [time.process_time()] * (progress.task == "opdop")

        seconds, _ = timed(lambda: learn(model, "opdop", parameters={"T": 10_000}, progress=listen))  # noqa: B023
        if seconds > MOST_OPDOP_SECONDS:
            MISSED.append(f"opdop on {name}")
        tenths = np.diff(clock[:: len(clock) // 10])  # seconds for 1,000 episodes
        yield [f"`{name}`", f"{seconds:.1f}", *(f"{tenths[index]:.2f}" for index in (1, 4, 8))]


def walk() -> Table:
    yield ["constraints", "executed steps", "seconds", "million executed steps a second"]
    parameters = {"T": 10**7 - 1, "eps1": 1e-12}
    for d in (1, 2, 3, 5):
        model = cmdp_lp.load(f"example:garnet,states=10,constraints={d}")
        learn(model, recipe="corrected", parameters=parameters | {"T": 10**5})
        seconds, run = timed(lambda: learn(model, recipe="corrected", parameters=parameters))  # noqa: B023
        yield [d, f"{run.executed:,}", f"{seconds:.2f}", f"{run.executed / seconds / 1e6:.1f}"]


def plain_npg_pd(model: cmdp_lp.CMDP, iterations: int) -> None:
    """The peer: NPG-PD in bare NumPy, which checks nothing, keeps nothing and certifies nothing."""
    P, r, c, b, rho, gamma = model.to_arrays()
    signals = np.stack([r, *c], axis=-1)
    logits = np.zeros(r.shape)
    multipliers = np.zeros(len(b))
    for _ in range(iterations):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        policy = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        values = np.linalg.solve(np.identity(len(r)) - gamma * (policy @ P)[:, 0], (policy @ signals)[:, 0])
        logits += (signals + gamma * P @ values) @ np.append(1.0, multipliers)
        multipliers = np.maximum(multipliers - 0.01 * (rho @ values[:, 1:] - b), 0.0)


def exact() -> Table:
    yield ["model", "learner", "µs an iteration", "µs to certify an iterate", "µs in bare NumPy"]
    T = 5000
    for name in ("stay-or-leave", "gridworld"):
        model = cmdp_lp.load(f"example:{name}")
        peer, _ = timed(partial(plain_npg_pd, model, T))
        for algorithm in ("npg-pd", "crpo"):
            learn(model, algorithm, known_model=True, parameters={"T": 10})
            learning, run = timed(partial(learn, model, algorithm, known_model=True, parameters={"T": T}))
            certifying, _ = timed(partial(cmdp_lp.evaluate, model, run.policy))
            if learning > MOST_OVERHEAD * peer:
                MISSED.append(f"{algorithm} on {name}")
            each = (learning / T, certifying / len(run.policy), peer / T)
            yield [f"`{name}`", f"`{algorithm}`", *(f"{1e6 * seconds:.1f}" for seconds in each)]


TABLES = {table.__name__: table for table in (rollouts, exact, episodes, walk)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    for name in parser.parse_args().tables:
        print(f"\n{name}\n")
        for index, row in enumerate(TABLES[name]()):
            print(
                "|", " | ".join(map(str, row)), "|" + ("\n" + "|---" * len(row) + "|") * (index == 0), flush=True
            )
    for missed in MISSED:
        print(f"Too slow: {missed}.", file=sys.stderr)
    return 1 if MISSED else 0


if __name__ == "__main__":
    sys.exit(main())
