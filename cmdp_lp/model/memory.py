"""Moved."""

from cmdp_lp.model.product import AT_START as AT_START
