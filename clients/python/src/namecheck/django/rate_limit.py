"""Counts each client's requests, a minute at a time, where all processes see the counts."""

import fcntl
import ipaddress
import logging
import math
import os
import struct
import tempfile
from contextlib import suppress
from functools import cache as once
from time import time

from django.core.cache.backends.base import BaseCache
from django.core.cache.backends.locmem import LocMemCache
from django.db import connection
from django.utils.crypto import salted_hmac

_WINDOW = 60
_IPV6_SUBSCRIBER_BITS = 64

# The file of counts is a hash table of a fixed size, 1 MB. A slot has a key's hash and its count.
_SLOT = struct.Struct("12sI")
_SLOTS = 1 << 16

_log = logging.getLogger("namecheck")


def seconds_to_wait(cache: BaseCache, client: str, per_minute: int) -> int:
    """Counts a request. Returns 0 if it is within the limit, or else the time until one is."""
    window, elapsed = divmod(time(), _WINDOW)
    key = _hash(f"{window:.0f}:{_network_of(client)}")
    count = None
    # Django's default cache is private to a process, which would multiply the limit.
    if isinstance(cache, LocMemCache):
        try:
            count = _count_in_file(key)
        except OSError as error:
            _warn_once(error.strerror)
    if count is None:
        count = _count_in_cache(cache, f"namecheck:{key.hex()}")
    return 0 if count <= per_minute else math.ceil(_WINDOW - elapsed)


def _hash(text: str) -> bytes:
    """Hashes with the SECRET_KEY, so that nobody can choose a slot or guess the file's name."""
    data = text.encode(errors="replace")
    return bytes(salted_hmac("namecheck.rate_limit", data, algorithm="sha256").digest())


def _count_in_cache(cache: BaseCache, key: str) -> int:
    if not cache.add(key, 1, timeout=_WINDOW):
        with suppress(ValueError):  # The entry has just been evicted.
            return int(cache.incr(key))
    return 1


def _count_in_file(key: bytes) -> int:
    """Counts in a file that this host's processes share. A collision restarts a count."""
    # With the database's name, so that tests do not count against a running site or each other.
    site = _hash(f"{os.geteuid()}:{connection.settings_dict['NAME']}").hex()[:32]
    path = os.path.join(tempfile.gettempdir(), f"namecheck-{site}")
    tag, offset = key[:12], int.from_bytes(key[12:]) % _SLOTS * _SLOT.size

    # Opened each time, since threads and forks that shared a descriptor would share its lock.
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        if os.fstat(file).st_uid != os.geteuid():
            raise PermissionError(0, f"{path} belongs to another user")
        fcntl.flock(file, fcntl.LOCK_EX)
        found, count = _SLOT.unpack(os.pread(file, _SLOT.size, offset).ljust(_SLOT.size, b"\0"))
        count = count + 1 if found == tag else 1
        os.pwrite(file, _SLOT.pack(tag, count), offset)
        return int(count)
    finally:
        os.close(file)


@once
def _warn_once(cause: str | None) -> None:
    _log.warning(
        "the rate limit counts in each process apart, as its temporary file cannot be used (%s);"
        " give CheckView a shared cache",
        cause,
    )


def _network_of(client: str) -> str:
    """Gives all IPv6 addresses of one subscriber the same name, since each has very many."""
    try:
        address = ipaddress.IPv6Address(client)
    except ValueError:
        return client
    network = ipaddress.IPv6Network((int(address), _IPV6_SUBSCRIBER_BITS), strict=False)
    return str(address.ipv4_mapped or network)
