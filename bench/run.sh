#!/usr/bin/env bash
#
# make bench [NAMES=2000000] [KEYS=NAMES] [ROUNDS=7] [SECTIONS='...'] [BOOST=FOLDER]
#
# Measures namecheck beside the index, and beside doing nothing, on a throwaway
# server.  Contenders take turns, and a result is the median of the ratios of
# all rounds.  BOOST is where the headers of Boost 1.90 or later are, for more
# rivals to the filter.  SECTIONS is "people filter" by default, and may be "all":
#
# people	Checks and writes under a whole policy; see docs/performance.md.
# filter	The filter alone, outside the server, with KEYS keys.
# query		username_maybe_taken() and its array form, and the bloom type.
# rebuild	A rebuild by one process, and by two.
# trips		One check per round trip, also on new connections and beside a rebuild.
# writes	Sign-ups and COPY, beside a table with no watch.
# triggers	Sign-ups and updates, beside a trigger that does nothing.
# capacity	Checks with a filter that is sized for a billion names.
# evicted	Checks with the index in no cache.
# restart	A start with a saved filter for a billion names.
# lists		Checks under lists of 10 and of 10,000 entries.
# holds		Checks beside a million holds, and username_hold().
#
# The sections tenants, partitions, growth, crowd, expired and unknown show whether
# one table's work slows as the database around it grows.  They ignore NAMES.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

all_sections=(people filter query rebuild trips writes triggers capacity evicted
	restart lists holds tenants partitions growth crowd expired unknown)
names=${NAMES:-2000000}
names=${names//[,_ ]/}
rounds=${ROUNDS:-7}
read -ra sections <<<"${SECTIONS:-people filter}"
[[ ${sections[*]} != all ]] || sections=("${all_sections[@]}")

[[ $names =~ ^[1-9][0-9]{4,8}$ && $rounds =~ ^[1-9][0-9]?$ ]] ||
	nc_die "NAMES must be from 10000 to 999999999, and ROUNDS from 1 to 99"
for section in "${sections[@]}"; do
	[[ " ${all_sections[*]} " == *" $section "* ]] ||
		nc_die "there is no section \"$section\"; choose from ${all_sections[*]}"
done

sql() {
	psql -X -q -v ON_ERROR_STOP=1 -v names="$names" -v rounds="$rounds" "$@"
}

run_file() {
	sql -o /dev/null -f "$NC_ROOT/bench/sql/$1.sql"
}

# An empty database with the means of timing.
create_database() {
	sql -c "CREATE DATABASE $1"
	PGDATABASE=$1 run_file measure
}

# Run a command in a database of its own, so that its tables burden no other
# section, and bring its results back.
apart() {
	local table

	create_database apart
	PGDATABASE=apart "$@"
	for table in sample 'fact (fact, value)'; do
		sql -d apart -c "COPY $table TO STDOUT" | sql -c "COPY $table FROM STDIN"
	done
	sql -c 'DROP DATABASE apart'
}

# shellcheck source=bench/people.sh
source "$NC_ROOT/bench/people.sh"
# shellcheck source=bench/speed.sh
source "$NC_ROOT/bench/speed.sh"
# shellcheck source=bench/scale.sh
source "$NC_ROOT/bench/scale.sh"

nc_prepare bloom.h:libbloom-dev
RANDOM=1

# Every index fits in shared buffers, and no commit waits for the disk: that is
# the best case for the index, and the worst for the trigger's share.
buffers_mb=$((names / 2000 + 1024))
nc_start main "shared_buffers = $((buffers_mb < 8192 ? buffers_mb : 8192))MB" \
	"namecheck.memory = $((names / 200000 + 1400))MB" \
	'maintenance_work_mem = 1GB' 'max_wal_size = 32GB' 'checkpoint_timeout = 1d' \
	'fsync = off' 'full_page_writes = off' 'autovacuum = off' 'jit = off' \
	'max_parallel_workers_per_gather = 0' 'max_prepared_transactions = 1' \
	'max_locks_per_transaction = 256'

run_file measure
for section in "${sections[@]}"; do
	nc_say "Measuring: $section"
	"section_$section"
done

sql -f "$NC_ROOT/bench/sql/report.sql"
