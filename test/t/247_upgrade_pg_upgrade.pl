# pg_upgrade from an older major version, by the steps in docs/install.md.  There
# is a database for each version of the catalog, and each uses all it has.
#
#	NAMECHECK_OLD_PG_CONFIG		of the older server, with namecheck installed in it;
#								".ci/run pg_upgrade" arranges that

use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Holds qw(kept_names are_kept);

plan skip_all => 'NAMECHECK_OLD_PG_CONFIG is not set' if !$ENV{NAMECHECK_OLD_PG_CONFIG};

my ($old_programs) = run_command([ $ENV{NAMECHECK_OLD_PG_CONFIG}, '--bindir' ]);
my $old = PostgreSQL::Test::Cluster->new('old', install_path => dirname($old_programs));
my $new = PostgreSQL::Test::Cluster->new('new');

cmp_ok($old->pg_version->major, '<', $new->pg_version->major, 'the major versions differ');
for my $node ($old, $new)
{
	# The clusters must agree on checksums, whose default changed in 18.
	$node->init(extra => [qw(--encoding=UTF8 --locale=C.UTF-8 --data-checksums)]);
	$node->append_conf('postgresql.conf', <<~'EOT');
		shared_preload_libraries = 'namecheck'
		namecheck.auto_rebuild = off
		log_statement = none
		EOT
}

# What every catalog can have.
my $MEMBERS = <<~'EOT';
	CREATE TABLE members (name text) PARTITION BY HASH (name);
	CREATE TABLE members_0 PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE members_1 PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	ALTER TABLE members ADD UNIQUE (name);
	INSERT INTO members SELECT 'member' || i FROM generate_series(1, 1000) AS i;
	SELECT namecheck_watch('members', 'name', 'members', counting => true);
	SELECT namecheck_set_rules('members'), namecheck_reserve('{root, staff*}', 'members');
	CREATE TABLE stored AS SELECT bloom_agg(name, 1000) AS filter FROM members;
	GRANT INSERT ON members TO app;
	EOT

# What 1.1 adds to that, beside kept_names().
my $POLICY = <<~'EOT';
	SELECT namecheck_set_option('owners', 'alice', 'members'), namecheck_set_option('pattern', '\D.*', 'members');
	SELECT namecheck_block('{toad}', 'members'), namecheck_block('{newt}', 'members', 'anywhere'),
		namecheck_allow('{newton}', 'members');
	EOT

# name => [the reason, a write's SQLSTATE]
my %UNDER_BOTH = (
	member7 => [ taken => 23505 ],
	root => [ reserved => 23514 ],
	staff1 => [ reserved => 23514 ],
	x => [ too_short => 23514 ],
	nobody => [ available => '' ]);
my %UNDER_POLICY = (
	%UNDER_BOTH,
	'1st' => [ bad_format => 23514 ],
	'mr.t0ad' => [ blocked => 23514 ],
	newts => [ blocked => 23514 ],
	newton => [ available => '' ]);

sub owner
{
	my ($node, $database) = @_;

	return session($node, $database, -U => 'alice');
}

# One test: checks and writes by the application's role treat the names as given.
sub are_judged
{
	my ($node, $database, $expected, $label) = @_;
	my $app = session($node, $database, -U => 'app');
	my %got;

	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for my $name (keys %{$expected})
	{
		$got{$name} = [
			$app->query("SELECT reason FROM username_check('$name', 'members')"),
			$app->outcome("BEGIN; INSERT INTO members VALUES ('$name'); ROLLBACK")
		];
	}
	$app->quit;
	return is_deeply(\%got, $expected, "$database: checks and writes are right $label");
}

# Build every filter, those of the extension's own tables too.
sub rebuild
{
	my ($node, $database) = @_;

	return $node->safe_psql($database,
		'SELECT namecheck_rebuild(namespace) FROM namecheck_status GROUP BY namespace');
}

$old->start;
$old->safe_psql(
	'postgres', q{CREATE ROLE alice LOGIN; CREATE ROLE app LOGIN;
				  GRANT SET ON PARAMETER namecheck.auto_rebuild TO alice;
				  CREATE DATABASE v1_0 OWNER alice; CREATE DATABASE v1_1 OWNER alice;
				  CREATE DATABASE v1_2 OWNER alice});
$old->safe_psql('v1_0', "SET ROLE alice; CREATE EXTENSION namecheck VERSION '1.0'; $MEMBERS");
$old->safe_psql("v1_$_", "SET ROLE alice; CREATE EXTENSION namecheck VERSION '1.$_'; $MEMBERS $POLICY" . kept_names())
  for 1, 2;
$old->safe_psql($_, 'REVOKE EXECUTE ON FUNCTION username_normalize FROM PUBLIC') for qw(v1_0 v1_1 v1_2);
are_judged($old, v1_0 => \%UNDER_BOTH, 'before');
are_judged($old, v1_1 => \%UNDER_POLICY, 'before');
rebuild($old, $_) for qw(v1_0 v1_1 v1_2);
$old->stop;
ok(-s $old->data_dir . '/pg_stat/namecheck.filters', 'the old server has saved its filters');

chdir $new->basedir or BAIL_OUT("could not enter the new node's folder: $!");
command_ok(
	[
		'pg_upgrade', '--no-sync',
		-d => $old->data_dir, -D => $new->data_dir,
		-b => $old_programs, -B => $new->config_data('--bindir'),
		-s => $new->host, -p => $old->port, -P => $new->port
	],
	'pg_upgrade');
chdir '/' or BAIL_OUT("could not leave that folder: $!");
$new->start;

my %members = (
	namespace => 'members',
	names => q{SELECT name FROM members UNION ALL VALUES ('root'), ('staff1')});

for ([ v1_0 => '1.0', \%UNDER_BOTH ], [ v1_1 => '1.1', \%UNDER_POLICY ], [ v1_2 => '1.2', \%UNDER_POLICY ])
{
	my ($database, $version, $verdicts) = @{$_};
	my $alice = owner($new, $database);

	is($alice->query(q{SELECT extversion FROM pg_extension WHERE extname = 'namecheck'}),
		$version, "$database: the catalog keeps its version");
	$alice->expect("$database, at first", %members, state => 'building', detail => phrase('no filter yet'));
	are_judged($new, $database, $verdicts, 'with no filter');
	are_kept($alice, 'with no filter', filters => 0) if $version ne '1.0';

	$alice->build_by_worker;
	rebuild($new, $database);
	$alice->query(q{INSERT INTO members VALUES ('newcomer')});
	$alice->expect("$database, after a build and a write", %members, verify => 1);
	are_judged($new, $database, $verdicts, 'with filters');
	are_kept($alice, 'with filters') if $version ne '1.0';

	is( $alice->query(
			q{DELETE FROM members WHERE name = 'newcomer'; SELECT username_maybe_taken('newcomer', 'members')}),
		'f', "$database: the filter still counts");
	is( $alice->query(
			q{SELECT filter = (SELECT bloom_agg(name, 1000) FROM members),
				  filter @> 'member7'::text, filter @> 'nobody'::text FROM stored}),
		't|t|f', "$database: a stored bloom value equals a new one");
	is($alice->outcome(q{SELECT username_normalize('x')}), 42501, "$database: a revoked right stays so");
	$alice->quit;
}

# The update finds the extension's objects by their dependencies, which pg_upgrade
# made anew.  It also gave the extension to the superuser who ran it.
$new->safe_psql($_, 'ALTER EXTENSION namecheck UPDATE') for qw(v1_0 v1_1);

my $alice = owner($new, 'v1_0');

$alice->query($POLICY . kept_names());
rebuild($new, 'v1_0');
are_judged($new, v1_0 => \%UNDER_POLICY, 'after its update');
are_kept($alice, 'after the update');
$alice->quit;

for my $database (qw(v1_0 v1_1 v1_2))
{
	$new->safe_psql($database, 'CREATE TABLE intruders (name text UNIQUE); ALTER TABLE intruders OWNER TO app');

	my $app = session($new, $database, -U => 'app');

	$alice = owner($new, $database);
	are_kept($alice, "in $database at last");
	is($alice->outcome(q{SELECT namecheck_reserve('{last}', 'members')}), '', "$database: the owner configures");
	$alice->quit;
	is($app->outcome('TABLE namecheck_data.namecheck_hold'), 42501, "$database: the tables are private");
	like($app->error(q{SELECT namecheck_watch('intruders', 'name', 'members')}),
		phrase('42501', 'owners'), "$database: a stranger cannot join the namespace");
	$app->quit;
}

$new->stop;
done_testing();
