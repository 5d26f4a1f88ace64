#!/usr/bin/perl
#
# Counting filters: a committed delete frees its name, and nothing frees a live
# one.  Filters are well filled, so that taking out a name that was never counted
# takes live ones with it.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Tables qw(names add_names create_watched);

my $node = start_primary('primary');
my $writer = session($node);
my $other = session($node);

my $REBUILD = q{SELECT namecheck_rebuild('users');};
my $VICTIMS = q{username LIKE 'victim%'};
my $DELETE = "DELETE FROM users WHERE $VICTIMS;";
my $RENAME = "UPDATE users SET username = 'renamed_' || username WHERE $VICTIMS;";
my $DELETE_RENAMED = q{DELETE FROM users WHERE username LIKE 'renamed%';};
my $ADD = add_names('users', 'victim', 600);

sub watch
{
	my (@arguments) = @_;

	return
		q{SELECT namecheck_watch('users', 'username', 'users', counting => true}
	  . join('', map { ", $_" } @arguments)
	  . ');';
}

# Some stay as false positives, which are under 1%.
sub victims_are_free
{
	my ($session, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return cmp_ok($session->count_free(names('victim', 600), 'users'),
		'>', 585, "$name: the names are free");
}

# Make "users" anew, with 2000 bystanders, and run more statements before the build.
sub create_users
{
	my ($definition, $more) = @_;

	$writer->query("DROP TABLE IF EXISTS users; CREATE TABLE users $definition;"
		  . add_names('users', 'old', 2000)
		  . $more
		  . $REBUILD);
	return;
}

create_users('(username text UNIQUE, visits int DEFAULT 0)', watch('capacity => 4000'));
$writer->query(
	q{CREATE TABLE pair (n int UNIQUE INITIALLY DEFERRED);
	  CREATE FUNCTION delete_it() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN DELETE FROM users WHERE username = NEW.username; RETURN NULL; END'});

sub restore_victims
{
	$writer->query($DELETE . $DELETE_RENAMED . $REBUILD . $ADD);
	return;
}

for (
	[ 'DELETE' => $DELETE ],
	[ 'a rename' => $RENAME ],
	[ 'setting the name to null' => "UPDATE users SET username = NULL WHERE $VICTIMS" ],
	[ 'names that the scan counted' => $REBUILD . $DELETE ],
	[ 'updates first' => ("UPDATE users SET visits = 1;" x 20) . $DELETE ],
	[ 'taken again first' => 'BEGIN;' . $DELETE . $ADD . $DELETE . 'COMMIT' ],
	[ 'a released savepoint' => "BEGIN; SAVEPOINT a; $DELETE RELEASE a; COMMIT" ],
	[
		'before a savepoint that is rolled back' =>
		  "BEGIN; $DELETE SAVEPOINT a; DELETE FROM users; ROLLBACK TO a; COMMIT"
	],
	[
		'after a savepoint that is rolled back' =>
		  "BEGIN; SAVEPOINT a; DELETE FROM users; ROLLBACK TO a; $DELETE COMMIT"
	],
	[
		'ON CONFLICT' => $ADD =~
		  s/;/ ON CONFLICT (username) DO UPDATE SET username = 'renamed_' || users.username/r
	],
	[ 'MERGE' => "MERGE INTO users USING (SELECT) one ON $VICTIMS WHEN MATCHED THEN DELETE" ],
	[ 'the replica role' => "BEGIN; SET LOCAL session_replication_role = replica; $DELETE COMMIT" ],
	[
		'a delete that comes before the announcement' => "$DELETE
			CREATE TRIGGER a_first AFTER INSERT ON users
				FOR EACH ROW EXECUTE FUNCTION delete_it();
			$ADD DROP TRIGGER a_first ON users"
	])
{
	my ($name, $sql) = @{$_};

	restore_victims();
	$writer->query($sql);
	victims_are_free($other, $name);
	$other->is_sound('users', "$name: the others stay");
}

# Deletes that come to nothing.  A later commit must not finish them either.

for (
	[ 'a rollback' => "BEGIN; $DELETE ROLLBACK" ],
	[ 'a rename that is rolled back' => "BEGIN; $RENAME ROLLBACK" ],
	[ 'a savepoint' => "BEGIN; SAVEPOINT a; $DELETE ROLLBACK TO a; COMMIT" ],
	[
		'a savepoint released into one that is rolled back' =>
		  "BEGIN; SAVEPOINT a; SAVEPOINT b; $DELETE RELEASE b; ROLLBACK TO a; COMMIT"
	],
	[
		'deletes at three levels' => q{BEGIN; DELETE FROM users WHERE username = 'old1';
			SAVEPOINT a; DELETE FROM users WHERE username LIKE 'victim1%';
			SAVEPOINT b; DELETE FROM users WHERE username LIKE 'victim2%'; RELEASE b;
			DELETE FROM users WHERE username LIKE 'victim3%'; ROLLBACK TO a; COMMIT}
	],
	[
		'an exception block' =>
		  "DO \$\$ BEGIN $DELETE RAISE 'no'; EXCEPTION WHEN OTHERS THEN END \$\$"
	],
	[
		'a prepared transaction' =>
		  "BEGIN; $DELETE PREPARE TRANSACTION 'p'; SELECT 1; ROLLBACK PREPARED 'p'"
	],
	[ 'a name taken again' => "BEGIN; $DELETE $ADD COMMIT" ],
	[ 'a rebuild in a delete that is rolled back' => "BEGIN; $DELETE $REBUILD ROLLBACK" ])
{
	my ($name, $sql) = @{$_};

	restore_victims();
	$writer->query("$sql; DELETE FROM users WHERE username = 'old2'");
	$other->is_sound('users', "$name frees no live name");
}

restore_victims();
like($writer->error("BEGIN; $DELETE INSERT INTO pair VALUES (1), (1); COMMIT"),
	qr/23505/, 'a COMMIT that fails');
$other->is_sound('users', 'frees no live name');

$writer->query("BEGIN; $DELETE");
$other->is_sound('users', 'nor does a delete that is still open');
$other->query('SELECT pg_terminate_backend(' . $writer->pid . ', 60000)');
$writer->error('SELECT 1');
$writer->quit;
$writer = session($node);
$other->is_sound('users', 'or one whose backend is terminated');

$writer->query("BEGIN; $DELETE PREPARE TRANSACTION 'p'");
$other->is_sound('users', 'or one that is prepared');
$writer->query(q{COMMIT PREPARED 'p'});
is($other->query(q{SELECT available, decided_by FROM username_check('victim1', 'users')}),
	't|index', 'after COMMIT PREPARED, the index has to answer');
$writer->query($REBUILD);
victims_are_free($other, 'until the next rebuild');

# A delete that races a rebuild.  The victims lie ahead of the scan.

for (
	[ 'commits during the scan', '', $DELETE, '' ],
	[ 'begins before the scan and commits during it', "BEGIN; $DELETE", 'COMMIT', '' ],
	[ 'begins during the scan and commits after it', '', "BEGIN; $DELETE", 'COMMIT' ],
	[ 'spans the scan and is rolled back', "BEGIN; $DELETE", '', 'ROLLBACK' ],
	[ 'follows an insert during the scan', $DELETE, $ADD . $DELETE . $ADD, $DELETE ],
	[ 'follows a rename during the scan', '', $RENAME, $DELETE_RENAMED ])
{
	my ($name, $before, $during, $after) = @{$_};

	restore_victims();
	$writer->query("SELECT pg_advisory_lock(1); $before");
	$other->start("SET namecheck.debug_range_lock = 1; $REBUILD RESET ALL");
	$writer->wait_until_blocked($other);
	$writer->query("$during; SELECT pg_advisory_unlock(1)");
	$other->finish;
	$writer->query($after);
	$other->is_sound('users', "a delete that $name");
}

# The generation that is live at the commit has never counted the victims.
restore_victims();
$writer->query(
	"BEGIN; $DELETE TRUNCATE users;" . add_names('users', 'old', 2000) . "$REBUILD COMMIT");
$other->is_sound('users', 'a delete, TRUNCATE and rebuild in one transaction');

# Rows that no filter has counted

$writer->query(
	"ALTER TABLE users DISABLE TRIGGER ALL; $ADD" . watch('capacity => 4000') . $DELETE);
is($other->count_free('TABLE users', 'users'), 0, 'deleting rows that bypassed the trigger');

my $ATTACH = 'ALTER TABLE users ATTACH PARTITION newcomers FOR VALUES IN (2);';
my $DETACH = 'ALTER TABLE users DETACH PARTITION newcomers;';
create_users(
	q{(username text, kind int DEFAULT 1, UNIQUE (username, kind)) PARTITION BY LIST (kind);
	  CREATE TABLE residents PARTITION OF users FOR VALUES IN (1);
	  CREATE TABLE movers PARTITION OF users FOR VALUES IN (3);
	  CREATE TABLE newcomers (kind int DEFAULT 2, username text);
	  CREATE INDEX users_key ON users (username)},
	watch(q{index_name => 'users_key'}, 'capacity => 4000'));
my $add_newcomers = add_names('newcomers', 'victim', 600);

# DETACH brings back the fingerprint, and so the trust in the old generation.
for (
	[ 'between ATTACH and DETACH' => $ATTACH . $DELETE . $DETACH ],
	[ 'in one transaction with them' => "BEGIN; $ATTACH $DELETE $DETACH COMMIT" ],
	[ 'after DETACH' => "$ATTACH $DETACH DELETE FROM newcomers" ])
{
	my ($name, $sql) = @{$_};

	$writer->query($REBUILD . $add_newcomers . $sql);
	$other->is_sound('users', "a delete $name");
}

$writer->query($add_newcomers . $ATTACH . $REBUILD . $DELETE);
victims_are_free($other, 'an attached partition, once it is counted');
$writer->query("$add_newcomers UPDATE users SET kind = 3 WHERE $VICTIMS");
$other->is_sound('users', 'a move between partitions');
$writer->query($DELETE);
victims_are_free($other, 'a delete after the move');
$writer->query("$add_newcomers BEGIN; $DELETE $DETACH $REBUILD COMMIT");
$other->is_sound('users', 'a delete, DETACH and rebuild in one transaction');

# Keys

create_users(
	q{(username text, alias text UNIQUE, closed boolean DEFAULT false);
	  CREATE UNIQUE INDEX ON users (lower(username)) WHERE NOT closed},
	$ADD
	  . watch('capacity => 4000')
	  . q{UPDATE users SET alias = username;
		  SELECT namecheck_watch('users', 'alias', 'aliases', counting => true);
		  SELECT namecheck_rebuild('aliases');});
$writer->query('UPDATE users SET username = upper(username)');
$other->is_sound('users', 'a change of case keeps the key');
$writer->query("UPDATE users SET username = lower(username);
	UPDATE users SET closed = true WHERE $VICTIMS");
victims_are_free($other, 'leaving a partial index');
$writer->query("$ADD DELETE FROM users WHERE closed");
$other->is_sound('users', 'deleting the closed rows spares the names\' new holders');
is( $other->query(
		q{SELECT namecheck_verify('aliases'), username_maybe_taken('victim1', 'aliases')}),
	'0|f',
	'a second source of the table keeps its own counts');

# Saturation, with an index that lets rows share a name

create_users('(username text); CREATE INDEX users_key ON users (username)',
	watch(q{index_name => 'users_key'}, 'capacity => 4000'));

sub add_copies
{
	my ($name, $copies) = @_;

	return "INSERT INTO users SELECT '$name' FROM generate_series(1, $copies);";
}

sub delete_all_but_one
{
	my ($name) = @_;

	return "DELETE FROM users WHERE ctid IN
		(SELECT ctid FROM users WHERE username = '$name' OFFSET 1);";
}

for my $copies (2, 15, 16, 17, 100)
{
	my $name = "shared_by_$copies";

	$writer->query(add_copies($name, $copies));
	is($other->count_free('TABLE users', 'users'), 0, "$copies rows with one name");
	$writer->query(delete_all_but_one($name));
	$other->is_sound('users', 'and when one is left');
	$writer->query("DELETE FROM users WHERE username = '$name'");
	is( $other->query("SELECT username_maybe_taken('$name', 'users')"),
		$copies < 15 ? 'f' : 't',
		'the last frees it, unless the counters are saturated');
}

# Standbys and promotion

my $standby = start_standby('standby', $node);
my $reader = session($standby);

$reader->build_by_worker('users');
$writer->query(add_copies('triplet', 3) . $ADD . $DELETE . add_names('users', 'doubtful', 300));
$writer->query(q{BEGIN; DELETE FROM users WHERE username ~ '^doubt'; PREPARE TRANSACTION 'p'});
$writer->wait_for_replay($reader);
$reader->is_sound('users', 'a standby has a counting filter too');
is($reader->count_free(names('victim', 600), 'users'), 0, 'and takes nothing out');

$standby->promote;
$reader->query(q{ROLLBACK PREPARED 'p';} . delete_all_but_one('triplet'));
$reader->is_sound('users', 'once promoted, it has counted each replayed row');
$reader->query(q{DELETE FROM users WHERE username ~ '^(doubt|old1)'});
cmp_ok($reader->count_free(names('doubtful', 300), 'users'),
	'>', 290, 'and frees names');
$reader->is_sound('users', 'but no live one');
$reader->quit;
$standby->stop;

# Beside a plain filter

$writer->query(q{ROLLBACK PREPARED 'p'; DROP TABLE users;}
	  . create_watched('users', 2000, 'capacity => 100000', 'counting => true')
	  . create_watched('plain', 2000, 'capacity => 100000')
	  . qq{$REBUILD SELECT namecheck_rebuild('plain'); $ADD $DELETE});
is($writer->status('bytes', 'users'), 4 * $writer->status('bytes', 'plain'),
	'counting takes four times the memory');
is( $writer->query(
		q{SELECT namecheck_export('users', 'username', 'users') =
				 namecheck_export('plain', 'username', 'plain')}),
	't',
	'its export is the plain filter of the names that are left');
is($writer->status('names', 'users'), 2000, 'and the status counts them');

$writer->query(
	"$ADD BEGIN; $DELETE
	 SELECT namecheck_watch('users', 'username', 'users'); $REBUILD COMMIT");
$other->is_sound('users', 'counting is turned off while a delete is pending');
$writer->query($ADD . watch() . $REBUILD . $DELETE);
victims_are_free($other, 'and on again');

$_->quit for $writer, $other;
done_testing();
