# On Citus, no check, hold or copy ends in a deadlock with a migration, or loses a change to one.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session);
use Namecheck::Citus qw(start_cluster start_spare address distributed node_of);

my @nodes = start_cluster(2);
my ($coordinator, @workers) = @nodes;
my @sessions = map { session($_) } @nodes;
my ($dba, @on_workers) = @sessions;
my $onlooker = session($coordinator);
my $waits = q{(SELECT bool_or(result::boolean) FROM run_command_on_all_nodes('SELECT bool_or(NOT granted) FROM pg_locks'))};
my $watch_again = q{SELECT namecheck_watch('users', 'name', 'users')};

sub hold
{
	my ($name) = @_;

	return "SELECT available FROM username_hold('$name', 'for $name', '1 day', 'users')";
}

sub everywhere
{
	my ($name, $reason, $label) = @_;

	return is_deeply([ map { $_->outcome("SELECT reason FROM username_check('$name', 'users')") } @sessions ], [ ($reason) x @sessions ], $label);
}

$dba->query(
	distributed('users', 'users') . q{;
	CREATE TABLE teams (name text PRIMARY KEY, age int); SELECT create_reference_table('teams');
	SELECT namecheck_watch('teams', 'name', 'teams')});

# DDL has the coordinator's table, and waits for a worker's transaction that goes on to need the coordinator.
for my $table (qw(users teams))
{
	my $hold = "SELECT available FROM username_hold('bob', 'token', namespace => '$table')";
	my $write = "SET LOCAL namecheck.holder = 'token'; INSERT INTO $table VALUES ('bob')";
	my $read = "SELECT count(*) FROM $table WHERE name = 'bob'";
	my @cases = (
		[ 'a hold', $read, $hold, 't' ],
		[ 'a release', $read, "$hold; SELECT username_release('bob', 'token', '$table')", "t\nt" ],
		[ 'a grant', $read, "SELECT namecheck_grant('root', 'token', '$table')", '' ],
		[ 'a write after a hold', $hold, $write, '' ]);

	for my $worker (@on_workers)
	{
		for (@cases)
		{
			my ($label, $before, $after, $result) = @{$_};

			$worker->query("BEGIN; $before");
			$dba->start("ALTER TABLE $table ALTER age SET DEFAULT 1");
			$onlooker->wait_until($waits);
			my $outcome = $worker->outcome($after);
			$worker->query('ROLLBACK');
			is_deeply([ $outcome, $dba->finish_outcome ], [ $result, '' ], "$table: $label on a worker lets a migration finish");
		}
	}
}

# A drop deletes the placements as a move does, and then waits for whoever has read the table.
for my $worker (@on_workers)
{
	$dba->query(distributed('doomed', 'doomed'));
	$worker->query(q{BEGIN; SELECT count(*) FROM doomed WHERE name = 'bob'});
	$dba->start('DROP TABLE doomed');
	$onlooker->wait_until($waits);
	my $outcome = $worker->outcome(q{SELECT bool_and(username_available('name' || n, 'doomed')) FROM generate_series(1, 20) n});
	$worker->query('ROLLBACK');
	is_deeply([ $outcome, $dba->finish_outcome ], [ 55006, '' ], 'a check gives way to DROP TABLE');
}

# Copying a namespace
my $count = 0;
for my $copy ($watch_again, q{SELECT namecheck_set_option('owners', quote_ident(current_user), 'users')})
{
	for my $holder ($onlooker, @on_workers)
	{
		$holder->query('BEGIN; ' . hold('held' . ++$count));
		$dba->start($copy);
		($holder == $onlooker ? $on_workers[0] : $onlooker)->wait_until($waits);
		$holder->query('COMMIT');
		$dba->finish;
		everywhere("held$count", 'held', "a hold is not missed by $copy");
	}
}
$dba->query(hold('fresh'));
is( $dba->query(
		q{SELECT count(DISTINCT result) FROM run_command_on_all_nodes($$SELECT sum(extract(epoch FROM expires_at)) FROM namecheck_data.namecheck_hold$$)}),
	1, "a hold's copies are equal, so that copying leaves them alone");

for my $worker (@on_workers)
{
	$dba->query(hold('brief') . "; BEGIN; $watch_again");
	$worker->start(q{SELECT username_release('brief', 'for brief', 'users')});
	$onlooker->wait_until($waits);
	is($dba->outcome('ALTER TABLE users ALTER age SET DEFAULT 2; COMMIT'), '', 'a migration goes on after a watch that changed nothing');
	is($worker->finish_outcome, 't', 'and a release that has waited for it');
	everywhere('brief', 'available', 'is not lost');
}

# A sign-up has used up a hold and locked a stray one, and may yet need the coordinator.
my $spare = start_spare('spare');
my $signup = session(node_of($dba, 'eager', @workers));

$dba->query(hold('eager'));
$signup->query(
	q{BEGIN; SET LOCAL citus.enable_ddl_propagation = off; ALTER TABLE namecheck_data.namecheck_hold DISABLE TRIGGER invalidate;
	  INSERT INTO namecheck_data.namecheck_hold (namespace, key, kind, scope, holder, expires_at, layout)
	  SELECT 'users', to_hex(n), 'h', 0, 'stray', now() + '1 hour', 0 FROM generate_series(1, 20) n;
	  ALTER TABLE namecheck_data.namecheck_hold ENABLE ALWAYS TRIGGER invalidate; COMMIT});
cmp_ok($signup->query('SELECT count(*) FROM namecheck_data.namecheck_hold'), '>', $dba->query('SELECT count(*) FROM namecheck_data.namecheck_hold'),
	'a worker has holds that the coordinator lacks');
$signup->query(q{BEGIN; SET LOCAL namecheck.holder = 'for eager'; INSERT INTO users VALUES ('eager'); SELECT FROM namecheck_data.namecheck_hold FOR UPDATE});
is($dba->outcome('SELECT citus_add_node(' . address($spare) . ') > 0'), 't', 'a new node does not wait for them');
$signup->query('COMMIT');
push @sessions, session($spare);
everywhere('held1', 'held', 'and gets the holds');

# Two tables, which a migration locks in either order
$dba->query(distributed('orgs', 'users'));
for my $order ([qw(users orgs)], [qw(orgs users)])
{
	$dba->query("BEGIN; ALTER TABLE $order->[0] ALTER age SET DEFAULT 3");
	$onlooker->start(hold('patient'));
	$on_workers[0]->wait_until($waits);
	is($dba->outcome("ALTER TABLE $order->[1] ALTER age SET DEFAULT 3; $watch_again; COMMIT") . $onlooker->finish_outcome,
		't', "a hold lets a migration alter @{$order}");
}

$dba->query(q{BEGIN; SET LOCAL citus.enable_unsafe_triggers = on; SELECT undistribute_table('teams')});
$onlooker->start(q{BEGIN; SELECT available FROM username_hold('blue', 'token', namespace => 'teams')});
$on_workers[0]->wait_until($waits);
$dba->query('COMMIT');
is($onlooker->finish_outcome, 't', 'a hold waits for a table to be replaced');
$dba->start(q{SET citus.enable_unsafe_triggers = on; SELECT create_reference_table('teams')});
$on_workers[0]->wait_until($waits);
is($onlooker->outcome(q{SET LOCAL namecheck.holder = 'token'; INSERT INTO teams VALUES ('blue'); COMMIT}) . $dba->finish_outcome,
	'', 'and then goes before a migration of the new one');

# Writers wait for this one with their table locked.
my $script = PostgreSQL::Test::Utils::tempdir() . '/signup.sql';

append_to_file($script, "INSERT INTO busy VALUES ('name' || nextval('numbers'));\n\\sleep 1 ms\n");
$dba->query(q{CREATE SEQUENCE numbers; CREATE TABLE busy (name text PRIMARY KEY); SELECT namecheck_watch('busy', 'name', 'busy')});
my $writers = IPC::Run::start([ 'pgbench', '-n', '-c', 2, '-T', 600, '-f', $script, $coordinator->connstr('postgres') ], '&>', \my $errors);
$dba->wait_until('(SELECT count(*) FROM busy) > 10');
is($dba->outcome(q{SET citus.enable_unsafe_triggers = on; SELECT create_distributed_table_concurrently('busy', 'name', colocate_with => 'none')}),
	'', 'a watched table is distributed beside its writers');
$writers->kill_kill;
unlike(slurp_file($coordinator->logfile) . $errors, qr/deadlock[ ]detected/x, 'with no deadlock');
$dba->query(q{SELECT namecheck_rebuild('busy')});
is( $on_workers[0]->query(
		q{SELECT true = ALL (usernames_maybe_taken(array(SELECT name FROM busy), 'busy')), username_maybe_taken('free', 'busy')}),
	't|f', 'and none of their names is lost');

$_->quit for @sessions, $onlooker, $signup;
done_testing();
