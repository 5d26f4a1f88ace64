# Crashes under load, and a server that does not preload the library.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node restart_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node(
	'crash', q{
	restart_after_crash = on
	max_prepared_transactions = 1
	namecheck.debug_range_lock = 1});
my $observer = observer($node);
my $script = PostgreSQL::Test::Utils::tempdir . '/signup.sql';
my %unbuilt = (state => 'building', detail => phrase('no filter yet'));

append_to_file(
	$script, q{
	\set id random(1, 1000000000)
	INSERT INTO users VALUES (0, 'load' || :id) ON CONFLICT DO NOTHING;
	SELECT 1 / username_maybe_taken('load' || :id)::int;
});
$observer->query(users(3000) . q{SELECT namecheck_watch('users', 'name'); SELECT namecheck_rebuild()});

sub reconnect
{
	$observer->quit;
	$node->poll_query_until('postgres', 'SELECT true') or BAIL_OUT('the server did not come back');
	$observer = observer($node);
	$observer->begin;
	return;
}

my %crashes = (
	'a fast stop' => sub { $node->stop('fast') },
	'an immediate stop' => sub { $node->stop('immediate') },
	'a killed backend' => sub {
		kill 'KILL', $observer->query(q{SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'load'});
	},
	'a killed worker' => sub { kill 'KILL', $observer->query($observer->processes('worker')) });
my $seed = 0;

for my $crash (sort keys %crashes)
{
	my $output;

	# A worker is halfway through a replacement, and a sign-up is prepared.
	$seed++;
	$observer->query(
		qq{BEGIN; INSERT INTO users VALUES (0, 'prepared$seed'); PREPARE TRANSACTION 'signup';
		   SELECT namecheck_rebuild(capacity => 2000)});
	$observer->hold_builds;
	$observer->ask_for_worker;
	$observer->wait_for_progress;

	my $goal = $observer->query('SELECT count(*) + 200 FROM users');
	my $load = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=2', "--random-seed=$seed", '--rate=1000',
			"--time=$PostgreSQL::Test::Utils::timeout_default",
			"--file=$script", $node->connstr('postgres') . ' application_name=load'
		],
		\undef, '>&', \$output);

	$observer->wait_until("count(*) >= $goal FROM users");
	$crashes{$crash}->();
	$load->finish;
	unlike($output, qr/ERROR:/x, "up to $crash, every write worked and was noticed");
	$node->start if $crash =~ /stop/x;

	reconnect();
	is($observer->query("SELECT count(*) >= $goal FROM users"), 't', 'the sign-ups are there');
	if ($crash eq 'a fast stop')
	{
		$observer->expect("after $crash, the saved filter", verify => 1, detail => phrase('overfull'));
		$observer->query('SELECT namecheck_rebuild(capacity => 50000)');
	}
	else
	{
		$observer->expect("after $crash", %unbuilt);
		$observer->recover($crash);
	}
	$observer->query(q{COMMIT PREPARED 'signup'});
	$observer->expect('the prepared sign-up');
	$observer->commit;
}

$observer->quit;
restart_node($node, "shared_preload_libraries = ''\nnamecheck.auto_rebuild = on");
$observer = observer($node);
$observer->begin;

my %not_preloaded = (
	state => 'unavailable',
	detail => phrase('not preloaded', 'Add namecheck to shared_preload_libraries and restart'));
my $dba = session($node);

$observer->expect('with no preload', %not_preloaded);
$observer->commit;
$observer->query(
	q{DROP EXTENSION namecheck CASCADE; CREATE EXTENSION namecheck;
	  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin}');
	  TRUNCATE users; INSERT INTO users VALUES (1, 'ann'), (2, 'bob');
	  UPDATE users SET name = 'bobby' WHERE id = 2; VACUUM FULL users});
$observer->begin;
$observer->expect('installing, watching and writing work', %not_preloaded);
is( $dba->query(
		q{SELECT reason, decided_by FROM unnest('{ann,bob,admin,a!b}'::text[]) AS name, username_check(name)}),
	"taken|index\navailable|index\nreserved|reserved\nbad_character|rules",
	'the exact check still works');
like($dba->error(q{INSERT INTO users VALUES (0, 'admin')}), qr/23514/x, 'reservations are still enforced');
like($dba->error($_), phrase('55000', 'not preloaded', 'shared_preload_libraries'), "$_ says what to set")
  for 'SELECT namecheck_rebuild()', q{SELECT namecheck_export('users', 'name')};
is($dba->query('SELECT namecheck_verify() IS NULL'), 't', 'nothing is verified');

$_->quit for $observer, $dba;
restart_node($node, "shared_preload_libraries = 'namecheck'\nnamecheck.auto_rebuild = off");
$observer = observer($node);
$observer->recover('preloaded again');
$observer->quit;

done_testing();
