"""Downloads a filter sized for a billion names, and sees what that does to the process."""

import resource
import time

import psycopg

from namecheck import Namecheck

TICK = 0.001


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def stall() -> float:
    """Sleeps for a tick, and returns by how much this thread woke late."""
    started = time.perf_counter()
    time.sleep(TICK)
    return time.perf_counter() - started - TICK


def download(title: str, names: Namecheck, baseline: int) -> None:
    """Plays the application's thread until the mirror has downloaded the filter once more."""
    wanted = names.stats().downloaded_bytes + 10**9
    longest, started, first_piece = 0.0, time.perf_counter(), None
    while (stats := names.stats()).downloaded_bytes < wanted or stats.state != "ready":
        if stats.state == "failed":
            raise SystemExit(stats.detail)
        if first_piece is None and stats.downloaded_bytes > wanted - 10**9 + 10**6:
            first_piece = time.perf_counter()
        longest = max(longest, stall())
    waited = (first_piece or started) - started
    print(
        f"{title}: {stats.memory_bytes / 1e6:.0f} MB in"
        f" {time.perf_counter() - started - waited:.1f} s, after a wait of {waited:.1f} s;"
        f" peak memory {(peak_bytes() - baseline) / stats.memory_bytes:.3f}x that;"
        f" longest stall of another thread {longest * 1e3:.1f} ms"
    )


def main() -> None:
    owner = psycopg.connect(autocommit=True)
    owner.execute("""
        CREATE EXTENSION namecheck;
        CREATE TABLE users (name text UNIQUE);
        INSERT INTO users SELECT 'user' || n FROM generate_series(1, 100000) n""")
    free = [f"free{n}" for n in range(20000)]
    watch = "SELECT namecheck_watch('users', 'name', capacity => 1000000000)"
    owner.execute(watch)
    owner.execute("SELECT namecheck_rebuild()")
    print(f"Longest stall with no mirror: {max(stall() for _ in range(3000)) * 1e3:.1f} ms")

    baseline = peak_bytes()
    with Namecheck(mirror=True) as names:
        download("First download", names, baseline)
        owner.execute("ALTER TABLE users DISABLE TRIGGER ALL")
        owner.execute(watch)
        download("After a bypass", names, baseline)
        share = sum(map(names.certainly_available, free)) / len(free)
        print(f"Free names answered locally: {share:.2%}")


main()
