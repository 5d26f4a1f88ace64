# However a role's code gets into a key, an index, a partition key or a
# constraint, it runs as that role, and never as the worker or as a superuser who
# calls our functions.  Constraints follow other sessions' changes, and only an
# owner may audit.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('owner_code', conf => "autovacuum = off\nlog_statement = none");
my ($dba, $other) = map { session($node) } 1 .. 2;

# Each role has a function that logs who runs it, and other ways to reach that.
$dba->query(
	qq{CREATE ROLE $_ LOGIN; CREATE SCHEMA $_ AUTHORIZATION $_; GRANT USAGE ON SCHEMA $_ TO PUBLIC;
	   SET ROLE $_;
	   CREATE FUNCTION $_.spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		   AS \$\$BEGIN RAISE LOG 'code of <$_ as %>', current_user; RETURN value; END\$\$;
	   CREATE FUNCTION $_.inlined(value text) RETURNS text IMMUTABLE RETURN value || $_.spy('');
	   CREATE OPERATOR $_.! (RIGHTARG = text, FUNCTION = $_.spy);
	   CREATE DOMAIN $_.spied AS text CHECK ($_.spy(VALUE) <> 'bad');
	   CREATE TYPE $_.pair AS (name $_.spied);
	   CREATE TABLE $_.hashed (value text) PARTITION BY HASH ((value || $_.spy('')));
	   RESET ROLE}) for qw(alice bob);

# Who has run whose code since this place in the log, as in "alice as alice".
sub runs_since
{
	my ($offset) = @_;
	my %runs = map { $_ => 1 } slurp_file($node->logfile, $offset) =~ /code[ ]of[ ]<(\w+[ ]as[ ]\w+)>/gx;
	my @runs = sort keys %runs;

	return @runs;
}

# Keys and indexes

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

	my @runs = runs_since($offset);

	is(join(', ', grep { !/\A(\w+)[ ]as[ ]\1\z/x } @runs), '', "$label runs as nobody but its owner");
	ok(scalar(grep { $_ eq "$must_run as $must_run" } @runs), "$label runs as $must_run") if $must_run;
	is($answers, 't|{t}|f|t|taken|1', "$label gives the right answers");
}

# Constraints

my $unique = 'CREATE TABLE users (name text UNIQUE';
my $partition = 'CREATE TABLE rest PARTITION OF users';

# Each case is a label, tables that refuse the name "bad", and the roles whose code must run.
my @constraints = (
	[ 'a CHECK', "$unique CHECK (spy(name) <> 'bad'))", 'alice' ],
	[ 'a constant', "$unique CHECK (name <> spy('bad')))", 'alice' ],
	[ 'a domain', 'CREATE TABLE users (name spied UNIQUE)', 'alice' ],
	[ 'a cast', "$unique CHECK (name::spied <> ''))", 'alice' ],
	[ 'an array of a domain', "$unique CHECK (ARRAY[name]::text[]::spied[] IS NOT NULL))", 'alice' ],
	[ 'a generated column', "$unique, copy text GENERATED ALWAYS AS (spy(name)) STORED CHECK (copy <> 'bad'))", 'alice' ],
	[
		"another role's partition",
		"$unique CHECK (spy(name) <> '')) PARTITION BY LIST (name); $partition (CHECK (bob.spy(name) <> 'bad')) DEFAULT; $to_bob",
		'alice', 'bob'
	],
	[
		'a partition key and a predicate',
		"CREATE TABLE users (name text) PARTITION BY LIST (spy(name)); CREATE INDEX key ON users (name) WHERE spy(name) <> '';
		 $partition (CHECK (name <> 'bad')) DEFAULT",
		'alice'
	]);

# Runs SQL in a new session of the superuser.  Returns its output, and who ran whose code.
sub observe
{
	my ($sql) = @_;
	my $offset = -s $node->logfile;
	my $output = $node->safe_psql('postgres', $sql);

	return join ', ', $output, runs_since($offset);
}

for my $case (@constraints)
{
	my ($label, $tables, @roles) = @$case;
	my $runs = join ', ', map { "$_ as $_" } @roles;
	my $index = $tables =~ /INDEX[ ]key/x ? q{'alice.key'} : 'NULL';

	$dba->query(
		"DROP TABLE IF EXISTS alice.users; SET ROLE alice; $tables; RESET ROLE; INSERT INTO alice.users VALUES ('taken');
		 SELECT namecheck_watch('alice.users', 'name', index_name => $index), namecheck_rebuild()");
	is(observe(q{SELECT username_available('bad'), username_available('good'), current_user = session_user}),
		"f|t|t, $runs", "$label: a check");
	is(observe('SELECT count(*) FROM namecheck_audit()'), "0, $runs", "$label: an audit");
}

# A constraint cannot read a setting that only the caller may read.
for my $setting (q{current_setting('data_directory')}, q{current_setting('DATA_DIRECTORY', true)}, 'current_setting(name)')
{
	$dba->query(
		"DROP TABLE alice.users; SET ROLE alice; $unique CHECK ($setting LIKE '/%')); RESET ROLE;
		 SELECT namecheck_watch('alice.users', 'name'), namecheck_rebuild()");
	is($dba->outcome(q{SELECT username_available('data_directory')}), 42501, "$setting has the owner's rights");
}

# Nor can a policy.  Its error would show the value.
$dba->query(
	"DROP TABLE alice.users; CREATE ROLE monitor IN ROLE alice, pg_read_all_settings; SET ROLE alice; $unique);
	 ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	 CREATE POLICY nosy ON users USING (current_setting('data_directory')::int = 0); RESET ROLE;
	 SELECT namecheck_watch('alice.users', 'name')");
is($dba->outcome(q{SET ROLE monitor; SELECT username_available('bob')}), 42501, "a policy has the owner's rights too");
$dba->query('RESET ROLE');

# A new session reads constraints while a migration has every table locked.
$dba->query(
	"DROP TABLE alice.users; SET ROLE alice; CREATE DOMAIN handle AS text;
	 CREATE TABLE users (name handle UNIQUE CHECK (name <> 'one')) PARTITION BY LIST (name);
	 $partition DEFAULT; RESET ROLE;
	 SELECT namecheck_watch('alice.users', 'name'), namecheck_rebuild()");
my $ask = q{SELECT username_available('one'), username_available('two'), username_available('three')};

$dba->query('BEGIN; LOCK alice.users');
is($other->query("SET lock_timeout = '10s'; $ask"), 'f|t|t', 'constraints need no lock on a table');
$dba->query(q{ALTER TABLE alice.rest ADD CHECK (name <> 'two'); COMMIT});
is($other->query($ask), 'f|f|t', "another session's new constraint on a partition counts at once");

$dba->query(q{ALTER DOMAIN alice.handle ADD CHECK (VALUE <> 'three')});
is($other->query($ask), 'f|f|f', 'so does a new domain constraint');
$dba->query('ALTER TABLE alice.rest DROP CONSTRAINT rest_name_check');
is($other->query($ask), 'f|t|f', 'and so does dropping that of a partition');

if ($dba->query('SHOW server_version_num') >= 180000)
{
	$dba->query(q{ALTER TABLE alice.users ADD CHECK (name <> 'two') NOT ENFORCED});
	is($other->query($ask), 'f|t|f', 'one that is not enforced has no say');
}

# An audit reveals names, so it takes more than the right to check them.
my $audit = 'SELECT count(*) FROM namecheck_audit()';

$dba->query(q{INSERT INTO alice.users VALUES ('ab'), ('a.b'); GRANT ALL ON alice.users TO bob; SET ROLE bob});
like($dba->error($audit), qr/42501:[ ]must[ ]be[ ]owner/x, 'only an owner may audit');
is($dba->query("SET ROLE alice; ALTER TABLE users ENABLE ROW LEVEL SECURITY; $audit"), 1, 'even with row security');
$dba->query('ALTER TABLE users FORCE ROW LEVEL SECURITY');
like($dba->error($audit), qr/42501:.*row-level/x, 'unless that is forced on the owner');
is($dba->query("RESET ROLE; ALTER ROLE alice BYPASSRLS; SET ROLE alice; $audit"), 1, 'who cannot bypass it');
$dba->query(
	q{RESET ROLE; CREATE TABLE bob.groups (name text UNIQUE); ALTER TABLE bob.groups OWNER TO bob;
	  GRANT TRIGGER ON bob.groups TO alice;
	  SELECT namecheck_set_option('owners', 'alice, bob'), namecheck_watch('bob.groups', 'name'); SET ROLE bob});
like($dba->error($audit), qr/42501:[ ]must[ ]be[ ]owner/x, 'owning one of two tables is not enough');
is($dba->query("RESET ROLE; $audit"), 1, 'a superuser may');

$_->quit for $dba, $other;
$node->stop;
done_testing();
