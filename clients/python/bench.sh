#!/usr/bin/env bash
#
# make bench-python [NAMES=1000000] [SECTIONS='speed billion'] [BLOCKLIST=FILE]
#
# Measure the Python client on a throwaway server.  The README says what each
# section does.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/python/environment.sh
source "$NC_ROOT/clients/python/environment.sh"

names=${NAMES:-1000000}
names=${names//[,_ ]/}
read -ra sections <<<"${SECTIONS:-speed}"
blocklist=${BLOCKLIST:-}
memory_mb=64

[[ $names =~ ^[1-9][0-9]{3,8}$ ]] || nc_die "NAMES must be from 1000 to 999999999"
[[ -z $blocklist || -f $blocklist ]] || nc_die "there is no file \"$blocklist\""
for section in "${sections[@]}"; do
	case $section in
		speed) ;;
		billion) memory_mb=1300 ;;
		*) nc_die "there is no section \"$section\"; choose from speed and billion" ;;
	esac
done

install_tools
nc_prepare npm:npm
install_client
if [[ -z $blocklist ]]; then
	npm install --silent --no-save --ignore-scripts --prefix "$NC_WORK/npm" naughty-words@1.2.0
	blocklist=$NC_WORK/npm/node_modules/naughty-words/en.json
fi

nc_names "$names" >"$NC_WORK/taken"
nc_names 20000 "$names" >"$NC_WORK/free"
nc_start main "namecheck.memory = $((memory_mb + names / 125000))MB" 'shared_buffers = 1GB' \
	'maintenance_work_mem = 512MB' 'max_wal_size = 8GB' 'fsync = off' 'autovacuum = off'

for section in "${sections[@]}"; do
	createdb "$section"
	PGDATABASE=$section "$tools/bin/python" "$client/bench/$section.py" \
		"$NC_WORK/taken" "$NC_WORK/free" "$blocklist"
done
