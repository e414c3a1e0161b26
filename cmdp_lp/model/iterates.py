"""Moved."""

from cmdp_lp.model.policy import Iterates as Iterates
from cmdp_lp.model.policy_arrays import iterates_of as iterates_of
