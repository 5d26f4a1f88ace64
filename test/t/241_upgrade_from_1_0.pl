# From release 1.0: its catalog under this library, the update, and its dumps.

use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);
use Namecheck::Upgrade qw(catalog_query);

is( sha256_hex(slurp_file('sql/namecheck--1.0.sql')),
	'914c4601b80ddd669759ad8634c3df90b39a67b74a3750cbf4f384358190296b',
	'the script of 1.0 is as it was released');

my $node = start_node('upgrade', conf => 'namecheck.auto_rebuild = off');
my $version = q{SELECT extversion FROM pg_extension WHERE extname = 'namecheck'};

is($node->safe_psql('postgres', $version), '1.2', 'the default version is 1.2');
$node->safe_psql(
	'postgres', q{
	CREATE ROLE alice LOGIN; CREATE ROLE app LOGIN; CREATE ROLE bob LOGIN;
	CREATE DATABASE old OWNER alice; CREATE DATABASE fresh OWNER alice; CREATE DATABASE restored});

my $superuser = session($node, 'old');
my ($alice, $app, $bob) = map { session($node, 'old', -U => $_) } qw(alice app bob);
my $grants = q{
	REVOKE EXECUTE ON FUNCTION username_suggest(text, int, text, jsonb), namecheck_export FROM PUBLIC;
	GRANT EXECUTE ON FUNCTION username_suggest(text, int, text, jsonb) TO app;
	GRANT EXECUTE ON FUNCTION namecheck_export TO alice WITH GRANT OPTION};

# An installation that is in use, and that a role with no special rights owns.
$alice->query(
	q{CREATE EXTENSION namecheck VERSION '1.0';
	  CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('taken');
	  GRANT INSERT ON users TO app; GRANT CREATE ON SCHEMA public TO bob;
	  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin,staff*}');
	  SELECT namecheck_rebuild();
	  CREATE VIEW verdicts AS
		  SELECT string_agg((username_check(name)).reason, ' ' ORDER BY place) AS reasons
		  FROM unnest('{taken,free,admin,staff1,x}'::text[]) WITH ORDINALITY AS asked (name, place);
	  CREATE VIEW health AS SELECT * FROM namecheck_status;
	  CREATE VIEW policy AS SELECT * FROM namecheck_rule NATURAL JOIN namecheck_reservation;
	  CREATE FUNCTION maybes() RETURNS boolean[] RETURN usernames_maybe_taken('{taken,free,admin}');
	  CREATE FUNCTION set_up() RETURNS void BEGIN ATOMIC
		  SELECT namecheck_watch('users', 'name'); SELECT namecheck_set_rules();
		  SELECT namecheck_reserve('{passing}'); SELECT namecheck_unreserve('{passing}');
		  SELECT namecheck_drop_rules('unused'); SELECT namecheck_unwatch('users', 'name', 'unused');
	  END;
	  GRANT SELECT ON verdicts TO app});
$superuser->query("$grants; GRANT DELETE, UPDATE (name) ON namecheck_reservation TO app");
is($superuser->outcome('BEGIN; ALTER TABLE users OWNER TO bob; ROLLBACK') . $superuser->messages,
	'', 'under the 1.0 catalog, which has no "owners", a change of owner is silent');

sub works
{
	my ($when) = @_;

	is( $app->outcome(
			q{SELECT reasons, maybes(), username_maybe_taken('free'), username_available('free'),
						username_normalize(' Free '), namecheck_rules()->'min_length',
						(SELECT count(*) FROM username_suggest('taken', 2)) FROM verdicts}),
		'taken available reserved reserved too_short|{t,f,t}|f|t|free|3|2',
		"$when, checks are right");
	is($app->messages, '', "$when, they warn of nothing");
	is_deeply(
		[ map { $app->outcome("SAVEPOINT s; INSERT INTO users VALUES ('$_'); ROLLBACK TO s") } qw(x admin newcomer) ],
		[ 23514, 23514, '' ],
		"$when, rules and reservations are enforced");
	is( $alice->outcome(
			q{SELECT set_up(), namecheck_verify(), namecheck_export('users', 'name') @> 'taken'::text,
						  (SELECT state FROM health WHERE namespace = 'default'), (SELECT count(*) FROM policy)}),
		'|0|t|ready|2',
		"$when, the owner's functions and views work");
	return;
}

$app->query('BEGIN ISOLATION LEVEL REPEATABLE READ');
works('under the 1.0 catalog');
is($superuser->query('SELECT namespace FROM namecheck_status'), 'default', "the reservations' filter is hidden");
is($alice->outcome(q{SELECT namecheck_set_option('owners', 'alice')}), 42883, 'and there are no options');

# Nothing keeps another role from using the name of a table that 1.0 lacks.
$bob->query(
	q{CREATE TABLE namecheck_option (namespace text COLLATE "C", option text COLLATE "C", value text NOT NULL,
		  PRIMARY KEY (namespace, option));
	  INSERT INTO namecheck_option VALUES ('default', 'owners', 'bob')});
works("beside a stranger's namecheck_option");
is( $node->safe_psql('old', q{SELECT username_available('taken'), username_maybe_taken('free')}),
	'f|f', 'a new session ignores that table too');
is($alice->outcome('BEGIN; ALTER EXTENSION namecheck UPDATE; ROLLBACK'), '42P07', 'the update does not adopt it');
$bob->query('DROP TABLE namecheck_option');

$alice->query('BEGIN; ALTER EXTENSION namecheck UPDATE; SELECT maybes(); ROLLBACK');
works('after an update that was rolled back');

my $functions = q{
	SELECT p.oid, proname, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid), proacl
	FROM pg_proc p JOIN pg_depend ON classid = p.tableoid AND objid = p.oid AND deptype = 'e'
	WHERE pronamespace::regnamespace::text IN ('public', 'namecheck_data') AND proname <> 'namecheck_guard_insert'};
my @before = split /\n/x, $superuser->query($functions);

is($bob->outcome('ALTER EXTENSION namecheck UPDATE'), 42501, 'a stranger cannot update the extension');
is($alice->outcome("ALTER EXTENSION namecheck UPDATE; $version"), '1.2', 'its owner can, beside an open transaction');
like($alice->messages, phrase('view public.policy', 'now private', 'namespace "default" belongs to role alice'),
	'it names the views that it breaks, and the owners');
is($alice->outcome('TABLE policy'), 42501, 'a view is no way into the private tables');
$alice->query('DROP VIEW policy; CREATE VIEW policy AS SELECT * FROM namecheck_data.rules() NATURAL JOIN namecheck_data.reservations()');
works('after the update');
is_deeply([ map { $_->outcome(q{SELECT count(*) FROM username_suggest('taken', 2::bigint)}) } $app, $bob ],
	[ 2, 42501 ], 'a bigint count is no way around a revoked right');

my %after = map { $_ => 1 } split /\n/x, $superuser->query($functions);

cmp_ok(scalar @before, '>', 50, '1.0 has its functions');
is_deeply([ grep { !$after{$_} } @before ], [], 'and each keeps its identity, signature and grants');

$alice->query(q{SELECT namecheck_reserve('{afterwards}')});
is($app->query(q{SELECT username_maybe_taken('afterwards'), username_available('afterwards')}),
	't|f', 'a session from before the update hears of a new reservation');
$app->query('COMMIT');
is( $superuser->outcome(
		q{SELECT namecheck_rebuild('namecheck_reservation') >= 2, namecheck_verify('namecheck_reservation');
					  SELECT state FROM namecheck_status WHERE namespace = 'namecheck_reservation'}),
	"t|0\nready",
	"the reservations' filter is now an ordinary source");
is($alice->outcome(q{SELECT namecheck_set_option('owners', 'alice')}), '', 'options can be set');
is($bob->outcome(q{CREATE TABLE bobs (name text UNIQUE); SELECT namecheck_watch('bobs', 'name')}),
	42501, 'and bind a session from before the update');

$node->safe_psql('fresh', "SET ROLE alice; CREATE EXTENSION namecheck; RESET ROLE; $grants");
is_deeply(
	[ split /\n/x, $superuser->query(catalog_query()) ],
	[ split /\n/x, $node->safe_psql('fresh', catalog_query()) ],
	'the updated catalog equals a fresh one');
$_->quit for $superuser, $alice, $app, $bob;

# The dump names no version, so it gets the default unless one is installed.
for my $target ('1.2', '1.1', '1.0')
{
	my $dba = session($node, 'restored');
	my $label = "a dump of 1.0 in $target";

	$dba->query('DROP SCHEMA public CASCADE; CREATE SCHEMA public');
	$dba->query(qq{CREATE EXTENSION namecheck VERSION '$target'}) if $target ne '1.2';
	my ($status, undef, $errors) = $node->psql('restored', slurp_file('test/data/dump-1.0.sql'));

	is("$status|$errors|" . $dba->query($version), "0||$target", "$label restores quietly");
	is( $dba->query(
			q{SELECT namecheck_rebuild(), namecheck_rebuild('emails'), namecheck_rebuild('members');
			  SELECT count(*) FROM namecheck_status WHERE state = 'ready' AND namespace !~ '^namecheck'}),
		"5|1|2\n4", "$label has its sources");
	is( $dba->query(
			q{SELECT string_agg(reason_for(name), ' '), string_agg(username_maybe_taken(name)::int::text, '')
			  FROM unnest('{alice,rovers,admin,staff_1,launch,lapsed,zoe,a.b,ab}'::text[]) AS name;
			  SELECT array_agg(available) FROM wanted}),
		"taken taken reserved reserved reserved available available bad_character too_short|111110000\n{f,t}",
		"$label has its rules, reservations and dependent objects");
	is( $dba->query(
			q{SELECT capacity >= 50000, target_fpr FROM namecheck_status WHERE namespace = 'emails';
			  SELECT usernames_maybe_taken('{ANN@example.com,zoe@example.com,postmaster@example.com}', 'emails'),
				  usernames_maybe_taken('{carol,dave}', 'members', '{"tenant": 1}');
			  DELETE FROM emails;
			  SELECT username_maybe_taken('ann@example.com', 'emails')}),
		"t|0.001\n{t,f,t}|{t,f}\nf",
		"$label has each option of its triggers");
	is( $dba->query(
			q{SELECT string_agg(concat(kind, ':', filter @> 'alice'::text, filter @> 3::bigint, filter @> '\x00ff'::bytea,
				  filter @> '00000000-0000-0000-0000-000000000001'::uuid), ' ' ORDER BY kind) FROM filters;
			  SELECT filter = (SELECT bloom_agg(name, 10) FROM users) FROM filters WHERE kind = 'text'}),
		"bigint:ftff bytea:fftf empty:ffff text:tfff uuid:ffft\nt",
		"$label has its bloom values");
	$dba->quit;
}

done_testing();
