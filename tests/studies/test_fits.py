"""The search and the fits, each against an independent answer."""

import numpy as np
import pytest
from scipy import stats

from verify.experiments.runs.search import least_passing
from verify.statistics import power_law, power_law_of_means


@pytest.mark.parametrize("threshold", [1, 2, 7, 9, 1000, 10**14 + 1, 10**15])
def test_the_search_finds_a_threshold_and_is_not_fooled_by_a_lucky_start(threshold):
    found = least_passing(lambda value: value >= threshold or (value == 1 and threshold > 8), 10**15)
    assert threshold <= found <= 1.1 * threshold
    assert least_passing(lambda value: value > threshold, threshold) is None


def test_the_fit_agrees_with_scipy():
    x = np.repeat([1, 2, 4, 8], 3)
    y = 5 * x**3.0 * np.exp(np.random.default_rng(0).normal(0, 0.3, len(x)))
    slope, interval = power_law(list(zip(x, y)))
    expected = stats.linregress(np.log(x), np.log(y))
    assert (slope, interval.high - slope) == pytest.approx(
        (expected.slope, expected.stderr * stats.t.ppf(0.975, 10))
    )


@pytest.mark.parametrize(("own_slopes", "noise"), [(0.1, 0.01), (0.0, 0.2)])
def test_the_interval_covers_the_power(own_slopes, noise):
    rng = np.random.default_rng(0)
    x = np.geomspace(0.3, 3, 20)
    covered = 0
    for _ in range(200):
        samples = x ** rng.normal(-0.5, own_slopes, (5, 1)) * rng.lognormal(0, noise, (5, 20))
        _, interval = power_law_of_means(x, samples)
        covered += interval.low <= -0.5 <= interval.high
        assert interval.high - interval.low < 0.7
    assert covered >= 180
