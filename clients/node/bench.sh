#!/usr/bin/env bash
#
# make bench-node [SECTIONS='people billion fleet'] [NAMES=...] [CHECKS=...]
#                 [CAPACITY=...] [MIRRORS=...] [DURATION=...] [WRITES=...]
#
# Measure the Node client on a throwaway server.  The default section is "people".
#
# people	Checks as people type them, in Latin and Persian, with and without a
#		scope, on NAMES rows and after CHECKS earlier checks.
# billion	The download of a filter sized for CAPACITY names: time, peak memory
#		and the event loop's longest stall.  It needs 3 GB.
# fleet		MIRRORS mirrors for DURATION seconds, under WRITES writes a second and
#		a rebuild.  It fails if an answer is staler than promised.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/node/environment.sh
source "$NC_ROOT/clients/node/environment.sh"
# shellcheck source=bench/people.sh
source "$NC_ROOT/bench/people.sh"

# setting NAME DEFAULT: export it as a plain number.
setting() {
	local value=${!1:-$2}

	value=${value//[,_ ]/}
	[[ $value =~ ^[1-9][0-9]{0,9}$ ]] || nc_die "$1 must be a whole number above 0, not \"${!1}\""
	export "$1=$value"
}

setting NAMES 2000000
setting CHECKS 500000
setting CAPACITY 1000000000
setting MIRRORS 200
setting DURATION 20
setting WRITES 200
read -ra sections <<<"${SECTIONS:-people}"
memory_mb=$((64 + NAMES / 25000))
for section in "${sections[@]}"; do
	case $section in
		people | fleet) ;;
		billion) memory_mb=$((memory_mb + CAPACITY / 750000)) ;;
		*) nc_die "there is no section \"$section\"; choose from people, billion and fleet" ;;
	esac
done

install_locked "$client"
nc_prepare "${people_words[persian]}:myspell-fa"
install_client "$client" "$client/bench"
nc_start main "namecheck.memory = ${memory_mb}MB" "max_connections = $((MIRRORS + 20))" \
	'shared_buffers = 1GB' 'maintenance_work_mem = 512MB' 'max_wal_size = 8GB' 'fsync = off'

# load_workload DATABASE SCRIPT TENANTS, with tries for the timed rounds after the first CHECKS.
load_workload() {
	createdb "$1"
	NC_WORK=$NC_WORK/$1 PGDATABASE=$1 load_people "$2" "$3" "$NAMES" $((CHECKS + 150000))
}

run_people() {
	local script

	for script in latin persian; do
		nc_say "Loading $NAMES $script names, with and without a scope"
		load_workload "$script" "$script" 1 &
		load_workload "${script}_scoped" "$script" 100
		wait $!
	done
	psql -Xq -c CHECKPOINT
	node bench/people.js latin persian latin_scoped persian_scoped
}

# run_on_names SECTION
run_on_names() {
	nc_say "Loading $NAMES names"
	createdb "$1"
	nc_names "$NAMES" | psql -Xq -v ON_ERROR_STOP=1 "$1" -c 'CREATE TABLE users (name text NOT NULL)' \
		-c 'COPY users FROM STDIN' -c 'CREATE UNIQUE INDEX ON users (lower(name))' -c 'VACUUM ANALYZE users' \
		-c 'CREATE EXTENSION namecheck'
	nc_names 100000 "$NAMES" >unused.txt
	PGDATABASE=$1 node "bench/$1.js"
	dropdb --force "$1"
}

cd "$app"
for section in "${sections[@]}"; do
	printf '\n== %s\n' "$section"
	if [[ $section == people ]]; then run_people; else run_on_names "$section"; fi
done
