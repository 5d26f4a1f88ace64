# shellcheck shell=bash
#
# The workload of people who look for a name, for the benchmarks of the server
# and of the clients.  Source it after scripts/lib/common.sh.
#
# load_people latin|persian TENANTS NAMES CHECKS
#	Fill the table "users" of the current database with NAMES people, watch it,
#	and apply a whole policy.  With more than one tenant, names are unique within
#	the scope {"tenant": N}.  The table "typed" (n, tenant, scope, name, taken)
#	gets the next CHECKS tries of later visitors, who do not sign up.  The same
#	arguments always give the same rows.

declare -A people_words=(
	[latin]=/usr/share/dict/american-english
	[persian]=/usr/share/hunspell/fa_IR.dic
)

load_people() {
	local folder=$NC_WORK/people

	nc_require "${people_words[latin]}:wamerican" "${people_words[persian]}:myspell-fa"
	mkdir -p "$folder"
	LC_ALL=C awk -v script="$1" -v tenants="$2" -v names="$3" -v checks="$4" -v folder="$folder" \
		-f "$NC_ROOT/bench/people.awk" "${people_words[$1]}"
	(cd "$folder" && PGCLIENTENCODING=UTF8 psql -Xq -v ON_ERROR_STOP=1 -o /dev/null \
		-v tenants="$2" -f "$NC_ROOT/bench/sql/people/load.sql")
}
