# Tables whose rows Citus or TimescaleDB keep elsewhere, as told by stand-ins for
# the catalogs of both.  So it is on a server that has not preloaded Citus.  Other
# files try the engines themselves, where installed.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('engines', conf => "namecheck.auto_rebuild = off\nallow_system_table_mods = on");

$node->safe_psql('postgres', 'CREATE ROLE app LOGIN; CREATE SCHEMA other');

my $dba = session($node);
my $app = session($node, 'postgres', -U => 'app');

sub create_users
{
	$dba->query(
		q{DROP TABLE IF EXISTS users CASCADE; CREATE TABLE users (name text UNIQUE);
		  INSERT INTO users VALUES ('taken'); GRANT INSERT ON users TO app});
	return;
}

my $watch = q{SELECT namecheck_watch('users', 'name'), namecheck_rebuild()};
my $check = q{SELECT usernames_maybe_taken('{taken,free}'), username_available('taken'), username_available('free')};

sub is_refused
{
	my ($label, $session) = @_;

	return is_deeply(
		[
			$dba->query(q{SELECT state FROM namecheck_status WHERE namespace = 'default'}),
			map { $session->outcome("BEGIN; $_; ROLLBACK") } q{SELECT username_maybe_taken('free')},
			q{SELECT usernames_maybe_taken('{taken,free}')}, q{SELECT username_available('free')},
			q{SELECT username_check('taken')}, q{SELECT username_suggest('taken')},
			q{INSERT INTO users VALUES ('newcomer')}
		],
		[ 'unavailable', 't', '{t,t}', ('0A000') x 3, '' ],
		$label);
}

# The application's session knows a server that has neither engine.
create_users();
$dba->query($watch);
is($app->query($check), '{t,f}|f|t', 'an ordinary table is checked');

# Any role that can create a schema can make look-alikes, which count for nothing.
my $citus_columns = '(logicalrelid regclass NOT NULL, partmethod "char", partkey text, colocationid int, repmodel "char")';

$dba->query(
	qq{CREATE TABLE public.pg_dist_partition $citus_columns; INSERT INTO public.pg_dist_partition VALUES ('users');
	   CREATE SCHEMA _timescaledb_catalog AUTHORIZATION app; SET ROLE app;
	   CREATE TABLE _timescaledb_catalog.hypertable (id serial PRIMARY KEY, schema_name name, table_name name);
	   INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'public', 'users'); RESET ROLE});
$app->query('BEGIN; LOCK _timescaledb_catalog.hypertable');
is( ($node->psql('postgres', "SET lock_timeout = '10s'; $watch; $check"))[1],
	"|1\n{t,f}|f|t", "an ordinary role's catalogs are ignored, and not waited for");
$app->query('ROLLBACK');

$dba->query(
	qq{DROP TABLE public.pg_dist_partition; TRUNCATE _timescaledb_catalog.hypertable;
	   CREATE TABLE pg_catalog.pg_dist_partition $citus_columns;
	   CREATE UNIQUE INDEX pg_dist_partition_logical_relid_index ON pg_dist_partition (logicalrelid);
	   ALTER TABLE _timescaledb_catalog.hypertable OWNER TO CURRENT_USER;
	   CREATE TABLE other.users (name text)});

# Both engines invalidate a table's relcache entry when they take it over.
my $invalidate = 'ALTER TABLE users SET (fillfactor = 100)';
my $hypertable = 'INSERT INTO _timescaledb_catalog.hypertable VALUES';
my $forget = 'DELETE FROM pg_dist_partition; DELETE FROM _timescaledb_catalog.hypertable';
my %kinds = (
	'a distributed table' => q{INSERT INTO pg_dist_partition VALUES ('users', 'h', 'name', 1, 's')},
	'a reference table' => q{INSERT INTO pg_dist_partition VALUES ('users', 'n', NULL, 2, 't')},
	'a local Citus table' => q{INSERT INTO pg_dist_partition VALUES ('users', 'n', NULL, 0, 's')},
	'a hypertable' => "$hypertable (1, 'other', 'users'), (2, 'public', 'users')",
	'a chunk' => "$hypertable (1, 'other', 'users'); ALTER TABLE users INHERIT other.users");

for my $kind (sort keys %kinds)
{
	create_users();
	$dba->query("$kinds{$kind}; $invalidate");
	is($dba->outcome($watch), 42809, "$kind cannot be watched");

	$dba->query($forget);
	create_users();
	$dba->query($watch);
	is($app->query($check), '{t,f}|f|t', "a table that is not yet $kind can");

	$dba->query("BEGIN; $kinds{$kind}; $invalidate; COMMIT");
	is_refused("$kind gives an open session no answers", $app);
	my $newcomer = session($node, 'postgres', -U => 'app');
	is_refused('nor a new one', $newcomer);
	$newcomer->quit;
	like($dba->outcome('SELECT namecheck_rebuild()'), qr/\A(?:42809|55000|0A000)\z/x, 'it cannot be rebuilt');
	$dba->outcome('SELECT namecheck_verify()');
	like($dba->messages, qr/WARNING|ERROR/x, 'nor verified in silence');
	is($dba->outcome(q{SELECT namecheck_unwatch('users', 'name')}), '', 'it can be unwatched');
	$dba->query($forget);
}

create_users();
$dba->query(
	"INSERT INTO pg_dist_partition VALUES ('other.users'); $hypertable (1, 'other', 'users'), (2, 'public', 'metrics');
	 $watch");
is($app->query($check), '{t,f}|f|t', "the engines' other tables make no difference");

$_->quit for $dba, $app;
done_testing();
