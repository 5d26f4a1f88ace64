# A migration that is tried out and rolled back can leave a generation of an
# index that no other session has heard of.  Their updates must discard it, even
# those that they pass over, or it is trusted when the migration is run for good.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('other_index');
my ($dba, $app) = map { session($node) } 1 .. 2;

my $MIGRATION = 'DROP INDEX by_name; CREATE UNIQUE INDEX by_name ON users (name) WHERE active';

for my $counting (qw(false true))
{
	# After ANALYZE, a new index has no statistics to announce to other sessions.
	$dba->query(<<~"EOT");
		CREATE TABLE users (name text, active bool, seen int DEFAULT 0) WITH (autovacuum_enabled = off);
		CREATE UNIQUE INDEX by_name ON users (name);
		INSERT INTO users VALUES ('awake', true), ('dormant', false);
		SELECT namecheck_watch('users', 'name', counting => $counting), namecheck_rebuild();
		ANALYZE users
		EOT
	$app->query(q{BEGIN; UPDATE users SET seen = 1 WHERE name = 'awake'; COMMIT});

	$dba->query("BEGIN; $MIGRATION; SELECT namecheck_rebuild(); ROLLBACK");
	$app->query(q{UPDATE users SET active = true WHERE name = 'dormant'});
	$dba->query($MIGRATION);
	is($dba->query(q{SELECT username_maybe_taken('dormant'), username_available('dormant')}),
		't|f', "counting $counting: a row that has joined the index since the trial");

	$dba->query('SELECT namecheck_rebuild()');
	$dba->expect("counting $counting: after a rebuild");
	$dba->query('DROP TABLE users');
}

done_testing;
