# A parallel restore may create a partitioned table's trigger before it loads the
# partitions.  Names that are older than the rules must still all arrive, and
# nobody may use that to get round the rules.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('restore', conf => 'namecheck.auto_rebuild = off');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $contents = q{SELECT count(*), sum(hashtext(name)) FROM (TABLE users UNION ALL TABLE teams) AS names};
my $databases = 0;

# Every partition holds a name that is now reserved, and one that breaks the rules.
$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE DATABASE origin OWNER alice');
$node->safe_psql(
	'origin', q{
	CREATE EXTENSION namecheck;
	CREATE TABLE users (name text UNIQUE) PARTITION BY RANGE (name);
	CREATE TABLE users_a PARTITION OF users FOR VALUES FROM ('a') TO ('b');
	CREATE TABLE users_b PARTITION OF users FOR VALUES FROM ('b') TO ('c');
	CREATE TABLE users_rest PARTITION OF users DEFAULT PARTITION BY RANGE (name);
	CREATE TABLE users_c PARTITION OF users_rest FOR VALUES FROM ('c') TO ('d');
	CREATE TABLE users_d PARTITION OF users_rest DEFAULT;
	CREATE TABLE teams (name text) PARTITION BY HASH (name);
	CREATE TABLE teams_a PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE teams_b PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE INDEX teams_lower ON teams (lower(name));
	INSERT INTO users SELECT initial || rest
	FROM unnest('{a, b, c, d}'::text[]) AS initial, unnest('{dmin, x y!, staff, nna}'::text[]) AS rest;
	INSERT INTO teams SELECT 'team ' || i FROM generate_series(1, 20) AS i;
	SELECT namecheck_watch('users', 'name'), namecheck_watch('teams', 'name', index_name => 'teams_lower'),
		   namecheck_watch('users_rest', 'name', 'rest');
	SELECT namecheck_set_rules(ns), namecheck_reserve('{admin, bdmin, cdmin, ddmin, *staff}', ns)
	FROM unnest('{default, rest}'::text[]) AS ns},
	extra_params => [qw(-U alice)]);
my $original = $node->safe_psql('origin', $contents);

# Write a list that restores the triggers as early as their dependencies allow:
# before the entries that match LATE, and before the indexes that wait for those.
sub list_with_late
{
	my ($archive, $late) = @_;
	my ($listing) = run_command([ qw(pg_restore -l), $archive ]);
	my @entries = grep { !/^;/x } split /\n/x, $listing;
	my $is_late = qr/ (?:TABLE[ ]DATA|CONSTRAINT|INDEX|INDEX[ ]ATTACH) [ ]public[ ] $late /x;
	my $file = "$folder/list" . ++$databases;

	append_to_file($file, join "\n", grep({ !/$is_late/x } @entries), grep({ /$is_late/x } @entries), '');
	return $file;
}

sub restores_whole
{
	my ($label, @arguments) = @_;
	my $database = 'copy' . ++$databases;

	$node->safe_psql('postgres', "CREATE DATABASE $database OWNER alice");
	$node->command_checks_all([ qw(pg_restore -d), $database, @arguments ], 0, [], [qr/\A\z/x], $label);

	my $owner = session($node, $database, qw(-U alice));
	is($owner->query($contents), $original, "$label: every row");
	is( join(' ',
			map { $owner->outcome($_) } q{SET check_function_bodies = off; INSERT INTO users VALUES ('estaff')},
			q{INSERT INTO teams VALUES ('x y!')},
			q{SELECT namecheck_rebuild() > 0, namecheck_verify(), username_maybe_taken('nobody')}),
		'23514 23514 t|0|f',
		"$label: the rules hold afterwards, and the filter works");
	$owner->quit;
	return;
}

my %dumps = (
	copy => [],
	root => ['--load-via-partition-root'],
	inserts => ['--inserts']);

for my $kind (sort keys %dumps)
{
	my $archive = "$folder/$kind";

	$node->command_ok([ qw(pg_dump --no-sync -Fd -f), $archive, @{ $dumps{$kind} }, 'origin' ], "dump: $kind");
	restores_whole("$kind, triggers first", -L => list_with_late($archive, qr/(?:users|teams)_[a-d](?:\b|_)/x), $archive);
	restores_whole("$kind, four jobs", '-j4', $archive);
}

my $one_late = list_with_late("$folder/copy", qr/(?:users_d|teams_b)/x);
restores_whole('one partition last, by the owner', qw(-U alice -L), $one_late, "$folder/copy");
restores_whole('one partition last, with --role', qw(--role=alice --no-owner -L), $one_late, "$folder/copy");
restores_whole('triggers before any index', -L => list_with_late("$folder/copy", qr/users|teams/x), "$folder/copy");

# A table as a restore leaves it midway, and a plain one without its index.
my $alice = session($node, 'origin', qw(-U alice));
my $bob = session($node, 'origin', qw(-U bob));
my $like_a_restore = 'SET check_function_bodies = off;';
my $insert = q{INSERT INTO users VALUES ('estaff')};

$alice->query(
	q{CREATE TABLE plain (name text UNIQUE); SELECT namecheck_watch('plain', 'name');
	  SELECT namecheck_set_option('exclusive', 'off');
	  GRANT ALL ON users, users_d TO bob;
	  CREATE FUNCTION sign_up(name text) RETURNS void SECURITY DEFINER SET check_function_bodies = off
		  LANGUAGE sql AS 'INSERT INTO users VALUES (name)'});
is($alice->outcome("$like_a_restore $insert"), '23514', 'the owner is held to the rules while there is an index');
is($alice->outcome(q{INSERT INTO users_d VALUES ('estaff')}), '23514', 'also in a partition');

$alice->query('ALTER TABLE users DROP CONSTRAINT users_name_key; ALTER TABLE plain DROP CONSTRAINT plain_name_key');
is($alice->outcome(q{INSERT INTO plain VALUES ('estaff')}), '23514', 'and in a table with no partitions');
is($alice->outcome("RESET check_function_bodies; $insert"), '23514', 'and outside a restore');
is($bob->outcome("$like_a_restore $insert"), '23514', 'another role is held to them');
is($bob->outcome(q{INSERT INTO users_d VALUES ('estaff')}), '23514', 'also in a partition');
is($bob->outcome(q{SELECT sign_up('estaff')}), '23514', q{also through the owner's function});
is($alice->outcome("$like_a_restore $insert RETURNING name"), 'estaff', q{only the owner's restore is let through});

$_->quit for $alice, $bob;
$node->stop;
done_testing();
