# Several databases at once, and commands that need one to themselves.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node(
	'databases', q{
	namecheck.memory = 1MB
	namecheck.debug_range_lock = 1});
my $server = observer($node);
my $dba = session($node);
my $watched = users(2000) . q{SELECT namecheck_watch('users', 'name');};
my %unbuilt = (state => 'building', detail => phrase('no filter yet'));

$dba->query('CREATE DATABASE origin');
$node->safe_psql('origin', "CREATE EXTENSION namecheck; $watched");

# Run a command while a worker is halfway through the database's filter.
sub during_build
{
	my ($database, $command) = @_;
	my $holder = session($node, $database);

	$holder->hold_builds;
	$holder->ask_for_worker;
	$holder->wait_for_progress;

	# The command gives other processes five seconds to leave.  The worker
	# cannot finish while the holder is there, so it must give way.
	$dba->start($command);
	$server->wait_for_no('worker');
	$holder->quit;
	is($dba->finish, '', "$command, during a build");
	return;
}

during_build('origin', 'CREATE DATABASE clone1 TEMPLATE origin');
during_build('clone1', 'ALTER DATABASE clone1 RENAME TO doomed');
during_build('doomed', 'DROP DATABASE doomed');

# Clones share their OIDs, and even their fingerprints.  There are more of them
# than there can be workers.
my @databases = ('origin', map { "clone$_" } 1 .. 4);
$node->safe_psql('origin', 'SELECT namecheck_rebuild()');
$dba->query("CREATE DATABASE $_ TEMPLATE origin") for @databases[ 1 .. 4 ];

my %observers = map { $_ => observer($node, database => $_) } @databases;
for my $database (@databases)
{
	my $observer = $observers{$database};

	$observer->begin;
	$observer->query("INSERT INTO users VALUES (0, 'only in $database')");
	$observer->expect($database, $database eq 'origin' ? () : %unbuilt);
	$observer->query('VACUUM FULL users') if $database eq 'origin';
	$observer->hold_builds;
}

my @asked = map { $observers{$_}->ask_for_worker } @databases;
$observers{$_}->wait_for_progress for @databases[ 0 .. 3 ];
is($server->query('SELECT count(*) FROM (' . $server->processes('worker') . ') AS workers'),
	4, 'four databases are built at once');
like($asked[4], phrase('No background worker is free'), 'and the fifth is told to wait');
$_->release_builds for values %observers;
$server->wait_for_no('worker');
$observers{clone4}->recover('the fifth');

for my $database (@databases)
{
	my $observer = $observers{$database};

	$observer->query("INSERT INTO users VALUES (0, 'later in $database')");
	$observer->expect("$database, built");
}
for my $database (@databases)
{
	is( $observers{$database}->query(
			qq{SELECT string_agg(name, ',' ORDER BY name)
			   FROM unnest(string_to_array('@databases', ' ')) AS db,
				   unnest(ARRAY['only in ' || db, 'later in ' || db]) AS name
			   WHERE username_maybe_taken(name)}),
		"later in $database,only in $database",
		"$database has only its own names");
}

my $observer = delete $observers{origin};
$_->quit for values %observers;
$dba->query("DROP DATABASE $_") for keys %observers;
$observer->expect('after the clones are dropped');

# The checking sessions have the library's caches of the old extension.
$observer->commit;
$observer->query('VACUUM FULL users');
$observer->hold_builds;
$observer->ask_for_worker;
$observer->wait_for_progress;
$observer->query(q{DROP EXTENSION namecheck CASCADE; INSERT INTO users VALUES (0, 'unwatched')});
$observer->wait_for_no('worker');
$observer->release_builds;
is($observer->query(q{SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass}),
	0, 'DROP EXTENSION ends a build, and takes the triggers');

$observer->query(q{CREATE EXTENSION namecheck; SELECT namecheck_watch('users', 'name')});
$observer->begin;
$observer->expect('a new extension', %unbuilt);
$observer->recover('a new extension');
$observer->query(
	q{ALTER SCHEMA public RENAME TO ext; INSERT INTO ext.users VALUES (0, 'moved'); ALTER SCHEMA ext RENAME TO public});
$observer->expect('a write while the schema had another name');
$observer->commit;

my $builder = session($node, 'origin');
$observer->hold_builds;
$builder->start('SELECT namecheck_rebuild()');
$observer->wait_until_blocked($builder);
$observer->query('DROP EXTENSION namecheck CASCADE');
$observer->release_builds;
is($builder->finish, 0, 'DROP EXTENSION leaves namecheck_rebuild() nothing to do');

$observer->query(q{CREATE EXTENSION namecheck; SELECT namecheck_watch('users', 'name')});
$observer->hold_builds;
$observer->ask_for_worker;
$observer->wait_for_progress;
$builder->quit;
is($dba->query('DROP DATABASE origin WITH (FORCE)'), '', 'a forced drop, during a build');
$observer->quit;

# The owner is no superuser, and may not signal a superuser's processes.
$dba->query(
	'CREATE ROLE landlord LOGIN CREATEDB; CREATE DATABASE rented OWNER landlord;
	 GRANT SET ON PARAMETER namecheck.auto_rebuild TO landlord');
my $landlord = session($node, 'rented', -U => 'landlord');
$landlord->hold_builds;
$landlord->query("CREATE EXTENSION namecheck; SET namecheck.auto_rebuild = on; $watched");
$landlord->wait_for_progress;
is($node->psql('postgres', 'SET ROLE landlord; DROP DATABASE rented WITH (FORCE)'),
	0, 'an owner can force a drop during a build');
$landlord->quit;

$server->shared_memory_is_empty('the dropped databases have left nothing behind');
unlike(slurp_file($node->logfile), qr/ERROR:/x, 'nothing raised an error');

$_->quit for $server, $dba;
done_testing();
