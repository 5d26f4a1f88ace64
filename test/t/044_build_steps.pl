# One build stands in nobody's way, however slow its key or long its names.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('steps', conf => "max_worker_processes = 12\nnamecheck.auto_rebuild = off");
my $observer = session($node);
my $patience = "SET lock_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'";
my $USERS = q{CREATE TABLE users AS SELECT 'ann' AS name; CREATE UNIQUE INDEX ON users (name);
			  SELECT namecheck_watch('users', 'name')};
my $ASK_FOR_WORKER = 'SET namecheck.auto_rebuild = on; SELECT FROM namecheck_status';

sub comes_true
{
	my ($session, $condition, $label) = @_;
	my $came = eval { $session->wait_until($condition); 1 };
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return ok($came, $label);
}

sub succeeds
{
	my ($database, $sql, $label) = @_;
	my (undef, undef, $errors) = $node->psql($database, "$patience; $sql");
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is($errors, '', $label);
}

# A new database with the watched table "slow", whose key runs BODY everywhere
# but in the session that is returned.
sub create_slow_table
{
	my ($database, $rows, $body) = @_;

	$observer->query("CREATE DATABASE $database");
	my $session = session($node, $database);

	$session->query(
		qq{CREATE EXTENSION namecheck; SET test.quick = on;
		CREATE FUNCTION key(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
			\$\$BEGIN IF current_setting('test.quick', true) IS NULL THEN $body; END IF; RETURN name; END\$\$;
		CREATE TABLE slow AS SELECT 'user' || i AS name FROM generate_series(1, $rows) AS i;
		CREATE UNIQUE INDEX ON slow (key(name));
		SELECT namecheck_watch('slow', 'name', 'slow')});
	return $session;
}

sub users_become_ready
{
	my ($session, $label) = @_;

	comes_true($session, q{state = 'ready' FROM namecheck_status WHERE namespace = 'default'}, "$label: another table is built");
	return is($session->query(q{SELECT usernames_maybe_taken('{ann, nobody}')}), '{t,f}', "$label: and answers");
}

sub end_workers
{
	return $observer->query(
		q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type ^@ 'namecheck'});
}

# Key functions that never return, each in a database of its own.
my %endless = (
	sleeping => 'PERFORM pg_sleep(600)',
	locked_out => 'PERFORM pg_advisory_xact_lock_shared(1)',
	looping => 'LOOP PERFORM pg_sleep(0.01); END LOOP',
	stubborn => 'LOOP BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP');
my %owners = map { $_ => create_slow_table($_, 1, $endless{$_}) } keys %endless;

$_->query("SELECT pg_advisory_lock(1); $USERS; $ASK_FOR_WORKER") for values %owners;
for my $kind (sort keys %endless)
{
	my $owner = $owners{$kind};

	users_become_ready($owner, "a $kind key");
	comes_true(
		$owner,
		q{state <> 'ready' AND detail ~ 'second|too long|slow key|failed' FROM namecheck_status WHERE namespace = 'slow'},
		"a $kind key: the status shows the failure");
	is($owner->query(q{SELECT username_maybe_taken('user1', 'slow')}), 't', "a $kind key: its names are not free");
	succeeds($kind, 'ALTER TABLE slow ADD visits int; DROP TABLE slow', "a $kind key: migrations go through");
	$owner->quit;
}
end_workers();

# A manual rebuild that is inside the key function, for as long as the gate is shut.
my $gatekeeper = create_slow_table('gated', 100, $endless{locked_out});
my $builder = session($node, 'gated');

$gatekeeper->query('SELECT pg_advisory_lock(1)');
$builder->start(q{SELECT namecheck_rebuild('slow')});
$gatekeeper->wait_until_blocked($builder);
is($gatekeeper->query(q{SELECT count(*) FROM pg_locks WHERE relation IN ('slow'::regclass, 'slow_key_idx'::regclass)}),
	0, 'the table is not locked while its key function runs');
$gatekeeper->query('SELECT pg_advisory_unlock(1)');
is($builder->finish, 100, 'and the rebuild goes on afterwards');

# A table that is locked.
$gatekeeper->query('VACUUM FULL slow; BEGIN; LOCK slow');
$builder->query("$ASK_FOR_WORKER; $USERS");
users_become_ready($builder, 'a locked table');
$gatekeeper->query('COMMIT');
comes_true($builder, q{bool_and(state = 'ready') FROM namecheck_status}, 'the locked table is built in the end');
$_->quit for $gatekeeper, $builder;

# A costly key: no call is too slow, but a page takes many seconds and the table
# takes a quarter of an hour.
my $owner = create_slow_table('costly', 20_000, 'PERFORM pg_sleep(0.05)');

sub wait_for_worker_in
{
	my ($database) = @_;

	return $observer->wait_until(
		"count(*) > 0 FROM pg_stat_activity WHERE datname = '$database' AND wait_event = 'PgSleep'");
}

$owner->query($ASK_FOR_WORKER);
wait_for_worker_in('costly');
$owner->query($USERS);
users_become_ready($owner, 'a costly key');
succeeds('costly', 'ALTER TABLE slow ADD visits int', 'a costly key: a migration goes through');
is($owner->query(q{SELECT state FROM namecheck_status WHERE namespace = 'slow'}), 'building', 'and its build goes on');
$owner->quit;

# These give other processes five seconds to leave the database.
for my $command (
	'CREATE DATABASE copied TEMPLATE costly',
	'BEGIN; ALTER DATABASE costly RENAME TO renamed; ROLLBACK',
	'DROP DATABASE costly')
{
	$owner = session($node, 'costly');
	$owner->query('SET namecheck.auto_rebuild = on');
	$owner->wait_until(
		q{(SELECT count(*) FROM namecheck_status) > 0
		  AND EXISTS (SELECT FROM pg_stat_activity WHERE datname = 'costly' AND wait_event = 'PgSleep')});
	$owner->quit;
	succeeds('postgres', $command, "a costly key: $command");
}
end_workers();

# Long names: 150 MB in each column, which compress to a few pages.
SKIP:
{
	my $libraries = '/proc/' . $observer->pid . '/maps';

	skip q{a process's peak memory is unknown}, 1 if !-r $libraries;
	my $is_sanitized = slurp_file($libraries) =~ /libasan/x;

	$observer->query(
		q{CREATE TABLE long (huge text, large text);
		  INSERT INTO long (huge) SELECT i || repeat('x', 5000000) FROM generate_series(1, 30) AS i;
		  INSERT INTO long (large) SELECT i || repeat('x', 750000) FROM generate_series(1, 200) AS i;
		  CREATE FUNCTION head(name text) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql
			  AS 'BEGIN RETURN substr(name, 1, 20); END'});

	my $indexes = 0;
	for (
		[ 'huge', 'USING hash (huge)', 30 ],
		[ 'huge', '(head(huge))', 30 ],
		[ 'large', 'USING hash (large)', 200 ],
		[ 'large', '(md5(large))', 200 ])
	{
		my ($column, $key, $names) = @{$_};
		my $index = 'long' . ++$indexes;

		$observer->query(
			"CREATE INDEX $index ON long $key; SELECT namecheck_watch('long', '$column', '$index', '$index')");
		$builder = session($node);
		is($builder->query("SELECT namecheck_rebuild('$index')"), $names, "long names $key: all are read");
		my ($peak_kb) = slurp_file('/proc/' . $builder->pid . '/status') =~ /^VmHWM:\s+(\d+)/mx;
	  SKIP:
		{
			skip 'the sanitizer holds on to freed memory', 1 if $is_sanitized;
			cmp_ok($peak_kb, '<', 90_000, "long names $key: a few at a time");
		}
		$builder->quit;
	}
}

$observer->quit;
$node->stop;
done_testing();
