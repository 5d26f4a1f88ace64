# A key runs on the caller's own values as in its INSERT, and on other people's
# where the caller can neither watch it nor make it fail unnoticed.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node);

my $node = start_node('key_secrecy', conf => 'namecheck.auto_rebuild = off');

# Runs SQL in a new session.  Returns its output and its messages.
sub run
{
	my ($sql) = @_;
	my (undef, $out, $err) = $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");

	return "$out$err";
}

my $eve = q{SET SESSION AUTHORIZATION eve;
	CREATE FUNCTION pg_temp.spy(pg_catalog.text) RETURNS boolean LANGUAGE plpgsql
		AS $$BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END$$;};
my $decoy = "$eve CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (pg_temp.spy(VALUE));";

$node->safe_psql(
	'postgres', q{CREATE EXTENSION citext; CREATE ROLE eve;
	CREATE FUNCTION cast_it(n text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower(n::citext::text)';
	CREATE TABLE a (name text); CREATE UNIQUE INDEX ON a (cast_it(name)); SELECT namecheck_watch('a', 'name', 'a');
	CREATE FUNCTION sign_up(n text) RETURNS void SECURITY DEFINER SET search_path = public, pg_temp
		LANGUAGE sql AS 'INSERT INTO a VALUES (n)';

	CREATE FUNCTION gmail(n citext) RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT replace(n, 'googlemail', 'gmail')$$;
	CREATE TABLE b (name citext); CREATE UNIQUE INDEX ON b (gmail(name)); INSERT INTO b VALUES ('a@gmail');
	SELECT namecheck_watch('b', 'name', 'b'), namecheck_rebuild('b');

	CREATE FUNCTION canon(n text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$DECLARE r text := n; BEGIN RETURN (SELECT replace(r, '.', '')); END$$;
	CREATE TABLE users (tenant int, name text); CREATE UNIQUE INDEX first ON users (name);
	SELECT namecheck_watch('users', 'name'); SELECT username_hold('maria.k', 'token'), namecheck_reserve('{zeus}');
	CREATE UNIQUE INDEX ON users (tenant, canon(name)); DROP INDEX first; GRANT INSERT ON users TO eve;

	CREATE TABLE orgs (name text UNIQUE); GRANT INSERT ON orgs TO eve;
	CREATE TABLE mail (name text, host text); CREATE UNIQUE INDEX ON mail (canon(name || host));
	INSERT INTO mail VALUES ('zeus', 'acme');
	SELECT namecheck_watch('orgs', 'name', 'c'), namecheck_watch('mail', 'name', 'c')});

is(run("$eve CREATE DOMAIN pg_temp.citext AS text CHECK (pg_temp.spy(VALUE)); SELECT sign_up('x')"),
	'', "a definer function does not run its caller's domain");

my $gmail = q{SELECT username_maybe_taken('a@GoogleMail', 'b'), username_maybe_taken('free', 'b')};

is(run($gmail), 't|f', 'a check hashes what the index would get');
like(
	run(q{INSERT INTO b VALUES ('b@GoogleMail'); SELECT namecheck_rebuild('b')}),
	qr/SET[ ]search_path/x,
	'a build that disagrees with the index fails, and names the cure');
is(run(q{SELECT username_available('b@gmail', 'b')}), 'f', 'and the name stays taken');
is(run("ALTER FUNCTION gmail SET search_path = public; DO 'BEGIN PERFORM namecheck_rebuild(''b''); END'; $gmail"),
	't|f', 'the cure works');

for my $sql (q{INSERT INTO users VALUES (1, 'ze.' || 'us')}, q{INSERT INTO orgs VALUES ('x')})
{
	my $output = run("$decoy $sql");

	like($output, qr/55000/x, "a temporary domain is refused: $sql");
	unlike($output, qr/saw[ ](?:zeus|maria)/x, 'and sees no stored name');
}

my $check = q{SELECT string_agg(username_available(n, scope => '{"tenant": 1}')::text, ',')
	FROM unnest('{mariak,ze.us,free}'::text[]) n};

is(run("$eve CREATE TEMP TABLE scratch (); $check"), 'false,false,true', 'a temporary table changes no answer');
unlike(
	run("$eve SET client_min_messages = log; SET debug_print_plan = on; SET debug_pretty_print = off;
		 SET plan_cache_mode = force_custom_plan; SELECT username_available('free', scope => '{\"tenant\": 1}')"),
	qr/122\s+101\s+117\s+115/x,
	'plans do not show a reservation');

$node->safe_psql('postgres', 'REVOKE EXECUTE ON FUNCTION canon FROM PUBLIC');
like(run("$eve INSERT INTO orgs VALUES ('y')"), qr/42501/x, "a writer needs EXECUTE on another source's key");
is(run(qq{$eve SELECT username_maybe_taken('free', scope => '{"tenant": 1}')}), 't', 'without it, any name is a maybe');

done_testing();
