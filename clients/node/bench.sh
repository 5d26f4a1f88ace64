#!/usr/bin/env bash
#
# make bench-node [SECTIONS='speed billion fleet'] [NAMES=...] [CAPACITY=...]
#                 [MIRRORS=...] [DURATION=...] [WRITES=...]
#
# Measure the Node client on a throwaway server.  The README says what each
# section does.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/node/environment.sh
source "$NC_ROOT/clients/node/environment.sh"

# setting NAME DEFAULT: export it as a plain number.
setting() {
	local value=${!1:-$2}

	value=${value//[,_ ]/}
	[[ $value =~ ^[1-9][0-9]{0,9}$ ]] || nc_die "$1 must be a whole number above 0, not \"${!1}\""
	export "$1=$value"
}

setting NAMES 1000000
setting CAPACITY 1000000000
setting MIRRORS 200
setting DURATION 20
setting WRITES 200
read -ra sections <<<"${SECTIONS:-speed billion fleet}"
memory_mb=$((64 + NAMES / 125000))
for section in "${sections[@]}"; do
	case $section in
		speed | fleet) ;;
		billion) memory_mb=$((memory_mb + CAPACITY / 750000)) ;;
		*) nc_die "there is no section \"$section\"; choose from speed, billion and fleet" ;;
	esac
done

install_locked "$client"
nc_prepare
install_client "$client" "$client/bench"
nc_start main "namecheck.memory = ${memory_mb}MB" "max_connections = $((MIRRORS + 20))" \
	'shared_buffers = 1GB' 'maintenance_work_mem = 512MB' 'max_wal_size = 8GB' 'fsync = off'

nc_say "Loading $NAMES names"
createdb loaded
nc_names "$NAMES" | psql -Xq -v ON_ERROR_STOP=1 loaded -c 'CREATE TABLE users (name text NOT NULL)' \
	-c 'COPY users FROM STDIN' -c 'CREATE UNIQUE INDEX ON users (lower(name))' -c 'VACUUM ANALYZE users'
cd "$app"
nc_names 100000 "$NAMES" >unused.txt

for section in "${sections[@]}"; do
	printf '\n== %s\n' "$section"
	createdb --template loaded "$section"
	psql -Xq "$section" -c 'CREATE EXTENSION namecheck'
	PGDATABASE=$section node "bench/$section.js"
	dropdb --force "$section"
done
