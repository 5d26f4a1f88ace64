# A statement fires the triggers that its table had when it began.  So a build
# inside it must not vouch for a trigger that is newer than that.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('inside', conf => 'namecheck.auto_rebuild = off');
my ($dba, $app) = map { session($node) } 1 .. 2;
my $watch = q{namecheck_watch('users', 'name')};
my $plain = 'CREATE TABLE users (name text UNIQUE)';
my $parted = "$plain PARTITION BY LIST (name); CREATE TABLE rest PARTITION OF users DEFAULT";
my $insert = 'INSERT INTO users SELECT set_up()';

$dba->query(
	qq{CREATE FUNCTION set_up() RETURNS text LANGUAGE plpgsql
		   AS \$\$BEGIN PERFORM $watch; PERFORM namecheck_rebuild(); RETURN 'alice'; END\$\$;
	   CREATE FUNCTION set_up_first() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM set_up(); RETURN NEW; END'});

sub create_users
{
	my ($tables) = @_;

	$dba->query("DROP TABLE IF EXISTS users; $tables; INSERT INTO users VALUES ('first')");
	return;
}

# The number of committed names that another session is told are free.
sub lost
{
	return $app->query('SELECT count(*) FROM users WHERE NOT username_maybe_taken(name)');
}

for my $case (
	[ $plain, "WITH setup AS MATERIALIZED (SELECT $watch, namecheck_rebuild()) INSERT INTO users SELECT 'alice' FROM setup" ],
	[ $plain, $insert ],
	[ $plain, 'UPDATE users SET name = set_up()' ],
	[ $plain, "WITH added AS ($insert RETURNING name) TABLE added" ],
	[ $plain, q{INSERT INTO users VALUES ('first') ON CONFLICT (name) DO UPDATE SET name = set_up()} ],
	[ $plain, q{INSERT INTO users VALUES ('early'), ('late') RETURNING CASE name WHEN 'early' THEN set_up() END} ],
	[ $plain, 'MERGE INTO users USING (VALUES (1)) AS one ON false WHEN NOT MATCHED THEN INSERT VALUES (set_up())' ],
	[ $plain, q{COPY users FROM PROGRAM 'echo alice' WHERE set_up() <> ''} ],
	[
		$plain, q{CREATE TRIGGER set_up BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION set_up_first();
				  INSERT INTO users VALUES ('alice')}
	],
	[ $parted, $insert ],
	[ $parted, 'INSERT INTO rest SELECT set_up()' ])
{
	my ($tables, $write) = @$case;
	my $label = ($write =~ s/\s+/ /gxr) . ($tables eq $parted ? ', partitioned' : '');

	create_users($tables);
	is($dba->outcome($write), 55006, "no build inside $label");
	is(lost(), 0, 'and no name is lost');
}

# Mending a trigger is as late as making one.  An error will do, and so will a maybe.
for my $damage ('ALTER TABLE users DISABLE TRIGGER ALL', 'DROP TRIGGER namecheck_users_name_row ON users')
{
	create_users($plain);
	$dba->query("SELECT $watch, namecheck_rebuild(); $damage");
	like($dba->outcome($insert), qr/\A(?:55006)?\z/x, "a cure inside a write, after $damage");
	is(lost(), 0, 'loses no name');
}

for my $case (
	[ 'a build inside a write to a table that was watched', "SELECT $watch; $insert" ],
	[ 'a write after a build in its transaction', q{BEGIN; SELECT set_up(); INSERT INTO users VALUES ('alice'); COMMIT} ],
	[
		'a build after a watch inside a write',
		"BEGIN; INSERT INTO users SELECT 'alice' FROM $watch; SELECT namecheck_rebuild(); COMMIT"
	],
	[
		'a build inside a write to another table',
		q{CREATE TEMP TABLE notes (note text); INSERT INTO notes SELECT set_up(); INSERT INTO users VALUES ('alice')}
	])
{
	my ($label, $sql) = @$case;

	create_users($plain);
	like($dba->outcome("$sql; SELECT 'done'"), qr/done\z/x, "$label is allowed");
	is($app->query(q{SELECT usernames_maybe_taken('{first,alice,free}')}), '{t,t,f}', 'and gives a sound filter');
}

$_->quit for $dba, $app;
done_testing();
