#!/usr/bin/env bash
#
# scripts/unicode/generate.sh [FOLDER]
#
# Write the tables of src/core/generated, or put them in a folder.  Skeletons
# are stored in indexes, so their data is frozen, and this refuses any ICU but
# the one that it came from: 72, as in Debian 12.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

folder=${1:-$NC_ROOT/src/core/generated}

nc_require cc:gcc unicode/uspoof.h:libicu-dev
cc -O2 -o "$NC_WORK/generate" "$NC_ROOT/scripts/unicode/generate.c" -licui18n -licuuc
for name in unicode skeleton loose latin; do
	"$NC_WORK/generate" "$name" >"$NC_WORK/table"
	grep -q 'by way of ICU 72\.' "$NC_WORK/table" ||
		nc_die "the tables are frozen at ICU 72, and this is another version"
	cp "$NC_WORK/table" "$folder/$name.h"
done
