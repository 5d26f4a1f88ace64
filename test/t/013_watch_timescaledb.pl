# TimescaleDB keeps a hypertable's rows in chunks, which its own index does not cover.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my ($shared) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'TimescaleDB is not installed for this server' unless -e "$shared/extension/timescaledb.control";

my $node = start_node(
	'timescaledb', conf => q{
	shared_preload_libraries = 'timescaledb, namecheck'
	timescaledb.telemetry_level = off
	timescaledb.max_background_workers = 0
	namecheck.auto_rebuild = off});
my ($dba, $app) = map { session($node) } 1 .. 2;
my $watch = q{SELECT namecheck_watch('users', 'name')};
my $scope = q{scope => '{"era": 1}'};
my $check = "SELECT usernames_maybe_taken('{taken,free}', $scope), username_available('taken', $scope)";

sub create_users
{
	$dba->query(
		q{DROP TABLE IF EXISTS users; CREATE TABLE users (era int NOT NULL, name text, UNIQUE (era, name));
		  INSERT INTO users VALUES (1, 'taken')});
	return;
}

create_users();
is($app->query("$watch, namecheck_rebuild(); $check"), "|1\n{t,f}|f", 'a session checks names before TimescaleDB comes');
$node->safe_psql('postgres', 'CREATE EXTENSION timescaledb');
is($app->query($check), '{t,f}|f', 'and after, in an ordinary table');

sub gives_no_answers
{
	my ($label, $session) = @_;

	return is_deeply(
		[
			map { $session->outcome("SELECT $_") } "usernames_maybe_taken('{taken,newcomer,free}', $scope)",
			"username_maybe_taken('newcomer', $scope)", "username_available('newcomer', $scope)",
			"username_check('taken', $scope)", "username_suggest('taken', $scope)",
			q{DISTINCT state FROM namecheck_status WHERE namespace = 'default'}
		],
		[ '{t,t,t}', 't', ('0A000') x 3, 'unavailable' ],
		$label);
}

my $convert = q{SELECT FROM create_hypertable('users', 'era', chunk_time_interval => 10, %s)};
my %kinds = (
	'a hypertable with rows' => sprintf($convert, 'migrate_data => true'),
	'a hypertable made empty' => 'TRUNCATE users; ' . sprintf($convert, 'create_default_indexes => false'),
	'a hypertable with two dimensions' =>
	  sprintf($convert, q{partitioning_column => 'name', number_partitions => 2, migrate_data => true}));

for my $kind (sort keys %kinds)
{
	create_users();
	$dba->query("$kinds{$kind}; INSERT INTO users VALUES (1, 'newcomer')");
	is($dba->outcome($watch), 42809, "$kind cannot be watched");
	is($dba->outcome(q{SELECT namecheck_watch(chunk, 'name', 'chunk') FROM show_chunks('users') AS chunk LIMIT 1}),
		42809, 'nor can its chunk');

	create_users();
	$dba->query("$watch, namecheck_rebuild()");
	is($app->query($check), '{t,f}|f', "a table that is not yet $kind can");
	is($dba->outcome($kinds{$kind}), '', 'it becomes one');
	is($app->outcome("SELECT username_maybe_taken('free', $scope)"), 't', 'which an open session notices at once');
	is($dba->outcome(q{INSERT INTO users VALUES (1, 'newcomer'), (100, 'later')}), '', 'it takes writes');

	$dba->outcome('SELECT namecheck_rebuild()');
	gives_no_answers("$kind gives an open session no answers", $app);
	my $newcomer = session($node);
	gives_no_answers('nor a new one', $newcomer);
	$newcomer->quit;
}

create_users();
$dba->query("$kinds{'a hypertable with rows'}; ALTER TABLE users RENAME TO renamed");
is($dba->outcome(q{SELECT namecheck_watch('renamed', 'name')}), 42809, 'a new name does not hide a hypertable');

$_->quit for $dba, $app;
done_testing();
