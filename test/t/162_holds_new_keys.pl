# Holds, cool-downs and grants stay in force when a namespace's keys change:
# whether or not we hear of the DDL, on a standby, and after a rollback.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);
use Namecheck::Copy;

my $primary = start_primary('primary', "search_path = 'app, public'\nclient_min_messages = error");

$primary->safe_psql('postgres', "\\i sql/include/setup.sql\n\\i sql/include/verdicts.sql");

my $standby = start_standby('standby', $primary);
my ($writer, $reader) = map { session($_) } $primary, $standby;
my $tables = 0;
my $is_preloaded = 1;

# Makes a table and a namespace of one name, which keeps a name in each way.
sub set_up
{
	my $t = 't' . ++$tables;
	my $in = "'$t', '{\"tenant\": 1}'";

	$writer->query(<<~"EOT");
		CREATE TABLE $t (id serial PRIMARY KEY, tenant int DEFAULT 1, site int DEFAULT 1, name text,
						 CONSTRAINT ${t}_u UNIQUE (tenant, name));
		INSERT INTO $t (name) VALUES ('Åke'), ('other');
		SELECT namecheck_watch('$t', 'name', '$t'), namecheck_set_option('cooldown', '1 day', '$t'),
			   namecheck_reserve('{ädmin, sÿs*}', '$t');
		SELECT username_hold('Zoël', 'h', '1 day', $in), namecheck_grant('Ädmin', 'g', $in),
			   namecheck_grant('sÿs*', 'w', $in);
		UPDATE $t SET name = 'new' WHERE id = 1
		EOT
	$writer->query("SELECT namecheck_rebuild('$t')") if $is_preloaded;
	return $t;
}

# The name, the current name, the holder, and the reason in the name's scope and in another.
my @ASKED = (
	[ 'Zoël', 'NULL', '', 'held', 'available' ],
	[ 'Zoël', 'NULL', 'h', 'available', 'available' ],
	[ 'Åke', 'NULL', '', 'held', 'available' ],
	[ 'Åke', q{'other'}, '', 'held' ],
	[ 'Åke', q{'new'}, '', 'available' ],
	[ 'Ädmin', 'NULL', 'h', 'reserved', 'reserved' ],
	[ 'Ädmin', 'NULL', 'g', 'available', 'reserved' ],
	[ 'sÿstem', 'NULL', 'w', 'available', 'reserved' ],
	[ 'nobody', 'NULL', '', 'available', 'available' ]);

# Returns the answers that are wrong.  A standby checks, and does not write.
sub wrong_answers
{
	my ($session, $t, $case) = @_;
	my @questions = map { [ @{$_}[ 0 .. 3 ], $case->{scope} ] } @ASKED;
	my $fold = $case->{fold} // 'NULL';
	my @wrong;

	push @questions, map { [ @{$_}[ 0, 1, 2, 4 ], $case->{apart} ] } grep { $_->[4] } @ASKED if $case->{apart};
	push @questions, [ $_, 'NULL', '', $case->{also}{$_}, $case->{scope} ] for keys %{ $case->{also} // {} };
	push @questions, [ 'Zoël', 'NULL', '', 'held', $case->{widened} ] if $case->{widened};
	for (@questions)
	{
		my ($name, $current, $holder, $expected, $scope) = @{$_};
		my $got = $session->outcome(
			$session == $reader
			? "SET namecheck.holder = '$holder'; SELECT reason FROM username_check('$name', '$t', '$scope', $current)
			   WHERE available OR username_maybe_taken('$name', '$t', '$scope')"
			: "SELECT replace(verdict('$t', '$name', $current, '$holder', '$scope', '$t', fold => $fold), 'free', 'available')");

		push @wrong, "$name for '$holder' and $current in $scope: $got" if $got ne $expected;
	}
	return join "\n", @wrong;
}

my %TENANT = (scope => '{"tenant": 1}', apart => '{"tenant": 2}');
my %CASELESS = (%TENANT, also => { 'ZOËL' => 'held', 'åKE' => 'held' });
my $DROP = 'ALTER TABLE %t DROP CONSTRAINT %t_u';

# "apart" is a scope in which nothing is kept, and "widened" one that is new to the holds.
my @cases = (
	{ label => 'an index swap', sql => "CREATE UNIQUE INDEX ON %t (tenant, lower(name)); $DROP", %CASELESS },
	{ label => 'a time with no index', sql => "$DROP; CREATE UNIQUE INDEX ON %t (lower(name), tenant)", %CASELESS },
	{
		label => 'a concurrent swap', %CASELESS, commits => 1,
		sql => "CREATE UNIQUE INDEX CONCURRENTLY %t_c ON %t (tenant, upper(name)); $DROP;
				CREATE UNIQUE INDEX CONCURRENTLY ON %t (tenant, lower(name)); DROP INDEX CONCURRENTLY %t_c"
	},
	{
		label => 'an expression', %TENANT, also => { 'Z.oël' => 'held' },
		sql => "CREATE UNIQUE INDEX ON %t (tenant, replace(name, '.', '')); $DROP"
	},
	{
		label => 'a renamed scope', sql => 'ALTER TABLE %t RENAME tenant TO "örg"',
		scope => '{"örg": 1}', apart => '{"örg": 2}', needs_hook => 1
	},
	{ label => 'a scope of text', sql => 'ALTER TABLE %t ALTER tenant TYPE text', %TENANT },
	{ label => 'a scope of numeric', sql => 'ALTER TABLE %t ALTER tenant TYPE numeric(6, 2)', %TENANT },
	{
		label => 'a scope that cannot be converted', scope => '{"tenant": "(1)"}', widened => '{"tenant": "(2)"}',
		sql => 'CREATE TYPE %t_box AS ENUM ($$(1)$$, $$(2)$$); ALTER TABLE %t ALTER tenant DROP DEFAULT,
				ALTER tenant TYPE %t_box USING $$(1)$$'
	},
	{ label => 'a scope that is cast', sql => 'ALTER TABLE %t ALTER tenant TYPE text USING tenant::text', %TENANT },
	{
		label => 'a scope with other values', sql => 'ALTER TABLE %t ALTER tenant TYPE int USING tenant * 10',
		scope => '{"tenant": 10}', widened => '{"tenant": 20}', only_with_hook => 1
	},
	{
		label => 'one more scope column', sql => "CREATE UNIQUE INDEX ON %t (site, tenant, lower(name)); $DROP",
		scope => '{"tenant": 1, "site": 1}', widened => '{"tenant": 1, "site": 2}', also => $CASELESS{also}
	},
	{ label => 'no scope', sql => "$DROP; CREATE UNIQUE INDEX ON %t (name)", scope => '{}' },
	{
		label => 'a fold', %CASELESS, fold => q{'lower'},
		sql => q{SELECT namecheck_watch('%t', 'name', '%t', fold => 'lower')}
	},
	{
		label => 'a new source', %CASELESS,
		sql => q{CREATE TABLE %t_b (tenant bigint, name text); CREATE UNIQUE INDEX ON %t_b (tenant, lower(name));
				 SELECT namecheck_watch('%t_b', 'name', '%t')}
	},
	{
		label => 'lookalikes', %TENANT, also => { 'Zoë1' => 'too_similar' },
		sql => q{CREATE INDEX ON %t (tenant, username_skeleton(name)); SELECT namecheck_set_option('lookalikes', 'on', '%t')}
	});

sub migrates
{
	my ($case) = @_;

	return if $case->{only_with_hook} && !$is_preloaded;

	my $t = set_up();
	my $sql = $case->{sql} =~ s/%t/$t/grx;
	my $label = $case->{label} . ($is_preloaded ? '' : ', not preloaded');
	my %after = %{$case};
	my $in = "'$t', '$case->{scope}'";

	if ($is_preloaded && !$case->{commits})
	{
		$writer->query("BEGIN; $sql");
		is(wrong_answers($writer, $t, $case), '', "$label: inside the migration");
		$writer->query('ROLLBACK');
		is(wrong_answers($writer, $t, \%TENANT), '', "$label: rolled back");
	}

	# A rename that we did not hear of leaves the holds with no scope.
	$after{widened} = delete $after{apart} if $case->{needs_hook} && !$is_preloaded;
	$writer->wait_for_replay($reader);
	$reader->query("SELECT username_check('Zoël', '$t', '$TENANT{scope}')");
	$primary->safe_psql('postgres', $sql);
	$writer->wait_for_replay($reader);
	is(wrong_answers($writer, $t, \%after), '', "$label: committed");
	is(wrong_answers($reader, $t, \%after), '', "$label: on the standby");
	is( $writer->query(
			"BEGIN; SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0;
			 SET LOCAL min_parallel_table_scan_size = 0; SET LOCAL parallel_leader_participation = off;
			 SELECT count(*) FROM kept_names WHERE username_maybe_taken(name, $in); COMMIT"),
		2, "$label: in a parallel query");

	is( $writer->query(
			"BEGIN; SELECT username_release('Zoël', 'h', $in);
			 SELECT FROM namecheck_grant('Ädmin', 'g', $in, '-infinity') a, namecheck_grant('sÿs*', 'w', $in, '-infinity') b;
			 SELECT count(*) FROM namecheck_data.namecheck_hold WHERE namespace = '$t' AND kind IN ('h', 'g');
			 ROLLBACK"),
		"t\n0", "$label: a release and revocations leave no row");

	$writer->query("SELECT namecheck_rebuild('$t')") if $is_preloaded;
	is($writer->query("SELECT username_maybe_taken('nobody', $in)"), 'f', "$label: a free name is ruled out")
	  if $is_preloaded;
	return;
}

$writer->query(q{CREATE TABLE kept_names AS SELECT unnest('{Zoël, Åke}'::text[]) AS name});
migrates($_) for @cases;

$writer->query(
	q{CREATE TYPE realm AS ENUM ('a', 'b'); CREATE TABLE realms (realm realm, name text, UNIQUE (realm, name));
	  SELECT namecheck_watch('realms', 'name', 'realms'), username_hold('Zoël', 'h', '1 day', 'realms', '{"realm": "a"}')});
$primary->safe_psql('postgres', q{ALTER TYPE realm RENAME VALUE 'a' TO 'c'});
is( $writer->query(q{SELECT reason FROM unnest('{Zoël, nobody}'::text[]) n, username_check(n, 'realms', '{"realm": "c"}')}),
	"held\navailable", 'a hold outlasts the label of its scope');

# A mirror

$writer->query(
	q{CREATE TABLE mirrored (name text CONSTRAINT exact UNIQUE); SELECT namecheck_watch('mirrored', 'name');
	  SELECT username_hold('Carol', 'h'), namecheck_rebuild(), namecheck_rebuild('namecheck_hold')});
my $copy = Namecheck::Copy->new($writer);

ok($copy->catch_up, 'a mirror follows the holds');
$writer->query(
	'CREATE UNIQUE INDEX ON mirrored (lower(name)); ALTER TABLE mirrored DROP CONSTRAINT exact; SELECT namecheck_rebuild()');
ok($copy->catch_up, 'also after an index swap');
is(join(' ', $copy->available(qw(Carol carol nobody))), 'nobody', 'and has their new keys');

# Races.  A hold of a free name takes no lock on the table.

my $migrator = session($primary);
my $observer = session($primary);
my $ONE = qq{'$TENANT{scope}'};

for my $hold_commits_first (0, 1)
{
	my $t = set_up();
	my @commits = ($migrator, $writer);

	$writer->query("BEGIN; SELECT username_hold('Émile', 'e', '1 day', '$t', $ONE)");
	$migrator->query("BEGIN; $cases[0]{sql}" =~ s/%t/$t/grx);
	for ($hold_commits_first ? reverse @commits : @commits)
	{
		$_->query('COMMIT');
		$observer->query("SELECT username_maybe_taken('nobody', '$t', $ONE)");
	}
	$writer->wait_for_replay($reader);
	is( join(' ', map { $_->query("SELECT reason FROM username_check('émile', '$t', $ONE)") } $writer, $migrator, $observer, $reader),
		'held held held held',
		'a hold that a migration could not rewrite, and which commits ' . ($hold_commits_first ? 'first' : 'last'));
}

for my $ending (qw(COMMIT ROLLBACK))
{
	for my $call (
		[ 'a revocation', 'g', "namecheck_grant('Ädmin', 'g', '%t', $ONE, '-infinity')" ],
		[ 'a release', 'h', "username_release('Zoël', 'h', '%t', $ONE)" ])
	{
		my ($label, $kind, $sql) = @{$call};
		my $t = set_up();

		$migrator->query("BEGIN; ALTER TABLE $t ALTER tenant TYPE text");
		$writer->start("SELECT $sql" =~ s/%t/$t/grx);
		$observer->wait_until_blocked($writer);
		$migrator->query($ending);
		$writer->finish;
		is( $observer->query(
				"SELECT count(*) FROM namecheck_data.namecheck_hold WHERE namespace = '$t' AND kind = '$kind' AND pattern IS NULL"),
			0, "$label is not lost to a migration that ends in $ending");
	}
}

$_->quit for $writer, $migrator, $observer;

# Without preloading, we hear of no DDL from a session that has not used the library.

$is_preloaded = 0;
restart_node($primary, "shared_preload_libraries = ''");
$writer = session($primary);
migrates($_) for @cases;

my $lost = set_up();

$primary->safe_psql('postgres', "ALTER TABLE $lost RENAME name TO handle");
is( join(' ',
		map { $writer->outcome("$_ RETURNING 'ok'") } "INSERT INTO $lost (handle) VALUES ('Ädmin')",
		"UPDATE $lost SET handle = 'Ädmin' WHERE id = 1",
		"UPDATE $lost SET site = 2, handle = handle WHERE id = 1",
		"DELETE FROM $lost WHERE id = 2"),
	'55000 55000 ok ok',
	'a column that cannot be found takes no new name, but its rows can be changed');

$_->quit for $writer, $reader;
$_->stop for $standby, $primary;
done_testing();
