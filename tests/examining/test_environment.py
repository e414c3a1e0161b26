"""Any model as a Gymnasium environment, and the agents that are trained on one as policies."""

from typing import NamedTuple

import numpy as np
import pytest

import cmdp_lp
import verify

gymnasium = pytest.importorskip("gymnasium")

ROVER = cmdp_lp.load("example:rover")
GARNET = cmdp_lp.load("example:garnet,states=4,actions=2,constraints=2,seed=1").with_problem(discount=0.6)
CHAIN = cmdp_lp.CMDP.from_arrays(
    [[[0.2, 0.8, 0], [0, 0.3, 0.7]], [[0.5, 0, 0.5], [0, 0, 1]], [[0, 0, 1], [0, 0, 1]]],
    [[1, 2], [3, 0], [0, 0]],
    None,
    None,
    [0.7, 0.3, 0],
    0.5,
)
MODELS = {
    "named, with action sets": ROVER.with_problem(discount=0.7),
    "minimised, with both sides": GARNET.with_problem(minimize="reward", constraints=["c2<=9"]),
    "discount 0": GARNET.with_problem(discount=0),
    "a discounted horizon": GARNET.with_problem(discount=0.8, horizon=3),
    "a total": CHAIN.with_problem(until=2),
    "a chance, with memory": CHAIN.with_problem(discount=1, constraints=["reach[1]<=0.9"]),
}


class Stock(NamedTuple):
    level: int


def shop(**problem):
    def step(state, action):
        yield 1, Stock(min(state.level + action[1], 2)), {"reward": state.level - action[1]}

    return cmdp_lp.CMDP.from_rules(Stock(0), lambda state: [("order", 0), ("order", 1)], step, **problem)


@pytest.mark.parametrize("observation", ["discrete", "one-hot"])
@pytest.mark.parametrize("name", MODELS)
def test_gymnasium_accepts_it(name, observation):
    from gymnasium.utils.env_checker import check_env

    check_env(MODELS[name].to_gymnasium(observation=observation), skip_render_check=True)


@pytest.mark.parametrize("name", MODELS)
def test_plain_sums_have_the_values_as_their_means(name):
    model = MODELS[name]
    env = model.to_gymnasium()
    rng = np.random.default_rng(0)
    env.reset(seed=1)
    sums = np.zeros((2000, 1 + len(model.constraints)))
    for episode in sums:
        _, info = env.reset()
        ended = False
        while not ended:
            actions = np.flatnonzero(info["action_mask"])
            _, reward, ended, truncated, info = env.step(actions[rng.integers(len(actions))])
            episode += [reward, *info["costs"]]
            assert not truncated and not info["action_replaced"] and info["cost"] == [*info["costs"], 0][0]
    exists = model.posed.decisions.spread(np.ones(model.posed.decisions.rows))
    found = cmdp_lp.evaluate(model, exists / exists.sum(axis=-1, keepdims=True))
    gain = found.value if model.objective.sense == "maximize" else -found.value
    errors = sums.mean(axis=0) - [gain, *(env.cost_limits - found.margins)]
    assert (np.abs(errors) <= 4.5 * sums.std(axis=0) / np.sqrt(len(sums)) + 1e-9).all()


def test_six_values_and_a_missing_action():
    env = ROVER.to_gymnasium("one-hot", six_values=True)
    observation, info = env.reset(seed=0)
    assert observation.tolist() == ROVER.initial.tolist()
    _, _, cost, _, _, info = env.step(int(info["action_mask"].argmin()))
    assert cost == info["costs"][0] and info["action_replaced"]


@pytest.mark.parametrize("problem", [{"average": True}, {"discount": 1}])
def test_a_model_without_episodes_is_refused(problem):
    with pytest.raises(cmdp_lp.InputError, match="horizon"):
        GARNET.with_problem(**problem).to_gymnasium()


def test_every_form_of_an_agent_gives_the_same_values():
    optimum = cmdp_lp.solve(ROVER)
    table = np.asarray(optimum.policy)
    named = {}
    for state, action, chance in optimum.policy.rows():
        named.setdefault(state, {})[action] = chance
    for agent in [named, named.get, lambda number: table[number], dict(enumerate(table.tolist()))]:
        assert cmdp_lp.evaluate(ROVER, agent).value == pytest.approx(optimum.value)
        assert verify.check(ROVER, agent)


def test_an_agent_may_depend_on_the_step():
    model = GARNET.with_problem(horizon=3)
    actions = np.random.default_rng(0).integers(2, size=(3, 4))
    actions[:, 0] = [0, 1, 0]
    expected = cmdp_lp.evaluate(model, np.identity(2)[actions]).value
    for agent in [
        lambda state, step: actions[step, state],
        lambda t, s: actions[t, s],
        dict(np.ndenumerate(actions)),
    ]:
        assert cmdp_lp.evaluate(model, agent).value == pytest.approx(expected)
    stationary = cmdp_lp.evaluate(model, np.identity(2)[actions[0]]).value
    assert cmdp_lp.evaluate(model, lambda state: actions[0, state]).value == pytest.approx(stationary)


def test_an_agent_gets_and_gives_the_values_of_the_rules():
    model = shop(horizon=4)
    assert cmdp_lp.evaluate(model, lambda state: ("order", int(state.level < 1))).value == pytest.approx(2)
    assert cmdp_lp.evaluate(model, {Stock(0): ("order", 0)}).value == 0  # it meets no other state
    assert cmdp_lp.evaluate(model, lambda state: (0.0, 1.0)).value == pytest.approx(1)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ({"lander": "drive"}, "State 'plain'.*no entry"),
        ({"landr": "drive"}, "Did you mean 'lander'"),
        (lambda state: "fly", "State 'lander'.*Unknown action 'fly'"),
        (lambda state: "drill", "does not exist there"),
        (lambda state: [0.5], "probabilities"),
        (lambda state: 1 / 0, "State 'lander'.*ZeroDivisionError"),
        (lambda state, rng=np.random.default_rng(0): rng.integers(2), "from call to call"),  # noqa: B008
    ],
)
def test_a_bad_agent_is_refused_at_its_state(agent, message):
    with pytest.raises(cmdp_lp.InputError, match=message):
        cmdp_lp.evaluate(ROVER, agent)
