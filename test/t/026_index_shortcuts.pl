# Short cuts must give what the executor and the locale give: lower() from a
# table, hashes of scoped keys, and scopes converted with no input function.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node(
	'shortcuts',
	init => [ extra => [qw(--encoding=UTF8 --locale=C)] ],
	conf => 'namecheck.auto_rebuild = off');
my $dba = session($node);

# Every character that has a lower case in some script, and then names made of
# the characters whose lower case depends on their neighbours or changes length.
$dba->query(
	q{SELECT setseed(0.28);
	  CREATE TABLE tries (name text);
	  INSERT INTO tries SELECT 'x' || chr(code) FROM generate_series(128, 11567) code
	  WHERE code < 1424 OR code BETWEEN 4256 AND 4351 OR code BETWEEN 7296 AND 8591 OR code > 11263;
	  INSERT INTO tries
	  SELECT string_agg(substr(U&'aIiJ.\03A3\03C3\03C2\0391\0130\0131\012E\00CC\0300\0307\0328\0345\1E9E\023A\212A\01C5\0416\0633\540D\+010400',
	                           1 + floor(random() * 25)::int, 1), '')
	  FROM generate_series(1, 6000) n GROUP BY n % 1500;
	  INSERT INTO tries SELECT repeat(U&'\0416', n) FROM unnest('{128, 129, 256, 257}'::int[]) n});

my @collations = (
	q{locale = 'C'},
	q{locale = 'C.UTF-8'},
	q{provider = builtin, locale = 'C.UTF-8'},
	q{provider = builtin, locale = 'PG_UNICODE_FAST'},
	map { "provider = icu, locale = '$_'" } qw(und el lt tr));

for my $collation (@collations)
{
  SKIP:
	{
		skip "this server has no $collation", 1
		  if $dba->outcome(
			"DROP TABLE IF EXISTS users; DROP COLLATION IF EXISTS tried;
			 CREATE COLLATION tried ($collation)") ne '';

		# A row has the real lower() of a name, which the name itself must find.
		$dba->query(
			q{CREATE TABLE users (name text COLLATE tried);
			  CREATE UNIQUE INDEX ON users (lower(name));
			  SELECT namecheck_watch('users', 'name'), namecheck_rebuild(capacity => 10000);
			  INSERT INTO users SELECT lower(name COLLATE tried) FROM tries ON CONFLICT DO NOTHING});
		is( $dba->query(
				q{SELECT count(*) FILTER (WHERE username_available(name) = taken OR taken > username_maybe_taken(name)),
				         avg(username_maybe_taken(name || '-')::int) < 0.05
				  FROM (SELECT name, EXISTS (SELECT FROM users WHERE lower(users.name) = lower(tries.name COLLATE tried)) AS taken
				        FROM tries) AS truth}),
			'0|t',
			"names are lowered as by $collation");
	}
}

# Each is a scope column's type, and two of its values in JSON.
my @scopes = (
	[ 'smallint', 7, -7 ],
	[ 'integer', '"7"', 'null' ],
	[ 'bigint', 1, 8589934592 ],
	[ 'text', '"acme"', 7 ],
	[ 'varchar(9)', '"acme"', '"ACME"' ],
	[ 'uuid', '"00000000-0000-0000-0000-00000000000A"', 'null' ]);

# A predicate makes writes and holds use the executor, while checks do not.
for my $predicate ('', 'WHERE NOT deleted')
{
	for my $scope (@scopes)
	{
		my ($type, $own, $other) = @$scope;
		my $columns = $type =~ /int/ ? 'tenant, %s(name)' : '%s(name), tenant';
		my $ns = "$type $predicate";

		$dba->query(
			sprintf(
				"DROP TABLE IF EXISTS users; CREATE TABLE users (tenant $type, name text, deleted boolean DEFAULT false);
				 CREATE UNIQUE INDEX ON users ($columns) NULLS NOT DISTINCT $predicate;
				 CREATE INDEX ON users ($columns) $predicate;
				 SELECT namecheck_watch('users', 'name', '$ns'), namecheck_set_option('lookalikes', 'on', '$ns');
				 INSERT INTO users VALUES (('$own'::jsonb #>> '{}')::$type, 'Built');
				 SELECT namecheck_rebuild('$ns');
				 INSERT INTO users VALUES (('$other'::jsonb #>> '{}')::$type, 'Added');
				 SELECT username_hold('Kept', 'secret', '1 hour', '$ns', '{\"tenant\": $own}');
				 SELECT namecheck_rebuild('namecheck_hold')",
				'lower', 'username_lookalike_key'));
		is( $dba->query(
				"SELECT string_agg(CASE WHEN available THEN '-' ELSE reason END, ' ' ORDER BY s, n)
				 FROM unnest('{BUILT, bui.lt, added, kept, ke.pt, built}'::text[]) WITH ORDINALITY AS names (name, n),
				      (VALUES (1, '{\"tenant\": $own}'::jsonb), (2, '{\"tenant\": $other}')) AS scopes (s, scope),
				      username_check(name, '$ns', scope)"),
			'taken too_similar - held too_similar taken - - taken - - -',
			"rows and holds are found in their own scope: $ns");
		is( $dba->query(
				"SELECT decided_by FROM username_check('unused', '$ns', '{\"tenant\": $own}')"),
			'filter',
			'and a free name needs no index');
	}
}

$dba->query(
	q{DROP TABLE IF EXISTS users; CREATE TABLE users (tenant integer, name text, UNIQUE (tenant, name));
	  SELECT namecheck_watch('users', 'name')});
for my $case ([ '1.5', '22P02' ], [ '1.0', '22P02' ], [ '2147483648', '22003' ], [ '[1]', '22023' ])
{
	is(
		$dba->outcome(qq{SELECT username_available('bob', scope => '{"tenant": $case->[0]}')}),
		$case->[1], "$case->[0] is no integer");
}

$dba->quit;
done_testing();
