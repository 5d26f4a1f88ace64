#!/usr/bin/env bash
#
# Compile src/core to WebAssembly, as dist/module.js.  npm runs this when it
# packs the client.  The module is a string in a script, so that bundlers need
# no loader for it.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
cd "$NC_ROOT"

dist=clients/node/dist
stamp="// Written by build.sh, from sources with the checksum $(find src/core scripts/wasm.sh clients/node/build.sh -type f \
	\( -name '*.[ch]' -o -name '*.sh' \) | LC_ALL=C sort | xargs cat | cksum)."
! grep -qsxF -m1 "$stamp" "$dist/module.js" || exit 0

nc_say "Compiling the core to WebAssembly"
scripts/wasm.sh "$NC_WORK/core.wasm" >&2

# The licences of what is compiled in ask that their notices go along.
mkdir -p "$dist"
{
	sed -n '2,/\*\//p' /usr/include/xxhash.h
	cat scripts/unicode/LICENSE
	cat /usr/share/doc/wasi-libc/copyright 2>/dev/null || true
} >"$dist/NOTICES"

# Renamed into place, as another task may be reading it.
printf "%s\n/** @type {string} */\nexport const MODULE_BASE64 = '%s';\n" "$stamp" "$(base64 -w0 "$NC_WORK/core.wasm")" >"$dist/.module.$$"
mv "$dist/.module.$$" "$dist/module.js"
