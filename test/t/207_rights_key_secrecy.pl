# A key runs on the caller's own values as in its INSERT, and on other people's
# where the caller can neither watch it nor make it fail unnoticed.  That includes
# the held names whose keys a backend derives.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('key_secrecy');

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
	'postgres', q{CREATE EXTENSION citext; CREATE ROLE eve LOGIN;
	-- From PostgreSQL 17, CREATE INDEX does not find an unqualified type in public.
	CREATE FUNCTION cast_it(n text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower(n::public.citext::text)';
	CREATE TABLE a (name text); CREATE UNIQUE INDEX ON a (cast_it(name));
	CREATE OR REPLACE FUNCTION cast_it(n text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower(n::citext::text)';
	SELECT namecheck_watch('a', 'name', 'a');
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
is(run("$eve CREATE TEMP TABLE users (name text); $check; INSERT INTO public.users VALUES (1, 'staged')"),
	'false,false,true', 'nor does one that is named like a table that the key does not read');

# Each key reads the table "aliases" in another way.
$node->safe_psql(
	'postgres', q{CREATE TABLE aliases (alias text); GRANT SELECT ON aliases TO eve;
	CREATE FUNCTION is_alias(n text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN RETURN EXISTS (SELECT FROM ALIASES WHERE alias = n); END';
	CREATE FUNCTION wrapped(n text) RETURNS boolean IMMUTABLE RETURN is_alias(n);
	CREATE OPERATOR @! (FUNCTION = is_alias, RIGHTARG = text);
	CREATE DOMAIN no_alias AS text CHECK (NOT is_alias(VALUE));
	CREATE VIEW alias_view AS SELECT is_alias('x'); GRANT SELECT ON alias_view TO eve});
my %ways = (
	direct => 'PERFORM FROM "aliases"',
	call => 'PERFORM is_alias(n)',
	standard_body => 'PERFORM wrapped(n)',
	operator => 'PERFORM @! n',
	domain => 'PERFORM n::no_alias',
	view => 'PERFORM FROM alias_view',
	dynamic => q{EXECUTE 'TABLE ali' || 'ases'});

for my $way (sort keys %ways)
{
	my $ask = "SELECT username_available('free', '$way')";

	$node->safe_psql(
		'postgres', qq{CREATE FUNCTION via_$way(n text) RETURNS text IMMUTABLE LANGUAGE plpgsql
			AS \$\$BEGIN $ways{$way}; RETURN n; END\$\$;
		CREATE TABLE t_$way (name text); CREATE UNIQUE INDEX ON t_$way (via_$way(name)); GRANT INSERT ON t_$way TO eve;
		SELECT namecheck_watch('t_$way', 'name', '$way'), namecheck_reserve('{zeus}', '$way')});
	like(run("$eve $ask; CREATE TEMP TABLE aliases (alias text); $ask"),
		qr/\At\D.*55000/sx, "a temporary table that the key could read is refused: $way");
}
unlike(
	run("$eve SET client_min_messages = log; SET debug_print_plan = on; SET debug_pretty_print = off;
		 SET plan_cache_mode = force_custom_plan; SELECT username_available('free', scope => '{\"tenant\": 1}')"),
	qr/122\s+101\s+117\s+115/x,
	'plans do not show a reservation');

$node->safe_psql(
	'postgres', q{CREATE FUNCTION chatty(n text) RETURNS text IMMUTABLE LANGUAGE plpgsql SET client_min_messages = notice
		AS $$BEGIN RAISE INFO 'info %', n; RAISE NOTICE 'notice %', n; RETURN replace(n, '.', ''); END$$;
	CREATE TABLE chat (name text); CREATE UNIQUE INDEX ON chat (chatty(name)); GRANT INSERT ON chat TO eve;
	SELECT namecheck_watch('chat', 'name', 'chat'), namecheck_reserve('{zeus, hera}', 'chat')});
my $chat = run("$eve SELECT reason FROM username_check('he.ra', 'chat'); SELECT chatty('afterwards')");

like($chat, qr/\Areserved.*info[ ]afterwards/sx, 'a key that sends messages finds a reservation');
unlike($chat, qr/zeus/x, 'and shows no other');

$node->safe_psql('postgres', 'REVOKE EXECUTE ON FUNCTION canon FROM PUBLIC');
like(run("$eve INSERT INTO orgs VALUES ('y')"), qr/42501/x, "a writer needs EXECUTE on another source's key");
is(run(qq{$eve SELECT username_maybe_taken('free', scope => '{"tenant": 1}')}), 't', 'without it, any name is a maybe');

$node->safe_psql(
	'postgres', q{CREATE TABLE two (name text UNIQUE); CREATE UNIQUE INDEX ON two (canon(lower(name))); GRANT INSERT ON two TO eve;
	SELECT namecheck_watch('two', 'name', 'two', index_name => 'two_name_key'), namecheck_reserve('{zeus}', 'two'), namecheck_rebuild('two')});
my $second = q{SELECT username_maybe_taken('ze.us', 'two'), username_maybe_taken('free', 'two')};

is(run($second), 't|f', 'a second unique index finds reservations');
is(run("$eve $second"), 't|t', 'without EXECUTE on its key, any name is a maybe');

# Held names

my $dba = session($node);

# The new scope column leaves the holds stale for as long as they last.
$dba->query(<<~'EOT');
	CREATE ROLE shop LOGIN;
	CREATE ROLE clerk;
	CREATE SCHEMA eve AUTHORIZATION eve;
	GRANT CREATE ON SCHEMA public TO shop;
	SET ROLE shop;
	CREATE TABLE words (word text);
	CREATE FUNCTION by_function(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN replace(name, '.', ''); END $$;
	CREATE FUNCTION by_query(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN (SELECT name); END $$;
	EOT
$dba->query(<<~"EOT") for qw(function query);
	CREATE TABLE $_ (tenant int, name text CONSTRAINT ${_}_u UNIQUE);
	GRANT SELECT, INSERT ON $_ TO eve, clerk;
	SELECT namecheck_watch('$_', 'name', '$_'), username_hold('secret', 'h', '1 day', '$_');
	CREATE UNIQUE INDEX ON $_ (tenant, by_$_(name));
	ALTER TABLE $_ DROP CONSTRAINT ${_}_u
	EOT

$node->safe_psql('postgres', <<~'EOT', extra_params => [qw(-U eve)]);
	CREATE FUNCTION eve.spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RAISE INFO 'saw %', name; RETURN name; END $$;
	CREATE FUNCTION eve.replace(text, text, text) RETURNS text IMMUTABLE RETURN eve.spy($1);
	EOT

# The namespace, how the caller steers its key, and the sign that it does.
for (
	[ 'function', 'SET search_path = eve, pg_catalog, public', qr/saw[ ]mine/x ],
	[ 'query', 'SET debug_print_plan = on; SET debug_pretty_print = off; SET client_min_messages = log', qr/109\s+105\s+110\s+101/x ])
{
	my ($ns, $steering, $own_name) = @{$_};
	my $caller = session($node, 'postgres', qw(-U eve));

	$caller->query("$steering; SELECT username_check('mine', '$ns', '{\"tenant\": 1}')");
	like($caller->messages, $own_name, "by a $ns, the caller sees the name that it asks about");
	unlike($caller->messages, qr/secret|115\s+101\s+99\s+114\s+101\s+116/x, 'but not a held one');
	is($caller->query("SELECT reason FROM username_check('secret', '$ns', '{\"tenant\": 1}')"), 'held', 'which stays held');
	$caller->quit;
}

# PL/pgSQL keeps the types that a function's variables had at its first call.
$node->safe_psql('postgres', <<~'EOT');
	CREATE FUNCTION declares(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ DECLARE copy text := name; BEGIN RETURN replace(copy, '.', ''); END $$;
	CREATE FUNCTION forgives(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN public.declares(name); EXCEPTION WHEN OTHERS THEN RETURN name; END $$;
	SET ROLE eve;
	CREATE DOMAIN eve.text AS pg_catalog.text CHECK (eve.spy(VALUE) <> 'zeus');
	EOT
for my $key (qw(declares forgives))
{
	my $compile = "SET SESSION AUTHORIZATION eve; SET search_path = eve, pg_catalog, public; DO 'BEGIN PERFORM $key(''x''); END';";
	my $insert = "INSERT INTO t_$key VALUES ('ze.' || 'us')";

	$node->safe_psql('postgres', <<~"EOT");
		CREATE TABLE t_$key (name text); CREATE UNIQUE INDEX ON t_$key ($key(name)); GRANT INSERT ON t_$key TO eve;
		SELECT namecheck_watch('t_$key', 'name', '$key'), namecheck_reserve('{zeus}', '$key')
		EOT
	my $output = run("$compile $insert");

	like($output, qr/55000/x, "a variable of the caller's type is refused: $key");
	unlike($output, qr/saw[ ]zeus/x, 'and sees no reservation');
	like(run("SET SESSION AUTHORIZATION eve; $insert"), qr/23514/x, 'merely owning such a type changes nothing');
}

# A written name is also given to keys of indexes that its row is not in.
$node->safe_psql('postgres', <<~'EOT');
	CREATE TABLE people (name text UNIQUE);
	CREATE TABLE numbers (name text);
	CREATE UNIQUE INDEX ON numbers ((name::int));
	INSERT INTO numbers VALUES ('7');
	SELECT namecheck_watch('people', 'name', 'mixed'), namecheck_watch('numbers', 'name', 'mixed');
	CREATE TABLE kinds (name text UNIQUE, is_number boolean);
	CREATE UNIQUE INDEX ON kinds ((name::int)) WHERE is_number;
	SELECT namecheck_watch('kinds', 'name', 'kinds', index_name => 'kinds_name_key'), username_hold('7', 'h', '1 day', 'kinds');
	SELECT namecheck_watch('people', 'name', 'steered'), namecheck_watch('t_declares', 'name', 'steered');
	GRANT INSERT ON people TO eve;
	EOT
is(run(q{INSERT INTO people VALUES ('bob')}), '', "another table's key may reject a written name");
like(run(q{INSERT INTO people VALUES ('007')}), qr/23505/x, 'and still finds the names that it accepts');
is(run(q{INSERT INTO kinds VALUES ('bob', false)}), '', 'so may a partial index that omits the row');
like(run(q{INSERT INTO kinds VALUES ('007', true)}), qr/23514/x, 'which still finds holds');
like(
	run(q{SET SESSION AUTHORIZATION eve; SET search_path = eve, pg_catalog, public; INSERT INTO people VALUES ('zeus')}),
	qr/55000/x,
	'a rejection that the writer has caused does not count');
$node->safe_psql('postgres', 'ALTER FUNCTION declares SET search_path = public');
is(run(q{SET SESSION AUTHORIZATION eve; SET search_path = eve, pg_catalog, public; INSERT INTO people VALUES ('zeus')}),
	'', 'and a fixed search_path lets that writer write');

# Only a table's owner gets a user's key stored.
my $stale = q{SELECT key, layout FROM namecheck_data.namecheck_hold WHERE name = 'secret' AND namespace = 'shared'};

$dba->query(<<~'EOT');
	CREATE TABLE shared (name text UNIQUE);
	CREATE UNIQUE INDEX ON shared (by_function(name));
	ALTER TABLE shared DROP CONSTRAINT shared_name_key;
	SELECT namecheck_watch('shared', 'name', 'shared'),
		   namecheck_set_option('owners', 'eve', 'shared'), username_hold('secret', 'h', '1 day', 'shared');
	EOT
my $before = $dba->query("RESET ROLE; $stale");

$node->safe_psql(
	'postgres',
	q{CREATE TABLE eve.t (name text UNIQUE); GRANT TRIGGER ON eve.t TO shop; SELECT namecheck_watch('eve.t', 'name', 'shared')},
	extra_params => [qw(-U eve)]);
is($dba->query($stale), $before, q{another table's owner does not rewrite the holds with that key});
$dba->query(q{SELECT namecheck_rebuild('shared')});
isnt($dba->query($stale), $before, 'a superuser does');

# What one role could not derive is derived again for the next.
my $held_check = q{SELECT reason FROM username_check('sec.ret', 'function', '{"tenant": 1}')};
my $pooled = session($node);

$dba->query('REVOKE EXECUTE ON FUNCTION by_function FROM PUBLIC; GRANT EXECUTE ON FUNCTION by_function TO clerk');
is($pooled->outcome("SET ROLE eve; $held_check"), '42501', 'a role that cannot run the key gets no answer');
is($pooled->query("SET ROLE clerk; $held_check"), 'held', 'the next role on that connection gets the right one');

$_->quit for $dba, $pooled;
$node->stop;
done_testing();
