# Updates that leave the key and the page as they were are passed over.  These
# are the interleavings in which a filter could miss a row because of that.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Mirror;

my $node = start_primary('updates');
my $dba = session($node);

$dba->query(
	q{CREATE EXTENSION pg_walinspect;
	  CREATE TABLE users (name text, active bool DEFAULT true, seen int DEFAULT 0)
		WITH (fillfactor = 40);
	  CREATE UNIQUE INDEX by_name ON users (lower(name));
	  INSERT INTO users SELECT 'user' || i FROM generate_series(1, 2000) i;
	  SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

my $standby = start_standby('standby', $node);
my $reader = session($standby);

sub rebuild_both
{
	$dba->query('SELECT namecheck_rebuild(); CHECKPOINT');
	$dba->wait_for_replay($reader);
	return $reader->query('SELECT namecheck_rebuild()');
}

sub expect_both
{
	my ($label, @want) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$dba->wait_for_replay($reader);
	$dba->expect($label, @want);
	return $reader->expect("$label, on the standby", @want);
}

# How many WAL records of ours a statement writes.
sub records_of
{
	my ($sql) = @_;
	my $start = $dba->query('SELECT pg_current_wal_insert_lsn()');

	$dba->query($sql);
	return $dba->query(
		"SELECT count(*) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		 WHERE record_type = 'NOOP'");
}

rebuild_both();
my $mirror = Namecheck::Mirror->new($reader);
$mirror->describe;
my $touch = q{UPDATE users SET seen = seen + 1 WHERE name = 'user7'};
is(records_of($touch), 1, q{a session's first such update logs its key signature});
is(records_of($touch), 0, 'the next logs nothing');
$dba->query("CREATE INDEX ON users (seen); $touch");
is(records_of($touch), 0, 'nor does one of an indexed column');
is(records_of(q{UPDATE users SET name = 'User7' WHERE name = 'user7'}), 1, 'a rename is logged');
cmp_ok(records_of('BEGIN;' . 'UPDATE users SET seen = seen + 1;' x 3 . 'COMMIT'),
	'>', 0, 'so are rows that leave their page');
expect_both('after those');
is($dba->status('names'), 2000, 'the count of names has not grown');
is($mirror->poll, 'current: 1', q{the standby's mirrors get only the rename});

# A generation of an index that is gone must not be trusted when that is back.
my $partial = 'CREATE UNIQUE INDEX by_name ON users (name) WHERE active';
$dba->query(
	"VACUUM FULL users; DROP INDEX by_name; $partial;
	 INSERT INTO users VALUES ('dormant', false)");
rebuild_both();
$dba->query(
	"DROP INDEX by_name; CREATE UNIQUE INDEX by_name ON users (name);
	 BEGIN; $touch; ROLLBACK; UPDATE users SET active = true WHERE name = 'dormant';
	 DROP INDEX by_name; $partial");
expect_both('an index that came back', state => 'stale', detail => qr/\A/x);

# A column of the predicate is part of the key.
$dba->query(q{INSERT INTO users VALUES ('asleep', false)});
rebuild_both();
$dba->query(q{UPDATE users SET seen = 0 WHERE name = 'asleep'});
$dba->query(q{UPDATE users SET active = true WHERE name = 'asleep'});
expect_both('a row that joins a partial index');

# A build stops in mid-page after a slow row.  A quick row behind that then moves
# to a free place before it.  The key is plain, as the update must be passed
# over, and takes milliseconds on a long name.
$dba->query(
	q{DROP TABLE users;
	  CREATE TABLE users (name text, seen int DEFAULT 0);
	  CREATE INDEX short ON users (translate(name, 'ab', ''));
	  INSERT INTO users VALUES ('gap'), (repeat('a', 5000000)), (repeat('b', 5000000)), ('quick');
	  DELETE FROM users WHERE name = 'gap';
	  VACUUM (INDEX_CLEANUP on) users;
	  SELECT namecheck_watch('users', 'name', index_name => 'short')});
my $builder = session($node);
$dba->query('SELECT pg_advisory_lock((1::int8 << 32) + 1)');
$builder->start('SET namecheck.debug_range_lock = 1; SELECT namecheck_rebuild()');
$dba->wait_until_blocked($builder);
is($dba->query(q{UPDATE users SET seen = 1 WHERE name = 'quick' RETURNING ctid}),
	'(0,1)', 'the row has moved behind the scan');
$dba->query('SELECT pg_advisory_unlock_all()');
$builder->finish;
$dba->expect('a move within a page, during a build', held => q{'{quick}'});

# A counter is taken over by the new version, and freed with it.
$dba->query(
	q{DROP TABLE users; CREATE TABLE users (name text UNIQUE, seen int DEFAULT 0);
	  INSERT INTO users VALUES ('stays'), ('goes');
	  SELECT namecheck_watch('users', 'name', counting => true), namecheck_rebuild();
	  UPDATE users SET seen = 1; BEGIN; UPDATE users SET seen = 2; ROLLBACK;
	  UPDATE users SET seen = 3; DELETE FROM users WHERE name = 'goes'});
$dba->expect('a counting filter');
is($dba->query(q{SELECT username_maybe_taken('goes')}), 'f', 'which has freed the deleted name');

done_testing;
