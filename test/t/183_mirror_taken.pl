# A mirror remembers a taken name only until it is freed, however that happens.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);
use Namecheck::Copy;

my $primary = start_primary('primary', 'fsync = off');
my $dba = session($primary);
my $writer = session($primary);
my $copy = Namecheck::Copy->new(session($primary));

sub rebuild
{
	my ($session) = @_;

	return ($session // $dba)->query(q{SELECT namecheck_rebuild(namespace) FROM namecheck_status WHERE state <> 'ready'});
}

# Asks the database, and returns how many of the names the mirror then remembers.
sub learn
{
	my ($mirror, @names) = @_;

	$mirror->catch_up;
	return $mirror->ask(map { [$_] } @names)->();
}

# What a mirror says of each name once it has polled; "-" if nothing.
sub answers
{
	my ($mirror, @names) = @_;

	$mirror->catch_up;
	return join ' ', map { ($mirror->check($_) // { reason => '-' })->{reason} } @names;
}

$dba->query(
	q{CREATE TABLE users (name text, note int, gone bool NOT NULL DEFAULT false);
	  CREATE UNIQUE INDEX live ON users (lower(name)) WHERE NOT gone;
	  INSERT INTO users VALUES ('stays'); SELECT namecheck_watch('users', 'name')});
rebuild();

# PostgreSQL hashes the bigints 1 and 4294967296 alike.
$dba->query(
	q{CREATE TABLE members (tenant bigint, name text, UNIQUE (tenant, name));
	  INSERT INTO members VALUES (1, 'ann'), (4294967296, 'bob'); SELECT namecheck_watch('members', 'name', 'members')});
rebuild();

my $scoped = Namecheck::Copy->new(session($primary), 'members');
my @in_scopes = map { ([ $_, '{"tenant": 1}' ], [ $_, '{"tenant": 4294967296}' ]) } qw(ann bob);

$scoped->catch_up;
$scoped->ask(@in_scopes)->();
is(join(' ', map { ($scoped->check($_->[0], scope => $_->[1]) // { reason => '-' })->{reason} } @in_scopes),
	'taken - - -', 'a name is not remembered for another scope with the same hash');

my $DELETE = q{DELETE FROM users WHERE name = 'bob'};
my $RESTORE = q{INSERT INTO users VALUES ('bob') ON CONFLICT DO NOTHING};

for (
	[ 'a delete', $DELETE ],
	[ 'a rename', q{UPDATE users SET name = 'rob' WHERE name = 'bob'} ],
	[ 'a null', q{UPDATE users SET name = NULL WHERE name = 'bob'} ],
	[ 'a soft delete', q{UPDATE users SET gone = true WHERE name = 'bob'} ],
	[ 'an upsert', q{INSERT INTO users VALUES ('BOB') ON CONFLICT (lower(name)) WHERE NOT gone DO UPDATE SET name = 'cob'} ],
	[ 'a merge', q{MERGE INTO users USING (SELECT) s ON name = 'bob' WHEN MATCHED THEN DELETE} ],
	[ 'a replica', "SET session_replication_role = replica; $DELETE; RESET session_replication_role" ],
	[ 'a prepared delete', "BEGIN; $DELETE; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'" ])
{
	my ($label, $free) = @$_;

	$dba->query($RESTORE);
	learn($copy, qw(bob stays));
	my $before = answers($copy, qw(Bob stays free));

	$writer->query($free);
	is("$before, " . answers($copy, qw(Bob stays)), 'taken taken available, - taken', $label);
}
is($copy->downloads, 1, 'none of which needs a download');

for (
	[ 'TRUNCATE', 'TRUNCATE users' ],
	[ 'a disabled trigger', "ALTER TABLE users DISABLE TRIGGER USER; $DELETE; SELECT namecheck_watch('users', 'name')" ],
	[ 'a rewrite', q{ALTER TABLE users ALTER name TYPE text USING name || '2'} ],
	[
		'a delete while there is no index',
		"DROP INDEX live; $DELETE; CREATE UNIQUE INDEX live ON users (lower(name)) WHERE NOT gone"
	],
	[ 'an overrun ring', "$DELETE; BEGIN; INSERT INTO users SELECT i FROM generate_series(1, 1100) i; ROLLBACK" ])
{
	my ($label, $free) = @$_;

	$dba->query($RESTORE);
	my $remembered = learn($copy, 'bob');

	$writer->query($free);
	rebuild();
	like("$remembered " . answers($copy, qw(bob free)), qr/\A1[ ](?!taken)\S+[ ]available/x, $label);
}

$dba->query($RESTORE);
learn($copy, 'bob');
$writer->query('UPDATE users SET note = 1');
is(answers($copy, 'bob'), 'taken', 'an update of another column changes nothing');

# The ring is written before the commit.
for ([ 'an open', "BEGIN; $DELETE", 'COMMIT', 'ROLLBACK' ],
	[ 'a prepared', "BEGIN; $DELETE; PREPARE TRANSACTION 'p'", q{COMMIT PREPARED 'p'}, q{ROLLBACK PREPARED 'p'} ])
{
	my ($label, $begin, $commit, $rollback) = @$_;

	$dba->query($RESTORE);
	$writer->query($begin);
	is(learn($copy, 'bob'), 0, "a row that $label transaction is deleting is not remembered");
	$writer->query($rollback);
	is(learn($copy, 'bob'), 1, 'until that is rolled back');
	$writer->query($begin);
	learn($copy, 'bob');
	$writer->query($commit);
	is(answers($copy, 'bob'), '-', 'and the commit leaves nothing behind');
}

$dba->query($RESTORE);
$writer->query(q{BEGIN; SELECT FROM users FOR SHARE});
is(learn($copy, 'bob'), 1, 'a locked row is remembered');
$writer->query('COMMIT');

# A token also has the rows beside the one that was asked for.
$dba->query(q{TRUNCATE users; INSERT INTO users VALUES ('bob'), ('near'), ('dead'), ('dying')});
$dba->query(q{INSERT INTO users VALUES ('soft', 0, true); DELETE FROM users WHERE name = 'dead'});
rebuild();
$writer->query(q{BEGIN; DELETE FROM users WHERE name = 'dying'; INSERT INTO users VALUES ('unborn')});
learn($copy, 'bob');
is(join(' ', grep { answers($copy, $_) eq 'taken' } qw(bob near dead dying soft unborn)),
	'bob near', 'of the neighbours, only settled rows of the index are remembered');
$writer->query('ROLLBACK');

$copy->{session}->query(q{BEGIN; INSERT INTO users VALUES ('mine')});
is(learn($copy, 'mine'), 0, q{the asking transaction's own row is not});
$copy->{session}->query('ROLLBACK');

for ([ 'a poll', $DELETE ], [ 'a download', 'TRUNCATE users' ])
{
	my ($label, $free) = @$_;

	$dba->query($RESTORE);
	$copy->catch_up;
	my $deliver = $copy->ask(['bob']);

	$writer->query($free);
	rebuild();
	$copy->catch_up;
	is($deliver->(), 0, "a reply that $label has overtaken is not remembered");
}

$dba->query(q{INSERT INTO users VALUES ('bob'), ('stays'), ('toad'), ('ab'), ('root')});
$copy->catch_up;
my $deliver = $copy->ask(['stays']);

$writer->query($DELETE);
$copy->catch_up;
is($deliver->(), 1, 'unless the poll was about another name');

# An earlier stage comes first, for as long as it applies.
learn($copy, qw(toad ab root));
$dba->query(q{SELECT namecheck_block('{toad}'), namecheck_set_rules(), namecheck_reserve('{root,st*}')});
rebuild();
is(answers($copy, qw(toad ab root stays)), 'blocked too_short - reserved', 'later rules and lists give the reason');
$dba->query(q{SELECT namecheck_unblock('{toad}')});
is(answers($copy, 'toad'), 'taken', 'until a word is removed');
$dba->query(q{SELECT namecheck_unreserve('{st*}')});
is(answers($copy, 'stays'), 'taken', 'or a wildcard');
learn($copy, 'stays');
$dba->query(
	q{SELECT username_hold('held', 'token'); SET namecheck.enforce = off;
	  INSERT INTO users VALUES ('held'); RESET namecheck.enforce});
rebuild();
$dba->query(q{SET namecheck.holder = 'token'});
$copy->connect_by($dba);
is(learn($copy, 'held') . answers($copy, 'held'), '1-', 'a name that is taken for its holder is held for others');
$dba->query('RESET namecheck.holder');

$dba->query(q{SELECT username_hold('wanted', 'token2')});
is_deeply([ ($copy->call('doubt', 0, 'wanted'))[0], $copy->available(qw(wanted free)) ],
	[ 1, 'free' ], q{a client's own hold needs no poll});

my $small = Namecheck::Copy->new($dba, 'default', 512);
my @many = map { "many$_" } 1 .. 700;

$dba->query(q{INSERT INTO users SELECT 'many' || i FROM generate_series(1, 700) i});
learn($_, @many) for $small, $copy;
is($small->info->{remembered}, 64, 'memory is bounded');
is(answers($small, 'many700'), 'taken', 'and keeps the latest names');
is(scalar(grep { $_ eq 'taken' } split ' ', answers($copy, @many)), 700, 'below the bound, none is lost');

# A writer frees half of those names, while replies cross with polls.
my $racer = Namecheck::Copy->new($dba);

$racer->catch_up;
$writer->start(
	q{DO $$ BEGIN FOR i IN 1 .. 400 LOOP
		DELETE FROM users WHERE lower(name) = 'many' || i AND NOT gone; PERFORM pg_sleep(0.001);
		IF i % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
	  END LOOP; END $$});
while (my $next = $dba->query(q{SELECT min(i) FROM generate_series(2, 400, 2) i JOIN users ON name = 'many' || i}))
{
	my $reply = $racer->ask(map { ["many$_"] } $next .. $next + 20);

	$racer->catch_up;
	$reply->();
}
$writer->finish;
learn($racer, @many);
is(answers($racer, @many[ 0 .. 399 ]), join(' ', ('taken -') x 200), 'only the names that are left are taken');

# Partitions, and triggers that do not fire on DELETE.
$dba->query(
	q{CREATE TABLE parts (name text UNIQUE) PARTITION BY LIST (name);
	  CREATE TABLE pa PARTITION OF parts FOR VALUES IN ('a'); CREATE TABLE pb PARTITION OF parts FOR VALUES IN ('b');
	  CREATE TABLE pc PARTITION OF parts FOR VALUES IN ('c', 'c2'); CREATE TABLE pd PARTITION OF parts FOR VALUES IN ('d');
	  CREATE TABLE pe PARTITION OF parts FOR VALUES IN ('e'); CREATE TABLE late (name text UNIQUE CHECK (name = 'z'));
	  INSERT INTO parts VALUES ('a'), ('b'), ('c'), ('e'); INSERT INTO late VALUES ('z');
	  SELECT namecheck_watch('parts', 'name', 'parts');
	  CREATE TABLE old (name text UNIQUE); INSERT INTO old VALUES ('a');
	  CREATE TRIGGER t AFTER INSERT OR UPDATE ON old FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'old', 'name');
	  ALTER TABLE old ENABLE ALWAYS TRIGGER t});
rebuild();
my $parts = Namecheck::Copy->new($dba, 'parts');

$parts->call('predicate', 1);
for ([ 'a', 'DROP TABLE pa' ], [ 'b', 'TRUNCATE pb' ], [ 'c', q{UPDATE parts SET name = 'd' WHERE name = 'c'} ],
	[ 'd', 'ALTER TABLE parts DETACH PARTITION pd' ])
{
	my ($name, $free) = @$_;

	learn($parts, $name);
	my $before = answers($parts, $name);

	$writer->query($free);
	rebuild();
	like("$before " . answers($parts, $name), qr/\Ataken[ ](?!taken)/x, $free);
}

$writer->query(q{ALTER TABLE parts ATTACH PARTITION late FOR VALUES IN ('z')});
is($parts->ask(['z'])->(), 0, 'a row of a partition that the mirror has not heard of is not remembered');
rebuild();

learn($parts, 'e');
$writer->query('BEGIN; SELECT FROM parts');
my $detacher = session($primary);

$detacher->start('ALTER TABLE parts DETACH PARTITION pe CONCURRENTLY');
$dba->wait_until('(SELECT bool_or(inhdetachpending) FROM pg_inherits)');
is(answers($parts, 'e'), '-', 'a partition is forgotten as soon as its detaching begins');
$writer->query('COMMIT');
$detacher->finish;

my $old = Namecheck::Copy->new($dba, 'old');

is(learn($old, 'a') . answers($old, 'free'), '0available', 'nothing is remembered if the trigger misses deletes');
$dba->query(q{SELECT namecheck_watch('old', 'name', 'old')});
rebuild();
is(learn($old, 'a'), 1, 'until the column is watched again');

# A standby, a restart and a failover.
my $standby = start_standby('standby', $primary);
my $on_standby = session($standby);

$dba->query('CHECKPOINT');
$dba->wait_for_replay($on_standby);
rebuild($on_standby);
my $follower = Namecheck::Copy->new($on_standby);

is(learn($follower, 'stays') . answers($follower, 'free'), '0available', q{a standby's mirror remembers nothing});

learn($copy, qw(stays toad));
$copy->connect_by($on_standby);
is($copy->step, 'other server', 'one reply from another server is not followed');
$copy->connect_by($dba);
is(answers($copy, 'stays'), 'taken', 'and does no harm');

$standby->promote;
$on_standby->query(q{DELETE FROM users WHERE name = 'stays'});
$copy->connect_by($on_standby);
is($copy->ask(['many1'])->(), 0, q{another server's row is not remembered});
isnt(answers($copy, 'stays'), 'taken', 'after a failover, all is forgotten');
is(learn($copy, 'toad') . learn($follower, 'toad'), '11', 'and the new primary is remembered');

restart_node($standby);
$copy->connect_by(session($standby));
rebuild($copy->{session});
is(answers($copy, 'toad') . learn($copy, 'toad'), '-1', 'a restart likewise');

done_testing;
