# Reservations by a key that is a user's function, a collation or citext's.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('keys', init => [ extra => [ '--encoding=UTF8', '--locale=C' ] ]);

$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN; GRANT CREATE ON SCHEMA public TO alice; CREATE EXTENSION citext');

my $superuser = session($node);
my $alice = session($node, 'postgres', -U => 'alice');

# The verdict, the filter's answer, and the SQLSTATE of an INSERT.
sub answers
{
	my ($table, $name) = @_;
	my $checks = $superuser->query(
		"SELECT reason, username_maybe_taken(U&'$name', '$table') FROM username_check(U&'$name', '$table')");
	my $written = eval { $superuser->query("BEGIN; INSERT INTO $table VALUES (U&'$name'); ROLLBACK"); 'ok' }
	  // ($superuser->messages =~ /ERROR:\s+(\w{5})/x)[0];

	return "$checks|$written";
}

sub is_reserved
{
	my ($table, $reserved, $free) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(answers($table, $reserved), 'reserved|t|23514', "$table: $reserved is reserved");
	is(answers($table, $free), 'available|f|ok', "$table: $free is not");
	return;
}

sub add_table
{
	my ($table, $type, $key) = @_;

	return $alice->query(
		"CREATE TABLE $table (name $type); CREATE UNIQUE INDEX ON $table ($key);
		 SELECT namecheck_watch('$table', 'name', '$table'), namecheck_rebuild('$table');
		 SELECT namecheck_reserve(U&'{aardvark, admin, bad!, l\\0131k, zebra, no.reply*, *bot, oh!*}', '$table')");
}

# The index itself runs it as the writer, but never on a name that is reserved.
$alice->query(
	q{CREATE FUNCTION undotted(name text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
	  BEGIN
		  IF name = 'aardvark' THEN RAISE LOG 'run by %', current_user; END IF;
		  IF name LIKE '%!' THEN RAISE 'no shouting'; END IF;
		  RETURN replace(name, '.', '');
	  END $$});
add_table('custom', 'text', 'undotted(name)');
$superuser->query(q{SELECT username_available('bob', 'custom')});
is_deeply([ PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /run[ ]by[ ](\w+)/gx ], ['alice'], 'the key runs on a reservation once, as its owner');
is_reserved('custom', 'ze.bra', 'ze-bra');
is_reserved('custom', 'noreply1', 'no-reply1');

add_table('plain', 'text', q{replace(name, '.', '')});
my $parallel = $superuser->query(q{SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});

for my $case ([ plain => 't|f' ], [ custom => 't|t' ])
{
	my ($ns, $expected) = @$case;

	is( $superuser->query(
			"BEGIN; SET LOCAL $parallel = on;
			 SELECT username_maybe_taken('ad.min', '$ns'), username_maybe_taken('bob', '$ns'); COMMIT"),
		$expected,
		"$ns: in a parallel query, only a key that cannot fail rules names out");
}

add_table('cased', 'citext', 'name');
is_reserved('cased', 'ADMIN', 'ad.min');
add_table('padded', 'char(10)', 'name');
is_reserved('padded', 'ADMIN  ', 'ad.min');

SKIP:
{
	skip 'the server has no ICU', 8 if !$superuser->query(q{SELECT count(*) FROM pg_collation WHERE collprovider = 'i' AND collname = 'tr-x-icu'});

	$alice->query(q{CREATE COLLATION letters (provider = icu, locale = 'und-u-ka-shifted-ks-level1', deterministic = false)});
	add_table('collated', 'text COLLATE letters', 'name');
	is_reserved('collated', '\00C1d-min', 'admins');
	is_reserved('collated', 'N\00D6-reply1', 'norepl1');
	is_reserved('collated', 'chatb\00F3t', 'b\00F3ts');
	add_table('turkish', 'text COLLATE "tr-x-icu"', 'lower(name)');
	is_reserved('turkish', 'LIK', 'lik');
}

$_->quit for $superuser, $alice;
$node->stop;
done_testing();
