#!/usr/bin/env bash
#
# "make dist": the last commit and a META.json, as PGXN takes them.

# shellcheck source=packaging/release.sh
source "$(dirname "$0")/release.sh"
nc_require JSON::PP:perl

git diff --quiet HEAD -- namecheck.control ||
	nc_die "commit namecheck.control first, since it names the archive"
git diff --quiet HEAD || nc_say "warning: uncommitted changes are left out"

perl -MJSON::PP - "$version" "$(control_field comment)" "$description" "$maintainer" \
	sql/namecheck--1.0.sql >"$NC_WORK/META.json" <<'PERL'
my ($version, $abstract, $description, $maintainer, $script) = @ARGV;
print JSON::PP->new->pretty->canonical->encode({
	name => 'namecheck',
	version => $version,
	abstract => $abstract,
	description => $description,
	maintainer => $maintainer,
	license => 'unknown',
	provides => {
		namecheck => { file => $script, docfile => 'README.md', version => $version },
	},
	prereqs => { runtime => { requires => { PostgreSQL => '15.0.0' } } },
	tags => [ 'bloom filter', 'username', 'sign-up', 'reserved names', 'confusables' ],
	'meta-spec' => { version => '1.0.0' },
});
PERL

git archive --prefix="namecheck-$version/" --add-file="$NC_WORK/META.json" \
	--output="namecheck-$version.zip" HEAD
echo "namecheck-$version.zip"
