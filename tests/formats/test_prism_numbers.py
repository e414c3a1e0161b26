"""A PRISM model's floats are the file's numbers to the last bit, and its fractions exactly."""

import pickle
import random
from fractions import Fraction as F

import pytest
from formats.samples import meaning, put

import cmdp_lp


def chain(folder, chance, reward, length=3):
    """Moves on from x with that chance, and its state x has the number x."""
    text = f"""mdp module m x:[0..{length}]; [go] x<{length} -> ({chance}):(x'=x+1) + 1-({chance}):true; endmodule
        rewards x<{length} : {reward}; [go] true : -1; endrewards"""
    return cmdp_lp.load(put(folder, "m.prism", text), discount=0.5)


def require_numbers(model, chance, reward):
    stage = model.dynamics.stages[0]
    found = meaning(model)
    for x in range(len(model.states) - 1):
        assert found[0, x, "go"] == ({x: 1 - chance(x), x + 1: chance(x)}, {"reward": reward(x) - 1})
        floats = [*stage.kernel[[x]].data, stage.signals["reward"][x]]
        assert floats == list(map(float, [1 - chance(x), chance(x), reward(x) - 1]))


@pytest.mark.parametrize(
    ("chance", "reward", "true_chance", "true_reward"),
    [
        ("0.999999999", "1.000000001", lambda x: 1 - F(1, 10**9), lambda x: 1 + F(1, 10**9)),
        ("1/(x+2)", "x=1 ? 0.1 : pow(x,2)/7", lambda x: F(1, x + 2), lambda x: [0, F(1, 10), F(4, 7)][x]),
        ("0.12345678901234567891", "1/3", lambda x: F("0.12345678901234567891"), lambda x: F(1, 3)),
        ("0.1/(x+0.7)", "0", lambda x: F(1, 10 * x + 7), lambda x: 0),
        ("1/(1e8+x)", "0", lambda x: F(1, 10**8 + x), lambda x: 0),
        ("pow(0.1,x+1)", "0", lambda x: F(1, 10 ** (x + 1)), lambda x: 0),
        ("0.5", "floor((100+x)*0.29)", lambda x: F(1, 2), lambda x: 29),
        ("0.5", "(x*1e15+0.1)-x*1e15", lambda x: F(1, 2), lambda x: F(1, 10)),
    ],
    ids=["cancelling", "by state", "long", "divisor", "large divisor", "power", "floor", "absorbed"],
)
def test_numbers_that_doubles_miss(tmp_path, chance, reward, true_chance, true_reward):
    require_numbers(chain(tmp_path, chance, reward), true_chance, true_reward)


def random_expression(rng, depth):
    """Its text, and the same in Python's fractions."""
    if depth == 0:
        number = rng.choice(["x", "3", "0.1", "0.35", "1.7"])
        return number, "F(x)" if number == "x" else f"F('{number}')"
    form = rng.choice(["({}+{})", "({}-{})", "({}*{})", "min({},{})", "max({},{})", "({}/7-{})"])
    operands = [random_expression(rng, depth - 1) for _ in range(2)]
    return tuple(form.format(*texts) for texts in zip(*operands))


def test_random_rewards_are_exact(tmp_path):
    rng = random.Random(0)
    expressions = [random_expression(rng, 3) for _ in range(40)]
    rewards = " ".join(f'rewards "r{k}" true : {text}; endrewards' for k, (text, _) in enumerate(expressions))
    text = f"mdp module m x:[0..9]; [go] true -> (x'=min(x+1,9)); endmodule {rewards}"
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), discount=0.5, maximize="r0")
    for (_, x, _), (_, signals) in meaning(model).items():
        assert signals == {f"r{k}": eval(code, {"F": F, "x": x}) for k, (_, code) in enumerate(expressions)}


@pytest.mark.parametrize("seed", range(4))
def test_rates_over_their_sum_are_exact(tmp_path, seed):
    rng = random.Random(seed)
    birth, death, cost = (F(rng.randrange(1, 20), 10) for _ in range(3))
    chance = f"{float(birth)}*(x+1)/({float(birth)}*(x+1)+{float(death)}*(200-x))"
    reward = f"x<50 ? {float(cost)}/(x+3) : (1-x)/(2*x+1)"
    require_numbers(
        chain(tmp_path, chance, reward, 200),
        lambda x: birth * (x + 1) / (birth * (x + 1) + death * (200 - x)),
        lambda x: cost / (x + 3) if x < 50 else F(1 - x, 2 * x + 1),
    )


def test_a_divisor_that_is_0_only_in_fractions_is_not_passed_over(tmp_path):
    with pytest.raises(cmdp_lp.InputError, match=r"zero|finite"):
        chain(tmp_path, "0.5", "1/((x+0.1)*3-0.3)")


def test_modules_multiply_their_chances(tmp_path):
    text = """mdp
        module a x:[0..1]; [go] true -> 1/3:(x'=1) + 2/3:(x'=0); endmodule
        module b y:[0..0]; [go] true -> 0.1:true + 0.2:true + 0.7:true; endmodule
        module c z:[0..1]; [go] true -> 1/7:(z'=1) + 6/7:(z'=0); endmodule rewards true:1; endrewards"""
    moves, _ = meaning(cmdp_lp.load(put(tmp_path, "m.prism", text), discount=0.5))[0, 0, "go"]
    assert sorted(moves.values()) == [F(1, 21), F(2, 21), F(6, 21), F(12, 21)]


def test_a_chance_that_is_0_only_in_fractions_leads_nowhere(tmp_path):
    text = """mdp module m x:[0..2]; [go] x=0 -> 0.3:true + 0.7:(x'=1) + (x+0.1)*3-0.3:(x'=2); endmodule
        rewards true:1; endrewards"""
    assert cmdp_lp.load(put(tmp_path, "m.prism", text), discount=0.5).state_names == ("x=0", "x=1")


def test_long_fractions_survive_pickling(tmp_path):
    model = pickle.loads(pickle.dumps(chain(tmp_path, "pow(0.1,x+1)", "0", 40)))
    require_numbers(model, lambda x: F(1, 10 ** (x + 1)), lambda x: 0)
