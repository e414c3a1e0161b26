"""Moved."""

from cmdp_lp.model.cmdp import with_kernels as with_kernels
from cmdp_lp.model.cmdp import with_signals as with_signals
