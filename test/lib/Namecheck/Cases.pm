# Table-driven tests of what a change does to a ready source.  Each case runs
# twice: once rolled back, and once committed.
#
#	name		a label
#	setup		SQL that creates and fills a table in the schema "app"
#	watch		the arguments of namecheck_watch()
#	change		the SQL under test; it must not fail
#	state		the state that it leaves, "ready" unless given,
#	detail		and a pattern for the detail
#	undone		the state after a rollback, "ready" unless given
#	names		a query for the live names after the change
#	names_before	and one for those before it
#	unwatch		1 if the cure is to stop watching
#	signup		an INSERT that must be noticed once the source is ready again
#	exact		0 if the exact checks cannot work after the change
#	alone		1 if the change cannot run in a transaction block
#	snapshot	0 if the change or its cure waits for old snapshots

package Namecheck::Cases;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;

use Namecheck qw(session observer phrase);
use Namecheck::Tables qw(users);

our @EXPORT_OK = qw(run_cases);

sub _prepare
{
	my ($observer, $case) = @_;

	$observer->query(
		qq{DROP SCHEMA IF EXISTS app, other CASCADE; CREATE SCHEMA app;
		   $case->{setup};
		   SELECT namecheck_watch($case->{watch}); SELECT namecheck_rebuild()});
	$observer->begin(snapshot => $case->{snapshot});
	$observer->expect("$case->{name}, before", names => $case->{names_before});
	return;
}

# The change holds its locks meanwhile, so this shows that checks take none.
sub _roll_back
{
	my ($observer, $writer, $case) = @_;
	my $held = $observer->live_names($case->{names_before});
	my %undone = (
		state => $case->{undone},
		detail => $case->{undone} && phrase('A write could not be added'));

	$writer->query("BEGIN; $case->{change}");
	is( $writer->answers($writer->live_names($case->{names})),
		'0 missed, ' . ($case->{state} ? 'all maybe' : 'filtering'),
		"$case->{name}, seen from its own transaction");
	$observer->expect("$case->{name}, uncommitted", %undone, held => $held, exact => 0);

	$writer->query('ROLLBACK');
	$observer->expect("$case->{name}, rolled back", %undone, held => $held);
	$observer->recover("$case->{name}, rolled back", held => $held) if $case->{undone};
	is($writer->answers($held, exact => 1),
		'0 missed, filtering', "$case->{name}, rolled back, in its own session");
	return;
}

sub _commit
{
	my ($observer, $writer, $case) = @_;

	$writer->query($case->{alone} ? $case->{change} : "BEGIN; $case->{change}; COMMIT");
	$observer->expect($case->{name}, %{$case}{qw(state detail names exact)});
	return if ($case->{state} // '') eq 'none';

	if ($case->{unwatch})
	{
		$observer->query($observer->cure);
		$observer->expect("$case->{name}, cured", state => 'none', names => $case->{names});
		return;
	}
	$observer->recover($case->{name}, names => $case->{names}) if $case->{state};
	$writer->query($case->{signup});
	$observer->expect("$case->{name}, then a sign-up", names => $case->{names});
	return;
}

# run_cases(NODE, {DEFAULTS}, CASE...)
sub run_cases
{
	my ($node, $defaults, @cases) = @_;

	$node->safe_psql('postgres', 'ALTER DATABASE postgres SET search_path = app, public');
	my $observer = observer($node);
	my $writer = session($node);

	for my $given (@cases)
	{
		my %case = (
			setup => users(),
			watch => q{'users', 'name'},
			signup => q{INSERT INTO users VALUES (1, 'newcomer')},
			%$defaults, %$given);

		_prepare($observer, \%case);
		_roll_back($observer, $writer, \%case) unless $case{alone};
		_commit($observer, $writer, \%case);
		$observer->commit;
	}
	$_->quit for $observer, $writer;
	return;
}

1;
