# Reservations as release 1.0 stored them, and the words through a dump.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('lists', init => [ extra => [ '--encoding=UTF8', '--locale=C' ] ]);

$node->safe_psql(
	'postgres', q{CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN;
				  CREATE DATABASE old OWNER alice; CREATE DATABASE restored OWNER alice});

my $alice = session($node, 'old', -U => 'alice');

# NAMES is an array's contents, with Unicode escapes.
sub reasons
{
	my ($session, $names) = @_;

	return $session->query("SELECT string_agg(reason, ' ') FROM unnest(U&'{$names}'::text[]) name, username_check(name)");
}

# In this locale, 1.0 lowers nothing but ASCII.
$alice->query(
	q{CREATE EXTENSION namecheck VERSION '1.0';
	  CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name');
	  INSERT INTO namecheck_reservation (namespace, name)
	  SELECT 'default', unnest(U&'{stra\00DFe, \00DCber, \00D6l*, fu\00DF}'::text[])});
is(reasons($alice, 'Stra\00DFe, \00DCBER, \00F6lberg, free'), 'reserved reserved reserved available',
	'under the 1.0 catalog they match what they did');
$alice->query(q{SELECT namecheck_unreserve(U&'{Fu\00DF}'), namecheck_reserve(U&'{Ma\00DF}')});
is(reasons($alice, 'fu\00DF, MASS'), 'available reserved', 'they can be removed, and new ones are folded in full');

$alice->query('ALTER EXTENSION namecheck UPDATE');
is(reasons($alice, 'STRASSE, \00FCber, free'), 'reserved reserved available', 'after the update they match in any case');
is($alice->query(q{SELECT count(*) FROM namecheck_data.reservations() WHERE name = U&'stra\00DFe'}), 1, 'with no row rewritten');

$alice->query(q{SELECT namecheck_block('{toad}'), namecheck_block('{newt}', match => 'anywhere'), namecheck_allow('{newton}')});
my $bob = session($node, 'old', -U => 'bob');

like($bob->error($_), qr/42501/x, "a stranger cannot $_")
  for q{SELECT namecheck_block('{bob}')}, q{SELECT namecheck_allow('{toad}')}, q{SELECT namecheck_unblock('{toad}')},
  q{INSERT INTO namecheck_word VALUES ('default', 'toads', 'allowed')}, 'DELETE FROM namecheck_word';

my $dump = $node->basedir . '/dump';

$alice->query(q{SET client_min_messages = error; SELECT namecheck_unblock('{toad}');
				INSERT INTO users VALUES ('old_toad'); SELECT namecheck_block('{toad}')});
$node->command_ok([ 'pg_dump', '-U', 'alice', '-Fc', '-f', $dump, 'old' ], 'the owner dumps');
$node->command_ok([ 'pg_restore', '-U', 'alice', '--exit-on-error', '-d', 'restored', $dump ], 'and restores');

my $restored = session($node, 'restored', -U => 'alice');

is(reasons($restored, 'STRASSE, \00FCber, t0ad, newts, newton'), 'reserved reserved blocked blocked available',
	'the lists are back');
is($restored->query('TABLE users'), 'old_toad', 'and so is a name that is older than they are');

$_->quit for $alice, $bob, $restored;
$node->stop;
done_testing();
