# A data directory that a released library has used is started with this one,
# as after a package upgrade, and then updated.
#
#	NAMECHECK_RELEASES		a folder with an installation of PostgreSQL for each
#							release; packaging/upgrade.sh arranges that

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session);
use Namecheck::Tables qw(users);
use Namecheck::Upgrade qw(is_as_set_up);

plan skip_all => 'NAMECHECK_RELEASES is not set' if !$ENV{NAMECHECK_RELEASES};

my $REBUILD = q{SELECT namecheck_rebuild(namespace) FROM namecheck_status WHERE state <> 'unavailable' GROUP BY namespace};

# Runs SQL under a release's library, stops that server in the given mode, and
# returns a node that has its data directory and this library.
sub swap_library
{
	my ($release, $sql, $stop_mode) = @_;
	my $old = PostgreSQL::Test::Cluster->new("old_${release}_$stop_mode", install_path => "$ENV{NAMECHECK_RELEASES}/$release");
	my $new = PostgreSQL::Test::Cluster->new("new_${release}_$stop_mode");

	$old->init(extra => [qw(--encoding=UTF8 --locale=C.UTF-8)]);
	$old->append_conf('postgresql.conf', "shared_preload_libraries = 'namecheck'\nnamecheck.auto_rebuild = off");
	$old->start;
	$old->safe_psql('postgres', 'CREATE ROLE alice; CREATE ROLE bob; CREATE ROLE eve; ALTER DATABASE postgres OWNER TO alice');
	is($old->safe_psql('postgres', q{SELECT default_version FROM pg_available_extensions WHERE name = 'namecheck'}),
		$release, "the old server has release $release");
	$old->safe_psql('postgres', "$sql; $REBUILD; INSERT INTO users VALUES (7, 'latest')");
	$old->stop($stop_mode);

	rename $old->data_dir, $new->data_dir or BAIL_OUT("could not move the data directory: $!");
	$new->append_conf('postgresql.conf', 'port = ' . $new->port);
	$new->start;
	return $new;
}

my %releases = (
	'1.0' => [
		'SET ROLE alice; CREATE EXTENSION namecheck;' . users() . q{
		SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin, sys*}'); RESET ROLE},
		sub {
			my ($session, $label) = @_;

			is( $session->query(
					q{SELECT string_agg(reason, ' ') FROM unnest('{user1, admin, system, x, nobody}'::text[]) n, username_check(n)})
				  . $session->outcome(q{INSERT INTO users VALUES (0, 'admin')}),
				'taken reserved reserved too_short available23514', "the policy is kept $label");
		}
	],
	'1.1' => [ slurp_file('test/data/setup-1.1.sql'), \&is_as_set_up ]);

for my $release (sort keys %releases)
{
	my ($setup, $is_kept) = @{ $releases{$release} };

	# A clean stop leaves saved filters, and a crash leaves WAL to replay.
	for my $stop_mode (qw(fast immediate))
	{
		my $node = swap_library($release, $setup, $stop_mode);
		my ($dba, $app) = map { session($node) } 1 .. 2;
		my $label = "from $release, after a stop in $stop_mode mode";

		is($app->query(q{SELECT username_maybe_taken('latest'), username_available('latest')}), 't|f', "no name is lost $label");
		$dba->query($REBUILD);
		$is_kept->($app, $label);

		$dba->query('SET ROLE alice; ALTER EXTENSION namecheck UPDATE; RESET ROLE');
		$is_kept->($app, "$label and the update");
		$app->expect("$label, updated", namespace => 'default', detail => qr/\A/x, verify => 1);
		$_->quit for $dba, $app;
		$node->stop;
	}
}

done_testing();
