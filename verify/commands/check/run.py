"""`check`: somebody else's policy, mixture or trace, against the certified optimum and an algorithm's rule."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp import CMDP, InputError, Mixture, Policy
from cmdp_lp.errors import argument
from cmdp_lp.formats.archives import read_npz
from cmdp_lp.formats.policies import read_policy
from cmdp_lp.inputs.files import Location, reading
from cmdp_lp.model.policy import Iterates
from cmdp_lp.model.policy_arrays import PolicyLike, as_mixture, iterates_of
from cmdp_lp.progress import Listener, ignore
from primal_dual import Run
from primal_dual.engine.run import TRACE
from primal_dual.settings import Setting, Settings
from verify.claims.case import Case
from verify.claims.rows import Row, combine, rows_of
from verify.commands.allowances import Allowances, Epsilon
from verify.commands.check.following import following, rule_of, with_estimates
from verify.commands.check.passing import measure
from verify.commands.check.result import Verdict
from verify.commands.plain_limits import with_plain_limits
from verify.registry import registry

_EPSILON_OF_RULES = 1e-6  # from which a rule or a claim derives its parameters, if no plain one is given


def check(
    model: CMDP,
    policy: PolicyLike | Location,
    *,
    setting: Setting = "relaxed",
    epsilon: Epsilon = None,
    multipliers: ArrayLike | None = None,
    algorithm: str | None = None,
    parameters: Mapping[str, object] | None = None,
    estimates: ArrayLike | None = None,
    progress: Listener = ignore,
) -> Verdict:
    """It passes with a gap of at most `epsilon`, and each limit missed by at most that (relaxed) or 0 (strict).

    `epsilon` is a number, or maps signals to their own. By default each is about a millionth of its limit, or of
    the optimum.

    `policy` is an (S, A) array of probabilities, a Policy, a Mixture, a list of (weight, array), a file, or a
    function of the state or a dict that gives an action or probabilities. A (T, S, A) array is a trace, whose even
    mixture is judged; `multipliers` (T, d) may come with it.

    With an `algorithm`, a trace must also follow its update rule, for the `parameters` given and its defaults
    otherwise. The rule is judged with exact action values, or with the trace's own `estimates` (T, 1 + d, S, A).

    >>> model = cmdp_lp.load("example:stay-or-leave")
    >>> always_stay = [[1, 0], [1, 0]]
    >>> verdict = verify.check(model, always_stay, epsilon=0.1)
    >>> verdict.passed, round(verdict.violation, 6)
    (False, 4.5)
    >>> uniform = [[0.5, 0.5], [1, 0]]
    >>> verify.check(model, [uniform] * 3, algorithm="crpo").first_departure
    1
    """
    model = with_plain_limits(model)
    allowances = Allowances.read(epsilon, model, strict=setting == "strict")
    settings = Settings(setting, _EPSILON_OF_RULES if allowances.plain is None else max(allowances.plain, 1e-99))
    if algorithm is None and (parameters or estimates is not None):
        raise InputError(f"Parameters and estimates need an update rule: give {argument('algorithm', 'NAME')}.")
    rule = None if algorithm is None else rule_of(algorithm)
    given = _read(model, policy, multipliers)
    mixture = given.policies if isinstance(given, Iterates) else given
    iterates = given if isinstance(given, Iterates) and model.posed.form.every_policy_ends else None
    length = len(mixture) if iterates else 1
    run = Run(
        algorithm=TRACE, settings=settings, policy=mixture, iterations=length, executed=length, iterates=iterates
    )
    case = Case(model, TRACE, settings, progress, given_run=run)
    followed = None
    if rule is not None:
        followed = following(case, rule, _as_trace(model, given, policy, estimates), parameters or {})
    measured = measure(case, allowances)
    rows = _claims_about_iterates(measured.case) if iterates else []
    inputs = [Path(policy).absolute()] if isinstance(policy, str | os.PathLike) else []
    return Verdict(measured, followed, rows, inputs)


def _claims_about_iterates(case: Case) -> list[Row]:
    """And those that do not say what they need, as a plug-in's may not."""
    chosen = [each for each in registry() if (not each.needs or "iterates" in each.needs) and each.speaks_of(case)]
    return [row for claim in chosen for row in combine([rows_of(claim, case)])]


def policy_given(model: CMDP, policy: PolicyLike | Location) -> Mixture:
    """In any form that `check` takes. A trace stands for its even mixture."""
    given = _read(model, policy, None)
    return given.policies if isinstance(given, Iterates) else given


def _read(model: CMDP, policy: Any, multipliers: Any) -> Mixture | Iterates:
    if isinstance(policy, str | os.PathLike):
        if multipliers is not None:
            raise InputError("A trace in a file brings its own multipliers.")
        return read_policy(model, policy)
    depth = 0
    first = policy
    while isinstance(first, list | tuple) and first:
        depth += 1
        first = first[0]
    axes = depth + (len(first.decisions.shape) if isinstance(first, Policy) else np.ndim(first))
    if multipliers is not None or axes > len(model.posed.decisions.shape):
        return iterates_of(model, policy, multipliers)
    return as_mixture(model, policy)


def _as_trace(model: CMDP, given: Mixture | Iterates, source: Any, estimates: Any) -> Iterates:
    """One policy is a trace of one iteration."""
    if not isinstance(given, Iterates) and len(given) > 1:
        raise InputError("An update rule needs the policies in order: give an .npz trace, and not a mixture.")
    iterates = given if isinstance(given, Iterates) else Iterates(given, None)
    if estimates is not None:
        return with_estimates(model, iterates, estimates)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz":
        with reading(source):
            if (stored := read_npz(source).get("estimates")) is not None:
                return with_estimates(model, iterates, stored)
    return iterates
