# The SQL of the manual's page on Citus, on a cluster.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session);
use Namecheck::Citus qw(start_cluster);
use Namecheck::Docs qw(statements run_statement);

my ($coordinator) = start_cluster(2);
my $session = session($coordinator);

$session->query('DROP EXTENSION namecheck');
run_statement($session, $_) for statements('docs/citus.md');

$session->quit;
done_testing();
