"""Which method is tried, and when. The first whose answer is certified settles the question.

1. exact arithmetic, for a small model with a loop that cancels; the interior-point method alone, for a loop that
   gains; or else a method that was asked for;
2. over a long horizon, the decomposition step by step; the rest only if one table would be small;
3. if none was asked for, `FIRST`: on what prohibitions leave of the problem, and then on the whole;
4. exact arithmetic, if it is affordable;
5. whatever of `FIRST` has not been tried, and then `LAST`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from cmdp_lp.errors import InputError, UndecidedError, argument
from cmdp_lp.forms.form import Form
from cmdp_lp.forms.looping import GainingLoopError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.progress import Deadline
from cmdp_lp.results import MethodName
from cmdp_lp.solvers.candidate import Method
from cmdp_lp.solvers.methods import GainingMethods, Methods, TableMethods, methods_for
from cmdp_lp.solvers.prohibitions import Restricted

_TABLE_NONZEROS = 2_000_000  # up to which a long horizon is unrolled unasked
_LP_NONZEROS = 100_000  # up to which HiGHS is a last resort
_LP_DURATION = 5e5  # steps, from which it is rounding that defeats the certificate, whatever the method
_FEW_LIMITS = 8  # with more, the fractions in the master LP grow so long that fewer states are affordable


@dataclass(frozen=True)
class Rule:
    name: MethodName
    applies: Callable[[TableMethods], bool]


def _suits_highs(methods: TableMethods) -> bool:
    return methods.problem.kernel.nnz <= _LP_NONZEROS and methods.problem.duration < _LP_DURATION


FIRST = (
    Rule("simplex", lambda methods: methods.is_tiny),
    Rule("iteration", lambda methods: methods.suits_iteration),
    Rule("decomposition", lambda methods: not methods.suits_interior),  # if slow, it gives way
    Rule("interior", lambda methods: methods.suits_interior),
    Rule("decomposition", lambda methods: methods.suits_interior),
)
LAST = (
    Rule("interior", lambda methods: not methods.suits_interior and methods.interior.is_affordable()),
    Rule("lp", _suits_highs),
)


@dataclass(frozen=True)
class Rung:
    name: MethodName
    method: Method
    methods: Methods  # the others for the same form


class Rungs:
    """Iterating gives what to try, in order. None stands for exact arithmetic, which settles the question."""

    def __init__(self, model: CMDP, form: Form, asked: MethodName, deadline: Deadline) -> None:
        self._model = model
        self._form = form
        self._asked = asked
        self._deadline = deadline

    @cached_property
    def _own(self) -> Methods:
        return Methods(self._form, self._deadline)

    @cached_property
    def _table(self) -> TableMethods:
        try:
            methods = methods_for(self._form.tabulated(), self._deadline, self._asked)
        except GainingLoopError as refusal:
            if refusal.form is None or self._asked not in ("auto", "interior"):
                raise
            return GainingMethods(refusal.form, self._deadline)
        if self._form.needs_exact:
            from cmdp_lp.solvers.reshaping import ReshapedBounds

            methods.bounds = ReshapedBounds(self._model, methods.form)
        return methods

    def __iter__(self) -> Iterator[Rung | None]:
        form = self._form
        asked = self._asked
        if asked == "exact" or (form.needs_exact and exact_suits(form, AFFORDABLE)):
            yield None
        if not form.is_one_table and asked in ("auto", "decomposition"):
            yield Rung("decomposition", self._own.decomposition, self._own)
            if not can_tabulate(form):
                return
        table = self._table
        if not table.has_mixtures:
            yield Rung("interior", table.interior, table)
            form.planning()  # it refuses, and names the loop
        yield from _first(table) if asked == "auto" else [_asked_for(asked, table)]
        if exact_suits(form, AFFORDABLE):
            yield None
        untried = LAST if asked == "auto" else FIRST + LAST
        yield from _applying([rule for rule in untried if rule.name != asked], table)
        if form.needs_exact:
            _require_exact_suits(form)
            yield None


def _applying(rules: Iterable[Rule], methods: TableMethods) -> Iterator[Rung]:
    """Each rule is asked only when those before it have failed."""
    for rule in rules:
        if rule.applies(methods):
            yield Rung(rule.name, methods.named(rule.name), methods)


def _first(methods: TableMethods) -> Iterator[Rung]:
    if not methods.is_tiny and (rest := methods.without_prohibitions):
        for rung in _first(rest):
            yield Rung(rung.name, Restricted(methods.planner, rest.form.reduced(), rung.method), methods)
    yield from _applying(FIRST, methods)


def _asked_for(name: MethodName, methods: TableMethods) -> Rung:
    if cause := methods.refusal(name):
        raise InputError(f"{argument('method', name)} cannot be used: {cause}. Leave it out.")
    return Rung(name, methods.named(name), methods)


@dataclass(frozen=True)
class ExactBudget:
    connected_states: int
    nonzeros: int


AFFORDABLE = ExactBudget(250, 100_000)  # seconds of exact arithmetic, which are spent unasked
_LAST_RESORT = ExactBudget(1000, 100_000)  # up to minutes
CHEAP = ExactBudget(70, 10_000)  # a fraction of a second


def exact_suits(form: Form, budget: ExactBudget) -> bool:
    if not can_tabulate(form):
        return False
    problem = form.problem if form.every_policy_ends else form.original  # where an answer is checked
    if problem.kernel.nnz > budget.nonzeros:
        return False
    states = budget.connected_states * min(1.0, _FEW_LIMITS / max(len(problem.limits), 1)) ** 2
    return problem.size <= states or (states >= budget.connected_states / 4 and problem.largest_block() <= states)


def _require_exact_suits(form: Form) -> None:
    if not exact_suits(form, _LAST_RESORT):
        raise UndecidedError(
            "The gains and losses of a loop nearly cancel, and the model is too large to switch to exact "
            "arithmetic unasked. If they should cancel exactly, write them as fractions. "
            f"Or try {argument('exact', True)}."
        )


def exact_is_affordable(model: CMDP) -> bool:
    return exact_suits(model.posed.form, AFFORDABLE)


def can_tabulate(form: Form) -> bool:
    return form.is_one_table or form.nonzeros <= _TABLE_NONZEROS
