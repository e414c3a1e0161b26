"""Names that have moved."""

from cmdp_lp.formats.policies import listed_policies
from cmdp_lp.formats.table import ListedPolicy

__all__ = ["ListedPolicy", "listed_policies"]
