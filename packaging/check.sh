#!/usr/bin/env bash
#
# Install the last commit as a user would, from a git clone, from the archive
# and from the Debian package, and check names with each.  Every one goes into
# a fresh private copy of PostgreSQL.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

nc_require_postgres git:git unzip:unzip JSON::PP:perl
export PG_CONFIG

begin() {
	nc_say "== $1"
	rm -rf "$NC_WORK/pg" "$NC_RUN/server"
	nc_copy_postgres
}

# make_and_install FOLDER [VARIABLE=VALUE...]
make_and_install() {
	make -s -j2 -C "$@"
	make -s -C "$@" install DESTDIR="$NC_WORK/pg"
}

check_names() {
	local answers

	nc_start server 'fsync = off' 'max_prepared_transactions = 10'
	answers=$(
		psql -XAtq -v ON_ERROR_STOP=1 <<-'SQL'
			CREATE EXTENSION namecheck;
			CREATE TABLE users (username text UNIQUE);
			INSERT INTO users VALUES ('alice');
			SELECT namecheck_watch('users', 'username') \gset
			SELECT namecheck_rebuild() \gset
			INSERT INTO users VALUES ('bob');
			SELECT state, username_maybe_taken('alice'), username_maybe_taken('bob'),
			       username_maybe_taken('carol')
			FROM namecheck_status;
		SQL
	)
	[[ $answers == 'ready|t|t|f' ]] || nc_die "expected ready|t|t|f, got $answers"
}

# Stop at the first field that PGXN's specification, version 1.0.0, would refuse.
check_meta() {
	perl -MJSON::PP -0777 -ne '
		my $meta = decode_json($_);
		my $extension = $meta->{provides}{namecheck};
		$meta->{$_} or die "META.json lacks $_\n"
			for qw(name version abstract maintainer license provides meta-spec);
		/^\d+\.\d+\.\d+$/ or die "$_ is no semantic version\n"
			for $meta->{version}, $extension->{version};
		-f or die "META.json names $_, which is missing\n"
			for @$extension{qw(file docfile)};' META.json
}

cd "$NC_WORK"

begin "git clone, and installcheck without preloading"
git -c advice.detachedHead=false clone -q "file://$NC_ROOT" clone
make_and_install clone
check_names
nc_stop server
nc_start server "shared_preload_libraries = ''"
make -s -C clone installcheck || { cat clone/regression.diffs && exit 1; }
nc_stop server

begin "archive, and installcheck"
unzip -q "clone/$(make -s -C clone dist)" -d archive
(cd archive/namecheck-* && check_meta)
# The clone has shown that the usual flags work, and these compile faster.
make_and_install archive/namecheck-* with_llvm=no COPT=-O0
check_names
make -s -C archive/namecheck-* installcheck || { cat archive/*/regression.diffs && exit 1; }
nc_stop server

begin "Debian package"
dpkg-deb --extract "clone/$(make -s -C clone deb)" "$NC_WORK/pg"
check_names

[[ -z $(git -C clone status --porcelain) ]] ||
	nc_die "git does not ignore what was built: $(git -C clone status --porcelain)"
echo "The clone, the archive and the package all work"
