# The stress tests' workload: pgbench clients that write and check names, while
# the test rebuilds, verifies, asks mirrors and may restart the server.  A client
# fails if it meets a false "free", or a filter that is not ready.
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
use Time::HiRes qw(time);

use Namecheck qw(session);
use Namecheck::Copy;

our @EXPORT_OK = qw(create_users legs);

# Few enough that names are taken again and again, and clients collide.
my $NAMES = 10_000;
my $SEED = $ENV{NAMECHECK_STRESS_SEED} // 1;

# Each test file has two runs.
my $SECONDS = max(1, int(($ENV{NAMECHECK_STRESS_SECONDS} // 4) / 2));

my $LONGEST_LEG = 20;
my @FREE_NAMES = map { "free$_" } 1 .. 20;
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

# legs(SECONDS): the lengths of a run's parts, with a restart between each two.
sub legs
{
	my ($seconds) = @_;
	my $count = max(2, int($seconds / $LONGEST_LEG));

	return (max(1, int($seconds / $count))) x $count;
}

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

# Namecheck::Load->start(NODE, NAME, restarts => 1)
#
# The clients only check if it is a standby.  With "restarts", call restart()
# whenever is_running() turns false.
sub start
{
	my ($class, $node, $name, %options) = @_;
	my $self = bless {
		node => $node,
		name => $name,
		folder => PostgreSQL::Test::Utils::tempdir,
		legs => [ $options{restarts} ? legs($SECONDS) : $SECONDS ],
		(map { $_ => 0 } qw(restarts rounds mirror_asked mirror_free)),
		(map { $_ => [] } qw(scripts faults mirror_faults restart_faults))
	}, $class;

	$self->_connect;
	$self->{read_only} = $self->{keeper}->query('SELECT pg_is_in_recovery()') eq 't';
	$self->{old_mirror} = Namecheck::Copy->new($self->{keeper}, 'users');
	for (pairs @CHECKS, $self->{read_only} ? () : @WRITES)
	{
		my ($file, $weight, $sql) = ("$self->{folder}/" . $_->key, @{ $_->value });

		append_to_file($file, "\\set a random(1, $NAMES)\n\\set b random(1, $NAMES)\n$sql\n");
		push @{ $self->{scripts} }, "--file=$file\@$weight";
	}
	$self->_start_leg;
	return $self;
}

sub _connect
{
	my ($self) = @_;

	$self->{$_} = session($self->{node}) for qw(keeper builder);
	return;
}

# Before a restart the clients have no end of their own: the shutdown stops them.
sub _start_leg
{
	my ($self) = @_;
	my $seconds = shift @{ $self->{legs} };

	$self->{restart_at} = @{ $self->{legs} } ? time + $seconds : undef;
	$seconds += $PostgreSQL::Test::Utils::timeout_default if defined $self->{restart_at};
	$self->{counts_before} = $self->{keeper}->status($COUNTS, 'users');
	$self->{output} = "$self->{folder}/output$self->{restarts}";
	$self->{pgbench} = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=' . ($self->{read_only} ? 2 : 4),
			"--time=$seconds", '--random-seed=' . ($SEED + 1000 * $self->{restarts}),
			'--max-tries=10', @{ $self->{scripts} },
			$self->{node}->connstr('postgres') . ' application_name=load'
		],
		'>&', $self->{output});
	return;
}

# Wait for the clients.  Returns whether they succeeded, their output, and the
# number of their transactions.
sub _end_leg
{
	my ($self) = @_;
	my $succeeded = $self->{pgbench}->finish;
	my $output = slurp_file($self->{output});
	my ($transactions) = $output =~ /actually processed: (\d+)/;
	my %scripts = $output =~ m{^SQL script \d+: .*/(\w+)\n.*\n - (\d+) transactions}mg;

	$self->{transactions} += $transactions //= 0;
	$self->{by_script}{$_} += $scripts{$_} for keys %scripts;
	return ($succeeded, $output, $transactions);
}

sub is_running
{
	my ($self) = @_;

	return 0 if defined $self->{restart_at} && time > $self->{restart_at};
	$self->{pgbench}->reap_nb;
	return $self->{pgbench}->pumpable;
}

# Shut the server down under its clients, and go on with the filter that it
# saved.  Returns false, and does nothing, if the last leg has been run.
sub restart
{
	my ($self) = @_;

	return 0 if !defined $self->{restart_at};
	$self->{$_}->quit for qw(keeper builder);
	$self->{node}->stop;

	my (undef, $output) = $self->_end_leg;

	# A shutdown is FATAL to a client, and a failed check is an ERROR.
	push @{ $self->{restart_faults} }, $output if $output =~ /\bERROR:/x;
	$self->{node}->start;
	$self->{restarts}++;
	$self->_connect;

	my $keeper = $self->{keeper};

	# No build may stand in for the saved filter.
	$keeper->query('SET namecheck.auto_rebuild = off');
	my $state = $keeper->status('state', 'users');

	push @{ $self->{restart_faults} }, "$state after restart $self->{restarts}" if $state ne 'ready';
	$keeper->query(q{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts \gexec});
	$self->{$_}->connect_by($keeper) for qw(old_mirror new_mirror);
	$self->_verify('after a restart');
	$keeper->query('RESET namecheck.auto_rebuild');
	$self->_start_leg;
	return 1;
}

# Ask a mirror about the latest names, which its polls must have brought, and
# about some that never were.  As in check_name(), a name counts only if the same
# row version is there before and after.
sub _ask_mirror
{
	my ($self, $mirror, $when) = @_;
	my $keeper = $self->{keeper};
	my %versions = split /[|\n]/x, $keeper->query(
		q{SELECT username, concat(ctid, xmin) FROM users
		  WHERE length(username) >= 4 ORDER BY age(xmin) LIMIT 100});

	return if !$mirror->catch_up;
	for my $name ($mirror->available(keys %versions))
	{
		push @{ $self->{mirror_faults} }, "$when: $name" if $versions{$name} eq
		  $keeper->query("SELECT concat(ctid, xmin) FROM users WHERE username = '$name'");
	}
	$self->{mirror_asked} += @FREE_NAMES;
	$self->{mirror_free} += $mirror->available(@FREE_NAMES);
	return;
}

# A warning means that the filter was not ready, and so was not verified.
sub _verify
{
	my ($self, $when) = @_;
	my $keeper = $self->{keeper};
	my $missing = $keeper->query(q{SELECT namecheck_verify('users')});

	push @{ $self->{faults} }, "$when: $missing missing " . $keeper->messages
	  if $missing != 0 || $keeper->messages ne '';
	$self->_ask_mirror($_, $when) for grep { defined } @{$self}{qw(old_mirror new_mirror)};
	return;
}

# One round of what a DBA might do meanwhile, with a verification after each step.
sub maintain
{
	my ($self) = @_;
	my ($keeper, $builder) = @{$self}{qw(keeper builder)};

	# The old mirror soon has every name, and could no longer show a lost hash.
	$self->{new_mirror} = Namecheck::Copy->new($keeper, 'users');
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
	my ($name, $keeper, $mirror) = @{$self}{qw(name keeper old_mirror)};
	my ($succeeded, $output, $transactions) = $self->_end_leg;

	ok($succeeded, "$name: no false \"free\", and the filter was always ready")
	  or diag $output;
	$self->_verify('after the load');
	is_deeply($self->{faults}, [], "$name: namecheck_verify missed no name");
	is_deeply($self->{restart_faults}, [], "$name: no client failed before a restart, and each kept the filter")
	  if $self->{restarts};
	is_deeply($self->{mirror_faults}, [], "$name: no mirror called a committed name available");
	cmp_ok($self->{mirror_free}, '>', $self->{mirror_asked} / 2, "$name: mirrors answered for free names");

	# A backend may add its checks to the status only as it exits.
	$keeper->wait_until(q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'load'});

	my ($checks, $free) = split /[|]/, $keeper->status($COUNTS, 'users');
	my ($old_checks, $old_free) = split /[|]/, $self->{counts_before};

	# An earlier run's answers must not stand in for this one's.
	$checks -= $old_checks;
	$free -= $old_free;

	cmp_ok($free, '>', $transactions / 5, "$name: the filter often said \"free\"");
	diag sprintf '%s, seed %d, %d s: %d transactions%s; %d restarts; %d checks in the last leg, %d free; '
	  . '%d serial and %d parallel rebuilds; the old mirror had %d downloads and %d hashes; '
	  . 'mirrors answered for %d of %d free names',
	  $name, $SEED, $SECONDS, $self->{transactions},
	  join('', map { ", $self->{by_script}{$_} $_" } sort keys %{ $self->{by_script} }),
	  $self->{restarts}, $checks, $free, ($self->{rounds}) x 2,
	  $mirror->downloads, $mirror->hashes_added, @{$self}{qw(mirror_free mirror_asked)};
	$_->quit for @{$self}{qw(keeper builder)};
	return;
}

1;
