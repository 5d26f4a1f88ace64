#!/usr/bin/env bash
#
# Stands in for "npx prisma migrate" and "npx prisma db" in a project on Prisma 7,
# whose only schema engine is a native one that it downloads.  Prisma 7 must accept
# the command, the schema and the configuration, and get as far as starting its
# engine.  Then Prisma 6 does the work, with the WebAssembly engine in its package.

set -euo pipefail
app=$(cd "$(dirname "$0")/.." && pwd)

mkdir -p prisma6
rm -f prisma6/started
printf '#!/bin/sh\ntouch "%s"\nexit 1\n' "$PWD/prisma6/started" >prisma6/engine
chmod +x prisma6/engine
output=$(PRISMA_SCHEMA_ENGINE_BINARY=$PWD/prisma6/engine npx prisma "$@" 2>&1) || true
if [[ ! -e prisma6/started ]]; then
	echo "Prisma 7 refused the command: $output" >&2
	exit 1
fi

sed -e 's/^datasource .*/&\n url = env("DATABASE_URL")/' -e 's/^generator .*/&\n engineType = "client"/' \
	prisma/schema.prisma >prisma6/schema.prisma
case "$1 $2" in
	'migrate dev' | 'db push') set -- "$@" --skip-generate ;;
	'db execute') set -- "$@" --schema prisma6/schema.prisma ;;
esac
node "$app/../node_modules/prisma/build/index.js" "$@" --config "$app/prisma.config.js"
