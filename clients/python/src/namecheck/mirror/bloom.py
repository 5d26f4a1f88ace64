"""One filter's bits, laid out as docs/bloom.md specifies."""

import mmap
from collections.abc import Callable

_ROUND_PROBES = 8
_ROUND_MULTIPLIER = 0xF1357AEA2E62A9C5
_PROBE_MULTIPLIER = 0x93D765DD


class Filter:
    """One thread writes it. Others may probe meanwhile, as bits are only ever set."""

    def __init__(self, shift: int, probes: int, blocks: int) -> None:
        if not (9 <= shift <= 15 and 1 <= probes <= 32 and blocks >= 1):
            raise ValueError("a filter has an impossible shape")
        self.shift = shift
        self.probes = probes
        self._blocks = blocks
        self.size = blocks << shift >> 3
        self.received = 0
        # Unlike a bytearray, this takes no memory or time until it is written. It must be private:
        # forked processes that shared it would overwrite each other's bits.
        self.bits = mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY)

    @property
    def is_whole(self) -> bool:
        return self.received == self.size

    def add_piece(self, piece: memoryview) -> None:
        """Joins the next piece of the download with what polls have brought meanwhile."""
        start, end = self.received, self.received + len(piece)
        joined = int.from_bytes(piece) | int.from_bytes(self.bits[start:end])
        self.bits[start:end] = joined.to_bytes(len(piece))
        self.received = end

    def add(self, hashed: int) -> None:
        bits, drop = self.bits, 32 - self.shift
        block = hashed * self._blocks >> 64 << self.shift
        seed = 0
        for probe in range(self.probes):
            if probe % _ROUND_PROBES:
                seed = seed * _PROBE_MULTIPLIER & 0xFFFFFFFF
            else:
                hashed = hashed * _ROUND_MULTIPLIER & 0xFFFFFFFFFFFFFFFF
                seed = hashed >> 32
            bit = block + (seed >> drop)
            bits[bit >> 3] |= 1 << (bit & 7)

    def prober(self, xor: int) -> Callable[[int], bool]:
        """Returns a function that says whether a hash, exclusive-or `xor`, may be present."""
        bits, blocks, shift, drop = self.bits, self._blocks, self.shift, 32 - self.shift
        starts_round = [probe % _ROUND_PROBES == 0 for probe in range(self.probes)]

        def may_contain(hashed: int) -> bool:
            hashed ^= xor
            block = hashed * blocks >> 64 << shift
            for is_start in starts_round:
                if is_start:
                    hashed = hashed * _ROUND_MULTIPLIER & 0xFFFFFFFFFFFFFFFF
                    seed = hashed >> 32
                else:
                    seed = seed * _PROBE_MULTIPLIER & 0xFFFFFFFF
                bit = block + (seed >> drop)
                if not bits[bit >> 3] >> (bit & 7) & 1:
                    return False
            return True

        return may_contain
