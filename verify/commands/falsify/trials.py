"""A claim at one point: how near it comes to failing, and whether a failure stands up."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.random import Generator

from cmdp_lp import CMDP, Infeasible, InputError, Optimum, UndecidedError
from cmdp_lp.errors import shown
from cmdp_lp.model.policy_arrays import PolicyLike
from cmdp_lp.model.values import Evaluation
from cmdp_lp.numbers.intervals import Interval
from primal_dual import LearnerError
from verify.claims.case import Case
from verify.claims.choices import Choice, replaying
from verify.claims.claim import ClaimError
from verify.claims.findings import Finding, Premise, PremiseFailedError
from verify.claims.rows import Row, combine, rows_of
from verify.commands.falsify.approximate import approximate_answer, approximate_values
from verify.commands.falsify.horizons import needs_a_discount, watched
from verify.commands.falsify.points import Point, RandomChooser, known_optimum
from verify.commands.falsify.scope import Scope
from verify.planning import as_prescribed

_MARGIN = 1e-3  # the least miss that counts, unless it is confirmed in fractions
_EXACT_MARGIN = 1e-6
_REPEATS = 20  # enough for the binomial limit to pass a risk of 0.7, if every draw misses
_UNMET = -1e6  # the score of a point that all but meets the premises: below that of any that does


class RunNeeded(BaseException):
    """What was taken for a lemma has read the run. It passes every handler of the claim's own."""


class DiscountNeeded(BaseException):
    """A lemma was tried with a horizon, and seems to be written for discounted models."""


class _WithoutRun(Case):
    @cached_property
    def run(self) -> NoReturn:
        raise RunNeeded


class _Approximate(_WithoutRun):
    def solve(self, model: CMDP) -> Optimum | Infeasible:
        return approximate_answer(model)

    def evaluate(self, policy: PolicyLike) -> Evaluation:
        return approximate_values(self.model, policy)


@dataclass(frozen=True, eq=False)
class Inequality:
    """A finding whose premises are met."""

    finding: Finding
    margin: float  # a smaller miss may be rounding

    @cached_property
    def _sides(self) -> tuple[Interval, Interval]:
        """The one that should be the lesser, and the other."""
        measured, bound = Interval.of(self.finding.measured), Interval.of(self.finding.bound)
        return (bound, measured) if self.finding.relation == ">=" else (measured, bound)

    @cached_property
    def miss(self) -> float:
        return float(self.finding.excess)

    @cached_property
    def score(self) -> float:
        """About the ratio less 1, so that 0 ≤ 0 scores −1. It is positive only for a miss beyond the margin."""
        size = abs(self._sides[1]).high
        score = (self.miss - self.margin) / (size + self.margin)
        if not score > -math.inf:
            return _UNMET / 2
        return score if score >= -1 else -1 - math.log(-score)

    @property
    def severity(self) -> float:
        """From 1 on, a reader sees the miss in the leading digits."""
        return min(self.score / 0.02, self.miss / 0.05)

    @property
    def ratio(self) -> float | None:
        lesser, greater = self._sides
        if self.finding.relation == "==" or not _MARGIN < greater.low <= greater.high < math.inf:
            return None
        ratio = float(lesser.low / greater.high)
        return min(ratio, 1.0) if self.miss <= self.finding.allowance else ratio


@dataclass(frozen=True, eq=False)
class Trial:
    point: Point
    case: Case
    inequalities: Mapping[str | None, Inequality] = field(default_factory=dict)  # the worst of each part
    unmet: Premise | None = None
    failure: str = ""  # how the learner failed, if it did

    @cached_property
    def worst(self) -> Inequality | None:
        return max(self.inequalities.values(), key=lambda inequality: inequality.score, default=None)

    @property
    def severity(self) -> float:
        """Positive if the claim seems to fail here."""
        if self.failure:
            return math.inf
        return self.worst.severity if self.worst and self.worst.score > 0 else 0.0

    @property
    def ratio(self) -> float | None:
        return max((each.ratio for each in self.inequalities.values() if each.ratio is not None), default=None)

    def is_tighter_than(self, other: "Trial | None") -> bool:
        """By the ratio, or by the score where neither has one."""
        if not self.worst or other is None:
            return self.worst is not None
        if self.ratio is not None:
            return other.ratio is None or self.ratio > other.ratio + 1e-6
        return other.ratio is None and self.score(None) > other.score(None) + 1e-6

    def sides_differ(self, part: str | None) -> bool:
        inequality = self.inequalities.get(part, self.worst)
        return inequality is not None and abs(inequality.miss) > inequality.margin

    def score(self, part: str | None) -> float:
        """Of that part, or else the worst. Where a premise fails, it leads towards meeting it."""
        if inequality := self.inequalities.get(part, self.worst):
            return inequality.score
        if self.unmet and self.unmet.bound and (room := self.unmet.margin) is not None and math.isfinite(room):
            return _UNMET + math.atan(room / (abs(self.unmet.bound).high + _MARGIN))
        return -math.inf


@dataclass(frozen=True, eq=False)
class Example:
    """Where the claim fails, or else where it came nearest."""

    case: Case
    choices: dict[str, Choice]
    ratio: float | None = None
    row: Row | None = None  # that is violated
    repeats: int = 1
    failure: str = ""  # how the learner failed, if it did

    @property
    def refutes(self) -> bool:
        return bool(self.row or self.failure)


@dataclass(eq=False)
class Tally:
    tried: int = 0
    applicable: int = 0  # models that met the premises
    errors: int = 0  # models that the learner refused, or on which the claim failed or measured NaN
    first_error: str = ""
    claim_error: str = ""  # the first of those that was the claim's own
    unmet_premise: str = ""  # the first that was seen
    unconfirmed: int = 0  # misses that did not stand up


class Judge:
    def __init__(self, scope: Scope, rng: Generator) -> None:
        self._scope = scope
        self._rng = rng
        self.tally = Tally()

    def trial(self, point: Point, parent: Trial | None = None) -> Trial:
        """On approximate optima, unless the claim seems to fail."""
        trial = self.approximate(point, parent)
        return self.certified(trial) if trial.severity > 0 else trial

    def approximate(self, point: Point, parent: Trial | None = None) -> Trial:
        """What has been solved for the `parent` is kept, if the model is the same."""
        if parent and point.same_model(parent.point):
            case = parent.case.changed(settings=point.settings)
        else:
            point, model = self._scope.posed(point)
            kind = Case if self._scope.has_runs else _Approximate
            case = kind(model, self._scope.learner, point.settings)
        trial = self._measured(point, case)
        self.tally.tried += 1
        self.tally.applicable += bool(trial.inequalities)
        return trial

    def certified(self, trial: Trial) -> Trial:
        case = trial.case
        if not isinstance(case, _Approximate):
            return trial
        return self._measured(trial.point, _WithoutRun(case.model, case.algorithm, case.settings))

    def _measured(self, point: Point, case: Case) -> Trial:
        scope = self._scope
        chooser = RandomChooser(point, self._rng)
        case = case.changed(chooser=chooser)
        is_watched = point.horizon is not None and scope.tries_horizons and not scope.starts_with_a_horizon
        names: set[str] = set()
        claim = watched(scope.claim, names) if is_watched else scope.claim
        findings: list[Finding] = []
        unmet = error = None
        try:
            case = as_prescribed(case, claim)
            with np.errstate(all="ignore"):
                findings = claim.findings(case)
        except PremiseFailedError as failed:
            unmet = failed.missed or Premise(failed.premise, False)
        except UndecidedError:
            pass
        except InputError as raised:
            error = raised
        except Exception:
            if is_watched:
                raise DiscountNeeded from None
            raise
        point = replace(point, bindings=chooser.bindings)
        met = [each for each in findings if not each.open_premise]
        if any(each.has_nan for each in met):
            error = ClaimError(f"The claim {shown(claim.id)} measured NaN.")
        if error and isinstance(case, _Approximate):
            return self.certified(Trial(point, case))
        if is_watched and (error or needs_a_discount(names)):
            raise DiscountNeeded
        if error:
            self._count_error(error, case)
        unmet = unmet or next((each.open_premise for each in findings if each.open_premise), None)
        if unmet and not self.tally.unmet_premise:
            self.tally.unmet_premise = unmet.as_found
        inequalities = [Inequality(each, self._margin(each, point, case)) for each in met if not each.has_nan]
        worst_of_each = {each.finding.part: each for each in sorted(inequalities, key=lambda each: each.score)}
        return Trial(point, case, worst_of_each, unmet, _learner_failure(case))

    def _margin(self, finding: Finding, point: Point, case: Case) -> float:
        """A value's rounding grows with h², and a claim may multiply it by the multipliers."""
        optimum = known_optimum(case)
        rounding = 1e-14 * point.mass**2 * (1 + (optimum.multipliers.sum() if optimum else 0))
        least = _MARGIN if self._scope.has_runs else _EXACT_MARGIN + rounding
        usual = replace(finding, tolerance=None).allowance if finding.tolerance else finding.allowance
        return max(least, 1000 * usual) + (finding.tolerance or 0)

    def _count_error(self, error: InputError, case: Case) -> None:
        if isinstance(error, LearnerError) and _learner_failure(case):
            return
        tally = self.tally
        tally.errors += 1
        tally.first_error = tally.first_error or str(error)
        if isinstance(error, ClaimError) and not tally.claim_error:
            tally.claim_error = f"{error} The model had {case.model!r}."

    def confirmed(self, trial: Trial) -> Example | None:
        """In exact arithmetic and, if the claim allows a risk, over enough draws to rule chance out."""
        claim = self._scope.claim
        choices = trial.case.choices
        case = Case(trial.case.model, trial.case.algorithm, trial.case.settings, chooser=replaying(choices))
        if trial.failure:
            return Example(case, choices, failure=trial.failure)
        if trial.worst is None or trial.severity <= 0:
            return None
        finding = trial.worst.finding
        seeds = range(_REPEATS if finding.risk else 1)
        cases = [case.changed(settings=replace(trial.point.settings, seed=seed), exact=True) for seed in seeds]
        try:
            cases = [as_prescribed(each, claim) for each in cases]
            with np.errstate(all="ignore"):
                rows = combine([rows_of(claim, each) for each in cases])
        except InputError as error:
            self._count_error(error, case)
            return None
        for row in rows:
            if row.verdict == "violated" and (row.part, row.model) == (finding.part, finding.model):
                assert row.bound is not None
                if abs(row.worse_end - row.bound) > (_EXACT_MARGIN if row.exact else _MARGIN):
                    return Example(cases[0], choices, row.ratio, row, len(cases))
        return None


def _learner_failure(case: Case) -> str:
    """How it crashed or gave NaN. No learner is blamed on a model that has no solution."""
    if not isinstance(case.run_error, LearnerError):
        return ""
    try:
        return str(case.run_error) if isinstance(case.answer, Optimum) else ""
    except UndecidedError:
        return ""
