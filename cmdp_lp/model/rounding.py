"""Moved."""

from cmdp_lp.model.probabilities import take_tolerance as take_tolerance
