"""The one record of a run, whoever's learner made it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from cmdp_lp.confidence.bounds import ConfidenceBounds
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Iterates, Mixture
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.numbers.intervals import Interval
from primal_dual.settings import Settings
from primal_dual.simulators.estimation import Fit
from primal_dual.simulators.record import Episode

TRACE = "trace"  # in place of an algorithm's name: iterates that were made elsewhere

Accounting = Literal["exact", "enclosed", "truncated"]
OutputRule = Literal["mixture", "last", "chosen"]  # of all iterates evenly; the last one; any other way


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """What the driver noted of a generator, besides its iterates."""

    output: OutputRule = "chosen"
    chosen: Ints | None = None  # the iterates in the mixture, if the learner chose some
    multiplier_cap: float | None = None  # in unit scale
    fit: Fit | None = None  # how the simulator made the iterates' estimates
    extra_estimates: Floats | None = None  # (T, rows): the action values of the learner's own signal
    repeated_draws: int = 0  # batches of samples from random numbers that an earlier batch had used
    online: bool = False  # each iterate is the policy of one episode, so that the run has a regret
    episodes: Episode | None = None  # of an online run, with the episode first, if it played one for each iterate


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A run at n of its iterations, on the true model and in its units."""

    times: Floats  # (n,): iterations so far
    queries: Floats  # (n,)
    mixture: Floats  # (n, 1 + d): values of the uniform mixture so far
    last: Floats  # (n, 1 + d): values of the last iterate
    multipliers: Floats | None  # (n, d)
    played: Floats  # (policies, 1 + d): the values of every policy of the run
    since_previous: Sequence[Ints]  # for each time, those that were played after the time before it
    multiplier_cap: float | None = None  # in unit scale


@runtime_checkable
class KeepsTrajectory(Protocol):
    """The `details` of a run that can be plotted over time, though its iterates are too many to keep."""

    def trajectory(self, model: CMDP, queries: int) -> Trajectory: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run:
    """`policy` is the learner's output: for most, the uniform mixture of all `iterations` policies.

    If the accounting is not exact, it is the best mixture of those met, and `empirical` encloses the uniform one.
    A learner that returns its own Run leaves `algorithm`, `settings` and `queries` to the driver.
    """

    policy: Mixture
    algorithm: str = ""
    settings: Settings = field(default_factory=Settings)
    parameters: dict[str, Any] = field(default_factory=dict)  # as they were used, defaults included
    iterations: int = 1
    executed: int = 1
    accounting: Accounting = "exact"
    queries: int = 0
    empirical_model: CMDP | None = None  # P̂, with any perturbed reward and shifted limits, in the model's units
    empirical: list[Interval] | None = None  # the output's values on it: the objective's, then each constraint's
    bounds: ConfidenceBounds | None = None  # that the learner proved from its own samples
    notes: tuple[str, ...] = ()
    unit_scale: bool = False  # the parameters are in it
    iterates: Iterates | None = None  # if all are kept
    recording: Recording = field(default_factory=Recording)
    details: object = None  # the learner's own record, which only the claims about it read

    def __repr__(self) -> str:
        work = f"{self.iterations:,} iterations, {self.executed:,} executed, {self.accounting}"
        return f"Run({self.algorithm}: {work}; a mixture of {len(self.policy):,} policies)"
