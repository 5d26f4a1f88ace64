#!/usr/bin/env bash
#
# "make example": serve the sign-up page on PORT, from DATABASE_URL or else
# from a throwaway database.

cd "$(dirname "$0")" || exit

if [[ -n ${DATABASE_URL:-} ]]; then
	# In a shell of its own, since the library clears PGPASSWORD and the like.
	bash -c 'source ./setup.sh && install_node_packages' || exit
	exec node server/main.js
fi

# shellcheck source=examples/signup/setup.sh
source ./setup.sh
install_node_packages
start_database

nc_say "Loading names"
# The word list has some reserved and blocked names, which are left out, and a few
# pairs of look-alikes, which only get in while nothing is enforced.
nc_names 100000 | psql -Xq -v ON_ERROR_STOP=1 -d signup \
	-c 'CREATE TEMP TABLE words (word text)' \
	-c 'COPY words FROM STDIN' \
	-c 'SET namecheck.enforce = off' \
	-c 'DELETE FROM words WHERE NOT username_available(word)' \
	-c "INSERT INTO users (username) TABLE words UNION VALUES ('maria'), ('سارا'), ('علی')" \
	-c 'ANALYZE users' \
	-c 'SELECT namecheck_rebuild()' >/dev/null

# In the background, so that a signal sent to this script alone is acted on at once.
DATABASE_URL="postgresql://signup@/signup?host=$PGHOST" REPLICA_URL='' node server/main.js &
server=$!
nc_on_exit "kill $server 2>/dev/null; wait $server"
wait "$server"
