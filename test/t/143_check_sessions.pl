#!/usr/bin/perl
#
# What one session's checks see of another's names, rules and reservations, and
# what a dump keeps of them.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node wait_until_ready session);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('sessions');
my ($asker, $writer) = map { session($node) } 1 .. 2;

$writer->query(<<~'SQL');
	CREATE TABLE users (username text UNIQUE);
	CREATE TABLE teams (slug text UNIQUE);
	INSERT INTO users VALUES ('x'), ('root');
	SELECT namecheck_watch('users', 'username'), namecheck_watch('teams', 'slug'), namecheck_rebuild();
	SQL

sub reasons
{
	my ($session, @names) = @_;

	return $session->query(<<~"SQL");
		SELECT string_agg(reason, ' ') FROM unnest(string_to_array('@names', ' ')) name, username_check(name)
		SQL
}

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE', 'SERIALIZABLE, READ ONLY')
{
	my @names = qw(newcomer leaver admin staffer ab);

	$writer->query(q{INSERT INTO users VALUES ('leaver')});
	$asker->query("BEGIN ISOLATION LEVEL $level; SELECT count(*) FROM users");
	$writer->query(<<~'SQL');
		BEGIN;
		INSERT INTO users VALUES ('newcomer');
		DELETE FROM users WHERE username = 'leaver';
		SELECT namecheck_reserve('{admin, staff*}'), namecheck_set_rules();
		SQL
	is( reasons($asker, @names),
		'available taken available available available',
		"$level: a check neither sees nor waits for what is uncommitted");

	$writer->query('COMMIT');
	is( reasons($asker, @names),
		'taken available reserved reserved too_short',
		"$level: it sees a commit at once");
	is($asker->query(q{SELECT usernames_maybe_taken('{newcomer, admin, staffer, free}')}),
		'{t,t,t,f}', "$level: so does the quick check");
	if ($level !~ /ONLY/x)
	{
		$asker->query('SAVEPOINT s');
		like($asker->error(q{INSERT INTO users VALUES ('admin')}),
			qr/23514/x, "$level: so does a write");
		$asker->query('ROLLBACK TO s');
	}

	$writer->query(<<~'SQL');
		DELETE FROM users WHERE username = 'newcomer';
		SELECT namecheck_unreserve('{admin, staff*}'), namecheck_drop_rules();
		SQL
	is(reasons($asker, @names), join(' ', ('available') x @names), "$level: and their removal");
	$asker->query('COMMIT');
}

# Both see the tick.  One index picks a winner; without "exclusive", two cannot.
$writer->query(q{SELECT namecheck_set_option('exclusive', 'off')});
$_->query('BEGIN') for $asker, $writer;
$writer->query(q{INSERT INTO users VALUES ('bob'), ('eve')});
is(reasons($asker, qw(bob eve)), 'available available', 'a rival is told that the names are free');
$asker->query(q{INSERT INTO teams VALUES ('eve'); COMMIT});
$asker->start(q{INSERT INTO users VALUES ('bob')});
$writer->wait_until_blocked($asker);
$writer->query('COMMIT');
like($asker->finish_error, qr/23505/x, 'it loses in the same table');
is($asker->query(q{SELECT slug FROM teams JOIN users ON slug = username}), 'eve', 'and wins in another');

$writer->query(<<~'SQL');
	SELECT namecheck_set_rules(min_length => 4, separators => '''.'),
	       namecheck_reserve('{root, staff*}'),
	       namecheck_reserve('{cooling}', expires_at => now() + interval '1 day');
	SQL
my $settings = 'SELECT namecheck_rules(); SELECT * FROM namecheck_data.namecheck_reservation ORDER BY name';
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$node->safe_psql('postgres', 'CREATE DATABASE restored');
command_ok([ 'pg_dump', '-Fc', '-f', $dump, '-d', $node->connstr('postgres') ], 'dump');
command_ok([ 'pg_restore', '--exit-on-error', '-d', $node->connstr('restored'), $dump ],
	'restore, with names that break the rules and reservations');
wait_until_ready($node, 'restored');

my $restored = session($node, 'restored');
is($restored->query($settings), $writer->query($settings), 'the rules and reservations are the same');
is( reasons($restored, qw(root staffer cooling abc a_bc free)),
	'reserved reserved reserved too_short bad_character available',
	'and are checked');
like($restored->error(q{INSERT INTO users VALUES ('cooling')}), qr/23514/x, 'and enforced');

$_->quit for $asker, $writer, $restored;
$node->stop;
done_testing();
