"""What a report says of a number that is known only to lie in an interval."""

import pytest

import cmdp_lp
import verify
from cmdp_lp.numbers.intervals import Interval
from verify.report.numbers import proved


@pytest.mark.parametrize(
    ("bounds", "text"),
    [
        (Interval(3.141590, 3.141594), "3.14159"),
        (Interval.around(1e7, 1e-3), "1e7"),
        (Interval.around(1200.4, 20), "1.2e3"),
        (Interval.around(9_997_125, 4e5), "[9.59e6, 1.04e7]"),
        (Interval.around(0, 1e-15), "0"),
        (Interval.around(0, 1e-3), "[-0.001, 0.001]"),
    ],
)
def test_no_more_digits_than_are_proved(bounds, text):
    assert proved(bounds, 7, negligible=1e-12) == text


@pytest.mark.parametrize("required", [False, True])
def test_a_guarantee_whose_interval_holds_its_bound_is_undecided(required):
    mine = verify.claim("mine", "A sentence.", guarantee=True)(lambda _: verify.Finding(Interval(0, 1), "<=", 0.4))
    report = verify.verify(cmdp_lp.load("example:rover"), "plug-in", claims=[mine], require_guarantee=required)
    assert report.guarantee == report.to_json()["guarantee"] == report.outcome == "undecided"
    assert "It is undecided whether the run meets the guarantee" in repr(report)
