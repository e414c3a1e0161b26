"""Questions about where episodes end: a saved gym: model answers as the environment does, or refuses."""

import pytest
from pytest import approx

import cmdp_lp

pytest.importorskip("gymnasium")

LAKE = "gym:FrozenLake-v1"
HOLES = "5,7,11,12"


@pytest.fixture(params=[".json", ".npz"])
def saved(request, tmp_path):
    def save(source, **question):
        path = tmp_path / f"model{request.param}"
        cmdp_lp.save(cmdp_lp.load(source, **question), path)
        return path

    return save


def value(source, **question):
    return cmdp_lp.solve(cmdp_lp.load(source, **question)).value


@pytest.mark.parametrize(
    "question",
    [
        {"constraints": [f"reach[{HOLES}]<=0.1"]},
        {"maximize": "reach[3,15]"},  # moves do enter 3
        {"maximize": "avoid[5]"},
        {"maximize": "enter[15]"},
        {"until": f"15,{HOLES}"},
    ],
    ids=str,
)
def test_a_saved_model_refuses_what_it_has_forgotten(saved, question):
    with pytest.raises(cmdp_lp.InputError, match="a saved gym: model does not keep that"):
        cmdp_lp.load(saved(LAKE, discount=1), **question)
    assert value(saved(LAKE, discount=1, **question)) == approx(value(LAKE, discount=1, **question))


@pytest.mark.parametrize(
    "question", [{"maximize": "reach[14]"}, {"maximize": "reach[end]", "horizon": 9}, {"until": "end"}], ids=str
)
def test_a_saved_model_answers_the_rest(saved, question):
    assert value(saved(LAKE, discount=1), **question) == approx(value(LAKE, discount=1, **question))


def test_a_saved_target_cannot_be_dropped(saved):
    path = saved("gym:CliffWalking-v1", until=47)  # the file's walker would go on from the goal
    assert value(path) == value(path, until=47) == approx(-13)
    with pytest.raises(cmdp_lp.InputError, match="end an episode in state 47"):
        cmdp_lp.load(path, discount=0.9)


def test_a_model_that_is_saved_twice_still_refuses(saved):
    with pytest.raises(cmdp_lp.InputError, match="does not keep that"):
        cmdp_lp.load(saved(saved(LAKE, discount=1)), maximize="reach[15]")


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("signal", "expected"),
    [("reach[end]", 2 / 3), ("reach[1]", 1 / 3), ("avoid[1]", 2 / 3), ("avoid[end]", 1 / 3)],
)
def test_a_last_move_enters_both_its_cell_and_the_sink(signal, expected, exact):
    # From the corner, each action slides to three of the four sides. One side is the hole, and one the goal.
    sense = "maximize" if signal.startswith("reach") else "minimize"
    model = cmdp_lp.load(f"{LAKE},desc=SH/GF", horizon=1, **{sense: signal})
    assert cmdp_lp.solve(model, exact=exact).value == approx(expected)
