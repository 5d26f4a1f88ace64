# A table's code runs as the caller, with the caller's search_path, or as the
# owner if the caller has all of the owner's rights.  It never runs with more.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('caller_rights', conf => "autovacuum = off\nlog_statement = none\nnamecheck.auto_rebuild = off");
my $dba = session($node);

$dba->query(
	q{CREATE EXTENSION citext; CREATE ROLE alice; CREATE ROLE bob; CREATE ROLE member IN ROLE alice;
	  GRANT CREATE ON SCHEMA public TO alice;
	  CREATE FUNCTION spy(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		  AS $$BEGIN RAISE LOG 'spy runs as <%>', current_user; RETURN value; END$$});

# Replaces the watched table, which is alice's and has the name "taken".
sub create_users
{
	my ($sql) = @_;
	my $index = $sql =~ /PARTITION/x ? q{'users_name_idx'} : 'NULL';

	return $dba->query(
		"RESET ROLE; DROP TABLE IF EXISTS users; SET ROLE alice; $sql; INSERT INTO users VALUES ('taken');
		 GRANT SELECT, INSERT, UPDATE ON users TO bob; RESET ROLE;
		 SELECT namecheck_watch('users', 'name', index_name => $index), namecheck_rebuild()");
}

# Runs SQL.  Returns its output or SQLSTATE, and the roles that ran spy().
sub observe
{
	my ($sql, $session) = @_;
	my $offset = -s $node->logfile;
	my $outcome = ($session // $dba)->outcome($sql);
	my %roles = map { $_ => 1 } slurp_file($node->logfile, $offset) =~ /spy[ ]runs[ ]as[ ]<(\w+)>/gx;

	return join ' ', $outcome, sort keys %roles;
}

my $plain = 'CREATE TABLE users (name text';
my $key = "$plain); CREATE UNIQUE INDEX ON users";
my $exact = q{SELECT username_available('taken'), username_available('free')};
my $maybe = q{SELECT username_maybe_taken('taken'), username_maybe_taken('free')};
my $write = q{BEGIN; INSERT INTO users VALUES ('new'); ROLLBACK};

# One session changes role, so nothing that it has compiled may carry over.
for my $table (
	"$key (spy(name))",
	"$key (name) WHERE spy(name) <> ''",
	"$plain UNIQUE CHECK (spy(name) <> ''))",
	'CREATE DOMAIN spied AS text CHECK (spy(VALUE) IS NOT NULL); CREATE TABLE users (name spied UNIQUE)',
	"$plain) PARTITION BY LIST (spy(name)); CREATE INDEX ON users (name);
	 CREATE TABLE rest PARTITION OF users FOR VALUES IN ('taken', 'free')")
{
	create_users($table);
	is_deeply(
		[ map { observe("SET ROLE $_; $exact") } qw(bob NONE member bob alice) ],
		[ map { "f|t $_" } qw(bob alice alice bob alice) ],
		"who runs $table");
}

create_users("$key (spy(name))");
is(observe("SET ROLE bob; $maybe; $write"), 't|f bob', 'the filter is asked and kept as the caller');
is(observe("RESET ROLE; $maybe"), 't|f alice', 'and asked as the owner for a superuser');
$dba->query(q{CREATE FUNCTION is_free(name text) RETURNS boolean SECURITY DEFINER RETURN username_available(name);
			  ALTER FUNCTION is_free OWNER TO bob});
is(observe(q{SELECT is_free('taken')}), 'f bob', 'a definer is the caller');

# Membership does not pass these on, so the owner has more than its member.
for my $attribute (qw(SUPERUSER BYPASSRLS CREATEROLE))
{
	is( observe(
			"RESET ROLE; ALTER ROLE alice $attribute; SET ROLE member; $exact, namecheck_rebuild(), namecheck_verify(),
			 (SELECT count(*) FROM namecheck_audit()); RESET ROLE; ALTER ROLE alice NO$attribute"),
		'f|t|1|0|0 member',
		"a member does not become an owner that has $attribute");
}

# A caller that cannot compute the key learns nothing false, whoever came before.
my $parallel = $dba->query(q{SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});

$dba->query(q{CREATE FUNCTION inlined(name text) RETURNS text IMMUTABLE PARALLEL SAFE RETURN lower(name); CREATE ROLE callers});
for my $function (qw(spy inlined btrim))
{
	create_users("$key ($function(name))");
	$dba->query("REVOKE ALL ON FUNCTION $function(text) FROM PUBLIC;
				 GRANT ALL ON FUNCTION $function(text) TO alice, callers; GRANT callers TO bob;
				 SELECT namecheck_rebuild()");
	is($dba->outcome("SET ROLE bob; $maybe"), 't|f', "$function: with EXECUTE, the filter answers");
	is($dba->outcome("RESET ROLE; REVOKE callers FROM bob; SET ROLE bob; $maybe"), 't|t', "$function: without, it says maybe");
	is($dba->outcome("SET ROLE alice; $maybe; SET ROLE bob; $maybe"), "t|f\nt|t", "$function: also just after the owner");
	is($dba->outcome("SET $parallel = on; $maybe; RESET $parallel"), 't|t', "$function: and in a parallel query");
	is($dba->outcome($exact), 42501, "$function: an exact check fails");
	is($dba->outcome('UPDATE users SET name = name; SELECT 1'), 1, "$function: an UPDATE that needs no key succeeds");
	$dba->query("RESET ROLE; GRANT ALL ON FUNCTION $function(text) TO PUBLIC");
}

create_users("$key ((nullif(nullif(name, 'taken'), 'free')::int))");
is($dba->outcome(q{SELECT username_maybe_taken(name) FROM unnest('{1,one,2}'::text[]) AS name}),
	"f\nt\nf", 'a name that a cast refuses is a maybe');
is($dba->outcome(q{SELECT username_available('one')}), '22P02', "and an exact check raises the cast's error");

# Unqualified names mean what they would in the caller's INSERT.
create_users(
	q{CREATE TABLE banned AS SELECT 'evil' AS word; GRANT SELECT ON banned TO PUBLIC;
	  CREATE FUNCTION allowed(name text) RETURNS boolean STABLE LANGUAGE plpgsql
		  AS 'BEGIN RETURN name NOT IN (TABLE banned); END';}
	  . "$plain UNIQUE CHECK (allowed(name)))");
my $evil = q{SELECT username_available('evil'), username_available('good')};

is($dba->outcome("SET ROLE $_; $evil"), 'f|t', "a CHECK finds its table for $_") for qw(bob member NONE);
is($dba->outcome('SELECT count(*) FROM namecheck_audit()'), 0, 'and in an audit');
is( $dba->outcome(
		qq{BEGIN; CREATE SCHEMA member; GRANT USAGE ON SCHEMA member TO PUBLIC;
		   CREATE TABLE member.banned AS SELECT 'good' AS word; GRANT SELECT ON member.banned TO PUBLIC;
		   SET ROLE member; SET search_path = "\$user", public; $evil; ROLLBACK}),
	't|f', '"$user" is the caller');
is($dba->outcome("REVOKE ALL ON banned FROM PUBLIC; SET ROLE bob; $evil"), 42501, 'a CHECK that the caller cannot run raises');
is(observe("CREATE TEMP VIEW banned AS SELECT spy('good') AS word; $evil; DROP VIEW banned"),
	't|f bob', "a caller's temporary view runs as the caller");

create_users(
	q{CREATE DOMAIN handle AS text;
	  CREATE FUNCTION tidy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql SET search_path = public
		  AS 'DECLARE h handle := lower(name); BEGIN RETURN h; END';}
	  . "$key (tidy(name))");
my $fresh = session($node);

is(observe("SET ROLE bob; CREATE DOMAIN pg_temp.handle AS text CHECK (spy(VALUE) <> ''); $exact", $fresh),
	'f|t bob', 'and so does its temporary domain');
$fresh->quit;

# Ways for the planner or an index to reach a function that no expression names.
$dba->query(
	q{CREATE FUNCTION differ(a text, b text) RETURNS boolean IMMUTABLE RETURN spy(a) <> b;
	  CREATE FUNCTION folded(a text, b text) RETURNS boolean IMMUTABLE RETURN spy('constant') <> a || b;
	  CREATE FUNCTION compare(a text, b text) RETURNS int IMMUTABLE RETURN bttextcmp(spy(a), b);
	  CREATE OPERATOR CLASS spied_ops FOR TYPE text USING btree AS
		  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 compare(text, text);
	  SET ROLE alice;
	  CREATE OPERATOR !== (LEFTARG = text, RIGHTARG = text, FUNCTION = differ);
	  CREATE OPERATOR === (LEFTARG = text, RIGHTARG = text, FUNCTION = texteq, NEGATOR = !==);
	  CREATE OPERATOR !=== (LEFTARG = text, RIGHTARG = text, FUNCTION = folded);
	  CREATE OPERATOR ==== (LEFTARG = text, RIGHTARG = text, FUNCTION = texteq, NEGATOR = !===);
	  RESET ROLE;
	  CREATE OPERATOR !^@ (LEFTARG = text, RIGHTARG = text, FUNCTION = differ, NEGATOR = ^@)});

for my $table (
	"$key (name) WHERE NOT (name === '')",
	"$key (name) WHERE (name === '') = false",
	"$key (name) WHERE name = '' OR NOT (name ==== '' AND name ==== 'x')",
	"$key ((CASE WHEN NOT (name === '') THEN name END))",
	"$key (name spied_ops)",
	"$plain UNIQUE CHECK (NOT (name === '')))",
	"$plain UNIQUE CHECK (NOT (name === ANY ('{a,b}'))))",
	"$plain UNIQUE CHECK (NOT (name ^@ '_')))",
	"$plain) PARTITION BY LIST ((NOT (name === ''))); CREATE INDEX ON users (name);
	 CREATE TABLE rest PARTITION OF users FOR VALUES IN (true)")
{
	create_users($table);
	my $superuser = session($node);

	is(observe("$exact; $maybe; SELECT namecheck_verify(), count(*) FROM namecheck_audit()", $superuser),
		"f|t\nt|f\n0|0 alice", "a superuser drops to the owner for $table");
	$superuser->quit;
}

# A mirror cannot route a row, so it must be told of names that no partition takes.
my $conditions = q{SELECT namecheck_mirror_describe(2) ->> 'conditions' IS NOT NULL};

create_users(
	"$plain) PARTITION BY RANGE (name); CREATE INDEX ON users (name);
	 CREATE TABLE late PARTITION OF users FOR VALUES FROM ('m') TO (MAXVALUE)");
is($dba->query($conditions), 't', 'a gap between partitions is a condition of a mirror');
$dba->query(q{CREATE TABLE early PARTITION OF users FOR VALUES FROM (MINVALUE) TO ('m'); SELECT namecheck_rebuild()});
is($dba->query($conditions), 'f', 'until it is closed');

$dba->quit;
done_testing();
