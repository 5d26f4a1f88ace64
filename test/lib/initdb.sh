#!/usr/bin/env bash
#
# initdb -D FOLDER [OPTION...], for the TAP tests.  A test's first cluster is a
# copy of one that was made with the same options, which is ten times as quick.
# Its others are made anew, so that each has a system identifier of its own.

set -euo pipefail

data=$2
options=("${@:3}")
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
