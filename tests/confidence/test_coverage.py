"""The intervals fail no more often than they say: exactly for one coin, and by a short soak for whole logs."""

import math
from collections import Counter
from decimal import Decimal, localcontext

import numpy as np
import pytest
from soak_bounds import misses_are_rare, misses_of_episodes_are_rare, one_log, one_log_of_episodes

import cmdp_lp
import verify
from cmdp_lp.confidence import advice, episodes, evidence, planner, sequences

RISK = 0.2


def chance_of_ever_missing(chance, misses, longest=600):
    """Exactly, by following the distribution of the number of heads among the paths that have not missed."""
    alive = np.ones(1)
    for draws in range(1, longest + 1):
        alive = np.convolve(alive, [1 - chance, chance])
        alive[misses(np.arange(draws + 1) / draws, np.full(draws + 1, float(draws)))] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("chance", [0.004, 0.1, 0.5, 0.97])
def test_an_outcomes_interval_holds_at_all_counts_at_once(chance):
    def misses(frequencies, draws):
        low, high = sequences.probability_bounds(frequencies[1:], draws[1:], -math.log(RISK))
        return np.append(False, (chance < low) | (chance > high))

    assert chance_of_ever_missing(chance, misses) <= RISK * chance


@pytest.mark.parametrize(
    ("usual", "other", "chance"), [(0, 1, 0.3), (0.4, 1, 0.01), (0.9, 0, 0.02), (0.2, 0.6, 0.5)]
)
def test_a_means_interval_holds_at_all_counts_at_once(usual, other, chance):
    def misses(frequencies, draws):
        variances = frequencies * (1 - frequencies) * (other - usual) ** 2
        low, high = sequences.mean_bounds(usual + frequencies * (other - usual), variances, draws, -math.log(RISK))
        return (usual + chance * (other - usual) < low) | (usual + chance * (other - usual) > high)

    assert chance_of_ever_missing(chance, misses) <= RISK


def test_the_same_sum_catches_an_interval_that_holds_only_at_one_count():
    def misses(frequencies, draws):
        return np.abs(frequencies - 0.5) > np.sqrt(math.log(2 / RISK) / (2 * draws))  # Hoeffding's

    assert chance_of_ever_missing(0.5, misses) > RISK


@pytest.mark.parametrize("outcomes", [2, 30, 3000])
def test_the_unseen_mass_stays_within_its_bound(outcomes):
    rng = np.random.default_rng(outcomes)
    chances = 1 / np.arange(1, outcomes + 1) ** 5 if outcomes == 2 else rng.dirichlet(np.full(outcomes, 0.3))
    chances /= chances.sum()
    failures = 0
    for path in rng.choice(outcomes, (200, 500), p=chances):
        is_new = np.zeros(500, bool)
        is_new[np.unique(path, return_index=True)[1]] = True
        bounds = sequences.unseen_mass(is_new.cumsum(), np.arange(1.0, 501), -math.log(RISK))
        failures += (1 - (chances[path] * is_new).cumsum() > bounds).any()
    assert failures <= 200 * RISK * 1.4


@pytest.mark.parametrize("draws", [10, 10**4, 10**9, 10**15])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_ends_are_safe_and_close_in_exact_arithmetic(draws, share):
    heads = max(int(share * draws), 3)
    (low,), (high,) = sequences.probability_bounds(np.array([heads / draws]), np.array([float(draws)]), 3.0)
    with localcontext(prec=60):
        allowed = 3 + (2 * Decimal(draws).sqrt()).ln()

        def surprise(end):
            terms = [(heads, Decimal(end)), (draws - heads, 1 - Decimal(end))]
            return sum(count * (count / (draws * chance)).ln() for count, chance in terms if count)

        assert low == 0 or allowed <= surprise(low) + Decimal(low).ln() <= allowed * Decimal("1.1")
        assert high == 1 or allowed <= surprise(high) + (Decimal(heads) / draws).ln() <= allowed * Decimal("1.1")
    assert low > 0 or heads == 3


def outcomes(count, case=one_log):
    return Counter(case(np.random.default_rng([1, index])) for index in range(count))


def test_the_bounds_hold_on_logs_that_are_built_to_fool_them():
    tally = outcomes(40)
    assert misses_are_rare(tally)
    assert {"held (yes)", "held (no)", "held (undecided)"} <= set(tally)


def test_intervals_that_are_too_narrow_are_caught(monkeypatch):
    """The textbook's: so many standard errors, and no thought for what was not seen."""

    def normal(means, variances, draws, level=None):
        radius = 1.645 * np.sqrt(variances / np.maximum(draws, 1))
        return np.maximum(means - radius, 0), np.minimum(means + radius, 1)

    monkeypatch.setattr(sequences, "mean_bounds", normal)
    monkeypatch.setattr(sequences, "probability_bounds", lambda seen, n, _: normal(seen, seen * (1 - seen), n))
    monkeypatch.setattr(sequences, "unseen_mass", lambda distinct, draws, level: 0 * draws)
    assert not misses_are_rare(outcomes(40))


def test_the_bounds_hold_on_logs_of_episodes():
    tally = outcomes(30, one_log_of_episodes)
    assert misses_of_episodes_are_rare(tally)
    assert {"held (undecided, proved)", "held (undecided, log)"} <= set(tally)


def is_caught_by_the_soak():
    tally = Counter()
    for index in range(400):
        tally[one_log_of_episodes(np.random.default_rng([1, index]))] += 1
        if not misses_of_episodes_are_rare(tally):
            return True
    return False


def test_a_guess_at_how_the_episodes_that_were_cut_off_would_end_is_caught(monkeypatch):
    sums = episodes.Paths.sums
    monkeypatch.setattr(episodes.Paths, "sums", lambda *arguments: [np.mean(sums(*arguments), axis=0)] * 2)
    assert is_caught_by_the_soak()


def test_a_departure_that_is_not_proved_to_help_is_caught(monkeypatch):
    noise = np.random.default_rng(0).random
    monkeypatch.setattr(advice, "upper_action_values", lambda mdp, case: -noise(len(case.policy)))
    assert is_caught_by_the_soak()


def test_a_cap_that_is_too_low_is_caught(monkeypatch):
    monkeypatch.setattr(evidence, "best_case", lambda *given, cap: planner.best_case(*given, cap=0.7 * cap))
    assert is_caught_by_the_soak()


def test_verify_catches_adaptive_with_intervals_of_no_width(monkeypatch):
    monkeypatch.setattr(sequences, "probability_bounds", lambda seen, draws, level: (seen.copy(), seen.copy()))
    own = ["adaptive/guarantee", "adaptive/bounds"]
    report = verify.verify(cmdp_lp.load("example:garnet"), "adaptive", setting="strict", repeats=5, claims=own)
    assert report.outcome == "no"
    assert "violated" in set(report.claims["verdict"])
