# shellcheck shell=bash
#
# What this folder's scripts share.  Source it after scripts/lib/common.sh.

client=$NC_ROOT/clients/node
app=$NC_WORK/app
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=error \
	npm_config_update_notifier=false npm_config_prefer_offline=true npm_config_ignore_scripts=true

# Install a folder's locked packages, unless they are there already.
install_locked() {
	nc_require node:nodejs npm:npm
	cmp -s "$1/package-lock.json" "$1/node_modules/.installed" && return
	nc_say "Installing the npm packages of ${1#"$NC_ROOT/"}"
	(cd "$1" && npm ci --include=dev >&2 && cp package-lock.json node_modules/.installed)
}

# install_client LOCKED FOLDER...
#
# Pack the client, and install it in $app, outside the checkout, with copies of
# these folders.  Other packages are found one level up, in LOCKED's.
install_client() {
	"$client/build.sh"
	mkdir "$app"
	ln -s "$1/node_modules" "$NC_WORK/node_modules"
	echo '{"type": "module"}' >"$app/package.json"
	cp -r "${@:2}" "$app"
	(cd "$app" && npm install "./$(npm pack --silent "$client")" >&2)
}
