#!/usr/bin/env bash
#
# "make test-wasm": build src/core to WebAssembly, and test it from Node.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
cd "$NC_ROOT"

nc_require node:nodejs
scripts/wasm.sh "$NC_WORK/core.wasm"
MODULE=$NC_WORK/core.wasm node --test test/wasm/core.test.mjs
echo "The module has $(wc -c <"$NC_WORK/core.wasm") bytes"
