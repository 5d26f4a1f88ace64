"""A client for namecheck, the PostgreSQL extension that says whether a name may be had."""

from .client import Namecheck, Stats
from .errors import MirrorError, NamecheckError, PolicyError
from .policy import Policy
from .verdict import Verdict
from .write_errors import verdict_from_error

__all__ = [
    "MirrorError",
    "Namecheck",
    "NamecheckError",
    "Policy",
    "PolicyError",
    "Stats",
    "Verdict",
    "verdict_from_error",
]
