# On Citus, a watch survives a restore, and a transaction's bulk writes see its own policy.

use strict;
use warnings FATAL => 'all';

use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster shard_of node_of move_call rolled_back);

my @nodes = start_cluster(2);
my ($coordinator, @workers) = @nodes;
my @sessions = map { session($_) } @nodes;
my ($dba, @on_workers) = @sessions;
my $distribute = q{SELECT create_distributed_table('users', 'name'), create_reference_table('teams')};

$dba->query(
	qq{CREATE TABLE users (name text PRIMARY KEY, age int); CREATE TABLE teams (name text PRIMARY KEY, age int); $distribute;
	   SELECT namecheck_watch(t, 'name', t::text), namecheck_reserve('{root}', t::text) FROM unnest('{users, teams}'::regclass[]) t});

$on_workers[0]->query(
	q{BEGIN; SAVEPOINT s; SELECT username_hold('undone', 'token', namespace => 'teams'); ROLLBACK TO s;
	  INSERT INTO teams VALUES ('undone'); COMMIT});
is($on_workers[0]->messages, '', 'a hold that was rolled back leaves nothing to warn of');

# Citus likes to open a fresh connection for a bulk write, which would not see the reservation.
my $neighbour = first {
	node_of($dba, $_, @workers) == node_of($dba, 'late', @workers) && $dba->query('SELECT ' . shard_of($_) . ' <> ' . shard_of('late')) eq 't'
} map { "name$_" } 1 .. 50;
for my $write (
	q{INSERT INTO users SELECT unnest('{late}'::text[])},
	q{WITH added AS (INSERT INTO users SELECT unnest('{late}'::text[]) RETURNING 1) SELECT count(*) FROM added},
	q{COPY users (name) FROM PROGRAM 'echo late'})
{
	$dba->query('BEGIN');
	like($dba->error("SELECT username_available('$neighbour', 'users'), namecheck_reserve('{late}', 'users'); $write"),
		phrase('is reserved'), "the transaction's own policy holds for $write");
	$dba->query('ROLLBACK');
}
is( rolled_back(
		$dba, q{SELECT namecheck_reserve('{late}', 'users') \gset
				INSERT INTO users SELECT unnest('{early}'::text[]); SHOW citus.multi_shard_modify_mode}),
	'parallel', "and Citus's mode is as it was");

# Restores
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my @restore = ('pg_restore', '--exit-on-error', '-d', $coordinator->connstr('postgres'));

sub is_restored
{
	my ($label) = @_;

	$dba->query(q{SELECT namecheck_rebuild('users'), namecheck_rebuild('teams')});
	for my $table (qw(users teams))
	{
		is_deeply(
			[   map {
					$_->outcome(
						qq{SELECT (username_check(n, '$table')).reason, username_maybe_taken(n, '$table') FROM unnest('{old, root, free}'::text[]) n})
				} @sessions
			],
			[ ("taken|t\nreserved|t\navailable|f") x @sessions ], "$label: every node answers for $table");
		is($dba->outcome("INSERT INTO $table VALUES ('root')"), 23514, 'and the policy is enforced');
	}
	return;
}

$dba->query(q{INSERT INTO users VALUES ('old'); INSERT INTO teams VALUES ('old')});
command_ok([ 'pg_dump', '-Fc', '-t', 'users', '-t', 'teams', '-f', $dump, $coordinator->connstr('postgres') ], 'a dump');
$dba->query('DROP TABLE users, teams');
command_ok([ @restore, '--section=pre-data', $dump ], 'the bare tables');
$dba->query($distribute);
command_ok([ @restore, '--section=data', '--section=post-data', $dump ], 'the rest goes into tables that are distributed');
is_restored('after that');
command_ok([ @restore, '--clean', '--single-transaction', '--section=post-data', $dump ], 'so does a restore that first drops the triggers');
is_restored('again');

$dba->query(q{CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'});
like($dba->error('CREATE TRIGGER other AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION idle()'),
	phrase('triggers are not supported'), 'Citus still refuses other triggers');

$dba->query(q{SELECT username_hold('any', 'token', namespace => 'users')});
$dba->query('BEGIN; ALTER TABLE users DROP CONSTRAINT users_pkey');
like($dba->error(q{INSERT INTO users VALUES ('unchecked')}),
	phrase('55000', 'no valid unique index', 'for the table that this shard is part of'), "a shard's error offers no command for the shard");
$dba->query('ROLLBACK');

$dba->query(q{CREATE DOMAIN handle AS text CHECK (value <> ''); CREATE TABLE typed (name handle PRIMARY KEY)});
like($dba->error(q{SELECT create_distributed_table('typed', 'name'); SELECT namecheck_watch('typed', 'name', 'typed')}),
	phrase('0A000', 'is a domain'), 'a domain, by which Citus cannot route, is refused');

# A move leaves the old shard behind, with its triggers.
my $from = node_of($dba, 'old', @workers);

$dba->query(move_call(shard_of('old'), $from, (first { $_ != $from } @workers), 'block_writes'));
is(rolled_back($dba, 'DROP EXTENSION namecheck CASCADE'), '', 'the extension can be dropped after a move');
$dba->query(q{SELECT namecheck_unwatch(t, 'name', t::text) FROM unnest('{users, teams}'::regclass[]) t});
is($dba->outcome('CALL citus_cleanup_orphaned_resources(); DROP EXTENSION namecheck'), '', 'or with no CASCADE, once the shard has gone');

$_->quit for @sessions;
done_testing();
