"""Findings that have no verdict to give: a constant that the source leaves open, and an assumption."""

import math

from verify.claims.findings import Finding, Premise, at_most
from verify.intervals import Number


def least_constant(name: str, least: Number, part: str | None = None) -> Finding:
    unstated = Premise(f"the source gives no value for {name}, so the least that fits is shown", False)
    return Finding(least, "<=", math.inf, part=part or name, model="true", premises=[unstated])


def assumed(part: str, measured: Number, bound: float, tolerance: float = 1e-9) -> Finding:
    """It holds, or else it is not applicable: a model that misses an assumption refutes nothing."""
    premise = at_most(part, measured, bound, tolerance)
    allowance = tolerance * max(1.0, bound)
    return Finding(measured, "<=", bound, part=part, model="true", premises=[premise], tolerance=allowance)


def is_set(text: str, found: float, stated: float) -> Premise:
    return Premise(f"{text} (found {found:.6g} against {stated:.6g})", math.isclose(found, stated, rel_tol=1e-9))
