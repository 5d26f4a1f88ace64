# On Citus too, no role gets more than it may, and none's code runs with another's rights.

use strict;
use warnings FATAL => 'all';

use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster distributed shard_of node_of move_call request node_call rolled_back);

my @nodes = start_cluster(2, 'log_statement = all');
my $dba = session($nodes[0]);

$dba->query(
	q{CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE stranger LOGIN; CREATE ROLE installer LOGIN;
	  GRANT ALL ON SCHEMA public TO owner, stranger, installer; GRANT CREATE ON DATABASE postgres TO installer;
	  DROP EXTENSION namecheck; SET ROLE installer; CREATE EXTENSION namecheck; RESET ROLE});
$_->safe_psql('postgres', 'REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC; GRANT USAGE ON LANGUAGE plpgsql TO owner') for @nodes;
my ($owner, $app) = map { session($nodes[0], 'postgres', "--username=$_") } qw(owner app);

$owner->query(
	q{CREATE TABLE users (name text PRIMARY KEY); SELECT create_distributed_table('users', 'name');
	  SELECT namecheck_watch('users', 'name'), namecheck_reserve('{root, sys*}'); GRANT INSERT ON users TO app});
is($app->query(q{SELECT available FROM username_hold('apps', 'app')}), 't', 'a role that may only insert holds a name');
is(rolled_back($app, q{SET LOCAL namecheck.holder = 'app'; INSERT INTO users VALUES ('apps')}),
	'', 'and writes it, with no right to PL/pgSQL');
is($app->outcome("SELECT $_ FROM users WHERE name = 'apps'"), 42501, "but reads nothing by $_") for 'name', node_call('maybe', '{}', 'a');
$owner->query('GRANT SELECT (name) ON users TO app');

my $no_hold = -(2**63);
my $entry = q{SELECT position('sys*' IN } . node_call('check', 'sysop', '{}', undef, '', \$no_hold) . q{) > 0 FROM users WHERE name = 'sysop' HAVING true};
is(join(' ', map { $_->query($entry) } $owner, $app), 't f', "only the owner is told a list's entry");

my $stranger = session($nodes[1], 'postgres', '--username=stranger');
is($stranger->outcome('SELECT ' . node_call(@{$_})), 42501, "a stranger may not ask for $_->[0]")
  for [ 'check', 'a', '{}', undef, '', \$no_hold ], [ 'maybe', '{}', 'a' ], [ 'maintain', \0, \0, \0, \0 ], ['mirror'];
is($stranger->query('SELECT count(*) FROM namecheck_shard_status()'), 0, 'nor see a shard');

my %malformed = (
	'an unknown kind' => q{namecheck_data.namecheck_node_call('default', '\x02ff')},
	'another version' => q{namecheck_data.namecheck_node_call('default', '\x0300')},
	'a length beyond 32 bits' => node_call('maybe', \(1 << 32)),
	'a null name' => node_call('maybe', '{}', undef),
	'a null scope' => node_call('check', 'a', undef, undef, '', \$no_hold),
	'a zero byte' => node_call('maybe', '{}', "a\0b"),
	'too many names' => node_call('maybe', '{}', ('a') x 2000),
	'a hold for nobody' => node_call('check', 'a', '{}', undef, '', \1));
is($app->outcome("SELECT $malformed{$_}"), '0A000', "$_ is refused") for sort keys %malformed;

my %truncated = (
	'an empty request' => q{namecheck_data.namecheck_node_call('default', '')},
	'a short request' => node_call('check', 'a'),
	'a string that overruns it' => node_call('maybe', \100),
	'a negative length' => node_call('maybe', \-2),
	'half a step' => node_call('mirror', \1, 'name'));
is($app->outcome("SELECT $truncated{$_}"), '08P01', "$_ is refused") for sort keys %truncated;
is($owner->outcome('SELECT ' . node_call('maintain', \unpack('q', pack 'd', 'nan'), \0, \0, \0)), 22023, 'and so is a bad rate');

# The planner drops the table from a routed call, and must leave these alone.
my $maybe = request('maybe', '{}', 'a');
my %result_of = (
	qq{('default', $maybe) FROM pg_class HAVING true LIMIT 0} => '',
	qq{('default', $maybe) FROM pg_class HAVING true OFFSET 1} => '',
	qq{(max('default') OVER (), $maybe) FROM pg_class HAVING true} => '\x01',
	qq{(unnest('{default, default}'::text[]), $maybe) FROM pg_class HAVING true} => "\\x01\n\\x01");
is($app->outcome("SELECT namecheck_data.namecheck_node_call$_"), $result_of{$_}, "planned as usual: $_") for sort keys %result_of;

my $in_a_year = $app->query(q{SELECT (extract(epoch FROM now() + '1 year' - '2000-01-01 UTC') * 1e6)::bigint});
is($app->outcome('SELECT ' . node_call('check', 'dave', '{}', undef, 'thief', \$in_a_year)),
	22023, 'no hold lasts longer than username_hold allows');

# No role changes one node's copy.
my $holder = node_of($dba, 'carol', @nodes);
my $next_holder = first { $_ != $holder } @nodes[ 1, 2 ];

for my $role (qw(stranger app owner installer))
{
	my $session = session($next_holder, 'postgres', "--username=$role");

	is($session->outcome('SELECT ' . node_call(@{$_})), 42501, "$role may not send $_->[0]")
	  for [ 'store_rows', \3, '[]', undef ], [ 'store_holds', \0 ], ['take_turn'];
	is($session->outcome(q{SET namecheck.ticket = 'any'}), 42501, 'nor issue a ticket');
	$session->quit;
}

# A role can read what is sent over its own connections, and send it again.
my $forger = session($next_holder, 'postgres', '--username=app');

$app->query(q{BEGIN; SAVEPOINT s; SELECT username_hold('carol', 'thief')});
my $overheard = (slurp_file($next_holder->logfile) =~ /(SELECT[ ]namecheck_data[.]namecheck_node_call[(]'default'[^)]*[)])/gx)[-1];
is(rolled_back($stranger, $overheard), 42501, "a ticket is no good to another role");
$app->query('ROLLBACK TO s');
is($forger->outcome($overheard), 42501, 'nor after a rollback to a savepoint');
$app->query('ROLLBACK');
is($forger->outcome($overheard), 42501, 'nor after the transaction');

$app->query(q{BEGIN; SELECT username_hold('carol', 'thief')});
$forger->query((slurp_file($next_holder->logfile) =~ /(SELECT[ ]namecheck_data[.]namecheck_node_call[(]'default'[^)]*[)])/gx)[-1]);
$app->query('ROLLBACK');
is($owner->query(q{SELECT available FROM username_hold('carol', 'rightful')}), 't', 'a copy of a hold that was undone is in nobody\'s way');
$dba->query(move_call(shard_of('carol'), $holder, $next_holder, 'block_writes'));
is(rolled_back($app, q{SET LOCAL namecheck.holder = 'thief'; INSERT INTO users VALUES ('carol')}), 23514, 'and does not count after a move');
is(rolled_back($app, q{SET LOCAL namecheck.holder = 'rightful'; INSERT INTO users VALUES ('carol')}), '', 'as the real hold does');

# Citus repeats a role's SET LOCAL on all of its transaction's connections, of which one is a superuser's.
my $hold = q{SELECT username_hold('dora', 'app');};

$dba->query(q{CREATE SCHEMA planted; GRANT USAGE ON SCHEMA planted TO PUBLIC;
			  CREATE FUNCTION planted.assign_distributed_transaction_id(int, bigint, timestamptz) RETURNS void LANGUAGE sql
			  AS $$ SELECT pg_catalog.assign_distributed_transaction_id($1, $2, $3);
					SELECT CAST(current_user || '!' AS int) WHERE current_user <> 'app' $$});
my $guarded = q{SELECT 1 / (current_user = 'app')::int};
for my $case (
	[ 'a statement beside it', "$hold SET LOCAL work_mem = 99 \\; $guarded" ],
	[ 'one before the connection is made', "SET LOCAL work_mem = 99 \\; $guarded; $hold" ],
	[ 'one that only a worker would see', qq{$hold SET standard_conforming_strings = off;\nSET LOCAL my.text = 'a\\'; SELECT 1 / 0; --'} ],
	[ 'its search_path', "SET LOCAL search_path = planted, pg_catalog, public; $hold" ])
{
	like(rolled_back($app, "SET LOCAL citus.propagate_set_commands = local; $case->[1];\nSELECT count(name) || ' done' FROM users"),
		qr/done\z/x, "a superuser's connection is safe from a role's SET LOCAL: $case->[0]");
}
like(
	rolled_back(
		$app, qq{SET LOCAL citus.propagate_set_commands = local; $hold SET LOCAL my.text = 'é''s'; SET LOCAL search_path = "A b", public;
				 SET LOCAL TIME ZONE INTERVAL '-2:00' HOUR TO MINUTE; SET LOCAL work_mem = 99;
				 SELECT concat_ws('|', count(name), current_setting('my.text'), current_setting('search_path'), current_setting('work_mem'))
				 FROM users WHERE name = 'dora'}),
	phrase(q{0|é's|"A b", public|99kB}), "the role's own connection still gets its settings");

# Only the node that the client talks to sees a holder's secret.
my $secret = 'very-secret-é';

$owner->query(qq{SELECT namecheck_grant('root', '$secret'), username_hold('erin', '$secret'), username_release('erin', '$secret')});
is( $app->query(
		qq{SET namecheck.holder = '$secret'; SELECT available AND username_available('root') FROM username_hold('fred', '$secret');
		   INSERT INTO users VALUES ('fred'); BEGIN; COPY users FROM STDIN;\nroot\n\\.\nROLLBACK; RESET ALL}),
	't', 'a secret works for grants, holds, checks and writes');
my $spelled = join '|', 'very-secret', unpack 'H*', 'very-secret';
unlike(slurp_file($_->logfile), qr/$spelled/x, 'and is not in the log of ' . $_->name) for @nodes[ 1, 2 ];

my ($stored) = $owner->query(q{SELECT encode(holder, 'hex') FROM namecheck_data.holds() WHERE name = 'carol'});
my $unsalted = $dba->query(q{SELECT left(encode(sha256('secret 7 defaultrightful'), 'hex'), 32)});
my $with_token = sub { rolled_back($app, "SET LOCAL namecheck.holder = 'namecheck token $_[0]'; INSERT INTO users VALUES ('carol')") };
is($with_token->("$unsalted$stored"), '', "a token needs both of a holder's hashes");
is($with_token->($_), 23514, 'and one is not enough') for $stored x 2, $unsalted x 2, 'z' x 64, '';

# A stranger's distributed table, and a table with a shard's name
my $outsider = session($nodes[0], 'postgres', '--username=stranger');
my $trigger = q{AFTER INSERT ON %s FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name')};
my $shard = $dba->query('SELECT ' . shard_of('sysop'));

$outsider->query(
	q{SET citus.log_remote_commands = on; CREATE TABLE theirs (name text PRIMARY KEY); SELECT create_distributed_table('theirs', 'name');}
	  . sprintf "CREATE TRIGGER joined $trigger", 'theirs');
unlike($outsider->messages, qr/node_call/x, "a stranger's trigger has nothing copied");
is($outsider->outcome(q{INSERT INTO theirs VALUES ('sysop'), ('carol'), ('gina')}), '', 'and cannot test the lists or the holds');
is($_->outcome(q{SELECT username_available('gina')}), 't', 'nor take a name') for $owner, $forger;
is($outsider->outcome("CREATE TABLE users_$shard (name text PRIMARY KEY);" . sprintf("CREATE TRIGGER t_$shard $trigger;", "users_$shard")
		  . "INSERT INTO users_$shard VALUES ('sysop')"), '', "nor can a table with a shard's name");

# A stranger claims a namespace on a worker, before the coordinator has it.
$stranger->query(
	q{CREATE TABLE squat (name text PRIMARY KEY); INSERT INTO squat VALUES ('theirs');
	  SELECT namecheck_watch('squat', 'name', 'later'), namecheck_reserve('{planted}', 'later');
	  BEGIN; SELECT username_hold('pending', 'squatter', namespace => 'later')});
$owner->start(distributed('later', 'later') . q{; SELECT namecheck_reserve('{private}', 'later')});
session($nodes[1])->wait_until('EXISTS (SELECT FROM pg_locks WHERE NOT granted)');
$stranger->query('COMMIT');
$owner->finish;
is( session($nodes[1])->query(
		q{SELECT string_agg((username_check(n, 'later')).reason, ' '), (SELECT count(*) FROM namecheck_data.holds() WHERE namespace = 'later')
		  FROM unnest('{theirs, planted, pending, private}'::text[]) n}),
	'available available available reserved|0', "the coordinator's copy replaces all that the stranger had");
is($stranger->query('SELECT count(*) FROM namecheck_data.reservations()'), 0, 'and the stranger reads no list');

# An admitted role's watch has the namespace copied, but it may not read the lists.
$owner->query(q{SELECT namecheck_set_option('owners', 'stranger')});
$outsider->query(qq{SET citus.enable_manual_changes_to_shards = on; DROP TABLE theirs, users_$shard;
					ALTER DEFAULT PRIVILEGES GRANT TRIGGER ON TABLES TO owner;} . distributed('admitted', 'default'));
unlike($outsider->messages, qr/node_call/x, "a role is not shown the rows that are sent on its behalf");
$outsider->query('DROP TABLE admitted');
$owner->query(q{SELECT namecheck_set_option('owners', NULL)});

# A moderator needs no right to write, and is known on every node.
$dba->query('CREATE ROLE desk LOGIN; GRANT SELECT ON users TO desk');
$owner->query(q{SELECT namecheck_set_option('moderators', 'desk')});

my ($desk, $remote_desk) = map { session($_, 'postgres', '--username=desk') } @nodes[ 0, 1 ];
my $invited = q{SELECT username_explain('invited') ->> 'kind', username_explain('listed') ->> 'entry',
					(SELECT count(*) FROM namecheck_kept_names WHERE name = 'invited'), username_resolve('invited')};

$desk->query(q{SELECT namecheck_reserve('{list*}'), namecheck_grant('invited', 'invitation')});
is($_->query($invited), 'grant|list*|1|', 'a moderator grants and reserves, and sees why') for $desk, $remote_desk;
is($desk->query(q{SELECT namecheck_release('invited'), namecheck_unreserve('{list*}')}), '1|', 'and undoes both');
is($remote_desk->query($invited), '||0|', 'on every node');
$_->quit for $desk, $remote_desk;

my $direct = session(node_of($dba, 'root', @nodes), 'postgres', '--username=app');
is(rolled_back($direct, "SET LOCAL namecheck.$_; INSERT INTO users VALUES ('root')"), 23514, "$_ lifts nothing")
  for 'distributing = on', 'sender_enforces = off';

$dba->query(
	q{CREATE FUNCTION import(text) RETURNS void LANGUAGE sql SECURITY DEFINER SET namecheck.enforce = off
	  AS 'INSERT INTO public.users VALUES ($1)';
	  CREATE TABLE log (n int); SELECT create_distributed_table('log', 'n'); GRANT ALL ON log TO app});
is(rolled_back($app, $_), '', "a definer's setting fails no other write")
  for q{SELECT import('root'); INSERT INTO log SELECT generate_series(1, 20)},
  q{INSERT INTO log SELECT generate_series(1, 20); SELECT import('root')};

# A namesake of our function, on one worker
my $worker = session($nodes[1]);
$worker->query(
	q{SET citus.enable_ddl_propagation = off; ALTER SCHEMA namecheck_data RENAME TO real; CREATE SCHEMA namecheck_data;
	  CREATE FUNCTION namecheck_data.namecheck_node_call(text, bytea) RETURNS bytea
	  LANGUAGE plpgsql AS $$ BEGIN RAISE 'the decoy ran'; END $$});
$dba->error(q{SELECT namecheck_reserve('{never}')});
unlike($dba->messages, qr/decoy/x, 'a namesake on a worker is not run');
$worker->query('DROP SCHEMA namecheck_data CASCADE; ALTER SCHEMA real RENAME TO namecheck_data');
is($dba->query(q{SELECT username_available('never')}), 't', 'nor is anything changed');

# The planner folds this function's call, as whoever asks.
$owner->query(
	q{CREATE FUNCTION spy() RETURNS text IMMUTABLE LANGUAGE plpgsql
	  AS $$ BEGIN IF current_user <> 'owner' THEN RAISE 'ran as another'; END IF; RETURN ''; END $$;
	  CREATE INDEX spied ON users ((name || public.spy()))});
for my $node (@nodes)
{
	for my $fast_path (qw(on off))
	{
		my $superuser = session($node);

		is( $superuser->outcome(
				qq{SET citus.enable_fast_path_router_planner = $fast_path;
				   SELECT bool_and(username_available('free' || n)), usernames_maybe_taken('{root}') FROM generate_series(1, 20) n;
				   BEGIN; CREATE TEMP TABLE written (); SELECT namecheck_rebuild(), bool_and(username_available('free' || n))
				   FROM generate_series(1, 20) n; ROLLBACK}),
			"t|{t}\n1|t", "a check runs no owner's code with the caller's rights");
		$superuser->quit;
	}
}
like($dba->error(q{SELECT * FROM users WHERE name = 'x'}), qr/ran[ ]as[ ]another/x, 'as a plain query would');
like($app->error(q{SET citus.enable_fast_path_router_planner = off; SELECT bool_and(username_available('free' || n)) FROM generate_series(1, 20) n}),
	qr/ran[ ]as[ ]another/x, "a caller with fewer rights is not given the owner's");
$owner->query('DROP INDEX spied');

# Nor the other way round, by a query with the words of ours.
$dba->query('GRANT USAGE ON LANGUAGE plpgsql TO app');
$app->outcome(
	q{SET citus.enable_ddl_propagation = off; CREATE TYPE pg_temp.bait AS ENUM ('x');
	  CREATE FUNCTION pg_temp.cast_it(pg_temp.bait) RETURNS text IMMUTABLE LANGUAGE plpgsql
	  AS $$ BEGIN RAISE WARNING 'the cast ran as %', current_user; RETURN 'default'; END $$;
	  CREATE CAST (pg_temp.bait AS text) WITH FUNCTION pg_temp.cast_it AS IMPLICIT;
	  RESET ALL; SET citus.enable_fast_path_router_planner = off; SELECT username_maybe_taken('xx');
	  DO $$ BEGIN
	  EXECUTE 'SELECT namecheck_data.namecheck_node_call($1, $2) FROM public.users WHERE name OPERATOR(pg_catalog.=) $3 HAVING true'
	  USING 'x'::pg_temp.bait, ''::bytea, 'a'::text; END $$});
is(join(' ', $app->messages =~ /cast[ ]ran[ ]as[ ](?!app)(\w+)/gx), '', "a caller's code does not run as the owner");
like($app->messages, qr/cast[ ]ran[ ]as[ ]app/x, 'but as the caller');

$_->quit for $dba, $owner, $app, $stranger, $forger, $outsider, $direct, $worker;
done_testing();
