"""Loads the C core, which an installation without a compiler lacks."""

import json
import os
import random
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .errors import NamecheckError
from .verdict import Verdict, parse_verdict

if TYPE_CHECKING:
    from ._core import Client

try:
    from . import _core
except ImportError:
    IS_BUILT = False
else:
    IS_BUILT = True
    os.register_at_fork(after_in_child=_core.after_fork)

NOT_BUILT = (
    "namecheck was installed without its C module; install it again with a C compiler,"
    " Python's headers and, in a checkout, xxhash.h"
)

# From core/client/client.h.
UNKNOWN, AVAILABLE, TAKEN, BAD_FORMAT = 0, 1, 2, 4
WITH_HOLDER, WITH_CURRENT_NAME = 1, 2

# Not the module's own generator: an application may seed that, and alike in all its processes.
system_random = random.SystemRandom()


def new_client(document_or_taken_bytes: str | int) -> "Client":
    """Makes a policy from its JSON, or an empty mirror."""
    if not IS_BUILT:
        raise NamecheckError(NOT_BUILT)
    return _core.Client(document_or_taken_bytes)


def info(client: "Client") -> dict[str, Any]:
    return dict(json.loads(client.info()))


def seed() -> int:
    return system_random.getrandbits(32)


def verdict_of(answer: int | bytes, language: str, decided_by: str | None = None) -> Verdict:
    """Returns the verdict for a check's result, which must not be UNKNOWN."""
    if isinstance(answer, int):
        return _plain_verdict(answer, language, decided_by)
    verdict = parse_verdict(answer)
    return verdict._replace(decided_by=decided_by) if decided_by else verdict


@lru_cache(maxsize=256)
def _plain_verdict(answer: int, language: str, decided_by: str | None) -> Verdict:
    return verdict_of(_core.verdict(answer, language), language, decided_by)
