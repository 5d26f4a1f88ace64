# shellcheck shell=bash
#
# The sections that time checks, writes and builds on one large table.  run.sh
# sources this, and sets "names" and "rounds".
# shellcheck disable=SC2154

# A table with a plain key and no policy, and a million names that are not in it.
need_users() {
	[[ -z ${have_users:-} ]] || return 0
	have_users=yes
	sql -c 'CREATE TABLE users (id bigserial, username text NOT NULL)' \
		-c 'CREATE TABLE free (name text)'
	nc_names "$names" | sql -c 'COPY users (username) FROM STDIN'
	nc_names 1000000 "$names" | sql -c 'COPY free FROM STDIN'
	run_file load
}

# pgbench can send only numbers, so its tables hold numbers as names.
need_numbers() {
	[[ -n ${have_numbers:-} ]] || run_file numbers
	have_numbers=yes
}

# A copy of that table, to write to without namecheck.
need_unwatched() {
	need_numbers
	[[ -n ${have_unwatched:-} ]] || run_file unwatched
	have_unwatched=yes
}

# trips WORK STATISTIC SCRIPT... [-- PGBENCH_OPTION...]
#
# A client draws a script at random for each transaction, so that all meet the
# same noise.  STATISTIC is "avg" or "p99", of the latency.
trips() {
	local work=$1 statistic=$2 scripts=() files=() round
	shift 2
	while (($# > 0)) && [[ $1 != -- ]]; do
		scripts+=("$1")
		files+=(-f "$NC_ROOT/bench/pgbench/$1.sql")
		shift
	done
	shift || true

	for ((round = 1; round <= rounds; round++)); do
		pgbench -n -M prepared -T 2 --random-seed="$RANDOM" -D names="$names" \
			-l --log-prefix="$NC_WORK/trips" "${files[@]}" "$@" &>"$NC_WORK/log" ||
			nc_die "pgbench failed: $(<"$NC_WORK/log")"
		cut -d' ' -f3,4 "$NC_WORK"/trips.* | sql -o /dev/null \
			-c "\\copy trip FROM pstdin (DELIMITER ' ')" \
			-c "CALL record_trips('$work', $round, '$statistic', '${scripts[*]}')"
		rm "$NC_WORK"/trips.*
	done
}

# beside SCRIPT [PGBENCH_OPTION...] -- COMMAND...: run the command while another
# client repeats the script.
beside() {
	local options=(-f "$NC_ROOT/bench/pgbench/$1.sql") background
	shift
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	shift

	PGOPTIONS='-c max_parallel_maintenance_workers=0' pgbench -n -T 3600 \
		"${options[@]}" >/dev/null &
	background=$!
	nc_on_exit "kill $background 2>/dev/null"
	"$@"
	kill "$background"
	wait "$background" || true
}

# race_people WORKLOAD SCRIPT TENANTS
race_people() {
	nc_say "  $1"
	load_people "$2" "$3" "$names" $((names < 2000000 ? names / 2 : 1000000))
	sql -o /dev/null -v workload="$1" -v tenants="$3" -f "$NC_ROOT/bench/sql/people/race.sql"
}

section_people() {
	apart race_people Latin latin 1
	apart race_people Persian persian 1
	apart race_people 'Latin, scoped' latin 100
	apart race_people 'Persian, scoped' persian 100
}

section_query() {
	need_users
	run_file query
}

section_rebuild() {
	need_users
	run_file rebuild
	run_file wide
}

# Two clients keep two cores busy.  One would mostly time their waking up.
section_trips() {
	need_numbers
	trips 'round trip' avg nothing maybe_free available_free exists_free \
		available_taken exists_taken available_mixed exists_mixed -- -c2 -j2
	trips 'new connection' avg available_free exists_free -- --connect
	beside count -- trips 'p99 beside a scan' p99 available_free
	beside rebuild -- trips 'p99 beside a rebuild' p99 available_free
}

section_writes() {
	need_unwatched
	run_file writes
	trips 'sign-up' avg insert_watched insert_unwatched -- -c2 -j2
}

section_triggers() {
	local library=$NC_RUN/idle_trigger.so cursor

	gcc -O2 -shared -fPIC -I"$("$PG_CONFIG" --includedir-server)" -o "$library" \
		"$NC_ROOT/bench/idle_trigger.c"
	sql -o /dev/null -v library="$library" -f "$NC_ROOT/bench/sql/profiles.sql"

	cursor=$(sql -At -c "SELECT namecheck_mirror_describe(2, 'mirrored') ->> 'cursor'")
	trips 'poll' avg poll nothing -- -c2 -j2 -D "cursor=\\x$cursor"
	trips 'update' avg update_idle update_watched -- -c2 -j2
	run_file updates
	trips 'small sign-up' avg signup_idle signup_watched signup_mirrored -- -c2 -j2
	sql -c 'DROP TABLE idle, watched, mirrored'
}

section_capacity() {
	need_users
	run_file capacity
}

drop_from_cache() {
	sync "$1"
	dd if="$1" iflag=nocache count=0 status=none
}

# Restart, which empties shared buffers, and have the kernel drop the index.
evict_index() {
	local path file

	path=$(sql -At -c "SELECT pg_relation_filepath('users_username')")
	nc_stop main
	for file in "$PGHOST/$path"*; do
		drop_from_cache "$file"
	done
	nc_start main
}

section_evicted() {
	local round contender

	need_users
	for ((round = 1; round <= rounds && round <= 3; round++)); do
		for contender in available exists; do
			evict_index
			sql -o /dev/null -v round="$round" -v contender="$contender" \
				-f "$NC_ROOT/bench/sql/evicted.sql"
		done
	done
}

start_until_ready() {
	nc_start main
	[[ $(sql -At -c "SELECT state FROM namecheck_status WHERE namespace = 'billion'") == ready ]] ||
		nc_die "the saved filter was not loaded"
}

# Times a whole start of the server beside reading its saved filters, with that
# file in the kernel's cache and in none.
section_restart() {
	local file=$PGHOST/pg_stat/namecheck.filters round cache began read_ns

	need_users
	sql -o /dev/null -c "SELECT namecheck_watch('users', 'username', 'billion', capacity => 1000000000)" \
		-c "SELECT namecheck_rebuild('billion')"
	for ((round = 1; round <= rounds && round <= 3; round++)); do
		for cache in warm cold; do
			nc_stop main
			[[ $cache == warm ]] || drop_from_cache "$file"
			began=$(date +%s%N)
			dd if="$file" of=/dev/null bs=1M status=none
			read_ns=$(($(date +%s%N) - began))

			[[ $cache == warm ]] || drop_from_cache "$file"
			began=$(date +%s%N)
			start_until_ready
			sql -c "INSERT INTO sample VALUES ('$cache restart', 'read', $round, $read_ns),
				('$cache restart', 'start', $round, $(($(date +%s%N) - began)))"
		done
	done
	sql -o /dev/null -c "SELECT namecheck_unwatch('users', 'username', 'billion')"
}

# Only Boost is compiled for this very processor.
section_filter() {
	local boost=()

	if [[ -n ${BOOST:-} ]]; then
		nc_require g++:g++
		g++ -O3 -march=native -DNDEBUG -I"$BOOST" -c -o "$NC_WORK/boost.o" "$NC_ROOT/bench/boost.cpp"
		boost=("$NC_WORK/boost.o" -lstdc++)
	fi
	gcc -O2 -I"$NC_ROOT/src" -o "$NC_WORK/filter" "$NC_ROOT/bench/filter.c" \
		"$NC_ROOT"/src/core/{filter,counting,shape}.c "${boost[@]}" -lbloom -lm
	if ((${KEYS:-$names} > 200000000)); then
		# libbloom counts its bits in an int.
		"$NC_WORK/filter" "${KEYS:-$names}" --no-libbloom
	else
		"$NC_WORK/filter" "${KEYS:-$names}"
	fi
}

section_lists() {
	need_users
	run_file lists
}

section_holds() {
	need_users
	need_unwatched
	run_file holds
	beside hold -M prepared --rate=1000 -- run_file holds_checks
	trips 'hold' avg hold insert_unwatched -- -c2 -j2
	sql -o /dev/null -c "SELECT namecheck_unwatch('users', 'username', 'holds')" \
		-c 'TRUNCATE namecheck_data.namecheck_hold'
}
