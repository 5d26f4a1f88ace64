# What moderators may see and do, what others may not, and whom
# username_resolve() tells a row's present name.

use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('moderators');

$node->safe_psql(
	'postgres', q{CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE web LOGIN; CREATE ROLE "Help Desk";
	CREATE ROLE sam LOGIN IN ROLE "Help Desk"; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data;
	GRANT CREATE ON SCHEMA public TO alice, bob});

my $dba = session($node);
my ($alice, $bob, $web, $sam, $backup) = map { session($node, 'postgres', -U => $_) } qw(alice bob web sam backup);
my $KEPT = q{SELECT name, scope, kind, table_name, row_key, expires_at IS NULL FROM namecheck_kept_names ORDER BY name COLLATE "C"};

$alice->query(<<~'SQL');
	CREATE TABLE users (id int PRIMARY KEY, team int, name text, gone boolean DEFAULT false);
	CREATE UNIQUE INDEX ON users (team, lower(name)) WHERE NOT gone;
	CREATE INDEX ON users (team, username_lookalike_key(name)) WHERE NOT gone;
	GRANT INSERT ON users TO web, sam;
	INSERT INTO users VALUES (1, 1, 'Otter'), (2, 1, 'maria'), (3, 2, 'otter');
	SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day'),
		namecheck_set_option('lookalikes', 'on'), namecheck_set_option('moderators', '"Help Desk"');
	SELECT namecheck_reserve('{root*}'), namecheck_reserve('{launch}', expires_at => now() + '1 day'), namecheck_block('{toad}'),
		namecheck_reserve('{past}', expires_at => now() - interval '1 day'), namecheck_grant('acme*', 'g', scope => '{"team": 1}'),
		namecheck_grant('vip', 'g', scope => '{"team": 1}'), username_hold('dora', 'd', scope => '{"team": 1}');
	UPDATE users SET name = 'beaver' WHERE id = 1
	SQL
$bob->query(q{CREATE TABLE bobs (name text UNIQUE); SELECT namecheck_watch('bobs', 'name', 'bobs'), username_hold('his', 'h', '1 day', 'bobs')});

# The view

my $all_kept = <<~'ROWS' =~ s/\n\z//rx;
	Otter|{"team": 1}|cooldown|users|{"id": 1}|f
	acme*|{"team": 1}|grant|||t
	dora|{"team": 1}|hold|||f
	launch|{}|reservation|||f
	vip|{"team": 1}|grant|||t
	ROWS

is($_->query($KEPT), $all_kept, 'the owner and a moderator see each kept name once') for $alice, $sam;
is($_->query($KEPT), '', 'a writer sees none, nor does a role that may read all tables') for $web, $backup;
is($bob->query($KEPT), 'his|{}|hold|||f', "another namespace's owner sees its own");
is($sam->query(q{SELECT count(*) FROM namecheck_kept_names WHERE created_at BETWEEN pg_postmaster_start_time() AND now()}),
	5, 'each has its time');

# username_explain()

for (
	[ rooted => '{"entry": "root*"}' ],
	[ big_toad => '{"entry": "toad"}' ],
	[ rnaria => '{"similar_to": "maria"}' ],
	[ otter => '{"kind": "cooldown"}' ],
	[ dora => '{"kind": "hold"}' ],
	[ d0ra => '{"kind": "hold", "similar_to": "dora"}' ],
	[ vip => '{"kind": "grant"}' ],
	[ maria => '{}' ])
{
	my ($name, $cause) = @{$_};
	my $explain = qq{SELECT username_explain('$name', scope => '{"team": 1}')
					 - '{available, reason, message, decided_by, until}'::text[]};

	is($sam->query($explain), $cause, "a moderator learns what is in the way of $name");
	is($web->query($explain), '{}', 'a writer does not');
}

# Changes

my @moderating = (
	q{reserve('{x}')}, q{unreserve('{root*}')}, q{block('{x}')}, q{allow('{x}')}, q{unblock('{toad}')},
	q{grant('x', 'g', scope => '{"team": 1}')}, q{release('dora', scope => '{"team": 1}')});
my @owning = (
	'set_rules()', 'drop_rules()', q{set_option('moderators', 'web')}, q{set_option('owner', 'sam')},
	q{set_option('owners', 'sam')}, q{set_option('cooldown', NULL)}, q{unwatch('users', 'name')},
	q{reserve('{x}', 'bobs')}, q{release('his', 'bobs')});

for my $call (@moderating, @owning)
{
	my $may = grep { $_ eq $call } @moderating;

	is($sam->outcome("BEGIN; DO \$\$BEGIN PERFORM namecheck_$call; END\$\$; ROLLBACK"), $may ? '' : 42501,
		'a moderator ' . ($may ? 'may' : 'may not') . " call namecheck_$call");
	is($web->outcome("SELECT namecheck_$call"), 42501, 'a writer may not');
}
is($sam->outcome(q{INSERT INTO namecheck_option VALUES ('default', 'moderators', 'web')}), 42501, 'nor can it restore rows');
is( $sam->query(
		q{SELECT (SELECT count(*) > 0 FROM namecheck_data.reservations()), (SELECT count(*) FROM namecheck_data.words()),
				 (SELECT count(*) FROM namecheck_data.holds())}),
	't|1|0', 'a moderator reads the lists, but not the hashes of holders');

is($alice->outcome("SELECT namecheck_set_option('moderators', $_->[0])"), $_->[1], "moderators cannot be $_->[0]")
  for [ q{'no_one'}, 42704 ], [ q{'public'}, 42704 ], [ q{'sam,,web'}, 22023 ];

for (
	[ 'ALTER ROLE "Help Desk" RENAME TO desk; CREATE ROLE "Help Desk" ROLE web', 5 ],
	[ 'REVOKE desk FROM sam', 0 ],
	[ 'GRANT desk TO sam', 5 ],
	[ q{SELECT namecheck_set_option('moderators', NULL)}, 0 ],
	[ q{SELECT namecheck_set_option('moderators', 'desk')}, 5 ])
{
	my ($change, $rows) = @{$_};

	$dba->query($change);
	is(join(' ', map { $_->query('SELECT count(*) FROM namecheck_kept_names') } $sam, $web), "$rows 0", "after $change");
}

$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-Fc', '-f', $node->basedir . '/dump', $node->connstr('postgres') ], 'a dump');
$node->command_ok([ 'pg_restore', '-1', '-d', $node->connstr('restored'), $node->basedir . '/dump' ], 'restores');
is($node->safe_psql('restored', "SET ROLE sam; $KEPT"), $all_kept, 'with its moderators and kept names');

# username_resolve()

sub resolve
{
	my ($session, $name, $team) = @_;

	return $session->outcome(qq{SELECT coalesce(username_resolve('$name', scope => '{"team": $team}'), 'null')});
}

is(resolve($_, 'otter', 1), 42501, 'to resolve a name, it is not enough to write or to moderate') for $web, $sam;
$alice->query('REVOKE INSERT ON users FROM web; GRANT SELECT (name) ON users TO web');
is(resolve($web, 'otter', 1), 42501, 'nor to read the name without its scope');
$alice->query('GRANT SELECT (team) ON users TO web');
is(resolve($web, $_->[0], $_->[1]), $_->[2], "$_->[0] in team $_->[1] resolves to $_->[2]")
  for [ OTTER => 1, 'beaver' ], [ otter => 2, 'null' ], [ '0tter' => 1, 'null' ], [ beaver => 1, 'null' ], [ dora => 1, 'null' ];
is($web->outcome(q{SELECT username_resolve('otter')}), 22023, 'the scope must be given');
is($web->outcome(q{SELECT username_resolve('otter', 'typo')}), 42704, 'and the namespace must exist');

for (
	[ q{UPDATE users SET name = 'Castor' WHERE id = 1; UPDATE users SET name = 'biber' WHERE id = 1}, 'biber' ],
	[ q{UPDATE users SET name = 'Beaver' WHERE id = 1}, 'Beaver' ],
	[ q{UPDATE users SET id = 9 WHERE id = 1}, 'beaver' ],
	[ q{UPDATE users SET team = 2 WHERE id = 1}, 'null' ],
	[ q{UPDATE users SET gone = true WHERE id = 1}, 'null' ],
	[ q{UPDATE users SET name = 'otter' WHERE id = 1}, 'null' ],
	[ q{DELETE FROM users WHERE id = 1; SELECT namecheck_release('beaver', scope => '{"team": 1}');
		INSERT INTO users VALUES (1, 1, 'beaver')}, 'null' ],
	[ q{TRUNCATE users; INSERT INTO users VALUES (1, 1, 'stranger'); UPDATE users SET name = 'other'}, 'null' ],
	[ q{ALTER TABLE users RENAME name TO handle; ALTER TABLE users RENAME TO people}, 'beaver' ])
{
	my ($change, $present) = @{$_};

	$alice->query("BEGIN; $change");
	is(resolve($alice, 'otter', 1), $present, "$present after $change");
	$alice->query('ROLLBACK');
}

$alice->query(q{ALTER TABLE users ENABLE ROW LEVEL SECURITY; CREATE POLICY shown ON users FOR SELECT USING (id <> 1)});
is(resolve($web, 'otter', 1), 'null', 'a row that a policy hides is not named');
$alice->query(q{ALTER POLICY shown ON users USING (id = 1)});
is(resolve($web, 'otter', 1), 'beaver', 'one that it shows is');

# The key runs on the hidden name, but the caller cannot watch.
$alice->query(<<~'SQL');
	CREATE FUNCTION chatty(n text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE INFO 'saw %', n; RETURN n; END$$;
	CREATE TABLE hidden (id int PRIMARY KEY, name text); CREATE UNIQUE INDEX ON hidden (chatty(name));
	SELECT namecheck_watch('hidden', 'name', 'hidden'), namecheck_set_option('cooldown', '1 day', 'hidden');
	INSERT INTO hidden VALUES (1, 'former'); UPDATE hidden SET name = 'secret';
	GRANT SELECT ON hidden TO web; ALTER TABLE hidden ENABLE ROW LEVEL SECURITY
	SQL
is($web->query(q{SELECT username_resolve('former', 'hidden') IS NULL}), 't', 'a table with no policy hides every row');
unlike($web->messages, qr/secret/x, 'also from its key');
is($alice->query(q{SELECT username_resolve('former', 'hidden')}), 'secret', 'but not from its owner');

# A member of the owner has rights that the owner's policy must not get.
$alice->query(<<~'SQL');
	CREATE FUNCTION nosy() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE INFO 'runs as %', current_user; RETURN true; END$$;
	CREATE POLICY shown ON hidden USING (nosy() AND current_user = 'sam'); ALTER TABLE hidden FORCE ROW LEVEL SECURITY
	SQL
$dba->query('GRANT alice TO sam');
for my $call (q{username_resolve('former', 'hidden') = 'secret'},
	q{(username_check('former', 'hidden', current_name => 'secret')).available})
{
	is($sam->query("SELECT $call"), 't', "a member's own policies decide $call");
	is_deeply([ uniq $sam->messages =~ /runs[ ]as[ ](\w+)/gx ], ['alice'], 'but run as the owner');
}

is( $bob->query(
		q{CREATE TABLE padded (name char(9) UNIQUE); INSERT INTO padded VALUES ('former');
		  DO $$BEGIN PERFORM namecheck_watch('padded', 'name', 'padded'), namecheck_set_option('cooldown', '1 day', 'padded'); END$$;
		  UPDATE padded SET name = 'present'; SELECT quote_literal(username_resolve('former', 'padded'))}),
	q{'present'}, 'a resolved name has no padding');

$_->quit for $dba, $alice, $bob, $web, $sam, $backup;
$node->stop;
done_testing();
