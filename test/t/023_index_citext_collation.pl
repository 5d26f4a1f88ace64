# citext hashes by lower() alone, but its B-tree compares by the collation.  If
# that is nondeterministic, no filter can follow the index.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node(
	'citext',
	init => [ extra => [qw(--encoding=UTF8 --locale=C)] ],
	conf => 'namecheck.auto_rebuild = off');
my ($dba, $app) = map { session($node) } 1 .. 2;

if ($dba->outcome(q{CREATE COLLATION exact (provider = icu, locale = 'und')}) ne '')
{
	$_->quit for $dba, $app;
	plan skip_all => 'this server has no ICU';
}

$dba->query(
	q{CREATE EXTENSION citext;
	  CREATE COLLATION accents (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
	  CREATE COLLATION marks (provider = icu, locale = 'und-u-ka-shifted', deterministic = false);
	  CREATE COLLATION numbers (provider = icu, locale = 'und-u-kn-true', deterministic = false);
	  CREATE COLLATION forms (provider = icu, locale = 'und', deterministic = false);
	  CREATE DOMAIN handle AS citext COLLATE accents});

my $watch = q{SELECT namecheck_watch('users', 'name')};

# Each case is a column's type, its index, a name, and another that equals it.
my @cases = (
	[ 'citext COLLATE accents', 'name', q{'jose'}, q{U&'jos\00e9'} ],
	[ 'citext COLLATE marks', 'name', q{'annlee'}, q{'Ann-Lee'} ],
	[ 'citext COLLATE numbers', 'name', q{'bond7'}, q{'bond007'} ],
	[ 'citext COLLATE forms', 'name', q{U&'jos\00e9'}, q{U&'jose\0301'} ],
	[ 'handle', 'name', q{'jose'}, q{U&'Jos\00e9'} ],
	[ 'citext', 'name COLLATE accents', q{'jose'}, q{U&'jos\00e9'} ],
	[ 'text', '(name::citext) COLLATE accents', q{'jose'}, q{U&'jos\00e9'} ]);

sub create_users
{
	my ($type, $name) = @_;

	$dba->query(
		"DROP TABLE IF EXISTS users; CREATE TABLE users (name $type); CREATE UNIQUE INDEX key ON users (name);
		 INSERT INTO users VALUES ($name); $watch, namecheck_rebuild()");
	return;
}

for my $case (@cases)
{
	my ($type, $key, $name, $twin) = @$case;
	my $label = "($key) on $type";

	create_users('citext', $name);
	is($app->query("SELECT username_available($twin)"), 't', "$label: plain citext tells the two apart");

	$dba->query("DROP INDEX key; ALTER TABLE users ALTER name TYPE $type; CREATE UNIQUE INDEX key ON users ($key)");
	$dba->outcome('SELECT namecheck_rebuild()');
	is($app->outcome("INSERT INTO users VALUES ($twin)"), 23505, "$label: the index does not");
	is( $app->outcome(
			"SELECT state, username_maybe_taken($twin), username_maybe_taken('free'),
					   username_available($twin), username_available('free') FROM namecheck_status"),
		'unavailable|t|t|f|t',
		"$label: a source that was there has no filter, and exact answers");
	is($app->outcome(q{INSERT INTO users VALUES ('newcomer')}), '', "$label: writes go on");

	$dba->query(q{SELECT namecheck_unwatch('users', 'name')});
	is($dba->outcome($watch), '0A000', "$label: a new one is refused");
}

for my $type ('citext COLLATE exact', 'text COLLATE accents')
{
	create_users($type, q{'jose'});
	is($app->query(q{SELECT usernames_maybe_taken('{JOSE,free}')}), '{t,f}', "$type has a filter");
}

$_->quit for $dba, $app;
done_testing();
