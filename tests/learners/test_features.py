"""Feature maps, the design, and the examples that carry features."""

import numpy as np
import pytest
from models import bandit

import cmdp_lp
import verify
from cmdp_lp import InputError
from primal_dual import learn, learner

GRID = cmdp_lp.load("example:gridworld")


def squared_norms(features, coreset, weights):
    gram = features[coreset].T @ (weights[:, None] * features[coreset])
    return np.einsum("ij,jk,ik->i", features, np.linalg.pinv(gram, 1e-12), features)


def fitted(features, rewards):
    """The design and the estimates of a bandit whose arms have these features."""
    run = learn(bandit(rewards, [], []), "crpo", known_model=True, parameters={"T": 1, "features": features})
    return run.recording.fit.design, run.iterates.estimates[0, :, 0]


def test_the_design_for_a_quadratic_is_the_textbook_one():
    x = np.linspace(-1, 1, 21)
    design, _ = fitted(np.vander(x, 3), x**2)
    assert x[design.coreset] == pytest.approx([-1, 0, 1])
    assert design.weights == pytest.approx([1 / 3] * 3, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_a_design_meets_kiefer_wolfowitz_with_repeated_dependent_and_zero_features(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 6
    points = rng.standard_normal((80, rank))
    points /= np.linalg.norm(points, axis=1, keepdims=True) ** (seed % 2)
    points[1], points[2] = points[0], 0
    points[:, -1] = np.abs(points[:, -1])  # so that a linear reward can lie in [0, 1]
    features = np.column_stack([points, 1e9 * points[:, 0], np.zeros(80)])
    linear = points[:, -1] / points[:, -1].max()
    design, estimates = fitted(features, linear)
    assert design.dimension == rank and len(design.coreset) <= rank * (rank + 1) // 2
    assert rank - 1e-9 <= squared_norms(points, design.coreset, design.weights).max() <= rank * 1.0001
    assert estimates == pytest.approx(linear, abs=1e-9)


def test_tiles_join_neighbours_on_the_grid_and_keep_actions_apart():
    @learner(features=True)
    def spy(simulator, rng):
        simulator.keep(simulator.features())
        yield simulator.task.uniform_policy(), None

    run = learn(GRID, spy, parameters={"T": 1, "features": "tiles", "tilings": 2, "columns": 5})
    features = run.details.reshape(25, 4, -1)
    assert (features.sum(axis=2) == 2).all()
    assert [features[6, 0] @ features[state, 0] for state in (0, 6, 12, 3)] == [1, 2, 1, 0]
    assert features[6, 0] @ features[6, 1] == 0


def test_a_matrix_from_a_file_gives_the_same_run_as_the_features_that_it_spans(tmp_path):
    mixed = np.linalg.qr(np.random.default_rng(0).standard_normal((100, 100)))[0]
    np.save(tmp_path / "phi.npy", mixed.reshape(25, 4, 100))
    runs = [
        learn(GRID, "crpo", known_model=True, parameters={"T": 20, "features": features})
        for features in ("one-hot", mixed, str(tmp_path / "phi.npy"))
    ]
    for run in runs[1:]:
        assert run.iterates.policies.by_row == pytest.approx(runs[0].iterates.policies.by_row)


def test_the_low_rank_example_is_learnt_from_a_few_pairs():
    model = cmdp_lp.load("example:lowrank,states=60")
    report = verify.verify(model, "coin-betting", parameters={"T": 400, "m": 30}, claims="liu/assumption-3.2.1")
    assert report.run.parameters["dimension"] == 6 and report.run.parameters["coreset"] <= 21
    assert report.rows[0].measured.high < 1e-10
    best, found = cmdp_lp.solve(model).value, cmdp_lp.evaluate(model, report.run.policy)
    uniform = cmdp_lp.evaluate(model, np.full((60, 5), 0.2))
    assert max(best - found.value, found.violation) < 0.2 * max(best - uniform.value, uniform.violation)


def test_features_that_fit_a_cost_still_fit_it_in_unit_scale():
    cost = np.array([[3.0, 5.0, 9.0]])
    model = cmdp_lp.CMDP.from_arrays(np.ones((1, 3, 1)), -cost, None, None, [1], 0)
    run = learn(model, "crpo", known_model=True, parameters={"T": 1, "features": cost[..., None]})
    assert run.iterates.estimates[0, :, 0] == pytest.approx([1, 2 / 3, 0])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"features": "tile"}, "Did you mean 'tiles'"),
        ({"features": "signals"}, "no signals named feature1"),
        ({"features": "absent.npy"}, "absent.npy: cannot read"),
        ({"features": np.ones((4, 25, 2))}, r"shape \(25, 4, n\)"),
        ({"features": np.zeros((25, 4, 2))}, "every feature is 0"),
        ({"features": np.full((25, 4, 2), np.nan)}, "finite"),
        ({"features": np.ones((25, 4, 1001))}, "1,001 features"),
        ({"features": 3}, "shape"),
        ({"tile": 2}, "only with features=tiles"),
        ({"features": "tiles", "tilings": 3}, "at most tile"),
    ],
)
def test_bad_features_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        learn(GRID, "coin-betting", parameters=parameters)


def test_action_values_with_a_horizon_leave_the_models_features_alone():
    @learner(features=True)
    def spy(simulator, rng):
        policy = simulator.task.uniform_policy()
        simulator.keep(simulator.task.values(policy, simulator.action_values(policy)))
        yield policy, None

    model = cmdp_lp.load("example:inventory,steps=3")
    run = learn(model, spy, parameters={"T": 1, "m": 10**8})
    exact = cmdp_lp.evaluate(model, run.policy)
    assert run.details == pytest.approx([exact.value, *exact.constraint_values], abs=1e-3)
