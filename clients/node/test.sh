#!/usr/bin/env bash
#
# make test-node [TESTS='promise faults']
#
# Lint and type-check the Node client, then test it as installed.  TESTS names
# files in test/.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/node/environment.sh
source "$NC_ROOT/clients/node/environment.sh"

install_locked "$client"
cd "$client"
npm run --silent lint
npm run --silent typecheck

nc_prepare pgbouncer:pgbouncer
install_client "$client" test
nc_start main 'fsync = off' 'namecheck.memory = 256MB'

cd "$app/test"
read -ra chosen <<<"${TESTS:-}"
files=("${chosen[@]/%/.test.js}")
((${#files[@]})) || files=(*.test.js)
NC_RUN=$NC_RUN node --test --test-reporter=spec "${files[@]}"
echo "Passed: ${files[*]%.test.js}"
