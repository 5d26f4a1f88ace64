# No role can keep the background workers from another role's sources.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Tables qw(create_watched);

my $node = start_quiet_node('worker_shares', 'namecheck.debug_range_lock = 1');
my $dba = session($node);

$dba->query('CREATE ROLE alice; CREATE ROLE shop; GRANT CREATE ON SCHEMA public TO PUBLIC');
$dba->query("CREATE ROLE alice$_ ADMIN alice; CREATE DATABASE busy$_ TEMPLATE template0") for 1 .. 5;

sub as
{
	my ($role, $sql) = @_;

	return "SET ROLE $role; $sql RESET ROLE;";
}

# Asks for a worker once, and waits until it has built the shop's filter.
sub shop_is_served
{
	my ($label) = @_;

	$dba->query(q{SET namecheck.auto_rebuild = on; SELECT username_maybe_taken('x', 'shop'); RESET ALL});
	$dba->wait_until(q{state = 'ready' FROM namecheck_status WHERE namespace = 'shop'});
	return $dba->is_sound('shop', $label);
}

$dba->query(as('shop', create_watched('shop', 5000)));
my @busy = map { session($node, "busy$_") } 1 .. 5;
$_->query('CREATE EXTENSION namecheck; GRANT CREATE ON SCHEMA public TO PUBLIC') for @busy;

for my $case ([ 'one role', ('alice') x 5 ], [ 'roles that one role administers', map { "alice$_" } 1 .. 5 ])
{
	my ($label, @roles) = @$case;

	for my $place (0 .. 4)
	{
		$busy[$place]->query(as($roles[$place], create_watched($roles[$place], 3000)));
		$busy[$place]->hold_builds;
	}
	for my $session (@busy[ 0 .. 3 ])
	{
		$session->ask_for_worker;
		$session->wait_for_progress;
	}
	like($busy[4]->ask_for_worker, qr/No[ ]background[ ]worker/x, "$label: a fifth database waits its turn");
	shop_is_served("$label had all workers");
	is(scalar(grep { $_->status('progress > 0') eq 't' } @busy), 3, "$label: the other builds go on");

	$busy[$_]->query("DROP TABLE $roles[$_]; SELECT pg_advisory_unlock_all()") for 0 .. 4;
	$dba->wait_for_no;
	$dba->query('VACUUM FULL shop');
}

# A manual rebuild's helpers take every background process.
$busy[0]->query(as('alice', create_watched('held', 20_000)));
$busy[0]->hold_builds;
my $rebuilder = session($node, 'busy1');
$rebuilder->start(
	q{SET ROLE alice; SET max_parallel_maintenance_workers = 7; SET min_parallel_table_scan_size = 0;
	  SELECT namecheck_rebuild('held')});
$dba->wait_until('count(*) = 7 FROM (' . $dba->processes('helper') . ') AS helpers');
$dba->build_by_worker('shop');
$busy[0]->release_builds;
is($rebuilder->finish, 20_000, 'helpers make way for a worker, and their build ends without them');
$_->quit for $rebuilder, @busy;

# In one database, many sources whose key is slow, or will not be cancelled.
for my $case (
	[ 'slow keys', 'PERFORM pg_sleep(0.5)' ],
	[ 'keys that end the worker', 'LOOP BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN END; END LOOP' ])
{
	my ($label, $delay) = @$case;

	$dba->query(as('alice', <<~"SQL") . 'VACUUM FULL shop');
		CREATE FUNCTION slow(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS \$\$
		BEGIN
			IF current_setting('application_name') = '' THEN $delay; END IF;
			RETURN name;
		END\$\$;
		CREATE TABLE slow AS SELECT 'user' || generate_series(1, 1000) AS name;
		CREATE UNIQUE INDEX ON slow (slow(name));
		SELECT count(namecheck_watch('slow', 'name', 'slow' || i)) FROM generate_series(1, 400) AS i;
		SQL
	$dba->query(
		q{SET namecheck.auto_rebuild = on;
		  SELECT count(username_maybe_taken('x', 'slow' || i)) FROM generate_series(1, 400) AS i; RESET ALL});
	$dba->wait_until(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
	shop_is_served("beside $label");
	cmp_ok($dba->status(q{count(*) FILTER (WHERE detail LIKE 'There is no filter yet. namecheck.auto%')}),
		'>', 300, "most of the $label have not had a turn yet");
	$dba->query('DROP TABLE slow; DROP FUNCTION slow');
	$dba->wait_for_no;
}

$dba->quit;
done_testing();
