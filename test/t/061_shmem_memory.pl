# Too little shared memory, sources that come and go, and a backend's own memory.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node restart_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node(
	'memory', q{
	namecheck.memory = 1MB
	namecheck.debug_range_lock = 1
	log_statement = none});
my $observer = observer($node);
my $dba = session($node);

SKIP:
{
	skip 'the kernel has no transparent huge pages', 1 if !-d '/sys/kernel/mm/transparent_hugepage';
	is($dba->query(q{SELECT pg_read_file('/proc/self/smaps') ~ '(?n)^VmFlags:.* sh .* hg '}),
		't', 'the shared memory asks for huge pages');
}

# Each round leaves a whole filter behind, unless it is reclaimed: there is
# room for 256 of them.  The rounds end in four ways.
$dba->query(
	q{SET client_min_messages = warning;
	  CREATE PROCEDURE churn(rounds int) LANGUAGE plpgsql AS $$
	  BEGIN
		  FOR round IN 1 .. rounds LOOP
			  CREATE TABLE passing (name varchar(20) UNIQUE);
			  INSERT INTO passing VALUES ('held');
			  PERFORM namecheck_watch('passing', 'name'), namecheck_rebuild();
			  ASSERT usernames_maybe_taken('{held,free}') = '{t,f}';
			  CASE round % 4
				  WHEN 0 THEN ROLLBACK; CONTINUE;
				  WHEN 1 THEN COMMIT;
				  WHEN 2 THEN COMMIT; PERFORM namecheck_unwatch('passing', 'name');
				  ELSE NULL;
			  END CASE;
			  DROP TABLE passing;
			  COMMIT;
		  END LOOP;
	  END$$;
	  CALL churn(100)});

# The server's own caches grow a little, so this allows for far less than one
# memory context a round.
my $used = 'SELECT sum(used_bytes) FROM pg_backend_memory_contexts';
my $before = $dba->query($used);

$dba->query('CALL churn(1000)');
is($dba->messages, '', 'a thousand rounds of create, watch and drop never run short');
cmp_ok($dba->query($used) - $before, '<', 512 * 1024, "they leave little in the backend's memory");
$observer->shared_memory_is_empty('and nothing in shared memory');

# Room for one generation of 600 kB, but not for two.
$observer->query(users(3000) . q{SELECT namecheck_watch('users', 'name', capacity => 500000), namecheck_rebuild()});
$observer->begin;
$observer->expect('one generation');

$observer->hold_builds;
$dba->start('SELECT namecheck_rebuild()');
$observer->wait_until_blocked($dba);
$observer->query(q{INSERT INTO users VALUES (0, 'meanwhile')});
$observer->expect('the old one goes first', state => 'building', detail => phrase('being built now'));
$observer->release_builds;
$dba->finish;
is($dba->messages, '', 'the new one has its full size');
$observer->expect('the new one');

# Not even for one.
my $too_small = phrase('namecheck.memory is too small', 'rate of 0.01', 'Set namecheck.memory to at least');
$dba->query(q{SELECT namecheck_watch('users', 'name', capacity => 1500000), namecheck_rebuild()});
like($dba->messages, qr/WARNING.*too[ ]small/x, 'a rebuild warns of a filter that does not fit');
$observer->expect('what fits', detail => $too_small);
is($observer->status('bytes BETWEEN 900000 AND 1048576'), 't', 'it takes most of shared memory');
my ($needed) = $observer->status('detail') =~ /at[ ]least[ ](\w+)/x;

$_->quit for $observer, $dba;
restart_node($node, "namecheck.memory = $needed");
$observer = observer($node);
$observer->recover("with the $needed that the status asked for");
$observer->quit;

# A filter that is really too full still misses nothing, and knows its rate.
restart_node($node, 'namecheck.memory = 64kB');
$observer = observer($node);
$observer->query(
	q{SELECT namecheck_watch('users', 'name');
	  INSERT INTO users SELECT i, 'user' || i FROM generate_series(3001, 150000) AS i});
$observer->recover(
	'the least shared memory',
	names => 'SELECT name FROM users WHERE id % 50 = 0',
	detail => $too_small,
	answers => 'filtering poorly');
is( $observer->query(
		q{SELECT namecheck_verify(), abs(avg(username_maybe_taken('free' || i)::int)
			  - (SELECT estimated_fpr FROM namecheck_status)) < 0.02
		  FROM generate_series(1, 20000) AS i}),
	'0|t',
	'it misses nothing, and gives the rate that it reports');
unlike($observer->ask_for_worker, qr/needs[ ]replacing/x, 'and is not rebuilt over and over');

# That filter has nothing to spare, and others take the rest.
$dba = session($node);
$dba->query(
	q{CREATE TABLE teams AS SELECT 'team' || i AS name FROM generate_series(1, 100) AS i;
	  CREATE UNIQUE INDEX ON teams (name)});
like(
	$dba->error(
		q{SELECT namecheck_watch('teams', 'name', 'n' || i) FROM generate_series(1, 8) AS i;
		  SELECT namecheck_rebuild('n' || i) FROM generate_series(1, 8) AS i}),
	phrase('53400', 'take up all of namecheck.memory'),
	'a rebuild with no room at all says so');
$observer->ask_for_worker;
$observer->wait_until(q{state = 'unavailable' FROM namecheck_status WHERE namespace = 'n8'});
like($observer->query(q{SELECT detail FROM namecheck_status WHERE namespace = 'n8'}),
	phrase('Raise namecheck.memory'), 'so does the status');
is( $dba->query(
		q{INSERT INTO teams VALUES ('newteam');
		  SELECT username_maybe_taken('nobody', 'n8'), username_available('nobody', 'n8'),
			  username_available('newteam', 'n8'), username_maybe_taken('newteam', 'n1'),
			  username_maybe_taken('nobody', 'n1')}),
	't|t|f|t|f',
	'writes and checks go on');

$observer->query(q{SELECT namecheck_unwatch('teams', 'name', 'n' || i) FROM generate_series(1, 7) AS i;
				 SET namecheck.auto_rebuild = on});
$observer->wait_until_ready;
is($dba->query(q{SELECT username_maybe_taken('nobody', 'n8'); DROP TABLE teams}),
	'f', 'it is built once there is room');

$_->quit for $observer, $dba;

restart_node($node, 'namecheck.memory = 8MB');
$dba = session($node);
$dba->query(q{SELECT namecheck_rebuild(), namecheck_set_rules(), namecheck_reserve('{admin}')});
cmp_ok(
	$dba->memory_growth(
		q{SELECT count(namecheck_reserve(ARRAY['r' || i])), count(username_available('x' || i))
		  FROM generate_series(1, 300) i}),
	'<', 4e6, "reservations made one at a time take none of the backend's memory");
$dba->quit;

done_testing();
