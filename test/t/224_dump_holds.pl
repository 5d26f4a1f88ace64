# A table's owner, who is no superuser, dumps and restores its holds.  A parallel
# restore can create a partitioned table's triggers before its rows and its
# indexes.  No row is refused, and every name is still kept.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept stored_holds);

my $node = start_quiet_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $contents = q{SELECT string_agg(line, E'\n' ORDER BY line) FROM (
	SELECT u::text FROM users u UNION ALL SELECT o::text FROM orgs o UNION ALL } . stored_holds() . ') AS lines (line)';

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

my $lists = 0;

# Returns the arguments that restore an archive, with the entries that match a
# pattern last.
sub with_late
{
	my ($archive, $late) = @_;
	my @entries = grep { !/^;/x } split /\n/x, (run_command([ qw(pg_restore -l), $archive ]))[0];
	my $list = "$folder/list" . ++$lists;

	append_to_file($list, join "\n", grep({ !/$late/x } @entries), grep({ /$late/x } @entries), '');
	return (-L => $list, $archive);
}

# These come after the triggers: the partitions' rows and indexes, and the holds.
my $is_late = qr/ TABLE[ ]DATA[ ]public[ ](?:orgs_|namecheck_hold) | (?:CONSTRAINT|INDEX|ATTACH)[ ]public[ ]orgs_\d_ | CONSTRAINT[ ]public[ ]orgs /x;

for (
	[ plain => qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$folder/plain" ],
	[ parallel => qw(pg_restore -j4), "$folder/archive" ],
	[ reordered => 'pg_restore', with_late("$folder/archive", $is_late) ])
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

# A superuser's restore, checked before any filter is built.
my $names = q{SELECT string_agg(name, ' ' ORDER BY name) FROM (SELECT name FROM users UNION ALL TABLE orgs) AS names};
my $dump = "$folder/dump";
my $copies = 0;

$node->safe_psql('postgres', kept_names());
$node->command_ok([ qw(pg_dump --no-sync -Fd -f), $dump, 'postgres' ], 'a dump');

for (
	[ 'four jobs', '-j4', $dump ],
	[ 'the partitions last', with_late($dump, qr/(?:TABLE[ ]DATA|CONSTRAINT|INDEX|INDEX[ ]ATTACH)[ ]public[ ]orgs_[01]/x) ],
	[ 'the holds last', with_late($dump, qr/TABLE[ ]DATA[ ]public[ ]namecheck_hold/x) ])
{
	my ($label, @arguments) = @{$_};
	my $database = 'copy' . ++$copies;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->command_checks_all([ qw(pg_restore -d), $database, @arguments ], 0, [], [qr/\A\z/x], $label);

	my $copy = session($node, $database);
	is($copy->query($names), $node->safe_psql('postgres', $names), "$label: every row");
	are_kept($copy, "after a restore with $label", filters => 0);
	$copy->quit;
}

$node->stop;
done_testing();
