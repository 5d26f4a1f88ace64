#!/usr/bin/env bash
#
# initdb -D FOLDER [OPTION...], for the TAP tests.  A test's first cluster is a
# copy of one that was made with the same options, which is ten times as quick.
# Its others are made anew, so that each has a system identifier of its own.

set -euo pipefail

# Newer TAP modules say --pgdata, and not first.
options=("$@")
for i in "${!options[@]}"; do
	[[ ${options[i]} != -D && ${options[i]} != --pgdata ]] || break
done
data=${options[i + 1]}
options=("${options[@]:0:i}" "${options[@]:i+2}")
templates=$TESTDIR/templates
template=$templates/$(cksum <<<"${options[*]}" | cut -d' ' -f1)

mkdir -p "$templates"
[[ ! -e $templates/used-by-$PPID ]] || exec "$REAL_INITDB" "$@"
touch "$templates/used-by-$PPID"
{
	flock 9
	[[ -d $template ]] || "$REAL_INITDB" -D "$template" "${options[@]}"
} 9>"$template.lock"
cp -a "$template" "$data"
