# The workers' copies of a policy stay like the coordinator's, and making them is in nobody's way.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session);
use Namecheck::Citus qw(start_cluster address distributed node_of request rolled_back);

my @nodes = start_cluster(2, 'citus.recover_2pc_interval = -1');
my @sessions = map { session($_) } @nodes;
my $dba = $sessions[0];
my $other = session($nodes[0]);

sub everywhere
{
	my ($name, $expected, $label) = @_;

	return is_deeply([ map { $_->outcome("SELECT reason FROM username_check('$name')") } @sessions ],
		ref $expected ? $expected : [ ($expected) x @sessions ], $label);
}

$dba->query('CREATE ROLE owner LOGIN; CREATE ROLE heir LOGIN; CREATE ROLE stranger LOGIN; GRANT ALL ON SCHEMA public TO PUBLIC');
$dba->query('SET ROLE owner;' . distributed('users', 'default') . q{; RESET ROLE; SELECT namecheck_reserve('{root}')});

my $unreserve = q{SELECT namecheck_unreserve('{root}')};
my $reserve = q{SELECT namecheck_reserve('{root}')};

$dba->query("BEGIN; SET LOCAL ROLE owner; $unreserve, namecheck_set_rules(); RESET ROLE; $reserve, namecheck_drop_rules(); COMMIT");
everywhere('root', 'reserved', 'two roles in one transaction');
is(rolled_back($dba, "SET LOCAL ROLE owner; $unreserve; RESET ROLE; SELECT username_available('root')"),
	'0A000', "the second role's connection gives no answer");

$dba->query(q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM users});
$other->query($unreserve);
$dba->query("$reserve; COMMIT");
everywhere('root', 'reserved', 'an old snapshot');

# A change has committed on the coordinator, and is only prepared on a worker.
my $late = session(node_of($dba, 'root', @nodes));

$other->query("BEGIN; $unreserve");
$dba->query(q{ALTER SYSTEM SET synchronous_standby_names = 'nobody'; SELECT pg_reload_conf()});
$other->wait_until(q{current_setting('synchronous_standby_names') = 'nobody'});
$dba->query('CHECKPOINT');
$other->start('COMMIT');
$dba->wait_until(q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query ~ '^COMMIT')});
$late->query(q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query ~ '^PREPARE TRANSACTION'});
$dba->query(q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
$other->finish_outcome;
$other->start($reserve);
$late->wait_until(q{EXISTS (SELECT FROM pg_locks WHERE NOT granted)});
$late->query(q{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts \gexec} . "\nSELECT");
$other->finish;
everywhere('root', 'reserved', 'a late commit');

$dba->query('TRUNCATE namecheck_data.namecheck_reservation');
everywhere('root', 'available', 'TRUNCATE');
is($dba->outcome(q{SELECT namecheck_set_option('copied', 'on')}), 22023, 'the mark of a copy is not for users');

# Owners
$dba->query(q{ALTER TABLE users OWNER TO heir; SELECT namecheck_reserve('{meanwhile}')});
everywhere('meanwhile', 'reserved', 'a table stays admitted under a new owner');
is($dba->outcome(q{INSERT INTO users VALUES ('meanwhile')}), 23514, 'and so do its shards');

my $ownership = q{SELECT array_agg(option || '=' || value ORDER BY option, value) FROM namecheck_data.options() WHERE option <> 'copied'};
for my $change (
	[ q{SELECT namecheck_set_option('owner', 'heir')}, '{owner=heir,table=public.users}' ],
	[ 'REASSIGN OWNED BY heir TO owner', '{owner=owner,table=public.users}' ],
	[ q{SELECT namecheck_set_option('owners', 'heir')}, '{owner=owner,owners=heir,table=public.users}' ],
	[ q{SELECT namecheck_take_over('default', 'owner')}, '{owner=owner,table=public.users}' ])
{
	$dba->query($change->[0]);
	is_deeply([ map { $_->query($ownership) } @sessions ], [ ($change->[1]) x @sessions ], "every node follows $change->[0]");
}
everywhere('meanwhile', 'available', 'a takeover clears every node');

$dba->query(
	q{SELECT namecheck_set_option('owners', 'heir'); SET ROLE heir;
	  CREATE TABLE orgs (slug text PRIMARY KEY); INSERT INTO orgs VALUES ('acme');
	  BEGIN; SET LOCAL citus.multi_shard_modify_mode = 'sequential';
	  CREATE TABLE bots (name text PRIMARY KEY); INSERT INTO bots VALUES ('robot'); SELECT create_distributed_table('bots', 'name');
	  GRANT TRIGGER ON bots, orgs TO owner; SELECT namecheck_watch('bots', 'name'); COMMIT; RESET ROLE; ALTER TABLE bots OWNER TO stranger});
everywhere('robot', 'taken', "an admitted role's table, made in one transaction, stays admitted too");
$dba->query(
	q{DROP TABLE bots; ALTER TABLE orgs OWNER TO stranger;
	  SET ROLE stranger;
	  CREATE TRIGGER joined AFTER INSERT ON orgs FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'slug'); RESET ROLE});
everywhere('acme', 'available', "a stranger's trigger on an ordinary table disturbs no node");

$dba->query(q{BEGIN; DROP TABLE users});
is($other->outcome('DROP TABLE orgs') . $dba->outcome('COMMIT'), '', 'the last two tables of a namespace are dropped at once');
$sessions[0] = session($nodes[0]);

$dba->query(join ';', distributed('first', 'one'), distributed('second', 'two'), q{BEGIN; SELECT namecheck_reserve('{a}', 'one')});
is($other->outcome(q{BEGIN; SELECT namecheck_reserve('{b}', 'two'), namecheck_watch('second', 'name', 'two'); COMMIT}),
	'|', 'migrations of two namespaces do not wait for each other');
$dba->query('COMMIT');

# A first copy waits for a change that it would miss.
$dba->query(q{CREATE TABLE users (name text PRIMARY KEY); SELECT create_distributed_table('users', 'name');
			  SELECT namecheck_take_over('default'); BEGIN; SELECT namecheck_reserve('{just.then}')});
$other->start(q{SELECT namecheck_watch('users', 'name')});
$sessions[0]->wait_until_blocked($other);
$dba->query('COMMIT');
$other->finish;
everywhere('just.then', 'reserved', 'a change beside the first watch');

for my $before (distributed('made', 'three'), qq{SELECT count(*) FROM users; $reserve},
	q{SET LOCAL citus.enable_unsafe_triggers = on; CREATE TABLE made (name text PRIMARY KEY);
	  SELECT namecheck_watch('made', 'name', 'three'), create_distributed_table('made', 'name')})
{
	like(rolled_back($dba, qq{$before; CREATE TABLE more (id int); SELECT create_distributed_table('more', 'id'); SELECT 'done'}),
		qr/done\z/x, 'a migration goes on to distribute another table');
}

my @released = map {
	rolled_back(
		$dba, qq{SET LOCAL citus.force_max_query_parallelization = on; SELECT count(*) FROM users \\gset
				 SELECT username_hold('name$_', 'me') \\gset
				 SELECT username_release('name$_', 'me')})
} 1 .. 8;
like("@released", qr/0A000/x, 'a release that would miss its hold is refused');
@released = map {
	rolled_back(
		$dba, qq{SET LOCAL citus.force_max_query_parallelization = on; SELECT count(*) FROM users \\gset
				 SELECT username_hold('name$_', 'me') \\gset
				 SELECT namecheck_release('name$_')})
} 1 .. 8;
like("@released", qr/\A(?:(?:0A000|1)[ ]?)+\z/x, 'and one by name never waits for its own transaction');

$dba->query(
	q{CREATE TABLE kinds (id int PRIMARY KEY); SELECT create_reference_table('kinds');
	  CREATE TABLE near (name text PRIMARY KEY, kind int REFERENCES kinds); SELECT namecheck_watch('near', 'name', 'near')});
my $near = q{SELECT namecheck_reserve('{x}', 'near') \gset} . qq{\nSELECT username_available('x', 'near'), username_available('y')};
is(rolled_back($dba, $near), 'f|t', "a change for a table on the coordinator is seen, and disturbs no other");
is(rolled_back($dba, "SET LOCAL citus.enable_local_execution = off; $near"), '0A000', 'but not over a connection to itself');

# Holds outlive a change of the key, and a rebuild rewrites them on every node.
$dba->query(
	q{CREATE TABLE rekeyed (name text, team int DEFAULT 1, CONSTRAINT wide UNIQUE (name, team));
	  SELECT create_distributed_table('rekeyed', 'name'); SELECT namecheck_watch('rekeyed', 'name', 'rekeyed');
	  SELECT username_hold(n, n, namespace => 'rekeyed', scope => '{"team": 1}') FROM unnest('{kept, Zoë}'::text[]) n;
	  ALTER TABLE rekeyed ADD UNIQUE (name); ALTER TABLE rekeyed DROP CONSTRAINT wide});
my $mirror_is_off = q{SELECT namecheck_mirror_describe(2, 'rekeyed')::text ~ 'hashed for other keys'};
is(join(' ', map { $_->query($mirror_is_off) } @sessions), 't t t', 'holds for an old key turn mirrors off');
$sessions[1]->query('SELECT namecheck_data.namecheck_node_call(\'rekeyed\', ' . request('maintain', \0, \0, \0, \0) . ')');
$dba->query(q{SELECT username_release('Zoë', 'Zoë', 'rekeyed')});
is(join(' ', map { $_->query(q{SELECT string_agg(name, ',') FROM namecheck_data.holds() WHERE namespace = 'rekeyed'}) } @sessions),
	'kept kept kept', 'a release reaches a node that alone has rewritten the hold');
$dba->query(q{SELECT namecheck_rebuild('rekeyed')});
is(join(' ', map { $_->query($mirror_is_off) } @sessions), 'f f f', 'a rebuild turns them on again');
is($_->query(q{SELECT username_available('kept', 'rekeyed'), username_available('Zoë', 'rekeyed')}), 'f|t', 'and keeps the hold') for @sessions;

# Workers that have lost all of a namespace do not believe a role that says that it has no policy.
$dba->query(distributed('lost', 'lost') . q{; SELECT namecheck_reserve('{root}', 'lost'); GRANT INSERT ON lost TO stranger});
for my $worker (@sessions[ 1, 2 ])
{
	$worker->query('SELECT namecheck_data.namecheck_node_call(\'lost\', ' . request('store_rows', \$_, '[]', undef) . ')') for 1, 3;
}
$_->safe_psql('postgres', join ';', 'SET session_replication_role = replica',
	map { "DELETE FROM namecheck_data.namecheck_$_ WHERE namespace = 'lost'" } qw(source namespace)) for @nodes[ 1, 2 ];
my $liar = session(node_of($dba, 'root', @nodes), 'postgres', '--username=stranger');
is(rolled_back($liar, q{SET LOCAL namecheck.sender_has_no_policy = on; INSERT INTO lost VALUES ('root')}), 55000, 'a lost copy lifts no policy');
$liar->quit;
$dba->query('DROP TABLE lost, rekeyed');

$dba->query('SELECT stop_metadata_sync_to_node(' . address($_) . ')') for @nodes[ 1, 2 ];
is($dba->outcome($reserve), '', 'workers with no metadata stop no change of the policy');
is($dba->outcome(q{SELECT username_available('root')}), 55000, 'and give no answer');
is($dba->outcome(q{INSERT INTO users VALUES ('root')}), 55000, 'nor take a new name');
$dba->query(q{SELECT namecheck_unreserve('{a}', 'one')});
is($dba->outcome(q{INSERT INTO first VALUES ('a')}), '', 'except where there is no policy');
$dba->query('SELECT start_metadata_sync_to_node(' . address($nodes[1]) . ')');
like($dba->outcome(q{SELECT bool_and(available) FROM generate_series(1, 20) n, username_hold('name' || n, 'holder')}),
	qr/^(0A000|55000)$/x, 'nor are there holds');
$dba->query('SELECT start_metadata_sync_to_node(' . address($nodes[2]) . ')');
everywhere('root', 'reserved', 'they catch up with their metadata');

$dba->query('CREATE DATABASE plain');
my $plain = session($nodes[0], 'plain');
is( $plain->query(
		q{CREATE EXTENSION namecheck; CREATE TABLE t (name text UNIQUE); SELECT namecheck_watch('t', 'name') \gset
		  BEGIN; SELECT available FROM username_hold('bob', 'token');
		  SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass; COMMIT}),
	"t\n0", 'in a database with no Citus, a hold locks no table');

$_->quit for @sessions, $dba, $other, $late, $plain;
done_testing();
