# Whose rights a table's constraints run with, in checks and in audits; who may
# audit; and that other sessions' locks and changes are dealt with.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('constraint_owners', conf => "autovacuum = off\nlog_statement = none");
my $dba = session($node);
my $other = session($node);

# Each role has a function that logs who runs it, and other ways to reach that.
$dba->query(
	qq{CREATE ROLE $_; CREATE SCHEMA $_ AUTHORIZATION $_; GRANT USAGE ON SCHEMA $_ TO PUBLIC;
	   SET ROLE $_;
	   CREATE FUNCTION $_.spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		   AS \$\$BEGIN RAISE LOG 'code of <$_ as %>', current_user; RETURN value; END\$\$;
	   CREATE DOMAIN $_.spied AS text CHECK ($_.spy(VALUE) <> 'bad');
	   RESET ROLE}) for qw(alice bob);

my $plain = 'CREATE TABLE users (name text UNIQUE';
my $rest = 'CREATE TABLE rest PARTITION OF users';
my $to_bob = 'RESET ROLE; ALTER TABLE alice.rest OWNER TO bob';

# Each case is a label, tables that refuse the name "bad", and the roles whose code must run.
my @cases = (
	[ 'a CHECK', "$plain CHECK (spy(name) <> 'bad'))", 'alice' ],
	[ 'a constant', "$plain CHECK (name <> spy('bad')))", 'alice' ],
	[ 'a domain', 'CREATE TABLE users (name spied UNIQUE)', 'alice' ],
	[ 'a cast', "$plain CHECK (name::spied <> ''))", 'alice' ],
	[ 'an array of a domain', "$plain CHECK (ARRAY[name]::text[]::spied[] IS NOT NULL))", 'alice' ],
	[ 'a generated column', "$plain, copy text GENERATED ALWAYS AS (spy(name)) STORED CHECK (copy <> 'bad'))", 'alice' ],
	[
		"another role's partition",
		"$plain CHECK (spy(name) <> '')) PARTITION BY LIST (name); $rest (CHECK (bob.spy(name) <> 'bad')) DEFAULT; $to_bob",
		'alice', 'bob'
	],
	[
		'a partition key and a predicate',
		"CREATE TABLE users (name text) PARTITION BY LIST (spy(name)); CREATE INDEX key ON users (name) WHERE spy(name) <> '';
		 $rest (CHECK (name <> 'bad')) DEFAULT",
		'alice'
	]);

# Runs SQL in a new session of the superuser.  Returns its output, and who ran whose code.
sub observe
{
	my ($sql) = @_;
	my $offset = -s $node->logfile;
	my $output = $node->safe_psql('postgres', $sql);
	my %runs = map { $_ => 1 } slurp_file($node->logfile, $offset) =~ /code[ ]of[ ]<(\w+[ ]as[ ]\w+)>/gx;

	return join ', ', $output, sort keys %runs;
}

for my $case (@cases)
{
	my ($label, $tables, @roles) = @$case;
	my $runs = join ', ', map { "$_ as $_" } @roles;
	my $index = $tables =~ /INDEX[ ]key/x ? q{'alice.key'} : 'NULL';

	$dba->query(
		"DROP TABLE IF EXISTS alice.users; SET ROLE alice; $tables; RESET ROLE; INSERT INTO alice.users VALUES ('taken');
		 SELECT namecheck_watch('alice.users', 'name', index_name => $index), namecheck_rebuild()");
	is(observe(q{SELECT username_available('bad'), username_available('good'), current_user = session_user}),
		"f|t|t, $runs", "$label: a check");
	is(observe('SELECT count(*) FROM namecheck_audit()'), "0, $runs", "$label: an audit");
}

# A new session reads constraints and bounds while a migration has every table locked.
$dba->query(
	"DROP TABLE alice.users; SET ROLE alice; CREATE DOMAIN handle AS text;
	 CREATE TABLE users (name handle UNIQUE CHECK (name <> 'one')) PARTITION BY LIST (name);
	 $rest (CHECK (name <> 'two')) DEFAULT; RESET ROLE;
	 SELECT namecheck_watch('alice.users', 'name'), namecheck_rebuild()");
my $ask = q{SELECT username_available('one'), username_available('two'), username_available('three')};

$dba->query('BEGIN; LOCK alice.users');
is($other->query("SET lock_timeout = '1s'; $ask"), 'f|f|t', 'constraints need no lock on a table');
$dba->query('COMMIT');

$dba->query(q{ALTER DOMAIN alice.handle ADD CHECK (VALUE <> 'three')});
is($other->query($ask), 'f|f|f', "another session's new domain constraint counts at once");
$dba->query('ALTER TABLE alice.rest DROP CONSTRAINT rest_name_check');
is($other->query($ask), 'f|t|f', 'and so does dropping that of a partition');

if ($dba->query('SHOW server_version_num') >= 180000)
{
	$dba->query(q{ALTER TABLE alice.users ADD CHECK (name <> 'two') NOT ENFORCED});
	is($other->query($ask), 'f|t|f', 'one that is not enforced has no say');
}

# An audit reveals names, so it takes more than the right to check them.
my $audit = 'SELECT count(*) FROM namecheck_audit()';

$dba->query(q{INSERT INTO alice.users VALUES ('ab'), ('a.b'); GRANT ALL ON alice.users TO bob; SET ROLE bob});
like($dba->error($audit), qr/42501:[ ]must[ ]be[ ]owner/x, 'only an owner may audit');
is($dba->query("SET ROLE alice; ALTER TABLE users ENABLE ROW LEVEL SECURITY; $audit"), 1, 'even with row security');
$dba->query('ALTER TABLE users FORCE ROW LEVEL SECURITY');
like($dba->error($audit), qr/42501:.*row-level/x, 'unless that is forced on the owner');
is($dba->query("RESET ROLE; ALTER ROLE alice BYPASSRLS; SET ROLE alice; $audit"), 1, 'who cannot bypass it');
$dba->query(
	q{RESET ROLE; CREATE TABLE bob.groups (name text UNIQUE); ALTER TABLE bob.groups OWNER TO bob;
	  SELECT namecheck_set_option('owners', 'alice, bob'), namecheck_watch('bob.groups', 'name'); SET ROLE bob});
like($dba->error($audit), qr/42501:[ ]must[ ]be[ ]owner/x, 'owning one of two tables is not enough');
is($dba->query("RESET ROLE; $audit"), 1, 'a superuser may');

$_->quit for $dba, $other;
$node->stop;
done_testing();
