#!/usr/bin/perl
#
# A standby is checked, rebuilt and mirrored while it follows a primary under load.
# Then it is promoted, and takes that load itself with the filter that it had.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Load qw(create_users);

my $primary = start_primary('primary', 'deadlock_timeout = 50ms');
my $writer = session($primary);

# With counting, a name that replay has counted too seldom shows after promotion.
$writer->query(create_users('true'));

# No query is cancelled, and replay seldom has to wait.
my $standby = start_standby('standby', $primary,
	"hot_standby_feedback = on\nmax_standby_streaming_delay = -1");
my $reader = session($standby);

$writer->wait_until('backend_xmin IS NOT NULL FROM pg_stat_replication');
$_->build_by_worker('users') for $writer, $reader;

my @loads = (
	Namecheck::Load->start($primary, 'primary'),
	Namecheck::Load->start($standby, 'standby'));
do { $_->maintain for @loads } while $loads[0]->is_running;
$_->finish for @loads;
$writer->wait_for_replay($reader);
$reader->is_sound('users', 'the standby is sound when it has caught up');

$writer->quit;
$primary->stop('immediate');
$standby->promote;

# No rebuild from here on, as it would mend the counts.
Namecheck::Load->start($standby, 'promoted')->finish;
$reader->is_sound('users', 'and after it has been the primary');

$reader->quit;
done_testing();
