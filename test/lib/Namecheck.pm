# What the TAP tests share.  They run from a copy of the top folder, with the
# server's programs on PATH.

package Namecheck;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;

use Namecheck::Session;

our @EXPORT_OK = qw(start_node start_standby wait_until_ready session phrase);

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

# start_standby(NAME, UPSTREAM_NODE [, SETTINGS])
#
# A running standby of a node made with init => [ allows_streaming => 1 ].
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

# wait_until_ready(NODE [, DATABASE])
#
# Wait until there are sources and all are ready; die with the status if not.
sub wait_until_ready
{
	my ($node, $database) = @_;

	$database //= 'postgres';
	$node->poll_query_until($database,
		q{SELECT bool_and(state = 'ready') FROM namecheck_status})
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

# phrase(TEXT...): a pattern for these pieces of text, in this order.
sub phrase
{
	my @pieces = @_;
	my $pattern = join '.*', map { quotemeta } @pieces;

	return qr/$pattern/xs;
}

1;
