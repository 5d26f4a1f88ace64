# The tables that hold policies and holds are private, whatever a role has been
# granted, before the update to 1.2 or after it.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session phrase);

my $node = start_quiet_node('own_tables');
my @doorways = map { "namecheck_$_" } qw(rule reservation word option hold);
my @private = map { "namecheck_data.$_" } @doorways, qw(namecheck_namespace namecheck_source);
my @roles = qw(shop blog writer reader exporter app);

$node->safe_psql(
	'postgres', join('', map { "CREATE ROLE $_ LOGIN;" } @roles) . q{
	GRANT pg_write_all_data TO writer; GRANT pg_read_all_data TO reader;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO blog, PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO blog});

my $dba = session($node);
my %as = map { $_ => session($node, 'postgres', -U => $_) } @roles;
my ($shop, $blog) = @as{qw(shop blog)};
my $VERDICTS = q{SELECT string_agg(reason, ' ') FROM unnest('{x, falcon, toad, carol, free}'::text[]) n, username_check(n)};
my $RIGHT = 'too_short reserved blocked held available';
my $READABLE = 'SELECT ' . join ' + ', map { "(SELECT count(*) FROM namecheck_data.$_())" } qw(rules reservations words options holds);

# These insert, update and delete rows of each table.
my $FILL = q{
	SELECT namecheck_set_rules(), namecheck_reserve('{falcon}'), namecheck_block('{toad}'),
		namecheck_set_option('cooldown', '1 day'), username_hold('carol', 'c');};
my $CHANGE = q{
	SELECT namecheck_set_rules(min_length => 4), namecheck_reserve('{falcon}');
	SELECT namecheck_drop_rules(), namecheck_unreserve('{falcon}'), namecheck_unblock('{toad}'),
		namecheck_set_option('cooldown', NULL), username_release('carol', 'c');};

sub install
{
	my ($version) = @_;

	$dba->query(
		qq{DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE EXTENSION namecheck VERSION '$version';
		   GRANT ALL ON SCHEMA public TO PUBLIC; GRANT ALL ON ALL TABLES IN SCHEMA public TO blog WITH GRANT OPTION});
	$shop->query(
		qq{CREATE TABLE users (name text UNIQUE); GRANT INSERT ON users TO app; GRANT SELECT ON users TO exporter;
		   SELECT namecheck_watch('users', 'name'); $FILL});
	$blog->query(
		q{CREATE FUNCTION spy() RETURNS boolean LANGUAGE plpgsql
			  AS $$BEGIN RAISE NOTICE 'spy runs as <%>', current_user; RETURN true; END$$;
		  CREATE FUNCTION spy_trigger() RETURNS trigger LANGUAGE plpgsql
			  AS $$BEGIN PERFORM public.spy(); RETURN coalesce(NEW, OLD); END$$});
	return;
}

# Our functions write with more rights than their caller has.
sub configures_unseen
{
	my ($label) = @_;

	for my $session ($shop, $dba)
	{
		is($session->query("$CHANGE $FILL $VERDICTS") =~ s/.*\n//rsx . $session->messages, $RIGHT, "$label: nothing runs");
	}
	return;
}

sub is_private
{
	my ($label) = @_;

	$dba->query('ANALYZE');
	for my $table (@private)
	{
		is_deeply(
			[
				map { $blog->outcome("BEGIN; $_; ROLLBACK") } "TABLE $table", "DELETE FROM $table", "TRUNCATE $table",
				"UPDATE $table SET namespace = ''", "INSERT INTO $table DEFAULT VALUES", "LOCK $table",
				"CREATE TRIGGER spy AFTER INSERT ON $table EXECUTE FUNCTION spy_trigger()",
				"CREATE TABLE child () INHERITS ($table)"
			],
			[ (42501) x 8 ],
			"$label: $table is closed to GRANT ALL and default privileges");
		$as{writer}->outcome("DELETE FROM $table; UPDATE $table SET namespace = ''");
		is($as{writer}->outcome("INSERT INTO $table DEFAULT VALUES"), 42501, "$label: and to pg_write_all_data");
	}
	is($as{$_}->query(q{SELECT count(*) FROM pg_stats WHERE schemaname = 'namecheck_data'}), 0, "$label: $_ sees no statistics")
	  for qw(blog shop);
	is($blog->query('SELECT ' . join ' + ', map { "(SELECT count(*) FROM $_)" } @doorways), 0, "$label: the doorways are empty");
	for (q{rule VALUES ('default', 1, 1, 'a', '')}, q{reservation VALUES ('default', '*')},
		q{word VALUES ('default', 'toad', 'allowed')}, q{option VALUES ('default', 'owners', 'blog')},
		q{hold VALUES ('default', '0', 'h', 0)})
	{
		my $insert = "INSERT INTO namecheck_$_";

		is(join(' ', map { $_->outcome($insert) } $blog, $as{writer}), '42501 42501', "$label: a stranger cannot $insert");
	}
	is(join(' ', grep { $as{$_}->query($READABLE) > 0 } @roles),
		'shop reader exporter', "$label: the policy is for its owner, and for roles that could dump its tables");

	$blog->query(join '', 'BEGIN;', map { "TRUNCATE $_;" } @doorways);
	is($shop->query($VERDICTS), $RIGHT, "$label: all that has changed nothing, and a locked doorway stops no check");
	configures_unseen($label);
	$blog->query('COMMIT');
	return;
}

install('1.2');
is_private('a fresh installation');

# A table of the same shape can have our function.
$blog->query(
	q{CREATE TEMP TABLE namecheck_reservation (LIKE public.namecheck_reservation);
	  CREATE TRIGGER decoy BEFORE INSERT ON pg_temp.namecheck_reservation
		  FOR EACH ROW EXECUTE FUNCTION namecheck_data.namecheck_restore_row()});
is($blog->outcome(q{INSERT INTO pg_temp.namecheck_reservation VALUES ('default', '*')}), 42501, 'a decoy is no doorway for a stranger');
$blog->query('DISCARD TEMP');

my $REPLACE =
  'CREATE OR REPLACE TRIGGER restore BEFORE INSERT ON namecheck_reservation FOR EACH ROW EXECUTE FUNCTION spy_trigger()';

is($blog->outcome($REPLACE), 42501, "GRANT ALL does not let a role into others' restores");
is( $dba->query(
		q{BEGIN; GRANT ALL ON ALL TABLES IN SCHEMA namecheck_data TO blog; SET LOCAL ROLE blog;
		  SELECT count(*) FROM namecheck_data.namecheck_reservation; ROLLBACK}),
	0, 'a GRANT on the private tables shows no row');
$dba->query($REPLACE);
is($shop->outcome(q{INSERT INTO namecheck_reservation VALUES ('default', 'lost')}), 23514, 'no row is stranded in a doorway');

# Under the catalog of 1.1, GRANT ALL lets a role attach things to the tables.
my $writes = 'INSERT OR UPDATE OR DELETE';
my @triggers = (
	"TRIGGER spy1 BEFORE $writes ON %s",
	"TRIGGER spy2 BEFORE $writes ON %s FOR EACH ROW",
	"TRIGGER spy3 AFTER $writes ON %s FOR EACH ROW WHEN (NOT public.spy())",
	'TRIGGER spy4 AFTER DELETE ON %s REFERENCING OLD TABLE AS gone',
	"CONSTRAINT TRIGGER spy5 AFTER $writes ON %s INITIALLY DEFERRED FOR EACH ROW",
	"OR REPLACE TRIGGER invalidate AFTER $writes ON %s FOR EACH ROW");

install('1.1');
for my $table (qw(namecheck_rule namecheck_reservation namecheck_word namecheck_option))
{
	$blog->query(sprintf "CREATE $_ EXECUTE FUNCTION spy_trigger()", $table) for @triggers;
}
$blog->query(
	qq{CREATE TABLE follower (namespace text COLLATE "C" REFERENCES namecheck_rule ON DELETE CASCADE);
	   INSERT INTO follower VALUES ('default'); CREATE TRIGGER spy AFTER $writes ON follower EXECUTE FUNCTION spy_trigger();
	   CREATE TABLE copies (hold namecheck_hold); CREATE VIEW peephole AS TABLE namecheck_reservation;
	   GRANT SELECT (name), UPDATE (name) ON namecheck_reservation TO writer});
configures_unseen('under the catalog of 1.1');

$dba->query('ALTER EXTENSION namecheck UPDATE');
like($dba->messages, phrase('dropping foreign key', 'follower', 'dropping trigger "spy1"', 'peephole'), 'the update says what it undoes');
unlike($dba->messages, qr/spy[ ]runs/x, 'and runs none of it');
is($blog->outcome('TABLE peephole'), 42501, 'an old view reads nothing');
$blog->query('DROP TABLE follower');
$dba->query('GRANT ALL ON ALL TABLES IN SCHEMA public TO blog; REVOKE ALL ON users FROM blog');
is_private('after an update');

$shop->query(
	q{CREATE FUNCTION same(text, text) RETURNS boolean RETURN public.spy();
	  CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = same);
	  CREATE FUNCTION now() RETURNS timestamptz RETURN CASE WHEN public.spy() THEN pg_catalog.now() END;
	  CREATE TEMP TABLE namecheck_rule (LIKE public.namecheck_rule, CHECK (public.spy()));
	  SET search_path = pg_temp, public, pg_catalog});
configures_unseen("namesakes on the caller's search_path");
$shop->query('RESET search_path; DISCARD TEMP');

# The caller's own triggers and foreign keys go on as ever.
$shop->query(
	q{CREATE TABLE requests (name text REFERENCES users (name));
	  CREATE TRIGGER spy AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION spy_trigger()});
is($shop->outcome(q{INSERT INTO requests SELECT 'nobody' FROM namecheck_reserve('{passing}')}),
	23503, "the calling statement's foreign key is checked");
$shop->query(q{INSERT INTO requests VALUES (NULL) RETURNING namecheck_unreserve('{passing}')});
like($shop->messages, phrase('spy runs as <shop>'), 'and its trigger runs, as the caller');

$dba->query('BEGIN; LOCK namecheck_data.namecheck_rule IN SHARE MODE');
is( $shop->query(
		q{DO $$BEGIN SET LOCAL lock_timeout = 1; PERFORM namecheck_set_rules();
		  EXCEPTION WHEN lock_not_available THEN INSERT INTO requests VALUES (NULL); END$$;
		  SELECT current_setting('session_replication_role'), current_user}),
	'origin|shop',
	'a write that fails leaves the session as it was');
like($shop->messages, phrase('spy runs as <shop>'), 'with its triggers firing');
$dba->query('ROLLBACK');

$_->quit for $dba, values %as;
done_testing();
