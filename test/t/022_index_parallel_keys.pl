# username_maybe_taken is parallel safe, and a key's functions may not be.  Then
# a parallel query gets "maybe", and the key is not run.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node(
	'parallel', conf => q{
	namecheck.auto_rebuild = off
	parallel_setup_cost = 0
	parallel_tuple_cost = 0
	min_parallel_table_scan_size = 0
	max_parallel_workers_per_gather = 2});
my $dba = session($node);
my $function = '(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql';

$dba->query(
	qq{CREATE TABLE wanted AS SELECT 'name' || i AS name FROM generate_series(1, 1000) AS i; ANALYZE wanted;
	   CREATE FUNCTION catching$function AS 'BEGIN RETURN name; EXCEPTION WHEN others THEN RETURN name; END';
	   CREATE FUNCTION setting$function AS \$\$BEGIN PERFORM set_config('app.last', name, true); RETURN name; END\$\$;
	   CREATE FUNCTION restricted$function PARALLEL RESTRICTED AS 'BEGIN RETURN name; END';
	   CREATE FUNCTION safe$function PARALLEL SAFE AS 'BEGIN RETURN name; END';
	   CREATE OPERATOR ! (RIGHTARG = text, FUNCTION = catching);
	   CREATE DOMAIN caught AS text CHECK (catching(VALUE) IS NOT NULL)});

my $count = q{SELECT count(*) FILTER (WHERE username_maybe_taken(name)),
				  count(*) FILTER (WHERE (usernames_maybe_taken(ARRAY[name]))[1]) FROM wanted};

like(
	$dba->query("SET parallel_leader_participation = $_; EXPLAIN $count"),
	qr/Gather.*Partial[ ]Aggregate/xs,
	"the checks run below a Gather, with the leader's part $_") for qw(on off);

my %maybes = (
	(map { $_ => 1000 } '(catching(name))', '(setting(name))', '(restricted(name))', '(lower(catching(name)))',
		'((! name))', '((name::caught))', q{(name) WHERE catching(name) <> ''}),
	(map { $_ => 1 } '(name)', '(lower(name))', '(safe(name))'));

for my $key (sort keys %maybes)
{
	$dba->query(
		qq{DROP TABLE IF EXISTS users; CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users $key;
		   INSERT INTO users VALUES ('name1'); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});
	is($dba->outcome("SET parallel_leader_participation = $_; $count"),
		"$maybes{$key}|$maybes{$key}", "$key in a parallel query, with the leader's part $_")
	  for qw(on off);
	is($dba->query("BEGIN; SET LOCAL max_parallel_workers_per_gather = 0; $count; COMMIT"),
		'1|1', "$key has its filter in a serial query");
}

$dba->quit;
done_testing();
