"""A long run, outside CI: random awkward cases, each held to exact arithmetic.

A part is a function that runs one case, raises if anything is wrong, and otherwise names the outcome. To add one,
list it in PARTS. The exit status is 1 on any wrong answer or traceback. To repeat a case, give `--case`.
"""

import argparse
import json
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np
from awkward import as_if_large, awkward_model, faults
from brute_force import KINDS, check_against_brute_force
from proving import ALL_KINDS, one_attack, one_proof
from soak_bounds import misses_are_rare, misses_of_episodes_are_rare, one_log, one_log_of_episodes
from soak_verify import one_verification

import cmdp_lp

Case = Callable[[np.random.Generator], str]


class WrongAnswerError(Exception):
    pass


def one_solve(rng: np.random.Generator, large: bool = False) -> str:
    """Only a model that is solved as if it were `large` may be left undecided."""
    model = awkward_model(rng)
    truth = cmdp_lp.solve(model, exact=True)
    outcome = "undecided"
    with as_if_large() if large else nullcontext(), suppress(*[cmdp_lp.UndecidedError] * large):
        found = cmdp_lp.solve(model)
        if wrong := faults(model, found, truth, large):
            raise WrongAnswerError(f"{', '.join(wrong)}: {found!r} for {model!r}")
        json.dumps(found.to_json(), allow_nan=False)
        outcome = "certified, but the ranges are undecided"
        json.dumps(found.to_json(ranges=True), allow_nan=False)
        if isinstance(found, cmdp_lp.Infeasible):
            return found.status
        return f"by {found.method}" if found.certificate.feasibility_proved else "feasible within tolerance"
    return outcome


PARTS: dict[str, tuple[Case, int]] = {  # each with its usual number of cases
    "solves": (one_solve, 10_000),
    "solves-as-if-large": (partial(one_solve, large=True), 3_000),
    **{f"criterion-{kind}": (partial(check_against_brute_force, kind), 500) for kind in KINDS},
    **{f"proofs-{kind}": (partial(one_proof, kind), 3_000 if kind == "awkward" else 300) for kind in ALL_KINDS},
    **{f"proofs-{kind}-as-if-large": (partial(one_proof, kind, large=True), 300) for kind in ALL_KINDS},
    "forged-proofs": (one_attack, 100),
    "verifications": (one_verification, 1_000),
    "logs": (one_log, 4_000),
    "episodes": (one_log_of_episodes, 2_000),
}
# For the parts whose cases may each miss by chance.
TALLIES = {"logs": misses_are_rare, "episodes": misses_of_episodes_are_rare}


def soak(name: str, indices: Sequence[int], seed: int) -> bool:
    outcomes: Counter[str] = Counter()
    for index in indices:
        try:
            outcomes[PARTS[name][0](np.random.default_rng([seed, index]))] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            details = f"{error}\n" if isinstance(error, WrongAnswerError) else traceback.format_exc()
            sys.stderr.write(f"{name}, seed {seed}, case {index}: {details}")
    tally = ", ".join(f"{times:,} {outcome}" for outcome, times in outcomes.most_common())
    sys.stdout.write(f"{len(indices):,} {name}: {tally}\n")
    return not outcomes["FAILED"] and (name not in TALLIES or TALLIES[name](outcomes))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--count", type=int, help="cases in each part, in place of its usual number")
    parser.add_argument("--case", type=int, nargs="+", help="run only these")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    passed = [
        soak(name, options.case or range(options.count or PARTS[name][1]), options.seed) for name in options.parts
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
