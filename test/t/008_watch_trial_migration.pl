# A migration that is tried out and rolled back can leave a generation that no
# other session has heard of.  When the migration is run for good, that must not
# be trusted if the rows have changed, or get other values this time.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('trial', 'max_prepared_transactions = 1');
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

# The trial's default leaves every row out of the index, or puts it in another scope.
for (
	[ 'ROLLBACK', 'BEGIN', 'ROLLBACK' ],
	[ 'a savepoint', 'BEGIN; SAVEPOINT s', 'ROLLBACK TO s; COMMIT' ],
	[ 'an outer savepoint', 'BEGIN; SAVEPOINT s; SAVEPOINT t', 'RELEASE t; ROLLBACK TO s; COMMIT' ],
	[ 'ROLLBACK PREPARED', 'BEGIN', q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'} ])
{
	my ($label, $begin, $end) = @{$_};

	for ([ '(name) WHERE site = 1', '{}' ], [ '(name, site)', '{"site": 1}' ])
	{
		my ($key, $scope) = @{$_};
		my $change = "DROP INDEX by_name; CREATE UNIQUE INDEX by_name ON users $key; ALTER TABLE users ALTER site DROP DEFAULT";
		my $ask = "SELECT username_maybe_taken(name, 'default', '$scope') FROM unnest('{ann, nobody}'::text[]) AS name";

		$dba->query(<<~"EOT");
			CREATE TABLE users (name text);
			CREATE UNIQUE INDEX by_name ON users (name);
			INSERT INTO users VALUES ('ann');
			SELECT namecheck_watch('users', 'name');
			$begin; ALTER TABLE users ADD site int DEFAULT 2; $change; SELECT namecheck_rebuild(); $end;
			ALTER TABLE users ADD site int DEFAULT 1; $change
			EOT
		is($app->query($ask), "t\nt", "$label, $key: a new column's filter goes with it");

		$dba->query(
			'BEGIN; ALTER TABLE users ALTER site SET NOT NULL; SELECT namecheck_rebuild(); SAVEPOINT s; ROLLBACK TO s; COMMIT');
		is($app->query($ask), "t\nf", 'one that is committed stays');
		$dba->query('DROP TABLE users');
	}
}

done_testing;
