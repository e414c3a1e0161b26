"""What a saved model keeps in either format: its start, terminal payments and state variables."""

import math
from dataclasses import replace
from typing import Any, get_args

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats.documents import a_numeral, an_object
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import Numeral, Numerals
from cmdp_lp.inputs.validators import of_type, one_of
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.goals import OnEveryPolicy
from cmdp_lp.model.probabilities import require_finite
from cmdp_lp.model.valuations import Valuations


def on_every_policy(value: Any, place: str) -> OnEveryPolicy:
    choice: OnEveryPolicy = one_of(*get_args(OnEveryPolicy))(value, place)
    return choice


def by_state(document: Any, dynamics: Dynamics, place: str) -> Numerals:
    """From {state: number}. A state that is left out has 0."""
    numbers: list[Numeral] = [0.0] * len(dynamics.states)
    for name, number in an_object(document, place).items():
        if name not in dynamics.state_numbers:
            raise InputError(f"{place}: {unknown('state', name, dynamics.states)}")
        numbers[dynamics.state_numbers[name]] = a_numeral(number, f"{place}[{shown(name)}]")
    return Numerals.of(numbers)


def by_state_document(numbers: Numerals, dynamics: Dynamics) -> JsonObject:
    return {str(state): number for state, number in zip(dynamics.states, numbers.written()) if number}


def terminal_document(dynamics: Dynamics) -> JsonObject:
    return {name: by_state_document(payments, dynamics) for name, payments in dynamics.terminal.items()}


def terminal_of(document: Any, dynamics: Dynamics) -> dict[str, Numerals]:
    terminal = {}
    signals = dynamics.stages[0].signals
    for name, payments in an_object(document, "'terminal'").items():
        if name not in signals:
            raise InputError(
                f"'terminal' is written {{signal: {{state: value}}}}. {unknown('signal', name, signals)}"
            )
        terminal[name] = by_state(payments, dynamics, f"terminal[{shown(name)}]")
        require_finite(terminal[name].floats, "a payment", lambda _: "'terminal'")
    return terminal


def variables_document(dynamics: Dynamics) -> JsonObject:
    """The value of each state variable in each state."""
    if (valuations := dynamics.valuations) is None:
        return {}
    return {variable.name: valuations.column(variable).tolist() for variable in valuations.variables}


def with_variables(dynamics: Dynamics, document: Any) -> Dynamics:
    columns = an_object(document, "'variables'")
    size = len(dynamics.states)
    for name, values in columns.items():
        place = f"variables[{shown(name)}]"
        if len(of_type(values, list, place)) != size or not all(map(_is_value, values)):
            raise InputError(f"{place} must be {size:,} numbers, texts, or true and false: one for each state.")
    if not columns:
        return dynamics
    is_numbered = list(dynamics.states) == list(range(size))
    return replace(dynamics, valuations=Valuations.of(columns, gives_names=is_numbered))


def _is_value(value: Any) -> bool:
    return value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
