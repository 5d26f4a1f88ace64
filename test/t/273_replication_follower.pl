# A follower of a managed database, which has no extension and gives no superuser.
# It is set up by the SQL of docs/hosted.md, whose comments say where each part runs.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);
use Namecheck::Docs qw(statements run_statement);
use Namecheck::Holds qw(reasons);
use Namecheck::Mirror;

my $managed = PostgreSQL::Test::Cluster->new('managed');
$managed->init(allows_streaming => 'logical');
$managed->append_conf('postgresql.conf', 'logical_decoding_work_mem = 64kB');
$managed->start;
$managed->safe_psql('postgres', 'CREATE ROLE app LOGIN REPLICATION; CREATE DATABASE app OWNER app');

my $follower = start_node('follower', conf => 'wal_retrieve_retry_interval = 50ms');
$follower->safe_psql('postgres', 'DROP EXTENSION namecheck');

my $app = session($managed, 'app', qw(-U app));
my ($checker, $other) = map { session($follower) } 1 .. 2;
is($app->query(q{SHOW is_superuser}), 'off', 'the managed database gives no superuser');

my $connection = $managed->connstr('app') . ' user=app';
my $beat = 0;

# A second table shows when the follower has applied all that came before.
$_->query('CREATE TABLE heartbeat (n int)') for $app, $checker;

sub publish
{
	my ($sql) = @_;

	$beat++;
	$app->query("$sql; INSERT INTO heartbeat VALUES ($beat)");
	$checker->wait_until("max(n) = $beat FROM heartbeat");
	return;
}

sub wait_for_copy
{
	return $checker->wait_until(q{bool_and(srsubstate = 'r') FROM pg_subscription_rel});
}

sub kept
{
	my ($ns) = @_;

	return $checker->query(
		"SELECT string_agg(concat_ws(':', name, kind, row_key ->> 'id'), ' ' ORDER BY name, kind)
		 FROM namecheck_kept_names WHERE namespace = '" . ($ns // 'default') . q{'});
}

my ($session, $is_subscribed);
for my $statement (statements('docs/hosted.md'))
{
	$session = $app if $statement->{sql} =~ /--[ ]On[ ]the[ ]managed/x;
	$session = $checker if $statement->{sql} =~ /--[ ]On[ ]the[ ]follower/x;
	if ($statement->{sql} =~ s/CONNECTION[ ]'[^']*'/CONNECTION \$\$$connection\$\$/x)
	{
		$app->query('ALTER PUBLICATION names ADD TABLE heartbeat');
		run_statement($checker, $statement);
		wait_for_copy();
		$is_subscribed = 1;
		next;
	}
	publish('SELECT') if $is_subscribed;
	run_statement($session, $statement);
}

my $set_up = -s $follower->logfile;

# A worker that restarts may find its origin or its slot still in use, and then tries again.
sub complaints
{
	return join "\n", grep { /WARNING|ERROR/x && !/active[ ]for[ ]PID/x } split /\n/x,
	  slurp_file($follower->logfile, $set_up);
}

is(reasons($checker, qw(bob b0b robert unused)), 'held too_similar taken available', 'a rename cools down');
is($checker->query(q{SELECT available FROM username_check('bob', current_name => 'robert')}), 't', 'for its row');

$checker->query(<<~'SQL');
	SELECT username_hold('carol', 'c'), username_hold('dave', 'd'), username_hold('mallory', 'm'),
	       namecheck_grant('admin', 'g'), namecheck_grant('sys*', 'g');
	SQL
my $others = 'mallory:hold sys*:grant';
for (
	[
		'a sign-up uses up its hold, in any spelling', q{INSERT INTO users VALUES (3, 'Carol')},
		"admin:grant bob:cooldown:2 dave:hold $others"
	],
	[
		'a look-alike and a wildcard use up none', q{INSERT INTO users VALUES (4, 'rnallory'), (5, 'system')},
		"admin:grant bob:cooldown:2 dave:hold $others"
	],
	[ 'a grant is used up', q{INSERT INTO users VALUES (6, 'admin')}, "bob:cooldown:2 dave:hold $others" ],
	[
		'a rename uses up its hold', q{UPDATE users SET username = 'dave' WHERE id = 3},
		"Carol:cooldown:3 bob:cooldown:2 $others"
	],
	[
		'other columns and the case change nothing', q{UPDATE users SET email = 'x', username = upper(username) WHERE id = 3},
		"Carol:cooldown:3 bob:cooldown:2 $others"
	],
	[ 'cool-downs follow a primary key', 'UPDATE users SET id = 7 WHERE id = 2', "Carol:cooldown:3 bob:cooldown:7 $others" ],
	[
		'a row takes its name back', q{UPDATE users SET username = 'bob' WHERE id = 7},
		"Carol:cooldown:3 mallory:hold robert:cooldown:7 sys*:grant"
	],
	[
		'the publisher may give away a name that is cooling down', q{INSERT INTO users VALUES (8, 'carol'), (9, 'robert')},
		$others
	],
	[
		'a swap keeps only its temporary name', q{BEGIN; UPDATE users SET username = 'temp' WHERE id = 8;
		  UPDATE users SET username = 'carol' WHERE id = 9; UPDATE users SET username = 'robert' WHERE id = 8; COMMIT},
		"$others temp:cooldown:8"
	],
	[ 'a delete cools down', 'DELETE FROM users WHERE id = 9', "carol:cooldown:9 $others temp:cooldown:8" ])
{
	my ($label, $sql, $expected) = @{$_};

	publish($sql);
	is(join(' ', sort split /[ ]/x, kept()), $expected, $label);
}

publish(<<~'SQL');
	INSERT INTO users VALUES (10, ''), (11, 'not allowed!');
	INSERT INTO users SELECT 12, left(string_agg(translate(md5(n::text), '0123', 'mmww'), ''), 2680) FROM generate_series(1, 90) n;
	UPDATE users SET username = reverse(username) || '.' WHERE id >= 10
	SQL
is($checker->query('SELECT count(*) FROM namecheck_kept_names WHERE (row_key -> $$id$$)::int >= 10'),
	3, 'names that break the rules are applied, and cool down');

$checker->query('SELECT namecheck_rebuild(), namecheck_rebuild($$namecheck_hold$$)');
$checker->wait_until(q{bool_and(state = 'ready' AND progress IS NULL) FROM namecheck_status});
my $mirror = Namecheck::Mirror->new($other);
like($mirror->describe, qr/^ready/x, 'a mirror can follow the follower');
publish(q{UPDATE users SET username = 'marie' WHERE id = 1});
like($mirror->poll, qr/^current:(?:[ ][1-9]){3}/x, 'and hears of the new name, its look-alike key and the cool-down');
is($checker->query(q{SELECT usernames_maybe_taken('{maria, marie, unused}')}), '{t,t,f}', 'as do the filters');

# Open transactions on the follower do not hold up the subscription.
$other->query(q{BEGIN; SELECT username_hold('erin', 'e'), namecheck_release('maria'), username_release('mallory', 'm')});
publish(q{INSERT INTO users VALUES (13, 'erin'), (14, 'mallory'); UPDATE users SET username = 'mary' WHERE id = 1});
$other->query('ROLLBACK');
is(reasons($checker, qw(erin mallory maria marie mary)), 'taken held held held taken', 'nothing waits for an open hold or release');

# A publication that is added later is copied; this one has scopes, partitions, soft deletes and a user's key.
my $members = <<~'SQL';
	CREATE TABLE members (id int, tenant int, name text, gone boolean DEFAULT false, PRIMARY KEY (id, tenant))
	  PARTITION BY LIST (tenant);
	CREATE TABLE members_1 PARTITION OF members FOR VALUES IN (1);
	CREATE TABLE members_2 PARTITION OF members FOR VALUES IN (2);
	SQL

# Wait until the follower is past the new publication.  PostgreSQL 18 warns if it decodes older WAL for one.
publish($members . q{INSERT INTO members VALUES (1, 1, 'ann'), (2, 2, 'ben'), (3, 1, 'cat'); CREATE PUBLICATION members FOR TABLE members});
$checker->query($members . <<~'SQL');
	CREATE TABLE teams (name text);
	CREATE FUNCTION picky(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
	  AS $$BEGIN IF name = 'cat' THEN RAISE 'no cats'; END IF; RETURN name; END$$;
	CREATE UNIQUE INDEX ON teams (picky(name));
	CREATE UNIQUE INDEX ON members (tenant, name) WHERE NOT gone;
	SELECT namecheck_watch('members', 'name', 'members'), namecheck_watch('teams', 'name', 'members');
	SELECT namecheck_set_option('cooldown', '1 day', 'members');
	SELECT username_hold(name, name, namespace => 'members', scope => '{"tenant": 1}') FROM unnest('{ann, ben}'::text[]) name;
	ALTER SUBSCRIPTION names ADD PUBLICATION members;
	SQL
wait_for_copy();
unlike(kept('members'), qr/ann/x, 'the initial copy uses up a hold');
publish(q{UPDATE members SET gone = true WHERE id = 1; UPDATE members SET name = 'kit' WHERE id = 3});
is( $checker->query(
		q{SELECT string_agg(concat_ws(':', name, kind, scope ->> 'tenant'), ' ' ORDER BY name)
		  FROM namecheck_kept_names WHERE namespace = 'members'}),
	'ann:cooldown:1 ben:hold:1 cat:cooldown:1',
	"in its scope only; a soft delete cools down, as does a name that another table's key refuses");
publish('UPDATE members SET tenant = 2 WHERE id = 3; UPDATE members SET gone = false WHERE id = 1');
is(kept('members'), 'ben:hold cat:cooldown:3 kit:cooldown:3', 'a move to another partition, and an undelete');

# From 16 on, a large transaction can be applied by a worker of its own.  That is the default from 18.
my $streaming = $follower->pg_version >= 16 ? 'parallel' : 'on';
my $worker = $checker->query('SELECT pid FROM pg_stat_subscription WHERE relid IS NULL');
$checker->query("ALTER SUBSCRIPTION names SET (streaming = $streaming)");
$checker->wait_until("bool_or(pid <> $worker) FROM pg_stat_subscription") if $follower->pg_version < 18;
publish(<<~'SQL');
	INSERT INTO users SELECT n, 'bulk' || n FROM generate_series(1001, 2000) n;
	BEGIN; UPDATE users SET username = 'first' || id WHERE id > 1000;
	SAVEPOINT a; UPDATE users SET username = 'second' || id WHERE id > 1000; ROLLBACK TO a; COMMIT
	SQL
is($checker->query(q{SELECT count(*), bool_and(name ^@ 'bulk') FROM namecheck_kept_names WHERE (row_key -> 'id')::int > 1000}),
	'1000|t', 'a streamed transaction, with a part rolled back');
is(complaints(), '', 'the workers had no complaint');

# If each of these rows waited for its second, the test would time out.
$other->query('BEGIN; LOCK namecheck_data.namecheck_hold');
publish(q{UPDATE users SET username = 'locked' || id WHERE id BETWEEN 1001 AND 1300});
$other->query('COMMIT');
my @warnings = slurp_file($follower->logfile, $set_up) =~ /(WARNING:.*)/gx;
is(scalar @warnings, 1, 'a lock on the table of holds is logged once');
like($warnings[0], phrase('could not update holds for a replicated row of "users"', 'lock timeout'), 'with its cause');
is(reasons($checker, qw(locked1001 first1001)), 'taken available', 'and costs only the cool-downs');

$checker->query('CREATE INDEX unkept ON namecheck_data.namecheck_hold ((kind::text))');
publish(q{UPDATE users SET username = 'failed' WHERE id = 1500});
$checker->query('DROP INDEX namecheck_data.unkept');
publish(q{UPDATE users SET username = 'mended' WHERE id = 1500});
is(reasons($checker, qw(first1500 failed mended)), 'available held taken', 'as does an error, until it is mended');

# The page's cure for a lost slot.
my $before = kept();
$checker->query(
	"DROP SUBSCRIPTION names; SET session_replication_role = replica; TRUNCATE users; RESET session_replication_role;
	 CREATE SUBSCRIPTION names CONNECTION \$\$$connection\$\$ PUBLICATION names");
wait_for_copy();
is(kept(), $before =~ s/[ ]mallory:hold//rx, 'subscribing afresh keeps the kept names that no row has');
is(reasons($checker, qw(mended failed unused)), 'taken held available', 'and the answers');
is($checker->query(q{SELECT username_resolve('failed')}), 'mended', 'and the rows that old names lead to');

my $take_back = q{SELECT reason FROM username_check('failed', current_name => 'mended')};
my $refill = q{TRUNCATE users; INSERT INTO users VALUES (1500, 'mended')};

$other->query('BEGIN; LOCK namecheck_data.namecheck_hold');
publish($refill);
$other->query('COMMIT');
is($checker->query($take_back), 'available', 'a TRUNCATE does not wait for the table of holds either');
publish($refill);
is($checker->query($take_back), 'held', 'otherwise a row with a reused primary key inherits no cool-down');
unlike(complaints(), qr/ERROR/x, 'no row was refused');

$_->quit for $app, $checker, $other;
$follower->stop;
$managed->stop;
done_testing();
