"""Confidence intervals. They use scipy.special, since scipy.stats takes half a second to import."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval

FEWEST_POINTS = 3  # that give a slope an interval


def binomial_limits(events: int, trials: int, confidence: float) -> Interval:
    """Clopper–Pearson: each end is wrong with probability at most 1 − `confidence`."""
    from scipy.special import betaincinv

    low = betaincinv(events, trials - events + 1, 1 - confidence) if events else 0.0
    high = betaincinv(events + 1, trials - events, confidence) if events < trials else 1.0
    return Interval(float(low), float(high))


def standard_error(samples: Floats) -> float | None:
    """Of the mean. It is exactly 0 for samples that are all the same, and there is none for one sample."""
    if len(samples) == 1:
        return None
    with np.errstate(invalid="ignore"):  # a truncated run may bound nothing
        return float(np.std(samples - samples[0], ddof=1)) / math.sqrt(len(samples))


def mean_and_radius(samples: Floats) -> tuple[float, float | None]:
    """Student's 95% interval."""
    error = standard_error(samples)
    return float(samples.mean()), None if error is None else _student(len(samples) - 1) * error


def power_law(points: Sequence[tuple[float, float]]) -> tuple[float, Interval]:
    """The slope of log y against log x by least squares, with its 95% confidence interval."""
    x, y = (logs - logs.mean() for logs in np.log(np.array(points, dtype=float)).T)
    slope = float(x @ y / (x @ x))
    error = math.sqrt(((y - slope * x) ** 2).sum() / (len(x) - 2) / (x @ x))
    return slope, Interval.around(slope, _student(len(x) - 2) * error)


def power_law_of_means(x: Floats, samples: Floats) -> tuple[float, Interval]:
    """The same for the means of (seeds, points) `samples`, which must be positive.

    One seed's points may all err together, which their scatter does not show. So the interval is widened to the
    one that the differences between the seeds give, by the delta method, if that is wider.
    """
    means = samples.mean(axis=0)
    slope, scatter = power_law(list(zip(x, means)))
    logs = np.log(x) - np.log(x).mean()
    influences = samples / means @ logs / (logs @ logs)
    _, radius = mean_and_radius(influences)
    return slope, Interval.around(slope, max(radius or 0.0, scatter.high - slope))


@cache
def _student(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))
