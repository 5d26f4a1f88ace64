# A slow pattern or CHECK can be cancelled, in a check, a write and an audit.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('slow_patterns');
my $session = session($node);

# Back references make the engine try every way to split the name.
my $slow = q{'(a*)(a*)(a*)(a*)(a*)(a*)b\6\5\4\3\2\1'};
my $name = q{repeat('a', 1000) || 'b' || repeat('a', 999)};

sub is_cancelled
{
	my ($sql, $label) = @_;

	like($session->error("SET statement_timeout = '100ms'; $sql; RESET statement_timeout"), qr/57014/x, $label);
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

$session->quit;
$node->stop;
done_testing();
