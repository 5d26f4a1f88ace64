# The stress tests' workload: pgbench clients that write and check names, while
# the test rebuilds and verifies.  A client fails if it meets a false "free", or
# a filter that is not ready.
#
#	NAMECHECK_STRESS_SECONDS	the load's length in each test file (default 4)
#	NAMECHECK_STRESS_SEED		seeds the clients' choices (default 1)

package Namecheck::Load;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run;
use List::Util qw(max pairs);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session);

our @EXPORT_OK = qw(create_users);

# Few enough that names are taken again and again, and clients collide.
my $NAMES = 10_000;
my $SEED = $ENV{NAMECHECK_STRESS_SEED} // 1;

# Each test file has two runs.
my $SECONDS = max(1, int(($ENV{NAMECHECK_STRESS_SECONDS} // 4) / 2));

my $COUNTS = 'checks, checks - maybes';
my $INSERT = q{INSERT INTO users VALUES ('n' || :a) ON CONFLICT DO NOTHING;};
my $DELETE = q{DELETE FROM users WHERE username = 'n' || :a;};

# name => [weight, SQL]; :a and :b are the numbers of two names.
my @CHECKS = (check => [ 10, 'SELECT check_names(:a);' ]);
my @WRITES = (
	insert => [ 10, "BEGIN;\n$INSERT\nSELECT check_name('n' || :a);\nCOMMIT;" ],
	delete => [ 5, $DELETE ],
	rename => [ 5, q{SELECT rename('n' || :a, 'n' || :b);} ],
	move => [
		3, q{UPDATE users SET padding = repeat('x', :b % 300) WHERE username = 'n' || :a;}
	],
	rollback => [ 2, "BEGIN;\n$DELETE\nROLLBACK;" ],
	savepoint => [ 2, "BEGIN;\nSAVEPOINT a;\n$DELETE\nROLLBACK TO a;\nCOMMIT;" ],
	prepare => [
		2, join "\n", 'BEGIN;', $DELETE, $INSERT, q{PREPARE TRANSACTION 'p:client_id';},
		'\if :b % 2', q{COMMIT PREPARED 'p:client_id';},
		'\else', q{ROLLBACK PREPARED 'p:client_id';}, '\endif'
	]);

# create_users(COUNTING): statements that create the table and what clients call.
#
# A row version that is seen before and after a check was live all through it.
# That takes no lock, so it neither calms the race nor fails on a standby.
sub create_users
{
	my ($counting) = @_;

	return <<~"EOT";
		DROP TABLE IF EXISTS users;
		CREATE TABLE users (username text UNIQUE, padding text DEFAULT repeat('x', 100));
		INSERT INTO users SELECT 'n' || n FROM generate_series(1, $NAMES, 2) n;
		SELECT namecheck_watch('users', 'username', 'users', counting => $counting);

		CREATE OR REPLACE FUNCTION check_name(name text) RETURNS void
		LANGUAGE plpgsql AS \$\$
		DECLARE
			seen record;
		BEGIN
			SELECT ctid AS place, xmin AS writer INTO seen FROM users WHERE username = name;
			IF NOT username_maybe_taken(name, 'users') OR username_available(name, 'users') THEN
				PERFORM FROM users
				WHERE username = name AND ctid = seen.place AND xmin = seen.writer;
				ASSERT NOT FOUND, format('%s is live, and was called free', name);
			END IF;
		END \$\$;

		CREATE OR REPLACE FUNCTION check_names(first int) RETURNS void
		LANGUAGE plpgsql AS \$\$
		BEGIN
			PERFORM check_name('n' || n) FROM generate_series(first, first + 9) n;
			FOR n IN first .. first + 19 LOOP
				IF NOT username_maybe_taken('nobody' || n, 'users') THEN
					RETURN;
				END IF;
			END LOOP;
			RAISE 'the filter calls no name free';
		END \$\$;

		CREATE OR REPLACE FUNCTION rename(old_name text, new_name text) RETURNS void
		LANGUAGE plpgsql AS \$\$
		BEGIN
			UPDATE users SET username = new_name WHERE username = old_name;
		EXCEPTION WHEN unique_violation OR deadlock_detected THEN
		END \$\$;
		EOT
}

# Namecheck::Load->start(NODE, NAME): the clients only check if it is a standby.
sub start
{
	my ($class, $node, $name) = @_;
	my $keeper = session($node);
	my $read_only = $keeper->query('SELECT pg_is_in_recovery()') eq 't';
	my $folder = PostgreSQL::Test::Utils::tempdir;
	my $self = bless {
		name => $name,
		read_only => $read_only,
		keeper => $keeper,
		builder => session($node),
		output => "$folder/output",
		counts_before => $keeper->status($COUNTS, 'users'),
		rounds => 0,
		faults => []
	}, $class;
	my @scripts;

	for (pairs @CHECKS, $read_only ? () : @WRITES)
	{
		my ($script, $weight, $sql) = ($_->key, @{ $_->value });

		append_to_file("$folder/$script",
			"\\set a random(1, $NAMES)\n\\set b random(1, $NAMES)\n$sql\n");
		push @scripts, "--file=$folder/$script\@$weight";
	}
	$self->{pgbench} = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=' . ($read_only ? 2 : 4),
			"--time=$SECONDS", "--random-seed=$SEED", '--max-tries=10', @scripts,
			$node->connstr('postgres') . ' application_name=load'
		],
		'>&', $self->{output});
	return $self;
}

sub is_running
{
	my ($self) = @_;

	$self->{pgbench}->reap_nb;
	return $self->{pgbench}->pumpable;
}

# A warning means that the filter was not ready, and so was not verified.
sub _verify
{
	my ($self, $when) = @_;
	my $keeper = $self->{keeper};
	my $missing = $keeper->query(q{SELECT namecheck_verify('users')});

	push @{ $self->{faults} }, "$when: $missing missing " . $keeper->messages
	  if $missing != 0 || $keeper->messages ne '';
	return;
}

# One round of what a DBA might do meanwhile, with a verification after each step.
sub maintain
{
	my ($self) = @_;
	my ($keeper, $builder) = @{$self}{qw(keeper builder)};

	$builder->query(q{SELECT namecheck_rebuild('users')});
	$self->_verify('after a rebuild');

	# The table is too small to keep a scan going, so hold it until the helpers
	# have come.  Writers and VACUUM move rows behind it meanwhile.
	$keeper->wait_for_no('helper');
	$keeper->hold_builds;
	$builder->start(
		q{SET namecheck.debug_range_lock = 1; SET min_parallel_table_scan_size = 0;
		  SELECT namecheck_rebuild('users'); RESET ALL});
	$keeper->wait_until('EXISTS (' . $keeper->processes('helper') . ')');
	$self->_verify('during a parallel rebuild');
	$keeper->query('VACUUM (TRUNCATE off) users') if !$self->{read_only};
	$keeper->release_builds;
	$builder->finish;
	$self->_verify('after a parallel rebuild');

	$keeper->query('VACUUM (TRUNCATE off) users') if !$self->{read_only};
	$self->_verify('at the end of a round');
	$self->{rounds}++;
	return;
}

# Wait for the clients, judge the run, and print its counts.
sub finish
{
	my ($self) = @_;
	my ($name, $keeper) = @{$self}{qw(name keeper)};
	my $succeeded = $self->{pgbench}->finish;
	my $output = slurp_file($self->{output});

	ok($succeeded, "$name: no false \"free\", and the filter was always ready")
	  or diag $output;
	$self->_verify('after the load');
	is_deeply($self->{faults}, [], "$name: namecheck_verify missed no name");

	# A backend may add its checks to the status only as it exits.
	$keeper->wait_until(q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'load'});

	my ($transactions) = $output =~ /actually processed: (\d+)/;
	my %scripts = $output =~ m{^SQL script \d+: .*/(\w+)\n.*\n - (\d+) transactions}mg;
	my ($checks, $free) = split /[|]/, $keeper->status($COUNTS, 'users');
	my ($old_checks, $old_free) = split /[|]/, $self->{counts_before};

	# An earlier run's answers must not stand in for this one's.
	$checks -= $old_checks;
	$free -= $old_free;

	cmp_ok($free, '>', ($transactions // 0) / 5, "$name: the filter often said \"free\"");
	diag sprintf '%s, seed %d, %d s: %d transactions%s; %d checks, %d free; '
	  . '%d serial and %d parallel rebuilds, %d verifications',
	  $name, $SEED, $SECONDS, $transactions // 0,
	  join('', map { ", $scripts{$_} $_" } sort keys %scripts),
	  $checks, $free, ($self->{rounds}) x 2, 4 * $self->{rounds} + 1;
	$_->quit for @{$self}{qw(keeper builder)};
	return;
}

1;
