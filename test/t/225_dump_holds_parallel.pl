# A parallel restore can create a partitioned table's triggers before its rows
# and its indexes.  No row is refused, and every name is still kept.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept);

my $node = start_quiet_node('parallel');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $names = q{SELECT string_agg(name, ' ' ORDER BY name) FROM (SELECT name FROM users UNION ALL TABLE orgs) AS names};
my $copies = 0;

$node->safe_psql('postgres', kept_names());
$node->command_ok([ qw(pg_dump --no-sync -Fd -f), "$folder/dump", 'postgres' ], 'a dump');

my ($listing) = run_command([ qw(pg_restore -l), "$folder/dump" ]);
my @entries = grep { !/^;/x } split /\n/x, $listing;

# Returns the arguments that restore the entries which match a pattern last.
sub with_late
{
	my ($late) = @_;
	my $file = "$folder/list" . ++$copies;

	append_to_file($file, join "\n", grep({ !/$late/x } @entries), grep({ /$late/x } @entries), '');
	return (-L => $file);
}

for (
	[ 'four jobs', '-j4' ],
	[ 'the partitions last', with_late(qr/(?:TABLE[ ]DATA|CONSTRAINT|INDEX|INDEX[ ]ATTACH)[ ]public[ ]orgs_[01]/x) ],
	[ 'the holds last', with_late(qr/TABLE[ ]DATA[ ]public[ ]namecheck_hold/x) ])
{
	my ($label, @arguments) = @{$_};
	my $database = 'copy' . ++$copies;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->command_checks_all([ qw(pg_restore -d), $database, @arguments, "$folder/dump" ], 0, [], [qr/\A\z/x], $label);

	my $copy = session($node, $database);
	is($copy->query($names), $node->safe_psql('postgres', $names), "$label: every row");
	are_kept($copy, "after a restore with $label", filters => 0);
	$copy->quit;
}

$node->stop;
done_testing();
