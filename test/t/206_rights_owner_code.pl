# However a role's code gets into a key, an index or a partition key, it runs as
# that role, and never as the worker or as a superuser who calls our functions.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('owner_code', conf => "autovacuum = off\nlog_statement = none");
my $dba = session($node);

# Each role has a function that logs who runs it, and other ways to reach that.
$dba->query(
	qq{CREATE ROLE $_ LOGIN; CREATE SCHEMA $_ AUTHORIZATION $_; GRANT USAGE ON SCHEMA $_ TO PUBLIC;
	   SET ROLE $_;
	   CREATE FUNCTION $_.spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		   AS \$\$BEGIN RAISE LOG 'code of <$_ as %>', current_user; RETURN value; END\$\$;
	   CREATE FUNCTION $_.inlined(value text) RETURNS text IMMUTABLE RETURN value || $_.spy('');
	   CREATE OPERATOR $_.! (RIGHTARG = text, FUNCTION = $_.spy);
	   CREATE DOMAIN $_.spied AS text CHECK ($_.spy(VALUE) IS NOT NULL);
	   CREATE TYPE $_.pair AS (name $_.spied);
	   CREATE TABLE $_.hashed (value text) PARTITION BY HASH ((value || $_.spy('')));
	   RESET ROLE}) for qw(alice bob);

my $plain = 'CREATE TABLE users (id int, name text);';
my $key = 'CREATE UNIQUE INDEX key ON users';
my $by_hash = q{satisfies_hash_partition('alice.hashed'::regclass, 1, 0, name)};
my $parted = 'CREATE TABLE users (id int, name text) PARTITION BY';
my $rest = 'CREATE TABLE rest PARTITION OF users DEFAULT';
my $index = 'CREATE INDEX key ON users (name);';
my $to_bob = 'RESET ROLE; ALTER TABLE alice.rest OWNER TO bob';

# Each case is a label, its tables, and the role whose code must run, if any.
my @cases = (
	[ 'a built-in in a predicate', "$plain $key (name) WHERE $by_hash", 'alice' ],
	[ 'a built-in in an expression', "$plain $key ((name || ${by_hash}::text))", 'alice' ],
	[ 'a built-in under lower()', "$plain $key (lower(CASE WHEN $by_hash THEN name END))", 'alice' ],
	[ 'a built-in in a second column', "$plain $key (name, $by_hash)", 'alice' ],
	[ 'an operator', "$plain $key ((OPERATOR(alice.!) name))", 'alice' ],
	[ 'an inlined function', "$plain $key (alice.inlined(name))", 'alice' ],
	[ 'an array of a domain', "$plain $key (((ARRAY[name]::alice.spied[])[1]::text))", 'alice' ],
	[ 'a row with a domain', "$plain $key (((ROW(name)::alice.pair).name::text))", 'alice' ],
	[ 'another unique index', "$plain $key (name); CREATE UNIQUE INDEX ON users (alice.spy(name))", 'alice' ],
	[ "another index's predicate", "$plain $key (name); CREATE UNIQUE INDEX ON users (lower(name)) WHERE $by_hash", 'alice' ],
	[ 'an exclusion constraint', "$plain $key (name); ALTER TABLE users ADD EXCLUDE (alice.spy(name) WITH =)", 'alice' ],
	[
		'a generated column',
		"$plain $key (name); ALTER TABLE users ADD copy text GENERATED ALWAYS AS (alice.spy(name)) STORED UNIQUE",
		'alice'
	],
	[ 'a constant in a partition key', "$parted LIST ((id + length(alice.spy('')))); $rest; $index" ],
	[ 'a partition key over the name', "$parted RANGE (alice.inlined(name)); $rest; $index" ],
	[
		'a hash partition key',
		"$parted HASH ((name || alice.spy(''))); $index
		 CREATE TABLE rest PARTITION OF users FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
	],
	[
		"the key of another role's partition",
		"$parted LIST (name); $rest PARTITION BY LIST (bob.inlined(name));
		 CREATE TABLE leaf PARTITION OF rest DEFAULT; $index $to_bob"
	],
	[
		"an index of another role's partition",
		"$parted LIST (name); $rest; $key (name); CREATE UNIQUE INDEX ON rest (bob.spy(name)); $to_bob", 'bob'
	]);

push @cases,
  map { [ $_->[0], "$plain $key (($_->[1]))", 'alice' ] }
  [ 'JSON_VALUE', q{JSON_VALUE('{}'::jsonb, '$n' PASSING name AS n RETURNING alice.spied)} ],
  [ 'JSON_QUERY', q{JSON_QUERY('{}'::jsonb, '$n' PASSING name AS n RETURNING alice.spied OMIT QUOTES)} ],
  [ 'JSON_VALUE under lower()', q{lower(JSON_VALUE('{}'::jsonb, '$n' PASSING name AS n RETURNING alice.spied))} ]
  if $dba->query('SHOW server_version_num') >= 170000;

for my $case (@cases)
{
	my ($label, $tables, $must_run) = @$case;

	$dba->query(
		"DROP TABLE IF EXISTS alice.users; SET ROLE alice; $tables;
		 RESET ROLE; INSERT INTO alice.users (id, name) VALUES (1, 'taken')");

	# A partition key is evaluated when a session loads it, so each step has its own.
	my $offset = -s $node->logfile;
	my $step = sub { $node->safe_psql('postgres', shift) };

	$step->(q{SELECT namecheck_watch('alice.users', 'name', index_name => 'alice.key')});
	$dba->wait_until(q{state = 'ready' FROM namecheck_status});
	$step->('SELECT namecheck_verify(), namecheck_rebuild()');
	my $answers = $step->(
		q{SELECT username_maybe_taken('taken'), usernames_maybe_taken('{taken}'), username_available('taken'),
			  username_available('free'), (username_check('taken', current_name => 'other')).reason,
			  (SELECT count(*) FROM username_suggest('taken', 1))});
	$step->(q{SELECT namecheck_unwatch('alice.users', 'name')});

	my %runs = map { $_ => 1 } slurp_file($node->logfile, $offset) =~ /code[ ]of[ ]<(\w+[ ]as[ ]\w+)>/xg;

	is(join(', ', grep { !/\A(\w+)[ ]as[ ]\1\z/x } sort keys %runs), '', "$label runs as nobody but its owner");
	ok($runs{"$must_run as $must_run"}, "$label runs as $must_run") if $must_run;
	is($answers, 't|{t}|f|t|taken|1', "$label gives the right answers");
}

$dba->quit;
done_testing();
