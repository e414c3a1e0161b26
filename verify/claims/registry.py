"""Every claim in the modules below, in order. Tables, the docs, `falsify` and the tests all read this list."""

import importlib
from functools import cache

from cmdp_lp import InputError
from cmdp_lp.errors import unknown
from verify.claims.claim import Claim

_MODULES = (
    "tabular.guarantees",
    "tabular.duality",
    "tabular.optimisation",
    "tabular.concentration",
    "tabular.decomposition",
    "tabular.thesis",
    "performance_difference",
    "linear.betting",
    "linear.decomposition",
    "linear.estimation",
    "linear.baselines",
    "episodic.guarantee",
    "episodic.assumptions",
    "episodic.identities",
    "episodic.improvement",
    "episodic.optimism",
    "episodic.potential",
)


@cache
def registry() -> tuple[Claim, ...]:
    modules = (importlib.import_module(f"verify.claims.{name}") for name in _MODULES)
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Claim))
    return tuple(dict.fromkeys(found))  # a claim that another module imports is listed once


def find_claims(name: str, variant: str | None = None) -> list[Claim]:
    """The variants of the claim `name`, the printed one first."""
    if variant not in (None, "printed", "corrected"):
        raise unknown("variant", variant, ("printed", "corrected"))
    named = [each for each in registry() if each.id == name]
    if not named:
        raise unknown("claim", name, dict.fromkeys(each.id for each in registry()))
    if not (chosen := [each for each in named if variant in (None, each.variant)]):
        raise InputError(f"{name} has no {variant} variant, only a {named[0].variant} one.")
    return sorted(chosen, key=lambda each: each.variant != "printed")
