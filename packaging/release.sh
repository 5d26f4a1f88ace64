# shellcheck shell=bash
#
# What the packages say about themselves.  Source it from this folder's scripts.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/common.sh"
cd "$NC_ROOT" || exit
nc_require git:git

control_field() {
	sed -n "s/^$1 = '\(.*\)'$/\1/p" namecheck.control
}

# PGXN wants three parts.
version=$(control_field default_version)
[[ $version == *.*.* ]] || version+=.0

description="A PostgreSQL extension that says whether someone may have a name, alike in a sign-up \
form's checks and at the write: taken names, rules, reserved names, blocked words, look-alikes, \
holds and cool-downs. Triggers keep a Bloom filter current, so most free names never reach the index."
export description

# Whoever builds the package, or else whoever made the last commit.
if git config user.name >/dev/null && git config user.email >/dev/null; then
	maintainer="$(git config user.name) <$(git config user.email)>"
else
	maintainer=$(git log -1 --format='%an <%ae>') ||
		nc_die "a package needs a maintainer; set git's user.name and user.email"
fi
export maintainer
