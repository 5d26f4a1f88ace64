#!/usr/bin/perl
#
# A name is available exactly when writing it succeeds: for many schemas and
# awkward names, in each state of the filter.  The SQL is in sql/include.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node restart_node session);
use Test::More;

my $SEED = $ENV{SEED} // 0.25;
my $TRIALS = $ENV{TRIALS} // 15;

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node(
	'property',
	init => [ extra => [ '--encoding=UTF8', '--locale=C.UTF-8' ] ],
	conf => "namecheck.auto_rebuild = off\nsearch_path = 'app, public'\nlog_statement = none");

my $db = session($node);
$db->query("\\i sql/include/$_.sql\n\\set ECHO none") for qw(setup schemas property);

SKIP:
{
	skip 'this server has no ICU', 1
	  if !$db->query(q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'});
	$db->query(<<~'SQL');
		CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE COLLATION accent_blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
		CREATE COLLATION turkish (provider = icu, locale = 'tr');

		CREATE TABLE blind_column (name text COLLATE case_blind UNIQUE);
		CREATE TABLE blind_index (name varchar(20) UNIQUE);
		CREATE UNIQUE INDEX ON blind_index (name COLLATE accent_blind);
		CREATE TABLE turkish (name text COLLATE turkish);
		CREATE UNIQUE INDEX ON turkish (lower(name));
		CREATE TABLE by_blind_hash (name text COLLATE case_blind UNIQUE) PARTITION BY HASH (name);
		CREATE TABLE by_blind_hash_0 PARTITION OF by_blind_hash FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE by_blind_hash_1 PARTITION OF by_blind_hash FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CALL watch('blind_column');
		CALL watch('blind_index');
		CALL watch('turkish');
		CALL watch('by_blind_hash');
		SQL
	is($db->query(q{SELECT count(*) FROM sources WHERE ns ~ 'blind|turkish'}), 4, 'ICU schemas');
}

sub for_each_namespace
{
	my ($call) = @_;

	return $db->query("SELECT count($call) FROM (SELECT DISTINCT ns FROM sources) s");
}

# The rules and reservations come after the rows, so some rows break them.
sub try_names
{
	my ($label, $state, $layers) = @_;

	$db->query("SELECT setseed($SEED); BEGIN");
	$SEED /= 2;
	$db->query("CREATE TABLE results AS SELECT * FROM trials($TRIALS)");
	for_each_namespace(q{namecheck_reserve('{admin, Root, iris, staff*, *müller}', ns)});
	$db->query("INSERT INTO results SELECT * FROM trials($TRIALS)");
	for_each_namespace(q{namecheck_set_rules(ns, 3, 12, 'a-z0-9üß')});
	$db->query("INSERT INTO results SELECT * FROM trials($TRIALS)");

	is($db->query(<<~'SQL'), '', "$label: checks agree with writes");
		SELECT ns, left(name, 30), length(name), left(held, 30), scope, maybe, reason, outcome
		FROM results r WHERE is_right(r::text::trial) IS NOT TRUE LIMIT 20
		SQL
	is($db->query('SELECT count(DISTINCT reason) FROM results'), 7, "$label: every reason came up");
	is($db->query(<<~'SQL'), $layers, "$label: the layers that decided");
		SELECT string_agg(DISTINCT decided_by, ' ' ORDER BY decided_by) FROM results
		SQL
	is($db->status('DISTINCT state'), $state, "$label: the state");
	is( $db->query('SELECT count(DISTINCT ns) FROM results WHERE NOT maybe'),
		$state eq 'ready' ? $db->query('SELECT count(DISTINCT ns) FROM sources') : 0,
		"$label: the namespaces whose filter calls a name free");
	$db->query('ROLLBACK');
	return;
}

$db->query("SELECT setseed($SEED); CALL fill(20)");
try_names('not built', 'building', 'index reserved rules');

# Half of the names come from the scan, and half from the trigger.
for_each_namespace('namecheck_rebuild(ns)');
$db->query('CALL fill(20)');
try_names('ready', 'ready', 'filter index reserved rules');

# This still fires, and so enforces, but not in every session.
$db->query(<<~'SQL');
	SELECT format('ALTER TABLE %s ENABLE TRIGGER USER', tab) FROM sources \gexec
	SQL
try_names('trigger altered', 'unavailable', 'index reserved rules');

$db->quit;
restart_node($node, q{shared_preload_libraries = ''});
$db = session($node);
try_names('no preload', 'unavailable', 'index reserved rules');

$db->quit;
$node->stop;
done_testing();
