"""A claim: where it is stated, what it says, what it needs of a run, and the function that measures it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias, get_args

from cmdp_lp.errors import InputError, UndecidedError, argument, shown
from cmdp_lp.inputs.validators import require_known
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.engine.run import TRACE
from primal_dual.registry import all_learners, find_learner
from primal_dual.settings import SETTINGS, Setting
from verify.claims.case import Case, NoRunError, NotRunError
from verify.claims.findings import MEASURED_ON_A_RUN, Finding, Origin, Premise, PremiseFailedError
from verify.claims.paper import QUESTIONS, Heading, Paper, Question
from verify.report.formulas import as_text

Measure: TypeAlias = Callable[[Case], Finding | Iterable[Finding]]
Conditions: TypeAlias = Callable[[Case], Iterable[Premise]]

# "estimates" is a run that asked the simulator for action values.
Need = Literal["model", "empirical-model", "iterates", "estimates"]


class ClaimError(InputError):
    """The code of a user's claim is at fault, so the claim has no verdict."""


@dataclass(frozen=True)
class SearchSpace:
    """Where `falsify` looks. Each sequence lists choices, and a positive range is searched on a log scale."""

    algorithm: Algorithm | None = "model-based"  # None leaves the choice to `falsify`
    settings: Sequence[str] = ("relaxed",)
    recipes: Sequence[str] = ("paper",)
    constraints: Sequence[int] = ()  # none leaves them to `falsify`
    horizons: Sequence[int] = ()  # none, for discounted models
    known_model: bool = True
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of parameters; ints stay whole
    fixed: Mapping[str, Any] = field(default_factory=dict)  # parameters with one value
    first: tuple[Sequence[float], Sequence[float], float] | None = None  # a bandit (r, c, b) to start from
    epsilons: tuple[float, float] = (0.05, 1.0)
    delta: float = 0.05


@dataclass(frozen=True, kw_only=True)
class Statement:
    """All that a report says of a claim. It is plain data."""

    id: str
    statement: str
    typeset: bool = False  # what stands between dollar signs in the statement is TeX
    paper: Paper | None = None
    origin: Origin = "source"
    question: Question = "other"
    variant: str = "printed"
    known_false: bool = False
    proved_for: tuple[int, ...] = ()  # numbers of constraints; the tests hold ours to what `prove` says
    needs: tuple[Need, ...] = ()  # if none is stated, a missing one makes the claim not applicable
    algorithms: tuple[str, ...] | None = None  # for a claim that belongs to these alone
    setting: str | None = None  # the only one in which it speaks
    guarantee: bool = False  # it is what the user runs the learner for, so that a miss decides the exit status
    stand_in: bool = False  # a guarantee that only extends a theorem to the policy returned in its mixture's place
    same_as: str | None = None  # the claim that it restates, beside which the terminal lists it
    own: bool = False  # it is a user's, and so comes first in every report

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.variant

    @property
    def heading(self) -> Heading:
        """Of its group in a report."""
        general = QUESTIONS[self.question]
        if not self.own:
            return general
        if self.question == "other":
            return Heading("Your claims", "")
        return Heading(f"Your claims ({self.question})", general.asks)

    @property
    def needs_a_run(self) -> bool:
        """As far as it declares."""
        return bool(self.algorithms or set(self.needs) - {"model"})

    @property
    def plain_statement(self) -> str:
        return as_text(self.statement) if self.typeset else self.statement


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim(Statement):
    measure: Measure
    module: str  # that declares it
    unit_scale: bool = False  # its functions are given the case in unit scale
    search: SearchSpace = field(default_factory=SearchSpace)
    conditions: Conditions | None = None  # premises of every finding, which need no run
    prescribes: Callable[[Case], Mapping[str, Any]] | None = None  # the parameters that it asks for

    __eq__ = object.__eq__  # two claims that read alike may measure different things
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        object.__setattr__(self, "own", not plugins.is_ours(self.module))

    @property
    def stated(self) -> Statement:
        return Statement(**{each.name: getattr(self, each.name) for each in fields(Statement)})

    def findings(self, case: Case) -> list[Finding]:
        return case.shared(self._measured)

    @property
    def is_lemma(self) -> bool:
        """It may be about values alone, which can be had exactly."""
        return self.unit_scale or not self.needs_a_run

    def seen(self, case: Case) -> Case:
        """The case as its functions are given it."""
        return case.in_unit_scale if self.unit_scale else case

    def premises(self, case: Case) -> list[Premise]:
        """Those of its `conditions`. One that cannot even be measured ends the list."""
        premises: list[Premise] = []
        try:
            premises += self._on_what_the_learner_lacks(case)
            with self._blamed(case):
                for premise in self.conditions(self.seen(case)) if self.conditions else ():
                    if not isinstance(premise, Premise):
                        raise TypeError(f"a condition must be a Premise; found {shown(premise)}")
                    premises.append(premise)
        except PremiseFailedError as error:
            premises.append(Premise(error.premise, False))
        except NotRunError:
            premises.append(MEASURED_ON_A_RUN)
        return premises

    def prescribed(self, case: Case) -> dict[str, Any]:
        with self._blamed(case):
            return dict(self.prescribes(self.seen(case))) if self.prescribes else {}

    def speaks_of(self, case: Case, provided: set[Need] | None = None) -> bool:
        """`provided` is what its run will have, if that is not to be made yet."""
        is_about = self.algorithms is None or case.algorithm_name in self.algorithms
        in_setting = self.setting in (None, case.settings.setting)
        return is_about and in_setting and set(self.needs) <= (provided or provided_by(case))

    def _on_what_the_learner_lacks(self, case: Case) -> Iterator[Premise]:
        """A run that could not take a prescribed value says nothing of the claim, unless it reports its own."""
        if not self.prescribes or (case.given_run is not None and case.given_run.algorithm == TRACE):
            return
        learner = find_learner(case.algorithm)
        for name in self.prescribed(case):
            if name not in learner.parameters:
                reported = name in case.parameters if case.planned is None else None
                yield Premise(f"{learner.name} has the parameter {name}, which the claim prescribes", reported)

    def _measured(self, case: Case) -> list[Finding]:
        with self._blamed(case):
            seen = self.seen(case)
            found = self._exactly(seen) if case.exact and self.is_lemma else self._on(seen)
        if not all(isinstance(finding, Finding) for finding in found):
            wrong = found[0] if len(found) == 1 else found
            raise ClaimError(f"The claim {shown(self.id)} must give a Finding, or several; found {shown(wrong)}.")
        common = self.premises(case) if found else []
        return [replace(each, premises=[*each.premises, *common]) for each in found] if common else found

    def _on(self, case: Case) -> list[Finding]:
        """Each finding has the premises that were assumed before it."""
        assumed: list[Premise] = []
        case.reading.assumed = assumed
        findings = []
        try:
            for each in as_findings(self.measure(case)):
                has_more = assumed and isinstance(each, Finding)
                findings.append(replace(each, premises=[*assumed, *each.premises]) if has_more else each)
        except PremiseFailedError as error:
            if not (findings and error.missed):  # a later assumption takes nothing from an earlier finding
                raise
        return findings

    def _exactly(self, case: Case) -> list[Finding]:
        from verify.claims.exact_case import FractionCase, RoundedCase

        try:
            return [replace(each, exact=True) for each in self._on(case.view(FractionCase, case.model))]
        except (PremiseFailedError, UndecidedError, MemoryError):
            raise
        except Exception:  # it reads the run, or calls something that takes only floats
            return self._on(case.view(RoundedCase, case.model))

    @contextlib.contextmanager
    def _blamed(self, case: Case) -> Iterator[None]:
        """A fault in a user's claim is reported as its own, with its place."""
        try:
            yield
        except (PremiseFailedError, NotRunError, UndecidedError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            if not self.own or error is case.run_error:
                raise
            raise ClaimError(f"The claim {shown(self.id)} failed: {plugins.fault(error)}") from error


def as_findings(returned: Finding | Iterable[Finding] | None) -> Iterable[Finding]:
    if returned is None:
        return []
    return returned if isinstance(returned, Iterable) else [returned]


def provided_by(case: Case) -> set[Need]:
    """What its run has. If the learner could not run, what a run would have had."""
    try:
        run = case.run
    except (NoRunError, NotRunError):
        return expected_of(find_learner(case.algorithm))
    present: dict[Need, bool] = {
        "model": True,
        "empirical-model": run.empirical_model is not None,
        "iterates": run.iterates is not None,
        "estimates": run.recording.fit is not None,
    }
    return {need for need, there in present.items() if there}


def expected_of(learner: Learner) -> set[Need]:
    if not learner.iterates:
        return {"model", "empirical-model"}
    return {"model", "iterates", "estimates"} if learner.asks_for_action_values else {"model", "iterates"}


def misfit(stated: Statement, algorithm: str, provided: set[Need]) -> InputError:
    """The error for asking about a learner of which the claim does not speak."""
    opening = f"{stated.id} is not about {algorithm}"
    if stated.algorithms and algorithm not in stated.algorithms:
        return InputError(f"{opening}: give {argument('algorithm', stated.algorithms[0])}.")
    lacking = " and ".join(need for need in stated.needs if need not in provided)
    fitting = [name for name, other in all_learners().items() if set(stated.needs) <= expected_of(other)]
    others = [name for name in fitting if name != algorithm]
    advice = f": give {argument('algorithm', others[0])}" if others else ""
    return InputError(f"{opening}, whose run has no {lacking}{advice}.")


def claim(
    name: str,
    statement: str,
    *,
    unit_scale: bool = False,
    needs: Sequence[Need] = (),
    algorithms: Sequence[Algorithm] | Algorithm | None = None,
    guarantee: bool = False,
    conditions: Conditions | None = None,
    prescribes: Callable[[Case], Mapping[str, object]] | None = None,
    paper: Paper | str | None = None,
    question: Question | None = None,
    setting: Setting | None = None,
    typeset: bool | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    horizons: Sequence[int] = (),
    variant: str = "printed",
    origin: Origin | None = None,
    known_false: bool = False,
    proved_for: Sequence[int] = (),
    stand_in: bool = False,
    search: SearchSpace | None = None,
) -> Callable[[Measure], Claim]:
    """Make a claim of a function that takes a Case and gives a Finding, or several, or none.

    With `unit_scale` it sees the whole case as the papers do: maximised, with signals in [0, 1] and limits as ≥.
    It applies to any run that has what it `needs`, or only to those of `algorithms`. The learner takes the
    parameters that it `prescribes`, unless the user sets them. `falsify` draws parameters from its `ranges`, and
    models with one of its `horizons`.

    >>> @verify.claim("mine/positive", "The optimum is 0 or more.")
    ... def positive(case):
    ...     return verify.Finding(case.optimum.value, ">=", 0)
    >>> verify.verify(cmdp_lp.load("example:rover"), "plug-in", claims=[positive]).outcome
    'yes'
    """
    if not isinstance(name, str) or not isinstance(statement, str):
        raise InputError('Write @verify.claim("ID", "The statement."), with both as text.')
    needed = tuple(_listed(needs))
    require_known(needed, get_args(Need), "need")
    require_known([setting or "relaxed"], SETTINGS, "setting")
    require_known([question or "other"], QUESTIONS, "question")
    require_known([origin or "source"], get_args(Origin), "origin")
    owners = _listed(algorithms or [])
    names = tuple(each if isinstance(each, str) else find_learner(each).name for each in owners)
    own_search = SearchSpace(
        algorithm=owners[0] if owners else None,
        settings=(setting or "relaxed",),
        horizons=tuple(horizons),
        known_model=False,
        ranges=dict(ranges or {}),
    )

    def decorate(measure: Measure) -> Claim:
        module = plugins.module_of(measure)
        ours = plugins.is_ours(module)
        made = Claim(
            id=name,
            statement=statement,
            typeset=ours if typeset is None else typeset,
            paper=Paper(paper) if isinstance(paper, str) else paper,
            origin=origin or ("ours" if ours and variant == "corrected" else "source"),
            question=question or ("guarantee" if guarantee else "other"),
            variant=variant,
            known_false=known_false,
            proved_for=tuple(proved_for),
            needs=needed,
            algorithms=names or None,
            setting=setting,
            guarantee=guarantee,
            stand_in=stand_in,
            measure=measure,
            module=module,
            unit_scale=unit_scale,
            search=search or own_search,
            conditions=conditions,
            prescribes=prescribes,
        )
        return register(made)

    return decorate


def _listed(one_or_many: Any) -> list[Any]:
    return [one_or_many] if isinstance(one_or_many, str) or callable(one_or_many) else list(one_or_many)


def register(made: Claim) -> Claim:
    name = made.id if made.variant == "printed" else f"{made.id}, {made.variant}"
    plugins.declare(plugins.Declared("claim", name, made, made.module))
    return made
