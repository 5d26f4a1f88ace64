#!/usr/bin/perl
#
# Races that specs/live_races.spec cannot show: ties, which either side may win,
# a holder against a latecomer, and waits that end in some other way.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary session);

my $node = start_primary('primary');
my ($dba, $ann, $bob) = map { session($node) } 1 .. 3;

# A session that sets test.gate stops after writing its row, before its race.
$dba->query(<<~'EOT');
	CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF current_setting('test.gate', true) = 'on' THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN NULL;
	END $$;
	CREATE TABLE users (name text UNIQUE, visits int DEFAULT 0);
	CREATE TABLE orgs (name text UNIQUE) PARTITION BY HASH (name);
	CREATE TABLE orgs_0 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE orgs_1 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	EOT
$dba->query(<<~"EOT") for qw(users orgs);
	CREATE INDEX ON $_ (username_lookalike_key(name));
	CREATE TRIGGER a_gate AFTER INSERT OR UPDATE ON $_ FOR EACH ROW EXECUTE FUNCTION gate();
	SELECT namecheck_watch('$_', 'name')
	EOT
$dba->query(<<~'EOT');
	SELECT namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on');
	SELECT namecheck_rebuild()
	EOT

# Each makes SQL that prints "t" if it gets the name.
my %claim = (
	hold => sub { "SELECT available FROM username_hold('$_[0]', pg_backend_pid()::text)" },
	insert => sub { "INSERT INTO users VALUES ('$_[0]') RETURNING true" },
	rename => sub { "UPDATE users SET name = '$_[0]' WHERE name = 'old_$_[0]' RETURNING true" },
	sibling => sub { "INSERT INTO orgs VALUES ('$_[0]') RETURNING true" },
	alike => sub { q{INSERT INTO users VALUES ('} . ($_[0] =~ s/^l/I/r) . q{') RETURNING true} });
my $AS_HOLDER = q{DO $$ BEGIN PERFORM set_config('namecheck.holder', pg_backend_pid()::text, true); END $$};
my $names = 0;

sub new_name
{
	return 'lumen' . ++$names;
}

# Whether a claim won or lost, or the SQLSTATE of any other error.
sub result
{
	my ($session) = @_;
	my $outcome = $session->finish_outcome;

	return $outcome eq 't' ? 'won' : $outcome =~ /\A(?:f|23505|23514)\z/x ? 'lost' : $outcome;
}

sub start_and_block
{
	my ($session, $sql) = @_;

	$session->start($sql);
	return $dba->wait_until_blocked($session);
}

sub start_at_gate
{
	my ($session, $sql) = @_;

	$dba->query('SELECT pg_advisory_lock(1)');
	return start_and_block($session, "BEGIN; SET LOCAL test.gate = on; $sql; COMMIT");
}

sub open_gate
{
	return $dba->query('SELECT pg_advisory_unlock(1)');
}

# Nobody looks for holds before the first, which comes while a row is on its way.
{
	my $name = new_name();

	start_at_gate($ann, $claim{insert}->($name));
	is($bob->query($claim{hold}->($name)), 't', 'the first hold passes a row that no filter has');
	open_gate();
	is(result($ann), 'lost', 'and the writer hears of it');
	$dba->query(q{SELECT namecheck_rebuild('namecheck_hold')});
}

# Bob sees Ann's row, as a rollback has left the name in the filters, and waits.
# Then Ann sees his claim, and waits too.
for my $level ('read committed', 'repeatable read', 'serializable')
{
	$_->query("SET default_transaction_isolation = '$level'") for $ann, $bob;
	for (
		[qw(insert hold)], [qw(rename hold)], [qw(sibling hold)], [qw(alike hold)],
		[qw(insert sibling)], [qw(sibling rename)], [qw(insert alike)], [qw(alike sibling)])
	{
		my ($anns, $bobs) = @{$_};
		my $name = new_name();

		$dba->query("INSERT INTO users VALUES ('old_$name'); BEGIN; " . $claim{$anns}->($name) . '; ROLLBACK');
		start_at_gate($ann, $claim{$anns}->($name));
		start_and_block($bob, $claim{$bobs}->($name));
		open_gate();
		is(join(' ', sort map { result($_) } $ann, $bob), 'lost won', "$level: $anns ties with $bobs");
	}
}

# Ann and Bob are still serializable, and these names share a page of each index.
$_->query('BEGIN') for $ann, $bob;
$_->query($claim{insert}->(new_name())) for $ann, $bob, $ann, $bob;
is(join(',', map { $_->outcome('COMMIT') } $ann, $bob), ',', 'serializable writers of other names both commit');
$_->query('RESET default_transaction_isolation') for $ann, $bob;

for my $late (qw(insert sibling alike hold))
{
	my $name = new_name();

	$ann->query("BEGIN; $AS_HOLDER; " . $claim{hold}->($name));
	start_and_block($bob, $claim{$late}->($name));
	$ann->start($claim{insert}->($name) . '; COMMIT');
	is(result($ann) . ' ' . result($bob), 'won lost', "a hold and its INSERT beat a waiting $late");
}

for my $late (qw(sibling alike))
{
	my $name = new_name();

	$ann->query($claim{hold}->($name));
	$dba->query('BEGIN; SET LOCAL namecheck.enforce = off; ' . $claim{$late}->($name) . '; ROLLBACK');
	start_at_gate($bob, $claim{$late}->($name));
	$ann->start("BEGIN; $AS_HOLDER; " . $claim{insert}->($name) . '; COMMIT');
	is(result($ann), 'won', "a holder does not wait for a late $late");
	open_gate();
	is(result($bob), 'lost', 'which loses');

	$name = new_name();
	$ann->query($claim{hold}->($name));
	$dba->query('BEGIN; SET LOCAL namecheck.enforce = off; ' . $claim{$late}->($name) . '; COMMIT');
	$ann->start("BEGIN; $AS_HOLDER; " . $claim{insert}->($name) . '; COMMIT');
	is(result($ann), 'lost', "a hold does not pass a committed $late");
}

{
	my $name = new_name();
	my $hold = "SELECT username_hold('$name', '" . $ann->pid . q{')};

	$bob->query("$hold; BEGIN; $hold");
	start_and_block($ann, "BEGIN; $AS_HOLDER; " . $claim{insert}->($name) . '; COMMIT');
	$bob->query('COMMIT');
	is(result($ann), 'won', "a holder's INSERT waits for a renewal");
	is($ann->query("SELECT username_release('$name', pg_backend_pid()::text)"), 'f', 'and uses it up');
}

# One holder writes the held name and a look-alike of it, in two requests at once.
for ([qw(alike insert)], [qw(insert alike)], [qw(insert sibling)])
{
	my ($first, $second) = @{$_};
	my $name = new_name();
	my $begin = q{BEGIN; SET LOCAL namecheck.holder = 'eager';};

	$dba->query("SELECT username_hold('$name', 'eager')");
	$ann->query($begin . $claim{$first}->($name));
	start_and_block($bob, $begin . $claim{$second}->($name) . '; COMMIT');
	$ann->query('COMMIT');
	is(result($bob), 'lost', "a holder's $second loses to its own $first");
}

{
	my ($one, $two) = (new_name(), new_name());

	$ann->query('BEGIN; ' . $claim{insert}->($one));
	$bob->query('BEGIN; ' . $claim{sibling}->($two));
	start_and_block($ann, $claim{insert}->($two) . '; COMMIT');
	$bob->start($claim{sibling}->($one) . '; COMMIT');
	is(join(' ', sort map { result($_) } $ann, $bob), 'lost won', 'two names in opposite orders');
}

for my $first (qw(hold sibling))
{
	for (
		[ 'a savepoint rolled back', '', 'ROLLBACK TO s', 'won' ],
		[ 'a savepoint released', 'RELEASE s', 'COMMIT', 'lost' ],
		[ 'COMMIT PREPARED', q{PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'}, 'lost' ],
		[ 'ROLLBACK PREPARED', q{PREPARE TRANSACTION 'p'}, q{ROLLBACK PREPARED 'p'}, 'won' ])
	{
		my ($label, $before, $end, $expected) = @{$_};
		my $name = new_name();

		$ann->query('BEGIN; SAVEPOINT s; ' . $claim{$first}->($name) . "; $before");
		$dba->query(q{SELECT namecheck_rebuild('default'), namecheck_rebuild('namecheck_hold')});
		start_and_block($bob, $claim{insert}->($name));
		$ann->query($end);
		is(result($bob), $expected, "a $first, a rebuild and $label");
		$ann->query('ROLLBACK');
	}
}

{
	my $name = new_name();
	my $insert = $claim{insert}->($name);

	$ann->query('BEGIN; ' . $claim{hold}->($name));
	is($bob->outcome("SET lock_timeout = 80; $insert; RESET ALL"), '55P03', 'lock_timeout ends a wait');
	is($bob->outcome("BEGIN; SET LOCAL statement_timeout = 80; $insert; ROLLBACK"), '57014', 'so does statement_timeout');

	# The backend wakes to find that one short wait and the statement have both run out.
	start_and_block($bob, "SET statement_timeout = 1500; $insert; RESET ALL");
	kill 'STOP', $bob->pid;
	$dba->query('SELECT pg_sleep(1.5)');
	kill 'CONT', $bob->pid;
	like($bob->finish_error, qr/57014.*statement[ ]timeout/x, 'even if a short wait ends with it');

	# Here it finds that the wait has run out, and a cancel.
	start_and_block($bob, "SET lock_timeout = '5s'; $insert; RESET ALL");
	kill 'STOP', $bob->pid;
	$dba->query('SELECT pg_sleep(0.06)');
	kill $_, $bob->pid for qw(INT CONT);
	like($bob->finish_error, qr/57014.*user[ ]request/x, 'a cancel is not mistaken for the end of a short wait');

	# Here it finds that the wait has run out, and that it has the lock.
	start_and_block($bob, $insert);
	kill 'STOP', $bob->pid;
	$ann->query('SELECT pg_sleep(0.06); ROLLBACK');
	kill 'CONT', $bob->pid;
	is(result($bob), 'won', 'a short wait that ends with the rival is no error');
}

$_->quit for $dba, $ann, $bob;
done_testing();
