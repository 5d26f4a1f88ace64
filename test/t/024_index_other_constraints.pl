# "Available" means that the INSERT would succeed, whichever unique index or
# exclusion constraint has a say.  A real INSERT is the judge of each answer.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node(
	'other_indexes',
	init => [ extra => [qw(--encoding=UTF8 --locale=C)] ],
	conf => 'namecheck.auto_rebuild = off');
my ($dba, $app) = map { session($node) } 1 .. 2;

$dba->query('CREATE EXTENSION btree_gist; CREATE EXTENSION citext');

# A candidate is a name, or a tenant and a name with a slash between them.
sub arguments
{
	my ($name, $tenant) = reverse split m{/}x, shift;

	return "'$name'" . (defined $tenant ? qq{, scope => '{"tenant": $tenant}'} : '');
}

sub insert
{
	my ($name, $tenant) = reverse split m{/}x, shift;

	return "INSERT INTO users (tenant, name) VALUES (" . ($tenant // 0) . ", '$name')";
}

# Was it the watched index, or a partition's part of it, that refused the last INSERT?
sub key_has_refused
{
	my ($index) = $app->messages =~ /^CONSTRAINT[ ]NAME:\s+(\w+)/mx;

	return $app->query("SELECT coalesce(pg_partition_root('$index'), '$index') = 'key'::regclass") eq 't';
}

# What each function says.  The filter may say "maybe" to a free name, and knows
# only of the watched index.
sub verdict
{
	my ($candidate) = @_;
	my $arguments = arguments($candidate);
	my $array = $arguments =~ s/\A('[^']*')/ARRAY[$1]/xr;
	my $answers = $app->outcome(
		"SELECT username_available($arguments), (username_check($arguments)).reason,
				   username_maybe_taken($arguments), (usernames_maybe_taken($array))[1]");

	# This comes last, as it can add the name to the filter.
	my $inserted = $app->outcome('BEGIN; SET CONSTRAINTS ALL IMMEDIATE;' . insert($candidate) . '; ROLLBACK');

	return 'taken'
	  if $inserted =~ /\A23(?:505|P01)\z/x
	  && ($answers eq 'f|taken|t|t' || $answers eq 'f|taken|f|f' && !key_has_refused());
	return 'free' if $inserted eq '' && $answers =~ /\At[|]available[|]/x;
	return "INSERT gives <$inserted>, the checks $answers";
}

sub agrees
{
	my ($label, $taken, $free) = @_;
	my %expected = ((map { $_ => 'taken' } split ' ', $taken), (map { $_ => 'free' } split ' ', $free));

	return is_deeply({ map { $_ => verdict($_) } keys %expected }, \%expected, $label);
}

my $table = 'CREATE TABLE users (id serial, tenant int, name text)';
my $unique = 'CREATE UNIQUE INDEX ON users';
my $key = 'CREATE UNIQUE INDEX key ON users';
my $by_name = "$table; $key (name);";
my $by_tenant = "$table; $key (tenant, name);";
my $exclude = 'ALTER TABLE users ADD EXCLUDE';
my $generated = 'ALTER TABLE users ADD canonical text GENERATED ALWAYS AS';
my $two_tenants = "$table PARTITION BY LIST (tenant); $key (tenant, name);
	CREATE TABLE two PARTITION OF users FOR VALUES IN (2);";
my $mark = q{CREATE UNIQUE INDEX other ON users (lower(name)); UPDATE pg_index SET %s WHERE indexrelid = 'other'::regclass};

# Each case is a label, the tables, their rows, and taken and free candidates.
# Then "covered" if the filter can still rule out names.
my @cases = (
	[
		'an index that is null for some names',
		"$by_name $unique (substring(name FROM '^[a-z]+\$'))",
		'bob1 ann', 'bob1 ann', 'bob2 bob'
	],
	[
		'look-alikes',
		"$table; $key (lower(name)); $unique (translate(lower(name), '01', 'ol'))",
		'bob', 'BOB b0b B0B', 'b1b'
	],
	[ 'a prefix', "$by_name $unique (left(name, 4))", 'robert', 'roberta robe', 'rob bert' ],
	[ 'two more indexes', "$by_name $unique (lower(name)); $unique (replace(name, '.', ''))", 'bob', 'BOB b.ob', 'B.ob' ],
	[ 'a cast to citext', "$by_name $unique ((name::citext))", 'bob', 'bob BOB', 'ann' ],
	[ 'an integer', "$by_name $unique (length(name))", 'bob', 'ann', 'carol' ],
	[ 'a partial index', "$by_name $unique (lower(name)) WHERE name LIKE 'x%'", 'xbob bob Xann', 'xBOB', 'BOB XBOB xann' ],
	[
		'an index beside a partial key',
		"$table; $key (name) WHERE name LIKE 'x%'; $unique (name)",
		'bob xbob', 'bob xbob', 'ann xann'
	],
	[ 'distinct nulls', "$by_name $unique (substring(name FROM '[0-9]+'))", 'bob bob1', 'ann1', 'ann ann2' ],
	[
		'nulls that are not distinct',
		"$by_name $unique (substring(name FROM '[0-9]+')) NULLS NOT DISTINCT",
		'bob', 'ann', 'ann2'
	],
	[ 'included columns', "$by_name $unique (lower(name) DESC) INCLUDE (id)", 'bob', 'BOB', 'ann' ],
	[ 'an index that is not yet valid', $by_name . sprintf($mark, 'indisvalid = false'), 'bob', 'BOB', 'ann' ],
	[
		'an index that takes no rows yet',
		$by_name . sprintf($mark, 'indisvalid = false, indisready = false'),
		'bob', 'bob', 'BOB'
	],
	[ 'a B-tree exclusion', "$by_name $exclude (lower(name) WITH =)", 'bob', 'BOB', 'ann' ],
	[ 'a hash exclusion', "$by_name $exclude USING hash (lower(name) WITH =)", 'bob', 'BOB', 'ann' ],
	[ 'a GiST exclusion', "$by_name $exclude USING gist (lower(name) WITH =)", 'bob', 'BOB', 'ann' ],
	[ 'a deferred exclusion', "$by_name $exclude (lower(name) WITH =) INITIALLY DEFERRED", 'bob', 'BOB', 'ann' ],
	[
		'a partial exclusion',
		"$by_name $exclude (lower(name) WITH =) WHERE (length(name) > 3)",
		'bob carol', 'CAROL', 'BOB'
	],
	[
		'overlapping ranges',
		"$by_name $exclude USING gist (int4range(length(name), length(name) + 2) WITH &&)",
		'bob', 'al dave', 'carol a'
	],
	[
		'an exclusion by <>',
		"$by_tenant $exclude USING gist (lower(name) WITH =, tenant WITH <>)",
		'1/bob', '1/bob 2/bob 2/BOB', '1/BOB 2/ann'
	],
	[ 'a generated column', "$by_name $generated (lower(name)) STORED UNIQUE", 'bob', 'BOB', 'ann' ],
	[
		'an expression over one',
		"$by_name $generated (lower(name)) STORED; $unique (rtrim(canonical, '_'))",
		'bob', 'BOB_', '_bob'
	],
	[
		'one of name and scope',
		"$by_tenant $generated (tenant % 2 || name) STORED UNIQUE",
		'1/bob', '3/bob', '2/bob 3/ann'
	],
	[ 'an index with a narrower scope', "$by_tenant $unique (name)", '1/bob', '1/bob 2/bob', '2/ann' ],
	[
		'a predicate on the scope',
		"$by_tenant $unique (lower(name)) WHERE tenant < 3",
		'1/bob 3/ann', '2/BOB', '3/BOB 1/ANN'
	],
	[
		'an extra scope column, given or not',
		"$by_name $unique (tenant, lower(name))",
		'1/bob', '1/BOB 2/bob bob', '2/BOB BOB'
	],
	[
		"a partition's own index",
		"$two_tenants CREATE TABLE one PARTITION OF users DEFAULT; CREATE UNIQUE INDEX ON one (lower(name))",
		'1/bob 2/bob', '1/BOB 3/bob', '2/BOB 1/ann'
	],
	[
		"a partition's own exclusion, with its columns in another order",
		"$two_tenants CREATE TABLE one (name text, tenant int, id int NOT NULL, EXCLUDE (lower(name) WITH =));
		 ALTER TABLE users ATTACH PARTITION one FOR VALUES IN (1)",
		'1/bob 2/bob', '1/BOB', '2/BOB 1/ann'
	],
	[
		"the index of a partition's partition",
		"$two_tenants CREATE TABLE one PARTITION OF users FOR VALUES IN (1) PARTITION BY RANGE (name);
		 CREATE TABLE early PARTITION OF one FOR VALUES FROM (MINVALUE) TO ('m');
		 CREATE TABLE late PARTITION OF one DEFAULT; CREATE UNIQUE INDEX ON late (lower(name))",
		'1/bob 1/zoe 2/zoe', '1/zOE', '1/bOB 1/Zoe 2/zOE'
	],
	[ 'an index of another column', "$by_name $unique (id)", 'bob', 'bob', 'BOB', 'covered' ],
	[ 'an index that is not unique', "$by_name CREATE INDEX ON users (lower(name))", 'bob', 'bob', 'BOB', 'covered' ],
	[ 'the same index twice', "$by_name $unique (name)", 'bob', 'bob', 'BOB', 'covered' ],
	[ 'the key and another column', "$by_name $unique (id, name)", 'bob', 'bob', 'BOB', 'covered' ],
	[ 'the bare name beside lower()', "$table; $key (lower(name)); $unique (name)", 'bob', 'bob BOB', 'ann', 'covered' ],
	[
		"the key's own partitions",
		"$two_tenants CREATE TABLE one PARTITION OF users DEFAULT",
		'1/bob', '1/bob', '2/bob', 'covered'
	]);

push @cases,
  [ 'another collation', "$by_name $unique (name COLLATE blind)", 'bob', 'BOB', 'ann' ]
  if $dba->outcome(q{CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)}) eq '';

sub create_users
{
	my ($tables, $rows) = @_;

	$dba->query(
		join ';', 'DROP TABLE IF EXISTS users', $tables,
		(map { insert($_) } split ' ', $rows),
		q{SELECT namecheck_watch('users', 'name', index_name => 'key')});
	return;
}

for my $case (@cases)
{
	my ($label, $tables, $rows, $taken, $free, $covered) = @$case;

	create_users($tables, $rows);
	agrees("$label, before a build", $taken, $free);
	$dba->query('SELECT namecheck_rebuild()');
	is($app->query('SELECT username_maybe_taken(' . arguments($free) . ')'), 'f', "$label leaves the filter in use")
	  if $covered;
	agrees("$label, with a filter", $taken, $free);
}

# An index that does not read the name has no say, as no other name would do better.
create_users("$by_tenant $unique (tenant) WHERE tenant > 1", '1/bob 2/bob');
$dba->query('SELECT namecheck_rebuild()');
agrees('beside an index of the scope alone', '1/bob 2/bob', '1/ann 3/ann');
is(verdict('2/ann'), 'INSERT gives <23505>, the checks t|available|f|f', 'that index takes no name');

# Values that are equal in one index can still differ in the key, which then does
# not cover it.  char(n) ignores trailing spaces.
for my $tables (
	"$by_name $unique (name bpchar_ops)",
	"$by_name $unique (name bpchar_pattern_ops)",
	"CREATE TABLE users (tenant int, name varchar(20)); $key (lower(name)); $unique (name bpchar_ops)")
{
	create_users($tables, 'bob');
	$dba->query('SELECT namecheck_rebuild()');
	is(verdict('bob ') . ' ' . verdict('ann '), 'taken free', "a trailing space: $tables");
}
create_users("CREATE TABLE users (tenant numeric, name text); $key (scale(tenant), name); $unique (tenant, name)", '1/bob');
$dba->query('SELECT namecheck_rebuild()');
agrees("a scope's trailing zero", '1/bob 1.0/bob', '2.0/bob 1.0/ann');

# Left to choose, namecheck_watch must not take an expression to cover the column.
$dba->query(
	qq{DROP TABLE users; $by_name $unique (substring(name FROM '^[a-z]+\$')); INSERT INTO users (name) VALUES ('bob1');
	   SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});
agrees('with no index_name', 'bob1', 'bob2 bob');

# Indexes come and go under a session that is checking names.
create_users("$two_tenants CREATE TABLE one PARTITION OF users DEFAULT", '1/bob');
$dba->query('SELECT namecheck_rebuild()');
for my $change (
	[ 'CREATE UNIQUE INDEX other ON users (tenant, lower(name))', 'DROP INDEX other' ],
	[ 'CREATE UNIQUE INDEX CONCURRENTLY other ON one (lower(name))', 'DROP INDEX CONCURRENTLY other' ],
	[ 'ALTER TABLE one ADD CONSTRAINT other EXCLUDE (lower(name) WITH =)', 'ALTER TABLE one DROP CONSTRAINT other' ])
{
	my ($add, $drop) = @$change;

	$dba->query($add);
	agrees("after $add", '1/BOB', '1/ann');
	$dba->query($drop);
	agrees("after $drop", '1/bob', '1/BOB');
	is($app->query('SELECT username_maybe_taken(' . arguments('1/zoe') . ')'), 'f', 'the filter is back in use');
}

# Only a few suggestions can pass an index of the first four letters.
create_users("$by_name $unique (left(name, 4))", 'robert');
$dba->query('SELECT namecheck_rebuild()');
is( $app->query(
		q{SELECT setseed(0.5);
		  SELECT count(*) FILTER (WHERE name LIKE 'robe%'), (SELECT count(*) FROM username_suggest('ann', 5))
		  FROM username_suggest('robert', 20) AS name}),
	"\n0|5",
	'suggestions respect the other index');

# A hint offers no index that the server would refuse.
$dba->query(<<~'SQL');
	CREATE TABLE by_name (region int, name text) PARTITION BY HASH (name);
	CREATE TABLE by_region (LIKE by_name) PARTITION BY LIST (region);
	CREATE TABLE by_both (LIKE by_name) PARTITION BY LIST (name);
	CREATE TABLE by_both_rest PARTITION OF by_both DEFAULT PARTITION BY LIST (region);
	SQL
my ($offered) = $dba->error(q{SELECT namecheck_watch('by_name', 'name', 'hints')}) =~ /Run:[ ](.*)/x;
is($dba->outcome($offered), '', 'the index for a table that is partitioned by the name');
like($dba->error("SELECT namecheck_watch('$_', 'name', 'hints')"),
	qr/42704.*must[ ]include[ ]its[ ]partition[ ]keys(?!.*Run:)/xs, "no index for $_")
  for qw(by_region by_both);

SKIP:
{
	skip 'virtual columns are new in PostgreSQL 18', 3 if $node->pg_version < 18;

	$dba->query(<<~'SQL');
		CREATE TABLE computed (given text UNIQUE, virtual text GENERATED ALWAYS AS (lower(given)) VIRTUAL,
		                       name text GENERATED ALWAYS AS (lower(given)) STORED UNIQUE)
		SQL
	like($dba->error(q{SELECT namecheck_watch('computed', 'virtual', 'hints')}),
		phrase('0A000', 'is a virtual generated column', 'HINT:  Use a STORED'), 'no index for a virtual column');
	is( $dba->outcome(
			q{SELECT FROM namecheck_watch('computed', 'name', 'hints'), namecheck_set_rules('hints');
			  INSERT INTO computed VALUES ('X')}),
		'23514', 'a stored one can be watched');
	is( $dba->outcome(
			q{ALTER TABLE computed DROP name, ADD name text GENERATED ALWAYS AS (lower(given)) VIRTUAL;
			  INSERT INTO computed VALUES ('X')}),
		'', 'and replacing it with a virtual one fails no write');
}

$_->quit for $dba, $app;
done_testing();
