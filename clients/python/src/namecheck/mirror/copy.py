"""The filters of one description, and the cursor that they are current up to.

A fork can come between any two statements here, and the child goes on from what it finds. So
bits are always set before the cursor or the count that vouches for them moves on.
"""

from ..errors import MirrorError
from ..verdict import Verdict
from .bloom import Filter
from .forms import Json, compile_test
from .replies import split_poll


class Copy:
    def __init__(self, description: Json, previous: "Copy | None", max_memory_bytes: int) -> None:
        """Takes over the filters that the description says to keep. The others start empty."""
        shapes = description["filters"]
        kept = {
            shape["id"]: (previous.by_id if previous else {})[shape["id"]]
            for shape in shapes
            if shape["keep"]
        }
        self.new_bytes: int = sum(shape["bytes"] for shape in shapes if not shape["keep"])
        self.size = self.new_bytes + sum(each.size for each in kept.values())
        if self.size > max_memory_bytes:
            raise MirrorError(
                f"the filters take {self.size} bytes, and max_memory_bytes is {max_memory_bytes}"
            )

        self.filters = [kept.get(shape["id"]) or _empty_filter(shape) for shape in shapes]
        self.by_id: dict[str, Filter] = {
            shape["id"]: each for shape, each in zip(shapes, self.filters, strict=True)
        }
        # The filters' numbers in the order of download, and how many are known to be whole.
        self._order = sorted(range(len(shapes)), key=lambda number: self.filters[number].size)
        self._whole = 0
        self.cursor = bytes.fromhex(description["cursor"])
        self.verdict = Verdict(True, "available", description["message"], "mirror")
        self.is_available = compile_test(description, self.filters)

    def unfinished(self) -> list[int]:
        """Returns the numbers of the filters that lack pieces."""
        return [number for number, each in enumerate(self.filters) if not each.is_whole]

    def next_to_download(self) -> int | None:
        """Returns the number of the smallest filter that lacks pieces, if there is one.

        Any thread may call this: a race can only set the count back, which is harmless.
        """
        for place in range(self._whole, len(self._order)):
            if not self.filters[self._order[place]].is_whole:
                return self._order[place]
            self._whole = place + 1
        return None

    @property
    def is_whole(self) -> bool:
        return self.next_to_download() is None

    def apply_poll(self, body: memoryview) -> None:
        cursor, hashes = split_poll(body, len(self.filters))
        for each, added in zip(self.filters, hashes, strict=True):
            for (hashed,) in added:
                each.add(hashed)
        self.cursor = cursor


def _empty_filter(shape: Json) -> Filter:
    if shape["bytes"] * 8 != shape["blocks"] * 2 ** min(shape["shift"], 64):
        raise ValueError("a filter's size does not fit its shape")
    return Filter(shape["shift"], shape["probes"], shape["blocks"])
