# A slow pattern or CHECK can be cancelled, in a check, a write and an audit.  So
# can matching a long name against a long wildcard.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('cancel');
my $session = session($node);

# Back references make the engine try every way to split the name.
my $slow = q{'(a*)(a*)(a*)(a*)(a*)(a*)b\6\5\4\3\2\1'};
my $name = q{repeat('a', 1000) || 'b' || repeat('a', 999)};

sub is_cancelled
{
	my ($sql, $label) = @_;

	like($session->error("BEGIN; SET LOCAL statement_timeout = '100ms'; $sql; ROLLBACK"), qr/57014/x, $label);
	return;
}

$session->query(
	"CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ($name);
	 SELECT namecheck_watch('users', 'name'), namecheck_set_option('pattern', $slow)");
is_cancelled("SELECT username_available($name)", 'a pattern in a check');
is_cancelled("INSERT INTO users VALUES ('a' || $name)", 'a pattern in a write');
is_cancelled('SELECT namecheck_audit()', 'a pattern in an audit');

my $ask = q{SELECT username_available('aba'), username_available('ab')};

is($session->query($ask), 't|f', 'the pattern works afterwards');

$session->query(
	"SELECT namecheck_set_option('pattern', NULL);
	 ALTER TABLE users ADD CHECK (name ~ ('^' || $slow || '\$')) NOT VALID");
is_cancelled("SELECT username_available($name)", "a CHECK $_") for 'at its first use', 'once it is compiled';
is_cancelled('SELECT namecheck_audit()', 'a CHECK in an audit');
is($session->query($ask), 't|f', 'the CHECK works afterwards');

# A plain matcher compares each of the name's bytes with each of the wildcard's.
my $long_name = q{repeat('a', 1000000) || 'b'};
my %wildcards = (
	'at the end' => q{'*' || repeat('a', 990) || 'b'},
	'in the middle' => q{'*' || repeat('a', 990) || 'b*'},
	'after another' => q{'a*a*' || repeat('a', 990) || 'b'});

$session->query(
	q{DROP TABLE users; CREATE TABLE users (name text UNIQUE);
	  SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

# The lock is taken as soon as the call returns, and outlives an error.  A call
# that overran the timeout and still returned did not look for the cancel, unless
# the timeout came at its very end.  That cannot be so of several timeouts.
sub heeds_cancel
{
	my ($call) = @_;

	for my $timeout (100, 150, 220, 330)
	{
		my $answer = $session->outcome(
			"BEGIN; SET LOCAL statement_timeout = $timeout;
			 SELECT CASE WHEN $call THEN pg_try_advisory_lock(1) END;
			 ROLLBACK");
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

	for my $call ("username_maybe_taken($long_name)", "NOT username_available($long_name)")
	{
		ok(heeds_cancel($call), "a long part $place: $call is quick, or is cancelled");
	}
	$session->query("SELECT namecheck_unreserve(ARRAY[$wildcards{$place}])");
}

$session->quit;
$node->stop;
done_testing();
