"""Moved."""

from cmdp_lp.model.signals import Signal as Signal
from cmdp_lp.model.signals import Target as Target
from cmdp_lp.model.signals import identity as identity
from cmdp_lp.model.signals import parse_signal as parse_signal
