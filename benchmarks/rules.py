"""`CMDP.from_rules` on a million transitions, beside the time that the rules themselves take.

It should take at most twice as long, plus 2 s. The times are CPU seconds.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from cmdp_lp import CMDP

SIZES = [(250, 4, 4), (500, 1, 4), (500, 4, 1), (1000, 1, 1)]  # the places in each queue, actions, and outcomes


class Queues(NamedTuple):
    first: int
    second: int


@dataclass(frozen=True)
class QueueRecord:
    first: int
    second: int


def slippery(places: int, state: Any, effort: int) -> Iterator[tuple[float, Any, dict[str, float]]]:
    kind = type(state)
    signals = {"reward": -state.first - state.second, "effort": effort}
    yield 0.25, kind(min(state.first + 1, places - 1), state.second), signals
    yield 0.25, kind(state.first, min(state.second + 1, places - 1)), signals
    yield (1 + effort) / 10, kind(max(state.first - 1, 0), state.second), signals
    yield (4 - effort) / 10, kind(state.first, max(state.second - 1, 0)), signals


def sure(places: int, state: Any, effort: int) -> Iterator[tuple[float, Any, dict[str, float]]]:
    carry, second = divmod(state.second + 1 + effort, places)
    yield 1, type(state)((state.first + carry) % places, second), {"reward": -second, "effort": effort}


def main() -> None:
    print("| states | actions | as | the rules alone | `from_rules` | allowed |\n|---|---|---|---|---|---|")
    for places, actions, outcomes in SIZES:
        step = partial(slippery if outcomes == 4 else sure, places)
        for kind in (Queues, QueueRecord):
            began = time.process_time()
            states = CMDP.from_rules(kind(0, 0), range(actions), step, discount=0.99).states
            built = time.process_time()
            transitions = sum(1 for state in states for action in range(actions) for _ in step(state, action))
            alone = time.process_time() - built
            assert transitions == 1_000_000
            times = " | ".join(f"{seconds:.1f} s" for seconds in (alone, built - began, 2 * alone + 2))
            print(f"| {len(states):,} | {actions} | {kind.__name__} | {times} |")


if __name__ == "__main__":
    main()
