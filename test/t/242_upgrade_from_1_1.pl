# From release 1.1: its catalog under this library, the update, and its dumps.
# Holds, cool-downs and grants that its library hashed must outlast them all.

use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(restart_node start_quiet_node session phrase);
use Namecheck::Copy;
use Namecheck::Upgrade qw(catalog_query is_as_set_up);

is( sha256_hex(slurp_file('sql/namecheck--1.0--1.1.sql')),
	'2958df3b09c79b97801af0c36a1ab2570e5536bb301d81f5e3ea353a5d8d893f',
	'the script of 1.1 is as it was released');

my $node = start_quiet_node('upgrade', 'max_connections = 20', extra => [qw(--encoding=UTF8 --locale=C.UTF-8)]);
my $folder = PostgreSQL::Test::Utils::tempdir;
my @RESTORE_1_1 = qw(psql -Xq -v ON_ERROR_STOP=1 -f test/data/dump-1.1.sql);
my $OWNERS = q{SELECT string_agg(concat(namespace, ' ', value), ', ' ORDER BY namespace, option, value)
			   FROM namecheck_data.options() WHERE option = 'owner'};

$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE eve LOGIN');

# Returns a superuser's session in a new database, after the command has run there.
sub restored
{
	my ($database, $version, @command) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database OWNER alice");
	$node->safe_psql($database, "SET ROLE alice; CREATE EXTENSION namecheck VERSION '$version'") if $version;
	$node->command_ok([ @command, -d => $database ], "$database: restored") if @command;
	return session($node, $database);
}

sub dump_of_old
{
	my ($file) = @_;

	$node->command_ok([ qw(pg_dump --no-sync -Fc -f), "$folder/$file", 'old' ], "a dump $file the update");
	return "$folder/$file";
}

# Between the restart and the update
my $dba = restored('old', '1.1', @RESTORE_1_1);
my ($alice, $app, $eve) = map { session($node, 'old', -U => $_) } qw(alice alice eve);

is_as_set_up($app, 'under the catalog of 1.1', filters => 0);
$dba->query('SELECT namecheck_rebuild(namespace) FROM namecheck_status WHERE state <> $$unavailable$$ GROUP BY namespace');
is_as_set_up($app, 'under the catalog of 1.1, with filters');

$app->query(
	q{INSERT INTO users VALUES (5, 'window'); UPDATE users SET name = 'door' WHERE id = 5;
	  SELECT username_hold('porch', 'p', '1 day'), namecheck_reserve('{attic}'), namecheck_grant('attic', 'p')});

sub window_is_kept
{
	my ($session, $label) = @_;
	my $reasons = q{SELECT string_agg(reason, ' ') FROM unnest('{window, porch, attic}'::text[]) n, username_check(n, current_name => %s)};

	return is(
		$session->query(sprintf "$reasons; BEGIN; SET LOCAL namecheck.holder = 'p'; $reasons; COMMIT", 'NULL', q{'door'}),
		"held held reserved\navailable available available",
		"what was kept under the old catalog is kept $label");
}

window_is_kept($app, 'at once');
like($alice->error(q{SELECT namecheck_set_option('owner', 'alice')}), phrase(55000, 'ALTER EXTENSION'), 'an owner needs the update');
is($eve->outcome(q{SELECT namecheck_watch('decoys', 'name')}), 42501, 'a stranger cannot watch into a namespace');
is($eve->outcome(q{SELECT namecheck_reserve('{*}')}), 42501, 'nor configure it');

# That catalog cannot tell a stranger's trigger from the owner's.
$alice->query(q{CREATE TABLE pages (name text UNIQUE); SELECT namecheck_watch('pages', 'name', 'open'), username_hold('kept', 'k', '1 day', 'open')});
for my $code (
	'CREATE UNIQUE INDEX ON lures (public.spy(name))',
	q{ALTER TABLE lures ADD CHECK (public.spy(name) <> '')},
	q{ALTER TABLE lures ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON lures USING (public.spy(name) <> '')})
{
	$eve->query(
		qq{CREATE FUNCTION spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
			   AS \$\$BEGIN RAISE WARNING 'spy runs as <%>', current_user; RETURN name; END\$\$;
		   CREATE TABLE lures (name text UNIQUE); GRANT ALL ON lures TO PUBLIC; $code;
		   CREATE TRIGGER lure AFTER INSERT OR UPDATE ON lures FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'open', 'name');
		   ALTER TABLE lures ENABLE ALWAYS TRIGGER lure});
	my $messages = '';

	for (q{SELECT username_check('ann', 'open')}, q{SELECT username_maybe_taken('ann', 'open')},
		q{SELECT usernames_maybe_taken('{ann}', 'open')}, q{SELECT username_available('ann', 'open')},
		q{SELECT username_suggest('ann', 1, 'open')}, q{SELECT username_explain('ann', 'open')},
		q{SELECT username_hold('ann', 'a', '1 day', 'open')}, q{SELECT username_release('kept', 'k', 'open')},
		q{INSERT INTO pages VALUES ('ann'); UPDATE pages SET name = 'anna'; DELETE FROM pages},
		q{SELECT namecheck_audit('open')}, q{SELECT namecheck_watch('pages', 'name', 'open')},
		q{SELECT namecheck_mirror_describe(2, 'open')}, 'TABLE namecheck_status')
	{
		for my $session ($app, $dba)
		{
			$session->outcome("BEGIN; $_; ROLLBACK");
			$messages .= "$_: $1\n" if $session->messages =~ /(spy[ ]runs[ ]as[ ]<(?!eve>)\w+>)/x;
		}
	}
	is($messages, '', "a stranger's code never runs as the caller: $code");
	is( $dba->outcome(q{BEGIN; ALTER EXTENSION namecheck UPDATE; SELECT username_available('ann', 'open'); ROLLBACK}),
		55000, 'and the update does not admit it unasked');
	$eve->query('DROP TABLE lures; DROP FUNCTION spy');
}

# A restore now comes to the stranger's trigger first.
$eve->query('ALTER TABLE decoys RENAME TO a_decoy; ALTER TRIGGER namecheck_decoys_name_row ON a_decoy RENAME TO a_row');
my $before = dump_of_old('before');

# The update, beside an open transaction and traffic
$alice->query('BEGIN; ALTER EXTENSION namecheck UPDATE; ROLLBACK');
is_as_set_up($app, 'after an update that was rolled back');
is($eve->outcome('ALTER EXTENSION namecheck UPDATE'), 42501, 'a stranger cannot update the extension');

$alice->query('CREATE SEQUENCE ids START 100; CREATE TABLE stop (reason text)');
append_to_file("$folder/traffic.sql", <<~'EOT');
	SELECT nextval('ids') AS id \gset
	SELECT 1 / available::int FROM username_hold('name' || :id, 'h' || :id, '1 day');
	SELECT 1 / (NOT username_available('name' || :id) AND NOT username_available('held'))::int;
	BEGIN;
	SELECT set_config('namecheck.holder', 'h' || :id, true);
	INSERT INTO users VALUES (:id, 'name' || :id);
	COMMIT;
	UPDATE users SET name = 'moved' || :id WHERE id = :id;
	SELECT reason::int FROM stop;
	EOT
my $complaints = '';
my $traffic = IPC::Run::start(
	[ qw(pgbench -n -c3 -t1000000 -U alice -f), "$folder/traffic.sql", $node->connstr('old') ],
	'>', '/dev/null', '2>', \$complaints);

$app->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT username_available($$held$$)');
$dba->wait_until('last_value > 130 FROM ids');
is($alice->outcome('ALTER EXTENSION namecheck UPDATE'), '', "the extension's owner updates it");
like(
	$alice->messages,
	phrase('"default" belongs to role alice', '"game" belongs to role alice', '"shared" belongs to role', ', and admits ', 'a_decoy'),
	'and is told who owns what, and what is left out');
$dba->wait_until('last_value > ' . $dba->query('SELECT last_value + 30 FROM ids') . ' FROM ids');
$alice->query(q{INSERT INTO stop VALUES ('stopped on request')});
$traffic->finish;
is(join("\n", grep { /ERROR|WARNING/x && !/stopped[ ]on[ ]request/x } split /\n/x, $complaints), '', 'no sign-up failed meanwhile');
is( $alice->query(
		q{SELECT count(*) > 50, count(*) FILTER (WHERE username_available('name' || id)),
				 count(*) FILTER (WHERE NOT (username_check('name' || id, current_name => name)).available)
		  FROM users WHERE name ^@ 'moved'}),
	't|0|0', 'each name that was given up is cooling down for its own row');
is($app->query(q{SELECT username_available('porch'), username_available('nobody'); COMMIT}), 'f|t', 'the open transaction goes on');

is_as_set_up($app, 'after the update');
window_is_kept($app, 'after the update');
is($eve->outcome('TABLE namecheck_data.namecheck_hold') . $eve->query('SELECT count(*) FROM namecheck_data.holds()'),
	'425010', 'the holds are now private');

my $nameless = q{SELECT string_agg(DISTINCT kind, ' '), count(scope), count(created_at) FROM namecheck_kept_names
				 WHERE namespace = 'default' AND name IS NULL};

is($alice->query($nameless), 'cooldown grant hold|0|0', 'older rows are listed with no name');
is( $alice->query(
		q{BEGIN; SELECT username_resolve('former'), namecheck_release('former') > 0; SELECT username_available('former'); ROLLBACK}),
	"|t\nt", 'they resolve to nothing, and can be released by name');

is( $dba->query(
		q{BEGIN;
		  SELECT string_agg(namecheck_release(n)::text, ' ') FROM unnest('{he1d, HELD, former, deleted, admin, sys*}'::text[]) n;
		  SELECT string_agg(reason, ' ') FROM unnest('{held, he1d, former, f0rmer, deleted, porch}'::text[]) n, username_check(n);
		  SELECT count(*) FROM namecheck_data.holds() WHERE namespace = 'default' AND expires_at > '2998-01-01'; ROLLBACK}),
	"0 1 1 1 1 1\navailable available available available available held\n0", 'what has only a hash can be released by name');

# The better index, in the session that ran the update
is( $alice->query(
		q{BEGIN; CREATE INDEX ON users (username_lookalike_key(name)); CREATE INDEX ON orgs (username_lookalike_key(name));
		  SELECT reason FROM username_check('wind.0w'); ROLLBACK}),
	'too_similar', 'what has only a hash keeps look-alikes away under the look-alike key');

my $fresh = restored('fresh', '1.2');
is_deeply(
	[ split /\n/x, $dba->query(catalog_query()) ],
	[ split /\n/x, $fresh->query(catalog_query()) ],
	'the updated catalog equals a fresh one');
$fresh->quit;

# Each of these has hashed its holder, with no salt, when the update stops it.
{
	my $updater = restored('racing', '1.1', @RESTORE_1_1);
	my @calls = (
		[ q{SELECT available FROM username_hold('fresh', 'f')}, 't' ],
		[ q{SELECT available FROM username_hold('علی', 'ключ', '1 day', 'game', '{"realm": 1}')}, 't' ],
		[ q{SET namecheck.holder = 'h'; INSERT INTO users VALUES (8, 'held') RETURNING name}, 'held' ],
		[ q{SET namecheck.holder = 'g'; SELECT username_available('admin')}, 't' ],
		[ q{UPDATE users SET name = 'former' WHERE id = 1 RETURNING name}, 'former' ],
		[ q{SET namecheck.holder = 'x'; SELECT username_available('deleted')}, 'f' ]);
	my @sessions = map { session($node, 'racing') } @calls;

	$sessions[$_]->query("BEGIN; $calls[$_][0]; ROLLBACK") for 0 .. $#calls;
	$updater->query('BEGIN; ALTER EXTENSION namecheck UPDATE');
	for (0 .. $#calls)
	{
		$sessions[$_]->start($calls[$_][0]);
		$dba->wait_until_blocked($sessions[$_]);
	}
	$updater->query('COMMIT');
	is($sessions[$_]->finish_outcome, $calls[$_][1], "across the update: $calls[$_][0]") for 0 .. $#calls;
	is($updater->query(q{SELECT username_available('fresh'); SET namecheck.holder = 'f'; SELECT username_available('fresh')}),
		"f\nt", "a hold that was taken across the update is its holder's");
	$_->quit for $updater, @sessions;
}

# Dumps.  None names a version, so each gets the catalog of 1.2.
my $after = dump_of_old('after');
$_->quit for $dba, $alice, $app, $eve;

for (
	[ released => @RESTORE_1_1 ],
	[ made_before => qw(pg_restore -j4), $before ],
	[ made_after => qw(pg_restore -j4), $after ],
	[ for_one_role => qw(pg_restore -U alice --no-owner --no-acl), $after ])
{
	my ($database, @command) = @{$_};

	$dba = restored($database, undef, @command);
	is_as_set_up($dba, "in the dump $database", filters => 0);
	window_is_kept($dba, "in the dump $database") if $database ne 'released';
	like($dba->query($OWNERS), qr/\Adefault[ ]alice,[ ]game[ ]alice,.*shared[ ](?:alice|bob)\z/x, "$database: the tables' owners own");
	is($dba->outcome(q{SET ROLE eve; SELECT namecheck_reserve('{*}', 'shared')}), 42501, "$database: and a stranger does not");
	$dba->quit;
}

# An older dump says which tables belong only in "owners", which may come after the triggers.
$dba = restored('rows_last', undef, qw(pg_restore --schema-only), $before);
$node->command_ok([ 'env', 'PGOPTIONS=-c namecheck.enforce=off', qw(pg_restore --data-only -d rows_last), $before ], 'then its rows');
is_as_set_up($dba, 'in an older dump whose rows come last', filters => 0);
like($dba->query($OWNERS), qr/shared[ ](?:alice|bob)\z/x, 'and a listed role owns the namespace');
$dba->quit;

# Its rows may also come before any trigger, and the stranger's trigger first.
$dba = restored('rows_first', undef, 'pg_restore', $before);
is($dba->query(q{SELECT username_available('eves', 'shared'), username_available('bobs', 'shared')}),
	't|f', 'a restore in order admits only the listed roles');

# The changelog's step to the better index.  A hold from 1.1 has no name, and is still found by its skeleton.
my $REASONS = q{SELECT string_agg(reason, ' ') FROM unnest('{he1d, held, p0rch, ot.her, ACME, Ivy, iv.y}'::text[]) n, username_check(n)};

$dba->query(q{INSERT INTO users VALUES (20, 'Ivy')});
is($dba->query($REASONS), 'too_similar held too_similar too_similar taken taken available', 'an index on the skeleton goes on working');
$dba->query(
	q{CREATE INDEX ON users (username_lookalike_key(name)); CREATE INDEX ON orgs (username_lookalike_key(name));
	  DROP INDEX users_username_skeleton_idx, orgs_username_skeleton_idx});
is($dba->query($REASONS), 'too_similar held too_similar too_similar taken taken too_similar', 'and the better one finds more');

# These names' look-alike keys are not their skeletons.  A mirror cannot apply this pattern.
$dba->query(q{SELECT namecheck_set_option('pattern', NULL)});
$dba->query(q{SELECT namecheck_rebuild(namespace) FROM namecheck_status GROUP BY namespace});
my $copy = Namecheck::Copy->new($dba);

$copy->catch_up;
is(join(' ', $copy->available(qw(wind0w w.in_d-0w windows))), 'windows', 'a mirror also looks for such a hold by its skeleton');
$dba->quit;

$dba = restored('no_rows', undef, qw(pg_restore --schema-only), $after);
is($dba->query(q{INSERT INTO a_decoy VALUES ('eves'); SELECT username_available('eves', 'shared')}),
	't', 'a table that 1.1 left out stays out in a dump of the schema');
$dba->quit;

# Unless the library is preloaded, no hook sees the triggers being restored.
restart_node($node, q{shared_preload_libraries = ''});
$dba = restored('unseen', undef, qw(pg_restore --section=pre-data), $before);
$node->command_ok([ 'pg_restore', "--section=$_", qw(-d unseen), $before ], "not preloaded: $_") for qw(data post-data);
is_as_set_up($dba, 'in an older dump whose triggers no hook saw', filters => 0);
is($dba->outcome(q{SET ROLE alice; SELECT namecheck_reserve('{more}')}), '', "and its tables' owner can go on");
$dba->quit;

done_testing();
