#!/usr/bin/perl
#
# A hot standby and a cascading one keep their own filters right: through every
# kind of write, a bypass on the primary, a restart and a promotion.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Tables qw(names add_names create_watched);

my $primary = start_primary('primary');
my $writer = session($primary);
my $other_writer = session($primary);

# The primary never builds a filter in this file, and must log all the same.
$writer->query(create_watched('users', 1000, 'capacity => 50000'));

my $standby = start_standby('standby', $primary);
my $cascade = start_standby('cascade', $standby);
my %readers = (standby => session($standby), cascade => session($cascade));

sub replay
{
	$other_writer->wait_for_replay(values %readers);
	return;
}

sub write_and_replay
{
	my ($sql) = @_;

	$writer->query($sql);
	replay();
	return;
}

sub build_everywhere
{
	my ($table) = @_;

	$_->build_by_worker($table) for values %readers;
	return;
}

sub all_sound
{
	my ($table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$readers{$_}->is_sound($table, "$_: $name") for sort keys %readers;
	return;
}

is($readers{standby}->status('state', 'users'),
	'building', 'a new standby has no filter');
is($readers{standby}->count_free(names('nobody', 200), 'users'),
	0, 'and calls no name free');

$readers{standby}->query(
	q{SET namecheck.auto_rebuild = on;
	  SELECT username_maybe_taken('nobody1', 'users')});
$readers{standby}->wait_until(q{NOT username_maybe_taken('nobody1', 'users')});
build_everywhere('users');
all_sound('users', 'builds its own filter');

# Writes

my @writes = (
	[ 'one row' => q{INSERT INTO users VALUES ('alice')} ],
	[ 'a rename' => q{UPDATE users SET username = 'alicia' WHERE username = 'alice'} ],
	[ 'a null' => q{INSERT INTO users VALUES (NULL), ('after_null')} ],
	(map { [ "$_ rows" => add_names('users', "rows${_}_", $_) ] } 2047 .. 2049),
	[ 'COPY' => q{COPY users (username) FROM PROGRAM 'seq 5000'} ],
	[
		'ON CONFLICT' => q{INSERT INTO users VALUES ('old1'), ('upserted')
			ON CONFLICT (username) DO UPDATE SET username = 'conflicted'}
	],
	[
		'savepoints' => q{BEGIN; INSERT INTO users VALUES ('before');
			SAVEPOINT a; INSERT INTO users VALUES ('undone'); ROLLBACK TO a;
			INSERT INTO users VALUES ('between'); RELEASE a;
			INSERT INTO users VALUES ('after'); COMMIT}
	],
	[
		'a procedure that commits and rolls back' => q{DO $$ BEGIN
			INSERT INTO users VALUES ('first'); COMMIT;
			INSERT INTO users VALUES ('second'); ROLLBACK;
			INSERT INTO users VALUES ('third'); END $$}
	],
	[
		'a deferred trigger' => q{
			CREATE TABLE invitations (username text);
			CREATE FUNCTION sign_up() RETURNS trigger LANGUAGE plpgsql
				AS 'BEGIN INSERT INTO users VALUES (NEW.username); RETURN NULL; END';
			CREATE CONSTRAINT TRIGGER sign_up AFTER INSERT ON invitations
				INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sign_up();
			INSERT INTO invitations VALUES ('deferred')}
	],
	[
		'the replica role' => q{SET session_replication_role = replica;
			INSERT INTO users VALUES ('replicated'); RESET session_replication_role}
	],
	[
		'a prepared transaction' => q{BEGIN; INSERT INTO users VALUES ('prepared');
			PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}
	]);

for (@writes)
{
	my ($name, $sql) = @{$_};

	write_and_replay($sql);
	all_sound('users', $name);
}
is($readers{cascade}->query('SELECT count(username) FROM users'),
	12_155, 'all those rows arrived');

# More sources than a transaction has batches for.
my @tables = map { "small$_" } 1 .. 20;
write_and_replay(join '', map { create_watched($_, 1) } @tables);
$readers{standby}->query("SELECT namecheck_rebuild('$_')") for @tables;
write_and_replay(join '', 'BEGIN;',
	map({ add_names($_, "a_$_", 3) } @tables),
	map({ add_names($_, "b_$_", 3) } @tables), 'COMMIT');
$readers{standby}->is_sound($_, "one transaction, many sources: $_") for @tables;
write_and_replay('DROP TABLE ' . join ', ', @tables);

# Keys, rules and reservations

write_and_replay(
	q{CREATE TABLE members (tenant int, username text, closed boolean);
	  CREATE UNIQUE INDEX ON members (tenant, lower(username)) WHERE NOT closed;
	  SELECT namecheck_watch('members', 'username', 'members');
	  SELECT namecheck_reserve('{root}', 'members')});
build_everywhere('members');
write_and_replay(
	q{INSERT INTO members VALUES (1, 'Alice', false), (1, 'Bob', true);
	  SELECT namecheck_set_rules('members', max_length => 8);
	  SELECT namecheck_reserve('{admin, staff*}', 'members')});
for (
	[ 'alice', 1, 'taken|index' ],
	[ 'alice', 2, 'available|filter' ],
	[ 'bob', 1, 'available|filter' ],
	[ 'admin', 1, 'reserved|reserved' ],
	[ 'staff7', 1, 'reserved|reserved' ],
	[ 'bartholomew', 1, 'too_long|rules' ])
{
	my ($name, $tenant, $expected) = @{$_};

	is( $readers{cascade}->query(
			qq{SELECT reason, decided_by
			   FROM username_check('$name', 'members', '{"tenant": $tenant}')}),
		$expected,
		"$name of tenant $tenant is $expected");
}

# A standby that lags

my $reader = $readers{standby};
$reader->query('SELECT pg_wal_replay_pause()');
$reader->wait_until(q{pg_get_wal_replay_pause_state() = 'paused'});
$writer->query(q{INSERT INTO users VALUES ('latecomer')});
is($reader->query(q{SELECT username_available('latecomer', 'users')}),
	't', 'a lagging standby answers for its own moment');
like($writer->error(q{INSERT INTO users VALUES ('latecomer')}),
	qr/23505/, 'and the index on the primary still decides');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_wal_replay_resume()');
replay();
is($reader->query(q{SELECT username_available('latecomer', 'users')}),
	'f', 'once replayed, the name is taken even for an older snapshot');
$reader->query('COMMIT');

# Bypasses, met by a reader that is in a transaction and holds no lock

my @bypasses = (
	[
		'a trigger disabled for a moment', 'stale',
		q{BEGIN; ALTER TABLE guests DISABLE TRIGGER ALL;
		  INSERT INTO guests VALUES ('unseen1');
		  ALTER TABLE guests ENABLE TRIGGER ALL,
			ENABLE ALWAYS TRIGGER namecheck_guests_username_row;
		  COMMIT}
	],
	[
		'ENABLE TRIGGER ALL', 'unavailable',
		q{ALTER TABLE guests ENABLE TRIGGER ALL;
		  SET session_replication_role = replica;
		  INSERT INTO guests VALUES ('unseen2'); RESET session_replication_role}
	],
	[
		'a rewrite', 'stale',
		q{ALTER TABLE guests ALTER username TYPE text
			USING replace(username, 'old1', 'unseen3')}
	],
	[
		'an attached partition', 'stale',
		q{CREATE TABLE guests_2 AS SELECT 'unseen4' AS username, 2 AS kind;
		  ALTER TABLE guests ATTACH PARTITION guests_2 FOR VALUES IN (2)}
	]);
write_and_replay(
	q{CREATE TABLE guests (username text, kind int DEFAULT 1) PARTITION BY LIST (kind);
	   CREATE TABLE guests_1 PARTITION OF guests FOR VALUES IN (1);
	   CREATE INDEX guests_key ON guests (username);
	   INSERT INTO guests VALUES ('old1');
	   SELECT namecheck_watch('guests', 'username', 'guests', 'guests_key')});
build_everywhere('guests');

for my $i (1 .. @bypasses)
{
	my ($name, $state, $sql) = @{ $bypasses[ $i - 1 ] };
	my $check = "SELECT username_maybe_taken('unseen$i', 'guests')";

	is($readers{$_}->query("BEGIN; $check"), 'f', "$_: free before $name")
	  for sort keys %readers;
	write_and_replay($sql);
	for (sort keys %readers)
	{
		is($readers{$_}->query("$check; COMMIT"), 't', "$_: notices $name");
		is($readers{$_}->status('state', 'guests'), $state, "$_: is $state");
	}
	write_and_replay($reader->cure('guests'))
	  if $state eq 'unavailable';
	build_everywhere('guests');
	all_sound('guests', "recovers from $name");
}

# A writer that cannot hash its row says so in the WAL.
write_and_replay(
	q{CREATE FUNCTION fragile(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN ASSERT pg_trigger_depth() = 0; RETURN name; END';
	  CREATE TABLE brittle (username text);
	  CREATE UNIQUE INDEX ON brittle (fragile(username));
	  SELECT namecheck_watch('brittle', 'username', 'brittle')});
build_everywhere('brittle');
write_and_replay(q{INSERT INTO brittle VALUES ('unhashed')});
is($reader->count_free('TABLE brittle', 'brittle'), 0, 'a name that could not be hashed is not free');
like(
	$reader->status('state, detail', 'brittle'),
	qr/^stale\|A write could not be added/,
	'and the status says why');
build_everywhere('brittle');
all_sound('brittle', 'recovers from that');

# An unlogged table

write_and_replay(
	create_watched('scratch', 100) . 'ALTER TABLE scratch SET UNLOGGED');
like(
	$reader->status('state, detail', 'scratch'),
	qr/^unavailable\|.* is unlogged/,
	'an unlogged source is unavailable');
is($reader->count_free(names('old', 100), 'scratch'), 0, 'and calls no name free');
like($reader->error($_), qr/0A000: .*unlogged/, "$_ names the cause")
  for q{SELECT username_available('old1', 'scratch')},
  q{SELECT namecheck_rebuild('scratch')};
write_and_replay($reader->cure('scratch'));
build_everywhere('scratch');
all_sound('scratch', 'the command in the status mends it');
write_and_replay('ALTER TABLE scratch SET UNLOGGED;' . add_names('scratch', 'new', 100));
is($reader->count_free(names('new', 100), 'scratch'),
	0, 'the filter from when it was logged is not used');

# Restarts, with transactions in flight whose hashes were replayed before

for my $mode (qw(fast immediate))
{
	write_and_replay('BEGIN;'
		  . add_names('users', "prepared_$mode", 10)
		  . q{PREPARE TRANSACTION 'p'; BEGIN;}
		  . add_names('users', "open_$mode", 2100));
	$other_writer->query('CHECKPOINT');
	replay();
	$readers{standby}->query('CHECKPOINT');
	$readers{standby}->quit;
	$standby->stop($mode);
	$other_writer->query(add_names('users', "while_down_$mode", 10));
	$standby->start;
	$readers{standby} = $reader = session($standby);

	is($reader->count_free(names('nobody', 200), 'users'),
		0, "no name is free just after a $mode restart");
	replay();
	$reader->build_by_worker('users');
	write_and_replay(q{COMMIT; COMMIT PREPARED 'p'});
	all_sound('users', "a $mode restart of the standby");
}

# Promotion

my $built_at = $reader->status('built_at', 'users');
write_and_replay('BEGIN;'
	  . add_names('users', 'in_doubt', 100)
	  . q{PREPARE TRANSACTION 'p'});

# The standby has listed its triggers, and replay adds no prepared trigger to that list.
write_and_replay('BEGIN;' . create_watched('prepared', 10) . q{PREPARE TRANSACTION 'watch'});
$_->quit for $writer, $other_writer;
$primary->stop('immediate');
$standby->promote;

$reader->is_sound('users', 'a promoted standby is ready at once');
$writer = $other_writer = session($standby);
delete $readers{standby};
write_and_replay(q{COMMIT PREPARED 'p';} . add_names('users', 'promoted', 100));
$reader->query(add_names('users', 'old_session', 100));
replay();
$reader->is_sound('users', 'it stays right as a primary');
is($reader->status('built_at', 'users'), $built_at, 'with the filter that it had');
all_sound('users', 'follows the new primary');

$writer->query(q{COMMIT PREPARED 'watch'});
is($reader->outcome(q{SELECT namecheck_rebuild('prepared')}), 10, 'it finds a watch that was prepared before the promotion');
$reader->is_sound('prepared', 'and that filter works');

$reader->query(add_names('scratch', 'promoted', 100));
$reader->build_by_worker('scratch');
$reader->is_sound('scratch', 'the unlogged source works after the promotion');

$_->quit for $reader, $writer, $readers{cascade};
done_testing();
