"""Free names through the mirror, beside username_check from the same client."""

import statistics
import time
from collections.abc import Callable
from unittest.mock import patch

from table import Connection, blocked_words, free_names, load_users

from namecheck import Namecheck

ROUNDS = 9
DATABASE_NAMES = 1000


def microseconds(check: Callable[[str], object], names: list[str]) -> float:
    started = time.perf_counter()
    for name in names:
        check(name)
    return (time.perf_counter() - started) / len(names) * 1e6


def measure(title: str, owner: Connection, candidates: list[str]) -> set[str]:
    """Prints a row of medians, and returns the free names that the mirror passes on."""
    owner.execute("SELECT namecheck_rebuild()")
    query = "SELECT name FROM unnest(%s::text[]) name WHERE username_available(name)"
    names = [name for (name,) in owner.execute(query, [candidates])]

    with Namecheck() as direct, Namecheck(mirror=True) as mirrored:
        mirrored.ready(120)
        local = [name for name in names if mirrored.certainly_available(name)]
        rounds = [
            (
                microseconds(direct.check, names[:DATABASE_NAMES]),
                microseconds(mirrored.check, local),
                microseconds(mirrored.check, names),
            )
            for _ in range(ROUNDS)
        ]

    asking, answering, both = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{title:<22}{len(local) / len(names):>8.2%}{asking:>10.1f} us"
        f"{answering:>8.2f} us{statistics.median(row[0] / row[1] for row in rounds):>7.1f}x"
        f"{both:>8.2f} us{statistics.median(row[0] / row[2] for row in rounds):>7.1f}x"
    )
    return set(names) - set(local)


def main() -> None:
    owner, names = load_users(), free_names()
    print(f"{'':<22}{'Local':>8}{'Database':>13}{'A local answer':>19}{'Any free name':>19}")

    owner.execute("SELECT namecheck_watch('users', 'name'), namecheck_set_rules()")
    measure("Rules", owner, names)

    owner.execute("""
        CREATE INDEX ON users (username_lookalike_key(name));
        SELECT namecheck_set_option('lookalikes', 'on');
        SELECT namecheck_reserve('{admin, root, help, support*, *_official}');
        SELECT username_hold('held' || n, 'holder' || n, '1 day') FROM generate_series(1, 1000) n
    """)
    before = measure("+ look-alikes, holds", owner, names)

    words = blocked_words(owner)
    owner.execute("SELECT namecheck_block(%s)", [words])
    after = measure("+ blocklist", owner, names)

    with patch("namecheck.mirror.forms.compile_in_c", None):
        measure("The same, without C", owner, names)

    query = "SELECT count(*) FROM unnest(%s::text[]) n, username_check(n) WHERE reason = 'blocked'"
    blocked = owner.execute(query, [names]).fetchall()[0][0]
    print(
        f"The {len(words)} words refuse {blocked / len(names):.3%} of the unused names, and send"
        f" another {len(after - before) / len(names):.3%} to the database, which calls them free."
    )


main()
