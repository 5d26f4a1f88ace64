# Matching a long name against a long wildcard can be cancelled.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('wildcard');
my $session = session($node);

# A plain matcher compares each of the name's bytes with each of the wildcard's.
my $name = q{repeat('a', 1000000) || 'b'};
my %wildcards = (
	'at the end' => q{'*' || repeat('a', 990) || 'b'},
	'in the middle' => q{'*' || repeat('a', 990) || 'b*'},
	'after another' => q{'a*a*' || repeat('a', 990) || 'b'});

$session->query(
	q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

# The lock is taken as soon as the call returns, and outlives an error.  A call
# that overran the timeout and still returned did not look for the cancel, unless
# the timeout came at its very end.  That cannot be so of several timeouts.
sub heeds_cancel
{
	my ($call) = @_;

	for my $timeout (100, 150, 220, 330)
	{
		my $answer = $session->outcome(
			"SET statement_timeout = $timeout;
			 SELECT CASE WHEN $call THEN pg_try_advisory_lock(1) END;
			 RESET statement_timeout");
		my $returned = $session->query('SELECT pg_advisory_unlock(1)');

		return 1 if "$answer $returned" =~ /\A(?:57014[ ]f|t[ ]t)\z/x;
	}
	return 0;
}

for my $place (sort keys %wildcards)
{
	$session->query("SELECT namecheck_reserve(ARRAY[$wildcards{$place}])");
	is($session->outcome(q{SELECT username_available(repeat('a', 1200) || 'b'), username_available(repeat('a', 1200))}),
		'f|t', "a long part $place matches");

	for my $call ("username_maybe_taken($name)", "NOT username_available($name)")
	{
		ok(heeds_cancel($call), "a long part $place: $call is quick, or is cancelled");
	}
	$session->query("SELECT namecheck_unreserve(ARRAY[$wildcards{$place}])");
}

$session->quit;
$node->stop;
done_testing();
