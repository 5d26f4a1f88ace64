# The policy document beyond one session: races, dumps, older releases, other encodings, and size.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('policy', init => [ extra => [ '--encoding=UTF8', '--locale=C' ] ]);

$node->safe_psql(
	'postgres', q{CREATE ROLE alice LOGIN; CREATE ROLE bob; CREATE ROLE eve; CREATE ROLE support;
				  CREATE DATABASE site OWNER alice; CREATE DATABASE restored OWNER alice; CREATE DATABASE old;
				  CREATE DATABASE latin OWNER alice ENCODING 'LATIN1' TEMPLATE template0});

my $SET_UP = q{CREATE EXTENSION namecheck; CREATE TABLE users (id int PRIMARY KEY, name text UNIQUE);
			   SELECT namecheck_watch('users', 'name')};
my ($first, $second) = map { session($node, 'site', -U => 'alice') } 1, 2;

$first->query($SET_UP);

# The documents share no row, so nothing but namecheck_apply's lock makes the second call wait.
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	$first->query(q{SELECT namecheck_apply('{}'); BEGIN; SELECT namecheck_apply('{"reserved": ["one"], "min_length": 5}')});
	$second->start(qq{BEGIN ISOLATION LEVEL $level; SELECT count(*) FROM namecheck_apply('{"blocked": ["two"]}'); COMMIT});
	$first->wait_until_blocked($second);
	$first->query('COMMIT');
	is($second->finish, 6, "under $level, the later of two calls sees the earlier one's changes");
	is($first->query('SELECT namecheck_policy()'), '{"blocked": ["two"], "version": 1}', 'and its document wins whole');
}

$first->query(q{BEGIN; SELECT namecheck_apply('{"preset": "handle"}')});
is($second->query(q{SELECT namecheck_policy() ? 'preset', username_available('root'); INSERT INTO users VALUES (1, 'help')}),
	'f|t', 'a preview neither shows to others nor holds them up');
$first->query('ROLLBACK');

# Many entries and many namespaces
my $large = q{jsonb_build_object('reserved', ARRAY(SELECT 'name' || generate_series(%d, %d)))};

is($first->query(sprintf "SELECT count(*) FROM namecheck_apply($large) WHERE item = 'reserved'", 1, 5000), 5000, 'a long list');
is( $first->query(sprintf "SELECT change, value FROM namecheck_apply($large)", 2, 5001),
	qq{remove|"name1"\nadd|"name5001"},
	'changes only where it differs');

my $tenants = q{SELECT count(*) FROM generate_series(1, 50) n, namecheck_apply('{"reserved": ["root"]}', 'tenant' || n)};

is($first->query($tenants), 50, 'one statement applies a document to many namespaces');
is($first->query("BEGIN; $tenants; SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'; COMMIT"),
	"0\n0", 'and again with no change, and no lock kept for each');

# A dump has the policy with its preset, and a document does not carry holds.
my $document = q{{"preset": "handle", "unreserved": ["blog"], "reserved": ["Café"], "alphabet": "a-zé",
				  "blocked": ["toad"], "cooldown": "1 day", "moderators": ["support"]}};
my $dump = $node->basedir . '/dump';

$first->query(qq{SELECT username_hold('carol', 'secret'), namecheck_grant('root', 'secret'); SELECT namecheck_apply('$document')});
is($first->query(q{SELECT reason FROM username_check('carol'); BEGIN; SET LOCAL namecheck.holder = 'secret';
				   SELECT reason FROM username_check('root'); COMMIT}),
	"held\navailable", 'holds and grants outlast a change of policy');
$node->command_ok([ 'pg_dump', '-U', 'alice', '-Fc', '-f', $dump, 'site' ], 'the owner dumps');
$node->command_ok([ 'pg_restore', '-U', 'alice', '--exit-on-error', '-d', 'restored', $dump ], 'and restores');

my $policy = $first->query('SELECT namecheck_policy()');
my $restored = session($node, 'restored', -U => 'alice');

is($restored->query("SELECT namecheck_policy(); SELECT * FROM namecheck_apply('$document')"), $policy, 'the document is the same');

my $latin = session($node, 'latin', -U => 'alice');

$latin->query("$SET_UP; SELECT namecheck_apply('$policy')");
is($latin->query(q{SELECT namecheck_policy(); SELECT reason FROM username_check('café')}),
	"$policy\nreserved", 'and so it is in another encoding');
like($latin->error(q{SELECT namecheck_apply('{"réserved": []}')}), phrase('Perhaps you meant "reserved"'), 'which has hints too');

$restored->query(
	q{CREATE TABLE members (id int PRIMARY KEY, username text UNIQUE); INSERT INTO members VALUES (1, 'maria');
	  SELECT namecheck_watch('members', 'username', 'members');
	  CREATE INDEX ON members (username_lookalike_key(username));
	  SELECT * FROM namecheck_apply('{"preset": "handle", "languages": ["en", "fa"], "reserved": ["acme*"],
									  "lookalikes": true, "cooldown": "30 days", "moderators": ["support"]}', 'members')});
is($restored->messages, '', 'a whole set-up gives no warning');
is( $restored->query(
		q{SELECT string_agg(reason, ' ') FROM unnest('{سارا, p0stmaster, acme.inc, rnaria}'::text[]) name, username_check(name, 'members')}),
	'available reserved reserved too_similar',
	'and all of it is in force');

# What release 1.1 set up
my $old = session($node, 'old');

$old->query(slurp_file('test/data/dump-1.1.sql'));
$old->quit;
$old = session($node, 'old');
is( $old->query(q{SELECT namecheck_policy() - 'version'}),
	'{"blocked": ["toad"], "pattern": "\\\\D.*", "cooldown": "1 day", "reserved": ["admin", "sys*"], "exclusive": true, "lookalikes": true}',
	'a policy from release 1.1 has a document');
is($old->query(q{SELECT count(*) FROM unnest('{default, game, shared}'::text[]) ns, namecheck_apply(namecheck_policy(ns), ns)}),
	0, 'which applies as no change');

$latin->query(q{SET client_min_messages = error; DROP EXTENSION namecheck CASCADE; CREATE EXTENSION namecheck VERSION '1.1';
				SELECT namecheck_watch('users', 'name'), namecheck_reserve('{root}')});
is($latin->outcome(q{SELECT namecheck_set_option('preset', 'handle')}), 22023, 'the 1.1 catalog cannot get a preset');
is($latin->query('ALTER EXTENSION namecheck UPDATE; SELECT namecheck_policy()'),
	'{"version": 1, "reserved": ["root"]}', 'and has its document after the update');

$_->quit for $first, $second, $restored, $latin, $old;
done_testing();
