"""A throwaway Citus cluster."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from servers import Database, Server

SETTINGS = [
    "shared_preload_libraries = 'citus, namecheck'",
    "max_prepared_transactions = 100",
    "max_worker_processes = 24",
    "shared_buffers = 16MB",
    "citus.node_conninfo = 'sslmode=disable'",
    "citus.enable_statistics_collection = off",
    "citus.shard_count = 8",
]


def start_node(stack: ExitStack) -> Database:
    server = Server(more=SETTINGS)
    stack.callback(server.stop)
    node = Database(server.folder, "postgres")
    node.sql(f"ALTER SYSTEM SET citus.local_hostname = '{server.folder}'")
    node.sql("SELECT pg_reload_conf(); CREATE EXTENSION citus")
    return node


@contextmanager
def citus_cluster() -> Iterator[list[Database]]:
    """Yields a coordinator and its two workers, with the extension. Without Citus, skips."""
    shared = subprocess.check_output(["pg_config", "--sharedir"], text=True).strip()
    if not Path(shared, "extension", "citus.control").exists():
        pytest.skip("Citus is not installed for this server")

    with ExitStack() as stack:
        coordinator, *workers = (start_node(stack) for _ in range(3))
        coordinator.sql("SELECT citus_set_coordinator_host(%s, 5432)", str(coordinator.folder))
        for worker in workers:
            coordinator.sql("SELECT citus_add_node(%s, 5432)", str(worker.folder))
        coordinator.sql("CREATE EXTENSION namecheck; CREATE EXTENSION citext")
        yield [coordinator, *workers]


def move_shard(coordinator: Database, name: str) -> None:
    """Moves the shard of users that has a name to the other worker."""
    coordinator.sql(f"""
        SELECT citus_move_shard_placement(
            shardid, source.nodename, 5432, target.nodename, 5432, 'block_writes')
        FROM pg_dist_shard_placement source
        JOIN pg_dist_node target ON groupid > 0 AND target.nodename <> source.nodename
        WHERE shardid = get_shard_id_for_distribution_column('users', '{name}')""")
