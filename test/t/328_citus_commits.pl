# A change of a policy or a hold commits on every node or on none, and a hold that is used stays used.

use strict;
use warnings FATAL => 'all';

use List::Util qw(first);
use Test::More;

use Namecheck qw(session);
use Namecheck::Citus qw(start_cluster start_spare distributed shard_of node_of move_call rolled_back);

my @nodes = start_cluster(2, 'citus.recover_2pc_interval = -1');
my ($coordinator, @workers) = @nodes;
my @sessions = map { session($_) } @nodes;
my $dba = $sessions[0];
my %admin_of = map { $nodes[$_]->name => $sessions[$_] } 0 .. $#nodes;

$dba->query('CREATE ROLE owner LOGIN; GRANT ALL ON SCHEMA public TO owner');
my $owner = session($coordinator, 'postgres', '--username=owner');
$owner->query(distributed('users', 'default') . q{; SELECT namecheck_reserve('{root}'), username_hold('released', 'token')});

# Each node's own rows about a name, which a check would not show.
sub copies
{
	my ($name) = @_;

	return join '', map {
		$_->query(
			qq{SELECT (EXISTS (SELECT FROM namecheck_data.holds() WHERE name = '$name')
					   OR EXISTS (SELECT FROM namecheck_data.reservations() WHERE name = '$name' AND name <> 'root'))::int})
	} @sessions;
}

sub end_backends
{
	my ($node) = @_;

	return $admin_of{ $node->name }
	  ->query(q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'owner' AND application_name ~ '^citus_internal'});
}

sub set_standby
{
	my ($name) = @_;

	$dba->query("ALTER SYSTEM SET synchronous_standby_names = '$name'; SELECT pg_reload_conf()");
	$dba->wait_until("current_setting('synchronous_standby_names') = '$name'");
	return $dba->query('CHECKPOINT');
}

# Each has read the name's shard first, after which Citus would commit in one phase.
my %changes = (
	held => [ q{SELECT username_hold('held', 'one')}, '000', '111' ],
	released => [ q{SELECT username_release('released', 'token')}, '111', '000' ],
	granted => [ q{SELECT namecheck_grant('granted', 'two')}, '000', '111' ],
	reserved => [ q{SELECT namecheck_reserve('{reserved}')}, '000', '111' ]);

for my $name (sort keys %changes)
{
	my ($change, $before, $after) = @{ $changes{$name} };
	my $begin = "BEGIN; SELECT count(*) FROM users WHERE name = '$name'; $change";
	my $node = node_of($dba, $name, @workers);

	for my $failing (@workers)
	{
		$owner->query($begin);
		end_backends($failing);
		like($owner->outcome('COMMIT'), qr/^\w{5}$/x, "$name: the commit fails if a worker has lost its part");
		is(copies($name), $before, 'and no node has the change');
	}
	is($_->query('SELECT count(*) FROM pg_prepared_xacts'), 0, 'nothing stays prepared') for @sessions[ 1, 2 ];

	$owner->query($begin);
	set_standby('nobody');
	$owner->start('COMMIT');
	$dba->wait_until(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query ~ '^COMMIT')});
	$admin_of{ $node->name }->quit;
	$node->stop('immediate');
	set_standby('');
	is($owner->finish_outcome, '', "$name: a worker crashes just after the coordinator has committed");
	$node->start;
	@sessions = map { $admin_of{ $_->name } = $_ == $node ? session($_) : $admin_of{ $_->name } } @nodes;
	$_->outcome('SELECT count(*) FROM users') for $owner, @sessions;
	$dba->query('SELECT recover_prepared_transactions()');
	is(copies($name), $after, "and has the change after Citus's recovery");
}

# The coordinator fails as it begins to commit.
$owner->query(q{BEGIN; SELECT username_hold('doomed', 'three'); INSERT INTO users VALUES ('beside')});
$dba->query('BEGIN; LOCK pg_dist_transaction');
$owner->start('COMMIT');
session($coordinator)->wait_until_blocked($owner);
$dba->query('SELECT pg_cancel_backend(' . $owner->pid . '); COMMIT');
is($owner->finish_outcome . copies('doomed') . $dba->query('SELECT count(*) FROM users'), '57014' . '000' . '0', 'a cancelled commit leaves nothing');

$owner->query(q{BEGIN; INSERT INTO users SELECT 'row' || n FROM generate_series(1, 20) n; SELECT username_hold('kept', 'four'); COMMIT});
is(copies('kept') . $dba->query('SELECT count(*) FROM users'), '111' . '20', "a transaction's rows commit with its hold");
is($_->query('SELECT count(*) FROM pg_prepared_xacts'), 0, 'with no need of recovery') for @sessions[ 1, 2 ];

sub move_shard_of
{
	my ($name) = @_;
	my $from = node_of($dba, $name, @workers);

	return $dba->query(
		'CALL citus_cleanup_orphaned_resources();' . move_call(shard_of($name), $from, (first { $_ != $from } @workers), 'block_writes'));
}

# A row uses up a grant or a hold, and is deleted.  Then the shard moves.
for my $node (@nodes)
{
	my $writer = session($node, 'postgres', '--username=owner');

	for my $write (q{INSERT INTO users VALUES ('%s')}, q{INSERT INTO users SELECT unnest('{%s}'::text[])}, "COPY users (name) FROM STDIN;\n%s\n\\.\nSELECT")
	{
		$owner->query(q{SELECT namecheck_grant('root', 'invited'), namecheck_grant('spare', 'invited'), username_hold('zoë', 'invited')});
		$writer->query(q{SET namecheck.holder = 'invited'});
		rolled_back($writer, sprintf $write, 'root');
		is(copies('root'), '111', 'a write that is rolled back uses up nothing');
		$writer->query(sprintf $write, $_) for 'root', 'zoë';
		is(join(' ', map { copies($_) } 'root', 'zoë', 'spare'), '000 000 111', 'a write through ' . $node->name . ' uses up every copy');
		$writer->query(q{DELETE FROM users WHERE name IN ('root', 'zoë')});
	}
	move_shard_of($_) for 'root', 'zoë';
	is($writer->outcome(q{INSERT INTO users VALUES ('root')}), 23514, 'a move brings back no grant');
	is($dba->query(q{SELECT username_available('zoë')}), 't', 'nor a hold');
	$writer->quit;
}

$owner->query(
	q{SELECT namecheck_grant('many' || n, 'bulk') FROM generate_series(1, 12) n;
	  SET namecheck.holder = 'bulk'; INSERT INTO users SELECT 'many' || n FROM generate_series(1, 10) n; RESET namecheck.holder});
is($_->query(q{SELECT string_agg(name, ' ' ORDER BY name) FROM namecheck_data.holds() WHERE name ~ '^many'}),
	'many11 many12', 'one write uses up grants in several shards, and only those')
  for @sessions;

my $alone = session(start_spare('alone'));
$alone->query('CREATE EXTENSION namecheck;' . distributed('users', 'default') . q{; SELECT username_hold('solo', 'token')});
is($alone->outcome(q{INSERT INTO users VALUES ('solo')}), 23514, 'a cluster of one node has nobody to tell');

$_->quit for @sessions, $owner, $alone;
done_testing();
