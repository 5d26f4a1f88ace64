# Names that are very long or have no Unicode form get an answer, not an error,
# and an error that the trigger swallows is logged.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node(
	'odd_input',
	init => [ extra => [qw(--encoding=UTF8 --locale=C.UTF-8)] ],
	conf => "namecheck.auto_rebuild = off\nlog_statement = none");
my $dba = session($node);
my $users = q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild();};

# Only the start of a stored name is fetched, and that can end inside a character.
$dba->query(
	qq{$users
	   CREATE TABLE compressed AS
		   SELECT repeat('a', shift) || repeat(letter, 1200000 / octet_length(letter)) AS name
		   FROM unnest(ARRAY[chr(233), chr(8364), chr(128512)]) AS letter,
			   generate_series(0, octet_length(letter) - 1) AS shift;
	   CREATE TABLE external (name text); ALTER TABLE external ALTER name SET STORAGE external;
	   INSERT INTO external SELECT name || '' FROM compressed});

my %answers = (
	'username_maybe_taken(name)' => 't',
	'usernames_maybe_taken(ARRAY[name])' => '{t}',
	'username_available(name)' => 'f',
	'(username_check(name)).reason' => 'too_long',
	q{(username_check('free', current_name => name)).reason} => 'available',
	'username_normalize(name) = name' => 't',
	'(SELECT count(*) <= 1 FROM username_suggest(name, 1))' => 't');

for my $step (q{namecheck_reserve('{admin}')}, q{namecheck_reserve('{staff*}')}, 'namecheck_set_rules()')
{
	$dba->query("SELECT $step");
	for my $table (qw(compressed external))
	{
		is_deeply({ map { $_ => $dba->outcome("SELECT DISTINCT $_ FROM $table") } keys %answers },
			\%answers, "long $table names get answers after $step");
	}
}

# Each encoding has valid characters that Unicode lacks.
my %untranslatable = (WIN1252 => [qw(81 8d 9d)], LATIN3 => [qw(a5 f0)], EUC_JP => [qw(a9a1 f5a1)]);

for my $encoding (sort keys %untranslatable)
{
	$dba->query(qq{CREATE DATABASE "$encoding" ENCODING '$encoding' LOCALE 'C' TEMPLATE template0});
	my $session = session($node, $encoding);

	$session->query(
		"CREATE EXTENSION namecheck; $users
		 SELECT namecheck_set_rules('strict'), namecheck_watch('users', 'name', 'strict')");
	for my $bytes (@{ $untranslatable{$encoding} })
	{
		my $character = "convert_from('\\x$bytes', '$encoding')";
		my $names = "FROM unnest(ARRAY['abc' || $character, $character || 'abc', 'ab' || $character || 'c']) AS name";

		is($session->outcome("SELECT convert_to($character, 'UTF8')"), '22P05', "$encoding cannot translate $bytes");
		is_deeply(
			[
				map { $session->outcome("SELECT DISTINCT $_ $names") } q{(username_check(name, 'strict')).reason},
				q{username_available(name, 'strict')}, 'username_normalize(name) = name',
				q{username_normalize(name, 'strict') = name}, 'username_available(name)', 'username_maybe_taken(name)',
				q{(SELECT count(*) <= 1 FROM username_suggest(name, 1, 'strict'))}
			],
			[qw(bad_character f t t t f t)],
			'a name with it gets answers');
		is($session->outcome("INSERT INTO users SELECT name $names"), 23514, 'and a write is refused by the rules');
	}
	$session->quit;
}

# The index runs a key as the superuser who writes, and the trigger as the owner.
$dba->query(
	q{SELECT namecheck_unwatch('users', 'name');
	  CREATE ROLE alice; CREATE TABLE private ()});

my %failures = (
	q{RAISE 'out of sorts'} => 'out of sorts',
	'PERFORM 1 / (length(name) - length(name))' => 'division by zero',
	'PERFORM helper()' => 'helper() does not exist',
	'PERFORM FROM public.private' => 'permission denied');

for my $failure (sort keys %failures)
{
	$dba->query(
		qq{DROP TABLE users;
		   CREATE OR REPLACE FUNCTION fragile(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS \$\$
		   BEGIN
			   IF current_user = 'alice' AND name = 'unlucky' THEN $failure; END IF;
			   RETURN name;
		   END\$\$;
		   CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users (fragile(name)); ALTER TABLE users OWNER TO alice;
		   SELECT namecheck_watch('users', 'name', 'fragile'), namecheck_rebuild('fragile')});
	my $offset = -s $node->logfile;

	is($dba->outcome(q{INSERT INTO users VALUES ('unlucky')}), '', "a write succeeds although its key fails in $failure");
	like(slurp_file($node->logfile, $offset), phrase('LOG:', $failures{$failure}), 'and the error is logged');
}

$dba->quit;
done_testing();
