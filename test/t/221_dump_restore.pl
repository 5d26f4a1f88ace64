# pg_dump, pg_restore and pg_upgrade.  The extension has a schema of its own,
# off search_path, and the database's owner is no superuser.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $names = q{SELECT upper(name) FROM users UNION ALL SELECT name FROM teams
			  UNION ALL VALUES ('admin'), ('staff.ann')};
my %unbuilt = (names => $names, state => 'building', detail => phrase('no filter yet'));

sub observe
{
	my ($database) = @_;

	return observer($node, database => $database, schema => 'ext');
}

sub run_ok
{
	my @command = @_;

	return $node->command_checks_all(\@command, 0, [], [qr/\A\z/x], "@command" =~ s{\Q$folder\E/}{}rx);
}

sub create_database
{
	my ($database) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database OWNER alice");
	return $database;
}

# The rules and reservations came along, and the triggers work.
sub is_whole
{
	my ($observer, $label) = @_;

	$observer->query(
		q{INSERT INTO users VALUES (0, 'newcomer'); INSERT INTO teams VALUES ('newteam');
		  SELECT ext.namecheck_reserve('{latecomer}')});
	$observer->expect("$label, then writes", names => "$names UNION VALUES ('latecomer')");
	is( $observer->query(
			q{SELECT table_name, key, target_fpr FROM ext.namecheck_status WHERE namespace = 'default' ORDER BY 2;
			  SELECT reason FROM unnest(ARRAY['a!b', 'admin', 'user1', U&'n\043Ebody']) AS name,
				  ext.username_check(name)}),
		"users|lower(name)|0.001\nteams|name|0.01\nbad_character\nreserved\nreserved\navailable",
		"$label keeps the settings");
	$observer->quit;
	return;
}

# Some names are older than the rules and reservations that they break.
$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN');
$node->safe_psql(
	create_database('origin'), users() . q{
	CREATE SCHEMA ext;
	CREATE EXTENSION namecheck SCHEMA ext;
	CREATE UNIQUE INDEX ON users (lower(name));
	INSERT INTO users VALUES (0, 'x!');
	CREATE TABLE teams (name text UNIQUE) PARTITION BY HASH (name);
	CREATE TABLE teams0 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE teams1 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO teams SELECT 'team' || i FROM generate_series(1, 50) AS i;
	SELECT ext.namecheck_watch('users', 'name', false_positive_rate => 0.001);
	SELECT ext.namecheck_watch('teams', 'name', index_name => 'teams_name_key');
	SELECT ext.namecheck_set_option('languages', 'ru, el'), ext.namecheck_set_option('mixed_scripts', 'on');
	SELECT ext.namecheck_set_rules(), ext.namecheck_reserve('{admin,user1,staff.*}')},
	extra_params => [qw(-U alice)]);

run_ok(qw(pg_dump -U alice -f), "$folder/plain", 'origin');
run_ok(qw(pg_dump -U alice -Fd -j2 -f), "$folder/archive", 'origin');

my %restores = (
	plain => [ qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$folder/plain" ],
	parallel => [ qw(pg_restore -j2), "$folder/archive" ],
	owner => [ qw(pg_restore -U alice --single-transaction), "$folder/archive" ]);

for my $kind (sort keys %restores)
{
	my ($program, @arguments) = @{ $restores{$kind} };

	run_ok($program, '-d', create_database($kind), @arguments);
	my $observer = observe($kind);

	$observer->begin;
	$observer->expect("$kind restore", %unbuilt);
	$observer->recover("$kind restore", names => $names);
	is_whole($observer, "$kind restore");
}

# Restore the schema, and return sessions that trust its empty filters.
sub restore_schema
{
	my ($database) = @_;

	run_ok(qw(pg_restore --schema-only -d), create_database($database), "$folder/archive");
	my $observer = observe($database);

	$observer->query(q{SELECT ext.namecheck_reserve('{early}'); SELECT ext.namecheck_rebuild()});
	$observer->begin;
	$observer->recover('schema only', names => q{VALUES ('early')});
	return $observer;
}

{
	my $observer = restore_schema('with_triggers');
	local $ENV{PGOPTIONS} = '-c namecheck.enforce=off';

	run_ok(qw(pg_restore --data-only -d with_triggers), "$folder/archive");
	$observer->expect('data only', names => $names);
	is_whole($observer, 'data only');
}

my $observer = restore_schema('without_triggers');
run_ok(qw(pg_restore --data-only --disable-triggers -d without_triggers), "$folder/archive");
$observer->expect(
	'disabled triggers',
	names => $names,
	state => 'unavailable',
	detail => phrase('ENABLE ALWAYS', 'Run: SELECT ext.namecheck_watch('));
$observer->query($_) for $observer->status('detail') =~ /Run:[ ](.+)/xg;
$observer->recover('disabled triggers', names => $names);
is($observer->status('state', 'namecheck_reservation'), 'ready', "the reservations' filter is unharmed");
is_whole($observer, 'disabled triggers');

# This drops the extension and its functions under the sessions that use them.
$observer = observe('plain');
$observer->begin;
$observer->expect('before a clean restore', names => $names);

# With or without us, --clean fails on a partition's constraint.
$observer->query('DROP TABLE teams');
run_ok(qw(pg_restore --clean --if-exists -d plain), "$folder/archive");
$observer->commit;
$observer->begin;
$observer->expect('clean restore', %unbuilt);
$observer->recover('clean restore', names => $names);
is_whole($observer, 'clean restore');

# Each database adds to pg_upgrade's time.
$node->safe_psql('postgres', join ';', map { "DROP DATABASE $_" } keys %restores,
	qw(with_triggers without_triggers));
$node->stop;

my $old = $node;
my $programs = $old->config_data('--bindir');

$node = PostgreSQL::Test::Cluster->new('upgraded');
$node->init;
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'namecheck'});
chdir $folder or BAIL_OUT("could not enter $folder: $!");
command_ok(
	[
		'pg_upgrade', '--no-sync', '--link',
		-d => $old->data_dir, -D => $node->data_dir,
		-b => $programs, -B => $programs,
		-s => $node->host, -p => $old->port, -P => $node->port
	],
	'pg_upgrade');
chdir '/' or BAIL_OUT("could not leave $folder: $!");
$node->append_conf('postgresql.conf', 'namecheck.auto_rebuild = off');
$node->start;

$observer = observe('origin');
$observer->begin;
$observer->expect('upgrade', %unbuilt);
$observer->recover('upgrade', names => $names);
is_whole($observer, 'upgrade');

done_testing();
