#!/usr/bin/perl
#
# Real words, in numbers: the filter's size and rate, and many reservations.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node session);
use Test::More;

my $HELD = 200_000;
my $FREE = 1_000_000;    # every pair of 1000 words
my $RESERVED = 100_000;

my $node = start_node('words', conf => "autovacuum = off\njit = off");
my $db = session($node);

$db->query(<<~"SQL");
	CREATE UNLOGGED TABLE users (username text COLLATE "C");
	\\copy users FROM PROGRAM 'scripts/names.sh $HELD'
	CREATE TABLE words AS SELECT username AS word FROM users LIMIT 1000;
	CREATE VIEW free AS SELECT a.word || '+' || b.word AS name FROM words a, words b;
	CREATE UNIQUE INDEX ON users (lower(username));
	SELECT namecheck_watch('users', 'username', capacity => $HELD);
	SQL
is($db->query('SELECT namecheck_rebuild()'), $HELD, 'the rebuild reads every name');
is($db->query('SELECT count(*) FROM users WHERE NOT username_maybe_taken(upper(username))'),
	0, 'no held name is free');

my $maybes = $db->query('SELECT count(*) FROM free WHERE username_maybe_taken(name)');
my ($bytes, $names, $estimate) = split /[|]/x,
  $db->query('SELECT bytes, names, estimated_fpr FROM namecheck_status');
note sprintf '%.3f bits a name, %.4f%% maybes', 8 * $bytes / $HELD, 100 * $maybes / $FREE;
cmp_ok(8 * $bytes / $HELD, '<=', 10, 'at capacity: at most 10 bits a name');
cmp_ok($maybes / $FREE, '<=', 0.0105, 'at capacity: at most 1.05% maybes');
cmp_ok(abs($names / $HELD - 1), '<', 0.02, 'the status knows the count');
cmp_ok(abs($estimate - $maybes / $FREE), '<', 0.0005, 'the status knows the rate');
is( $db->query('SELECT count(*) FROM (TABLE free LIMIT 50000) f WHERE NOT username_available(name)'),
	0, 'the index clears the false positives');

my $memory = q{SELECT sum(used_bytes) FROM pg_backend_memory_contexts};
my $asker = session($node);
$asker->query(q{SELECT namecheck_reserve('{first.of.all}'), username_available('first.of.all')});
$asker->query($memory);
my $before = $asker->query($memory);

$db->query(<<~"SQL");
	CREATE UNLOGGED TABLE reserved AS TABLE free LIMIT $RESERVED;
	CREATE VIEW unreserved AS SELECT name || '+q' AS name FROM reserved LIMIT 10000;
	SELECT namecheck_reserve(ARRAY(TABLE reserved));
	SQL
is($asker->query('SELECT count(*) FROM (TABLE reserved LIMIT 5000) r WHERE username_available(name)'),
	0, 'reservations hold at once');

# The worker has to enlarge the reservations' filter first.
ok( $node->poll_query_until('postgres', <<~'SQL'), 'other names seldom reach their table');
	SELECT pg_stat_get_xact_numscans('namecheck_data.namecheck_reservation_pkey'::regclass) < 50 AND free > 9800
	FROM (SELECT count(*) AS free FROM unreserved WHERE NOT username_maybe_taken(name)) f
	SQL
is($asker->query('SELECT count(*) FROM reserved WHERE username_maybe_taken(name)'),
	$RESERVED, 'no reserved name is free');
cmp_ok($asker->query($memory) - $before, '<', 500_000, 'a backend keeps no copy of the reservations');

$_->quit for $db, $asker;
$node->stop('immediate');
done_testing();
