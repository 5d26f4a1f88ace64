# A check of a taken name first tries the tuple that the last such check found.
# Whatever has happened to that tuple, the answer must be the index's.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('recent');
my ($writer, $checker) = map { session($node) } 1 .. 2;

# PostgreSQL gives these two tenants the same hash.
my @tenants = (1, 4294967296, 'NULL');
my @names = qw(ann Ann bob BOB eve kim);

$writer->query(
	q{CREATE TABLE users (tenant bigint, name text, seen int, filler text)
	      WITH (autovacuum_enabled = off);
	  ALTER TABLE users ALTER filler SET STORAGE plain, ALTER filler SET DEFAULT repeat('x', 1900);
	  CREATE UNIQUE INDEX key ON users (tenant, lower(name)) NULLS NOT DISTINCT;
	  SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
	  INSERT INTO users VALUES (1, 'Bob')});

# Returns a check's answer, and how many times it has scanned the index.
sub check_and_count
{
	my ($name, $level) = @_;
	my $scans = q{pg_stat_get_xact_numscans('key'::regclass)};

	$checker->query("BEGIN ISOLATION LEVEL $level");
	my $before = $checker->query("SELECT $scans");
	my $answer = $checker->query(
		qq{SELECT reason FROM username_check('$name', scope => '{"tenant": 1}')});
	my $count = $checker->query("SELECT $scans - $before");
	$checker->query('COMMIT');
	return "$answer $count";
}

is(check_and_count('bob', 'READ COMMITTED'), 'taken 1', 'the first check scans the index');
is(check_and_count('BOB', 'READ COMMITTED'), 'taken 0', 'the next does not');
$writer->query('UPDATE users SET seen = 1; VACUUM users');
is(check_and_count('bob', 'READ COMMITTED'), 'taken 0', 'nor one after a HOT update');
is(check_and_count('bob', 'SERIALIZABLE'), 'taken 1', 'a serializable check does');

my $tries = sprintf 'unnest(ARRAY[%s]) AS t, unnest(ARRAY[%s]) AS n',
  join(', ', @tenants), join(', ', map { "'$_'" } @names);
my $wrong_answers = qq{
	SELECT count(*) FROM $tries
	WHERE username_available(n, scope => jsonb_build_object('tenant', t))
	      = EXISTS (SELECT FROM users WHERE tenant IS NOT DISTINCT FROM t AND lower(name) = lower(n))};

sub any_of
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# Pages hold four rows, so tuples' places are soon reused or truncated away.
srand 28;
my $wrong = 0;
for (1 .. 250)
{
	my ($tenant, $name, $other) = (any_of(@tenants), any_of(@names), any_of(@names));
	my $change = any_of(
		("INSERT INTO users VALUES ($tenant, '$name')") x 8,
		("DELETE FROM users WHERE lower(name) = lower('$name')") x 2,
		"DELETE FROM users WHERE ctid >= '(1,0)'",
		"UPDATE users SET name = '$other' WHERE name = '$name'",
		"UPDATE users SET tenant = $tenant WHERE name = '$name'",
		'UPDATE users SET seen = 2');

	$writer->query('BEGIN');
	if ($writer->outcome($change) eq '')
	{
		$wrong += $_->query($wrong_answers) for $writer, $checker;
	}
	$writer->query(any_of(qw(COMMIT COMMIT COMMIT ROLLBACK)));
	$writer->query(
		any_of(('VACUUM users') x 12, ('SELECT') x 6,
			'VACUUM FULL users; SELECT namecheck_rebuild()',
			'TRUNCATE users; SELECT namecheck_rebuild()'));
	$wrong += $checker->query($wrong_answers);
}
is($wrong, 0, 'answers stay right through writes, rollbacks, vacuums and rewrites');

$_->quit for $writer, $checker;
done_testing();
