"""Works out which of a form's filters each routing hash needs, from their ranges."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

_ALL_HASHES = range(-(2**31), 2**31)


def split_into_spans(uses: Sequence[Mapping[str, Any]]) -> dict[int, list[int]]:
    """Maps each span's first hash, in ascending order, to the places in `uses` that it needs.

    Ranges may overlap, so the hashes are cut at both ends of every range, into spans. All hashes
    of a span need the same filters, which one binary search then finds.
    """
    ranges = {place: _parse_range(use["range"]) for place, use in enumerate(uses) if "range" in use}
    cuts = {cut for hashes in ranges.values() for cut in (hashes.start, hashes.stop)}
    starts = sorted((cuts | {_ALL_HASHES.start}) - {_ALL_HASHES.stop})

    spans: dict[int, list[int]] = {start: [] for start in starts}
    for place, hashes in ranges.items():
        for start in starts[bisect_left(starts, hashes.start) : bisect_left(starts, hashes.stop)]:
            spans[start].append(place)
    # A name in a gap would be looked up in no table's filter, and so pass as free.
    if ranges and not all(spans.values()):
        raise ValueError("a form's ranges leave a gap")

    # Repeats are dropped, since the filter of holds may be listed once for each shard.
    unranged = {
        (use["filter"], use["xor"]): place for place, use in enumerate(uses) if place not in ranges
    }
    return {start: [*places, *unranged.values()] for start, places in spans.items()}


def _parse_range(field: object) -> range:
    # Not isinstance(), to which JSON's true and false are integers.
    if isinstance(field, list) and [type(end) for end in field] == [int, int]:
        first, last = field
        if _ALL_HASHES.start <= first <= last < _ALL_HASHES.stop:
            return range(first, last + 1)
    raise ValueError(f"{field!r} is no range of hashes")
