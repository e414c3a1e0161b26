"""OPDOP, against Algorithms 3 and 4 written out with full Gram matrices."""

import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
from cmdp_lp import InputError
from primal_dual import learn

INVENTORY = cmdp_lp.load("example:inventory,steps=3")


def totals(model, **parameters):
    """Regret and violation, and the run."""
    run = learn(model, "opdop", parameters=parameters)
    found = cmdp_lp.evaluate(model, run.policy)
    return run.iterations * (cmdp_lp.solve(model).value - found.value), -run.iterations * found.margins.min(), run


def ridge(features, seen, targets, beta):
    inverse = np.linalg.inv(np.eye(features.shape[-1]) + sum(np.outer(row, row) for row in seen))
    weights = inverse @ sum((row * target for row, target in zip(seen, targets)), np.zeros(len(inverse)))
    return features @ weights + beta * np.sqrt(np.einsum("sai,ij,saj->sa", features, inverse, features))


@pytest.mark.parametrize("one_hot", [True, False])
def test_opdop_is_the_printed_recursion(one_hot):
    S, A, H, K, rng = 2, 2, 3, 40, np.random.default_rng(0)
    discounted = random_model(rng, 2, S, A)
    _, r, c, _, rho, _ = discounted.to_arrays()
    model, paid = discounted.with_problem(horizon=H, constraints=["c1>=2.4", "c2>=1"]), [r, *c]
    psi = np.eye(S * A * S).reshape(S, A, S, -1) if one_hot else rng.random((S, A, S, 3))
    phi = np.eye(S * A).reshape(S, A, -1) if one_hot else rng.standard_normal((S, A, 2))
    chosen = {"T": K, "alpha": 0.3, "beta": 0.2, "eta": 0.2, "theta": 0.05, "chi": 1.5}
    run = learn(model, "opdop", parameters=chosen | ({} if one_hot else {"features": phi, "kernel_features": psi}))
    policy, prices, past = np.full((H, S, A), 1 / A), np.zeros(2), {}
    for k, (_, played) in enumerate(run.iterates.policies):
        assert np.asarray(played) == pytest.approx(policy, abs=1e-9)
        assert run.iterates.multipliers[k] == pytest.approx(prices, abs=1e-9)
        Q, V = np.zeros((H, S, A, 3)), np.zeros((H + 1, S, 3))
        for h in reversed(range(H)):
            s, following = run.recording.episodes.states[k, h : h + 2]
            a = run.recording.episodes.actions[k, h]
            for signal in range(3):
                lists = past.setdefault((h, signal), ([], [], [], []))
                integral = np.einsum("satj,t->saj", psi, V[h + 1, :, signal])
                Q[h, ..., signal] = (ridge(phi, *lists[:2], 0.2) + ridge(integral, *lists[2:], 0.2)).clip(0, H - h)
                news = phi[s, a], paid[signal][s, a], integral[s, a], V[h + 1, following, signal]
                for each, new in zip(lists, news):
                    each.append(new)
            V[h] = np.einsum("sa,sal->sl", policy[h], Q[h])
        policy = (0.95 * policy + 0.05 / A) * np.exp(0.3 * Q @ [1, *prices])
        policy /= policy.sum(axis=2, keepdims=True)
        prices = (prices + 0.2 * (model.posed.signed_limits - rho @ V[0, :, 1:])).clip(0, 1.5)
    assert run.iterates.multipliers.max() > 0


def test_regret_and_violation_grow_more_slowly_than_the_episodes():
    """Sixteen times the episodes. Regret alone can be negative, so the violation is priced in, above λ*."""
    assert cmdp_lp.solve(INVENTORY).multipliers[0] < 1.5
    (early, early_violation, _), (late, late_violation, run) = (totals(INVENTORY, T=K) for K in (250, 4000))
    assert run.parameters["dimension"] == 5
    assert 0 < late_violation < 16**0.75 * early_violation
    assert 0 < late + 2 * late_violation < 16**0.75 * (early + 2 * early_violation)


def test_regret_is_sublinear_on_a_tabular_model_whose_limit_is_slack():
    model = cmdp_lp.load("example:garnet,states=3,actions=2,constraints=1", horizon=2, constraints=["c1>=0.2"])
    early, late = (totals(model, T=K)[0] for K in (250, 4000))
    assert 0 < late < 16**0.7 * early


def test_it_converges_from_zero_where_the_multiplier_is_large():
    model = bandit([1, 0], [[0, 0.4]], [0.3]).with_problem(horizon=1)
    assert cmdp_lp.solve(model).multipliers[0] == pytest.approx(2.5)
    regret, violation, run = totals(model, T=10_000)
    assert abs(regret) / 10_000 < 0.1 and violation / 10_000 < 0.04
    assert run.iterates.multipliers[0] == 0 and 2 < run.iterates.multipliers[5000:].mean() < 3


def test_the_theorys_bonus_is_said_to_prevent_learning():
    run = learn(INVENTORY, "opdop", parameters={"T": 50, "constants": "theory"})
    assert "nothing was learnt" in run.notes[0] and run.policy.by_row == pytest.approx(0.25)
    assert not learn(INVENTORY, "opdop", parameters={"T": 50}).notes


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (cmdp_lp.load("example:rover"), {}, "needs a horizon"),
        (INVENTORY, {"parameters": {"T": 10**9}}, "T can be at most"),
        (INVENTORY, {"parameters": {"theta": 2}}, "at most 1"),
        (INVENTORY, {"parameters": {"features": "one-hot"}, "known_model": True}, "features has no meaning"),
        (INVENTORY, {"parameters": {"kernel_features": np.ones((10, 4, 3))}}, r"\(10, 4, 10, n\)"),
        (INVENTORY, {"parameters": {"kernel_features": np.full((10, 4, 10, 1), 1e9)}}, "Rescale"),
        (bandit([1], [], []).with_problem(horizon=2), {"parameters": {"kernel_features": "signals"}}, "next1"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        learn(model, "opdop", **options)
