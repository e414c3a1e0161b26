"""PRISM, JANI and DRN models. Each reward structure is a signal, and labels name states.

A PRISM text becomes a Program, whose commands a Machine runs to find the states. Storm builds the other two.
Either way gives a Built, from which come the dynamics, and in which a property's conditions are evaluated.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from cmdp_lp.errors import InputError, shown
from cmdp_lp.formats.prism import storm
from cmdp_lp.formats.prism.built import Budget, Built
from cmdp_lp.formats.prism.dynamics import dynamics_of
from cmdp_lp.formats.prism.exploration import explore
from cmdp_lp.formats.prism.posing import posed
from cmdp_lp.formats.prism.program import read_program
from cmdp_lp.formats.prism.terms import read_property
from cmdp_lp.formats.prism.texts import prepared
from cmdp_lp.inputs import limits, numerals
from cmdp_lp.inputs.files import Location, read_text
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.goals import uniform_over

_DEEPEST = 20_000  # calls; a generated guard may have thousands of terms


def read(path: Location, options: Mapping[str, str], tolerance: float) -> Draft:
    with _evaluating():
        return _draft(_build(path, options), path, tolerance)


def read_with_property(
    path: Location, options: Mapping[str, str], text: str, start: Name | None, tolerance: float
) -> CMDP:
    with _evaluating():
        built = _build(path, options)
        terms, labels = read_property(text, built)
        draft = _draft(replace(built, labels=built.labels | labels), path, tolerance)
    return posed(draft, terms, start)


@contextmanager
def _evaluating() -> Iterator[None]:
    depth = sys.getrecursionlimit()
    sys.setrecursionlimit(max(depth, _DEEPEST))
    try:
        with np.errstate(all="ignore"):  # a number that is not finite is refused where it matters
            yield
    except RecursionError:
        raise InputError("An expression is nested too deeply.") from None
    except OverflowError:
        raise InputError(f"A number is beyond the limit of {limits.MAGNITUDE:g} in size.") from None
    finally:
        sys.setrecursionlimit(depth)


def _build(path: Location, options: Mapping[str, str]) -> Built:
    suffix = Path(path).suffix.lower()
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if suffix == ".drn" and options:
        raise InputError(f"A .drn model takes no options; found {shown(next(iter(options)))}.")
    constants = {name: _constant(name, value) for name, value in options.items() if name != "max_states"}
    seconds = limits.EXPLORING_SECONDS + len(text) // 5_000
    memory = limits.EXPLORING_BYTES + 200 * len(text)
    budget = Budget(limits.DECLARED_STATES, limits.EXPLORED_STATES, seconds, memory)
    if "max_states" in options:
        budget = Budget.of(numerals.whole(options["max_states"], "Option max_states", 1))
        limits.require_within("states", budget.states, limits.STATES)
    if suffix in (".jani", ".drn"):
        return storm.build(prepared(text, suffix), suffix, constants, budget)
    return explore(read_program(text, constants), budget)


def _constant(name: str, text: str) -> bool | Fraction:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return numerals.exact(text, f"Option {name}")


def _draft(built: Built, path: Location, tolerance: float) -> Draft:
    starts = built.labels["init"]
    start = uniform_over(starts, built.states) if len(starts) else None
    return Draft(dynamics_of(built, tolerance), start, name=Path(path).stem)
