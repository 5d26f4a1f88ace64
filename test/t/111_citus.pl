# Citus moves a table's rows into shards, where no trigger or scan of ours sees them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my ($shared) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'Citus is not installed for this server' unless -e "$shared/extension/citus.control";

my $node = start_node(
	'citus', conf => q{
	shared_preload_libraries = 'citus, namecheck'
	citus.enable_statistics_collection = off
	citus.node_conninfo = 'sslmode=disable'
	citus.shard_count = 2
	max_prepared_transactions = 10
	namecheck.auto_rebuild = off});
my ($host, $port) = ($node->host, $node->port);

# The node is its own only worker, and reaches itself as the test does.
$node->append_conf('postgresql.conf', "citus.local_hostname = '$host'");
$node->reload;

my ($dba, $app) = map { session($node) } 1 .. 2;
my $watch = q{SELECT namecheck_watch('users', 'name')};
my $check = q{SELECT usernames_maybe_taken('{taken,free}'), username_available('taken'), username_available('free')};

sub create_users
{
	$dba->query(
		q{DROP TABLE IF EXISTS users; CREATE TABLE users (name text PRIMARY KEY, country text);
		  INSERT INTO users VALUES ('taken')});
	return;
}

create_users();
is($app->query("$watch, namecheck_rebuild(); $check"), "|1\n{t,f}|f|t", 'a session checks names before Citus comes');

$dba->query(
	qq{CREATE EXTENSION citus; SELECT citus_set_coordinator_host('$host', $port);
	   SELECT citus_set_node_property('$host', $port, 'shouldhaveshards', true);
	   CREATE TABLE countries (code text PRIMARY KEY); SELECT create_reference_table('countries')});
is($app->query($check), '{t,f}|f|t', 'and after, in an ordinary table');

sub gives_no_answers
{
	my ($label, $session) = @_;

	return is_deeply(
		[
			map { $session->outcome("SELECT $_") } q{usernames_maybe_taken('{taken,newcomer,free}')},
			q{username_maybe_taken('newcomer')}, q{username_available('newcomer')}, q{username_check('taken')},
			q{username_suggest('taken')}, q{state FROM namecheck_status WHERE table_name = 'users'::regclass}
		],
		[ '{t,t,t}', 't', ('0A000') x 3, 'unavailable' ],
		$label);
}

my %kinds = (
	'a distributed table' => q{SELECT create_distributed_table('users', 'name')},
	'a reference table' => q{SELECT create_reference_table('users')},
	'a table with a foreign key to a reference table' => 'ALTER TABLE users ADD FOREIGN KEY (country) REFERENCES countries',
	"a local table in Citus's metadata" => q{SELECT citus_add_local_table_to_metadata('users')});

for my $kind (sort keys %kinds)
{
	create_users();
	$dba->query($kinds{$kind});
	is($dba->outcome($watch), 42809, "$kind cannot be watched");

	create_users();
	$dba->query("$watch, namecheck_rebuild()");
	is($app->query($check), '{t,f}|f|t', "a table that is not yet $kind can");

	# Citus distributes a table that has triggers only if told that it may.
	is($dba->outcome("BEGIN; SET LOCAL citus.enable_unsafe_triggers = on; $kinds{$kind}; COMMIT"), '', 'it becomes one');
	is($dba->outcome(q{INSERT INTO users VALUES ('newcomer')}), '', 'it takes a write');

	$dba->outcome('SELECT namecheck_rebuild()');
	gives_no_answers("$kind gives an open session no answers", $app);
	my $newcomer = session($node);
	gives_no_answers('nor a new one', $newcomer);
	$newcomer->quit;
}

$_->quit for $dba, $app;
done_testing();
