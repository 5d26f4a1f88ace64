# The part of the holds' stress test in which names change hands: renames and
# swaps under a deferred constraint, revocations and releases.
#
# Such a transaction can fail at its COMMIT, which would end a pgbench client.
# So these are sessions, which all act at once in each round.  Each notes in its
# transaction that it has kept a name or ended that, and nothing expires.  So
# any snapshot of the notes says which names must be kept, and for whom.
#
#	Namecheck::Turnover->create(SESSION)	make the tables
#	my $t = Namecheck::Turnover->new(NODE)	connect
#	$t->round								act once each; returns a list of faults
#	$t->quit
#	Namecheck::Turnover->outcomes			counts by "action outcome"

package Namecheck::Turnover;

use strict;
use warnings FATAL => 'all';

use Namecheck qw(session);

my $CLIENTS = 5;
my $ROWS = 4;
my $NAMES = 9;
my %outcomes;

# Two rows that want one name can deadlock in the deferred constraint.
my %MAY_FAIL = (rename => [qw(23505 23514 40P01)], swap => ['40P01']);

sub create
{
	my (undef, $dba) = @_;

	# With no primary key, a row is known by its name, which a swap exchanges.
	return $dba->query(<<~"EOT");
		CREATE TABLE members (who int, name text UNIQUE INITIALLY DEFERRED);
		INSERT INTO members SELECT i, 'n' || i FROM generate_series(0, $ROWS - 1) AS i;
		SELECT namecheck_watch('members', 'name', 'members'), namecheck_rebuild('members'),
			namecheck_set_option('cooldown', '1 day', 'members'), namecheck_set_option('cooldown_limit', '99', 'members');
		CREATE TABLE notes (name text, is_kept bool, who int,
			started timestamptz DEFAULT statement_timestamp(), finished timestamptz DEFAULT clock_timestamp());

		CREATE PROCEDURE rename(me int, wanted text) LANGUAGE plpgsql AS \$\$
		DECLARE
			old text;
		BEGIN
			SELECT name INTO old FROM members WHERE who = me FOR UPDATE;
			UPDATE members SET name = wanted WHERE who = me;
			INSERT INTO notes SELECT old, true, me WHERE old <> wanted;
		END \$\$;

		CREATE PROCEDURE swap(one int, other int) LANGUAGE sql AS \$\$
			SELECT FROM members WHERE who IN (one, other) ORDER BY who FOR UPDATE;
			UPDATE members m SET name = o.name FROM members o WHERE m.who IN (one, other) AND o.who = one + other - m.who;
		\$\$;

		CREATE VIEW turnover_faults AS
		WITH kept AS (SELECT * FROM namecheck_data.namecheck_hold WHERE namespace = 'members' AND kind <> 'n'),
		model AS (
			SELECT name, (array_agg(who ORDER BY finished DESC) FILTER (WHERE is_kept))[1] AS who,
				max(finished) FILTER (WHERE is_kept) < max(started) FILTER (WHERE NOT is_kept) AS is_ended,
				max(started) FILTER (WHERE is_kept) > coalesce(max(finished) FILTER (WHERE NOT is_kept), '-infinity') AS is_kept
			FROM notes GROUP BY 1)
		SELECT 'taken while cooling down: ' || name FROM kept JOIN members USING (name)
		UNION ALL
		SELECT 'kept after it was ended: ' || name FROM kept JOIN model USING (name) WHERE is_ended
		UNION ALL
		SELECT 'not kept: ' || name FROM model
		WHERE is_kept AND name NOT IN (SELECT name FROM kept UNION SELECT name FROM members)
		UNION ALL
		SELECT 'cooling down for the wrong row: ' || name FROM kept JOIN model USING (name)
		WHERE kind = 'c' AND NOT EXISTS (SELECT FROM members m WHERE m.who = model.who AND m.name = row_values ->> 'name')
		EOT
}

sub new
{
	my ($class, $node) = @_;
	my @sessions = map { session($node) } 1 .. $CLIENTS;

	$_->query(q{SET deadlock_timeout = '20ms'; SET namecheck.holder = 'holder'}) for @sessions;
	return bless \@sessions, $class;
}

# SQL that makes a call on a name, and then notes it.
sub _noted
{
	my ($name, $is_kept, $call) = @_;

	return "INSERT INTO notes SELECT '$name', $is_kept FROM (SELECT $call OFFSET 0) AS called";
}

# Returns a random action's name and statement.
sub _choose
{
	my $who = int rand $ROWS;
	my $other = ($who + 1 + int rand $ROWS - 1) % $ROWS;
	my $name = 'n' . int rand $NAMES;
	my $granted = 'g' . int rand 2;
	my $grant = "namecheck_grant('$granted', 'holder', 'members'";
	my @actions = (
		([ rename => "CALL rename($who, '$name')" ]) x 5,
		[ swap => "CALL swap($who, $other)" ],
		([ release => _noted($name, 'false', "namecheck_release('$name', 'members')") ]) x 2,
		[ release => _noted($granted, 'false', "namecheck_release('$granted', 'members')") ],
		[ grant => _noted($granted, 'true', "$grant)") ],
		[ revoke => _noted($granted, 'false', "$grant, expires_at => '-infinity')") ],
		[ use => "INSERT INTO members VALUES (-1, '$granted')" ]);

	return @{ $actions[ rand @actions ] };
}

sub round
{
	my ($self) = @_;
	my (@actions, @faults);

	for my $session (@{$self})
	{
		my ($action, $statement) = _choose();
		my $end = $action eq 'use' || rand() < 0.15 ? 'ROLLBACK' : 'COMMIT';
		my ($before, $after) = map { sprintf 'DO $$ BEGIN PERFORM pg_sleep(%.4f); END $$', rand 0.004 } 1 .. 2;

		push @actions, $action;
		$session->start("BEGIN; $before; $statement; $after; $end");
	}
	for my $session (@{$self})
	{
		my $action = shift @actions;
		my $outcome = $session->finish_outcome || 'done';

		$outcomes{"$action $outcome"}++;
		push @faults, "$action: $outcome" if !grep { $_ eq $outcome } 'done', @{ $MAY_FAIL{$action} // [] };
	}
	return @faults, split /\n/x, $self->[0]->query('TABLE turnover_faults');
}

sub outcomes
{
	return \%outcomes;
}

sub quit
{
	my ($self) = @_;

	$_->quit for @{$self};
	return;
}

1;
