# Sessions that have already answered for a namespace notice every change to it,
# however the news reaches them.  So do new sessions.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node start_standby session);

# Each case has a schema and a namespace called %n, where the table "users" is
# watched and the table "teams", which holds "ann", is not.
my $SETUP = q{
	CREATE SCHEMA %n; GRANT USAGE ON SCHEMA %n TO app;
	CREATE TABLE %n.users (name varchar(40) UNIQUE);
	CREATE TABLE %n.teams (name varchar(40) UNIQUE); INSERT INTO %n.teams VALUES ('ann');
	SELECT namecheck_watch('%n.users', 'name', '%n');};
my $WATCH = q{SELECT namecheck_watch('%n.teams', 'name', '%n');};
my $UNWATCH = q{SELECT namecheck_unwatch('%n.users', 'name', '%n');};
my $TRIGGER = q{TRIGGER by_hand AFTER INSERT OR UPDATE ON %n.teams FOR EACH ROW EXECUTE FUNCTION namecheck_trigger};
my $ALWAYS = 'ALTER TABLE %n.teams ENABLE ALWAYS TRIGGER by_hand;';
my $PARTED = q{
	CREATE TABLE %n.parted (name varchar(40) UNIQUE) PARTITION BY RANGE (name);
	CREATE TABLE %n.early PARTITION OF %n.parted FOR VALUES FROM ('a') TO ('b') PARTITION BY LIST (name);
	SELECT namecheck_watch('%n.parted', 'name', '%n');};
my $ATTACH = q{ALTER TABLE %n.early ATTACH PARTITION %n.teams FOR VALUES IN ('ann');};
my $REVOKE = 'REVOKE ALL ON %n.users FROM app;';

# Label, more set-up, the change, and the verdict on "ann" before and after it.
# These take no lock that a check waits for, so they can be left prepared.
my @additions = (
	[ 'a new source', '', $WATCH, 'available', 'taken' ],
	[ 'a first source', $UNWATCH, $WATCH, '42704', 'taken' ],
	[ 'a trigger made by hand', '', "CREATE $TRIGGER('1', '%n', 'name'); $ALWAYS", 'available', 'taken' ],
	[ 'a first trigger made by hand', $UNWATCH, "CREATE $TRIGGER('1', '%n', 'name'); $ALWAYS", '42704', 'taken' ],
	[
		'a trigger moved from another namespace', "CREATE $TRIGGER('1', '%n_other', 'name');",
		"CREATE OR REPLACE $TRIGGER('1', '%n', 'name'); $ALWAYS", 'available', 'taken'
	],
	[
		'a source made in a savepoint', '',
		"SAVEPOINT a; $WATCH ROLLBACK TO a; SAVEPOINT b; $WATCH RELEASE b", 'available', 'taken'
	],
	[ 'a first reservation', '', q{SELECT namecheck_reserve('{ann}', '%n')}, 'available', 'reserved' ],
	[
		'a second reservation', q{SELECT namecheck_reserve('{bob}', '%n')},
		q{SELECT namecheck_reserve('{ann}', '%n')}, 'available', 'reserved'
	],
	[ 'a first wildcard', '', q{SELECT namecheck_reserve('{an*}', '%n')}, 'available', 'reserved' ],
	[
		'a wildcard that is renewed', q{SELECT namecheck_reserve('{an*}', '%n', now() + interval '1 microsecond')},
		q{UPDATE namecheck_data.namecheck_reservation SET expires_at = NULL WHERE namespace = '%n'}, 'available', 'reserved'
	],
	[ 'an inserted reservation', '', q{INSERT INTO namecheck_data.namecheck_reservation VALUES ('%n', 'ann')}, 'available', 'reserved' ],
	[ 'first rules', '', q{SELECT namecheck_set_rules('%n', min_length => 4)}, 'available', 'too_short' ]);

my @others = (
	[ 'an unwatched source', $WATCH, q{SELECT namecheck_unwatch('%n.teams', 'name', '%n')}, 'taken', 'available' ],
	[ 'a dropped source', $WATCH, 'DROP TABLE %n.teams', 'taken', 'available' ],
	[
		'a wildcard moved in', q{SELECT namecheck_reserve('{an*}', '%n_other')},
		q{UPDATE namecheck_data.namecheck_reservation SET namespace = '%n' WHERE namespace = '%n_other'}, 'available', 'reserved'
	],
	[
		'a wildcard moved out', q{SELECT namecheck_reserve('{an*}', '%n')},
		q{UPDATE namecheck_data.namecheck_reservation SET namespace = '%n_other' WHERE namespace = '%n'}, 'reserved', 'available'
	],
	[
		'dropped rules', q{SELECT namecheck_set_rules('%n', min_length => 4)},
		q{SELECT namecheck_drop_rules('%n')}, 'too_short', 'available'
	],
	[ 'a first option', '', q{SELECT namecheck_set_option('pattern', 'b.*', '%n')}, 'available', 'bad_format' ],
	[
		"another role's table put out", "$WATCH CREATE ROLE %n; ALTER TABLE %n.users OWNER TO %n;
		 SELECT namecheck_set_option('owner', '%n', '%n'); GRANT USAGE ON SCHEMA %n TO %n",
		q{SET ROLE %n; SELECT namecheck_unwatch('%n.teams', 'name', '%n'); RESET ROLE}, 'taken', 'available'
	],
	[ 'an attached partition', $PARTED, $ATTACH, 'bad_format', 'taken' ],
	[
		'a new partition', $PARTED,
		q{CREATE TABLE %n.ann PARTITION OF %n.early DEFAULT; INSERT INTO %n.ann VALUES ('ann')}, 'bad_format', 'taken'
	],
	[ 'a detached partition', "$PARTED $ATTACH", 'ALTER TABLE %n.early DETACH PARTITION %n.teams', 'taken', 'bad_format' ],
	[
		'a write round a partition\'s trigger', "$PARTED $ATTACH DELETE FROM %n.teams",
		q{ALTER TABLE %n.teams DISABLE TRIGGER ALL; INSERT INTO %n.teams VALUES ('ann');
		  SELECT namecheck_watch('%n.parted', 'name', '%n')}, 'available', 'taken'
	],
	[
		'a new key', "UPDATE %n.teams SET name = 'ANN'; $WATCH",
		'CREATE UNIQUE INDEX ON %n.teams (lower(name))', 'available', 'taken'
	],
	[
		'a replaced key function',
		"CREATE FUNCTION %n.key(v text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN v; END';
		 ALTER TABLE %n.teams DROP CONSTRAINT teams_name_key; CREATE UNIQUE INDEX ON %n.teams (%n.key(name));
		 UPDATE %n.teams SET name = 'bob'; $WATCH",
		q{CREATE OR REPLACE FUNCTION %n.key(v text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		  AS $$BEGIN RETURN replace(v, 'ann', 'bob'); END$$}, 'available', 'taken'
	],
	[ 'a revoked right', '', $REVOKE, 'available', '42501' ],
	[ 'a granted right', $REVOKE, 'GRANT INSERT (name) ON %n.users TO app', '42501', 'available' ],
	[ 'a closed schema', '', 'REVOKE USAGE ON SCHEMA %n FROM app', 'available', '42501' ],
	[
		'a revoked membership', "$REVOKE CREATE ROLE %n ROLE app; GRANT INSERT ON %n.users TO %n",
		'REVOKE %n FROM app', 'available', '42501'
	],
	[
		'row security', "$REVOKE GRANT SELECT ON %n.users TO app",
		'ALTER TABLE %n.users ENABLE ROW LEVEL SECURITY', 'available', '42501'
	]);

# One change of each kind, for the slower ways of hearing of it.
my %typical = map { $_ => 1 } 'a new source', 'a trigger made by hand', 'a first reservation', 'a first wildcard',
  'first rules', 'a first option', 'an attached partition', 'a replaced key function', 'a revoked membership';
my @sample = grep { $typical{ $_->[0] } } @additions, @others;

# Far more invalidations than the server's queue holds.
my $FLOOD = join ';',
  map { "CREATE TEMP TABLE flood$_ (" . join(',', map { "c$_ int" } 1 .. 1100) . ') ON COMMIT DROP' } 1 .. 2;

my $primary = start_node(
	'primary',
	init => [ allows_streaming => 1 ],
	conf => "namecheck.auto_rebuild = off\nmax_prepared_transactions = 40\nmax_connections = 20\nshared_buffers = 32MB");
$primary->safe_psql('postgres', 'CREATE ROLE app LOGIN; ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO app');
my $standby = start_standby('standby', $primary);
my $namespaces = 0;
my $turns = 0;

# Give each case a namespace, and run its set-up.
sub set_up
{
	my ($node, @rows) = @_;
	my @cases;

	for my $row (@rows)
	{
		my %case = (ns => 'ns' . ++$namespaces);

		@case{qw(label setup change before after)} = map { s/%n/$case{ns}/grx } @{$row};
		$case{setup} = ($SETUP =~ s/%n/$case{ns}/grx) . $case{setup};
		push @cases, \%case;
	}
	$node->safe_psql('postgres', join ';', map { $_->{setup} } @cases);
	return @cases;
}

# The sessions that look at a node.  "idle" makes exact checks between
# transactions.  "busy" asks the filter from a transaction that never ends.
sub open_sessions
{
	my ($node, $label, %options) = @_;
	my %sessions = (node => $node, label => $label, admin => session($node), filters => 1, %options);

	$sessions{$_} = session($node, 'postgres', qw(-U app -v ON_ERROR_ROLLBACK=on)) for qw(idle busy);
	$sessions{busy}->query('BEGIN ISOLATION LEVEL REPEATABLE READ');
	return \%sessions;
}

sub close_sessions
{
	my @all = @_;

	$_->quit for map { @{$_}{qw(admin idle busy)} } @all;
	return;
}

sub wait_for_replay
{
	my ($sessions, $writer) = @_;
	my $lsn = $writer->query('SELECT pg_current_wal_flush_lsn()');

	return $sessions->{admin}->wait_until("NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= '$lsn'");
}

# The verdict on "ann" is EXPECTED, the filter does not contradict it, and once
# rebuilt the filter calls another name free.
sub agree
{
	my ($sessions, $case, $expected) = @_;
	my ($ns, $busy) = ($case->{ns}, $sessions->{busy});
	my $maybe = $busy->outcome("SELECT username_maybe_taken('ann', '$ns')");
	my $verdict = $sessions->{idle}->outcome("SELECT reason FROM username_check('ann', '$ns')");
	my $free = $expected eq '42501' ? $expected : $expected eq '42704' || !$sessions->{filters} ? 't' : 'f';
	my $allowed = $expected eq '42501' ? $expected : $expected =~ /taken|reserved/x ? 't' : '[tf]';

	$sessions->{admin}->outcome("SELECT namecheck_rebuild('$ns')");
	return like(
		"$verdict $maybe " . $busy->outcome("SELECT username_maybe_taken('nobody', '$ns')"),
		qr/\A$expected[ ]$allowed[ ]$free\z/x,
		"$sessions->{label}: $case->{label}: $expected");
}

sub newcomer_agrees
{
	my ($sessions, $case, $expected) = @_;
	my $newcomer = session($sessions->{node}, 'postgres', qw(-U app));
	my $verdict = $newcomer->outcome("SELECT reason FROM username_check('ann', '$case->{ns}')");

	$newcomer->quit;
	return is($verdict, $expected, "$sessions->{label}: $case->{label}: a new session");
}

# Make each change with CHANGE, under the eyes of each set of sessions.  The
# first set is on the primary.
sub try_cases
{
	my ($cases, $change, @all) = @_;

	for my $case (@{$cases})
	{
		wait_for_replay($_, $all[0]{admin}) for @all;
		agree($_, $case, $case->{before}) for @all;
		$change->($case);
		$turns++;
		for my $sessions (@all)
		{
			wait_for_replay($sessions, $all[0]{admin});

			# Either may prepare the way for the other, so they take turns to be first.
			my @askers = (\&newcomer_agrees, \&agree);
			$_->($sessions, $case, $case->{after}) for $turns % 2 ? @askers : reverse @askers;
		}
	}
	return;
}

# From a new session, which need not have loaded the library.
sub commit_on
{
	my ($node) = @_;

	return sub { $node->psql('postgres', "BEGIN; $_[0]{change}; COMMIT") };
}

sub prepare_additions
{
	my @cases = set_up($primary, @additions);

	$primary->safe_psql('postgres', join ';', map { "BEGIN; $_->{change}; PREPARE TRANSACTION '$_->{ns}'" } @cases);
	return \@cases;
}

sub commit_prepared_by
{
	my ($sessions) = @_;

	return sub { $sessions->{admin}->query("COMMIT PREPARED '$_[0]{ns}'") };
}

my @both = (open_sessions($primary, 'primary'), open_sessions($standby, 'standby'));
try_cases([ set_up($primary, @additions, @others) ], commit_on($primary), @both);
close_sessions(@both);

# A session that waits for a lock reads no invalidations, and so loses them.
my $flooded = open_sessions($primary, 'after an overflow');
try_cases(
	[ set_up($primary, @sample) ],
	sub {
		my ($case) = @_;
		my ($admin, @waiters) = @{$flooded}{qw(admin idle busy)};

		$admin->query('SELECT pg_advisory_lock(1)');
		$_->start('SELECT pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1)') for @waiters;
		$admin->wait_until_blocked($_) for @waiters;
		commit_on($primary)->($case);
		$admin->query("$FLOOD; SELECT pg_advisory_unlock(1)");
		$_->finish for @waiters;
	},
	$flooded);

# Between two checks a session hears of more tables than it keeps a list of.
$flooded->{label} = 'after many other tables';
$flooded->{$_}->query('CREATE TEMP TABLE churn (n int)') for qw(idle busy);
try_cases(
	[ set_up($primary, grep { $_->[0] =~ /by[ ]hand/x } @additions) ],
	sub {
		$flooded->{$_}->query(q{DO $$BEGIN FOR i IN 1 .. 1100 LOOP ALTER TABLE churn SET (fillfactor = 90); END LOOP; END$$})
		  for qw(idle busy);
		commit_on($primary)->(@_);
	},
	$flooded);
close_sessions($flooded);

my ($for_restart, $for_promotion) = (prepare_additions(), prepare_additions());
$primary->restart;
$standby->restart;

# A standby builds no filter until it has replayed a record through the library.
$primary->safe_psql('postgres', 'CHECKPOINT');
@both = (open_sessions($primary, 'prepared before a restart'), open_sessions($standby, 'the same, on a standby'));
try_cases($for_restart, commit_prepared_by($both[0]), @both);

# The standby's sessions stay open, and have seen these namespaces before.
my $promoted = $both[1];
my @for_promoted = set_up($primary, @sample);
wait_for_replay($promoted, $both[0]{admin});
agree($promoted, $_, $_->{before}) for @{$for_promotion}, @for_promoted;
$standby->promote;
$promoted->{label} = 'prepared before a promotion';
try_cases($for_promotion, commit_prepared_by($promoted), $promoted);
$promoted->{label} = 'after a promotion';
try_cases(\@for_promoted, commit_on($standby), $promoted);
close_sessions(@both);

# The promoted server, with no shared memory to carry news.
$primary->stop;
$standby->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$standby->restart;
my $unloaded = open_sessions($standby, 'without preloading', filters => 0);
try_cases([ set_up($standby, @sample) ], commit_on($standby), $unloaded);
close_sessions($unloaded);

$standby->stop;
done_testing();
