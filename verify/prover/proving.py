"""Run a claim on symbols, once for each way in which its comparisons can go, and prove what it asserts on each."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from cmdp_lp.progress import Deadline, OutOfTimeError
from primal_dual.engine import plugins
from verify.claims.case import Case
from verify.claims.claim import Claim, as_findings
from verify.claims.findings import Finding, PremiseFailedError
from verify.claims.numbers import entries, is_symbolic
from verify.prover.branch import Branch, UnreadableError
from verify.prover.case import SymbolicCase
from verify.prover.identity import Identity, Obligation
from verify.prover.polynomials import Polynomial
from verify.prover.values import Value
from verify.prover.weights import find_identity

MOST_BRANCHES = 20_000

Meanings = tuple[tuple[str, str], ...]  # of the symbols


@dataclass(frozen=True)
class Step:
    obligation: Obligation
    identity: Identity

    @property
    def is_impossible(self) -> bool:
        """The facts of its branch contradict each other, whatever the goal."""
        return self.obligation.supposed not in self.identity.facts


@dataclass(frozen=True)
class Attempt:
    constraints: int
    steps: tuple[Step, ...] = ()
    meanings: Meanings = ()
    obstacle: str = ""  # why there is no proof, as a clause; empty if there is one


def attempt(claim: Claim, constraints: int, deadline: Deadline) -> Attempt:
    try:
        with deadline.phase(f"proving for d = {constraints}"):
            return _attempt(claim, constraints, deadline)
    except OutOfTimeError:
        return Attempt(constraints, obstacle="the time for a proof ran out")
    except UnreadableError as what:
        return Attempt(constraints, obstacle=f"the prover cannot read the claim, since it {what}")


def _attempt(claim: Claim, constraints: int, deadline: Deadline) -> Attempt:
    obligations, meanings = _read(claim, constraints, deadline)
    if (obligations, meanings) != _read(claim, constraints, deadline):
        raise UnreadableError("says something else each time that it is run")
    steps = []
    found: dict[Polynomial | None, list[Identity]] = defaultdict(list)  # one may serve several branches
    for obligation in obligations:
        identity = next((each for each in found[obligation.goal] if each.proves(obligation)), None)
        if identity is None:
            identity = find_identity(obligation, deadline)
            if identity is None:
                return Attempt(constraints, obstacle=_unproved(obligation))
            found[obligation.goal].append(identity)
        steps.append(Step(obligation, identity))
    if all(step.is_impossible for step in steps):
        return Attempt(constraints, obstacle="the claim asserts nothing, since no model meets its premises")
    return Attempt(constraints, tuple(steps), meanings)


def _unproved(obligation: Obligation) -> str:
    if obligation.goal is None:
        return f"the claim may fail on symbols ({obligation.about})"
    return f"no identity was found for {obligation.goal} ≥ 0"


def _read(claim: Claim, constraints: int, deadline: Deadline) -> tuple[list[Obligation], Meanings]:
    obligations: dict[Obligation, None] = {}
    meanings: dict[str, dict[str, None]] = defaultdict(dict)  # a symbol may mean another thing on another branch
    scripts: list[list[bool]] = [[]]
    for _ in range(MOST_BRANCHES):
        deadline.checkpoint("reading the claim")
        script = scripts.pop()
        branch = Branch(script)
        obligations |= dict.fromkeys(_follow(claim, constraints, branch))
        if branch.unreadable:
            raise UnreadableError(branch.unreadable)
        for symbol, meaning in branch.meanings.items():
            meanings[symbol][meaning] = None
        scripts += [[*branch.decisions[:index], False] for index in range(len(script), len(branch.decisions))]
        if not scripts:
            joined = ((symbol, "; or, in another case, ".join(each)) for symbol, each in meanings.items())
            return list(obligations), tuple(joined)
    raise UnreadableError(f"has more than {MOST_BRANCHES:,} branches")


def _follow(claim: Claim, constraints: int, branch: Branch) -> Iterator[Obligation]:
    case = cast(Case, SymbolicCase.of(branch, constraints, claim.unit_scale))
    try:
        if claim.conditions and any(premise.met is False for premise in claim.conditions(case)):
            return
        for finding in as_findings(claim.measure(case)):
            yield from _obligations(finding, branch)
    except (PremiseFailedError, UnreadableError):
        return
    except (Exception, SystemExit) as error:
        yield Obligation(tuple(branch.facts), None, plugins.fault(error))


def _obligations(finding: Finding, branch: Branch) -> Iterator[Obligation]:
    """A finding's `tolerance` and `risk` are not used: what is proved is exact, and sure."""
    if any(premise.met is False for premise in finding.premises):
        return
    if not is_symbolic(finding.tolerance) and (finding.tolerance or 0) < 0:
        raise ValueError("its tolerance is negative")
    for measured, bound in entries(finding.measured, finding.bound):
        if not is_symbolic(bound) and (finding.relation, bound) in (("<=", math.inf), (">=", -math.inf)):
            continue
        room = Value.of(branch, bound) - measured
        goals = {"<=": [room], ">=": [-room], "==": [room, -room]}[finding.relation]
        for goal in goals:
            yield Obligation(tuple(branch.facts), goal.numerator, finding.part or "")
