# Starting servers and connecting to them.  The TAP tests run from a copy of the
# top folder, with the server's programs on PATH.

package Namecheck;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;

use Namecheck::Observer;
use Namecheck::Session;

our @EXPORT_OK = qw(
  start_node start_quiet_node start_primary start_standby restart_node
  wait_until_ready session observer phrase);

# start_node(NAME, conf => LINES, init => [ARGUMENTS])
#
# A running node that preloads namecheck, with the extension in "postgres".
sub start_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(@{ $options{init} // [] });
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = 'namecheck'\n" . ($options{conf} // ''));
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION namecheck');
	return $node;
}

# start_quiet_node(NAME [, SETTINGS [, INIT_ARGUMENT...]])
#
# A node that builds no filter unasked, since that could hide a lost name.
sub start_quiet_node
{
	my ($name, $settings, @init) = @_;

	return start_node($name, init => \@init, conf => <<~'EOT' . ($settings // ''));
		autovacuum = off
		log_statement = ddl
		namecheck.auto_rebuild = off
		EOT
}

# start_primary(NAME [, SETTINGS [, INIT_ARGUMENT...]])
#
# A quiet node that can have standbys, which inherit its settings.
sub start_primary
{
	my ($name, $settings, @init) = @_;

	return start_quiet_node($name, <<~'EOT' . ($settings // ''), allows_streaming => 1, @init);
		log_statement = none
		max_connections = 20
		max_prepared_transactions = 10
		shared_buffers = 16MB
		wal_keep_size = 1GB
		wal_retrieve_retry_interval = 50ms
		namecheck.memory = 8MB
		EOT
}

# start_standby(NAME, UPSTREAM_NODE [, SETTINGS])
#
# A running standby of a node that allows streaming, as start_primary()'s do.
sub start_standby
{
	my ($name, $upstream, $settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$upstream->backup($name);
	$node->init_from_backup($upstream, $name, has_streaming => 1);
	$node->append_conf('postgresql.conf', $settings // '');
	$node->start;
	return $node;
}

# restart_node(NODE [, SETTINGS])
#
# Stop and start it: "pg_ctl restart" would skip the wrapper that loads the
# sanitizers.
sub restart_node
{
	my ($node, $settings) = @_;

	$node->stop;
	$node->append_conf('postgresql.conf', $settings // '');
	$node->start;
	return;
}

# wait_until_ready(NODE [, DATABASE])
#
# Wait until there are sources and all are ready, the extension's own aside; die
# with the status if not.
sub wait_until_ready
{
	my ($node, $database) = @_;

	$database //= 'postgres';
	$node->poll_query_until($database,
		q{SELECT bool_and(state = 'ready') FROM namecheck_status WHERE NOT namespace ^@ 'namecheck_'})
	  or croak "sources did not become ready:\n"
	  . $node->safe_psql($database, 'TABLE namecheck_status');
	return;
}

# session(NODE [, DATABASE [, PSQL_ARGUMENT...]]): see Namecheck::Session.
sub session
{
	my ($node, $database, @arguments) = @_;

	return Namecheck::Session->new($node, $database // 'postgres', @arguments);
}

# observer(NODE [, OPTION => VALUE...]): see Namecheck::Observer.
sub observer
{
	my ($node, %options) = @_;

	return Namecheck::Observer->new($node, %options);
}

# phrase(TEXT...): a pattern for these pieces of text, in this order.
sub phrase
{
	my @pieces = @_;
	my $pattern = join '.*', map { quotemeta } @pieces;

	return qr/$pattern/xs;
}

1;
