# The files in docs/prometheus, with the real exporter and promtool.

use strict;
use warnings FATAL => 'all';

use HTTP::Tiny;
use IPC::Cmd qw(can_run);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

use Namecheck qw(start_quiet_node session);
use Namecheck::Tables qw(users);

for my $program (qw(prometheus-postgres-exporter promtool))
{
	plan skip_all => "$program is not installed" unless can_run($program);
}

my $node = start_quiet_node('monitored');
my $dba = session($node);
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
my ($create_role) = slurp_file('docs/operations.md') =~ /^(CREATE[ ]ROLE[ ]prometheus\b.*)$/mx;

$dba->query($create_role . users() . q{SELECT namecheck_watch('users', 'name')});

local $ENV{DATA_SOURCE_NAME} =
  sprintf 'host=%s port=%d user=prometheus dbname=postgres sslmode=disable', $node->host, $node->port;
my $exporter = IPC::Run::start(
	[
		'prometheus-postgres-exporter', "--web.listen-address=$address",
		'--extend.query-path=docs/prometheus/queries.yml'
	],
	\undef);
END { local $? = $?; $exporter->kill_kill if $exporter }

# Returns the page's lines about namecheck, once the exporter answers.
sub scrape
{
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $response;

	usleep 10_000 while ($response = $client->get("http://$address/metrics"))->{status} == 599 && time < $deadline;
	is($response->{status}, 200, 'the exporter answers') or diag($response->{content});
	return join '', grep { /^(?:[#][ ]\w+[ ])?namecheck_/x } split /^/mx, $response->{content};
}

# The values of the metric's series that have all these labels.
sub values_of
{
	my ($page, $metric, %labels) = @_;
	my @lines = grep { /^namecheck_$metric\{/x } split /\n/x, $page;

	for my $label (keys %labels)
	{
		@lines = grep { /[{,]\Q$label="$labels{$label}"\E/x } @lines;
	}
	return join ' ', map { /(\S+)$/x } @lines;
}

sub source
{
	my ($page, @metrics) = @_;
	my %labels = (datname => 'postgres', ns => 'default', table_name => 'users', column_name => 'name');

	return join ' ', map { values_of($page, "source_$_", %labels) } @metrics;
}

is(source(scrape(), qw(ready unavailable names bytes)), '0 0 0 0', 'a source with no filter yet');

$dba->query(<<~'SQL');
	SELECT namecheck_rebuild();
	SELECT username_available('user1'), username_available('free1'), username_available('free2');
	SELECT count(*) FROM namecheck_checks;
	SQL
my $page = scrape();
is(values_of($page, 'checks_total', ns => 'default', reason => 'available', decided_by => 'filter'), 2, 'free names');
is(values_of($page, 'checks_total', reason => 'taken', decided_by => 'index'), 1, 'taken names');
is(source($page, qw(ready unavailable names capacity bytes estimated_fpr lookups_total maybes_total)) =~ s/\S+e-\d+/tiny/rx,
	'1 0 100 ' . $dba->query(q{SELECT capacity || ' ' || bytes FROM namecheck_status}) . ' tiny 3 1',
	'a ready source');
ok(IPC::Run::run([qw(promtool check metrics)], \$page), "the metrics follow Prometheus's conventions");

for my $metric (slurp_file('docs/prometheus/alerts.yml') =~ /\b(namecheck_source_\w+)/gx)
{
	like($page, qr/^$metric\{/mx, "the alerts' $metric is exported");
}

$dba->query(<<~'SQL');
	CREATE INDEX ON users (username_skeleton(name, '._-'));
	SELECT namecheck_set_option('lookalikes', 'on');
	SQL
is(source(scrape(), qw(ready names)), '0 100', 'a column with two filters is one series, ready only if both are');

$dba->query('ALTER TABLE users DISABLE TRIGGER ALL');
is(source(scrape(), qw(ready unavailable)), '0 1', 'an unavailable source');

command_ok([qw(promtool test rules test/data/alerts_test.yml)], 'the alerts fire when they should, and not before');

$dba->quit;
done_testing();
