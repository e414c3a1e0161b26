"""Moved."""

from cmdp_lp.model.goals import uniform_over as uniform_over
