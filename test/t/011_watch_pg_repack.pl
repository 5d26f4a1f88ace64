# pg_repack swaps a table's files for a copy that no trigger of ours has seen.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node observer phrase);
use Namecheck::Tables qw(users);

my ($shared) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'pg_repack is not installed for this server'
  unless -e "$shared/extension/pg_repack.control";

my $node = start_quiet_node('repack', 'namecheck.debug_range_lock = 1');
my $observer = observer($node);

# pg_repack waits for every open transaction, so the checking sessions have none.
$observer->query(
	users(2000) . q{
	CREATE EXTENSION pg_repack;
	ALTER TABLE users ADD PRIMARY KEY (id);
	SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});
$observer->expect('before');

$node->command_ok([qw(pg_repack --only-indexes -t users postgres)], 'the indexes are repacked');
$observer->expect('new indexes');

$node->command_ok([qw(pg_repack -t users postgres)], 'the table is repacked');
$observer->query(q{INSERT INTO users VALUES (0, 'newcomer')});
$observer->expect('a new table', state => 'stale', detail => phrase('have changed'));

$observer->hold_builds;
$observer->ask_for_worker;
$observer->wait_for_progress;
$node->command_ok([ qw(pg_repack -t users --order-by), 'id DESC', 'postgres' ],
	'and again, backwards, during a build');
$observer->release_builds;
$observer->wait_until_ready;
$observer->expect('afterwards');

$observer->quit;
done_testing();
