import mmap
from collections.abc import Callable

def compile_form(
    hash: Callable[[bytes], int],
    entries: tuple[bytes, ...],
    # Each filter's bits, shift, probes and xor.
    filters: tuple[tuple[mmap.mmap, int, int, int], ...],
    # Each span's first routing hash, in ascending order, and the places in `filters` that it needs.
    spans: tuple[tuple[int, tuple[int, ...]], ...],
    searches: tuple[Callable[[bytes], object], ...],
    words: frozenset[bytes],
    longest_word: int,
    classes: bytes,
    squeeze: bool,
    /,
) -> Callable[[bytes], bool]: ...
def hashtext(text: bytes, /) -> int: ...
