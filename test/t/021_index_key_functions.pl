# Keys with a user's function, which can be replaced, can lie and can fail.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Cases qw(run_cases);

my $node = start_quiet_node('key_functions');

sub define
{
	my ($function, $body) = @_;

	return "CREATE OR REPLACE FUNCTION app.$function(name text) RETURNS text
			IMMUTABLE LANGUAGE plpgsql AS \$\$BEGIN $body; END\$\$;";
}

my $table = q{
	CREATE TABLE users (id int, name text);
	CREATE UNIQUE INDEX ON users (app.canonical(name));
	INSERT INTO users SELECT i, 'User.' || i FROM generate_series(1, 100) AS i;};
my $undotted = q{RETURN replace(name, '.', '')};
my $either = q{SELECT unnest(ARRAY[name, replace(name, '.', '')]) FROM users};

run_cases(
	$node,
	{
		setup => define('tidy', 'RETURN name')
		  . define('canonical', 'RETURN lower(app.tidy(name))')
		  . $table
	},
	{
		name => 'a replaced key function',
		change => define('canonical', $undotted) . 'REINDEX TABLE users',
		names => $either,
		state => 'stale',
		detail => phrase('The key has changed')
	},
	{
		name => 'one that changes no stored key, and so needs no REINDEX',
		change => define('canonical', q{RETURN lower(replace(name, '_', ''))}),
		names => q{SELECT name || '_' FROM users},
		state => 'stale',
		detail => phrase('The key has changed')
	},
	{
		name => 'a replaced function that the key function calls',
		change => define('tidy', $undotted) . 'REINDEX TABLE users',
		names => $either,
		state => 'stale',
		detail => phrase('have changed')
	},
	{
		name => 'the same, reindexed concurrently',
		change => define('tidy', $undotted) . 'REINDEX TABLE CONCURRENTLY users',
		names => $either,
		alone => 1,
		snapshot => 0,
		state => 'stale',
		detail => phrase('have changed')
	});

my $observer = observer($node);
my $writer = session($node);

sub start_with
{
	my ($body) = @_;

	$observer->query('DROP SCHEMA app CASCADE; CREATE SCHEMA app;'
		  . define('canonical', $body)
		  . "$table SELECT namecheck_watch('users', 'name'), namecheck_rebuild()");
	return;
}

# Only a function that is not immutable can get a name past a ready filter.
start_with(q{RETURN name || repeat(coalesce(current_setting('test.salt', true), ''), pg_trigger_depth())});
is($observer->query('SELECT namecheck_verify()'), 0, 'verify finds nothing missing');
$writer->query(
	q{SET test.salt = 'lie';
	  INSERT INTO users SELECT 0, 'hidden' || i FROM generate_series(1, 7) AS i});
is($observer->query('SELECT namecheck_verify()'), 7, 'verify counts the missing names');
$writer->query(q{BEGIN; INSERT INTO users VALUES (0, 'uncommitted')});
is($observer->query('SELECT namecheck_verify()'), 7, 'but no row that is not live yet');
$writer->query(q{ROLLBACK; DELETE FROM users WHERE name = 'hidden1'; RESET test.salt});
is($observer->query('SELECT namecheck_verify()'), 6, 'nor one that is live no more');
is($observer->query('SELECT namecheck_rebuild(); SELECT namecheck_verify()'),
	"106\n0", 'a rebuild mends that');

$observer->query('VACUUM FULL users');
is($writer->query('SELECT namecheck_verify() IS NULL'), 't', 'a stale filter is not verified');
like($writer->messages, qr/WARNING.*not[ ]verified/x, 'and verify says why');

# A key can hold a build at the last of its 100 rows, where only the swap is
# left to notice a bypass.
start_with(
	q{IF current_setting('test.gate', true) = 'on' THEN
		  PERFORM pg_advisory_xact_lock(1) WHERE nextval('app.calls') = 100;
	  END IF;
	  RETURN name});
$observer->query('CREATE SEQUENCE calls; SELECT pg_advisory_lock(1)');
$writer->start('SET test.gate = on; SELECT namecheck_rebuild(); RESET test.gate');
$observer->wait_until_blocked($writer);
$observer->query(
	q{ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES (0, 'smuggled');
	  SELECT namecheck_watch('users', 'name'); SELECT pg_advisory_unlock(1)});
is($writer->finish, 101, 'a rebuild starts again after a bypass in its last range');
$observer->expect('on its return');

# This function works for the index, but not in a trigger or in a build.
my $fussy = q{
	IF name LIKE 'fussy%' AND (pg_trigger_depth() > 0 OR current_setting('search_path') LIKE 'pg_catalog%') THEN
		RAISE 'lost my way' USING ERRCODE = coalesce(current_setting('test.code', true), 'P0001');
	END IF;
	RETURN name};

start_with($fussy);
$observer->begin;
$observer->expect('a function that fails only for us');
$writer->query(q{SET test.code = 'query_canceled'});
like($writer->error(q{INSERT INTO users VALUES (0, 'fussy0')}),
	qr/57014/x, 'a cancel inside it still cancels');
$observer->expect('after the cancel');

is( $writer->query(
		q{SET test.code = 'P0001'; BEGIN;
		  INSERT INTO users VALUES (0, 'before'), (0, 'fussy1'), (0, 'after');
		  UPDATE users SET name = 'fussy2' WHERE id = 1;
		  SHOW search_path; COMMIT; SELECT count(*) FROM users}),
	"app, public\n103",
	'any other failure leaves the write and its session alone');
$observer->expect(
	'after the failure',
	state => 'stale',
	detail => phrase('A write could not be added'),
	exact => 0);
like($writer->error('SELECT namecheck_rebuild()'), qr/lost[ ]my[ ]way/x, 'a rebuild reports it');

$observer->query('SET namecheck.auto_rebuild = on');
$observer->wait_until(
	q{state = 'unavailable' AND detail LIKE '%last build failed%lost my way%' FROM namecheck_status});
$observer->query('RESET namecheck.auto_rebuild');
$observer->expect(
	'after workers have failed three times',
	state => 'unavailable',
	detail => phrase('Run: SELECT namecheck_rebuild()'),
	exact => 0);

$observer->query(define('canonical', 'RETURN name'));
$observer->recover('with the function mended');

# The writer may call a built-in function that the table's owner may not.
$observer->query(
	q{CREATE ROLE alice; DROP TABLE users; CREATE TABLE users (name text);
	  CREATE UNIQUE INDEX ON users (md5(name)); ALTER TABLE users OWNER TO alice;
	  SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
	  REVOKE ALL ON FUNCTION md5(text) FROM PUBLIC});
is($writer->query(q{INSERT INTO users VALUES ('ann'); SELECT username_maybe_taken('ann')}),
	't', "the owner's lack of a right fails no write");

# This function fails for the empty name, in the middle of a transaction's checks.
$writer->query(
	q{
	CREATE FUNCTION picky(text) RETURNS text IMMUTABLE LANGUAGE sql SET work_mem = '1MB'
		AS 'SELECT $1 || 1 / length($1)';
	CREATE TABLE choosy (name text);
	CREATE UNIQUE INDEX ON choosy (picky(name));
	INSERT INTO choosy VALUES ('bob');
	SELECT namecheck_watch('choosy', 'name', 'choosy'), namecheck_rebuild('choosy');
	BEGIN; SELECT username_available('bob', 'choosy'); SAVEPOINT s});
like($writer->error(q{SELECT username_available('', 'choosy')}), qr/22012/x, 'a key function fails');
is( $writer->query(
		q{ROLLBACK TO s;
		  SELECT username_maybe_taken('', 'choosy'), username_maybe_taken('bob', 'choosy'), username_maybe_taken('eve', 'choosy');
		  COMMIT}),
	't|t|f', 'the filter says maybe for that name, and works again after the error');

# This one works for a writer, but not in the trigger that follows.
$writer->query(
	q{
	CREATE FUNCTION shy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN ASSERT pg_trigger_depth() = 0; RETURN name; END';
	CREATE TABLE unhashable (name text);
	CREATE UNIQUE INDEX ON unhashable (shy(name));
	SELECT namecheck_watch('unhashable', 'name', 'unhashable')});
$writer->query("SELECT namecheck_rebuild('unhashable'); INSERT INTO unhashable VALUES ('n$_')") for 1 .. 7;
like(
	$writer->status('state, detail', 'unhashable'),
	qr/^stale\|.*keeps[ ]happening/x,
	'builds back off when writers keep discarding them');
cmp_ok($writer->memory_growth('INSERT INTO unhashable SELECT generate_series(1, 3000)'),
	'<', 4e6, 'a key that keeps failing takes no memory');

$_->quit for $observer, $writer;
done_testing();
