"""Takes apart the server's binary replies, and uses no part of one that is not exactly right."""

import struct
from collections.abc import Iterator
from enum import IntEnum

PROTOCOL = 2

_COUNT = struct.Struct("<I")
_HASH = struct.Struct("<Q")


class BadReply(Exception):
    """A reply that is cut short, malformed, or of an unknown version."""


class Status(IntEnum):
    CURRENT = 0
    OUT_OF_DATE = 1
    OTHER_SERVER = 2


def split_status(reply: object) -> tuple[Status, memoryview]:
    """Returns the status of a read or a poll, and what follows it."""
    if not isinstance(reply, bytes) or len(reply) < 2:
        raise BadReply("a reply has no status")
    if reply[0] != PROTOCOL:
        raise BadReply(f"a reply is of protocol {reply[0]}, and this client knows {PROTOCOL}")
    if reply[1] not in list(Status) or (reply[1] != Status.CURRENT and len(reply) > 2):
        raise BadReply(f"a reply of {len(reply)} bytes has the status {reply[1]}")
    return Status(reply[1]), memoryview(reply)[2:]


def split_poll(body: memoryview, filters: int) -> tuple[bytes, list[Iterator[tuple[int]]]]:
    """Returns a poll's next cursor, and the new hashes of each filter."""
    cursor, body = _split_counted(body, 1)
    hashes = []
    for _ in range(filters):
        packed, body = _split_counted(body, _HASH.size)
        hashes.append(_HASH.iter_unpack(packed))
    if body:
        raise BadReply("a poll's reply is longer than its counts say")
    return bytes(cursor), hashes


def _split_counted(body: memoryview, item_size: int) -> tuple[memoryview, memoryview]:
    """Reads a count. Returns that many items, and the rest."""
    if len(body) >= _COUNT.size:
        end = _COUNT.size + _COUNT.unpack_from(body)[0] * item_size
        if end <= len(body):
            return body[_COUNT.size : end], body[end:]
    raise BadReply("a poll's reply is shorter than its counts say")
