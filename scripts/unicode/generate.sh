#!/usr/bin/env bash
#
# scripts/unicode/generate.sh [FOLDER]
#
# Write the tables of src/core/generated, or put them in a folder.  Skeletons and
# look-alike keys are stored in indexes, so their data is frozen, and this refuses
# any ICU but the ones that it came from: 72, as in Debian 12, and 78, whose
# prefix ICU78 must name.  TABLES picks some of the tables.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

folder=${1:-$NC_ROOT/src/core/generated}

# generate PROGRAM ICU_VERSION TABLE...
generate() {
	local program=$1 version=$2 name flags=()

	for name in "${@:3}"; do
		[[ " ${TABLES:-$name} " == *" $name "* ]] || continue
		if [[ $version == 78 ]]; then
			[[ -n ${ICU78:-} ]] ||
				nc_die "set ICU78 to a prefix made by: micromamba create -p PREFIX -c conda-forge icu=78"
			flags=("-I$ICU78/include" "-L$ICU78/lib" "-Wl,-rpath,$ICU78/lib")
		fi
		[[ -e $NC_WORK/$program ]] ||
			cc -O2 "-I$NC_ROOT/src" "${flags[@]}" -o "$NC_WORK/$program" "$NC_ROOT/scripts/unicode/$program.c" -licui18n -licuuc
		"$NC_WORK/$program" "$name" >"$NC_WORK/table"
		grep -q "by way of ICU $version\." "$NC_WORK/table" ||
			nc_die "the table $name is frozen at ICU $version, and this is another version"
		cp "$NC_WORK/table" "$folder/$name.h"
	done
}

nc_require cc:gcc unicode/uspoof.h:libicu-dev
generate generate 72 unicode skeleton loose latin
generate lookalike 78 look lookalike_key
generate languages 78 languages structure
