#!/usr/bin/env bash
#
# scripts/wasm.sh FILE: build src/core/client/client.h as a WebAssembly module.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 1)) || nc_die "usage: $0 FILE"
nc_require clang:clang wasm-ld:lld /usr/include/xxhash.h:libxxhash-dev /usr/include/wasm32-wasi:wasi-libc
nc_require "$(clang -print-resource-dir)/lib/wasi:libclang-rt-dev-wasm32"

# The rest of /usr/include is for this machine, not for WebAssembly.
cp /usr/include/xxhash.h "$NC_WORK"

# With the stack first in memory, an overflow traps.  wasi-libc's usual printf()
# imports system calls, to complain of long doubles.
clang --target=wasm32-wasi --sysroot=/usr -mexec-model=reactor -O2 -Wall -Werror \
	-I"$NC_ROOT/src" -I"$NC_WORK" -Wl,--strip-all,--stack-first,-z,stack-size=262144 -o "$1" \
	"$NC_ROOT"/src/core/*.c "$NC_ROOT"/src/core/client/*.c -lc-printscan-long-double
