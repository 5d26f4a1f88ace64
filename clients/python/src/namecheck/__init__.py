"""A client for namecheck, the PostgreSQL extension that says whether a name may be had."""

from .client import Namecheck, Stats
from .errors import MirrorError, NamecheckError
from .verdict import Verdict, verdict_from_error

__all__ = ["MirrorError", "Namecheck", "NamecheckError", "Stats", "Verdict", "verdict_from_error"]
