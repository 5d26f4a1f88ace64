# Rare turns of events: failing key functions, changes to the extension's own
# objects, and the limits of shared and backend memory.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node wait_until_ready session);

my $node = start_node('mishaps', conf => 'namecheck.auto_rebuild = off');
my $dba = session($node);
my $other = session($node);

sub wait_for_lock
{
	my ($waiter) = @_;

	$node->poll_query_until('postgres',
		'SELECT bool_or(NOT granted) FROM pg_locks WHERE pid = ' . $waiter->pid)
	  or BAIL_OUT('the session does not wait for a lock');
	return;
}

# By how many bytes a statement grows the backend, before its commit.
sub growth
{
	my ($sql) = @_;
	my $used = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
	my $before = $dba->query("BEGIN; $used");

	$dba->query($sql);
	return $dba->query("$used; ROLLBACK") - $before;
}

$dba->query(
	q{
	CREATE TABLE users (name text UNIQUE);
	INSERT INTO users VALUES ('ann');
	SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
	SELECT namecheck_set_rules(), namecheck_reserve('{admin}');
	CREATE ROLE stranger LOGIN;
	CREATE ROLE landlord LOGIN CREATEDB});
my $answers = q{SELECT string_agg(reason || ' ' || decided_by, ', ')
				FROM unnest('{ann, admin, x, eve}'::text[]) n, username_check(n)};
my $right = 'taken index, reserved reserved, too_short rules, available filter';

my $stranger = session($node, 'postgres', '-U', 'stranger');
$stranger->query(
	q{
	CREATE TEMP TABLE mine (name text);
	CREATE TRIGGER intrude AFTER INSERT ON mine
		FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name');
	INSERT INTO mine VALUES ('eve')});
is($dba->query($answers), $right, 'a temporary table does not join a namespace');
$stranger->quit;

$dba->query('BEGIN; ALTER TABLE namecheck_rule OWNER TO landlord;
			 ALTER TABLE namecheck_reservation OWNER TO landlord');
is($dba->query("$answers; ROLLBACK"), $right, 'rules and reservations outlast a change of owner');

# Two versions of the trigger's row have one xmin, and the rewrite moves the
# second to where the first was.
$dba->query('VACUUM FULL pg_trigger');
$dba->query(
	q{
	BEGIN;
	CREATE TABLE moved (name text UNIQUE);
	SELECT namecheck_watch('moved', 'name', 'moved');
	DROP TRIGGER namecheck_moved_name_truncate ON moved;
	SELECT namecheck_rebuild('moved');
	ALTER TABLE moved DISABLE TRIGGER namecheck_moved_name_row;
	INSERT INTO moved VALUES ('bob');
	ALTER TABLE moved ENABLE ALWAYS TRIGGER namecheck_moved_name_row;
	COMMIT;
	VACUUM FULL pg_trigger});
is($node->safe_psql('postgres', q{SELECT username_maybe_taken('bob', 'moved')}),
	't', 'rewriting pg_trigger does not bring an old fingerprint back');

$dba->query(
	q{
	CREATE TABLE split (name text UNIQUE) PARTITION BY HASH (name);
	CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	INSERT INTO split VALUES ('bob');
	SELECT namecheck_watch('split', 'name', 'split');
	BEGIN; LOCK split_0});
$other->start(q{SELECT username_available('bob', 'split')});
wait_for_lock($other);
$dba->query('ALTER TABLE split_0 SET UNLOGGED; COMMIT');
is($other->finish, 'f', 'a name stays taken while its partition is rewritten');

$dba->query(
	q{
	CREATE FUNCTION picky(text) RETURNS text IMMUTABLE LANGUAGE sql SET work_mem = '1MB'
		AS 'SELECT $1 || 1 / length($1)';
	CREATE TABLE choosy (name text);
	CREATE UNIQUE INDEX ON choosy (picky(name));
	INSERT INTO choosy VALUES ('bob');
	SELECT namecheck_watch('choosy', 'name', 'choosy'), namecheck_rebuild('choosy');
	BEGIN; SELECT username_available('bob', 'choosy'); SAVEPOINT s});
like($dba->error(q{SELECT username_available('', 'choosy')}), qr/22012/x, 'a key function fails');
is( $dba->query(
		q{ROLLBACK TO s;
		  SELECT username_maybe_taken('bob', 'choosy'), username_maybe_taken('eve', 'choosy');
		  COMMIT}),
	't|f', 'and works again after the error');

# This one works for a writer, but not in the trigger that follows.
$dba->query(
	q{
	CREATE FUNCTION shy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN ASSERT pg_trigger_depth() = 0; RETURN name; END';
	CREATE TABLE unhashable (name text);
	CREATE UNIQUE INDEX ON unhashable (shy(name));
	SELECT namecheck_watch('unhashable', 'name', 'unhashable')});
$dba->query("SELECT namecheck_rebuild('unhashable'); INSERT INTO unhashable VALUES ('n$_')") for 1 .. 7;
like(
	$dba->query(q{SELECT state, detail FROM namecheck_status WHERE namespace = 'unhashable'}),
	qr/^stale\|.*keeps[ ]happening/x,
	'builds back off when writers keep discarding them');
cmp_ok(growth('INSERT INTO unhashable SELECT generate_series(1, 3000)'),
	'<', 4e6, 'a key that keeps failing takes no memory');
cmp_ok(
	growth(q{SELECT count(namecheck_reserve(ARRAY['r' || i])), count(username_available('x' || i))
			 FROM generate_series(1, 300) i}),
	'<', 4e6, 'nor do reservations made one at a time');

# The schema's owner swaps in a table of its own while we wait for the lock.
$dba->query('CREATE DATABASE rented OWNER landlord');
my $landlord = session($node, 'rented', '-U', 'landlord');
my $tenant = session($node, 'rented', '-U', 'landlord');
$landlord->query('CREATE SCHEMA ext; CREATE EXTENSION namecheck SCHEMA ext;
				  BEGIN; DROP INDEX ext.namecheck_reservation_expiry');
$tenant->start(q{SELECT ext.namecheck_reserve('{x}')});
wait_for_lock($tenant);
$landlord->query(
	'ALTER SCHEMA ext RENAME TO old; CREATE SCHEMA ext;
	 CREATE TABLE ext.namecheck_reservation (LIKE old.namecheck_reservation INCLUDING ALL); COMMIT');
like($tenant->finish_error, qr/40001/x, 'no other table is written with the rights of the extension');
$tenant->quit;

$dba->query('ALTER DATABASE rented SET namecheck.debug_range_lock = 1;
			 GRANT SET ON PARAMETER namecheck.auto_rebuild TO landlord');
$landlord->query(
	q{
	SET namecheck.auto_rebuild = on;
	CREATE TABLE users AS SELECT 'u' || i AS name FROM generate_series(1, 3000) i;
	CREATE UNIQUE INDEX ON users (name);
	SELECT pg_advisory_lock(1), old.namecheck_watch('users', 'name')});
$node->poll_query_until('rented', 'SELECT progress > 0 FROM old.namecheck_status')
  or BAIL_OUT('the build did not start');
is($node->psql('postgres', 'SET ROLE landlord; DROP DATABASE rented WITH (FORCE)'),
	0, 'an owner can force a drop during a build');
$landlord->quit;

# Thirty-two columns in each of 32 tables fill every slot.  Their triggers are
# written as a dump has them, which is quicker than watching.
$dba->query('DROP TABLE users, moved, split, choosy, unhashable');
my $columns = join ', ', map { "c$_ text UNIQUE" } 1 .. 32;
for my $table (map { "wide$_" } 1 .. 32)
{
	my $triggers = join q{}, map {
		"CREATE TRIGGER t$_ AFTER INSERT OR UPDATE ON $table FOR EACH ROW
		 EXECUTE FUNCTION namecheck_trigger('1', '$table', 'c$_', 'capacity=10');
		 ALTER TABLE $table ENABLE ALWAYS TRIGGER t$_;"
	} 1 .. 32;

	$dba->query("BEGIN; CREATE TABLE $table ($columns); $triggers
				 SELECT namecheck_rebuild('$table'); COMMIT");
}
$dba->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name')});
like($dba->error('SELECT namecheck_rebuild()'), qr/54000.*1024[ ]sources/x, 'filters are limited in number');
is( $dba->query(
		q{INSERT INTO users VALUES ('ann');
		  SELECT state, username_maybe_taken('eve'), username_available('eve')
		  FROM namecheck_status WHERE namespace = 'default'}),
	'unavailable|t|t', 'and one more source goes by its index');
$dba->query('DROP TABLE wide1; SET namecheck.auto_rebuild = on; TABLE namecheck_status');
wait_until_ready($node);
is($dba->query(q{SELECT username_maybe_taken('ann'), username_maybe_taken('eve')}),
	't|f', 'until a slot comes free');

$_->quit for $dba, $other;
done_testing();
