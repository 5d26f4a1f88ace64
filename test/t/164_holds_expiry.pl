# On a quiet server, a worker deletes what has expired.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);

my $node = start_primary('primary', "autovacuum_naptime = 1\nlog_min_messages = debug1");
my $dba = session($node);
my $rows = q{(SELECT string_agg(name, ' ' ORDER BY name) FROM (
	SELECT name FROM namecheck_data.namecheck_hold UNION ALL SELECT name FROM namecheck_data.namecheck_reservation) AS kept)};

$dba->query(<<~'EOT');
	CREATE TABLE users (name text UNIQUE);
	INSERT INTO users SELECT 'user' || i FROM generate_series(1, 6000) AS i;
	SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day');
	SELECT namecheck_reserve('{permanent}'), namecheck_grant('granted', 'g'), username_hold('lasting', 'l', '1 day');
	SELECT namecheck_reserve('{brief, brief*}', expires_at => now() + '1 day'),
		namecheck_grant('invited', 'g', expires_at => now() + '1 day'), username_hold('held', 'h');
	DELETE FROM users;
	UPDATE namecheck_data.namecheck_hold SET expires_at = now() WHERE name NOT IN ('granted', 'lasting');
	UPDATE namecheck_data.namecheck_reservation SET expires_at = now() WHERE name <> 'permanent'
	EOT

# The server knows nothing of them after a restart.
$dba->quit;
restart_node($node);
$dba = session($node);

my $standby = start_standby('standby', $node, 'autovacuum = on');
my $reader = session($standby);
my ($migration, $writer) = map { session($node) } 1 .. 2;

$migration->query('BEGIN; LOCK namecheck_data.namecheck_reservation IN SHARE MODE');
$writer->query(q{BEGIN; DELETE FROM namecheck_data.namecheck_hold WHERE name = 'user1'});
$dba->query('ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf()');
$dba->wait_until("$rows = 'brief brief* granted lasting permanent user1'");
pass('a locked table and a locked row are passed over');

$_->query('ROLLBACK') for $migration, $writer;
$dba->wait_until("$rows = 'granted lasting permanent'");
is( $dba->query(q{SELECT string_agg((username_check(n)).reason, ' ') FROM unnest('{briefly, user1, granted, permanent}'::text[]) n}),
	'available available held reserved', 'only what had expired is gone');
is($dba->query(q{SELECT count(*) FROM namecheck_status WHERE state = 'ready'}), 0, 'and no filter was built unasked');

# Counts the lines of a server's log that match, from an offset on.
sub logged
{
	my ($server, $pattern, $offset) = @_;

	return scalar(() = PostgreSQL::Test::Utils::slurp_file($server->logfile, $offset) =~ /$pattern/g);
}

my $started = qr/starting[ ]background[ ]worker[ ]process[ ]"namecheck/x;

$dba->wait_until(q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type ~ '^(namecheck|autovacuum) worker')});
cmp_ok(logged($node, $started, 0), '>', 0, 'that took a worker');

my $offset = -s $node->logfile;

$node->wait_for_log(qr/(?:autovacuum:[ ]processing[ ]database[ ]"postgres".*){2}/sx, $offset);
is(logged($node, $started, $offset), 0, 'none starts while nothing has expired');

$dba->wait_for_replay($reader);
is($reader->query("SELECT $rows"), 'granted lasting permanent', 'a standby replays the deletions');
is(logged($standby, $started, 0), 0, 'and starts no worker of its own');

$dba->query(q{SELECT namecheck_reserve('{late}', expires_at => now() + '1 day')});
$node->safe_psql('template1', 'ALTER DATABASE postgres ALLOW_CONNECTIONS false');
$dba->query(q{UPDATE namecheck_data.namecheck_reservation SET expires_at = now() WHERE name = 'late'});
$dba->wait_until("$rows = 'granted lasting permanent'");
pass('the worker also enters a database that allows no connections');

$_->quit for $dba, $reader, $migration, $writer;
done_testing();
