"""PostgreSQL's hashtext() on a little-endian machine, which Citus puts in long names."""

import struct

_SEED = 0x9E3779B9 + 3923095
_BLOCK = struct.Struct("<3I")
_PADDING = bytes(_BLOCK.size)
_BLOCK_ROTATIONS = (4, 6, 8, 16, 19, 4)
_FINAL_ROTATIONS = (14, 11, 25, 16, 4, 14, 24)
_MASK = 0xFFFFFFFF


def hashtext(text: bytes) -> int:
    """Returns a signed 32-bit integer.

    A number is cut to 32 bits only before it is rotated or returned, since sums and exclusive-ors
    carry nothing downwards.
    """
    a = b = c = _SEED + len(text)
    padded = text + _PADDING
    tail = len(text) - len(text) % _BLOCK.size

    for at in range(0, tail, _BLOCK.size):
        x, y, z = _BLOCK.unpack_from(padded, at)
        a, b, c = a + x, b + y, c + z
        for bits in _BLOCK_ROTATIONS:
            c &= _MASK
            a, b, c = b, c + b, (a - c) ^ (c << bits | c >> 32 - bits)

    x, y, z = _BLOCK.unpack_from(padded, tail)
    a, b, c = a + x, (b + y) & _MASK, c + (z << 8)
    for bits in _FINAL_ROTATIONS:
        a, b, c = b, ((c ^ b) - (b << bits | b >> 32 - bits)) & _MASK, a
    return int(b - 2**32 if b >= 2**31 else b)
