#!/usr/bin/env bash
#
# Build each earlier release from the git history, install it in a private copy
# of PostgreSQL, and run the test that replaces its library with this one.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"
cd "$NC_ROOT"

declare -A releases=([1.0]=3af66e7 [1.1]=f86bc93)

nc_require_postgres git:git
export PG_CONFIG NAMECHECK_RELEASES=$NC_WORK

for release in "${!releases[@]}"; do
	tree=build/release-$release-pg$NC_MAJOR
	nc_say "Building release $release"
	git cat-file -e "${releases[$release]}" || nc_die "this needs a clone with the whole history"
	mkdir -p "$tree"
	git archive "${releases[$release]}" Makefile namecheck.control sql src | tar -C "$tree" -xf -

	nc_copy_postgres
	make -s -j2 -C "$tree" with_llvm=no COPT=-O0 install DESTDIR="$NC_WORK/pg"
	mv "$NC_WORK/pg" "$NC_WORK/pg-$release"
	ln -s "$NC_WORK/pg-$release$(dirname "$("$PG_CONFIG" --bindir)")" "$NC_WORK/$release"
done

make test SUITES=tap TESTS=upgrade_library
