"""JSON as people write it, with numbers kept as typed and the checks that models and policies share."""

import json
import re
from collections.abc import Collection
from fractions import Fraction
from typing import Any

from cmdp_lp.errors import InputError, shown, within
from cmdp_lp.inputs import limits, numerals
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.validators import brief, of_type, require_known
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.names import composed

_STRING = r'"(?:[^"\\]|\\.)*+"?'  # an open one runs to the end, or each later quote would be scanned from again
_EXTRAS = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.DOTALL)


def parse_document(text: str) -> JsonObject:
    try:
        document = _parse(text)
    except json.JSONDecodeError:
        document = _parse_leniently(text)
    if not isinstance(document, dict):
        raise InputError("Expected one JSON object, in braces.")
    return document


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_number, parse_int=_integer, object_pairs_hook=_object)
    except RecursionError:
        raise InputError(f"The JSON is nested too deeply; the limit is {limits.NESTING} levels.") from None


def _parse_leniently(text: str) -> Any:
    """Comments and trailing commas mean only one thing, so they are let through. Lines keep their numbers."""
    text = _EXTRAS.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        return _parse(_TRAILING_COMMA.sub(lambda match: match[1] or " ", text))
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}.") from None


def _number(text: str) -> numerals.Numeral | str:
    try:
        return numerals.read(text)
    except InputError:
        return text  # refused later, where its place is known


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 100 else text


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    found: JsonObject = {}
    for typed, value in pairs:
        key = composed(typed)
        if key in found:
            raise InputError(f"The key {shown(key)} appears twice in one object.")
        found[key] = value
    return found


def an_object(value: Any, place: str, keys: Collection[str] | None = None) -> JsonObject:
    """With `keys`, only those may appear, and a null stands for a key that is left out."""
    entries: JsonObject = of_type(value, dict, place)
    if keys is None:
        return entries
    with within(place):
        require_known(entries, keys)
    return {key: item for key, item in entries.items() if item is not None}


def required(document: JsonObject, key: str, place: str) -> Any:
    if key not in document:
        raise InputError(f"{place} lacks the key {key!r}.")
    return document[key]


def require_format(document: JsonObject, *known: str) -> None:
    found = document.get("format", known[0])
    if not isinstance(found, str) or found.strip() not in known:
        listed = " or ".join(map(repr, known))
        raise InputError(f"The format is {brief(found)}, and this version reads {listed} here.")


def a_name(value: Any, place: str) -> Name:
    if type(value) is float and value.is_integer() and abs(value) < 2**53:  # as a table of floats is exported
        return int(value)
    if type(value) not in (str, int):
        raise InputError(f"{place}: a name must be a string or an integer; found {brief(value)}.")
    name: Name = composed(value) if type(value) is str else value
    return name


def a_numeral(value: Any, place: str) -> numerals.Numeral:
    """NaN and infinity pass here, to be refused where the state and the action can be named."""
    if type(value) in (float, Fraction):
        numeral: numerals.Numeral = value
        return numeral
    if type(value) is int and abs(value) < 10**15:
        return float(value)
    if isinstance(value, list | dict) or value is None:
        raise InputError(f"{place}: expected a number; found {brief(value)}.")
    return numerals.compact(numerals.exact(value, place))


def a_fraction(value: Any, place: str) -> Fraction:
    return numerals.exact(a_numeral(value, place), place)


def columns_of(rows: Any, place: str, fields: tuple[str, ...]) -> tuple[list[list[Name]], numerals.Numerals]:
    """The columns of a list of rows: names in all but the last, which holds numbers."""
    for index, row in enumerate(of_type(rows, list, place)):
        if type(row) is not list or len(row) != len(fields):
            raise InputError(f"{place}[{index}] must be [{', '.join(fields)}]; found {brief(row)}.")
    *names, numbers = [[row[column] for row in rows] for column in range(len(fields))]
    for column in names:
        usual = set(map(type, column)) <= {str, int}
        if not usual or any(type(name) is str and name != composed(name) for name in set(column)):
            column[:] = [a_name(value, f"{place}[{index}]") for index, value in enumerate(column)]
    for index, value in enumerate(numbers):
        if type(value) is not float:
            try:
                numbers[index] = a_numeral(value, "")
            except InputError as error:  # the place is worded only now, since a million rows may hold fractions
                raise InputError(f"{place}[{index}] {brief(rows[index][:-1])}{error}") from None
    return names, numerals.Numerals.of(numbers)
