"""What a learner is: a generator of iterates, or a function that returns a whole run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Literal, TypeAlias, TypeVar, get_args

from numpy.typing import ArrayLike

from cmdp_lp import CMDP, Policy
from cmdp_lp.criteria import Discounted, Horizon
from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.inputs.validators import Validator, count, require_known
from primal_dual.engine import plugins
from primal_dual.engine.parameters import Argument, arguments_of
from primal_dual.engine.ranges import Range
from primal_dual.engine.run import Run
from primal_dual.features.maps import FEATURE_PARAMETERS
from primal_dual.simulators.estimation import ESTIMATION_PARAMETERS
from primal_dual.simulators.simulator import Access, Terms

Iterate: TypeAlias = tuple[ArrayLike | Policy, ArrayLike | None]  # a policy, and its multipliers if there are any
LearnerFunction: TypeAlias = Callable[..., Iterable[Iterate] | Run]
Function = TypeVar("Function", bound=LearnerFunction)
ModelKind = Literal["discounted", "horizon"]
Output = Literal["mixture", "last"]
Yields = Literal["each", "batches", "once", "run"]
Measure = Literal["gap", "violation", "regret", "strong regret", "summed violation", "strong violation"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner(Terms):
    """What `@learner` declares. The driver calls `function(simulator, rng, **arguments)`, and does the rest."""

    name: str
    function: LearnerFunction
    criterion: ModelKind | None = None  # None for both
    output: Output = "mixture"
    yields: Yields = "each"
    range_ends: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    rates: Mapping[Measure, float] = field(default_factory=dict)

    @classmethod
    def of(cls, function: LearnerFunction) -> "Learner":
        inner = function.func if isinstance(function, partial) else function
        declared: Learner | None = getattr(function, "_declared", getattr(inner, "_declared", None))
        return replace(declared or cls(name=_name_of(function), function=function), function=function)

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        return arguments_of(self.function)

    @property
    def iterates(self) -> bool:
        """False if it returns a whole run."""
        return self.yields != "run"

    @property
    def query_parameter(self) -> str:
        """The one with which its queries grow."""
        if self.yields in ("each", "batches"):
            return "T"
        return "budget" if "budget" in self.arguments else "N"

    @property
    def module(self) -> str:
        return plugins.module_of(self.function)

    @property
    def asks_for_action_values(self) -> bool:
        return self.access == "global" and self.yields == "each"

    @property
    def parameters(self) -> dict[str, Validator]:
        """Its own arguments, T if it iterates, and those that choose the simulator's features and estimates."""
        features = FEATURE_PARAMETERS if self.features else {}
        estimation = ESTIMATION_PARAMETERS if self.asks_for_action_values else features
        own = {name: each.validate for name, each in self.arguments.items()}
        length = {"T": count} if self.query_parameter == "T" else {}
        return {**estimation, **own, **length}

    @property
    def ranges(self) -> dict[str, Range]:
        """Of the parameters that tuning may set. What `functools.partial` has fixed is not among them."""
        fixed = self.function.keywords if isinstance(self.function, partial) else {}
        tunable = {name: each for name, each in self.parameters.items() if name not in ("T", self.query_parameter)}
        require_known(self.range_ends, tunable, f"parameter of {self.name} that can be tuned:")
        declared = self.range_ends.items()
        return {name: Range.of(name, ends, tunable[name]) for name, ends in declared if name not in fixed}


def _name_of(function: LearnerFunction) -> str:
    inner = function.func if isinstance(function, partial) else function
    return getattr(inner, "__name__", type(inner).__name__)


Algorithm: TypeAlias = str | LearnerFunction | Learner  # as a caller names a learner


def learner(
    name: str | None = None,
    *,
    criterion: ModelKind | None = None,
    access: Access = "global",
    unit_scale: bool = False,
    features: bool = False,
    output: Output = "mixture",
    yields: Yields = "each",
    ranges: Mapping[str, tuple[float, float]] | None = None,
    rates: Mapping[Measure, float] | None = None,
) -> Callable[[Function], Function]:
    """Declare a generator that takes (simulator, rng) and yields (policy, multipliers) at each iteration.

    Its keyword-only arguments are its parameters. `criterion` limits it to "discounted" models, or to those with
    a "horizon". With `unit_scale` it sees every signal in [0, 1], with more being better. With `features`, its
    action values are by default fitted to the model's features. Its `output` is the even mixture of its
    iterates, or the last one. It `yields` at "each" iteration, or after each of `simulator.batches` if they are
    too many to keep, or "once", from N samples of each pair. With yields="run" it is a plain function that
    returns a whole `Run`.

    `ranges` says where tuning may look, as in {"step": (0.01, 10)}. `rates` has the powers of T or N that its
    theorem states, as in {"gap": -0.5}, which a comparison shows beside the slopes that it measures.

    >>> @primal_dual.learner("mine/uniform")
    ... def uniform(simulator, rng):
    ...     while True:
    ...         yield simulator.task.uniform_policy(), None
    >>> primal_dual.learn(cmdp_lp.load("example:rover"), uniform, parameters={"T": 3}).iterations
    3
    """
    if callable(name):
        raise InputError('Write @primal_dual.learner("NAME"), with the name in brackets.')
    if name is not None and (not isinstance(name, str) or not name or set(name) & set(",[]= ")):
        raise InputError(f"A learner's name is text without spaces, commas, brackets or =; found {shown(name)}.")
    require_known([criterion or "horizon"], get_args(ModelKind), "criterion")
    require_known([access], get_args(Access), "access")
    require_known([output], get_args(Output), "output")
    require_known([yields], get_args(Yields), "value of yields")
    if yields == "batches" and output != "last":
        raise InputError('A learner that yields in batches must keep its own mean, and declare output="last".')
    for keyword, table in {"ranges": ranges, "rates": rates}.items():
        if not isinstance(table, Mapping | None):
            raise InputError(f"{keyword} must be a dict, by name; found {shown(table)}.")
    require_known(rates or {}, get_args(Measure), "measure in rates:")
    if not all(isinstance(power, Real) for power in (rates or {}).values()):
        raise InputError(f'A rate is a power of T or N, as in {{"gap": -0.5}}; found {shown(rates)}.')

    def decorate(function: Function) -> Function:
        made = vars(function)["_declared"] = Learner(
            name=name or _name_of(function),
            function=function,
            criterion=criterion,
            access=access,
            unit_scale=unit_scale,
            features=features,
            output=output,
            yields=yields,
            range_ends=ranges or {},
            rates=rates or {},
        )
        _ = made.ranges  # a mistake in them is refused here, where it was made
        if name is not None:
            plugins.declare(plugins.Declared("learner", name, made, made.module))
        return function

    return decorate


def require_fit(model: CMDP, chosen: Learner) -> None:
    criterion = model.posed.criterion
    discount = f"{argument('discount', 'G')} below 1"
    horizon = argument("horizon", "H")
    if model.posed.has_stops or model.average:
        asked = "long-run averages" if model.average else "chances such as reach[…], or totals until a target"
        raise InputError(f"{chosen.name} learns sums over a discount or a horizon, and not {asked}. Use `solve`.")
    if chosen.criterion == "horizon" and not (isinstance(criterion, Horizon) and criterion.discount == 1):
        raise InputError(
            f"{chosen.name} learns from episodes, so it needs a horizon and discount 1: give {horizon}."
        )
    if chosen.criterion == "discounted" and not isinstance(criterion, Discounted):
        raise InputError(f"{chosen.name} is for discounted models: it needs {discount}, and no horizon.")
    if not isinstance(criterion, Discounted | Horizon):
        raise InputError(f"{chosen.name} needs a model with {discount}, or with {horizon}.")
