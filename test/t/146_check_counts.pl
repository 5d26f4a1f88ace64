# The view namecheck_checks: what it counts, who sees it, and its bounded memory.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node restart_node session);
use Namecheck::Tables qw(users create_watched);

my $ROOM = 6;
my $node = start_quiet_node('counts', "namecheck.max_sources = $ROOM");
my $dba = session($node);

sub counts
{
	my ($session, $ns) = @_;

	$ns //= 'default';
	return $session->query(<<~"SQL");
		SELECT string_agg(concat_ws('/', reason, decided_by, checks), ' ' ORDER BY reason COLLATE "C", decided_by)
		FROM namecheck_checks WHERE namespace = '$ns' AND checks > 0
		SQL
}

sub total
{
	my ($ns) = @_;

	return $dba->query("SELECT sum(checks) FROM namecheck_checks WHERE namespace = '$ns'");
}

sub visible_to
{
	my ($role) = @_;

	return $dba->query("SET ROLE $role; SELECT count(*) FROM namecheck_checks WHERE namespace = 'shared'; RESET ROLE");
}

$dba->query(users() . q{SELECT namecheck_watch('users', 'name')});
is($dba->query('SELECT count(*), count(DISTINCT (reason, decided_by)), sum(checks) FROM namecheck_checks'),
	'15|15|0', 'a new namespace has a zero for each outcome');
$dba->query(q{SELECT username_available('free1'), username_available(NULL)});
is(counts($dba), 'available/index/1', 'checks are counted before there is a filter');

$dba->query(<<~'SQL');
	SELECT namecheck_rebuild();
	SELECT username_available('free1'), username_check('free2'), username_explain('user1');
	SELECT username_hold('user1', 'ann'), username_hold('kept1', 'ann'), username_hold('kept1', 'bob');
	SQL
my $so_far = 'available/filter/3 available/index/1 held/held/1 taken/index/2';
is(counts($dba), $so_far, 'each exact check and hold counts once');

$dba->query(<<~'SQL');
	SELECT namecheck_reserve('{admin}');
	SELECT count(*) FROM username_suggest('user1', 20);
	SELECT count(*) FROM namecheck_audit();
	SELECT username_maybe_taken('user1'), usernames_maybe_taken('{user1, free1}'), namecheck_verify();
	SELECT namecheck_grant('admin', 'ann'), username_release('nothing', 'ann');
	INSERT INTO users VALUES (0, 'newcomer');
	UPDATE users SET name = 'renamed' WHERE id = 0;
	SQL
is($dba->outcome(q{INSERT INTO users VALUES (0, 'admin')}), '23514', 'a write is refused');
is($dba->outcome(q{SELECT username_check('x', scope => '{"odd": 1}')}), '22023', 'a check fails');
is(counts($dba), $so_far, 'those add nothing, nor do suggestions, audits, writes and the maybes');

# Every outcome there is, against what the checks themselves said.
$dba->query(create_watched('every', 3) . <<~'SQL');
	CREATE TABLE said AS SELECT * FROM username_check('free', 'every');
	INSERT INTO said SELECT * FROM username_check(
		(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i), 'every');
	CREATE INDEX ON every (username_skeleton(username, '._-'));
	SELECT namecheck_set_rules('every'), namecheck_reserve('{admin}', 'every'), namecheck_block('{darn}', 'every'),
		namecheck_set_option('pattern', '[a-z].*', 'every'), namecheck_set_option('lookalikes', 'on', 'every');
	SELECT namecheck_set_option('languages', 'ru', 'every');
	INSERT INTO said SELECT * FROM username_check(U&'m\0430rten', 'every');
	INSERT INTO said SELECT * FROM username_hold('kept1', 'ann', namespace => 'every');
	SELECT namecheck_rebuild('every');
	INSERT INTO said SELECT c.* FROM unnest(ARRAY['free', 'old1', 'oldl', 'kept1', 'keptl', 'admin', 'darn', 'a',
		repeat('a', 31), 'a!b', 'a..b', '1abc']) name, username_check(name, 'every') c;
	SQL
my $seen = 'SELECT reason, decided_by, %s FROM %s ORDER BY 1, 2';
is( $dba->query(sprintf $seen, 'checks', q{namecheck_checks WHERE namespace = 'every'}),
	$dba->query(sprintf $seen, 'count(*)', 'said GROUP BY 1, 2'),
	'the rows are exactly the outcomes that checks can have');

# A hold that passes its check, and then loses the race.
my $app = session($node);
$dba->query(q{BEGIN; INSERT INTO users VALUES (0, 'raced')});
$app->start(q{SELECT reason FROM username_hold('raced', 'bob')});
$dba->wait_until_blocked($app);
$dba->query('COMMIT');
is($app->finish, 'taken', 'a hold loses a race');
is(counts($app), $so_far =~ s{taken/index/2}{taken/index/3}rx, 'and counts as what it answered');
$app->quit;

# Other sessions hand in their counts.
for my $ending ('COMMIT', 'ROLLBACK')
{
	my $before = total('default');

	$app = session($node);
	$app->query("BEGIN; SELECT username_available('user1'); $ending");
	is(total('default') - $before, 1, "at a $ending");
	$app->query(q{BEGIN; SELECT username_available('user1'); SELECT namecheck_reserve('{root}');
		SELECT username_available('user1')});
	$app->quit;
	$dba->wait_until("sum(checks) = $before + 3 FROM namecheck_checks WHERE namespace = 'default'");
}

$node->safe_psql('postgres', 'CREATE DATABASE other');
my $other = session($node, 'other');
$other->query('CREATE EXTENSION namecheck;' . users() . q{SELECT namecheck_watch('users', 'name')});
is(counts($other), '', "another database's namespace of the same name has its own counts");
$other->quit;

$dba->query(<<~'SQL');
	CREATE ROLE ann; CREATE ROLE bob; CREATE ROLE app; CREATE ROLE monitor IN ROLE pg_monitor;
	CREATE TABLE anns (name text UNIQUE); ALTER TABLE anns OWNER TO ann;
	CREATE TABLE bobs (name text UNIQUE); ALTER TABLE bobs OWNER TO bob;
	GRANT ALL ON anns, bobs TO app; GRANT TRIGGER ON bobs TO ann;
	SELECT namecheck_set_option('owners', 'ann, bob', 'shared');
	SELECT namecheck_watch('anns', 'name', 'shared'), namecheck_watch('bobs', 'name', 'shared');
	SQL
is(visible_to($_), 15, "$_ sees the counts") for qw(ann bob monitor);
is(visible_to('app'), 0, 'a role that may only check and write does not');
$dba->query(q{SELECT namecheck_set_option('owners', 'ann', 'shared'); SET ROLE ann;
	SELECT namecheck_unwatch('bobs', 'name', 'shared'); RESET ROLE});
is(visible_to('bob') . ' ' . visible_to('ann'), '0 15', 'nor does an owner who is kept out of the namespace');

$dba->query('BEGIN; LOCK anns, bobs');
is($node->safe_psql('postgres', q{SET ROLE ann; SELECT count(*) FROM namecheck_checks}), 15, 'a migration is no obstacle');
$dba->query('ROLLBACK');

# Room for six namespaces, of which two are in use.
my $before = total('default');
$dba->outcome("SELECT username_maybe_taken('x', 'unknown$_'); SELECT username_check('x', 'unknown$_')") for 0 .. $ROOM;
is(total('default'), $before, 'unknown namespaces take no room');

for my $tenant (1 .. $ROOM - 1)
{
	$dba->query(create_watched("t$tenant", 1) . "SELECT username_available('old1', 't$tenant')");
	is(total("t$tenant"), 1, "namespace $tenant is counted");
}
is(total('every') . ' ' . total('default'), "0 $before", 'when it is used up, the longest unchecked makes way');
is(counts($dba, 't' . ($ROOM - 1)), 'taken/index/1', 'and leaves nothing to its successor');

$dba->query('DROP TABLE t1');
is(total('t1'), '', 'a namespace that has gone has no rows');

$dba->query('CREATE ROLE greedy LOGIN; GRANT CREATE ON SCHEMA public TO greedy');
$dba->query(q{SELECT username_available('user1')});
$before = total('default');
$node->safe_psql('postgres', create_watched("g$_", 1) . "SELECT username_available('old1', 'g$_'); TABLE namecheck_checks",
	extra_params => [ -U => 'greedy' ]) for 1 .. 2 * $ROOM;
is(total('default') . ' ' . total('g' . 2 * $ROOM), "$before 1", 'a role with many namespaces replaces its own counts');
$dba->quit;

restart_node($node, q{shared_preload_libraries = ''});
is($node->safe_psql('postgres', q{SELECT username_available('user1'); SELECT count(*) FROM namecheck_checks}),
	"f\n0", 'without preloading, checks work and the view is empty');

done_testing();
