# More sources than shared memory has slots for.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Tables qw(users create_watched);

my $node = start_quiet_node('slots', 'namecheck.max_sources = 4');
my $dba = session($node);

# All have rows and one owner, so none has a claim to another's slot.
$dba->query(create_watched("table$_", 1) . "SELECT namecheck_rebuild('table$_')") for 1 .. 4;
$dba->query(users(1) . q{SELECT namecheck_watch('users', 'name')});
like($dba->error('SELECT namecheck_rebuild()'), qr/54000.*4[ ]sources/x, 'filters are limited in number');
is( $dba->query(
		q{INSERT INTO users VALUES (0, 'ann');
		  SELECT state, username_maybe_taken('eve'), username_available('eve')
		  FROM namecheck_status WHERE namespace = 'default'}),
	'unavailable|t|t', 'and one more source goes by its index');
is($dba->query('SELECT namecheck_verify() IS NULL'), 't', 'with no filter, nothing is verified');
$dba->query(q{SELECT namecheck_watch('users', 'name', 'table4')});
is($dba->query(q{SELECT namecheck_verify('table4') IS NULL}), 't', 'nor does a partly verified namespace give zero');
$dba->query($_)
  for q{UPDATE pg_class SET relhastriggers = false WHERE relname = 'table4'}, q{INSERT INTO table4 VALUES ('hidden')},
  q{UPDATE pg_class SET relhastriggers = true WHERE relname = 'table4'};
is($dba->query(q{SELECT namecheck_verify('table4')}), 1, 'but names that are found missing are counted');
$dba->query(q{SELECT namecheck_unwatch('users', 'name', 'table4')});
$dba->query('DROP TABLE table1');
$dba->ask_for_worker;
$dba->wait_until_ready;
is($dba->query(q{SELECT username_maybe_taken('ann'), username_maybe_taken('eve')}),
	't|f', 'until a slot comes free');

$dba->quit;
done_testing();
