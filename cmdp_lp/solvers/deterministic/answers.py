"""What the search for a deterministic policy returns."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.model.notebooks import html_table
from cmdp_lp.model.policy import Mixture
from cmdp_lp.results import Certificate, ExactOptimum, Infeasible, Optimum, state_names_json, unanswered
from cmdp_lp.solvers.deterministic.incumbent import Incumbent, RestsOn, exact_values, signed_upper

_WORDS = {"certificate": "is certified", "HiGHS": "rests on HiGHS's word, and is not certified"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DeterministicOptimum(Optimum):
    """The best deterministic policy; or, with the status "feasible", the best that was found in time.

    Its values and its feasibility are certified. The multipliers, `method` and `slater` are those of the
    `unrestricted` optimum, and the certificate's gap is measured from it.
    """

    unrestricted: Optimum
    best_possible: float  # no deterministic policy that meets the limits does better
    rests_on: RestsOn  # on whose word that is

    @property
    def cost(self) -> float:
        """What is lost against the unrestricted optimum."""
        return max(self.model.objective.sign * (self.unrestricted.value - self.value), 0.0)

    @cached_property
    def mixture(self) -> Mixture:
        return self.policy.as_mixture()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        claim = "no deterministic policy does better"
        if self.status != "optimal":
            outwards = 5e-7 * abs(self.best_possible) * self.model.objective.sign  # half a last digit, or more
            claim += f" than {self.best_possible + outwards:.7g}"
        word = _WORDS[self.rests_on]
        if self.certificate.feasibility_proved:
            return (f"The policy's values and its feasibility are certified. That {claim} {word}.",)
        missed = f"the limits are met to {self.certificate.violation:.1e}"
        return (f"The policy's values are certified, and {missed}. That {claim} {word}.",)

    def to_json(self, exact: bool = False, ranges: bool = False) -> JsonObject:
        search = {"cost": self.cost, "best_possible": self.best_possible, "rests_on": self.rests_on}
        return super().to_json(exact, ranges) | {"deterministic": {"optimum": self.unrestricted.value, **search}}

    def _repr_html_(self) -> str:
        rows = [
            ("status", self.status),
            ("with randomising", self.unrestricted.value),
            ("cost of tossing no coins", self.cost),
            *(("note", note) for note in self.notes),
        ]
        return html_table("A deterministic policy", rows, has_header=False) + self._tables_html("Its values", None)

    def __repr__(self) -> str:
        return f"DeterministicOptimum(value={self.value:.10g}, cost={self.cost:.7g}, status={self.status!r})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NoDeterministicPolicy(Infeasible):
    """Only a policy that randomises, or remembers, meets the limits."""

    unrestricted: Optimum
    rests_on: RestsOn

    @property
    def reason(self) -> str:
        return f"No deterministic policy meets every limit. That {_WORDS[self.rests_on]}."

    @property
    def shortfall(self) -> float:
        raise AttributeError  # the search does not measure one, and `__getattr__` then says so

    def to_json(self, exact: bool = False, ranges: bool = False) -> JsonObject:
        return unanswered(self.status) | {
            "slater": self.slater.value,
            "deterministic": {"optimum": self.unrestricted.value, "rests_on": self.rests_on},
            "notes": [*self.model.notes, self.reason],
            **state_names_json(self.model),
        }

    def _repr_html_(self) -> str:
        return html_table(self.reason, [("with randomising", self.unrestricted.value)], has_header=False)

    def __repr__(self) -> str:
        return f"NoDeterministicPolicy(rests_on={self.rests_on!r})"


def answer_of(optimum: Optimum, incumbent: Incumbent, is_finished: bool, exact: bool) -> DeterministicOptimum:
    model = optimum.model
    best = incumbent.best
    assert best is not None
    sign = model.objective.sign
    value, error = float(best.values.totals[0]), float(best.values.errors[0])
    lower, upper = sorted([sign * (value - error) + 0.0, sign * max(incumbent.upper, value + error) + 0.0])
    gap = signed_upper(optimum) - value + error
    totals = model.posed.signs * best.values.totals + 0.0
    exactly = None
    if exact and optimum.exact:
        fractions = [
            int(sign) * total for sign, total in zip(model.posed.signs, exact_values(model, best.policy)[1])
        ]
        rows = [[*row[:-1], Fraction(1)] for row in best.policy.rows()]
        exactly = ExactOptimum(fractions[0], optimum.exact.multipliers, tuple(fractions[1:]), rows)
    return DeterministicOptimum(
        model=model,
        value=float(totals[0]),
        multipliers=optimum.multipliers,
        constraint_values=totals[1:],
        margins=best.values.totals[1:] - model.posed.signed_limits,
        errors=best.values.errors,
        policy=best.policy,
        certificate=Certificate(gap, best.violation, lower, upper, feasibility_proved=best.violation <= 0),
        method=optimum.method,
        exact=exactly,
        unique_multipliers=optimum.unique_multipliers,
        solver=optimum.solver,
        status="optimal" if is_finished else "feasible",
        unrestricted=optimum,
        best_possible=sign * max(min(incumbent.upper, incumbent.claimed_upper), value) + 0.0,
        rests_on=incumbent.rests_on,
    )
