#!/usr/bin/env bash
#
# "make test-orms": run the Prisma and Drizzle recipes of docs/frameworks.md, and
# read each one's errors with the Node client.  "make test-node" lints this folder.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../../scripts/lib/common.sh"
# shellcheck source=clients/node/environment.sh
source "$NC_ROOT/clients/node/environment.sh"

install_locked "$client/orms"
install_locked "$client/orms/prisma7"
nc_prepare
install_client "$client/orms" "$client/test" "$client"/orms/*.js "$NC_ROOT/docs/frameworks.md"
mkdir "$app/prisma7"
cp "$client/orms/prisma7/migrate.sh" "$app/prisma7"
ln -s "$client/orms/prisma7/node_modules" "$app/prisma7"
nc_start main 'fsync = off'
createuser --createdb app

cd "$app"
# Keep Prisma from fetching native engines or news of a version, and npx from fetching a package.
export PRISMA_ENGINES_MIRROR=file:///nowhere CHECKPOINT_DISABLE=1 npm_config_yes=false
NC_RUN=$NC_RUN node --test --test-reporter=spec ./*.test.js
echo "The recipes work"
