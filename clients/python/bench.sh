#!/usr/bin/env bash
#
# make bench-python [NAMES=2000000] [CHECKS=500000] [SECTIONS='people billion']
#
# Measure the Python client on a throwaway server.  "people" fills four tables
# with NAMES people each, and times what later visitors type after CHECKS checks.
# "billion" downloads a filter sized for a billion names, and needs 3 GB.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/python/environment.sh
source "$NC_ROOT/clients/python/environment.sh"
# shellcheck source=bench/people.sh
source "$NC_ROOT/bench/people.sh"

names=${NAMES:-2000000}
names=${names//[,_ ]/}
checks=${CHECKS:-500000}
checks=${checks//[,_ ]/}
# These come after the others, and are the ones that bench/people.py times.
timed_checks=50000
read -ra sections <<<"${SECTIONS:-people}"
memory_mb=64

[[ $names =~ ^[1-9][0-9]{3,8}$ ]] || nc_die "NAMES must be from 1000 to 999999999"
[[ $checks =~ ^[1-9][0-9]{3,7}$ ]] || nc_die "CHECKS must be from 1000 to 99999999"
for section in "${sections[@]}"; do
	case $section in
		people) ;;
		billion) memory_mb=1400 ;;
		*) nc_die "there is no section \"$section\"; choose from people and billion" ;;
	esac
done

# load DATABASE SCRIPT TENANTS, in a folder of its own so that two can run at once.
load() {
	createdb "$1"
	NC_WORK=$NC_WORK/$1 PGDATABASE=$1 load_people "$2" "$3" "$names" $((checks + timed_checks))
}

people() {
	local script

	for script in latin persian; do
		nc_say "Loading $names names in $script, with and without a scope"
		load "$script" "$script" 1 &
		load "${script}_scoped" "$script" 100
		wait $!
	done
	"$tools/bin/python" "$client/bench/people.py" latin persian latin_scoped persian_scoped
}

billion() {
	createdb billion
	PGDATABASE=billion "$tools/bin/python" "$client/bench/billion.py"
}

install_tools
nc_prepare "${people_words[latin]}:wamerican" "${people_words[persian]}:myspell-fa"
install_client
nc_start main "namecheck.memory = $((memory_mb + names / 30000))MB" 'shared_buffers = 2GB' \
	'maintenance_work_mem = 512MB' 'max_wal_size = 8GB' 'wal_level = minimal' \
	'max_wal_senders = 0' 'fsync = off' 'autovacuum = off'

for section in "${sections[@]}"; do
	"$section"
done
