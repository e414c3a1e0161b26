"""Moved."""

from cmdp_lp.model.values import visits_of as visits_of
