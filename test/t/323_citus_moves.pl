# No false "free" while Citus moves and splits shards, or a worker is down.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster start_spare address shard_of node_of move_call);
use Namecheck::Copy;
use Namecheck::Mirror;

my @nodes = start_cluster(2, 'namecheck.auto_rebuild = on');
my ($coordinator, @workers) = @nodes;
my @sessions = map { session($_) } @nodes;
my $dba = $sessions[0];
my $is_ready = q{(SELECT state FROM namecheck_status WHERE namespace = 'default') = 'ready'};

$dba->query(
	q{CREATE TABLE users (name text PRIMARY KEY); SELECT create_distributed_table('users', 'name');
	  INSERT INTO users SELECT 'old' || n FROM generate_series(1000, 2999) n;
	  SELECT namecheck_watch('users', 'name', false_positive_rate => 0.001, capacity => 200000);
	  SELECT namecheck_reserve('{root}'), username_hold('held', 'token', '1 day')});
$dba->wait_until($is_ready);

my $mirror = Namecheck::Copy->new($dba);
my @free = map { "new$_" } 1000 .. 1199;

sub all_is_well
{
	my ($label) = @_;
	my @taken = split /\n/x, $dba->query('SELECT name FROM users WHERE length(name) <= 8 LIMIT 3000');

	$dba->wait_until($is_ready);
	is($dba->query('SELECT namecheck_verify()'), 0, "$label: the filters have every name");
	is_deeply(
		[   map {
				$_->query(
					q{SELECT true = ALL (usernames_maybe_taken(array(SELECT name FROM users) || '{root, held}')),
							 (SELECT count(*) < 5 FROM generate_series(1000, 1199) n WHERE username_maybe_taken('new' || n))})
			} @sessions
		],
		[ ('t|t') x @sessions ], 'every node answers');
	$dba->wait_until(q{namecheck_mirror_describe(2) ->> 'state' = 'ready'});
	$mirror->catch_up;
	ok($mirror->catch_up, 'the mirror is current');
	is_deeply([ $mirror->available(@taken, 'root', 'held') ], [], 'it calls no taken name available');
	cmp_ok(scalar $mirror->available(@free), '>', 190, 'but nearly all free ones');
	return;
}

all_is_well('at first');
is( $dba->query(
		q{SELECT string_agg(concat(verdict ->> 'reason', remember), ' ')
		  FROM username_explain_many('{old1000, held, held, free, free}', scopes => '{NULL, NULL, NULL, 1, NULL}',
			holders => '{NULL, token, NULL, NULL, NULL}', for_mirror => true)}),
	'taken available held  available', 'a batch keeps its checks apart, and has nothing to remember');

my $described = Namecheck::Mirror->new($dba);
$described->describe;
is_deeply(
	[ map { $_->{range} // () } map { @{ $_->{filters} } } @{ $described->{description}{keys}{sources} } ],
	[ map { [ split /[|]/x ] } split /\n/x, $dba->query('SELECT shardminvalue, shardmaxvalue FROM pg_dist_shard ORDER BY shardid') ],
	"the mirror is told each shard's hashes");

# The moment at which a move has committed on its target, and not yet on its source.
my $from = node_of($dba, 'sneaky', @workers);
my ($to) = grep { $_ != $from } @workers;
my ($source, $target, $mover) = map { session($_) } $from, $to, $coordinator;
my $source_mirror = Namecheck::Copy->new($source);

$source->wait_until(q{namecheck_mirror_describe(2) ->> 'state' = 'ready'});
ok($source_mirror->catch_up && $source_mirror->available('sneaky'), 'a name is free for a mirror of its node');
$mover->query('BEGIN; ' . move_call(shard_of('sneaky'), $from, $to, 'block_writes'));
$dba->query(q{ALTER SYSTEM SET synchronous_standby_names = 'nobody'; SELECT pg_reload_conf()});
$mover->wait_until(q{current_setting('synchronous_standby_names') = 'nobody'});
$dba->query('CHECKPOINT');
$mover->start('COMMIT');
$dba->wait_until(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query ~ '^COMMIT')});
$target->query(qq{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts \\gexec\nINSERT INTO users VALUES ('sneaky')});

is($source->query(q{SELECT count(*) FROM users WHERE name = 'sneaky'}), 0, 'Citus still reads the old shard there');
is($source->query(q{SELECT username_maybe_taken('sneaky')}), 't', 'but we give a maybe');
ok(!$source_mirror->catch_up, 'the mirror stops answering');
$source->start(q{SELECT reason FROM username_check('sneaky')});
session($from)->wait_until_blocked($source);
$dba->query(q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
is($source->finish_outcome, 'taken', 'and an exact check waits, and follows the shard');
$mover->finish_outcome;

my $downloads = $mirror->downloads;
all_is_well('after a move');
is($mirror->downloads, $downloads + 1, 'the mirror has read that shard alone again');

# A hold is settled on one node, and the shard moves to another before that has its copy.
$target->query(q{DELETE FROM users WHERE name = 'sneaky'});
$source->query('BEGIN; LOCK namecheck_data.namecheck_hold IN EXCLUSIVE MODE');
$mover->start(q{SELECT reason FROM username_hold('sneaky', 'too late')});
session($from)->wait_until(q{EXISTS (SELECT FROM pg_locks WHERE relation = 'namecheck_data.namecheck_hold'::regclass AND NOT granted)});
$dba->query('CALL citus_cleanup_orphaned_resources(); ' . move_call(shard_of('sneaky'), $to, $from, 'block_writes'));
$dba->query(q{INSERT INTO users VALUES ('sneaky')});
$source->query('COMMIT');
is($mover->finish_outcome, 'taken', 'a hold that a move overtakes starts again');
$dba->query('CALL citus_cleanup_orphaned_resources(); ' . move_call(shard_of('sneaky'), $from, $to, 'block_writes'));

# Each client writes a name or holds it, and at once asks another node about it.
my $script = PostgreSQL::Test::Utils::tempdir() . '/signup.sql';
append_to_file($script, <<~'EOT');
	\set n random(1, 1000000000000)
	\set holds :n % 4 = 0
	\if :holds
	SELECT available::int AS won FROM username_hold('name' || :n, 'holder' || :n, '1 hour') \gset
	\else
	SELECT username_available('name' || :n)::int AS won \gset
	INSERT INTO users VALUES ('name' || :n);
	\endif
	SELECT username_maybe_taken('name' || :n) AND NOT username_available('name' || :n) AS seen,
		   'name' || :n AS name, (NOT username_maybe_taken('free' || :n))::text AS ruled_out \gset
	\if NOT :seen OR :won = 0
	SELECT 'a false free'::int;
	\endif
	\if :holds OR :ruled_out
	INSERT INTO rounds VALUES ('name' || :n, :holds, :ruled_out);
	\endif
	\sleep 2 ms
	EOT
$_->query('CREATE TABLE rounds (name text, is_held boolean, ruled_out boolean)') for @sessions;

my $seed = 0;

# Runs a command while every node has a client.  Citus itself may fail a write to a shard that goes.
sub under_load
{
	my ($label, $command) = @_;
	my (@clients, @errors);

	for my $i (0 .. 2)
	{
		$sessions[$i]->query('TRUNCATE rounds');
		push @clients,
		  IPC::Run::start([ 'pgbench', '-n', '-M', 'simple', '-T', 600, '--random-seed', ++$seed, '-f', $script, $nodes[$i]->connstr('postgres') ],
			'&>', \$errors[$i]);
	}
	$_->wait_until('(SELECT count(*) FROM rounds WHERE ruled_out) > 10') for @sessions[ 0 .. 2 ];
	$dba->query($command);
	$_->kill_kill for @clients;
	unlike(join('', @errors), qr/false[ ]free|namecheck|username_/x, "$label: no check was wrong or failed");
	is($_->query(q{SELECT true = ALL (usernames_maybe_taken(array_agg(name))), count(*) FILTER (WHERE is_held) > 0 FROM rounds}),
		't|t', 'no row or hold was lost')
	  for @sessions[ 0 .. 2 ];
	note "clients said: @errors";
	return all_is_well($label);
}

under_load('a move that blocks writes', move_call(shard_of('sneaky'), $to, $from, 'block_writes'));
under_load('a move that does not', move_call(shard_of('sneaky'), $from, $to, 'force_logical'));
for my $mode (qw(block_writes force_logical))
{
	under_load(
		"a split, $mode",
		"SELECT citus_split_shard_by_split_points(shardid, ARRAY[((shardminvalue::bigint + shardmaxvalue::bigint) / 2)::text],
				array(SELECT nodeid FROM pg_dist_node WHERE groupid > 0 ORDER BY 1), '$mode')
		 FROM pg_dist_shard WHERE shardid = " . shard_of('sneaky'));
}

push @nodes, start_spare('later', 'namecheck.auto_rebuild = on');
under_load('a new node', 'SELECT citus_add_node(' . address($nodes[-1]) . ')');
push @sessions, session($nodes[-1]);
under_load('a rebalance', q{SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')});
cmp_ok($sessions[-1]->query('SELECT count(*) FROM namecheck_shard_status()'), '>', 0, 'the new node has shards');

# A worker that is down
my $down = node_of($dba, 'old1000', @nodes);
my ($index) = grep { $nodes[$_] == $down } 0 .. $#nodes;
my $elsewhere = first { node_of($dba, $_, @nodes) != $down } @free;

$_->quit for $source, $target, $mover;
for my $mode (qw(fast immediate))
{
	$sessions[$index]->quit;
	$down->stop($mode);
	like($dba->outcome("SELECT $_('old1000')"), qr/^(08|57|XX)\w{3}$/x, "$_ fails while the worker is down")
	  for qw(username_maybe_taken username_available);
	like($dba->query(q{SELECT state, detail FROM namecheck_status WHERE namespace = 'default'}),
		phrase('unavailable|Shard', $down->port, 'did not answer'), 'the status names it');
	is($dba->outcome("SELECT namecheck_$_()"), 55000, "$_ fails") for qw(verify rebuild);
	is($dba->outcome(q{SELECT username_hold('any', 'one')}) =~ /^\w{5}$/x, 1, 'so does a hold');
	is($dba->query("SELECT username_available('$elsewhere')"), 't', "another worker's names are still checked");
	ok(!eval { $mirror->catch_up }, 'and so does a poll');

	$down->start;
	$sessions[$index] = session($down);
	$_->outcome(q{SELECT count(*) FROM users}) for @sessions;
	is($dba->query(q{SELECT username_maybe_taken('old1000')}), 't', 'its first answer is no false free');
	all_is_well("after a $mode stop");
}

# A shard of one hash value, which the search for a routing value never hits
$dba->query(q{SELECT isolate_tenant_to_new_shard('users', 'old1000'::text, shard_transfer_mode => 'block_writes')});
all_is_well('a narrow shard');
my $shards = $dba->query('SELECT count(*) FROM pg_dist_shard');
like(
	$dba->error(q{BEGIN; DELETE FROM users WHERE name = 'old1001'; SELECT namecheck_verify()}),
	phrase(55006, sprintf 'only %d of %d shards', $shards - 1, $shards),
	'after a write, a transaction still reaches every other shard');

$_->quit for @sessions;
done_testing();
