import numpy as np
import pytest
from scipy import stats

import cmdp_lp
from primal_dual import GenerativeModel, learn

ROW = np.array([0.2, 0, 0.5, 0.3 - 1e-3, 0, 1e-3])


def frequencies(row, actions, draws, seed):
    """Every pair has the same `row` of P."""
    S = len(row)
    model = cmdp_lp.CMDP.from_arrays(np.tile(row, (S, actions, 1)), np.zeros((S, actions)), None, None, row, 0.5)
    return GenerativeModel.from_model(model).frequencies(draws, np.random.default_rng(seed)).toarray()


@pytest.mark.parametrize("draws", [10**5, 10**13, 10**16, 10**20])
def test_frequencies_are_multinomial_and_on_the_support(draws):
    found = frequencies(ROW, 500, draws, seed=0)
    assert not found[:, ROW == 0].any()
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-14)
    errors, chance = (found - ROW)[:, ROW > 0] * np.sqrt(float(draws)), ROW[ROW > 0]
    assert stats.kstest((errors**2 / chance).sum(axis=1), stats.chi2(3).cdf).pvalue > 1e-4
    assert np.cov(errors.T) == pytest.approx(np.diag(chance) - np.outer(chance, chance), abs=0.025)


def test_a_rare_outcome_among_1e20_draws_is_poisson():
    counts = np.rint(1e20 * frequencies(np.array([1, 2e-20]), 10_000, 10**20, seed=1)[:, 1])
    assert np.bincount(counts.astype(int))[:5] / 20_000 == pytest.approx(stats.poisson(2).pmf(range(5)), abs=0.015)


def test_a_users_sampling_function_is_really_called():
    P, *rest = cmdp_lp.load("example:garnet,states=3,actions=2,constraints=1").to_arrays()
    calls = []

    def sample(state, action, rng):
        calls.append(state)
        return int(P[state, action].cumsum().searchsorted(rng.random()))

    simulator = GenerativeModel.from_function(sample, *rest)
    run = learn(simulator, parameters={"N": 3000, "T": 1000})
    assert len(calls) == run.queries == 3000 * 6
    assert run.empirical_model.to_arrays()[0] == pytest.approx(P, abs=0.05)
    with pytest.raises(cmdp_lp.InputError, match="max_queries"):
        learn(simulator)
    assert len(calls) == 3000 * 6
