"""The text of a JANI or DRN model, checked and put right where Storm would misread it or work without end."""

import json
import re

from cmdp_lp.errors import InputError, shown
from cmdp_lp.inputs import limits, numerals

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*')
_EXPONENT = re.compile(r"(?<![\w.])[\d.]++[eE][-+]?0*(\d{3,})")


def prepared(text: str, suffix: str) -> str:
    _require_modest_exponents(text)
    if suffix == ".jani":
        return _mended_jani(text) if '"pow"' in text or '"%"' in text else text
    text = "\n".join(line.rstrip() for line in text.split("\n"))  # Storm takes a last space for part of a name
    _check_header(text)
    _check_rewards(text)
    return text


def _require_modest_exponents(text: str) -> None:
    """Storm would work out 1e999999999 to the last digit."""
    if _EXPONENT.search(text):
        for match in _EXPONENT.finditer(_COMMENT.sub("", text)):
            if int(match[1][:10]) > limits.EXPONENT:
                raise InputError(f"The exponent of {shown(match[0])} is beyond the limit of {limits.EXPONENT}.")


def _mended_jani(text: str) -> str:
    """In doubles, Storm takes pow(-1, n) for −(1ⁿ), and -3 % 3 for 3."""

    def mended(node: dict[str, object]) -> dict[str, object]:
        left, right = node.get("left"), node.get("right")
        if node.get("op") == "%":
            return {"op": "%", "left": node, "right": right}
        if node.get("op") == "pow":
            half = {"op": "/", "left": right, "right": 2}
            is_even = {"op": "=", "left": {"op": "floor", "exp": half}, "right": half}
            return node | {"left": {"op": "ite", "if": is_even, "then": {"op": "abs", "exp": left}, "else": left}}
        return node

    try:
        model = json.loads(text, object_hook=mended, parse_float=lambda digits: f"\0{digits}")
    except (ValueError, RecursionError):
        return text  # Storm says what is wrong with it
    return re.sub(r'"\\u0000([^"]*)"', r"\1", json.dumps(model))  # each number keeps its digits


def _check_header(text: str) -> None:
    """Storm sets memory aside for whatever sizes a DRN file declares."""
    if re.search(r"^@parameters[ \t]*\n[ \t]*[^\s@/]|^@value_type: *parametric", text, re.MULTILINE):
        raise InputError("The model is parametric. Export it again with a value for each parameter.")
    if re.search(r"^@value_type:.*interval|^[ \t]*\d+ *: *\[", text, re.MULTILINE):
        raise InputError("The model has intervals for probabilities, and only single numbers can be read.")
    for what, word, limit in (("states", "state", limits.STATES), ("choices", "action", limits.NONZEROS)):
        for declared in re.findall(rf"@nr_{what}.*\s*(.*)", text):
            count = numerals.whole(declared, f"@nr_{what}", 1)
            limits.require_within(what, count, limit)
            listed = len(re.findall(rf"^[ \t]*{word}\b", text, re.MULTILINE))
            if count != listed and (listed or what == "states" or count > text.count("\n")):
                raise InputError(f"The header declares {count:,} {what}, and the file lists {listed:,}.")


def _check_rewards(text: str) -> None:
    """Storm would take a reward that is left out of a DRN line for 0."""
    lists = re.finditer(r"^[ \t]*(?:state|action) [^\[\n\"]*\[([^\]\n]+)\]", text, re.MULTILINE)
    first = next(lists, None)
    for match in lists:
        if first and match[1].count(",") != first[1].count(","):
            line, other = (text.count("\n", 0, found.start()) + 1 for found in (match, first))
            raise InputError(f"Line {line} lists another number of rewards than line {other} does.")
