#!/usr/bin/env bash
#
# "make lint": run every linter, and fail at the end if any complained.
# "make format" (--format): rewrite the C files instead.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
cd "$NC_ROOT"

# each PATTERN COMMAND...: run it on the project's files whose paths match.
each() {
	local pattern=$1
	shift

	find . \( -name .git -o -name node_modules -o -path ./build \) -prune -o -type f -print |
		cut -c3- | grep -E "$pattern" | sort | xargs "$@"
}

check() {
	nc_say "== $1"
	each "${@:2}" || failed+=" $1"
}

nc_require clang-format:clang-format
if [[ ${1:-} == --format ]]; then
	each '\.([ch]|cpp)$' clang-format -i
	exit
fi

nc_require_postgres clang-tidy:clang-tidy shellcheck:shellcheck \
	perlcritic:libperl-critic-perl bloom.h:libbloom-dev unicode/uspoof.h:libicu-dev \
	/usr/bin/python3-config:python3-dev
c_flags=(-std=gnu11 -D_GNU_SOURCE -DUSE_ASSERT_CHECKING -Isrc -Wall -Wshadow
	-Wmissing-prototypes -fno-caret-diagnostics
	-isystem "$("$PG_CONFIG" --includedir-server)" -isystem "$("$PG_CONFIG" --includedir)"
	-isystem "$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')")
# At its default depth, the analyzer alone would take ten minutes.
c_flags+=(-Xclang -analyzer-config -Xclang max-nodes=30000)
failed=

check clang-format '\.([ch]|cpp)$' clang-format --dry-run --Werror
check clang-tidy '\.c$' -P2 -I{} clang-tidy --quiet {} -- "${c_flags[@]}"
[[ -z ${BOOST:-} ]] || check clang-tidy '\.cpp$' -I{} clang-tidy --quiet {} -- -isystem "$BOOST"
nc_say "== includes"
scripts/check-includes.sh || failed+=" check-includes"
check shellcheck '\.sh$|^\.ci/run$' shellcheck --external-sources
check perlcritic '\.p[lm]$' perlcritic --quiet --profile scripts/perlcriticrc

[[ -z $failed ]] || nc_die "complaints from$failed"
echo "No complaints"
