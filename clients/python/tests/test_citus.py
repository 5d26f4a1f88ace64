"""The client on a Citus cluster, through the coordinator and through a worker."""

import random
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from clusters import move_shard
from refusals import MISLEADING, REASONS, refusal
from servers import Database, wait_until

from namecheck import Namecheck, Verdict, verdict_from_error

MakeClient = Callable[..., Namecheck]

# The column's type, and the watch's further arguments.
KINDS = {"text": ("text", ""), "citext": ("citext", ""), "fold": ("text", ", fold => 'lower'")}
RATE = 0.05

# Citus needs each statement sent alone.
POLICY = [
    "ALTER TABLE users ADD CONSTRAINT no_xn CHECK (name !~ '^xn')",
    "INSERT INTO users VALUES ('alice')",
    """SELECT namecheck_set_rules(alphabet => 'a-zA-Z0-9'), namecheck_reserve('{admin}'),
              namecheck_block('{toad}'), namecheck_set_option('pattern', '[^0-9].*')""",
    "SELECT username_hold('bob', 'one', '1 hour')",
]
NOT_ON_CITUS = ("editors", "a1ice", "bobж")
REFUSED = {name: reason for name, reason in REASONS.items() if name not in NOT_ON_CITUS}

INSERT = "INSERT INTO users VALUES (%s)"
# Citus sends this one's rows by COPY.
INSERT_SELECT = "INSERT INTO users SELECT unnest(%s::text[])"


def random_names(prefix: str, count: int) -> list[str]:
    """Distinct names in mixed case, of lengths on both sides of the routing hash's block."""
    rng = random.Random(prefix)
    letters = "efghijkmnpqrsEFGHIJKMNPQRS"
    return [
        f"{prefix}{''.join(rng.choices(letters, k=rng.randrange(2, 15)))}{n}" for n in range(count)
    ]


TAKEN, FREE = random_names("t", 8000), random_names("f", 8000)


def insert_all(db: Database, kind: str, names: list[str]) -> None:
    """Inserts names as an application would: lowered, if the watch folds them."""
    db.sql(INSERT_SELECT, [name.lower() for name in names] if kind == "fold" else names)


@pytest.fixture(scope="module", params=KINDS)
def kind(request: pytest.FixtureRequest, cluster: list[Database]) -> str:
    """Makes a distributed table of users, of each kind in turn."""
    coordinator = cluster[0]
    column_type, arguments = KINDS[request.param]
    coordinator.sql("DROP TABLE IF EXISTS users")
    # Holds outlast a table, and those that were hashed for another key would keep mirrors off.
    coordinator.sql("SELECT namecheck_take_over('default')")
    coordinator.sql(
        f"CREATE TABLE users (name {column_type} PRIMARY KEY, email text CHECK (email !~ ' '))"
    )
    coordinator.sql("SELECT create_distributed_table('users', 'name')")
    insert_all(coordinator, request.param, TAKEN)
    coordinator.sql(f"""SELECT namecheck_watch(
        'users', 'name', false_positive_rate => {RATE}, capacity => 8500 {arguments})""")
    for statement in [*POLICY, "SELECT namecheck_rebuild()"]:
        coordinator.sql(statement)
    return request.param


@pytest.fixture(params=[0, 1], ids=["coordinator", "worker"])
def node(request: pytest.FixtureRequest, cluster: list[Database], kind: str) -> Database:
    return cluster[request.param]


def verdict_of(error: psycopg.Error) -> Verdict | None:
    return verdict_from_error(error, column="name", constraints=["no_xn"])


def test_checks_and_suggestions(node: Database, kind: str, client: MakeClient) -> None:
    names = client(node)
    assert names.check("carol")
    assert names.check("alice", current_name="alice")
    assert names.check("ALICE").reason == ("available" if kind == "text" else "taken")
    assert [names.check(name).available for name in names.suggest("alice")] == [True] * 5


def test_refused_writes(node: Database, client: MakeClient) -> None:
    names = client(node)
    for name, reason in REFUSED.items():
        verdict = names.check(name)._replace(details={})
        assert verdict.reason == reason
        assert verdict_of(refusal(node, INSERT, name)) == verdict
        assert verdict_of(refusal(node, INSERT_SELECT, [name])) == verdict

    # A worker has some of these in its own shards, and their errors keep their fields.
    for (name,) in node.sql("SELECT name FROM users ORDER BY name LIMIT 16"):
        error = refusal(node, INSERT, name)
        assert verdict_from_error(error, constraints="users_pkey").reason == "taken"
    assert verdict_from_error(refusal(node, INSERT, "admin"), column="email") is None
    assert verdict_of(refusal(node, "INSERT INTO users VALUES ('carol', %s)", MISLEADING)) is None


def test_a_long_index_name_and_another_table(cluster: list[Database]) -> None:
    coordinator, long = cluster[0], "é" * 30
    coordinator.sql("CREATE TABLE emails (email text)")
    coordinator.sql("SELECT create_distributed_table('emails', 'email')")
    coordinator.sql(f"CREATE UNIQUE INDEX {long} ON emails (email)")
    error = refusal(coordinator, "INSERT INTO emails VALUES (%s), (%s)", MISLEADING, MISLEADING)
    assert verdict_from_error(error, column="name", constraints=["users_pkey", f"{long}2"]) is None
    assert verdict_from_error(error, constraints=long).reason == "taken"


def insert_as(db: Database, holder: str, name: str) -> None:
    with db.connect() as connection, connection.transaction():
        connection.execute("SELECT set_config('namecheck.holder', %s, true)", [holder])
        connection.execute(INSERT, [name])


def test_holds(node: Database, kind: str, client: MakeClient) -> None:
    names = client(node)
    *used, released = (f"{kind}.{node.folder.name}.{n}" for n in range(9))
    for name in used:
        assert names.hold(name, "token")
        assert names.hold(name, "another").reason == "held"
        assert names.check(name, holder="token")
        with pytest.raises(psycopg.Error) as caught:
            insert_as(node, "another", name)
        assert verdict_of(caught.value).reason == "held"
        insert_as(node, "token", name)
        assert names.check(name).reason == "taken"

    assert names.hold(released, "token")
    assert names.release(released, "token")
    assert names.check(released)


def answered(names: Namecheck, candidates: Iterable[str]) -> list[str]:
    return [name for name in candidates if names.certainly_available(name)]


def assert_catches_up(names: Namecheck, known: list[str], fresh: list[str]) -> None:
    """Waits until a mirror has the `fresh` names, and passes on one filter's share of free ones.

    All eight filters would pass on several times as many. It must never answer for a `known` name.
    """

    def has_caught_up() -> bool:
        is_answering = answered(names, FREE[:20]) != []
        assert answered(names, known) == []
        has_heard = answered(names, fresh) == []
        share = 1 - len(answered(names, FREE)) / len(FREE)
        return is_answering and has_heard and RATE / 2 < share < 1.25 * RATE

    wait_until(has_caught_up)


def test_mirrors_before_and_after_a_move(
    cluster: list[Database], kind: str, mirror: MakeClient
) -> None:
    coordinator, worker, other_worker = cluster
    mirrors = [
        mirror(each, max_lag=2, predicate=lambda name: not re.match(r"(?i)\d|xn", name))
        for each in (coordinator, worker)
    ]

    def spellings(names: list[str]) -> list[str]:
        return names if kind == "text" else [*names, *map(str.lower, names), *map(str.upper, names)]

    known = spellings([*TAKEN, *REFUSED])

    def add_names(moment: str) -> None:
        prefix = f"{kind}.{moment}".lower()
        rows = random_names(prefix, 50)
        insert_all(other_worker, kind, rows)
        other_worker.sql("SELECT username_hold(%s, %s, '1 hour')", f"{prefix}.held", prefix)
        coordinator.sql("SELECT namecheck_reserve(%s)", [f"{prefix}.reserved"])
        fresh = spellings([*rows, f"{prefix}.held", f"{prefix}.reserved"])
        for names in mirrors:
            assert_catches_up(names, known, fresh)
        known.extend(fresh)

    add_names("old")
    downloads = {names: names.stats().downloads for names in mirrors}

    def have_downloaded() -> bool:
        assert [answered(names, known) for names in mirrors] == [[], []]
        return all(names.stats().downloads > before for names, before in downloads.items())

    with ThreadPoolExecutor() as threads:
        move = threads.submit(move_shard, coordinator, "alice")
        wait_until(lambda: have_downloaded() or (move.done() and move.result()))
        move.result()
    add_names("new")
