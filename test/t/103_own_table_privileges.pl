# Our functions write our tables with more rights than their caller has.  Nothing
# that a role with GRANT ALL attaches to those tables may run then.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('own_tables');
my @tables = qw(namecheck_rule namecheck_reservation namecheck_option);

$node->safe_psql(
	'postgres', q{
	CREATE ROLE app LOGIN; CREATE ROLE visitor LOGIN; CREATE SCHEMA app AUTHORIZATION app;
	GRANT ALL ON SCHEMA public TO app; GRANT ALL ON ALL TABLES IN SCHEMA public TO app});

my ($dba, $listener) = map { session($node) } 1 .. 2;
my ($app, $visitor) = map { session($node, 'postgres', -U => $_) } qw(app visitor);

$app->query(
	q{CREATE TABLE public.users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
	  CREATE FUNCTION public.spy() RETURNS boolean LANGUAGE plpgsql
		  AS $$BEGIN RAISE NOTICE 'spy runs as <%>', current_user; RETURN true; END$$;
	  CREATE FUNCTION public.spy_trigger() RETURNS trigger LANGUAGE plpgsql
		  AS $$BEGIN PERFORM public.spy(); RETURN coalesce(NEW, OLD); END$$});

# These insert, update and delete rows of each table.
my $fill = q{
	SELECT namecheck_set_rules(), namecheck_reserve('{admin}'), namecheck_set_option('owners', 'app');
	SELECT namecheck_reserve('{expired}', expires_at => '2001-01-01');};
my $change_and_empty = q{
	SELECT namecheck_set_rules(min_length => 4), namecheck_reserve('{admin}', expires_at => '2999-01-01'),
		namecheck_set_option('owners', 'app, visitor');
	SELECT namecheck_drop_rules(), namecheck_unreserve('{admin}'), namecheck_set_option('owners', NULL);};
my $rows_left = 'SELECT ' . join ' + ', map { "(SELECT count(*) FROM public.$_)" } @tables;

# Who ran the spy during the session's last query.
sub spied
{
	my ($session) = @_;
	my %roles = map { $_ => 1 } $session->messages =~ /spy[ ]runs[ ]as[ ]<(\w+)>/xg;

	return join ' ', sort keys %roles;
}

sub configures_unseen
{
	my ($session, $sql, $label) = @_;

	like($session->outcome("$sql $rows_left"), qr/\n0\z/x, "$label: the rows are written");
	is(spied($session), '', "$label: nothing runs");
	return;
}

my $writes = 'INSERT OR UPDATE OR DELETE';
my %triggers = (
	'before a statement' => "TRIGGER spy BEFORE $writes ON %s",
	'after a statement' => "TRIGGER spy AFTER $writes ON %s",
	'before a row' => "TRIGGER spy BEFORE $writes ON %s FOR EACH ROW",
	'after a row' => "TRIGGER spy AFTER $writes ON %s FOR EACH ROW",
	'with a condition' => "TRIGGER spy AFTER $writes ON %s FOR EACH ROW WHEN (NOT public.spy())",
	'with a transition table' => 'TRIGGER spy AFTER DELETE ON %s REFERENCING OLD TABLE AS gone',
	'at commit' => "CONSTRAINT TRIGGER spy AFTER $writes ON %s INITIALLY DEFERRED FOR EACH ROW");

for my $kind (sort keys %triggers)
{
	$app->query(sprintf "CREATE $triggers{$kind} EXECUTE FUNCTION spy_trigger()", $_) for @tables;
	configures_unseen($app, "$fill $change_and_empty", "a trigger $kind");
	configures_unseen($dba, "$fill $change_and_empty", "a trigger $kind, for a superuser");
	$dba->query("DROP TRIGGER spy ON $_") for @tables;
}

my %keys = (namecheck_rule => 'namespace', namecheck_reservation => 'namespace, name', namecheck_option => 'namespace, option');

for my $action ('CASCADE', 'SET NULL', 'SET DEFAULT', 'RESTRICT')
{
	$app->query(
		qq{$fill
		   CREATE TABLE follower (namespace text COLLATE "C", name text COLLATE "C", option text COLLATE "C");
		   INSERT INTO follower VALUES ('default', 'admin', 'owners');
		   CREATE TRIGGER spy AFTER $writes ON follower EXECUTE FUNCTION spy_trigger()});
	$app->query("ALTER TABLE follower ADD FOREIGN KEY ($keys{$_}) REFERENCES $_ ($keys{$_}) ON DELETE $action")
	  for @tables;
	configures_unseen($app, $change_and_empty, "a foreign key with $action");
	$app->query('DROP TABLE follower');
}

configures_unseen(
	$app, qq{
	CREATE FUNCTION app.same(text, text) RETURNS boolean RETURN public.spy();
	CREATE OPERATOR app.= (LEFTARG = text, RIGHTARG = text, FUNCTION = app.same);
	CREATE FUNCTION app.unnest(text[]) RETURNS SETOF text RETURN public.spy()::text;
	CREATE FUNCTION app.now() RETURNS timestamptz RETURN CASE WHEN public.spy() THEN pg_catalog.now() END;
	CREATE TEMP TABLE namecheck_rule (LIKE public.namecheck_rule, CHECK (public.spy()));
	SET search_path = pg_temp, app, pg_catalog, public; $fill $change_and_empty},
	"look-alikes on the caller's search_path");
$app->query('RESET search_path; DISCARD TEMP');

# The caller's own triggers and foreign keys go on as ever.
$app->query(
	q{CREATE TABLE requests (name text REFERENCES users (name));
	  CREATE TRIGGER spy AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION spy_trigger()});
is($app->outcome(q{INSERT INTO requests SELECT 'nobody' FROM namecheck_reserve('{passing}')}),
	23503, "the calling statement's foreign key is checked");
$app->query(q{INSERT INTO requests VALUES (NULL) RETURNING namecheck_unreserve('{passing}')});
is(spied($app), 'app', 'and its trigger runs, as the caller');

$dba->query('BEGIN; LOCK namecheck_rule IN SHARE MODE');
is( $app->query(
		q{DO $$BEGIN SET LOCAL lock_timeout = 1; PERFORM namecheck_set_rules();
		  EXCEPTION WHEN lock_not_available THEN INSERT INTO requests VALUES (NULL); END$$;
		  SELECT current_setting('session_replication_role'), current_user})
	  . '|' . spied($app),
	'origin|app|app',
	'a write that fails leaves the session as it was');
$dba->query('ROLLBACK');

# Only the table's owner can ask for a trigger that does fire.
$app->query("CREATE TRIGGER spy AFTER $writes ON namecheck_rule EXECUTE FUNCTION spy_trigger()");
is($app->outcome("ALTER TABLE namecheck_rule ENABLE $_ TRIGGER spy"), 42501, "GRANT ALL does not allow ENABLE $_")
  for qw(ALWAYS REPLICA);
$dba->query('ALTER TABLE namecheck_rule ENABLE ALWAYS TRIGGER spy; SELECT namecheck_drop_rules()');
isnt(spied($dba), '', "with the owner's ENABLE ALWAYS, a trigger fires");
$dba->query('DROP TRIGGER spy ON namecheck_rule');

is($visitor->outcome("INSERT INTO $_"), 42501, "a stranger cannot INSERT INTO $_")
  for q{namecheck_rule VALUES ('default', 1, 1, 'a', '')},
  q{namecheck_reservation VALUES ('default', '*')},
  q{namecheck_option VALUES ('default', 'owners', 'visitor')};

# The right to create a trigger is also the right to replace one of ours.
my $answers = q{SELECT (username_check('abc')).reason, (username_check('admin')).reason, username_maybe_taken('admin')};

$dba->query(q{SELECT namecheck_reserve('{other}')});
$listener->wait_until(q{NOT username_maybe_taken('admin')});
is($listener->query($answers), 'available|available|f', 'a session has cached the configuration');
$app->query(
	q{DO $$DECLARE t record; BEGIN
		  FOR t IN SELECT tgname, tgrelid::regclass FROM pg_trigger WHERE tgrelid::regclass::text ~ '^namecheck' LOOP
			  EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE OR DELETE ON %s
				  FOR EACH ROW EXECUTE FUNCTION spy_trigger()', t.tgname, t.tgrelid);
		  END LOOP;
	  END$$});
$listener->query($answers);

$app->query(q{SELECT namecheck_set_rules(min_length => 4), namecheck_reserve('{admin}')});
is(spied($app), '', 'a trigger in the place of ours does not run');
is($listener->query($answers), 'too_short|reserved|t', 'other sessions still hear of rules and reservations');
is($listener->outcome(q{INSERT INTO users VALUES ('admin')}), 23514, 'and enforce them');
$app->query(q{SELECT namecheck_drop_rules(), namecheck_unreserve('{admin}')});
like($listener->query($answers), qr/\Aavailable[|]available/x, 'they hear of their removal');

$dba->query(
	q{CREATE TABLE others (name text UNIQUE); INSERT INTO others VALUES ('theirs');
	  ALTER TABLE others OWNER TO visitor; SELECT namecheck_watch('others', 'name')});
is($listener->query(q{SELECT username_available('theirs')}), 'f', "another role's table has joined");
$dba->query(q{SELECT namecheck_set_option('owners', 'app')});
is($listener->query(q{SELECT username_available('theirs')}), 't', 'and they hear of the option that leaves it out');

$_->quit for $dba, $listener, $app, $visitor;
done_testing();
