import json
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path

import awkward
import brute_force
import numpy as np
import pytest
from models import bandit, random_model

import cmdp_lp
import verify


def test_a_bandits_curve_is_the_hull_of_its_actions():
    # The second action lies on an edge, and the last ties with the one before it on the signal.
    model = bandit([1, 0.9, 0.8, 0.3, 0.2, 0, 1], [[0.2, 0.4, 0.6, 0.5, 1, 1, 0.1]], [0.5])
    curve = verify.frontier(model, "c1")
    assert curve.range == pytest.approx((0.1, 1))
    table = curve.tables["breakpoints"][["limit", "value", "multiplier"]].to_numpy()
    assert table == pytest.approx(np.array([[0.2, 1, 0], [0.6, 0.8, 0.5], [1, 0.2, 1.5]]))


@pytest.mark.parametrize("seed", range(8))
def test_every_piece_agrees_with_a_solve_at_its_middle(seed):
    model = random_model(np.random.default_rng(seed), d=2, states=6)
    model = model.with_problem(
        **[{}, {"minimize": "reward"}, {"horizon": 4}, {"maximize": "c2"}][seed // 2 % 4 if seed < 7 else 0]
    )
    signal = "c1" if seed < 6 else "action[0]"
    points = verify.frontier(model, signal).to_json()["breakpoints"]
    pieces = [pair for pair in pairwise(points) if pair[0]["side"] == pair[1]["side"]]
    assert pieces and {point["side"] for point in points} == (
        {"at_least"} if seed < 6 else {"at_least", "at_most"}
    )
    for one, other in pieces:
        limit = f"{signal}{'>=' if one['side'] == 'at_least' else '<='}{(one['limit'] + other['limit']) / 2!r}"
        optimum = cmdp_lp.solve(model.with_problem(constraints=[limit]), "lp")
        assert optimum.value == pytest.approx((one["value"] + other["value"]) / 2, abs=1e-8)
        assert optimum.multipliers[0 if seed < 6 else 2] == pytest.approx(other["multiplier"], rel=1e-5)


def test_other_limits_that_conflict():
    curve = verify.frontier(bandit([1, 0], [[0, 1], [0, 1]], [0.5, 2]), "c1")
    assert (curve.range, curve.outcome) == (None, "no")


def test_a_limit_on_the_other_side_of_the_signal_is_held():
    model = bandit([1, 0], [[1, 0]], [0.2])
    for objective in ("maximize", "minimize"):
        band = model.with_problem(constraints=["c1<=0.5"], **{objective: "reward"})
        ends = verify.frontier(band, "c1").tables["breakpoints"].groupby("side").limit.last()
        assert ends[["at_most", "at_least"]].tolist() == pytest.approx([0.2, 0.5])


def test_a_rare_failure_gets_its_exact_ends(tmp_path):
    up = [["up", "run", "up", "0.999999"], ["up", "run", "down", "0.000001"], ["up", "stop", "end", 1]]
    down = [["down", "repair", "up", "0.9999999"], ["down", "repair", "end", "0.0000001"]]
    signals = {"reward": [["up", "run", 1]], "cost": [["down", "repair", 1]]}
    document = {"discount": 1, "initial": {"up": 1}, "transitions": up + down, "signals": signals}
    (tmp_path / "rare.json").write_text(json.dumps(document))
    curve = verify.frontier(cmdp_lp.load(tmp_path / "rare.json", constraints=["cost<=2e7"]), "cost")
    assert curve.range == pytest.approx((0, 1e7), rel=1e-14, abs=0)
    table = curve.tables["breakpoints"][["limit", "value"]].to_numpy()
    assert table == pytest.approx(np.array([[1e7, 1e13], [0, 0]]), rel=1e-9)


def curve_of(model, signal, **options):
    table = verify.frontier(model, signal, **options).tables["breakpoints"].sort_values("limit")
    return table.limit.to_numpy(), table.value.to_numpy()


def test_a_fine_curve_and_a_rough_one_agree_with_solves():
    model = cmdp_lp.load("example:slippery,size=9,constraints=3,discount=0.95")
    limits, values = curve_of(model, "c2")
    assert len(limits) > 30
    for limit in np.linspace(limits[0], limits[-1], 6)[1:-1].tolist():
        optimum = cmdp_lp.solve(model.with_problem(constraints=[f"c2>={limit!r}"]), "lp")
        assert np.interp(limit, limits, values) == pytest.approx(optimum.value, rel=5e-9)
    rough = curve_of(model, "c2", tolerance=0.02)  # by solves alone
    assert len(rough[0]) < 8
    assert (np.interp(limits, *rough) <= values + 1e-7).all()
    assert np.interp(limits.mean(), *rough) == pytest.approx(np.interp(limits.mean(), limits, values), rel=0.1)


def check_against_every_policy(kind, seed):
    """The last limit is varied, and the others are set where some mixture meets them."""
    asked = brute_force.question(kind, np.random.default_rng(seed))
    values = brute_force.deterministic_values(asked, most=256)
    if values is None or len(asked.goals) < 2 or not len(values := values[np.isfinite(values).all(axis=1)]):
        return False
    asked.limits = [Fraction(int(np.floor(8 * each + 1e-9)), 8) for each in values.mean(axis=0)[1:]]
    *others, goal = asked.goals[1:]
    if goal.name in [other.name for other in others]:
        return False
    try:
        model = brute_force.model_of(asked)
    except cmdp_lp.InputError:
        return False
    limits, found = curve_of(model, goal.name)
    signed = np.sort(limits * goal.sign)

    def best(limit):
        return brute_force.best_mixture(values, [*asked.limits[:-1], limit])[0]

    for limit in [signed[0] - 1, *np.linspace(signed[0], signed[-1], 7) - 1e-9]:
        value = np.interp(limit * goal.sign, limits, found) * asked.goals[0].sign
        assert value == pytest.approx(best(limit), abs=1e-5), (kind, seed)
    assert best(signed[-1] + 1e-4) is None, (kind, seed)
    return True


@pytest.mark.parametrize("kind", brute_force.KINDS)
def test_every_criterion_against_every_policy(kind):
    checked = (seed for seed in range(50) if check_against_every_policy(kind, seed))
    assert len(list(islice(checked, 2))) == 2


def check_against_exact_solves(seed):
    """On a degenerate or badly scaled model, the curve is near the exact one, up or sideways."""
    model = awkward.awkward_model(np.random.default_rng(seed))
    signals = [bound.signal for bound in model.constraints]
    if (
        not signals
        or signals.count(signals[-1]) > 1
        or (curve := verify.frontier(model, signals[-1])).range is None
    ):
        return False
    *held, varied = model.constraints
    table = curve.tables["breakpoints"]
    limits = table.limit.to_numpy() * varied.sign
    values = table.value.to_numpy() * model.objective.sign

    def exact(limit):
        moved = model.with_limits([*(bound.exact_limit for bound in held), Fraction(limit) * varied.sign])
        answer = cmdp_lp.solve(moved, exact=True)
        return answer.value * model.objective.sign if answer.status == "optimal" else -np.inf

    sideways = 1e-8 * np.abs(limits).max() + 1e-100
    up = 1e-8 * np.abs(values).max() + 1e-100
    for limit in [*limits, *(limits[1:] + limits[:-1]) / 2]:
        assert exact(limit + sideways) - up <= np.interp(limit, limits, values) <= exact(limit - sideways) + up, (
            seed
        )
    assert exact(limits[0] - 1e3 * (1 + abs(limits[0]))) <= values[0] + up, seed
    assert exact(limits[-1] + sideways) == -np.inf, seed
    return True


def test_awkward_models_against_exact_arithmetic():
    assert sum(map(check_against_exact_solves, range(15))) >= 5


def test_a_signal_that_a_loop_pays_has_one_end():
    source = Path(__file__).parents[1] / "data" / "criteria" / "shortest-path.csv"
    curve = verify.frontier(cmdp_lp.load(source, discount=1, start="gate", minimize="risk"), "minutes")
    assert curve.to_json()["range"] == (pytest.approx(2), None)
    assert curve.tables["breakpoints"][["limit", "value"]].to_numpy() == pytest.approx(np.array([[6, 0], [2, 1]]))
