"""Counts each client's requests in a Django cache, a minute at a time."""

import hashlib
import ipaddress
import math
from contextlib import suppress
from time import time

from django.core.cache.backends.base import BaseCache

_WINDOW = 60
_IPV6_SUBSCRIBER_BITS = 64


def seconds_to_wait(cache: BaseCache, client: str, per_minute: int) -> int:
    """Counts a request. Returns 0 if it is within the limit, or else the time until one is."""
    window, elapsed = divmod(time(), _WINDOW)
    # Hashed, as some caches limit a key's length and characters.
    digest = hashlib.sha256(_network_of(client).encode(errors="replace")).hexdigest()
    key = f"namecheck:{window:.0f}:{digest}"
    count = 1
    if not cache.add(key, count, timeout=_WINDOW):
        with suppress(ValueError):  # The entry has just been evicted.
            count = cache.incr(key)
    return 0 if count <= per_minute else math.ceil(_WINDOW - elapsed)


def _network_of(client: str) -> str:
    """Gives all IPv6 addresses of one subscriber the same name, since each has very many."""
    try:
        address = ipaddress.IPv6Address(client)
    except ValueError:
        return client
    network = ipaddress.IPv6Network((int(address), _IPV6_SUBSCRIBER_BITS), strict=False)
    return str(address.ipv4_mapped or network)
