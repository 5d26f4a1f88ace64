# Who starts the background worker, and when.  Only the sessions of the
# application have namecheck.auto_rebuild on, so looking starts nothing.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node(
	'worker', q{
	namecheck.debug_range_lock = 1
	max_worker_processes = 1
	max_logical_replication_workers = 0});
my $observer = observer($node);
my $watch = q{SELECT namecheck_watch('users', 'name')};
my $check = q{SELECT username_maybe_taken('nobody')};
my $by_hand = phrase('namecheck.auto_rebuild is off. Run: SELECT namecheck_rebuild();');

sub application
{
	my ($sql, $database) = @_;

	return $node->safe_psql($database // 'postgres', "SET namecheck.auto_rebuild = on; $sql");
}

sub is_rebuilt_by
{
	my ($label, $sql) = @_;
	my $before = $observer->status(q{coalesce(built_at, '-infinity')}) || '-infinity';

	application($sql);
	$observer->wait_until("built_at > '$before' FROM namecheck_status");
	$observer->wait_until_ready;
	return $observer->expect("after $label", exact => 0);
}

sub load
{
	my ($first, $final) = @_;

	return "INSERT INTO users SELECT i, 'user' || i FROM generate_series($first, $final) AS i";
}

is($observer->query(q{SELECT boot_val FROM pg_settings WHERE name = 'namecheck.auto_rebuild'}),
	'on', 'auto_rebuild is on by default');

$observer->query(users(1000));
is_rebuilt_by('namecheck_watch() alone', "BEGIN; $watch; COMMIT");
is_rebuilt_by('TRUNCATE', 'BEGIN; TRUNCATE users;' . load(1, 1000) . '; COMMIT');

my %askers = (
	'a check' => $check,
	'a check of an array' => q{SELECT usernames_maybe_taken('{nobody}')},
	'an exact check' => q{SELECT username_available('nobody')},
	'a check in a transaction that never commits' => "BEGIN; $check",
	'a look at the status' => 'TABLE namecheck_status');
for my $asker (sort keys %askers)
{
	$observer->query('VACUUM FULL users');
	is_rebuilt_by($asker, $askers{$asker});
}

# A session that keeps checking asks again if its first request came to nothing.
my $checker = session($node);
$observer->query('VACUUM FULL users');
$observer->hold_builds;
$checker->query("SET namecheck.auto_rebuild = on; BEGIN; $check");
$observer->wait_for_progress;
$observer->query('SELECT pg_terminate_backend(pid, 180000) FROM (' . $observer->processes('worker') . ') AS w');
$observer->release_builds;
is( $checker->query(
		q{DO $$BEGIN WHILE username_maybe_taken('nobody') LOOP PERFORM pg_sleep(0.01); END LOOP; END$$;}
		  . $check),
	'f',
	'one session gets a second worker');
$checker->quit;
$observer->wait_until_ready;

# This moves the trigger's row, and tells no session.
$observer->query(
	q{CREATE TABLE filler (name text UNIQUE); SELECT namecheck_watch('filler', 'name', 'filler');
	  SELECT namecheck_unwatch('users', 'name');} . "$watch; DROP TABLE filler; SELECT namecheck_rebuild()");
$observer->expect('before VACUUM FULL pg_trigger');
$observer->query('VACUUM FULL pg_trigger');
application($check);
$observer->wait_until_ready;
$observer->expect('after VACUUM FULL pg_trigger');

for my $asker ($check, q{INSERT INTO users VALUES (0, 'first')})
{
	$observer->quit;
	$node->stop('immediate');
	$node->start;
	$observer = observer($node);
	$observer->expect('after a crash', state => 'building', detail => $by_hand);
	is_rebuilt_by($asker, $asker);
}

# Growth.  The filter has room for 3,000 names.
my $built_at = $observer->status('built_at');
application(load(1001, 3150));
is($observer->status('built_at, names, detail'), "$built_at|3151|", 'a little over capacity will do');
is_rebuilt_by('growth', load(3151, 4200));
is($observer->status('names, capacity BETWEEN 4800 AND 5700, estimated_fpr < target_fpr'),
	'4201|t|t', 'the new filter has room to grow');

$observer->query(load(4201, 7500));
$observer->expect('growth with auto_rebuild off', detail => qr/overfull.*$by_hand/x, exact => 0);
is_rebuilt_by('a check of an overfull filter', $check);

# Deletions.
$observer->query('DELETE FROM users WHERE id > 6600; ANALYZE users');
is($observer->status('detail'), '', 'a few deletions will do');
$observer->query('DELETE FROM users WHERE id > 1000; ANALYZE users');
$observer->expect('many deletions', detail => qr/deleted[ ]names.*$by_hand/x);
is_rebuilt_by('a check after many deletions', $check);
is($observer->status('names, capacity'), '1001|3000', 'the filter has shrunk');
cmp_ok(
	$observer->query(
		q{SELECT count(*) FROM generate_series(1001, 2000) AS i WHERE username_maybe_taken('user' || i)}),
	'<', 10, 'and the names are free');

$observer->query('VACUUM FULL users');
$observer->expect('with auto_rebuild off', state => 'stale', detail => $by_hand);
$observer->query($observer->cure);
$observer->expect('after the command in detail');

# Defaults that are meant for people must not stop a worker.
$observer->query(
	q{ALTER DATABASE postgres SET default_transaction_read_only = on;
	  ALTER DATABASE postgres SET default_transaction_isolation = serializable;
	  ALTER DATABASE postgres SET row_security = off;
	  VACUUM FULL users});
is_rebuilt_by('strict defaults', $check);
$observer->query('ALTER DATABASE postgres RESET ALL');

# A table that is locked does not keep the worker from the next one.
my $migration = session($node);
$observer->query(
	q{CREATE TABLE teams AS SELECT 'team' AS name; CREATE UNIQUE INDEX ON teams (name);
	  SELECT namecheck_watch('teams', 'name', 'teams'); VACUUM FULL users});
$migration->query('BEGIN; LOCK users');
application($check);
$observer->wait_until(q{state = 'ready' FROM namecheck_status WHERE namespace = 'teams'});
$migration->query('DROP TABLE teams; COMMIT');
$migration->quit;
$observer->wait_until_ready;
$observer->expect('after the lock is gone');

# The server's only worker slot is taken by a build in another database.
$observer->query('CREATE DATABASE busy; VACUUM FULL users');
$node->safe_psql('busy', 'CREATE EXTENSION namecheck;' . users(3000) . $watch);
my $busy = observer($node, database => 'busy');
$busy->hold_builds;
$busy->ask_for_worker;
$busy->wait_for_progress;

is(application(qq{INSERT INTO users VALUES (0, 'unhindered'); $check}),
	't', 'with no free worker slot, writes and checks go on');
like(
	$observer->ask_for_worker,
	phrase('No background worker is free', 'max_worker_processes', 'Run: SELECT namecheck_rebuild();'),
	'the status says so');
$observer->query('SET min_parallel_table_scan_size = 0; SELECT namecheck_rebuild(); RESET ALL');
$observer->expect('a rebuild needs no slot, even for helpers');

$observer->query('VACUUM FULL users; SET namecheck.auto_rebuild = on; TABLE namecheck_status');
$busy->release_builds;
$observer->wait_until_ready;
$observer->expect('once a slot is free');

unlike(slurp_file($node->logfile), qr/ERROR:/x, 'no worker raised an error');

$_->quit for $observer, $busy;
done_testing();
