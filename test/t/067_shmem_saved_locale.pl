# A saved filter is not trusted once its locale maps case differently, although
# no version has changed.

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session);

plan skip_all => 'needs localedef and its sources' if !-e '/usr/share/i18n/locales/POSIX';

my $folder = PostgreSQL::Test::Utils::tempdir();
local $ENV{LOCPATH} = $folder;

# Compiles a locale that pairs ASCII's letters, and these, each as [UPPER, LOWER].
sub define_locale
{
	my (@pairs) = @_;

	unshift @pairs, map { [ $_, $_ + 32 ] } 65 .. 90;
	my $upper = join ';', map { sprintf '<U%08X>', $_->[0] } @pairs;
	my $lower = join ';', map { sprintf '<U%08X>', $_->[1] } @pairs;
	my $tolower = join ';', map { sprintf '(<U%08X>,<U%08X>)', @$_ } @pairs;
	my $toupper = join ';', map { sprintf '(<U%08X>,<U%08X>)', reverse @$_ } @pairs;

	unlink "$folder/source";
	append_to_file("$folder/source",
		"LC_CTYPE\nupper $upper\nlower $lower\ntolower $tolower\ntoupper $toupper\nEND LC_CTYPE\n");

	# It complains of the categories that are left out.
	run_log([ 'localedef', '-c', '-f', 'UTF-8', '-i', "$folder/source", "$folder/xx_XX.UTF-8" ]);
	croak 'localedef failed' if !-e "$folder/xx_XX.UTF-8/LC_CTYPE";
	return;
}

my @pairs;
define_locale();
my $node = start_quiet_node('locale', '', extra => [ '--encoding=UTF8', '--locale=C' ]);
$node->safe_psql('postgres', q{CREATE DATABASE local TEMPLATE template0 LC_CTYPE 'xx_XX.UTF-8'});
my $dba = session($node, 'local');

# Each is a column's type and its key.
my %keys = (
	lowered => [ 'text', 'lower(username)' ],
	uppered => [ 'text', 'upper(username)' ],
	collated => [ 'text COLLATE own', 'lower(username)' ],
	caseless => [ 'citext', 'username' ],
	bare => [ 'text', 'username' ]);

$dba->query(
	q{CREATE EXTENSION namecheck; CREATE EXTENSION citext;
	  CREATE COLLATION own (lc_collate = 'C', lc_ctype = 'xx_XX.UTF-8')});
$dba->query(
	qq{CREATE TABLE $_ (username $keys{$_}[0]); CREATE UNIQUE INDEX ON $_ ($keys{$_}[1]);
	   INSERT INTO $_ SELECT 'n' || code || chr(code) FROM unnest('{201,233,66560,66600}'::int[]) AS code;
	   SELECT namecheck_watch('$_', 'username', '$_'), namecheck_rebuild('$_')}) for sort keys %keys;

sub ready_after_restart
{
	$dba->quit;
	$node->stop;
	define_locale(@pairs);
	$node->start;
	$dba = session($node, 'local');
	return $dba->status(q{string_agg(namespace, ' ' ORDER BY namespace) FILTER (WHERE state = 'ready')});
}

is(ready_after_restart(), join(' ', sort keys %keys), 'under the same locale all filters are kept');
for ([ 'a Latin letter', 201, 233 ], [ 'a letter beyond 16 bits', 66_560, 66_600 ])
{
	my ($label, @pair) = @$_;

	push @pairs, \@pair;
	is(ready_after_restart(), 'bare', "$label gains a case: only the key that maps none is kept");
	for my $table (sort keys %keys)
	{
		$dba->query("REINDEX TABLE $table");
		is($dba->count_free("SELECT username::text COLLATE \"default\" FROM $table", $table), 0, "$label: $table loses no name");
		$dba->query("SELECT namecheck_rebuild('$table')");
		$dba->is_sound($table, "$label: $table is rebuilt");
	}
}

# The locale is removed altogether.  The migrations that repair this must work.
$dba->query(q{UPDATE pg_collation SET collctype = 'yy_YY.UTF-8' WHERE collname = 'own'});
$dba->quit;
$dba = session($node, 'local');
is($dba->outcome("BEGIN; $_; ROLLBACK"), '', "without the locale: $_")
  for 'ALTER TABLE collated ADD note text', 'DROP INDEX collated_lower_idx', 'ALTER TABLE collated RENAME username TO handle';
is($dba->outcome(q{SELECT username_available('nobody', 'collated')}), 22023, 'a check fails as an INSERT would');
$dba->query(q{ALTER TABLE collated ALTER username TYPE text COLLATE "default"; SELECT namecheck_rebuild('collated')});
$dba->is_sound('collated', 'under another collation the filter is back');

$dba->quit;
done_testing();
