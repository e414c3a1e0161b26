"""What `check` asks of the solver on a model that is too large for exact arithmetic."""

import pytest

import cmdp_lp
import verify
from verify.commands.check import passing, scales

MODEL = cmdp_lp.load("example:garnet,states=300,actions=3")
POLICY = cmdp_lp.solve(MODEL).policy


@pytest.mark.parametrize(("epsilon", "least_tolerance"), [(0.1, 1e-6), (None, 1e-9)])
def test_a_pass_takes_one_solve_which_is_only_as_close_as_epsilon_asks(epsilon, least_tolerance, monkeypatch):
    asked = []

    def solve(model, tolerance=None, progress=None):
        asked.append(tolerance)
        return cmdp_lp.solve(model, tolerance=tolerance)

    monkeypatch.setattr(passing, "solve", solve)
    monkeypatch.setattr(scales, "solve", solve)
    assert verify.check(MODEL, POLICY, epsilon=epsilon).passed
    assert len(asked) == 1 and asked[0] >= least_tolerance


def test_an_optimum_that_cannot_be_certified_brings_no_advice_about_other_commands(monkeypatch):
    def undecided(model, tolerance, progress):
        raise cmdp_lp.UndecidedError("Try a looser --tolerance, or --exact.", 0.0, 2.0)

    monkeypatch.setattr(passing, "solve", undecided)
    with pytest.raises(cmdp_lp.UndecidedError) as caught:
        verify.check(MODEL, POLICY)
    assert "--" not in str(caught.value) and (caught.value.lower, caught.value.upper) == (0, 2)
