"""Reading an answer: frames, notebooks, and the report's account of a policy."""

from typing import NamedTuple

import numpy as np
import pytest

import cmdp_lp
import verify
from cmdp_lp import CMDP


class Door(NamedTuple):
    side: str
    state: bool


def solved(model):
    return verify.describe(model, cmdp_lp.solve(model))


def door(leave="leave", **problem):
    """Staying pays for ever, and leaving is safe from the next step on."""

    def step(state, action):
        following = state if action == "stay" else Door("out", True)
        yield 1, following, {"reward": following.side == "in", "safe": state.side == "out"}

    return CMDP.from_rules(Door("in", False), lambda state: ["stay", leave][: 2 - state.state], step, **problem)


def test_a_frame_has_the_variables_and_the_visits():
    model = door(discount=0.9, constraints=["safe>=4.5"])
    optimum = cmdp_lp.solve(model)
    for frame in (optimum.to_frame(), cmdp_lp.evaluate(model, optimum.mixture).to_frame()):
        assert list(frame) == ["state", "side", "state.state", "action", "probability", "visits"]
        assert list(frame["state"]) == [Door("in", False), Door("in", False), Door("out", True)]
        assert list(frame["side"] + " " + frame["action"]) == ["in stay", "in leave", "out stay"]
        assert list(frame["visits"]) == pytest.approx([5, 0.5, 4.5])
        assert list(frame["probability"]) == pytest.approx([10 / 11, 1 / 11, 1])
    assert optimum.occupancy == pytest.approx(np.array([[5, 0.5], [4.5, 0]]))


def test_with_a_horizon_each_step_has_one_visit():
    frame = cmdp_lp.solve(door(horizon=4, constraints=["safe>=1.5"])).to_frame()
    assert list(frame.groupby("step")["visits"].sum()) == pytest.approx([1] * 4)


def test_a_mixture_that_no_policy_stands_for_is_listed_by_parts():
    frame = cmdp_lp.solve(door(average=True, constraints=["safe>=0.25"])).to_frame()
    assert sorted(frame.groupby("policy")["weight"].first()) == pytest.approx([0.25, 0.75])
    assert frame.groupby("side")["visits"].sum().to_dict() == pytest.approx({"in": 0.75, "out": 0.25})


def test_a_notebook_gets_short_escaped_tables():
    model = door("<script>", discount=0.9, constraints=["safe>=4.5"])
    optimum = cmdp_lp.solve(model)
    for shown in (
        model,
        optimum,
        cmdp_lp.evaluate(model, optimum.policy),
        cmdp_lp.solve(model, deterministic=True),
    ):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
    assert "safe&gt;=20" in cmdp_lp.solve(model.with_problem(constraints=["safe>=20"]))._repr_html_()
    assert cmdp_lp.solve(cmdp_lp.load("example:mars-rover"))._repr_html_().count("<tr>") < 20


@pytest.mark.parametrize("problem", [{"discount": 0.9}, {"horizon": 4}])
def test_the_report_shows_where_the_policy_randomises_and_maps_it(problem):
    report = solved(door(constraints=["safe>=1.5"], **problem))
    tosses = report.tables["randomised"]
    assert list(tosses["state"]) == ["side=in & state=false"] * 2
    assert tosses["probability"].sum() == pytest.approx(1)
    figure = report.figures["policy-grid"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("side", "state")
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0, 0]]
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "randomised" not in solved(door(**problem)).tables
