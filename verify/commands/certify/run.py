"""`certify`: a policy from a log, with bounds that hold its true values."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cmdp_lp import solve
from cmdp_lp.confidence import episodes, own_policy
from cmdp_lp.confidence.assessment import Assessment, recommend
from cmdp_lp.confidence.bounds import Goal
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.forecast import open_pairs
from cmdp_lp.confidence.inquiry import Inquiry
from cmdp_lp.confidence.logged import Tally, evidence_for, question_of
from cmdp_lp.confidence.own_policy import PolicySource
from cmdp_lp.confidence.proposals import Proposal
from cmdp_lp.confidence.ranges import StatedRanges, ranges_of
from cmdp_lp.errors import InputError, argument, shown, within
from cmdp_lp.formats.table import TableSource
from cmdp_lp.formats.table.logs.reader import read_log
from cmdp_lp.inputs.files import reading
from cmdp_lp.inputs.validators import boolean
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.names import index_of
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.settings import Setting, Settings
from verify.commands.allowances import Allowances, Epsilon
from verify.commands.certify.assumptions import assumptions
from verify.commands.certify.policies import BoundedPolicy, Role, compared
from verify.commands.certify.result import Certification


def certify(
    log: TableSource,
    policy: PolicySource | None = None,
    *,
    discount: float | str | None = None,
    horizon: int | None = None,
    until: Name | None = None,
    start: Name | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    constraints: Iterable[str] = (),
    ranges: StatedRanges | None = None,
    totals: StatedRanges | None = None,
    one_policy: bool = False,
    setting: Setting = "strict",
    epsilon: Epsilon = None,
    delta: float = 0.05,
    options: Mapping[str, object] | None = None,
    progress: Listener = ignore,
) -> Certification:
    """The policy that `log`, a file or a DataFrame, proves best, or else the log's own; or the bounds on `policy`.

    The problem's keywords are those of `cmdp_lp.load`. `ranges` give the least and the most that a step can pay,
    and `totals` those of an episode. Nothing is certified without one or the other. `one_policy` says that one
    policy played every episode. `epsilon` is a number, 0.1 by default, or one for each signal.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"state": "s", "action": ["work", "rest"], "next_state": "s", "count": 10_000})
    >>> log["reward"], log["cost"] = [1, 0], [1, 0]
    >>> ranges = {"reward": (0, 1), "cost": (0, 1)}
    >>> result = verify.certify(log, discount=0.5, start="s", constraints=["cost<=1"], ranges=ranges)
    >>> result.outcome, result.violation, result.optimum[0] < 1 < result.optimum[1]
    ('yes', 0.0, True)
    """
    settings = Settings(setting, delta=delta)
    if boolean(one_policy, f"The choice {argument('one_policy')}") and policy is not None:
        raise InputError(f"{argument('one_policy', True)} bounds the log's own policy, so give no other with it.")
    log_file, policy_file = (Path(each) if isinstance(each, str | os.PathLike) else None for each in (log, policy))
    in_log = partial(reading, log_file) if log_file else contextlib.nullcontext
    notes: list[str] = []
    progress(Progress("reading"))
    with in_log():
        read = read_log(log, {key: str(value) for key, value in (options or {}).items()}, start)
    listed = [] if policy is None else own_policy.listed(policy, read, horizon is not None, notes)
    tally = Tally.of(own_policy.with_names_of(read, listed) if listed else read, has_start=start is not None)
    with in_log():
        question = question_of(tally, discount, horizon, until, start, maximize, minimize, constraints)
        question = replace(question, posed=replace(question.posed, name=log_file.stem if log_file else ""))
        signal_ranges = ranges_of(read, question, ranges or {}, totals or {})
        start_state = index_of(start, {name: index for index, name in enumerate(read.states)})
        paths = episodes.Paths.of(read, question, start_state)
        episodes.require_arrivals(read, question)
        episodes.require_stated_totals(paths, signal_ranges)
        risk = settings.delta / 2 if one_policy else settings.delta  # for the episodes, and as much for the pairs
        played = episodes.own_values(paths, signal_ranges, risk) if one_policy else None
    allowances = Allowances.read(epsilon, question.posed, settings.strict)
    gap, *limits = (settings.epsilon if each is None else each for each in (allowances.gap, *allowances.limits))
    given = None
    own = question
    if listed:
        with within(str(policy_file or "")):
            own, mixture = own_policy.laid_out(tally, question, listed, notes)
        given = evidence_for(tally, own, signal_ranges, risk), mixture

    progress(Progress("bounding"))
    evidence = evidence_for(tally, question, signal_ranges, risk)
    empirical = solve(question.model, progress=progress)
    first = Proposal.of(empirical)
    goal = Goal(gap, np.array(limits))
    inquiry = Inquiry(evidence, first, goal, given)
    answer = inquiry.supposing(lambda same: same) if given else recommend(Region.of(evidence), goal, first)
    policies: dict[Role, BoundedPolicy]
    advice: Role
    if isinstance(answer, Assessment):
        policies, reason = compared(question, answer, first.policy, played)
        advice = "proved" if reason else "log"
    else:
        policies = {"given": BoundedPolicy(own.for_use(answer.policy), answer.bounds, answer.region.evidence)}
        advice, reason = "given", None
        notes = list(answer.policy.notes)
    is_open = not (policies[advice].bounds.met or answer.ruled_out)
    return Certification(
        samples=int(tally.draws.sum()),
        pairs=len(tally.tried),
        problem=str(question.posed),
        setting=setting,
        delta=settings.delta,
        policies=policies,
        advice=advice,
        reason=reason,
        one_policy=one_policy,
        ruled_out=answer.ruled_out,
        empirical_optimum=empirical,
        open_pairs=open_pairs(answer) if is_open else [],
        inquiry=inquiry,
        assumptions=list(assumptions(tally, question, signal_ranges, one_policy)),
        assumed_ranges=[name for name, each in signal_ranges.items() if each.is_from_data],
        notes=[*question.model.notes, *notes, *allowances.notes],
        inputs=[path.absolute() for path in (log_file, policy_file) if path],
    )


def from_flags(**flags: Any) -> Certification:
    for flag in ("average", "property"):
        if flag in flags:
            raise InputError(f"Bounds from a log take no --{flag}: give --discount, --horizon or --until.")
    if "drop" in flags:
        raise InputError("A log has no limits of its own for --drop to remove: leave out the --constraint.")
    ranges = _ends_by_signal(flags.pop("range", []), "--range")
    totals = _ends_by_signal(flags.pop("total", []), "--total")
    return certify(ranges=ranges, totals=totals, **flags)


def _ends_by_signal(texts: list[str], flag: str) -> StatedRanges:
    ranges = {}
    for text in texts:
        name, _, ends = map(str.strip, text.rpartition("="))
        low, _, high = map(str.strip, ends.partition(":"))
        if not (name and low and high):
            raise InputError(f"{flag} is written SIGNAL=LOW:HIGH; found {shown(text)}.")
        if name in ranges:
            raise InputError(f"{flag} is given twice for {shown(name)}.")
        ranges[name] = low, high
    return ranges
