"""The titles of reports, and parameters as text and as JSON."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.errors import shown
from verify.report.numbers import cell_text


def titled(job: str, model: CMDP) -> str:
    return f"{job}: {model.name}" if model.name else job


def listed(entries: Iterable[object], word: str) -> str:
    """Such as "1, 2 or 3"."""
    *others, last = [str(each) for each in entries] or [""]
    return f"{', '.join(others)} {word} {last}" if others else last


def plain_parameters(parameters: Mapping[str, Any]) -> dict[str, str | bool | int | float | None]:
    """A user's parameter can be anything. What JSON cannot hold is named."""
    plain: dict[str, str | bool | int | float | None] = {}
    for name, value in parameters.items():
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, Fraction | float):
            plain[name] = float(value) if math.isfinite(value) else str(value)
        elif value is None or isinstance(value, str | int):
            plain[name] = value
        else:
            plain[name] = "array" if isinstance(value, np.ndarray) else getattr(value, "__name__", shown(value))
    return plain


def settings_text(settings: Mapping[str, Any]) -> str:
    given = {name: value for name, value in plain_parameters(settings).items() if value is not None}
    return ", ".join(f"{name}={cell_text(value, 6)}" for name, value in given.items())
