# A table's owner, who is no superuser, dumps and restores its holds.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept);

my $node = start_quiet_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $contents = q{SELECT string_agg(line, E'\n' ORDER BY line) FROM (
	SELECT u::text FROM users u UNION ALL SELECT o::text FROM orgs o UNION ALL
	SELECT (to_jsonb(h) - 'layout')::text FROM namecheck_data.holds() h
) AS lines (line)};

$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN; CREATE DATABASE origin OWNER alice');

# An enum's values get other OIDs in a restore.
my $alice = session($node, 'origin', qw(-U alice));
$alice->query(
	'CREATE EXTENSION namecheck;' . kept_names() . q{
	CREATE TYPE realm AS ENUM ('red', 'blue');
	CREATE TABLE players (realm realm, name text, PRIMARY KEY (realm, name));
	SELECT namecheck_watch('players', 'name', 'game'), namecheck_set_option('cooldown', '1 day', 'game');
	INSERT INTO players VALUES ('red', 'old'); UPDATE players SET name = 'new'});
my $original = $alice->query($contents);
$alice->quit;

$node->command_ok([ qw(pg_dump -U alice --no-sync -f), "$folder/plain", 'origin' ], 'a plain dump');
$node->command_ok([ qw(pg_dump -U alice --no-sync -Fd -f), "$folder/archive", 'origin' ], 'an archive');

# This list has the triggers before the partitions' rows and before the holds.
my @entries = grep { !/^;/x } split /\n/x, (run_command([ qw(pg_restore -l), "$folder/archive" ]))[0];
my $is_late = qr/ TABLE[ ]DATA[ ]public[ ](?:orgs_|namecheck_hold) | (?:CONSTRAINT|INDEX|ATTACH)[ ]public[ ]orgs_\d_ | CONSTRAINT[ ]public[ ]orgs /x;
append_to_file("$folder/list", join "\n", grep({ !/$is_late/x } @entries), grep({ /$is_late/x } @entries), '');

for (
	[ plain => qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$folder/plain" ],
	[ parallel => qw(pg_restore -j4), "$folder/archive" ],
	[ reordered => qw(pg_restore -L), "$folder/list", "$folder/archive" ])
{
	my ($database, $program, @arguments) = @{$_};

	$node->safe_psql('postgres', "CREATE DATABASE $database OWNER alice");
	$node->command_checks_all([ $program, qw(-U alice -d), $database, @arguments ],
		0, [], [qr/\A\z/x], "$database restore");

	$alice = session($node, $database, qw(-U alice));
	is($alice->query($contents), $original, "$database: every row and hold");
	$alice->query('SELECT namecheck_rebuild()');
	are_kept($alice, "after a $database restore");
	is( $alice->query(
			q{SELECT (username_check('old', 'game', '{"realm": "red"}')).reason,
					 (username_check('old', 'game', '{"realm": "red"}', 'new')).reason,
					 (username_check('old', 'game', '{"realm": "blue"}')).reason}),
		'held|available|available',
		"$database: a cool-down keeps its scope and its row");
	is($alice->query(q{DELETE FROM orgs WHERE name = 'acme'; SELECT reason FROM username_check('acme')}),
		'held', "$database: new cool-downs start");
	$alice->quit;
}

$node->stop;
done_testing();
