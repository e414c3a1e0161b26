"""An algorithm's update rule as a claim. `verify` holds our runs to it, and `check` anybody's trace."""

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from verify.claims.case import Case
from verify.claims.claim import Claim, claim
from verify.claims.expectations import Expected
from verify.claims.findings import Finding
from verify.claims.section import statement_of
from verify.claims.trace import IncompleteTraceError, Trace

Steps: TypeAlias = Callable[[Trace], Iterable[Expected]]
Output = Literal["mixture", "last"]


@dataclass(eq=False)
class Rule:
    """The measure of a claim that `update_rule` made."""

    algorithm: str
    steps: Steps
    output: Output | None
    audit: Steps | None

    def __call__(self, case: Case) -> Iterator[Finding]:
        trace = self.trace(case)
        try:
            expectations = self.expectations(trace)
        except IncompleteTraceError as lacking:
            expectations = [Expected(f"iterations with {lacking}", 0, case.run.iterations)]
        return (each.finding() for each in [*expectations, *self._of_the_whole_run(trace)])

    def trace(self, case: Case, rescaled: bool = True) -> Trace:
        return Trace(case, rescaled)

    def expectations(self, trace: Trace) -> list[Expected]:
        audited = chain(self.steps(trace), self.audit(trace) if self.audit else ())
        return [each for each in audited if not each.is_empty]

    def _of_the_whole_run(self, trace: Trace) -> Iterator[Expected]:
        run = trace.case.run
        if run.iterates is not None:
            made = len(trace) if run.iterates.times is None else run.iterates.times[-1]
            yield Expected("iterations", made, trace.T)
            if self.output:
                yield trace.output_is(np.arange(len(trace)) if self.output == "mixture" else np.array([-1]))
        yield from _reported(trace)


def _reported(trace: Trace) -> Iterator[Expected]:
    """Each parameter that the rule read, against what the run says that it used."""
    names = [name for name, value in trace.parameters.items() if isinstance(value, numbers.Real)]
    reported = trace.case.run.parameters
    if names := [name for name in names if name != "zeta" and reported.get(name) is not None]:
        found = np.array([[float(reported[name]) for name in names]])
        expected = np.array([[float(trace.parameters[name]) for name in names]])
        yield Expected("parameters", found, expected, 1e-9 * np.abs(expected), place=names.__getitem__, first=None)


def update_rule(
    algorithm: str,
    *,
    output: Output | None = "mixture",
    audit: Steps | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    horizons: Sequence[int] = (),
) -> Callable[[Steps], Claim]:
    """Make the claim ALGORITHM/update-rule of a function that takes a Trace and yields what it expects of it.

    Its docstring is the statement. Write it from the paper, and share no code with the learner. Derive each
    iterate from the *recorded* ones before it, so that rounding does not build up. The claim also checks the
    number of iterations, the parameters that the function read and, unless `output` is None, the policy returned.
    An `audit` holds the run's samples to the true model.
    """
    declare = partial(claim, algorithms=algorithm, origin="ours", question="implementation", horizons=horizons)

    def decorate(steps: Steps) -> Claim:
        stated = declare(f"{algorithm}/update-rule", statement_of(steps), ranges=ranges or {"T": (1, 100)})
        return stated(update_wrapper(Rule(algorithm, steps, output, audit), steps))

    return decorate
