"""Put the fixed suite to a solver, then random models, and shrink whatever it gets wrong."""

import contextlib
import itertools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cmdp_lp import CMDP, Infeasible, Optimum, UndecidedError
from cmdp_lp.progress import Listener, OutOfTimeError, Progress
from verify.commands.exam.drawing import draw_question, inner_limits
from verify.commands.exam.examinees import Call, Examinee, RefusalError
from verify.commands.exam.fairness import is_fair
from verify.commands.exam.oracle import Fault, Oracle, Symptom
from verify.commands.exam.questions import Kind, Question
from verify.commands.exam.suite import suite
from verify.commands.exam.traits import Trait, shared_trait, traits_of
from verify.search.instance import Space
from verify.search.shrinking import ROUNDER, SMALLER, fewer_actions, fewer_states, shorter, shrink

RISK = 1e-3  # that a random solver which keeps its promise fails the exam

_USUAL = Space(states=(1, 10), actions=(2, 6), constraints=(1, 8), discount=(0.0, 0.999))
_RARER = {  # each with the share of the models that it gives
    replace(_USUAL, states=(10, 50), actions=(2, 3), constraints=(1, 2), discount=(0.95, 0.999)): 0.1,
    replace(_USUAL, states=(50, 150), actions=(2, 3), constraints=(1, 2), discount=(0.99, 0.999)): 0.01,
    replace(_USUAL, actions=(1, 20), constraints=(0, 20)): 0.1,
    replace(_USUAL, constraints=(0, 2), discount=(0.99, 0.9999)): 0.1,
}
_FOR_LEARNERS = Space(states=(1, 6), actions=(2, 4), constraints=(1, 4), discount=(0.0, 0.9))
_LEAST = Space(actions=(1, 1), constraints=(0, 0), discount=(0.0, 0.9999), horizons=range(1, 10))
_PATIENCE = 10.0  # seconds
_SLOWDOWN = 30  # a call that takes this many times the usual has hung
_GRACE = 5.0  # seconds past the time limit, in which to shrink
_AFTER_A_FAILURE = 150  # more models, which may show other faults, or the same on a smaller model
_CLEAR = 100  # allowances: shrinking does not make an error smaller than this


@dataclass(frozen=True)
class Terms:
    """What the solver is held to, and on which models."""

    kinds: Sequence[Kind]
    epsilon: float | None
    delta: float | None  # the chance with which a random solver may miss on a model
    strict: bool
    needs_horizon: bool
    call_limit: float | None


@dataclass(frozen=True, eq=False)
class Failure:
    """`answer` is the right one for `model`."""

    model: CMDP
    symptom: Symptom
    reason: str
    answer: Optimum | Infeasible
    seed: int  # from which a learner's runs on this model began
    severity: float  # the error, in allowances
    trait: str = ""  # what the models that fail in this way share


@dataclass(frozen=True, eq=False)
class _Found:
    question: Question
    failure: Failure


@dataclass
class Tally:
    tried: int = 0  # apart from the steps of shrinking, and from those that were refused
    fixed: int = 0  # those of the suite
    most: tuple[int, ...] = (0, 0, 0)  # states, actions and limits
    highest_discount: float = 0.0
    unfair: int = 0  # models that the solver got wrong, and that floating point need not get right
    refusals: list[str] = field(default_factory=list)

    def add(self, model: CMDP) -> None:
        self.tried += 1
        self.most = tuple(map(max, self.most, map(len, [model.states, model.actions, model.constraints])))
        self.highest_discount = max(self.highest_discount, model.discount)


class Examiner:
    def __init__(self, examinee: Examinee, terms: Terms, seed: int, progress: Listener) -> None:
        self._examinee = examinee
        self._terms = terms
        self._rng = np.random.default_rng(seed)
        self._progress = progress
        self._seeds = itertools.count(seed)
        self._tests = 0  # of a random solver, so far
        self._durations: list[float] = []
        self._deadline = math.inf
        self._found: dict[Symptom, _Found] = {}
        self._traits: dict[Symptom | None, list[list[Trait]]] = defaultdict(list)  # under None, those that passed
        self.tally = Tally()

    def replay(self, models: Sequence[CMDP]) -> list[Failure]:
        for model in models:
            self.tally.add(model)
        failures = (self._confirmed_failure(self._oracle(model), math.inf) for model in models)
        return list(filter(None, failures))

    def search(self, seconds: float, most_models: float) -> list[Failure]:
        """One failure for each symptom that is seen, the smallest first."""
        end = time.monotonic() + seconds
        self._deadline = end + _GRACE
        for drawn, (question, is_fixed) in enumerate(self._questions(halfway=end - seconds / 2)):
            left = end - time.monotonic()
            if (left <= 0 and drawn) or drawn >= most_models or "hang" in self._found:
                break
            self._progress(Progress("examining", 1 - left / seconds, f"{self.tally.tried:,} models"))
            if found := self._first_try(question, is_fixed):
                most_models = min(most_models, drawn + _AFTER_A_FAILURE)
                known = self._found.get(found.failure.symptom)
                if known is None or question.size < known.question.size:
                    self._found[found.failure.symptom] = self._shrunk(found, sizes_only=True)
        smallest = sorted(self._found.values(), key=lambda each: each.question.size)
        failures = [(each if "hang" in self._found else self._shrunk(each)).failure for each in smallest]
        passing = self._traits[None]
        return [replace(each, trait=shared_trait(self._traits[each.symptom], passing)) for each in failures]

    def _questions(self, halfway: float) -> Iterator[tuple[Question, bool]]:
        """With whether each is from the suite. A slow solver meets random models too, from halfway on."""
        for problem in suite(awkward=self._terms.epsilon is None):
            question = Question.of(problem.model)
            yield question.lasting(1.0, 3) if self._terms.needs_horizon else question, True
            if time.monotonic() > halfway:
                yield self._drawn(), False
        while True:
            yield self._drawn(), False

    def _drawn(self) -> Question:
        terms = self._terms
        rng = self._rng
        space = _FOR_LEARNERS
        if terms.epsilon is None:
            space = [*_RARER, _USUAL][rng.choice(len(_RARER) + 1, p=[*_RARER.values(), 1 - sum(_RARER.values())])]
        if self._found and rng.random() < 0.7:
            known = list(self._found.values())[rng.integers(len(self._found))].question
            states = max(known.states - 1, 1)
            space = replace(space, states=(max(states // 2, 1), states), actions=(2, max(known.actions, 2)))
        if terms.needs_horizon:
            space = replace(space, discount=None, horizons=(1, 2, 3, 5))
        question = draw_question(space, terms.kinds, terms.epsilon is not None, rng)
        return replace(question, limits=question.limits - (terms.epsilon or 0.0))

    def _first_try(self, question: Question, is_fixed: bool) -> _Found | None:
        try:
            oracle = self._oracle(question.model())
            if not self._is_wanted(oracle):
                return None
            failure = self._confirmed_failure(oracle, self._deadline)
            is_excused = failure is not None and not is_fair(question, oracle, needs_room=not is_fixed)
        except RefusalError as refusal:
            self.tally.refusals.append(str(refusal))
            return None
        except (UndecidedError, OutOfTimeError):
            return None
        self.tally.add(oracle.model)
        self.tally.fixed += is_fixed
        if is_excused:
            self.tally.unfair += 1
            return None
        self._traits[failure.symptom if failure else None].append(traits_of(question, oracle.answer))
        return _Found(question, failure) if failure else None

    def _oracle(self, model: CMDP) -> Oracle:
        return Oracle(model, self._terms.epsilon, self._terms.strict)

    def _is_wanted(self, oracle: Oracle) -> bool:
        return isinstance(oracle.answer, Optimum) or "infeasible" in self._terms.kinds

    def _failure(self, oracle: Oracle, deadline: float, hurry: bool = False) -> Failure | None:
        """Of one run. In a `hurry`, a hang is only suspected."""
        usual = statistics.median(self._durations[-9:] or [0])
        patience = self._terms.call_limit or max(_PATIENCE, _SLOWDOWN * usual)
        if hurry and self._durations:
            patience = min(patience, 0.1 + 3 * usual)
        seed = next(self._seeds)
        began = time.monotonic()
        answer = self._examinee(Call(oracle.model, seed, patience, deadline))
        if not isinstance(answer, Fault):
            self._durations.append(time.monotonic() - began)
        fault = answer if isinstance(answer, Fault) else oracle.fault(answer)
        if fault is None:
            return None
        return Failure(oracle.model, fault.symptom, fault.reason, oracle.answer, seed, fault.severity)

    def _confirmed_failure(self, oracle: Oracle, deadline: float) -> Failure | None:
        """A random solver is run until its misses are too many for a chance of δ, or no longer suspicious.

        If it misses with a chance of at most δ, the likelihood ratio of √δ to δ is a supermartingale, and so
        ever reaches 1/α with a chance of at most α (Ville). Test k has α = RISK/(k(k + 1)), and these sum to RISK.
        """
        delta = self._terms.delta
        failure = self._failure(oracle, deadline)
        self._tests += 1
        if failure is None or delta is None or failure.symptom in ("crash", "hang", "policy"):
            return failure
        threshold = self._tests * (self._tests + 1) / RISK
        suspected = math.sqrt(delta)
        misses = runs = 1
        while (ratio := (suspected / delta) ** misses * ((1 - suspected) / (1 - delta)) ** (runs - misses)) > 1:
            if ratio >= threshold:
                evidence = f"It missed in {misses} of {runs} runs, where δ = {delta:g} is allowed."
                return replace(failure, reason=f"{failure.reason} {evidence}")
            if time.monotonic() > deadline:
                raise OutOfTimeError
            misses += self._failure(oracle, deadline) is not None
            runs += 1
        return None

    def _shrunk(self, found: _Found, sizes_only: bool = False) -> _Found:
        """Each step rests on little evidence, so the last model is tried again in full."""
        symptom = found.failure.symptom
        least = min(found.failure.severity, _CLEAR)
        deadline = min(self._deadline, time.monotonic() + _GRACE) if symptom == "hang" else self._deadline

        def still_fails(question: Question) -> bool:
            self._progress(Progress("shrinking a failure"))
            with contextlib.suppress(RefusalError, UndecidedError, OutOfTimeError):
                oracle = self._oracle(question.model())
                runs = range(1 if self._terms.delta is None else 3)
                failures = (self._failure(oracle, self._deadline, hurry=symptom == "hang") for _ in runs)
                are_alike = (each and each.symptom == symptom and each.severity >= least for each in failures)
                if self._is_wanted(oracle) and all(are_alike) and is_fair(question, oracle, needs_room=True):
                    self._traits[symptom].append(traits_of(question, oracle.answer))
                    return True
            return False

        simplifiers = [*SMALLER, self._with_new_limits]
        if not sizes_only:
            simplifiers += [shorter, *ROUNDER]
        smallest = shrink(found.question, still_fails, _LEAST, simplifiers, deadline)
        if smallest is not found.question:
            with contextlib.suppress(RefusalError, OutOfTimeError):
                again = self._confirmed_failure(self._oracle(smallest.model()), self._deadline + _GRACE)
                if again and again.symptom == symptom:
                    return _Found(smallest, again)
        return found

    def _with_new_limits(self, question: Question, space: Space) -> Iterator[Question]:
        """A smaller model has other values, so the old limits may be out of reach, or slack."""
        if question.constraints and question.states <= 12:
            for smaller in [*fewer_states(question, space), *fewer_actions(question, space)]:
                yield replace(smaller, limits=inner_limits(smaller, self._rng))
