#!/usr/bin/perl
#
# Clients insert, rename, delete and check, beside rebuilds, VACUUM, mirrors and
# clean restarts.  Namecheck::Load has the workload, and the settings for a
# longer run.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary session);
use Namecheck::Load qw(create_users);

my $node = start_primary('primary',
	"namecheck.auto_rebuild = on\ndeadlock_timeout = 50ms");

for ([ plain => 'false' ], [ counting => 'true' ])
{
	my ($kind, $counting) = @{$_};
	my $session = session($node);

	$session->query(create_users($counting));
	$session->build_by_worker('users');
	$session->quit;

	my $load = Namecheck::Load->start($node, $kind, restarts => 1);
	do { $load->maintain } while $load->is_running || $load->restart;
	$load->finish;

	$session = session($node);
	$session->is_sound('users', "$kind: sound at the end");
	$session->quit;
}

done_testing();
