#!/usr/bin/env bash
#
# "make test-wasm": build src/core to WebAssembly, and test it from Node.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
cd "$NC_ROOT"

nc_require clang:clang wasm-ld:lld node:nodejs /usr/include/xxhash.h:libxxhash-dev \
	/usr/include/wasm32-wasi:wasi-libc
nc_require "$(clang -print-resource-dir)/lib/wasi:libclang-rt-dev-wasm32"

# The rest of /usr/include is for this machine, not for WebAssembly.
cp /usr/include/xxhash.h "$NC_WORK"

# wasi-libc's usual printf() imports system calls, to complain of long doubles.
clang --target=wasm32-wasi --sysroot=/usr -mexec-model=reactor -O2 -Wall -Werror -Isrc -I"$NC_WORK" \
	-fvisibility=hidden -Wl,--export-dynamic,--import-undefined,--strip-all -o "$NC_WORK/core.wasm" \
	src/core/*.c test/unit/host.c test/wasm/module.c -lc-printscan-long-double
MODULE=$NC_WORK/core.wasm node --test test/wasm/core.test.mjs
echo "The module has $(wc -c <"$NC_WORK/core.wasm") bytes"
