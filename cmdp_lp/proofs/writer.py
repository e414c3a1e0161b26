"""From a certified answer to a proof that check_proof.py has accepted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from cmdp_lp.errors import UndecidedError, argument
from cmdp_lp.inputs.files import JsonObject, json_text
from cmdp_lp.inputs.numerals import exact as as_fraction
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.proofs import PROOF_FILES
from cmdp_lp.proofs import check_proof as checker
from cmdp_lp.proofs.model_file import ModelFile
from cmdp_lp.proofs.policies import Blend, Bounded, Policies
from cmdp_lp.proofs.tables import Tables, text_of
from cmdp_lp.proofs.witnesses import witness
from cmdp_lp.results import Infeasible, Optimum, Slater
from cmdp_lp.solvers.ladder import solve
from cmdp_lp.solvers.rules import exact_is_affordable

_FAILURES = UndecidedError, ValueError, ArithmeticError, LookupError  # the checker refuses with ValueError
_SMALL = 50_000  # transitions
_POLICY_OVERHEAD = 300  # the transitions that cost as much as a policy on the smallest model
_WIDTH = 1e-9  # relative; a wider interval is tried again in exact arithmetic
_FEW_NODES = 100  # up to which an answer in fractions gets a proof in fractions, which are long
_SHORT = 2**128  # a bound with a smaller denominator is not rounded
_ROOM = 1e-7  # relative: by this the limits are tightened, to find a policy that has room under each


@dataclass(frozen=True)
class Proof:
    """`lower` and `upper` bound the optimum, and are None if the model is infeasible."""

    status: str
    lower: Fraction | None
    upper: Fraction | None
    statement: str  # what was proved, in the checker's words
    files: Mapping[str, str]  # the text of each

    def __repr__(self) -> str:
        return self.statement


def is_small(answer: Optimum | Infeasible, given: Mixture | None) -> bool:
    """Whether a proof takes a few seconds at most."""
    policies = 0 if given is None else len(given)
    return (answer.model.posed.form.nonzeros + _POLICY_OVERHEAD) * (1 + policies / 4) <= _SMALL


def proof_of(answer: Optimum | Infeasible, given: Mixture | None = None) -> Proof:
    """With the gap and the violation of a `given` policy. Raises UndecidedError if no proof can be made."""
    try:
        if answer.model.posed.form.nonzeros > checker.MOST_TRANSITIONS:
            raise UndecidedError(f"the checker takes at most {checker.MOST_TRANSITIONS:,} transitions in all")
        with np.errstate(all="ignore"):  # whatever goes wrong, the checker will say so
            return _proof_of(answer, given)
    except _FAILURES as error:
        raise UndecidedError(f"No proof could be made: {str(error).rstrip('.')}.") from error


def _proof_of(answer: Optimum | Infeasible, given: Mixture | None) -> Proof:
    model_file = ModelFile(answer.model)
    model_text = json_text(model_file.document)
    model = checker.Model(checker.parse(model_text.encode()))
    proof, statement = _Writer(answer, model, given).best()
    notes = [*model_file.notes]
    if isinstance(answer, Optimum) and answer.bound:
        notes.insert(0, f"The bound {answer.bound} is on every policy. This model asks for the worst one.")
    about = [
        statement,
        "To check it:  python -I -S check_proof.py model.json proof.json",
        "What stays trusted: that model.json is your model. It differs from your source as follows.",
        "\n".join(f"- {note}" for note in notes),
    ]
    program = files(__package__).joinpath("check_proof.py").read_text("utf-8")
    texts = dict(zip(PROOF_FILES, [model_text, json_text(proof), program, "\n\n".join(about) + "\n"]))
    lower, upper = (proof[key] and checker.number(proof[key]) for key in ("lower", "upper"))
    return Proof(proof["status"], lower, upper, statement, texts)


class _Accepted(NamedTuple):
    proof: JsonObject
    statement: str


class _Writer:
    def __init__(self, answer: Optimum | Infeasible, model: checker.Model, given: Mixture | None) -> None:
        self._answer = answer
        self._whole = checker.Process(model, model.graph)
        self._tables = Tables(self._whole)
        self._policies = Policies(answer.model, model)
        self._given = None if given is None else self._given_blend(given)

    def _given_blend(self, given: Mixture) -> Blend:
        try:
            return self._policies.blend(given, exact=False, from_above=True)
        except _FAILURES:
            if not exact_is_affordable(self._answer.model):
                raise
            return self._policies.blend(given, exact=True, from_above=True)

    def best(self) -> _Accepted:
        """In floating point if that gives close bounds, since its numbers are short."""
        answer = self._answer
        is_exact = isinstance(answer, Optimum) and answer.exact is not None
        if is_exact and len(self._whole.nodes) <= _FEW_NODES:
            with suppress(*_FAILURES):
                return self._proof(answer, exact=True)
        if not is_exact and not exact_is_affordable(answer.model):
            return self._proof(answer, exact=False)
        rough = None
        with suppress(*_FAILURES):
            rough = self._proof(answer, exact=False)
            lower, upper = rough.proof["lower"], rough.proof["upper"]
            if lower is None or _is_close(Fraction(lower), Fraction(upper)):
                return rough
        try:
            return self._proof(answer if is_exact else solve(answer.model, exact=True), exact=True)
        except _FAILURES:
            if rough is None:
                raise
            return rough

    def _proof(self, answer: Optimum | Infeasible, exact: bool) -> _Accepted:
        policies = self._policies
        slater = _slater_of(answer)
        roomy = [policies.blend(slater.policy.as_mixture(), exact)] if slater and slater.policy else []
        numbers: dict[Bounded, int] = {}  # of the policies that the proof lists

        def rows_of(blend: Blend) -> list[list[int | str]]:
            return [[numbers.setdefault(each, len(numbers)), text_of(weight)] for each, weight in blend.items()]

        parts: JsonObject = {}
        if isinstance(answer, Optimum):
            best = self._feasible(answer, roomy, exact)
            multipliers = answer.exact.multipliers if exact and answer.exact else _fractions(answer.multipliers)
            parts["optimum"] = self._dual(1, multipliers, exact) | {"mixture": rows_of(best)}
            roomy = roomy and [*roomy, best]
        if slater and roomy:
            safest = max(roomy, key=lambda blend: min(policies.margins(blend)))
            parts["slater"] = self._dual(0, _fractions(slater.weights), exact) | {"mixture": rows_of(safest)}
        if self._given:
            parts["given"] = rows_of(self._given)
        parts["policies"] = [policy.document for policy in numbers]
        status = "optimal" if "optimum" in parts else "infeasible"
        proof = {"format": "cmdp-proof/1", "status": status, "lower": None, "upper": None, "claims": None, **parts}
        found = checker.derived(self._whole, proof)
        claims = {key: _outwards(ends) for key, ends in found.items()}
        proof["lower"], proof["upper"] = claims.pop("optimum", (None, None))
        proof["claims"] = claims
        return _Accepted(proof, checker.statement(self._whole.model, proof, found))

    def _dual(self, of_objective: int, multipliers: Sequence[Fraction], exact: bool) -> JsonObject:
        found = witness(self._tables, [Fraction(of_objective), *multipliers], exact)
        return {"multipliers": list(map(text_of, multipliers)), "witness": found}

    def _feasible(self, optimum: Optimum, roomy: Sequence[Blend], exact: bool) -> Blend:
        """Rounded, the optimum may miss a limit by a hair. A little of a policy with room mends that."""
        policies = self._policies
        if exact and optimum.exact:
            values = [optimum.exact.value, *optimum.exact.constraint_values]
            best = policies.refitted(policies.blend(optimum.mixture, exact=True), values)
        else:
            best = policies.blend(optimum.policy.as_mixture(), exact=False)
        if min(policies.margins(best), default=0) >= 0:
            return best
        mended = []
        for other in self._with_room(optimum, roomy):
            if blend := policies.mended(best, other):
                mended.append(blend)
                if _is_close(policies.low(blend)[0], policies.low(best)[0]):
                    break
        if not mended:
            raise UndecidedError(
                "the limits leave no room for rounding, and no policy was shown to meet them exactly. "
                f"Solve with {argument('exact', True)}"
            )
        return max(mended, key=lambda blend: policies.low(blend)[0])

    def _with_room(self, optimum: Optimum, roomy: Sequence[Blend]) -> Iterator[Blend]:
        """A limit such as hazard<=0 leaves the Slater policy no room under the others. Tightening those does."""
        yield from roomy
        model: CMDP = optimum.model
        room = (_ROOM * np.abs(model.posed.signed_limits) + 1e4 * optimum.errors[1:]) * (optimum.errors[1:] > 0)
        limits = [bound.exact_limit + bound.sign * by for bound, by in zip(model.constraints, _fractions(room))]
        with suppress(UndecidedError):
            if isinstance(inside := solve(model.with_limits(limits)), Optimum):
                yield self._policies.blend(inside.policy.as_mixture(), exact=False)


def _slater_of(answer: Optimum | Infeasible) -> Slater | None:
    try:
        return answer.slater
    except UndecidedError:  # the optimum stands without it
        return None


def _fractions(values: Floats) -> list[Fraction]:
    return [as_fraction(max(value, 0.0)) for value in values.tolist()]


def _is_close(one: Fraction, other: Fraction) -> bool:
    return abs(one - other) <= Fraction(_WIDTH) * abs(one)


def _outwards(ends: Sequence[Fraction]) -> list[str]:
    """Short texts for the least and the greatest."""
    texts = []
    for end, direction in ((min(ends), ROUND_FLOOR), (max(ends), ROUND_CEILING)):
        if min(ends) == max(ends) and end.denominator < _SHORT:
            texts.append(text_of(end))
        else:
            texts.append(str(Context(17, direction, Emin=-350).divide(end.numerator, end.denominator)))
    return texts
