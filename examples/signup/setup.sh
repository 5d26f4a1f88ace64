# shellcheck shell=bash
#
# What run.sh and test.sh share.  Source it from this folder.

# shellcheck source=scripts/lib/common.sh
source ../../scripts/lib/common.sh

# Install the locked packages, unless they are there already.  The client is
# copied from this checkout, so a change in it counts too.
install_node_packages() {
	local wanted

	nc_require node:nodejs npm:npm
	../../clients/node/build.sh
	wanted=$(find package-lock.json ../../clients/node/{package.json,src,dist} -type f |
		sort | xargs cat | cksum)
	if ! grep -qsxF "$wanted" node_modules/.installed; then
		nc_say "Installing the example's npm packages"
		npm ci --include=dev --no-audit --no-fund --loglevel=error >&2
		echo "$wanted" >node_modules/.installed
	fi
}

# Start a throwaway server whose database "signup" holds schema.sql.
start_database() {
	nc_prepare
	nc_start primary 'fsync = off'
	createdb signup
	psql -Xq -v ON_ERROR_STOP=1 -d signup -f schema.sql >/dev/null
}
