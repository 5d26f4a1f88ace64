#!/usr/bin/perl
#
# The sharding recipe of docs/replicas.md, as the page has it, on three servers.

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(wait_until_ready session);
use Namecheck::Tables qw(names add_names);

# The page's blocks of SQL, by their opening comments.
my %recipe = slurp_file('docs/replicas.md') =~ /^```postgresql\n-- (.*?)\n(.*?)^```/msg;

sub step
{
	my ($title) = @_;

	return $recipe{$title} // croak "the page has no block \"$title\"";
}

my $coordinator = PostgreSQL::Test::Cluster->new('coordinator');
$coordinator->init;
$coordinator->backup_fs_cold('empty');
$coordinator->start;

my @nodes = map { PostgreSQL::Test::Cluster->new("shard$_") } 0, 1;
for my $node (@nodes)
{
	$node->init_from_backup($coordinator, 'empty');
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'namecheck'");
	$node->start;
	$node->safe_psql('postgres', step('On each shard'));
	wait_until_ready($node);
}

# The servers' addresses are all that we change.
my @addresses =
  map { sprintf q{host '%s', port '%d', dbname 'postgres'}, $_->host, $_->port } @nodes;
my $setup = step('On the coordinator');
my $servers = () = $setup =~ /CREATE SERVER/g;
$setup =~ s/host 'shard([01])[.]example', port '5432'/$addresses[$1]/g == $servers
  or croak 'the page names a server that the test does not have';

my @shards = map { session($_) } @nodes;
my $client = session($coordinator);

$client->query($setup);
is($client->query(step('To check a name')), 't|available|filter', 'a filter answers');
$client->query(q{INSERT INTO users VALUES ('alice');} . add_names('users', 'user', 1000));
is($client->query(step('To check a name')), 'f|taken|index', 'the name is then taken');
like($client->error(q{INSERT INTO users VALUES ('ALICE')}),
	qr/23505/, 'and its shard refuses it, in any case');
cmp_ok($_->query('SELECT count(*) FROM users'), '>', 400, 'a shard has its share')
  for @shards;

sub count_answers
{
	my ($names, $condition) = @_;

	return $client->query(
		"WITH answers AS (INSERT INTO name_check $names RETURNING *)
		 SELECT count(*) FROM answers WHERE $condition");
}

is(count_answers(names('USER', 1000), q{reason = 'taken'}),
	1000, 'every check goes to the shard that has the name');
is(count_answers(names('nobody', 1000), q{available AND decided_by = 'filter'}),
	1000, 'free names are ruled out by the filters');
is( $client->query(
		q{BEGIN; SELECT FROM postgres_fdw_disconnect_all();}
		  . step('To check a name')
		  . 'SELECT count(*), pg_current_xact_id_if_assigned() FROM postgres_fdw_get_connections();
			 COMMIT'),
	"f|taken|index\n1|",
	'a check asks one shard, and takes no transaction ID');

$_->query(q{SELECT namecheck_reserve('{admin}')}) for @shards;
is(count_answers(q{VALUES ('Admin')}, q{reason = 'reserved'}), 1, 'reservations apply');

# The merged filter

sub count_merged
{
	my ($names) = @_;

	return $client->query(
		"SELECT count(*) FROM ($names) asked, all_names WHERE filter @> username");
}

is($client->query(step('To merge the filters')), 't', 'the exports merge');
is(count_merged('TABLE users'), 1001, 'into a filter with the names of both shards');
is(count_merged(names('nobody', 1000)), 0, 'that rules out others');
is( $client->query(
		'SELECT (TABLE all_names) = bloom_agg(lower(username), 1000000) FROM users'),
	't',
	'and is the very filter of all the names');

$client->query(add_names('users', 'late', 10));
is(count_merged(names('late', 10)), 0, 'it is a snapshot');
$client->query('REFRESH MATERIALIZED VIEW all_names');
is(count_merged(names('late', 10)), 10, 'until it is refreshed');

$shards[1]->query('SELECT namecheck_rebuild(capacity => 20000)');
like($client->error('REFRESH MATERIALIZED VIEW all_names'),
	qr/different/, 'filters of different capacities are refused');

$_->quit for $client, @shards;
done_testing();
