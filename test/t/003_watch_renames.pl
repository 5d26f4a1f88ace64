# A watch follows its column and its index through renames, also into a dump, and
# returns to whatever takes the old name.  Where the rules lapse, writers are told.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('renames', conf => 'namecheck.auto_rebuild = off');
my $admin = session($node);
my $application = session($node);

# A case has a table and a namespace called %t.  "name" is watched at first, and
# holds "ann"; "other" holds "bob".  Afterwards "column" is watched, and holds
# "holds".
my $COLUMNS = '(name text UNIQUE, other text)';
my $PARTED = "CREATE TABLE %t $COLUMNS PARTITION BY LIST (name);
	CREATE TABLE %t_1 (other text, name text); ALTER TABLE %t ATTACH PARTITION %t_1 DEFAULT";
my $TWO_KEYS = "CREATE TABLE %t $COLUMNS; CREATE UNIQUE INDEX %t_lower ON %t (lower(name))";
my $RENAME = 'ALTER TABLE %t RENAME name TO handle;';
my $INDEX_OTHER = 'CREATE UNIQUE INDEX ON %t (other);';
my %defaults = (create => "CREATE TABLE %t $COLUMNS", options => '', column => 'handle', holds => 'ann');
my %by_index = (create => $TWO_KEYS, options => q{, index_name => '%t_name_key'}, column => 'name', key => 'name');
my %swapped = (column => 'name', holds => 'bob');

my @cases = (
	{ label => 'a column', change => $RENAME },
	{ label => 'a column, twice', change => "$RENAME ALTER TABLE %t RENAME handle TO nick", column => 'nick' },
	{ label => 'a column, and back', change => "$RENAME ALTER TABLE %t RENAME handle TO name", column => 'name' },
	{ label => 'a rename that is rolled back', change => "BEGIN; $RENAME ROLLBACK", column => 'name' },
	{ label => 'another column', change => 'ALTER TABLE %t RENAME other TO handle', column => 'name' },
	{ label => 'an awkward name', change => q{ALTER TABLE %t RENAME name TO "It's a=\b"}, column => q{It's a=\b} },
	{ label => 'a partitioned table', create => $PARTED, change => $RENAME },
	{
		label => 'a partition made after the rename',
		create => $PARTED,
		change => "$RENAME CREATE TABLE %t_2 PARTITION OF %t FOR VALUES IN ('admin', 'A B!', 'newcomer')"
	},
	{
		label => 'a column renamed in the parent',
		create => 'CREATE TABLE %t_parent (name text, other text); CREATE TABLE %t (UNIQUE (name)) INHERITS (%t_parent)',
		change => 'ALTER TABLE %t_parent RENAME name TO handle'
	},
	{
		label => q{a column renamed in the table's type},
		create => 'CREATE TYPE %t_row AS (name text, other text); CREATE TABLE %t OF %t_row (UNIQUE (name))',
		change => 'ALTER TYPE %t_row RENAME ATTRIBUTE name TO handle CASCADE'
	},
	{
		label => 'a column with options',
		%by_index,
		options => q{, index_name => '%t_name_key', false_positive_rate => 0.001, counting => true},
		change => $RENAME,
		column => 'handle',
		key => 'handle',
		rate => 0.001
	},
	{ label => 'ALTER INDEX', %by_index, change => 'ALTER INDEX %t_name_key RENAME TO %t_renamed' },
	{ label => 'ALTER TABLE of the index', %by_index, change => 'ALTER TABLE %t_name_key RENAME TO "%t, renamed"' },
	{ label => 'RENAME CONSTRAINT', %by_index, change => 'ALTER TABLE %t RENAME CONSTRAINT %t_name_key TO %t_renamed' },
	{
		label => 'ADD CONSTRAINT USING INDEX',
		%by_index,
		create => 'CREATE TABLE %t (name text, other text); CREATE UNIQUE INDEX %t_name_key ON %t (name)',
		change => 'ALTER TABLE %t ADD CONSTRAINT %t_renamed UNIQUE USING INDEX %t_name_key'
	},
	{ label => 'a partitioned index', %by_index, create => $PARTED, change => 'ALTER INDEX %t_name_key RENAME TO %t_renamed' },
	{ label => 'REINDEX CONCURRENTLY', %by_index, change => 'REINDEX INDEX CONCURRENTLY %t_name_key' },
	{
		label => 'an index swapped in',
		%by_index,
		change => 'ALTER INDEX %t_name_key RENAME TO %t_old; ALTER INDEX %t_lower RENAME TO %t_name_key',
		key => 'lower(name)'
	},
	{
		label => 'an index created under the old name',
		%by_index,
		change => 'ALTER INDEX %t_name_key RENAME TO %t_old; CREATE UNIQUE INDEX %t_name_key ON %t (upper(name))',
		key => 'upper(name)'
	},
	{ label => 'a column swapped in', %swapped, change => "$INDEX_OTHER $RENAME ALTER TABLE %t RENAME other TO name" },
	{
		label => 'two columns that trade names',
		%swapped,
		change => "BEGIN; $INDEX_OTHER $RENAME ALTER TABLE %t RENAME other TO name;
				   ALTER TABLE %t RENAME handle TO other; COMMIT"
	},
	{
		label => 'a column swapped in, and the old one dropped',
		%swapped,
		change => "$INDEX_OTHER $RENAME ALTER TABLE %t RENAME other TO name; ALTER TABLE %t DROP handle"
	},
	{
		label => 'a column swapped in after a drop',
		%swapped,
		change => "$INDEX_OTHER ALTER TABLE %t DROP name; ALTER TABLE %t RENAME other TO name"
	},
	{
		label => 'a column that is added, filled and indexed',
		%swapped,
		change => "$RENAME ALTER TABLE %t ADD name text; UPDATE %t SET name = other; CREATE UNIQUE INDEX ON %t (name)"
	},
	{ label => 'a namesake with no index', change => "$RENAME ALTER TABLE %t ADD name text" });

sub is_watched
{
	my ($session, $case, $label) = @_;
	my ($table, $column) = @{$case}{qw(table column)};
	my $insert = qq{INSERT INTO $table ("$column") VALUES};
	my $gone = $case->{holds} eq 'ann' ? 'bob' : 'ann';
	my $key = $case->{key} ? 'key' : q{''};
	my @outcomes = map { $session->outcome($_) } "$insert ('admin')", "$insert ('A B!')",
	  "SELECT username_maybe_taken('$case->{holds}', '$table')",
	  "SELECT namecheck_rebuild('$table') > 0",
	  "SELECT column_name, $key, target_fpr, state FROM namecheck_status WHERE namespace = '$table'",
	  "BEGIN; $insert ('newcomer'); SELECT usernames_maybe_taken('{$case->{holds}, newcomer, $gone}', '$table'); ROLLBACK";

	return is(
		"@outcomes",
		"23514 23514 t t $column|" . ($case->{key} // '') . '|' . ($case->{rate} // 0.01) . '|ready {t,t,f}',
		"$case->{label}: $label");
}

my $tables = 0;
for my $case (@cases)
{
	my $table = 't' . ++$tables;

	%{$case} = (%defaults, %{$case}, table => $table);
	s/%t/$table/gx for values %{$case};
	$admin->query(
		"$case->{create}; INSERT INTO $table (name, other) VALUES ('ann', 'bob');
		 SELECT namecheck_watch('$table', 'name', '$table' $case->{options});
		 SELECT namecheck_set_rules('$table'), namecheck_reserve('{admin}', '$table'), namecheck_rebuild('$table')");
	$application->query("SELECT username_available('ann', '$table'); UPDATE $table SET name = name");
	$admin->query($case->{change});
	is_watched($application, $case, 'an open session');
}

# Where the rules were not enforced, the names that got in would spoil the rest.
$admin->query(qq{DELETE FROM $_->{table} WHERE "$_->{column}" IN ('admin', 'A B!')}) for @cases;

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$admin->query('CREATE DATABASE restored');
$node->command_ok([ qw(pg_dump --no-sync -Fc -f), $dump, 'postgres' ], 'pg_dump');
$node->command_checks_all([ qw(pg_restore -d restored), $dump ], 0, [], [qr/\A\z/x], 'pg_restore');

my $restored = session($node, 'restored');
is_watched($restored, $_, 'restored') for @cases;

$restored->query('ALTER TABLE t1 RENAME other TO name; CREATE UNIQUE INDEX ON t1 (name)');
is_watched($restored, { %{ $cases[0] }, %swapped }, 'a swap that a restore interrupted');
$restored->quit;

# The functions know the column by its new name, in each of its namespaces.
$admin->query(
	q{CREATE DATABASE calls;
	  \connect calls
	  CREATE EXTENSION namecheck;
	  CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('ann');
	  SELECT namecheck_watch('users', 'name', ns), namecheck_rebuild(ns) FROM unnest('{default, second}'::text[]) AS ns;
	  ALTER TABLE users RENAME name TO handle});
is($admin->query('SELECT DISTINCT column_name, state FROM namecheck_status'), 'handle|stale', 'both sources follow');
is( $admin->outcome(q{SELECT namecheck_watch('users', 'handle'); SELECT count(*) FROM namecheck_status}),
	"\n2", 'watching the new name adds no source');
is( $admin->outcome(q{SELECT namecheck_unwatch('users', 'handle', 'second'); SELECT count(*) FROM namecheck_status}),
	"\n1", 'and it can be unwatched');
$admin->query(q{SET namecheck.auto_rebuild = on; ALTER TABLE users RENAME handle TO nick});
my $rebuilt = eval { $admin->wait_until(q{bool_and(state = 'ready') FROM namecheck_status}); 1 };
ok($rebuilt, 'a worker rebuilds a renamed source');
is($admin->query(q{SELECT usernames_maybe_taken('{ann, nobody}')}), '{t,f}', 'with its names');
$admin->query('RESET namecheck.auto_rebuild');

# ALTER INDEX rewrites the triggers, so it waits for whoever else changes them.
my $other = session($node, 'calls');
my $watch_racing = q{SELECT namecheck_watch('racing', 'name', 'racing', index_name => '%s', capacity => %d)};

$admin->query(
	'CREATE TABLE racing (name text CONSTRAINT first UNIQUE, id int); CREATE INDEX unnamed ON racing (id);'
	  . sprintf $watch_racing, 'first', 5000);
$admin->query('BEGIN;' . sprintf $watch_racing, 'first', 7000);
is($other->outcome(q{SET lock_timeout = '10s'; ALTER INDEX unnamed RENAME TO still_unnamed; RESET lock_timeout}),
	'', 'renaming an index that no watch names waits for nobody');
$other->start('ALTER INDEX first RENAME TO second');
$admin->wait_until_blocked($other);
is($admin->query(q{SELECT relation::regclass, mode FROM pg_locks WHERE NOT granted}),
	'racing|RowExclusiveLock', "renaming a watch's index waits for the table");
$admin->query('COMMIT');
is($other->finish_outcome, '', 'and then succeeds');
$admin->query(q{SELECT namecheck_rebuild('racing')});
is($admin->status('state, capacity >= 7000', 'racing'), 'ready|t', 'both changes are kept');

$admin->query(q{BEGIN; INSERT INTO racing VALUES ('ann')});
is($other->outcome(q{BEGIN; SET LOCAL lock_timeout = '10s'; ALTER INDEX second RENAME TO third}),
	'', 'it does not wait for a writer');
is($admin->outcome(q{COMMIT; SET lock_timeout = '10s'; INSERT INTO racing VALUES ('bob'); RESET lock_timeout}),
	'', 'nor does a writer wait for it');
$other->query('COMMIT');
$other->quit;

# Lapses.
my %lapses = (
	dropped => 'ALTER TABLE %t DROP name',
	number => 'ALTER TABLE %t ALTER name TYPE int USING length(name)',
	bytes => 'ALTER TABLE %t ALTER name TYPE bytea USING name::bytea',
	replaced => 'ALTER TABLE %t DROP name, ADD name uuid UNIQUE');
my %guards = (
	rules => q{SELECT namecheck_set_rules('%t')},
	reservations => q{SELECT namecheck_reserve('{admin}', '%t')},
	nothing => '');

for my $lapse (sort keys %lapses)
{
	for my $guard (sort keys %guards)
	{
		my $table = "${lapse}_$guard";

		$admin->query(
			"CREATE TABLE %t $COLUMNS; SELECT namecheck_watch('%t', 'name', '%t'); $guards{$guard}; $lapses{$lapse}" =~
			  s/%t/$table/grx);
		$admin->query("INSERT INTO $table (other) VALUES ('a'), ('b'), ('c')");
		is($admin->messages, '', "with no names to judge, a write goes on: column $lapse, namespace with $guard");
	}
}
$_->quit for $admin, $application;

# A session that has not loaded the library cannot follow the rename.
$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
$node->safe_psql('calls', 'SELECT namecheck_set_rules()');
$node->safe_psql('calls', 'ALTER TABLE users RENAME nick TO unseen');
my ($status, undef, $messages) = $node->psql('calls', q{INSERT INTO users VALUES ('A B!')});
isnt($status, 0, 'after an unseen rename the rules cannot be applied, so a new name is refused');
like($messages, phrase('cannot apply the policy', 'users', 'namecheck_watch'), 'with the cure');

$node->stop;
done_testing();
