# What an operation reads and keeps depends only on the tables that it concerns.
# Work is counted in scans and rows, and compared between a database with few
# tenants and partitions and one with many.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

# Far below the number of tenants or partitions that "many" has more.
my $SLACK = 20;

my $node = start_node('cost', conf => "namecheck.auto_rebuild = off\nautovacuum = off");
my %sizes = (few => 4, many => 103);
my (%admin, %application, %meter);

# The scans that SQL starts, plus the rows that they return, in the catalogs
# that describe sources and in the extension's tables.
sub work_of
{
	my ($database, $session, $sql) = @_;
	my @lines = split /\n/x, $session->query("BEGIN; $meter{$database}; $sql; $meter{$database}; COMMIT");

	return $lines[-1] - $lines[0];
}

# MEASURE gives the work in the database that it is passed.
sub is_flat
{
	my ($label, $measure) = @_;
	my ($few, $many) = map { $measure->($_) } qw(few many);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return cmp_ok($many, '<=', $few + $SLACK, $label);
}

sub work_of_new_session
{
	my ($database, $sql) = @_;
	my $session = session($node, $database);
	my $work = work_of($database, $session, $sql);

	$session->quit;
	return $work;
}

for my $database (sort keys %sizes)
{
	my $size = $sizes{$database};

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$admin{$database} = session($node, $database);
	$admin{$database}->query(
		qq{CREATE EXTENSION namecheck;
		CREATE TABLE parted (name varchar(40) UNIQUE) PARTITION BY HASH (name);
		DO \$\$BEGIN FOR i IN 1 .. $size LOOP
			EXECUTE format('CREATE TABLE tenant%s (name varchar(40) UNIQUE)', i);
			EXECUTE format('CREATE TABLE part%s PARTITION OF parted
							FOR VALUES WITH (MODULUS $size, REMAINDER %s)', i, i - 1);
			PERFORM namecheck_watch(('tenant' || i)::regclass, 'name', 'tenant' || i);
		END LOOP; END\$\$;
		INSERT INTO tenant1 VALUES ('ann'); INSERT INTO parted VALUES ('ann');
		SELECT namecheck_watch('parted', 'name', 'parted');
		SELECT namecheck_set_rules(ns), namecheck_reserve('{admin, staff*}', ns), namecheck_rebuild(ns)
		FROM unnest('{tenant1, parted}'::text[]) AS ns});

	my $relations = $admin{$database}->query(
		q{SELECT array_agg(oid) FROM pg_class WHERE relname ~ '^(pg_trigger|pg_depend|pg_inherits|namecheck_)'});
	$meter{$database} = "SELECT sum(pg_stat_get_xact_numscans(r) + pg_stat_get_xact_tuples_returned(r))
						 FROM unnest('$relations'::oid[]) AS r";
	$application{$database} = session($node, $database);
}

cmp_ok(work_of('many', $application{many}, 'SELECT count(tgargs) FROM pg_trigger'),
	'>', 10 * $SLACK, 'reading every watch shows as work');

# Changes elsewhere.
my %operations = (
	'a check' => q{SELECT username_available('ann', 'tenant1'), username_maybe_taken('nobody', 'tenant1')},
	'a sign-up' => q{SAVEPOINT s; INSERT INTO tenant1 VALUES ('bob'); ROLLBACK TO s},
	'a check of partitions' => q{SELECT username_available('ann', 'parted')});
my %changes = (
	'a reservation elsewhere' => q{SELECT namecheck_reserve('{kept}', 'tenant2'), namecheck_unreserve('{kept}', 'tenant2')},
	'a wildcard elsewhere' => q{SELECT namecheck_reserve('{kept*}', 'tenant2'), namecheck_unreserve('{kept*}', 'tenant2')},
	'rules elsewhere' => q{SELECT namecheck_set_rules('tenant2'), namecheck_drop_rules('tenant2')},
	'a reservation here' => q{SELECT namecheck_reserve('{kept}', ns), namecheck_unreserve('{kept}', ns)
							  FROM unnest('{tenant1, parted}'::text[]) AS ns},
	'a watch elsewhere' => q{SELECT namecheck_unwatch('tenant3', 'name', 'tenant3');
							 SELECT namecheck_watch('tenant3', 'name', 'tenant3')},
	'a TRUNCATE elsewhere' => 'TRUNCATE tenant4',
	'a temporary function' => 'CREATE OR REPLACE FUNCTION pg_temp.passing() RETURNS int RETURN 1',
	'a temporary table' => 'CREATE TEMP TABLE passing (n int) ON COMMIT DROP',
	'40 temporary tables' =>
	  join(';', 'BEGIN', map({ "CREATE TEMP TABLE passing$_ () ON COMMIT DROP" } 1 .. 40), 'COMMIT'),
	'a role' => 'CREATE ROLE passing; DROP ROLE passing',
	'a schema' => 'CREATE SCHEMA passing; DROP SCHEMA passing');

for my $change (sort keys %changes)
{
	for my $operation (sort keys %operations)
	{
		is_flat(
			"$operation after $change",
			sub {
				my ($database) = @_;

				work_of($database, $application{$database}, $operations{$operation});
				$admin{$database}->query($changes{$change});
				return work_of($database, $application{$database}, $operations{$operation});
			});
	}
}
is( $application{many}->query(
		q{SELECT username_maybe_taken(name, ns) FROM unnest('{tenant1, parted}'::text[]) AS ns,
			  unnest('{ann, admin, nobody}'::text[]) AS name ORDER BY ns, name}),
	"t\nt\nf\nt\nt\nf",
	'the filters were in use');

# A session's first call.  An earlier session may have had to prepare the way.
my %first_calls = (
	'check' => $operations{'a check'},
	'sign-up' => $operations{'a sign-up'},
	'reservation' => q{SELECT namecheck_reserve('{first}', 'tenant1')},
	'check in an unknown namespace' => q{SELECT username_maybe_taken('ann', 'unknown')});

for my $call (sort keys %first_calls)
{
	is_flat(
		"a session's first $call",
		sub {
			my ($database) = @_;

			work_of_new_session($database, $first_calls{$call});
			return work_of_new_session($database, $first_calls{$call});
		});
}

my %migrations = (
	'watching a new tenant' => q{SELECT namecheck_watch('newcomer', 'name', 'newcomer')},
	'its first rules' => q{SELECT namecheck_watch('newcomer', 'name', 'newcomer'); SELECT namecheck_set_rules('newcomer')},
	'its first check' =>
	  q{SELECT namecheck_watch('newcomer', 'name', 'newcomer'); SELECT username_available('ann', 'newcomer')},
	'unwatching it' =>
	  q{SELECT namecheck_watch('newcomer', 'name', 'newcomer'); SELECT namecheck_unwatch('newcomer', 'name', 'newcomer')});

for my $migration (sort keys %migrations)
{
	is_flat(
		$migration,
		sub {
			my ($database) = @_;

			$admin{$database}->query('DROP TABLE IF EXISTS newcomer; CREATE TABLE newcomer (name varchar(40) UNIQUE)');
			return work_of($database, $admin{$database}, $migrations{$migration});
		});
}

# Reservations that have expired and been deleted, but that a snapshot still sees.
my $report = session($node, 'few');
my $signup = $operations{'a sign-up'};

$admin{few}->query(q{SELECT namecheck_reserve('{kept1}', 'tenant1')});
my $usual = work_of('few', $application{few}, $signup);
my $usual_first = work_of_new_session('few', $signup);

$admin{few}->query(
	q{SELECT namecheck_reserve(array_agg('aa' || i), 'tenant1', now() + interval '1 microsecond')
	  FROM generate_series(1, 2000) AS i});
$report->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
$admin{few}->query(q{SELECT namecheck_reserve('{kept2}', 'tenant1')});
cmp_ok(work_of('few', $application{few}, $signup), '<=', $usual + $SLACK, 'a sign-up reads no expired reservations');
cmp_ok(work_of_new_session('few', $signup), '<=', $usual_first + $SLACK, q{nor does a new session's});
is($application{few}->query(q{SELECT username_available('aa1', 'tenant1'), username_available('kept2', 'tenant1')}),
	't|f', 'they are free, and the new one is not');
$report->quit;

# Memory.  The loop's body runs with "i" from 1 up.
sub keeps_little
{
	my ($label, $count, $body) = @_;
	my $session = session($node, 'few');
	my $loop = "DO \$\$BEGIN FOR i IN %d .. %d LOOP $body; END LOOP; END\$\$";
	my $memory = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';

	$session->query('SET client_min_messages = error; SET log_min_messages = fatal');
	my $before = $session->query(sprintf "$loop; $memory", 1, $count);
	my $after = $session->query(sprintf "$loop; $memory", $count + 1, 3 * $count);

	$session->quit;
	return cmp_ok($after - $before, '<', 1_000_000, "a backend keeps little after $label");
}

keeps_little("$_ in unknown namespaces", 5000, "PERFORM $_")
  for q{username_maybe_taken('ann', 'unknown' || i)}, q{usernames_maybe_taken('{ann}', 'unknown' || i)},
  q{username_normalize('ann', 'unknown' || i)}, q{namecheck_rules('unknown' || i)};
keeps_little(
	'reloading a namespace again and again', 200,
	q{PERFORM namecheck_set_rules('tenant1', max_length => 30 + i); ALTER TABLE tenant1 ALTER name SET STATISTICS 10;
	  COMMIT; PERFORM username_available('ann', 'tenant1')});

# More than a thousand sources, each with a filter of one page.
$admin{many}->query(
	q{SELECT namecheck_watch(('tenant' || i % 103 + 1)::regclass, 'name', 'extra' || i) FROM generate_series(1, 1030) AS i});
$node->psql('many', q{SELECT sum(namecheck_rebuild('extra' || i)) FROM generate_series(1, 1030) AS i});
is( $admin{many}->query(
		q{SELECT count(*), max(bytes) <= 4096 FROM namecheck_status WHERE namespace ^@ 'extra' AND state = 'ready'}),
	'1030|t', 'a thousand small filters');

$_->quit for values %admin, values %application;
$node->stop;
done_testing();
