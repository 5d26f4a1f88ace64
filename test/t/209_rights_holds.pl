# Who may hold and grant names, and what other roles can learn of that.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept reasons);

my $node = start_quiet_node('rights');
my @roles = qw(alice app inserter updater reader stranger);

$node->safe_psql('postgres', join('', map { "CREATE ROLE $_ LOGIN;" } @roles) . 'GRANT CREATE ON SCHEMA public TO alice');

my %as = map { $_ => session($node, 'postgres', -U => $_) } @roles;
my ($alice, $app, $stranger) = @as{qw(alice app stranger)};

$alice->query(
	kept_names() . q{SELECT namecheck_rebuild();
	GRANT SELECT, INSERT, UPDATE, DELETE ON users, orgs TO app;
	GRANT INSERT (name) ON users, orgs TO inserter;
	GRANT UPDATE (name) ON users, orgs TO updater;
	GRANT SELECT, DELETE, UPDATE (id) ON users TO reader; GRANT SELECT ON orgs TO reader});
are_kept($app, 'for the application');

# The outcome of a statement for each role, in the order of @roles.
sub outcomes
{
	my ($sql) = @_;

	return join ' ', map { $as{$_}->outcome($sql) } @roles;
}

is(outcomes(q{SELECT available FROM username_hold(current_user || '9', current_user)}),
	't t t t 42501 42501', 'holding needs INSERT or UPDATE on the column');
is(outcomes(q{SELECT username_release(current_user || '9', current_user)}), 't t t t 42501 42501', 'as does releasing');
is(outcomes(q{SELECT username_explain('held') ? 'until'}), 't t t t t 42501', 'explaining needs what a check does');
is(outcomes(q{SELECT 'ok' FROM namecheck_grant('admin', 'x')}), 'ok' . ' 42501' x 5, 'only the owner grants');
is(outcomes(q{SELECT 'ok' FROM namecheck_set_option('cooldown', '2 days')}), 'ok' . ' 42501' x 5, 'or sets an option');
is(outcomes(q{SELECT coalesce(username_explain('system') ->> 'entry', '-')}),
	'sys* - - - - 42501', 'or sees the entry that matched');

$as{reader}->query(q{DELETE FROM users WHERE name = 'twin1'});
is(reasons($app, 'twin1'), 'held', 'the right to delete is enough to start a cool-down');

$app->query(q{SELECT username_hold('private', 'secret-token')});
is($stranger->query('SELECT count(*) FROM namecheck_data.holds()'), 0, 'a stranger reads no hold');
is( $alice->query(
		q{SELECT count(*) FILTER (WHERE name = 'private') > 0, count(*) FILTER (WHERE concat(h, encode(holder, 'escape')) ~ 'secret')
		  FROM namecheck_data.holds() h}),
	't|0', 'the owner reads the name, but only a hash of the holder');
my $hash = $alice->query(q{SELECT encode(holder, 'hex') FROM namecheck_data.holds() WHERE name = 'private' LIMIT 1});
$app->query("SET namecheck.holder = '$hash'");
is(reasons($app, 'private'), 'held', 'a hash does not pass for its holder');
$app->query('RESET namecheck.holder');
is($app->outcome($_), '42501', "the application cannot $_")
  for 'DELETE FROM namecheck_data.namecheck_hold', 'UPDATE namecheck_data.namecheck_hold SET expires_at = NULL',
  'INSERT INTO namecheck_hold SELECT * FROM namecheck_data.holds()', 'TRUNCATE namecheck_data.namecheck_hold';

# Rows that a policy hides still have their names.
$alice->query(
	q{ALTER TABLE orgs ENABLE ROW LEVEL SECURITY; ALTER TABLE users ENABLE ROW LEVEL SECURITY;
	  CREATE POLICY seen ON users FOR SELECT USING (id <= 3); CREATE POLICY renames ON users FOR UPDATE USING (true);
	  CREATE POLICY sign_up ON users FOR INSERT WITH CHECK (true); CREATE POLICY sign_up ON orgs FOR INSERT WITH CHECK (true)});
is($app->query('SELECT count(*) FROM orgs'), 0, 'a policy hides the other table');
are_kept($app, 'under row security');

# A tenant holds names only where it could insert them.
$alice->query(
	q{CREATE TABLE members (tenant text, name text, UNIQUE (tenant, name));
	  ALTER TABLE members ENABLE ROW LEVEL SECURITY;
	  CREATE POLICY own ON members USING (tenant = current_user);
	  GRANT SELECT, INSERT ON members TO app, inserter;
	  SELECT namecheck_watch('members', 'name', 'members')});
my $in_app = q{namespace => 'members', scope => '{"tenant": "app"}'};

is($app->outcome("SELECT available FROM username_hold('kim', 'k', $in_app)"), 't', 'a tenant holds in its own scope');
is($as{inserter}->outcome("SELECT $_, $in_app)"), '42501', "another is refused $_)")
  for q{username_hold('lee', 'l'}, q{username_release('kim', 'k'}, q{username_explain('kim'};

# A table whose own triggers were dropped by hand has left, with its skeletons.
$alice->query(<<~'EOT');
	CREATE TABLE shown (name text UNIQUE);
	CREATE TABLE secret (name text UNIQUE);
	CREATE INDEX ON shown (username_skeleton(name, '._-'));
	CREATE INDEX ON secret (username_skeleton(name, '._-'));
	INSERT INTO shown VALUES ('public');
	INSERT INTO secret VALUES ('hidden');
	GRANT SELECT ON shown TO stranger;
	SELECT namecheck_watch('shown', 'name', 'left'), namecheck_watch('secret', 'name', 'left');
	SELECT namecheck_set_option('lookalikes', 'on', 'left'), namecheck_rebuild('left');
	DROP TRIGGER namecheck_secret_name_row ON secret;
	DROP TRIGGER namecheck_secret_name_truncate ON secret
	EOT
is($stranger->query(q{SELECT username_available('hidden', 'left'), username_available('pub1ic', 'left')}),
	't|f', 'checks do not ask a table that has left');
is($stranger->query(q{SELECT jsonb_array_length(namecheck_mirror_describe(2, 'left') -> 'filters')}),
	2, 'nor is its filter mirrored');

$_->quit for values %as;
$node->stop;
done_testing();
