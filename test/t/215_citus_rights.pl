# On Citus too, no role gets more than it may, and none's code runs with another's rights.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster node_of rolled_back);

my @nodes = start_cluster(2);
my $dba = session($nodes[0]);

$dba->query(q{CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE stranger LOGIN; GRANT ALL ON SCHEMA public TO owner});
$_->safe_psql('postgres', 'REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC; GRANT USAGE ON LANGUAGE plpgsql TO owner') for @nodes;
my ($owner, $app) = map { session($nodes[0], 'postgres', "--username=$_") } qw(owner app);

$owner->query(
	q{CREATE TABLE users (name text PRIMARY KEY); SELECT create_distributed_table('users', 'name');
	  SELECT namecheck_watch('users', 'name'), namecheck_reserve('{root, sys*}'); GRANT INSERT ON users TO app});
like($app->error(q{SELECT username_available('bob')}), phrase('42501', 'needs SELECT'), 'routing needs SELECT');
$owner->query('GRANT SELECT (name) ON users TO app');
is($app->query(q{SELECT available FROM username_hold('apps', 'app')}), 't', 'an application holds a name');
is(rolled_back($app, q{SET LOCAL namecheck.holder = 'app'; INSERT INTO users VALUES ('apps')}),
	'', 'and writes it, with no right to PL/pgSQL');

my $entry = q{SELECT position('sys*' IN namecheck_shard_check('sysop', 'default', '{}', NULL, '', NULL)) > 0
			  FROM users WHERE name = 'sysop' HAVING true};
is(join(' ', map { $_->query($entry) } $owner, $app), 't f', "only the owner is told a list's entry");

my $stranger = session($nodes[1], 'postgres', '--username=stranger');
is($stranger->outcome("SELECT namecheck_$_"), 42501, "a stranger may not call $_")
  for q{shard_check('a', 'default', '{}', NULL, '', NULL)}, q{shard_maybe('{a}', 'default', '{}')},
  q{shard_maintain('default', NULL, NULL, false, NULL)}, q{shard_mirror('default', '')},
  q{lock_holds('default')}, q{copy_hold('a', 'b', 1, 'default', '{}')}, q{store_rows('default', NULL, '[]', 'namecheck_reservation')};
is($stranger->query('SELECT count(*) FROM namecheck_shard_status()'), 0, 'nor see a shard');
is($app->outcome(q{SELECT namecheck_shard_mirror('default', 'nonsense')}), '0A000', 'a malformed request is refused');

# The planner drops the table from a routed call, and must leave these alone.
my %result_of = (
	q{('{a}', 'default', '{}') FROM pg_class HAVING true LIMIT 0} => '',
	q{('{a}', 'default', '{}') FROM pg_class HAVING true OFFSET 1} => '',
	q{('{a}', max('default') OVER (), '{}') FROM pg_class HAVING true} => '\x01',
	q{(ARRAY[unnest('{a, b}'::text[])], 'default', '{}') FROM pg_class HAVING true} => "\\x01\n\\x01");
is($app->outcome("SELECT namecheck_shard_maybe$_"), $result_of{$_}, "planned as usual: $_") for sort keys %result_of;

$owner->query(q{SELECT username_hold('carol', 'rightful')});
my ($in_an_hour, $in_a_year) =
  map { $app->query("SELECT (extract(epoch FROM now() + '$_' - '2000-01-01 UTC') * 1e6)::bigint") } '1 hour', '1 year';
$app->query(qq{SELECT namecheck_copy_hold('carol', 'thief', $in_an_hour, 'default', '{}') FROM users WHERE name = 'carol' HAVING true});
is($app->outcome("SELECT namecheck_$_"), 22023, 'no hold lasts longer than username_hold allows')
  for "copy_hold('dave', 'thief', $in_a_year, 'default', '{}')", "shard_check('dave', 'default', '{}', NULL, 'thief', $in_a_year)";
is(rolled_back($app, q{SET LOCAL namecheck.holder = 'thief'; INSERT INTO users VALUES ('carol')}),
	23514, 'the deciding node takes no copy of a hold');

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
	q{SET citus.enable_ddl_propagation = off; ALTER SCHEMA public RENAME TO real; CREATE SCHEMA public;
	  CREATE FUNCTION public.namecheck_store_rows(text, text[], json, text) RETURNS void
	  LANGUAGE plpgsql AS $$ BEGIN RAISE 'the decoy ran'; END $$});
$dba->error(q{SELECT namecheck_reserve('{never}')});
unlike($dba->messages, qr/decoy/x, 'a namesake on a worker is not run');
$worker->query('DROP SCHEMA public CASCADE; ALTER SCHEMA real RENAME TO public');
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
			"t|{t}\n0|t", "a check runs no owner's code with the caller's rights");
		$superuser->quit;
	}
}
like($dba->error(q{SELECT * FROM users WHERE name = 'x'}), qr/ran[ ]as[ ]another/x, 'as a plain query would');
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
	  EXECUTE 'SELECT public.namecheck_shard_maybe($1, $2, $3) FROM public.users WHERE name OPERATOR(pg_catalog.=) $4 HAVING true'
	  USING '{a}'::text[], 'x'::pg_temp.bait, '{}'::jsonb, 'a'::text; END $$});
is(join(' ', $app->messages =~ /cast[ ]ran[ ]as[ ](?!app)(\w+)/gx), '', "a caller's code does not run as the owner");
like($app->messages, qr/cast[ ]ran[ ]as[ ]app/x, 'but as the caller');

$_->quit for $dba, $owner, $app, $stranger, $direct, $worker;
done_testing();
