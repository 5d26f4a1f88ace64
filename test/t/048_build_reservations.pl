# The filter of the reserved names is a source like any other.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('reservations', conf => 'namecheck.auto_rebuild = off');

$node->safe_psql(
	'postgres', q{
	CREATE ROLE alice LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor; GRANT CREATE ON SCHEMA public TO alice});

my $dba = session($node);
my ($alice, $monitor) = map { session($node, 'postgres', -U => $_) } qw(alice monitor);
my $ns = q{'namecheck_reservation'};
my $row = "FROM namecheck_status WHERE namespace = $ns";
my $check = q{SELECT usernames_maybe_taken('{admin,root,staff1,free}')};

$alice->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});
is($dba->query("SELECT count(*) $row"), 0, 'it is not listed before the first reservation');

$alice->query(q{SELECT namecheck_reserve('{admin,staff*}')});
is($dba->query("SELECT table_name, column_name $row"), 'namecheck_data.namecheck_reservation|name', 'and is after it');
is_deeply([ map { $_->query("SELECT count(*) $row") } $monitor, $alice ], [ 1, 0 ], 'for pg_monitor too, and no other role');
is($alice->outcome("SELECT namecheck_$_($ns)"), 42501, "namecheck_$_ is for the table's owner") for qw(rebuild verify);

like($dba->outcome("SELECT namecheck_rebuild($ns)"), qr/\A[12]\z/x, 'who can rebuild it');
$alice->query(q{SELECT namecheck_reserve('{root}')});
is($dba->outcome("SELECT namecheck_verify($ns), state $row") . $dba->messages, '0|ready', 'and verify it');
is($alice->query($check), '{t,t,t,f}', 'checks go by it');

for my $case (
	[ 'VACUUM FULL namecheck_data.namecheck_reservation', 'stale' ],
	[ 'ALTER TABLE namecheck_data.namecheck_reservation DISABLE TRIGGER ALL', 'unavailable' ])
{
	my ($change, $state) = @$case;

	$dba->query($change);
	is($dba->query("SELECT state $row"), $state, "after $change, it is $state");
	is($alice->query($check), '{t,t,t,f}', 'and checks are still right');
	$dba->outcome("SELECT namecheck_verify($ns)");
	like($dba->messages, qr/WARNING/x, 'namecheck_verify warns that it verified nothing');
}

$dba->query('DELETE FROM namecheck_data.namecheck_reservation');
is($dba->query("SELECT count(*) $row"), 1, 'it stays listed when the last reservation goes');

# A stranger's trigger in that namespace can neither add to the reservations nor hide any.
$dba->query(
	q{DROP EXTENSION namecheck CASCADE; CREATE EXTENSION namecheck;
	  SELECT namecheck_watch('users', 'name'), namecheck_rebuild(), namecheck_reserve('{admin,root,staff*}')});
$alice->query(q{CREATE TABLE decoy (name text UNIQUE); INSERT INTO decoy VALUES ('free')});
$alice->outcome("SELECT namecheck_watch('decoy', 'name', $ns)");
$dba->outcome("SELECT namecheck_rebuild($ns)");
is($alice->query($check), '{t,t,t,f}', "another table cannot stand in for the extension's");

$_->quit for $dba, $alice, $monitor;
done_testing();
