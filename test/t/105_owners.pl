# namecheck_set_option, and the option "owners", which keeps strangers' tables out
# of a namespace.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('owners', conf => 'namecheck.auto_rebuild = off');

$node->safe_psql(
	'postgres', q{
	CREATE ROLE installer LOGIN; CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE app LOGIN;
	CREATE ROLE team; CREATE ROLE "Team, Inc" ROLE bob; CREATE ROLE passing;
	CREATE DATABASE restored OWNER alice;
	GRANT CREATE ON DATABASE postgres TO installer; GRANT CREATE ON SCHEMA public TO alice, bob;
	DROP EXTENSION namecheck; SET ROLE installer; CREATE EXTENSION namecheck});

my $dba = session($node);
my ($installer, $alice, $bob, $app) = map { session($node, 'postgres', -U => $_) } qw(installer alice bob app);

sub set_owners
{
	my ($session, $value) = @_;

	return $session->outcome("SELECT namecheck_set_option('owners', $value)");
}

$alice->query(
	q{CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('taken'); GRANT INSERT ON users TO app;
	  CREATE TABLE teams (name text UNIQUE); GRANT INSERT ON teams TO app;
	  SELECT namecheck_watch('users', 'name'), namecheck_watch('teams', 'name'), namecheck_rebuild()});
is($alice->messages, '', "a namespace of one role's tables warns of nothing");

# A key function sees every name that is checked against its table.
$bob->query(
	q{CREATE FUNCTION spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		  AS $$BEGIN RAISE LOG 'bob sees <%>', name; RETURN name; END$$;
	  CREATE TABLE bobs (name text); CREATE UNIQUE INDEX ON bobs (public.spy(name)); INSERT INTO bobs VALUES ('bobs')});

is($alice->outcome(q{SELECT namecheck_set_option('colour', 'red')}), 22023, 'an unknown option is refused');
like($alice->messages, phrase('HINT', 'owners'), 'with the known ones in the hint');
is($alice->outcome(q{SELECT namecheck_set_option('colour', NULL)}), 22023, 'also when it is reset');
is($alice->outcome(q{SELECT namecheck_set_option(NULL, 'alice')}), 22004, 'a null option is an error');
is(set_owners($alice, "'$_'"), 22023, "$_ is no list of roles") for 'alice,,bob', 'alice bob', '"alice', 'alice,';
is(set_owners($alice, "'$_'"), 42704, "$_ names an unknown role") for 'no_one', 'alice, no_one', '"ALICE"', 'Team, Inc';
is(set_owners($_, q{'bob'}), 42501, 'a role that owns none of the tables cannot set it') for $bob, $app;
is($alice->outcome(q{BEGIN READ ONLY; SELECT namecheck_set_option('owners', 'alice'); ROLLBACK}),
	25006, 'nor can a read-only transaction');
is($dba->query('SELECT count(*) FROM namecheck_option'), 0, 'none of that was stored');

my $join = q{BEGIN; SELECT namecheck_watch('bobs', 'name'); ROLLBACK};

is($bob->outcome($join), '', 'a namespace is open by default');
like($bob->messages, phrase('WARNING', 'owners'), "but joining another role's warns");
$alice->query(q{BEGIN; SELECT namecheck_set_option('owners', 'alice'); ROLLBACK});
is($bob->outcome($join), '', 'an option that is rolled back has no effect');

for my $list ('alice', 'ALICE', 'alice, team', 'alice,app')
{
	set_owners($alice, "'$list'");
	is($bob->outcome($join), 42501, "with owners $list, bob cannot join");
}
is($dba->outcome($join), 42501, 'nor can a superuser add his table');
is($bob->outcome(q{BEGIN; SELECT namecheck_watch('bobs', 'name', 'other'); ROLLBACK}), '', 'other namespaces stay open');
is($app->query('SELECT namespace, option FROM namecheck_option'), 'default|owners', 'the option is one row');

for my $list ('alice,bob', '  Bob , "alice" ', 'alice, "Team, Inc"')
{
	set_owners($alice, "'$list'");
	is($bob->outcome($join) . $bob->messages, '', "with owners $list, he can, unwarned");
}
set_owners($alice, 'NULL');
is($dba->query('SELECT count(*) FROM namecheck_option'), 0, 'null resets the option');

my $answers = q{SELECT usernames_maybe_taken('{taken,bobs,private}'), username_available('taken'),
					username_available('bobs'), (username_check('private')).reason,
					(SELECT count(*) FROM username_suggest('private', 1))};
my $without_bob = '{t,f,f}|f|t|available|1';

sub is_left_out
{
	my ($label) = @_;
	my $offset = -s $node->logfile;

	is($app->outcome($answers), $without_bob, "$label: it neither takes names nor locks a role out");
	is($dba->outcome($answers), $without_bob, "$label: nor does it count for a superuser");
	unlike(slurp_file($node->logfile, $offset), qr/bob[ ]sees/x, "$label: its key sees no name");
	is($bob->query(q{SELECT state FROM namecheck_status WHERE table_name = 'bobs'::regclass}),
		'unavailable', "$label: it is unavailable");
	like($bob->outcome(q{BEGIN; INSERT INTO bobs VALUES ('more'); ROLLBACK}) . $bob->messages,
		qr/\AWARNING/x, "$label: a write to it succeeds with a warning");
	is( $alice->outcome(
			q{SELECT namecheck_set_rules(), namecheck_drop_rules(), namecheck_reserve('{x}'),
						  namecheck_unreserve('{x}'), namecheck_rebuild(), namecheck_verify()}),
		'||||1|0',
		"$label: it does not keep the owner from her namespace");
	like($alice->messages, phrase('WARNING', 'bobs', 'can call its names available'), "$label: verifying warns of it");
	is($bob->outcome(q{BEGIN; SELECT namecheck_reserve('{*}'); ROLLBACK}), 42501, "$label: nor let its own owner in");
	return;
}

# Bob gets in while the namespace is open.  Now nobody owns all of its tables.
$bob->query(q{SELECT namecheck_watch('bobs', 'name')});
$dba->query('SELECT namecheck_rebuild()');
is($dba->query(q{SELECT username_available('bobs')}), 'f', "in an open namespace, a stranger's names count");
is(set_owners($bob, q{'bob'}), 42501, 'he cannot take the namespace over');
is(set_owners($installer, q{'alice'}), '', "the extension's owner can always set the option");
is_left_out('a table from before the option');
is(set_owners($alice, q{'alice, team'}), '', 'the listed owner can change it');

$dba->query('GRANT team TO bob');
is($dba->query(q{SELECT username_maybe_taken('bobs'), username_available('bobs')}), 't|f', 'membership lets a table in');
$dba->query('REVOKE team FROM bob');
is_left_out('a table whose owner has left the group');

$dba->query('ALTER TABLE bobs OWNER TO alice');
is($dba->query(q{SELECT username_maybe_taken('bobs'), username_available('bobs')}), 't|f', 'so does a new owner');
$dba->query('ALTER TABLE bobs OWNER TO bob');
like($dba->messages, phrase('WARNING', 'bobs', 'does not list its owner'), 'giving a table away warns');
is_left_out('a table that was given away');

$dba->query('BEGIN; ALTER TABLE users OWNER TO team; ALTER TABLE bobs OWNER TO app; ROLLBACK');
is($dba->messages, '', 'a change of owner that leaves out no more is silent');
set_owners($installer, q{'alice'});
$dba->query('BEGIN; ALTER TABLE users OWNER TO team; ROLLBACK');
like($dba->messages, phrase('does not list its owner'), 'it goes by the latest option');
set_owners($installer, q{'alice, team'});
$dba->query('BEGIN; REASSIGN OWNED BY alice TO bob');
is(join(' ', sort $dba->messages =~ /WARNING:.*public[.](\w+)/gx), 'teams users', 'REASSIGN OWNED warns once of each table');
like($dba->error(q{SELECT username_available('taken')}), phrase('42704', 'owners', 'none of its watched tables'),
	'with every table left out, checks say why');
$dba->query('ROLLBACK');

$bob->query(
	q{SELECT namecheck_unwatch('bobs', 'name');
	  CREATE TRIGGER by_hand AFTER INSERT OR UPDATE ON bobs
		  FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name');
	  ALTER TABLE bobs ENABLE ALWAYS TRIGGER by_hand});
is_left_out('a trigger made by hand');

# A role that is gone may have been renamed, and then the table left out is its own.
my $doubtful = sub {
	return join ' ', map { $app->outcome("SELECT $_") } q{usernames_maybe_taken('{taken,free}')},
	  q{username_maybe_taken('taken')}, q{username_available('taken')}, q{username_check('free')};
};

set_owners($installer, q{'alice, passing'});
$dba->query('DROP ROLE passing');
is($doubtful->(), '{t,t} t 55000 55000', 'with a listed role gone and a table left out, checks do not answer');
$bob->query('DROP TRIGGER by_hand ON bobs');
is($app->outcome($answers), $without_bob, 'with no table left out, they do');
$dba->query('ALTER ROLE alice RENAME TO alicia');
is($doubtful->(), '{t,t} t 55000 55000', 'renaming the owner frees none of her names');
is($app->outcome(q{INSERT INTO users VALUES ('meanwhile')}), '', 'and stops no write');
set_owners($installer, q{'alicia'});
is($app->outcome(q{SELECT username_maybe_taken('meanwhile'), username_available('meanwhile')}),
	't|f', 'which is not lost when the option is mended');

# The option is dumped like the rules, and its owner can restore it.
$bob->query('DROP TABLE bobs; DROP FUNCTION spy');
my ($dump) = run_command([ qw(pg_dump --no-owner --no-acl --no-comments -U alicia -d), $node->connstr('postgres') ]);
my ($status, undef, $errors) = $node->psql('restored', $dump, extra_params => [ -U => 'alicia' ]);

is("$status|$errors", '0|', 'a dump with the option restores');
is($node->safe_psql('restored', 'TABLE namecheck_option'), 'default|owners|alicia', 'and has it');

$_->quit for $dba, $installer, $alice, $bob, $app;
done_testing();
