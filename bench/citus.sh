#!/usr/bin/env bash
#
# [NAMES=2000000] [ROUNDS=7] [PG_CONFIG=...] bench/citus.sh
#
# Measures checks beside EXISTS on a throwaway Citus cluster: a coordinator and
# two workers, all on this machine.  Citus must be installed for the server.
# docs/performance.md has the method.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

names=${NAMES:-2000000}
rounds=${ROUNDS:-7}

sql() {
	psql -X -q -v ON_ERROR_STOP=1 -v names="$names" -v rounds="$rounds" "$@"
}

# shellcheck source=bench/speed.sh
source "$NC_ROOT/bench/speed.sh"

nc_prepare
[[ -e $NC_SHAREDIR/extension/citus.control ]] || nc_die "Citus is not installed for $PG_CONFIG"
RANDOM=1

# The coordinator comes last, so that psql is left pointing at it.
for node in worker1 worker2 coordinator; do
	nc_start "$node" "shared_preload_libraries = 'citus, namecheck'" \
		"shared_buffers = $((names / 8000 + 256))MB" "namecheck.memory = $((names / 200000 + 64))MB" \
		"citus.local_hostname = '$NC_RUN/$node'" "citus.node_conninfo = 'sslmode=disable'" \
		'max_wal_size = 32GB' 'checkpoint_timeout = 1d' 'fsync = off' 'autovacuum = off' 'jit = off' \
		'max_parallel_workers_per_gather = 0'
	sql -c 'CREATE EXTENSION citus'
done

nc_say "Loading $names names"
sql -o /dev/null -v run="$NC_RUN" -f "$NC_ROOT/bench/sql/measure.sql" -f "$NC_ROOT/bench/sql/citus/load.sql"

nc_say "Measuring"
sql -o /dev/null -f "$NC_ROOT/bench/sql/citus/query.sql"
trips 'a free name' avg exists_free select_free available_free maybe_free -- -c2 -j2
trips 'a taken name' avg exists_taken select_taken available_taken -- -c2 -j2
trips 'a write' avg insert_unwatched insert_watched hold -- -c2 -j2
sql -f "$NC_ROOT/bench/sql/citus/report.sql"
