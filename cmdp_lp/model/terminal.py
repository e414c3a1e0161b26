"""Moved."""

from cmdp_lp.model.endings import as_given as as_given
