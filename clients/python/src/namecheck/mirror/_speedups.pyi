import mmap
from collections.abc import Callable

def compile_form(
    hash: Callable[[bytes], int],
    entries: tuple[bytes, ...],
    # Each filter's bits, shift, probes and xor.
    filters: tuple[tuple[mmap.mmap, int, int, int], ...],
    searches: tuple[Callable[[bytes], object], ...],
    words: frozenset[bytes],
    longest_word: int,
    classes: bytes,
    /,
) -> Callable[[bytes], bool]: ...
