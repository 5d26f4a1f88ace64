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
./build.sh
npm run --silent lint
npm run --silent typecheck

# The tests also run on pg-native, whose binding is compiled against this Node's own headers.
if [[ ! -e node_modules/libpq/build/Release/addon.node ]]; then
	prefix=$(node -p 'path.resolve(process.execPath, "../..")')
	nc_require g++:g++ python3:python3 /usr/include/postgresql/libpq-fe.h:libpq-dev "$prefix/include/node/node.h:libnode-dev"
	npm_config_nodedir=$prefix npm rebuild libpq --ignore-scripts=false >&2
fi

nc_prepare pgbouncer:pgbouncer
install_client "$client" test "$NC_ROOT"/docs/{application,hosted}.md
nc_start main 'fsync = off' 'namecheck.memory = 256MB' 'max_prepared_transactions = 4' 'max_connections = 300'

cd "$app/test"
read -ra chosen <<<"${TESTS:-}"
files=("${chosen[@]/%/.test.js}")
((${#files[@]})) || files=(*.test.js)
NC_RUN=$NC_RUN node --test --test-reporter=spec "${files[@]}"
echo "Passed: ${files[*]%.test.js}"
