#!/usr/bin/perl
#
# Builds on a standby, staged against replay.  They lose no name, do not hold
# replay up between ranges, and survive the conflicts that cancel a range.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Tables qw(add_names);

my $BETWEEN_RANGES = 1;
my $INSIDE_KEY = 2;

my $primary = start_primary('primary');
my $writer = session($primary);
my $open = session($primary);

# The key's function can hold a scan in mid-page.
$writer->query(
	qq{CREATE FUNCTION gated(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS \$\$
	   BEGIN
		 IF name = 'gate' THEN
		   PERFORM pg_advisory_lock_shared($INSIDE_KEY);
		   PERFORM pg_advisory_unlock_shared($INSIDE_KEY);
		 END IF;
		 RETURN name;
	   END \$\$;
	   CREATE TABLE users (username text, visits int DEFAULT 0);
	   CREATE UNIQUE INDEX ON users (gated(username));
	   ALTER TABLE users ALTER username SET STORAGE EXTERNAL;
	   CREATE TABLE bystander AS SELECT 0 AS n;
	   SELECT namecheck_watch('users', 'username', 'users')});

my $standby = start_standby('standby', $primary,
	"max_standby_streaming_delay = -1\ndeadlock_timeout = 10ms\nnamecheck.debug_range_lock = $BETWEEN_RANGES");
my $reader = session($standby);
my $builder = session($standby);

# Asks the primary, since a conflict could cancel a query on the standby.
sub write_and_replay
{
	my ($sql) = @_;

	$writer->query($sql);
	my $lsn = $writer->query(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	$writer->wait_until("replay_lsn >= '$lsn' FROM pg_stat_replication");
	return;
}

# Fill the table afresh, which also leaves the standby with no usable filter.
sub refill
{
	write_and_replay('TRUNCATE users;' . add_names('users', 'old', 2000));
	return;
}

# Start a worker and hold it after its first range.
sub hold_worker
{
	my ($session) = @_;

	$session->query(
		"SELECT pg_advisory_lock($BETWEEN_RANGES); SET namecheck.auto_rebuild = on");
	$session->wait_for_progress;
	$session->query('RESET namecheck.auto_rebuild');
	return;
}

# No other worker is asked for, so only the one that was held can finish.
sub release_worker
{
	$reader->query('SELECT pg_advisory_unlock_all()');
	$reader->wait_for_no;
	return;
}

# Transactions whose first hashes were replayed before the build began

refill();
$open->query('BEGIN;'
	  . add_names('users', 'prepared', 10)
	  . q{PREPARE TRANSACTION 'p'; BEGIN;}
	  . add_names('users', 'open', 2100)
	  . join('', map { "SAVEPOINT s; INSERT INTO users VALUES ('nested$_');" } 1 .. 70)
	  . add_names('users', 'later', 2100)
	  . q{SAVEPOINT undo; DELETE FROM users WHERE username LIKE 'old%'});
$writer->wait_for_replay($reader);
$reader->build_by_worker('users');
$open->query(q{ROLLBACK TO undo; COMMIT; COMMIT PREPARED 'p'});
$writer->wait_for_replay($reader);
$reader->is_sound('users', 'a build sees the rows of open transactions');

# Between ranges.  Replay here waits for ever for whoever is in its way.

my @interludes = (
	[ 'new rows' => add_names('users', 'new', 500) ],
	[
		'rows that move behind the scan' => q{
			DELETE FROM users WHERE ctid < '(4,0)'; VACUUM users;
			DELETE FROM users WHERE ctid > '(8,0)' AND username LIKE '%0'; VACUUM users;
			UPDATE users SET visits = 1 WHERE ctid BETWEEN '(5,0)' AND '(8,0)';
			VACUUM users}
	],
	[ 'a truncation by VACUUM' => q{DELETE FROM users WHERE ctid > '(5,0)'; VACUUM users} ],
	[ 'an exclusive lock' => 'BEGIN; LOCK users; COMMIT' ],
	[ 'a rewrite' => q{DELETE FROM users WHERE ctid < '(4,0)'; VACUUM FULL users} ]);

for (@interludes)
{
	my ($name, $sql) = @{$_};

	refill();
	hold_worker($reader);
	write_and_replay($sql);
	release_worker();
	$reader->is_sound('users', "between ranges: $name");
}

refill();
$reader->query("SELECT pg_advisory_lock($BETWEEN_RANGES)");
$builder->start(q{SELECT namecheck_rebuild('users')});
$reader->wait_for_progress;
write_and_replay('BEGIN; LOCK users;' . add_names('users', 'new', 500) . 'COMMIT');
release_worker();
$builder->finish;
$reader->is_sound('users', 'a manual rebuild holds no lock between ranges either');

write_and_replay('CREATE DATABASE doomed');
$primary->safe_psql('doomed',
		'CREATE EXTENSION namecheck; CREATE TABLE users (username text UNIQUE);'
	  . add_names('users', 'old', 2000)
	  . q{SELECT namecheck_watch('users', 'username')});
$writer->wait_for_replay($reader);
my $visitor = session($standby, 'doomed');
hold_worker($visitor);
write_and_replay('DROP DATABASE doomed');
like($visitor->error('SELECT 1'), qr/conflict with recovery/,
	'DROP DATABASE is replayed during a build');
$visitor->quit;
release_worker();

# Inside a range

# Fill the table so that its last page has a dead row, which VACUUM must prune.
sub refill_with_dead_row
{
	my ($last_name) = @_;

	write_and_replay('TRUNCATE users;'
		  . add_names('users', 'old', 1501)
		  . qq{INSERT INTO users VALUES ($last_name); BEGIN; INSERT INTO users VALUES ('aborted'); ROLLBACK});
	return;
}

my $LOCK = 'BEGIN; LOCK users; COMMIT';
my $PRUNE = 'VACUUM (PROCESS_TOAST off) users';

refill_with_dead_row(q{'gate'});
$reader->query("SELECT pg_advisory_lock($INSIDE_KEY)");
$builder->start(q{SELECT namecheck_rebuild('users')});
$reader->wait_until_blocked($builder);
write_and_replay("$PRUNE; $LOCK");
release_worker();
is($builder->finish, 1502, "a key's function runs with no pin or lock for replay to wait for");
$reader->is_sound('users', 'and the build finishes');

my $WAITS_INSIDE = q{count(*) = 1 FROM pg_locks WHERE locktype = 'relation' AND NOT granted};
my $WORKER = $reader->processes('worker');
my $TOAST_INDEX = $writer->query(
	q{SELECT indexrelid::regclass FROM pg_index JOIN pg_class ON indrelid = reltoastrelid WHERE relname = 'users'});

# Hold a worker on that page, with its lock, pin and snapshot, by locking the
# TOAST of a name there.  Run the SQL, which must cancel the worker's step, and
# see the same worker finish.  Its snapshot sees a row of "bystander" that is dead
# by then.
sub survives
{
	my ($conflict, $cause) = @_;

	refill_with_dead_row(q{repeat('long', 1000)});
	$open->query('BEGIN; UPDATE bystander SET n = n + 1');
	write_and_replay("BEGIN; REINDEX INDEX $TOAST_INDEX; PREPARE TRANSACTION 'toast'");
	$reader->ask_for_worker;
	$reader->wait_until($WAITS_INSIDE);
	my $pid = $reader->query($WORKER);
	my $transaction = $reader->query(
		"SELECT DISTINCT virtualtransaction FROM pg_locks WHERE pid = $pid");

	$open->query('COMMIT');
	write_and_replay("$cause;" . add_names('users', 'new', 10));
	$reader->wait_until("$WAITS_INSIDE AND virtualtransaction <> '$transaction'");
	is($reader->query($WORKER), $pid, "$conflict: the worker tries again");
	write_and_replay(q{ROLLBACK PREPARED 'toast'});
	release_worker();
	$reader->is_sound('users', "$conflict: the build finishes");
	return;
}

# Replay waits for the worker's pin, and holds the lock that the worker wants.
survives('a deadlock with replay', $PRUNE);

# From here on, replay cancels whoever is in its way.
$reader->query(
	'ALTER SYSTEM SET max_standby_streaming_delay = 10; SELECT pg_reload_conf()');
$reader->wait_until(q{current_setting('max_standby_streaming_delay') = '10ms'});

survives('a lock conflict', $LOCK);
survives('a snapshot conflict', 'VACUUM bystander');
survives('a buffer pin conflict', $PRUNE);

my $built_at = $reader->status('built_at', 'users');
$reader->query("SELECT pg_advisory_lock($BETWEEN_RANGES)");
$builder->start(q{SELECT namecheck_rebuild('users')});
$reader->wait_for_progress;
write_and_replay('UPDATE bystander SET n = n + 1; VACUUM bystander');
like(
	$builder->finish_error,
	qr/40001: canceling statement due to conflict with recovery/,
	'a manual rebuild is cancelled like any query');
release_worker();
is($reader->status('built_at, progress', 'users'),
	"$built_at|", 'and leaves the old filter in place');
$reader->is_sound('users', 'which is still right');

# Promotion in mid-build

refill();
hold_worker($reader);
write_and_replay(add_names('users', 'replayed', 100));
$standby->promote;
$builder->query(add_names('users', 'promoted', 100)
	  . q{DELETE FROM users WHERE ctid < '(4,0)'; VACUUM users;
		  UPDATE users SET visits = 1});
release_worker();
$reader->is_sound('users', 'a build that began in recovery finishes after it');

unlike(
	slurp_file($standby->logfile),
	qr/WARNING|PANIC/,
	'nothing leaked on the way');

$_->quit for $writer, $open, $reader, $builder;
done_testing();
