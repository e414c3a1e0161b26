"""Every claim, in order: the plug-ins', then ours. Tables, the docs, `falsify` and the tests read this list."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import cast

from cmdp_lp import InputError
from cmdp_lp.errors import unknown
from cmdp_lp.inputs.files import Location
from cmdp_lp.inputs.validators import require_known
from primal_dual.engine import plugins
from primal_dual.registry import all_learners
from verify import papers
from verify.claims.case import Case
from verify.claims.claim import Claim
from verify.claims.supplements import DERIVATIONS, SUPPLEMENTS, Derivation, Supplement

_FIRST = (  # in the order of the reports; any other module under `papers` follows them
    "buckley.guarantees",
    "buckley.duality",
    "buckley.optimisation",
    "buckley.concentration",
    "buckley.decomposition",
    "liu.tabular",
    "liu.performance_difference",
    "liu.linear.betting",
    "liu.linear.decomposition",
    "liu.linear.estimation",
    "ding",
    "crpo",
    "liu.episodic.guarantee",
    "liu.episodic.assumptions",
    "liu.episodic.regret",
    "liu.episodic.optimism",
)


def load_plugin(source: Location) -> ModuleType:
    """Import a file that ends in .py, or a module, as --plugin does. Its learners and claims join ours.

    >>> from pathlib import Path
    >>> _ = Path("paper.py").write_text(
    ...     "import verify\\n"
    ...     "@verify.claim('paper/positive', 'The optimum is 0 or more.')\\n"
    ...     "def positive(case): return verify.Finding(case.optimum.value, '>=', 0)"
    ... )
    >>> verify.load_plugin("paper.py").positive.id
    'paper/positive'
    """
    plugin = plugins.load(source)
    all_learners()  # each refuses a name that is already taken
    registry()
    return plugin.module


@cache
def _ours() -> list[plugins.Declared]:
    prefix = f"{papers.__name__}."
    found = (module.name for module in pkgutil.walk_packages(papers.__path__, prefix))
    modules = list(dict.fromkeys([*(prefix + name for name in _FIRST), *found]))
    for module in modules:
        importlib.import_module(module)
    return sorted(plugins.ours("claim"), key=lambda each: modules.index(each.module))


def registry() -> tuple[Claim, ...]:
    return tuple(_own_first(cast(Claim, each.value) for each in plugins.joined("claim", _ours())))


def supplements_of(case: Case) -> list[Supplement]:
    _ours()  # which imports the papers
    return [function(case) for function in SUPPLEMENTS]


def derivation_of(algorithm: str) -> Derivation | None:
    _ours()
    return DERIVATIONS.get(algorithm)


def find_claims(name: str, variant: str | None = None) -> list[Claim]:
    """The variants of the claim `name`, the printed one first."""
    require_known([variant or "printed"], ("printed", "corrected"), "variant")
    named = [each for each in registry() if each.id == name] or _unlisted(name)
    if not named:
        raise unknown("claim", name, dict.fromkeys(each.id for each in registry()))
    if not (chosen := [each for each in named if variant in (None, each.variant)]):
        raise InputError(f"{name} has no {variant} variant, only a {named[0].variant} one.")
    return sorted(chosen, key=lambda each: each.variant != "printed")


def named_claims(claims: Iterable[str | Claim] | str | Claim) -> list[Claim]:
    """Ids or claims, each once, and a user's own first."""
    found = []
    for each in [claims] if isinstance(claims, str | Claim) or callable(claims) else claims:
        if not isinstance(each, str | Claim):
            raise InputError(f"A claim is an id, or a function under @verify.claim; found {type(each).__name__}.")
        found += [each] if isinstance(each, Claim) else find_claims(each)
    return _own_first(dict.fromkeys(found))


def _own_first(claims: Iterable[Claim]) -> list[Claim]:
    return sorted(claims, key=lambda claim: not claim.own)


def _unlisted(name: str) -> list[Claim]:
    """The latest of each variant that the caller's own code has declared."""
    latest: dict[str, Claim] = {}
    for declared in plugins.unlisted("claim"):
        each = cast(Claim, declared.value)
        if each.id == name:
            latest.setdefault(each.variant, each)
    return list(latest.values())
