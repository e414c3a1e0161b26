"""`prove`: a proof for every CMDP, or else a search for a counterexample."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cmdp_lp.errors import InputError, argument
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.inputs.validators import positive
from cmdp_lp.progress import Deadline, Listener, ignore
from verify.claims.claim import Claim
from verify.commands.falsify.run import falsify, one_claim
from verify.commands.prove.result import LemmaProof
from verify.prover.proving import attempt

_LONGEST_SEARCH = 15.0  # seconds, as `falsify` takes by default


def prove(
    claim: str | Claim,
    variant: str | None = None,
    *,
    constraints: Sequence[int] = (1, 2, 3),
    time_limit: float = 30.0,
    progress: Listener = ignore,
) -> LemmaProof:
    """Prove the claim for every CMDP with each of those numbers of constraints, whatever S, A and γ.

    Two thirds of the time may go to the proofs. Where there is none, the rest goes to `falsify`.

    >>> verify.prove("buckley/lemma-9", "corrected", constraints=[2]).proved_for
    [2]
    """
    chosen = one_claim(claim, variant)
    numbers = sorted({whole(each, argument("constraints"), 0) for each in constraints})
    if not numbers:
        raise InputError("Give at least one number of constraints.")
    limits.require_within("constraints", numbers[-1], limits.CONSTRAINTS)
    seconds = float(positive(time_limit, argument("time_limit")))
    began = time.monotonic()
    deadline = Deadline(seconds * 2 / 3, progress)
    attempts = [attempt(chosen, number, deadline) for number in numbers]
    unproved = [each.constraints for each in attempts if each.obstacle]
    if not unproved:
        return LemmaProof(chosen.stated, attempts)
    left = max(seconds - (time.monotonic() - began), seconds / 3)
    search = falsify(
        chosen, constraints=(unproved[0], unproved[-1]), time_limit=min(left, _LONGEST_SEARCH), progress=progress
    )
    return LemmaProof(chosen.stated, attempts, search)


def from_flags(out: str | None = None, **flags: Any) -> LemmaProof:
    proof = prove(**flags)
    return replace(proof, search=proof.search and proof.search._for_command(out))
