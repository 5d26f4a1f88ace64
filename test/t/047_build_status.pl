# Sizes and counters in namecheck_status, and checks inside a parallel query.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session observer);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('status');
my $observer = observer($node);
my $maybes = q{SELECT count(*) FROM generate_series(1, 200000) AS i WHERE username_maybe_taken('free' || i)};

sub size_is
{
	my ($sql, $size, $label) = @_;

	$observer->query($sql);
	$observer->ask_for_worker;
	$observer->wait_until_ready;
	return is($observer->status('capacity, target_fpr'), $size, $label);
}

sub watch
{
	my ($options) = @_;

	return "SELECT namecheck_watch('users', 'name'$options)";
}

sub restart
{
	my ($mode) = @_;

	$observer->quit;
	$node->stop($mode);
	$node->start;
	$observer = observer($node);
	return;
}

size_is(users(20_000) . watch(''), '25000|0.01', 'a filter has a quarter more room than names');

for my $rate (0.1, 0.01, 0.001)
{
	$observer->query("SELECT namecheck_rebuild(false_positive_rate => $rate, capacity => 20000)");
	my ($bytes, $estimate) = split /[|]/x, $observer->status('bytes, estimated_fpr');
	my $textbook = 20_000 * -log($rate) / log(2)**2 / 8;

	cmp_ok(abs($bytes / $textbook - 1), '<', 0.06, "the size for $rate is near the textbook's");
	cmp_ok(abs($estimate / $rate - 0.95), '<=', 0.05, 'full, its estimated rate is the target');
	cmp_ok(abs($observer->query($maybes) / 200_000 / $estimate - 1), '<', 0.25, 'and is the real rate');
}
$observer->expect('after resizing', exact => 0);

size_is('SELECT namecheck_rebuild()', '20000|0.001', "a rebuild's sizes last through the next");
size_is('VACUUM FULL users', '20000|0.001', "and through a worker's");
size_is(watch(''), '20000|0.001', 'and through a namecheck_watch() that changes nothing');
size_is('SELECT namecheck_rebuild(capacity => 50000)', '50000|0.001', 'each can be set alone');
restart('fast');
size_is('SELECT namecheck_rebuild()', '50000|0.001', 'they last through a clean restart');
restart('immediate');
size_is('', '25000|0.01', 'a crash ends them');

size_is('SELECT namecheck_rebuild(capacity => 70000);' . watch(', false_positive_rate => 0.02, capacity => 40000'),
	'40000|0.02', 'so does a new definition');
restart('immediate');
size_is('', '40000|0.02', "namecheck_watch()'s sizes are permanent");
size_is(watch(', capacity => 100'), '25000|0.01', 'until the table has outgrown the capacity');
$observer->expect('an outgrown capacity', exact => 0);

# Counters.  A session hands in its counts when it reads the status, and at exit.
$observer->query(q{DROP TABLE users;} . users() . watch('') . '; SELECT namecheck_rebuild()');
is($observer->status('checks, maybes'), '0|0', 'a new source has counted nothing');
$observer->query(
	q{SELECT username_maybe_taken('user1'), username_maybe_taken('free1'), username_maybe_taken(NULL);
	  SELECT usernames_maybe_taken('{user1,NULL,free1,free2}');
	  SELECT username_available('user1'), username_available('free1');
	  INSERT INTO users VALUES (0, 'newcomer')});
is($observer->status('checks, maybes, names'), '7|3|101', 'each name asked about counts once');

$node->safe_psql('postgres', q{BEGIN; SELECT username_maybe_taken('user1'); ROLLBACK});
$observer->wait_until('checks = 8 FROM namecheck_status');
$observer->query(q{SELECT namecheck_rebuild(), namecheck_verify(); UPDATE users SET id = 0});
is($observer->status('checks, maybes, names'), '8|4|101',
	'a rebuild keeps the counts, and neither verify nor an UPDATE adds to them');

my $checker = session($node);
$checker->query(q{SELECT username_maybe_taken('free1')});
is($observer->status('checks, maybes'), '9|4', 'a session that stays hands them in at a commit');

# With the leader left out, only parallel workers check.
$checker->query(
	q{CREATE TABLE asked AS SELECT prefix || i AS name
		  FROM generate_series(1, 100) AS i, unnest('{user,free,mine}'::text[]) AS prefix;
	  SET parallel_leader_participation = off; SET min_parallel_table_scan_size = 0;
	  SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0});
my $parallel = 'SELECT count(*) FROM asked WHERE username_maybe_taken(name)';

like($checker->query("EXPLAIN (ANALYZE) $parallel"), qr/Workers[ ]Launched:[ ][12]/x, 'a check can run in parallel');
is($observer->status('checks, maybes'), '309|104', "the workers' checks are counted");
is($checker->query($parallel), 100, 'they give the same answers');
is($checker->query('SELECT count(*) FROM asked WHERE (usernames_maybe_taken(ARRAY[name]))[1]'),
	100, 'for arrays too');
is($checker->query("BEGIN; INSERT INTO users SELECT 0, name FROM asked WHERE name ^@ 'mine'; $parallel"),
	200, "they know of the leader's uncommitted writes");
is($checker->query("SELECT namecheck_reserve('{free1,free9*}'); $parallel"), "\n212", 'and reservations');
is($checker->query("ALTER TABLE users DISABLE TRIGGER ALL; $parallel; ROLLBACK"), 300, 'and DDL');

$checker->query(
	q{CREATE FUNCTION canonical(text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
		  AS 'BEGIN RETURN lower($1); END';
	  CREATE UNIQUE INDEX ON users (canonical(name)); SELECT namecheck_rebuild(), namecheck_reserve('{root}')});
is($checker->query($parallel), 300, "they do not run a user's key on reservations");
$checker->query('TRUNCATE namecheck_data.namecheck_reservation');
is($checker->query($parallel), 100, 'but they run it on the names asked about');

$_->quit for $observer, $checker;
done_testing();
