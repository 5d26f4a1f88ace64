# Helpers speed a scan up, and can neither change its result nor hold it up.

use strict;
use warnings FATAL => 'all';

use File::Spec;
use Test::More;

use Namecheck qw(start_quiet_node session observer);

my $node = start_quiet_node(
	'parallel', q{
	namecheck.debug_range_lock = 1
	log_min_messages = debug1
	min_parallel_table_scan_size = 8kB
	max_parallel_maintenance_workers = 2});
my $observer = observer($node);
my $leader = session($node);
my $helpers = $observer->processes('helper');
my $rebuild = 'SELECT namecheck_rebuild(false_positive_rate => 0.02, capacity => 8000)';

# The held names, and a pattern of false positives that depends on every bit.
my $answers = q{SELECT md5(usernames_maybe_taken(array_agg('user' || i))::text)
				FROM generate_series(1, 20000) AS i};

# The key makes a helper, which has no application_name, wait for advisory lock 2
# in the middle of a range.
$observer->query(
	q{CREATE FUNCTION gated(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
		  IF pg_catalog.current_setting('application_name') = '' THEN
			  PERFORM pg_advisory_xact_lock_shared(2);
		  END IF;
		  RETURN name;
	  END$$;
	  CREATE TABLE users (id int, name text) PARTITION BY RANGE (id);
	  CREATE TABLE early PARTITION OF users FOR VALUES FROM (MINVALUE) TO (4000);
	  CREATE TABLE late PARTITION OF users DEFAULT;
	  CREATE INDEX by_name ON users (gated(name));
	  INSERT INTO users SELECT i, 'user' || i FROM generate_series(1, 6000) AS i;
	  SELECT namecheck_watch('users', 'name', index_name => 'by_name')});
$observer->begin;

is($leader->query("SET max_parallel_maintenance_workers = 0; $rebuild; RESET ALL"),
	6000, 'one process reads every name');
my $serial = $observer->query($answers);

# Start a rebuild, and return when the leader and both helpers have a range.
sub start_with_helpers
{
	$observer->wait_for_no('helper');
	$observer->hold_builds;
	$leader->start($rebuild);
	$observer->wait_until_blocked($leader);
	$observer->wait_until(
		"count(*) = 2 FROM pg_stat_activity
		 WHERE pid IN ($helpers) AND wait_event IN ('Extension', 'advisory')");
	return;
}

sub is_like_serial
{
	my ($label) = @_;

	is($leader->finish, 6000, "$label: each name is read once");
	is($observer->query($answers), $serial, "$label: the answers are the same");
	return;
}

start_with_helpers();
$observer->release_builds;
is_like_serial('two helpers');
$observer->expect('after a parallel rebuild', exact => 0);

start_with_helpers();
$observer->query("SELECT pg_terminate_backend(pid, 180000) FROM ($helpers) AS helpers");
$observer->release_builds;
is_like_serial('terminated helpers');

# Stopping the leader lets the helpers be sure to reach the gate first.
$observer->query('SELECT pg_advisory_lock(2)');
start_with_helpers();
kill 'STOP', $leader->pid;
$observer->release_builds;
$observer->wait_until(
	"count(*) = 2 FROM pg_stat_activity WHERE pid IN ($helpers) AND wait_event = 'advisory'");
kill 'CONT', $leader->pid;
is_like_serial('stuck helpers');
$observer->query('SELECT pg_advisory_unlock(2)');
$observer->wait_for_no('helper');
is($observer->status('names') . $observer->query($answers), "6000$serial", 'they wake up to change nothing');

start_with_helpers();
$observer->query('SELECT pg_cancel_backend(' . $leader->pid . ')');
like($leader->finish_error, qr/57014/x, 'the leader can be cancelled');
$observer->wait_for_no('helper');
$observer->release_builds;
is($observer->status('state, progress'), 'ready|', 'and its helpers leave');

start_with_helpers();
$observer->query(q{ALTER TABLE users ALTER name TYPE text USING 'new' || name});
$observer->release_builds;
is($leader->finish, 6000, 'a rewrite starts them all again');
$observer->expect('after a rewrite', exact => 0);

# Helpers are in transactions of their own.  They see the leader's rows, but are
# locked out by its DDL, or see the source as it was before.
my %uncommitted = (
	'a load' => q{INSERT INTO users SELECT i, 'loaded' || i FROM generate_series(1, 2000) AS i},
	'a rewrite' => q{ALTER TABLE users ALTER name TYPE text USING upper(name)},
	'a new key' => q{CREATE INDEX folded ON users (lower(name));
					 SELECT namecheck_watch('users', 'name', index_name => 'folded')},
	'a new source' => q{SELECT namecheck_unwatch('users', 'name');
						SELECT namecheck_watch('users', 'name', index_name => 'by_name')},
	'a replaced key function' => q{CREATE OR REPLACE FUNCTION gated(name text) RETURNS text
								   IMMUTABLE LANGUAGE sql AS 'SELECT reverse(name)';
								   REINDEX TABLE early; REINDEX TABLE late});

for my $change (sort keys %uncommitted)
{
	$observer->wait_for_no('helper');
	my $log = sprintf q{pg_read_file('%s', %d, 1000000)}, File::Spec->rel2abs($node->logfile), -s $node->logfile;

	$leader->query("BEGIN; $uncommitted{$change}");
	$observer->hold_builds;
	$leader->start($rebuild);
	$observer->wait_until_blocked($leader);

	# Each helper must have had its turn: it is waiting, or the log says that it left.
	$observer->wait_until(
		"count(*) + regexp_count($log, 'namecheck helper. .PID [0-9]+. exited') >= 2
		 FROM pg_stat_activity WHERE pid IN ($helpers) AND wait_event IN ('Extension', 'relation')");
	$observer->release_builds;
	is($leader->finish, 8000, "after $change, uncommitted, each name is read once");
	$leader->query('COMMIT');
	$observer->expect("after $change", exact => 0);
}

$observer->query('VACUUM FULL users');
$observer->wait_for_no('helper');
$observer->hold_builds;
$observer->ask_for_worker;
$observer->wait_until("count(*) = 2 FROM ($helpers) AS helpers");
$observer->release_builds;
$observer->wait_until_ready;
$observer->expect('a worker with helpers');

$_->quit for $observer, $leader;
done_testing();
