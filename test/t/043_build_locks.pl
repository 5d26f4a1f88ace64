# Manual rebuilds of one source take turns by a lock that the server can see, and
# one that waits for a table gives way, so that they cannot deadlock.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node(
	'rebuild_locks', conf => q{
	namecheck.auto_rebuild = off
	namecheck.debug_range_lock = 1
	max_parallel_maintenance_workers = 0
	deadlock_timeout = 10ms});
my ($dba, $one, $two) = map { session($node) } 1 .. 3;
my ($hold_builds, $release_builds) = map { "SELECT pg_advisory_$_(1)" } qw(lock unlock);
my ($close_gate, $open_gate) = map { "SELECT pg_advisory_$_(2)" } qw(lock unlock);
my $rebuild = 'SELECT namecheck_rebuild()';

$dba->query(
	q{CREATE FUNCTION gated(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
		  IF name = 'user1500' THEN
			  PERFORM pg_advisory_lock_shared(2), pg_advisory_unlock_shared(2);
		  END IF;
		  RETURN name;
	  END$$;
	  CREATE TABLE users (name text); CREATE UNIQUE INDEX gate ON users (gated(name));
	  INSERT INTO users SELECT 'user' || generate_series(1, 3000);
	  CREATE TABLE teams (name text UNIQUE);
	  SELECT namecheck_watch('users', 'name'), namecheck_watch('teams', 'name', 'teams')});

# Start a rebuild, and wait until it waits, by whatever means.
sub start_waiting
{
	my ($session) = @_;

	$session->start($rebuild);
	$dba->wait_until(q{wait_event_type IN ('Lock', 'Extension', 'Timeout') FROM pg_stat_activity WHERE pid = } . $session->pid);
	return;
}

sub is_sound
{
	my ($label) = @_;

	return is(
		$dba->query(
			q{SELECT state, namecheck_verify(), usernames_maybe_taken('{user1,free}')
			  FROM namecheck_status WHERE namespace = 'default'}),
		'ready|0|{t,f}',
		$label);
}

# A build that waits between two steps lets go of its turn, so the key holds it.
$dba->query($close_gate);
start_waiting($_) for $one, $two;
is( $dba->query('SELECT wait_event, pg_blocking_pids(pid) FROM pg_stat_activity WHERE pid = ' . $two->pid),
	'advisory|{' . $one->pid . '}',
	'a second rebuild waits for a lock that the first holds');
$dba->query('SELECT pg_cancel_backend(' . $two->pid . ')');
is($two->finish_outcome, 57014, 'it can be cancelled');
$two->start("SET lock_timeout = 1; $rebuild; RESET lock_timeout");
is($two->finish_outcome, '55P03', 'and obeys lock_timeout');
is($two->query(q{SELECT namecheck_rebuild('teams')}), 0, "another source's rebuild does not wait");
start_waiting($two);
$dba->query($open_gate);
is_deeply([ map { $_->finish_outcome } $one, $two ], [ 3000, 3000 ], 'both finish');
is_sound('and leave a sound filter');

$dba->query($close_gate);
start_waiting($_) for $one, $two;
$dba->query('SELECT pg_cancel_backend(' . $one->pid . ')');
is($one->finish_outcome, 57014, 'if the first is cancelled');
$dba->query($open_gate);
is($two->finish_outcome, 3000, 'the second goes on');

$dba->query('DROP INDEX gate; ALTER TABLE users ADD UNIQUE (name)');

$one->query("BEGIN; $rebuild");
is($two->query("BEGIN; SELECT namecheck_rebuild('teams'); $rebuild"), "0\n3000", 'the turn ends with the build');
is($one->query(q{SELECT namecheck_rebuild('teams')}), 0, 'so transactions can rebuild in any order');
$_->query('COMMIT') for $one, $two;

# A migration that holds the table rebuilds it, while another rebuild needs the table.
for my $migration ('LOCK users', 'ALTER TABLE users ADD COLUMN IF NOT EXISTS age int', 'CLUSTER users USING users_name_key')
{
	$two->query("BEGIN; $migration");
	start_waiting($one);
	$two->start("$rebuild; COMMIT");
	is_deeply([ map { $_->finish_outcome } $two, $one ], [ 3000, 3000 ], "a rebuild that begins after $migration gives way");

	$dba->query($hold_builds);
	start_waiting($one);
	$two->query("BEGIN; $migration");
	start_waiting($two);
	$dba->query($release_builds);
	my $migrated = $two->finish_outcome;
	$two->query('COMMIT');
	is_deeply([ $migrated, $one->finish_outcome ], [ 3000, 3000 ], 'and so does one that was under way');
	is_sound('they leave a sound filter');
}

$_->quit for $dba, $one, $two;
done_testing();
