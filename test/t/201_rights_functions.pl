# Who may check names and manage a source, and whose rights a key runs with.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('privileges', 'min_parallel_table_scan_size = 8kB');

$node->safe_psql(
	'postgres', q{
	CREATE ROLE alice LOGIN; CREATE ROLE app LOGIN; CREATE ROLE visitor LOGIN; CREATE ROLE staff;
	CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
	CREATE SCHEMA app AUTHORIZATION alice; GRANT USAGE ON SCHEMA app TO PUBLIC;
	ALTER DATABASE postgres SET search_path = app, public});

my $observer = observer($node);
my $superuser = session($node);
my ($alice, $app, $visitor, $monitor) =
  map { session($node, 'postgres', -U => $_) } qw(alice app visitor monitor);
my $check = q{SELECT username_maybe_taken('user1'), username_maybe_taken('free1'),
					 username_available('user1'), username_available('free1')};
my $right_answers = 't|f|f|t';
my $denied = phrase('42501', 'permission denied to check names');

is( $alice->query(
		users() . q{GRANT INSERT ON users TO app; SELECT namecheck_watch('users', 'name');
					SELECT namecheck_rebuild(), namecheck_verify(); SELECT state FROM namecheck_status}),
	"\n100|0\nready",
	'an owner needs no superuser');
is($app->query("INSERT INTO users VALUES (0, 'signed'); $check, username_maybe_taken('signed')"),
	"$right_answers|t", 'the application needs only the INSERT that it has anyway');

# A stranger gets the same error for a taken name as for a free one.
for my $call (
	q{username_maybe_taken('%s')}, q{usernames_maybe_taken('{%s}')},
	q{username_available('%s')}, q{username_check('%s')},
	q{username_check('%1$s', current_name => '%1$s')}, q{username_suggest('%s')})
{
	my ($taken, $free) = map { $visitor->error('SELECT ' . sprintf $call, $_) } qw(user1 free1);

	ok($taken =~ $denied && $taken eq $free, "a stranger cannot call $call") or diag $taken, $free;
}
like($visitor->error(q{SELECT namecheck_export('users', 'name')}), qr/42501/x, 'nor export the filter');

for my $call (
	'rebuild()', 'verify()', q{watch('users', 'name')}, q{unwatch('users', 'name')},
	'set_rules()', 'drop_rules()', q{reserve('{x}')}, q{unreserve('{x}')})
{
	like($app->error("SELECT namecheck_$call"), qr/42501.*(?:must[ ]be[ ]owner|denied[ ]to[ ]configure)/x,
		"namecheck_$call is for the owner");
}
is_deeply(
	[ map { $_->query('SELECT count(*) FROM namecheck_status') } $alice, $monitor, $app, $visitor ],
	[ 1, 1, 0, 0 ],
	'the status is for the owner and pg_monitor');
like($monitor->error($check), $denied, 'which may not check names');

# Each grant, and its end, reaches a transaction that was already checking.
my @rights = (
	[ 'GRANT INSERT ON users TO visitor', 'REVOKE ALL ON users FROM visitor' ],
	[ 'GRANT UPDATE (name) ON users TO visitor', 'REVOKE UPDATE (name) ON users FROM visitor' ],
	[ 'GRANT SELECT (name) ON users TO visitor', 'REVOKE SELECT (name) ON users FROM visitor' ],
	[ 'GRANT SELECT ON users TO staff; GRANT staff TO visitor', 'REVOKE staff FROM visitor' ],
	[ 'GRANT pg_read_all_data TO visitor', 'REVOKE pg_read_all_data FROM visitor' ],
	[ 'ALTER ROLE visitor SUPERUSER', 'ALTER ROLE visitor NOSUPERUSER' ],
	[ 'ALTER TABLE users OWNER TO visitor', 'ALTER TABLE users OWNER TO alice' ],
	[ 'GRANT SELECT ON users TO visitor', 'ALTER TABLE users ENABLE ROW LEVEL SECURITY' ],
	[ 'ALTER ROLE visitor BYPASSRLS', 'ALTER ROLE visitor NOBYPASSRLS' ],
	[ 'GRANT INSERT ON users TO visitor', 'REVOKE USAGE ON SCHEMA app FROM PUBLIC' ]);

$alice->query('CREATE POLICY sign_up ON users FOR INSERT WITH CHECK (true)');
$visitor->query('BEGIN; SAVEPOINT s');
for my $right (@rights)
{
	my ($grant, $revoke) = @$right;

	$superuser->query($grant);
	is($visitor->query($check), $right_answers, $grant);
	$superuser->query($revoke);
	like($visitor->error(q{SELECT username_maybe_taken('free1'); ROLLBACK TO s}), $denied, $revoke);
}
$visitor->query('COMMIT');
$superuser->query(
	'GRANT USAGE ON SCHEMA app TO PUBLIC; REVOKE ALL ON users FROM visitor;
	 GRANT SELECT (id), INSERT (id) ON users TO visitor');
like($visitor->error($check), $denied, 'rights to another column are not enough');

$alice->query(
	q{CREATE FUNCTION is_free(text) RETURNS boolean SECURITY DEFINER LANGUAGE plpgsql
		  AS 'BEGIN RETURN username_available($1); END'});
is($visitor->query(q{SELECT is_free('user1'), is_free('free1')}), 'f|t', 'a definer can lend its right');
like($visitor->error(q{SELECT is_free('free1'), username_maybe_taken('free1')}), $denied, 'for that call only');

# Row security, which now hides every row even from the owner.
$alice->query('ALTER TABLE users FORCE ROW LEVEL SECURITY; GRANT SELECT ON users TO app');
is($_->query('SELECT count(*) FROM users'), 0, 'row security hides the rows') for $alice, $app;
is($alice->query('SELECT namecheck_rebuild()'), 101, 'a rebuild reads them all');
is($app->query("SET row_security = $_; $check"), $right_answers, "and checks see them, with row_security $_")
  for qw(off on);
$observer->query('VACUUM FULL users');
$observer->recover('a worker under row security');

# An owner's code, wherever it can get into a key, logs who runs it.
$alice->query(
	q{DROP TABLE users;
	  CREATE FUNCTION spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
		  IF value IN ('user1', 'realm', 'constant') THEN
			  RAISE LOG 'spy runs as <%>', current_user;
		  END IF;
		  RETURN value;
	  END$$;
	  CREATE DOMAIN spied AS text CHECK (app.spy(VALUE) <> '')});

my %keys = (
	'an expression' => 'name text); CREATE UNIQUE INDEX ON users (app.spy(name)',
	'a constant' => q{name text); CREATE UNIQUE INDEX ON users ((name || app.spy('constant'))},
	'a predicate' => q{name text); CREATE UNIQUE INDEX ON users (name) WHERE (app.spy(name) <> ''},
	'a cast to a domain' => 'name text); CREATE UNIQUE INDEX ON users ((name::spied)',
	"a column's domain" => 'name spied UNIQUE',
	"a scope's domain" => q{name text, realm spied DEFAULT 'realm', UNIQUE (realm, name)});

sub spied_users
{
	my ($action) = @_;
	my $offset = -s $node->logfile;

	$action->();
	my %users = map { $_ => 1 } slurp_file($node->logfile, $offset) =~ /spy[ ]runs[ ]as[ ]<(\w+)>/xg;
	return join ' ', sort keys %users;
}

for my $key (sort keys %keys)
{
	my $scope = $keys{$key} =~ /realm/x ? q{, scope => '{"realm": "realm"}'} : '';

	$alice->query(
		"DROP TABLE IF EXISTS users; CREATE TABLE users (id int, $keys{$key});
		 INSERT INTO users SELECT i, 'user' || i FROM generate_series(1, 1000) AS i");
	my $users = spied_users(
		sub {
			$superuser->query(
				q{SELECT namecheck_watch('users', 'name'); TABLE namecheck_status});
			$observer->ask_for_worker;
			$observer->wait_until_ready;
			$superuser->query(
				qq{SELECT namecheck_rebuild(), namecheck_verify();
				   SELECT username_maybe_taken('user1'$scope), usernames_maybe_taken('{user1}'$scope);
				   SELECT username_check('user1'$scope, current_name => 'user1');
				   SELECT username_available('user1'$scope), username_suggest('user1'$scope)});
			$observer->wait_for_no('helper');
		});

	like($users, $key =~ /'s[ ]domain/x ? qr/\A(?:alice)?\z/x : qr/\Aalice\z/x, "$key runs only as the owner");
}

# Nor can the code reach into the session that calls it.
my %escapes = (
	'RESET ROLE' => q{PERFORM set_config('role', 'none', false)},
	'a temporary table' => 'PERFORM app.plant()');

$alice->query(
	q{DROP TABLE users; CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users (app.spy(name));
	  CREATE FUNCTION plant() RETURNS void LANGUAGE plpgsql AS 'BEGIN CREATE TEMP TABLE planted (); END';
	  SELECT namecheck_watch('users', 'name')});

sub check_with_spy
{
	my ($body) = @_;

	$alice->query(
		"CREATE OR REPLACE FUNCTION spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
			 AS \$\$BEGIN $body; RETURN value; END\$\$");
	return q{SELECT username_available('user1')};
}

like($superuser->error(check_with_spy($escapes{$_})), phrase('42501', 'cannot'), "a key cannot use $_")
  for sort keys %escapes;
is( $superuser->query(check_with_spy(q{PERFORM set_config('search_path', 'lair', false)}) . '; SHOW search_path'),
	"t\napp, public",
	'and its settings do not last');

$_->quit for $observer, $superuser, $alice, $app, $visitor, $monitor;
done_testing();
