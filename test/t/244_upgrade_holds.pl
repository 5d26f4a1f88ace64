# Holds and the options through migrations: from the catalog of 1.0, across
# renames and rewrites, and until the watch ends.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept reasons);

my $node = start_quiet_node('migrations');

$node->safe_psql('postgres', q{DROP EXTENSION namecheck; CREATE EXTENSION namecheck VERSION '1.0'});

my ($dba, $app) = map { session($node) } 1 .. 2;

$dba->query(
	q{CREATE TABLE early (name text UNIQUE); INSERT INTO early VALUES ('ann');
	  SELECT namecheck_watch('early', 'name', 'early'), namecheck_rebuild('early')});
is( $app->query(
		q{SET namecheck.holder = 'h'; UPDATE early SET name = 'anna'; RESET namecheck.holder;
		  SELECT username_available('ann', 'early'), usernames_maybe_taken('{anna, nobody}', 'early')}) . $app->messages,
	't|{t,f}', 'under the catalog of 1.0 a holder changes nothing');
is($app->outcome(q{SELECT username_hold('bob', 'b')}), '42883', 'and there are no holds');

$dba->query(q{ALTER EXTENSION namecheck UPDATE; SELECT username_hold('bob', 'b', namespace => 'early')});
is($app->outcome(q{INSERT INTO early VALUES ('bob')}), '23514', 'after the update an open session obeys a hold');

$dba->query(kept_names());
for (
	'SELECT',
	q{SELECT namecheck_watch('users', 'name', counting => true)},
	'ALTER TABLE users ALTER id TYPE bigint, ALTER name TYPE varchar(40)',
	'ALTER TABLE users RENAME id TO number; ALTER TABLE orgs RENAME TO teams',
	'VACUUM FULL namecheck_data.namecheck_hold')
{
	$dba->query("$_; SELECT namecheck_rebuild()");
	are_kept($app, "after $_");
}

$dba->query('ALTER TABLE users RENAME name TO handle; SELECT namecheck_rebuild()');
are_kept($app, 'after the column is renamed', column => 'handle');
is( $dba->query(
		q{SELECT column_name, state, count(*) FROM namecheck_status WHERE table_name = 'users'::regclass GROUP BY 1, 2}),
	'handle|ready|2', 'both of its sources follow');

$dba->query(q{SELECT namecheck_unwatch('users', 'handle')});
is($dba->query(q{SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass}), 0, 'unwatching drops every trigger');
is($app->query(q{BEGIN; INSERT INTO users VALUES (0, 'held'), (9, 'acme'); DELETE FROM users; ROLLBACK}) . $app->messages,
	'', 'and the table is written freely');
is(reasons($app, qw(held former other)), 'held held available', 'the other table keeps the holds');

$dba->query(q{SELECT namecheck_watch('users', 'handle'), namecheck_rebuild()});
is(reasons($app, qw(held former other 0ther)), 'held held taken too_similar', 'watching again brings the options back');

$app->query('ALTER TABLE users DROP handle; INSERT INTO users VALUES (0); DELETE FROM users');
is($app->messages, '', 'without the column, writes go on');

$dba->query('DROP EXTENSION namecheck CASCADE');
is($app->query(q{INSERT INTO teams VALUES ('held') RETURNING name}), 'held', 'nothing outlasts the extension');

$_->quit for $dba, $app;
$node->stop;
done_testing();
