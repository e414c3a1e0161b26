"""What `solve` found, as a document. A value shows only proved digits, and a bound is rounded outwards."""

from dataclasses import dataclass, replace
from decimal import ROUND_CEILING

from cmdp_lp import Infeasible, Mixture, Optimum
from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.model.goals import Constraint
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.results import asks_only_feasibility
from cmdp_lp.solvers.deterministic.answers import DeterministicOptimum, NoDeterministicPolicy
from verify.claims.case import optimal_value
from verify.report.document import Document, Outcome, Table
from verify.report.numbers import NOISE, Cell, Proved, cell_text, number, proved
from verify.report.result import Reported
from verify.sections.captions import titled
from verify.sections.optima import optimal_values, rounded_up, slater_cell
from verify.sections.policy_plot import policy_plot
from verify.sections.policy_table import policy_table, randomised_table

_TOLERANCE = 1e-9  # of a limit: a slack that may be 0, and is less than this, is shown as 0


@dataclass(frozen=True, eq=False, repr=False)
class Solved(Reported):
    answer: Optimum | Infeasible
    exact: bool = False
    ranges: bool = False

    def to_json(self) -> JsonObject:
        return self.answer.to_json(exact=self.exact, ranges=self.ranges)

    @property
    def outcome(self) -> Outcome:
        if self.answer.status == "feasible":
            return "undecided"
        return "yes" if self.answer.status == "optimal" else "no"

    def _document(self) -> Document:
        answer = self.answer
        model = answer.model
        facts = {"model": repr(model)}
        if model.constraints:
            slater = slater_cell(answer)
            exact = f" = {cell_text(answer.slater.exact)}" if self.exact and slater != "undecided" else ""
            facts["Slater constant ζ*"] = cell_text(slater, 10) + exact
        blank = Document(titled("solve", model), "", self.outcome, [], facts, model.notes, [model])
        if isinstance(answer, DeterministicOptimum):
            return self._deterministic(answer, blank)
        if isinstance(answer, NoDeterministicPolicy):
            optimum = proved(optimal_value(answer.unrestricted), 10, NOISE)
            return replace(blank, verdict=f"{answer.reason} A policy that may randomise attains V* = {optimum}.")
        return _infeasible(answer, blank) if isinstance(answer, Infeasible) else self._optimal(answer, blank)

    def _to_prove(self) -> tuple[Optimum | Infeasible, Mixture | None]:
        """The model's true optimum, and a policy whose gap and violation a proof should bound as well."""
        answer = self.answer
        if isinstance(answer, DeterministicOptimum):
            return answer.unrestricted, answer.mixture
        return answer.unrestricted if isinstance(answer, NoDeterministicPolicy) else answer, None

    def _illustrated(self) -> Document:
        document = self._document()
        if document.policy is None:
            return document
        *others, policy = document.sections
        return replace(document, sections=[*others, *policy_plot(self.answer.model, document.policy), policy])

    def _summary(self) -> Document:
        """A policy that is shown whole needs no extract."""
        document = self._document()
        tables = {table.name: table for table in document.sections if isinstance(table, Table)}
        if "randomised" in tables and len(tables["policy"].rows) <= (tables["policy"].terminal_rows or 0):
            del tables["randomised"]
        return replace(document, sections=list(tables.values()))

    def _optimal(self, optimum: Optimum, blank: Document) -> Document:
        certificate = optimum.certificate
        components = optimum.solver.mixture_size()
        facts = {
            **blank.facts,
            "method": optimum.method,
            "certificate": f"gap ≤ {_at_most(certificate.gap)}, violation ≤ {_at_most(certificate.violation)}",
            "as a mixture": counted(components, "deterministic policy", "deterministic policies"),
        }
        if self.exact and optimum.exact:
            facts["exact V*"] = cell_text(optimum.exact.value)
        randomised = randomised_table(optimum.model, optimum.policy)
        if randomised and components == 1:  # with a loop that gains, no deterministic policies add up to it
            del facts["as a mixture"]
        title = "The worst policy" if optimum.bound else "The optimal policy"
        sections = [*self._constraints(optimum), *randomised, policy_table(optimum, self.exact, title)]
        if optimum.bound:
            facts["V*"] = proved(optimal_value(optimum), 10, NOISE)
        verdict = _of_every_policy(optimum, optimum.bound) if optimum.bound else _of_the_optimum(optimum)
        notes = [*blank.notes, *optimum.notes]
        return replace(blank, verdict=verdict, sections=sections, facts=facts, notes=notes, policy=optimum.policy)

    def _deterministic(self, found: DeterministicOptimum, blank: Document) -> Document:
        attained = Interval.around(found.value, found.errors[0])
        optimum = optimal_value(found.unrestricted)
        cost = proved((optimum - attained) * found.model.objective.sign, 7, NOISE) if found.cost else "0"
        heading = "The best deterministic policy"
        if found.status != "optimal":
            heading = "The time limit ran out. The best deterministic policy so far"
        verdict = (
            f"{heading} has the value {proved(attained, 10, NOISE)}. "
            f"That costs {cost} against the optimum, V* = {proved(optimum, 10, NOISE)}."
        )
        facts = {**blank.facts, "certificate": f"violation ≤ {_at_most(found.certificate.violation)}"}
        if self.exact and found.exact:
            facts["exact value"] = cell_text(found.exact.value)
        sections = [*self._constraints(found), policy_table(found, self.exact, "The policy")]
        notes = [*blank.notes, *found.notes]
        return replace(blank, verdict=verdict, sections=sections, facts=facts, notes=notes, policy=found.policy)

    def _constraints(self, optimum: Optimum) -> list[Table]:
        limits = optimum.model.constraints
        if not limits:
            return []
        values = optimal_values(optimum)[1:]
        slacks = [(value.bounds - limit.limit) * limit.sign for value, limit in zip(values, limits)]
        if optimum.exact:
            exact = zip(optimum.exact.constraint_values, limits)
            slacks = [Interval.of((value - limit.exact_limit) * limit.sign) for value, limit in exact]
        columns: dict[str, list[Cell]] = {
            "constraint": [str(limit) for limit in limits],
            "value": list(values),
            "slack": [_slack_cell(slack, limit.limit) for slack, limit in zip(slacks, limits)],
        }
        note = ""
        if not isinstance(optimum, DeterministicOptimum):  # which has no prices
            note = "A price is the rate at which the objective gains as the limit is eased."
            columns["price λ*"] = optimum.multipliers.tolist()
            if self.exact and optimum.exact:
                columns["exact λ*"] = list(optimum.exact.multipliers)
            if self.ranges:
                columns["range of λ*"] = [Interval(*ends) for ends in optimum.multiplier_ranges]
        return [Table("constraints", "Constraints", list(columns), list(zip(*columns.values())), note, 8)]


def _at_most(bound: float) -> str:
    return number(bound, 2, ROUND_CEILING)


def _of_the_optimum(optimum: Optimum) -> str:
    value = proved(optimal_value(optimum), 10, NOISE)
    verdict = f"Optimal, and certified: V* = {value}."
    if not optimum.certificate.feasibility_proved:
        violation = _at_most(optimum.certificate.violation)
        verdict = f"Optimal within tolerance: V* = {value}, and a limit may be missed by up to {violation}."
    if asks_only_feasibility(optimum.model):
        verdict += " The objective is 0 everywhere, so the finding is that the limits can be met."
    return verdict


def _of_every_policy(worst: Optimum, bound: Constraint) -> str:
    text = "".join(str(bound).rsplit("=", 1)) if bound.on_every_policy == "strictly" else str(bound)
    if worst.status == "false":
        return f"False: not every policy has {text}. The one in this report does not."
    return f"True, and certified: every policy has {text}."


def _slack_cell(slack: Interval, limit: float) -> Proved:
    """A limit that binds has a slack of 0, which the policy's rounded probabilities leave only nearly so."""
    negligible = _TOLERANCE * abs(limit) or NOISE
    is_binding = slack.low <= 1e-3 * negligible and abs(slack).high <= negligible
    return Proved.of(Interval.of(0.0) if is_binding else slack)


def _infeasible(answer: Infeasible, blank: Document) -> Document:
    limits = answer.model.constraints
    eased = [
        Proved.of(Interval.of(-limit.sign * float(rounded_up(-limit.sign * value, 10))), value=value)
        for limit, value in zip(limits, answer.feasible_limits)
    ]
    rows = list(zip(map(str, limits), answer.weights.tolist(), eased))
    most = rounded_up(answer.slater.upper, 7).replace("-", "−", 1)
    note = f"Under these weights, the margins of every {answer.covered} sum to {most} or less."
    heading = "No finite optimum" if answer.among_finite else "Infeasible"
    reason = answer.reason[0].lower() + answer.reason[1:]
    easing = rounded_up(answer.shortfall, 7)
    verdict = f"{heading}: {reason} Easing them all by {easing} is just enough."
    table = Table("constraints", "The proof", ["constraint", "weight", "feasible limit"], rows, note, 10)
    return replace(blank, verdict=verdict, sections=[table])
