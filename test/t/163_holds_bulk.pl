# Many names at once take no lock each, one holder's work is linear, and expired
# holds are swept away.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session phrase);
use Namecheck::Holds qw(kept_names are_kept reasons);

my $ROWS = 10_000;

my $node = start_quiet_node('bulk', "max_locks_per_transaction = 10\nmax_connections = 10");
my $file = PostgreSQL::Test::Utils::tempdir . '/names';
my $dba = session($node);
my $copy = "COPY users FROM '$file'";
my $locks = 'SELECT count(*) < 50 FROM pg_locks WHERE pid = pg_backend_pid()';

like($dba->error("SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, $ROWS) AS i"),
	phrase('out of shared memory'), 'a lock for each name would not fit');

append_to_file($file, join '', map { sprintf "%d\tbulk%d\n", 100 + $_, $_ } 1 .. $ROWS);
$dba->query(kept_names() . "SELECT namecheck_rebuild(capacity => 10 * $ROWS), username_hold('bulk$ROWS', 'b')");
is($dba->outcome($copy), '23514', 'a COPY is refused for its last name');
is($dba->query("BEGIN; SET LOCAL namecheck.holder = 'b'; $copy; $locks; COMMIT"), 't', 'its holder loads it with few locks');
is($dba->query("BEGIN; DELETE FROM users WHERE id > 100 + $ROWS / 2; $locks; COMMIT"), 't', 'cool-downs take none either');
is(reasons($dba, 'bulk1', "bulk$ROWS", 'bulkl'), 'taken held too_similar', 'and each name counts');
are_kept($dba, 'among many');

# Sweeping is by chance: one hold in eight clears a page.
$dba->query(
	q{DELETE FROM namecheck_data.namecheck_hold WHERE xmin = (SELECT xmin FROM namecheck_data.namecheck_hold GROUP BY 1 HAVING count(*) > 1000);
	  VACUUM FULL namecheck_data.namecheck_hold;
	  SELECT count(username_hold('brief' || i, 'h' || i, '100 ms')) FROM generate_series(1, 100) AS i});
$dba->wait_until(q{username_available('brief100')});

my $expired = 'SELECT count(*) FROM namecheck_data.namecheck_hold WHERE expires_at < clock_timestamp()';

cmp_ok($dba->query($expired), '>', 0, 'expired holds linger');
$dba->wait_until("($expired) = 0 AND bool_and((username_hold('steady', 's')).available) FROM generate_series(1, 20)");
is(reasons($dba, qw(brief1 steady)), 'available held', 'until new ones have swept them away');
$dba->query('SELECT namecheck_rebuild()');
are_kept($dba, 'by the sweep');

# The index entries that a statement reads, when it is run for each i up to a count.
sub entries_read
{
	my ($count, $statement, $end) = @_;
	my $read = q{SELECT sum(pg_stat_get_tuples_returned(indexrelid)) FROM pg_index
				 WHERE indrelid = 'namecheck_data.namecheck_hold'::regclass};
	my $before = $dba->query("SELECT pg_stat_force_next_flush() \\gset\n$read");

	$dba->query("DO \$\$ BEGIN FOR i IN 1..$count LOOP $statement; $end END LOOP; END \$\$");
	return $dba->query("SELECT pg_stat_force_next_flush() \\gset\n$read") - $before;
}

my $reader = session($node);
my $round = 0;

$dba->query(q{SET synchronous_commit = off; CREATE SEQUENCE n});
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
for (
	[ grants => q{PERFORM namecheck_grant('g' || nextval('n'), 'HOLDER')} ],
	[ wildcards => q{PERFORM namecheck_grant('w' || nextval('n') || '*', 'wild HOLDER')} ],
	[ 'holders of one name' => q{PERFORM namecheck_grant('shared HOLDER', 'HOLDER ' || i)} ],
	[ 'holders of one wildcard' => q{PERFORM namecheck_grant('shared HOLDER*', 'HOLDER ' || i)} ],
	[ 'granted writes' => q{PERFORM namecheck_grant('g' || nextval('n'), 'HOLDER'), set_config('namecheck.holder', 'HOLDER', true);
							INSERT INTO orgs VALUES ('g' || lastval())} ],
	[ holds => q{ASSERT (username_hold('h' || nextval('n'), 'HOLDER')).available} ],
	[ renewals => q{ASSERT (username_hold('same HOLDER', 'HOLDER')).available} ],
	[ releases => q{PERFORM username_hold('r' || nextval('n'), 'HOLDER'); ASSERT username_release('r' || lastval(), 'HOLDER')} ],
	[ renames => q{UPDATE users SET name = 'n' || nextval('n') WHERE id = 3} ])
{
	my ($label, $statement) = @{$_};

	for my $end ('', 'COMMIT;')
	{
		my ($few, $many) = map { $round++; entries_read($_, $statement =~ s/HOLDER/holder$round/gr, $end) } 40, 200;

		cmp_ok($many, '<=', 7 * $few + 200, "five times the $label, " . ($end ? 'under an old snapshot' : 'in one transaction'));
	}
}
$reader->quit;

# The search for a holder's hold stops at replaced ones, and not at those that were rolled back.
$dba->query(
	q{SELECT username_hold('first', 'typist'); BEGIN;
	  SELECT username_hold('draft' || i, 'typist') FROM generate_series(1, 50) AS i; ROLLBACK;
	  SELECT username_hold('final', 'typist')});
is(reasons($dba, qw(first final)), 'available held', 'a hold is replaced after many that were rolled back');

$dba->quit;
$node->stop;
done_testing();
