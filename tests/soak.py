"""A long run, outside CI: hold the default solver to the exact mode on random awkward models.

The exit status is 1 on any wrong answer or traceback. Case I of seed K is `awkward_model(default_rng([K, I]))`.
"""

import argparse
import json
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np
from awkward import awkward_model, faults

import cmdp_lp


class WrongAnswerError(Exception):
    pass


def one_solve(rng: np.random.Generator) -> str:
    """How the answer was reached."""
    model = awkward_model(rng)
    found = cmdp_lp.solve(model)
    if wrong := faults(model, found, cmdp_lp.solve(model, exact=True)):
        raise WrongAnswerError(f"{', '.join(wrong)}: {found!r} for {model!r}")
    json.dumps(found.to_json(ranges=True), allow_nan=False)
    return found.method if isinstance(found, cmdp_lp.Optimum) else found.status


def soak(name: str, case: Callable[[np.random.Generator], str], count: int, seed: int) -> bool:
    outcomes: Counter[str] = Counter()
    for index in range(count):
        try:
            outcomes[case(np.random.default_rng([seed, index]))] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            details = f"{error}\n" if isinstance(error, WrongAnswerError) else traceback.format_exc()
            sys.stderr.write(f"{name}, seed {seed}, case {index}: {details}")
    tally = ", ".join(f"{times:,} {outcome}" for outcome, times in outcomes.most_common())
    sys.stdout.write(f"{count:,} {name}: {tally}\n")
    return not outcomes["FAILED"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solves", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    return 0 if soak("solves", one_solve, options.solves, options.seed) else 1


if __name__ == "__main__":
    sys.exit(main())
