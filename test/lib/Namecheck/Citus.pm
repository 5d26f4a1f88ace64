# A Citus cluster.  Using this module skips the test where Citus is not installed.
#
#	start_cluster(WORKERS [, SETTINGS])	the coordinator and its workers, with the extension
#	start_spare(NAME [, SETTINGS])		a node with Citus that is in no cluster yet
#	address(NODE)						its host and port, as arguments for Citus's functions
#	distributed(TABLE, NAMESPACE)		SQL for a new table that is distributed by name, and watched
#	shard_of(NAME [, TABLE])			SQL for the number of a name's shard
#	node_of(SESSION, NAME, NODE...)		which of these nodes has that shard of "users"
#	move_call(SHARD, FROM, TO, MODE)	SQL that moves a shard
#	request(KIND, ARGUMENT...)			a request between nodes, as a bytea literal; see src/citus/request.c
#	node_call(KIND, ARGUMENT...)		SQL that makes it, for the namespace "default"
#	rolled_back(SESSION, SQL)			its outcome, in a transaction that is then undone

package Namecheck::Citus;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(first);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_cluster start_spare address distributed shard_of node_of move_call request node_call rolled_back);

my ($shared) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'Citus is not installed for this server' unless -e "$shared/extension/citus.control";

sub start_spare
{
	my ($name, $settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);
	my $host = $node->host;

	$node->init(allows_streaming => 'logical');
	$node->append_conf('postgresql.conf', <<~"EOT" . ($settings // ''));
		shared_preload_libraries = 'citus, namecheck'
		log_statement = ddl
		max_connections = 100
		max_prepared_transactions = 100
		max_worker_processes = 24
		shared_buffers = 16MB
		citus.local_hostname = '$host'
		citus.node_conninfo = 'sslmode=disable'
		citus.shard_count = 4
		namecheck.auto_rebuild = off
		EOT
	$node->start;

	# A split needs Citus's own plugin, which the latest minor releases must be told to allow.
	$node->safe_psql('postgres', <<~'EOT');
		CREATE EXTENSION citus;
		SELECT format('ALTER SYSTEM SET %I = pgoutput, citus', name) FROM pg_settings WHERE name = 'output_plugin_libraries' \gexec
		SELECT pg_reload_conf();
		EOT
	return $node;
}

sub address
{
	my ($node) = @_;

	return sprintf q{'%s', %d}, $node->host, $node->port;
}

sub start_cluster
{
	my ($workers, $settings) = @_;
	my ($coordinator, @workers) = map { start_spare($_, $settings) } 'coordinator', map { "worker$_" } 1 .. $workers;

	$coordinator->safe_psql('postgres', 'SELECT citus_set_coordinator_host(' . address($coordinator) . ')');
	$coordinator->safe_psql('postgres', 'SELECT citus_add_node(' . address($_) . ')') for @workers;
	$coordinator->safe_psql('postgres', 'CREATE EXTENSION namecheck');
	note $coordinator->safe_psql('postgres', 'SELECT citus_version(), version()');
	return ($coordinator, @workers);
}

sub distributed
{
	my ($table, $namespace) = @_;

	return qq{CREATE TABLE $table (name text PRIMARY KEY, age int); SELECT create_distributed_table('$table', 'name');
			  SELECT namecheck_watch('$table', 'name', '$namespace')};
}

sub shard_of
{
	my ($name, $table) = @_;

	return sprintf q{get_shard_id_for_distribution_column('%s', '%s')}, $table // 'users', $name;
}

sub node_of
{
	my ($session, $name, @nodes) = @_;
	my $port = $session->query('SELECT nodeport FROM pg_dist_shard_placement WHERE shardid = ' . shard_of($name));

	return first { $_->port == $port } @nodes;
}

sub move_call
{
	my ($shard, $from, $to, $mode) = @_;

	return sprintf q{SELECT citus_move_shard_placement(%s, %s, %s, '%s')}, $shard, address($from), address($to), $mode;
}

# A reference stands for an integer, undef for a null, and anything else for a string.
sub request
{
	my ($kind, @arguments) = @_;
	my @kinds = qw(check maybe mirror maintain find_hold store_rows store_holds take_turn);
	my $bytes = pack 'CC', 2, first { $kinds[$_] eq $kind } 0 .. $#kinds;

	unshift @arguments, \0 if $kind =~ /^(?:store|take)_/x;    # the nonce
	$bytes .= ref ? pack('q>', ${$_}) : defined ? pack('q>/a*', $_) : pack('q>', -1) for @arguments;
	return sprintf q{'\x%s'}, unpack 'H*', $bytes;
}

sub node_call
{
	my (@request) = @_;

	return sprintf q{namecheck_data.namecheck_node_call('default', %s)}, request(@request);
}

sub rolled_back
{
	my ($session, $sql) = @_;
	my $outcome = $session->outcome("BEGIN; $sql");

	$session->query('ROLLBACK');
	return $outcome;
}

1;
