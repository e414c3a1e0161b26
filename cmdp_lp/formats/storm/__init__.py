"""The former name of `prism`, until sources.py has moved."""

from cmdp_lp.formats.prism import read as read
from cmdp_lp.formats.prism import read_with_property as read_with_property
