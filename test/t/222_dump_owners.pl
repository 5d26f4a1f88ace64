# Each kind of dump and restore keeps a namespace's owner, tables, policy and
# holds, and admits no table that was left out.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node restart_node session);
use Namecheck::Holds qw(kept_names are_kept stored_holds);

my $node = start_quiet_node('dump_owners');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $OWNERSHIP = q{SELECT string_agg(concat(namespace, ' ', option, '=', value), '; ' ORDER BY namespace, option, value)
				  FROM namecheck_data.options() WHERE option IN ('owner', 'owners', 'table')};
my $POLICY = q{SELECT string_agg(line, E'\n' ORDER BY line) FROM (
	SELECT r::text FROM namecheck_data.rules() r UNION ALL SELECT r::text FROM namecheck_data.reservations() r
	UNION ALL SELECT w::text FROM namecheck_data.words() w UNION ALL SELECT o::text FROM namecheck_data.options() o
	UNION ALL } . stored_holds() . ') AS lines (line)';

# Alice has "default".  Bob has "blogs", which admits Carol.  Eve has a trigger
# for each, and was once admitted to "roots", which is Keeper's.
$node->safe_psql(
	'postgres', q{
	CREATE ROLE alice LOGIN; CREATE ROLE "Bob B" LOGIN; CREATE ROLE carol LOGIN; CREATE ROLE eve LOGIN;
	CREATE ROLE keeper; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data; CREATE DATABASE origin OWNER alice});
$node->safe_psql(
	'origin', q{
	GRANT CREATE ON DATABASE origin TO PUBLIC;
	SET ROLE alice; CREATE EXTENSION namecheck;} . kept_names() . q{
	SELECT namecheck_block('{toad}'), namecheck_set_rules(alphabet => 'a-zA-Z0-9');
	SET ROLE "Bob B"; CREATE SCHEMA "Bob.s"; CREATE TABLE "Bob.s".blogs (name text UNIQUE);
	SELECT namecheck_watch('"Bob.s".blogs', 'name', 'blogs'), namecheck_set_option('owners', 'carol', 'blogs'),
		namecheck_reserve('{falcon}', 'blogs'), username_hold('heron', 'h', '1 day', 'blogs');
	SET ROLE carol; CREATE SCHEMA carol; CREATE TABLE carol.wikis (name text UNIQUE); INSERT INTO carol.wikis VALUES ('carols');
	GRANT TRIGGER ON carol.wikis TO "Bob B"; SELECT namecheck_watch('carol.wikis', 'name', 'blogs');
	SET ROLE keeper; CREATE SCHEMA root; CREATE TABLE root.roots (name text UNIQUE);
	SELECT namecheck_watch('root.roots', 'name', 'roots'), namecheck_set_option('owners', 'eve', 'roots');
	SET ROLE eve; CREATE SCHEMA a_eve; GRANT USAGE ON SCHEMA a_eve TO keeper;
	CREATE TABLE a_eve.decoys (name text UNIQUE); INSERT INTO a_eve.decoys VALUES ('eves');
	GRANT TRIGGER ON a_eve.decoys TO keeper; SELECT namecheck_watch('a_eve.decoys', 'name', 'roots');
	CREATE TRIGGER one AFTER INSERT OR UPDATE ON a_eve.decoys FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name');
	CREATE TRIGGER two AFTER TRUNCATE ON a_eve.decoys EXECUTE FUNCTION namecheck_trigger('1', 'blogs', 'name');
	RESET ROLE; SELECT namecheck_set_option('owners', NULL, 'roots');
	SET ROLE keeper; SELECT namecheck_unwatch('a_eve.decoys', 'name', 'roots')});

my %original = map { $_ => $node->safe_psql('origin', $_) } $OWNERSHIP, $POLICY;
my @ALICES = qw(-U alice -N "Bob.s" -N carol -N root -N a_eve --no-acl);

sub dump_to
{
	my ($file, @arguments) = @_;

	$node->command_checks_all([ qw(pg_dump --no-sync -d origin -f), "$folder/$file", @arguments ], 0, [], [qr/\A\z/x], "dump: $file");
	return "$folder/$file";
}

sub psql_of
{
	my @arguments = @_;

	return [ qw(psql -Xq -v ON_ERROR_STOP=1 -f), @arguments ];
}

# Runs the commands on a new database, and returns a superuser's session there.
sub restore
{
	my ($label, @commands) = @_;

	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy OWNER alice');
	$node->command_checks_all([ @{$_}, qw(-d copy) ], 0, [], [qr/\A\z/x], "$label: the restore is quiet") for @commands;
	return session($node, 'copy');
}

sub is_whole
{
	my ($label, @commands) = @_;
	my $dba = restore($label, @commands);

	is($dba->query($POLICY), $original{$POLICY}, "$label: owners, tables, policies and holds");
	is( $dba->query(
			q{SELECT username_available('eves'), username_available('eves', 'blogs'), username_available('eves', 'roots'),
					 username_available('carols', 'blogs')}),
		't|t|t|f', "$label: only admitted tables count");
	$dba->query('SET ROLE alice');
	are_kept($dba, "after $label", filters => 0);
	$dba->quit;
	return;
}

my $plain = dump_to('plain');
my $archive = dump_to('archive', '-Fc');

is_whole('plain', psql_of($plain));
is_whole('inserts', psql_of(dump_to('inserts', qw(--column-inserts --rows-per-insert=3 --on-conflict-do-nothing))));
is_whole('a dump by pg_read_all_data', psql_of(dump_to('backup', qw(-U backup))));
is_whole('one transaction', [ qw(pg_restore -1), $archive ]);
is_whole('four jobs', [ qw(pg_restore -j4), $archive ]);
is_whole('clean', [ 'pg_restore', $archive ], psql_of('/dev/null', -c => 'DROP TABLE orgs'),
	[ qw(pg_restore --clean --if-exists), $archive ]);
is_whole('disabled triggers', map { [ 'pg_restore', @{$_}, $archive ] } ['-s'], [qw(-a --disable-triggers)]);
is_whole('schema, then data', map { [ env => 'PGOPTIONS=-c namecheck.enforce=off', 'pg_restore', $_, $archive ] } qw(-s -a));

my $dba = restore('schema only', [ qw(pg_restore -s), $archive ]);
is($dba->query($OWNERSHIP), $original{$OWNERSHIP} =~ s/blogs[ ]owners=carol;[ ]//rx,
	"schema only: a namespace is its first table's owner's, without the stranger");
is($dba->outcome(q{SET ROLE eve; SELECT namecheck_watch('a_eve.decoys', 'name')}), 42501, 'schema only: and is closed');
$dba->quit;

$dba = restore('no owner', [ qw(pg_restore --no-owner), $archive ]);
is( $dba->query(q{SELECT username_available('eves'), username_available('carols', 'blogs'), username_available('heron', 'blogs')}),
	't|f|f', 'no owner: the same tables count');
is($dba->outcome(q{SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '2 days')}),
	'|', 'no owner: the restoring role can go on');
are_kept($dba, 'with no owner', filters => 0);
$dba->quit;

$dba = restore('all for one role', [ qw(pg_restore -U alice --no-owner --no-acl), $archive ]);
is($dba->query(q{SELECT DISTINCT value FROM namecheck_data.options() WHERE option = 'owner'}),
	'alice', 'an ordinary role owns what it restores');
is($dba->query(q{SELECT username_available('eves'), username_available('carols', 'blogs')}), 't|f', 'with the same tables');
$dba->quit;

# An ordinary owner's dump has her namespace, and nothing of the others'.
my $alices = dump_to('alices', @ALICES);
my $alices_archive = dump_to('alices_archive', '-Fd', '-j2', @ALICES);

unlike(slurp_file($alices), qr/blogs|roots|falcon|heron/x, "other namespaces are not in an owner's dump");
for (
	[ plain => psql_of($alices, qw(-U alice)) ],
	[ inserts => psql_of(dump_to('alices_inserts', '--inserts', @ALICES), qw(-1 -U alice)) ],
	[ parallel => [ qw(pg_restore -j4 -U alice), $alices_archive ] ])
{
	my ($kind, $command) = @{$_};

	$dba = restore("by the owner, $kind", $command);
	is($dba->query($POLICY), $node->safe_psql('origin', "SET ROLE alice; $POLICY"), "by the owner, $kind: all of hers");
	are_kept($dba, "by the owner, $kind", filters => 0);
	$dba->quit;
}

# A superuser's restore gives nothing to a role that has claimed the namespace.
for my $claim (
	q{SELECT namecheck_watch('squat', 'name')},
	q{CREATE TRIGGER t AFTER INSERT ON squat FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'default', 'name');
	  INSERT INTO namecheck_word VALUES ('default', 'planted', 'word')})
{
	my $errors;

	$dba = restore('an empty database');
	$dba->query(
		"CREATE EXTENSION namecheck; GRANT CREATE ON SCHEMA public TO eve;
		 SET ROLE eve; CREATE TABLE squat (name text UNIQUE); $claim");
	$node->psql('copy', slurp_file($alices), on_error_stop => 0, stderr => \$errors);
	like($errors, qr/belongs[ ]to[ ]role[ ]"alice"[ ]in[ ]the[ ]dump/x, 'a restore says that the namespace is taken');
	is( $dba->query(
			q{SELECT (SELECT count(*) FROM namecheck_data.holds()) + (SELECT count(*) FROM namecheck_data.reservations()),
					 (SELECT string_agg(value, ' ') FROM namecheck_data.options() WHERE option = 'table')}),
		'0|public.squat', 'and the squatter gets no hold, list or table');
	$dba->quit;
}

# A restore by one role takes nothing from a namespace that another has.
$dba = restore('beside an owner', psql_of($alices));
for (q{option VALUES ('default', 'owner', 'eve')}, q{option VALUES ('default', 'table', 'public.users')},
	q{reservation VALUES ('default', '*')})
{
	is($dba->outcome("SET ROLE eve; INSERT INTO namecheck_$_"), 42501, "a stranger cannot restore $_");
}
$dba->quit;

restart_node($node, q{shared_preload_libraries = ''});
is_whole('not preloaded', psql_of($plain));
is_whole('not preloaded, four jobs', [ qw(pg_restore -j4), $archive ]);

# One of those jobs may load the options last, when the holds have been rekeyed
# without look-alikes.
append_to_file("$folder/" . (/DATA[ ]public[ ]namecheck_option/x ? 'late' : 'early'), "$_\n")
  for split /\n/x, (run_command([ qw(pg_restore -l), $archive ]))[0];
is_whole('not preloaded, options last', map { [ qw(pg_restore -L), "$folder/$_", $archive ] } qw(early late));

# Only a loaded library can keep the doorways' triggers enabled.  No row is lost silently.
my @disabling = (qw(pg_restore -a --disable-triggers), $archive);

restore('not preloaded, schema', [ qw(pg_restore -s), $archive ])->quit;
$node->command_checks_all([ @disabling, qw(-d copy) ], 1, [], [qr/triggers_must_be_enabled/x], 'not preloaded, disabled triggers');
is_whole('loaded for the session, disabled triggers',
	[ qw(pg_restore -s), $archive ], [ env => 'PGOPTIONS=-c session_preload_libraries=namecheck', @disabling ]);
restart_node($node, q{shared_preload_libraries = 'namecheck'});

# The work of a restore grows in line with its rows.  This counts blocks, not time.
sub blocks_to_restore
{
	my ($session, $count) = @_;
	my $blocks = 0;

	for (q{reservation SELECT 'big', 'name' || i}, q{reservation SELECT 'big', 'name' || i || '*'},
		q{word SELECT 'big', 'word' || i, 'allowed'},
		q{hold SELECT 'big', lpad(to_hex(i), 16, '0'), 'h', 0, '\x00', '2999-01-01'})
	{
		my $plan = $session->query(
			"BEGIN; EXPLAIN (ANALYZE, BUFFERS) INSERT INTO namecheck_$_ FROM generate_series(1, $count) AS i; ROLLBACK");

		$blocks += ($plan =~ /shared[ ]hit=(\d+)/x)[0];
	}
	return $blocks;
}

$dba = session($node);
cmp_ok(blocks_to_restore($dba, 4000), '<', 6 * blocks_to_restore($dba, 1000), 'four times the rows are about four times the work');
$dba->quit;

$node->safe_psql('postgres', 'ALTER ROLE "Bob B" RENAME TO robert; ALTER ROLE carol RENAME TO caroline');
$dba = restore('missing roles', [ qw(pg_restore --no-owner --no-acl), $archive ]);
is( $dba->query(
		q{SELECT string_agg(reason, ' ') FROM unnest('{carols, falcon, heron, eves}'::text[]) AS name, username_check(name, 'blogs');
		  SELECT value = current_user FROM namecheck_data.options() WHERE namespace = 'blogs' AND option = 'owner'}),
	"taken reserved held available\nt", 'missing roles: the namespace is whole, and the restoring role owns it');
$dba->quit;

done_testing();
