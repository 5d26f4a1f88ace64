"""Filters that each cover a range of routing hashes, as a sharded table's do."""

import random
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest
from mirrors import answers, unwrap
from servers import Database, wait_until
from shards import SHARDS, add_shards

from namecheck import Namecheck
from namecheck.mirror import _speedups, forms
from namecheck.mirror.hashtext import hashtext
from namecheck.mirror.routes import split_into_spans

MakeMirror = Callable[..., Namecheck]

# With so long a lag, a busy machine does not make a mirror pass names on.
PATIENT = 600
FIRST, LAST = -(2**31), 2**31 - 1
TAKEN = "SELECT array_agg(name) || '{Kept, admin}' FROM taken"
STRAYS = "SELECT array_agg(name) FROM edges WHERE is_stray"


@pytest.fixture(params=["C", "Python"])
def language(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Runs a test with the C module, and without."""
    if request.param == "Python":
        monkeypatch.setattr(forms, "compile_in_c", None)


def answered(names: Namecheck, candidates: Iterable[str]) -> list[str]:
    return [name for name in candidates if names.certainly_available(name)]


@pytest.mark.parametrize("ours", [_speedups.hashtext, hashtext], ids=["C", "Python"])
def test_the_routing_hash_is_the_servers(empty: Database, ours: Callable[[bytes], int]) -> None:
    rng = random.Random(1)
    texts = [bytes(rng.choices(range(1, 128), k=n % 71)).decode() for n in range(71 * 20)]
    for text, hashed in empty.sql("SELECT t, hashtext(t) FROM unnest(%s::text[]) t", texts):
        assert ours(text.encode()) == hashed, text


def test_the_protocols_test_vectors(empty: Database) -> None:
    page = (Path(__file__).parents[3] / "docs/mirror-protocol.md").read_text()
    vectors = re.findall(r"hashtext\('(.*)'\); +-- => (\S+)", page)
    assert vectors
    for text, hashed in vectors:
        assert hashtext(text.encode()) == _speedups.hashtext(text.encode()) == int(hashed)
        assert empty.value("SELECT hashtext(%s)", text) == int(hashed)


def test_ranges_that_overlap_repeat_and_hold_one_hash() -> None:
    rng = random.Random(2)
    ends = [FIRST, FIRST + 1, *range(-3, 4), LAST - 1, LAST]
    for _ in range(500):
        ranges = [[FIRST, LAST], *(sorted(rng.choices(ends, k=2)) for _ in range(rng.randrange(9)))]
        spans = split_into_spans([{"range": each} for each in ranges])
        for hashed in ends:
            needed = [n for n, (first, last) in enumerate(ranges) if first <= hashed <= last]
            assert spans[max(start for start in spans if start <= hashed)] == needed


def test_a_repeated_filter_is_probed_once() -> None:
    uses = [{"filter": 7, "xor": "0"}] * 50 + [{"filter": 7, "xor": "1"}]
    assert split_into_spans(uses) == {FIRST: [49, 50]}


def test_no_routing_hash_without_ranges(
    db: Database, mirror: MakeMirror, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(forms, "compile_in_c", None)
    monkeypatch.delattr(forms, "hashtext")
    answers(mirror(db))


@pytest.mark.usefixtures("language")
def test_each_name_goes_to_its_own_shard(empty: Database, mirror: MakeMirror) -> None:
    add_shards(empty)
    taken, strays = empty.value(TAKEN), empty.value(STRAYS)
    names = mirror(empty, max_lag=PATIENT)

    assert answered(names, [*taken, *map(str.upper, taken)]) == []
    assert len(answered(names, (f"Free{n}" for n in range(2000)))) > 0.99 * 2000
    assert len(strays) == SHARDS / 2
    assert answered(names, strays) == strays

    unwrap(empty, "describe")
    assert answered(mirror(empty, max_lag=PATIENT), strays) == []


@pytest.mark.usefixtures("language")
def test_a_new_name_and_a_shard_that_moves(empty: Database, mirror: MakeMirror) -> None:
    add_shards(empty)
    taken, strays = [*empty.value(TAKEN), "bob"], empty.value(STRAYS)
    names = mirror(empty, max_lag=1)
    downloads = names.stats().downloads

    answers(names, "bob")
    shard = empty.value(
        "SELECT shard FROM shards WHERE kind = 'users' AND hashtext('bob') BETWEEN first AND last"
    )
    empty.sql(f"INSERT INTO {shard} VALUES ('Bob'); INSERT INTO taken VALUES ('users', 'Bob')")
    wait_until(lambda: answered(names, ["unused", "bob", "unused"]) == ["unused", "unused"])

    empty.sql("DROP TABLE users0; SELECT add_shard(shards) FROM shards WHERE shard = 'users0'")
    wait_until(lambda: names.stats().downloads > downloads)

    def answers_rightly() -> bool:
        is_answering = answered(names, strays) == strays
        assert answered(names, taken) == []
        return is_answering

    wait_until(answers_rightly)
    assert names.stats().downloads == downloads + 1
