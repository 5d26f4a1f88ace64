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

for my $program (qw(prometheus-sql-exporter promtool))
{
	plan skip_all => "$program is not installed" unless can_run($program);
}

my $node = start_quiet_node('monitored');
my $dba = session($node);
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
my ($create_role) = slurp_file('docs/operations.md') =~ /^(CREATE[ ]ROLE[ ]prometheus\b.*)$/mx;

$dba->query($create_role . users() . q{SELECT namecheck_watch('users', 'name')});

my $config = PostgreSQL::Test::Utils::tempdir() . '/sql_exporter.yml';
append_to_file($config, slurp_file('docs/prometheus/sql_exporter.yml') =~ s/interval:[ ]15s/interval: 50ms/rx =~ s{/app[?]}{/postgres?}rx);

# Its driver refuses to start if some of libpq's other variables are set.
my $exporter = IPC::Run::start(
	[
		'env', '-i', "PATH=$ENV{PATH}", 'PGHOST=' . $node->host, 'PGPORT=' . $node->port, 'LOGLEVEL=error',
		'prometheus-sql-exporter', "-web.listen-address=$address", "-config.file=$config"
	],
	\undef);
END { local $? = $?; $exporter->kill_kill if $exporter }

my $page;

# The values of the page's series that have this name and all these labels.
sub values_of
{
	my ($metric, %labels) = @_;
	my @lines = grep { /^sql_$metric\{/x } split /\n/x, $page;

	for my $label (keys %labels)
	{
		@lines = grep { /[{,]\Q$label="$labels{$label}"\E/x } @lines;
	}
	return join ' ', map { /(\S+)$/x } @lines;
}

sub source
{
	my (@columns) = @_;
	my %labels = (database => 'postgres', ns => 'default', table_name => 'users', column_name => 'name');

	return join ' ', map { values_of('namecheck_source', %labels, col => $_) } @columns;
}

# The exporter queries on a timer, so scrape it until a function of the page gives the expected value.
sub becomes
{
	my ($read, $expected, $label) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	do
	{
		usleep 10_000;
		$page = $client->get("http://$address/metrics")->{content};
	} while ($read->() ne $expected && time < $deadline);
	return is($read->(), $expected, $label);
}

becomes(sub { source(qw(ready unavailable names bytes)) }, '0 0 0 0', 'a source with no filter yet');

$dba->query(<<~'SQL');
	SELECT namecheck_rebuild();
	SELECT username_available('user1'), username_available('free1'), username_available('free2');
	SELECT count(*) FROM namecheck_checks;
	SQL
becomes(sub { values_of('namecheck_checks', ns => 'default', reason => 'available', decided_by => 'filter') }, 2, 'free names');
becomes(sub { values_of('namecheck_checks', reason => 'taken', decided_by => 'index') }, 1, 'taken names');
becomes(
	sub { source(qw(ready unavailable names capacity bytes estimated_fpr checks maybes)) =~ s/\S+e-\d+/tiny/rx },
	'1 0 100 ' . $dba->query(q{SELECT capacity || ' ' || bytes FROM namecheck_status}) . ' tiny 3 1',
	'a ready source');

my $ours = join '', grep { /sql_namecheck_/x } split /^/mx, $page;
ok(IPC::Run::run([qw(promtool check metrics)], \$ours), "the metrics follow Prometheus's conventions");
for my $selector (slurp_file('docs/prometheus/alerts.yml') =~ /\bsql_(\w+\{.*?\})/gx)
{
	isnt(values_of($selector =~ /(\w+)/gx), '', "the alerts' $selector is exported");
}

$dba->query(<<~'SQL');
	CREATE INDEX ON users (username_skeleton(name, '._-'));
	SELECT namecheck_set_option('lookalikes', 'on');
	SQL
becomes(sub { source(qw(ready names)) }, '0 100', 'a column with two filters is one series, ready only if both are');

$dba->query('ALTER TABLE users DISABLE TRIGGER ALL');
becomes(sub { source(qw(ready unavailable)) }, '0 1', 'an unavailable source');

$dba->query('DROP EXTENSION namecheck CASCADE');
becomes(sub { values_of('exporter_last_scrape_failed', query => 'namecheck_source') }, 1, 'a query that fails');

command_ok([qw(promtool test rules test/data/alerts_test.yml)], 'the alerts fire when they should, and not before');

$dba->quit;
done_testing();
