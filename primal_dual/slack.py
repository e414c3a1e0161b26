"""The cap on the multipliers. With Slater constant ζ, ‖λ*‖₁ ≤ mass/ζ, and each theorem asks for twice that."""

from typing import NamedTuple

from cmdp_lp.errors import InputError
from primal_dual.runs import Request


class Cap(NamedTuple):
    value: float  # in unit scale
    zeta: float | None  # what it came from, in the units of parameter zeta; None if it was set, or is not needed


def multiplier_cap(request: Request, parameter: str, margin: float | None = None) -> Cap:
    """`parameter` sets the cap directly, and `margin` is the learner's own estimate of ζ."""
    scale = request.scale
    if parameter in request.parameters:
        return Cap(float(request.parameters[parameter]), None)
    try:
        zeta = min(margin or float(request.slater()), scale.mass)
    except InputError as error:
        raise type(error)(f"{error} Parameter {parameter} caps the multipliers without it.") from None
    return Cap(2 * scale.mass / zeta, zeta * float(scale.spans[1:].max()) if request.task.constraints else None)
