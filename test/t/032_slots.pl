# More sources than shared memory has slots for.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('slots');
my $dba = session($node);

# Thirty-two columns in each of 32 tables fill every slot.  Their triggers are
# written as a dump has them, which is quicker than watching.
my $columns = join ', ', map { "c$_ text UNIQUE" } 1 .. 32;
for my $table (map { "wide$_" } 1 .. 32)
{
	my $triggers = join q{}, map {
		"CREATE TRIGGER t$_ AFTER INSERT OR UPDATE ON $table FOR EACH ROW
		 EXECUTE FUNCTION namecheck_trigger('1', '$table', 'c$_', 'capacity=10');
		 ALTER TABLE $table ENABLE ALWAYS TRIGGER t$_;"
	} 1 .. 32;

	$dba->query("BEGIN; CREATE TABLE $table ($columns); $triggers
				 SELECT namecheck_rebuild('$table'); COMMIT");
}
$dba->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name')});
like($dba->error('SELECT namecheck_rebuild()'), qr/54000.*1024[ ]sources/x, 'filters are limited in number');
is( $dba->query(
		q{INSERT INTO users VALUES ('ann');
		  SELECT state, username_maybe_taken('eve'), username_available('eve')
		  FROM namecheck_status WHERE namespace = 'default'}),
	'unavailable|t|t', 'and one more source goes by its index');
$dba->query('DROP TABLE wide1');
$dba->ask_for_worker;
$dba->wait_until_ready;
is($dba->query(q{SELECT username_maybe_taken('ann'), username_maybe_taken('eve')}),
	't|f', 'until a slot comes free');

$dba->quit;
done_testing();
