# Under row security, a check tells a role no more than its own write would.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('policies', conf => 'namecheck.auto_rebuild = off');
my $dba = session($node);

$dba->query(
	q{CREATE ROLE alice; CREATE ROLE bob; CREATE ROLE staff; CREATE ROLE acme LOGIN IN ROLE staff;
	  CREATE TABLE memberships AS SELECT 'acme' AS member, 'acme' AS tenant; GRANT SELECT ON memberships TO PUBLIC;
	  CREATE FUNCTION is_mine(tenant text, who text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
	  BEGIN
		  RAISE NOTICE 'policy runs as <%>', current_user;
		  RETURN tenant = who;
	  END$$;
	  CREATE FUNCTION is_current(tenant text) RETURNS boolean STABLE RETURN tenant = current_user;
	  CREATE TABLE diary AS SELECT 'acme' AS tenant; GRANT SELECT ON diary TO acme;
	  CREATE TABLE guarded AS SELECT unnest('{acme,globex}'::text[]) AS tenant; GRANT SELECT ON guarded TO acme;
	  ALTER TABLE guarded OWNER TO alice, ENABLE ROW LEVEL SECURITY;
	  CREATE POLICY own ON guarded USING (tenant = current_user)});

my $acme = session($node, 'postgres', -U => 'acme');

$acme->query(q{SET app.tenant = 'acme'});

# A watched table of alice's, in which both tenants have the name "secret".
sub create_users
{
	my (%case) = @_;
	my $key = $case{key} // 'tenant, name';
	my $place = 0;

	$dba->query(
		qq{DROP TABLE IF EXISTS users;
		   CREATE TABLE users (gone int, active boolean DEFAULT true, tenant text, name text,
			   shouted text GENERATED ALWAYS AS (upper(tenant)) STORED, UNIQUE ($key))}
		  . ($case{partitioned} ? 'PARTITION BY LIST (tenant); CREATE TABLE rest PARTITION OF users DEFAULT' : '')
		  . qq{; ALTER TABLE users DROP gone, OWNER TO alice, ENABLE ROW LEVEL SECURITY;
			   INSERT INTO users VALUES (true, 'globex', 'secret'), (true, 'acme', 'secret') ON CONFLICT DO NOTHING;
			   SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
			   GRANT } . ($case{rights} // 'INSERT') . ' ON users TO acme;'
		  . join('', map { 'CREATE POLICY p' . $place++ . " ON users $_;" } @{ $case{policies} })
		  . ($case{then} // ''));
	return;
}

# What username_available would have to say, going by a real INSERT.
sub insertable
{
	my ($tenant, $name) = @_;
	my $result = $acme->outcome("BEGIN; INSERT INTO users (tenant, name) VALUES ('$tenant', '$name'); ROLLBACK");

	return { '' => 't', 23505 => 'f' }->{$result} // $result;
}

# The same, from a call of one of our functions.
sub ask
{
	my ($call, $tenant, $name) = @_;

	return $acme->outcome('SELECT ' . sprintf $call, $name, qq{scope => '{"tenant": "$tenant"}'});
}

# The answers of a function for a taken and a free name of acme, then of globex.
sub answers
{
	my ($function, @arguments) = @_;

	return join ' ', map { $function->(@arguments, split) } 'acme secret', 'acme free', 'globex secret', 'globex free';
}

my $available = q{username_available('%s', %s)};
my @calls = (
	$available, q{NOT username_maybe_taken('%s', %s)},
	q{NOT (usernames_maybe_taken('{%s}', %s))[1]}, q{(username_check('%s', %s)).available});
my ($own, $all, $none) = ('f t 42501 42501', 'f t f t', '42501 42501 42501 42501');
my $mine = '(tenant = current_user)';
my $mixed = 'is_mine(tenant, CASE WHEN active THEN current_user END)';
my $member = 'FROM memberships m WHERE member = current_user';

my @cases = (
	[ $own, policies => ["USING $mine"] ],
	[ $own, policies => ["USING $mine"], partitioned => 1 ],
	[ $own, policies => ["USING $mine"], rights => 'SELECT, INSERT, UPDATE' ],
	[ $own, policies => ["FOR INSERT WITH CHECK $mine"] ],
	[ $own, policies => ["USING (true) WITH CHECK $mine"] ],
	[ $all, policies => ["USING $mine WITH CHECK (true)"] ],
	[ $own, policies => [ 'USING (true)', "AS RESTRICTIVE USING $mine" ] ],
	[ $all, policies => [ "USING $mine", q{USING (tenant = 'globex')} ] ],
	[ $own, policies => [ "TO staff USING $mine", 'TO bob USING (true)' ] ],
	[ $own, policies => [ "USING $mine", 'FOR UPDATE USING (true)', 'FOR DELETE USING (true)' ] ],
	[ $none, policies => [] ],
	[ $none, policies => ['AS RESTRICTIVE USING (true)'] ],
	[ $none, policies => ['FOR SELECT USING (true)'] ],
	[ $none, policies => [q{USING (tenant = current_setting('app.unset', true))}] ],
	[ $own, policies => [q{USING (tenant = current_setting('app.tenant'))}] ],
	[ $own, policies => ['USING (is_mine(tenant, current_user))'] ],
	[ $own, policies => ["USING (tenant IN (SELECT m.tenant $member))"] ],
	[ $own, policies => ["USING (EXISTS (SELECT $member AND m.tenant = users.tenant))"] ],
	[ $own, policies => ['USING (tenant = (SELECT current_user))'] ],
	[ $own, policies => ['USING (is_current(tenant))'] ],
	[ $own, policies => ['USING (tenant IN (SELECT tenant FROM guarded))'] ],
	[ $own, policies => ['USING (tenant IN (TABLE diary))'] ],
	[ $own, policies => ['USING (shouted = upper(current_user))'] ],
	[ $own, policies => ['USING (EXISTS (SELECT FROM diary WHERE upper(diary.tenant) = shouted))'] ],
	[ $own, policies => ["USING ($mine OR $mixed)"] ],
	[ $none, policies => [q{USING (current_user = 'bob')}] ],
	[ $all, policies => ['USING (active)'] ],
	[ $own, policies => ["USING ($mine AND active)"] ],
	[ $all, policies => ["USING ($mine OR active)"] ],
	[ $own, policies => ["USING (NOT (NOT $mine OR NOT active))"] ],
	[ $own, policies => [ 'USING (active)', "AS RESTRICTIVE USING $mine" ] ],
	[ '42501 t 42501 t', policies => [q{WITH CHECK (name NOT LIKE 'sec%')}] ],
	[ $all, policies => ["USING $mine"], then => 'ALTER TABLE users OWNER TO acme' ],
	[ $own, policies => ["USING $mine"], then => 'ALTER TABLE users OWNER TO acme, FORCE ROW LEVEL SECURITY' ],
	[ $own, policies => ["FOR UPDATE USING $mine"], rights => 'UPDATE' ],
	[ $own, policies => ["FOR UPDATE USING (true) WITH CHECK $mine"], rights => 'UPDATE' ],
	[ $own, policies => [ 'USING (true)', "AS RESTRICTIVE FOR UPDATE USING $mine" ], rights => 'UPDATE' ],
	[ $none, policies => ['FOR INSERT WITH CHECK (true)'], rights => 'UPDATE' ],
	[ $all, policies => [ "USING $mine", 'FOR UPDATE USING (true)' ], rights => 'UPDATE, INSERT' ]);

for my $given (@cases)
{
	my ($expected, %case) = @$given;
	my $label = join '; ', @{ $case{policies} } ? @{ $case{policies} } : 'no policy',
	  $case{partitioned} ? 'partitioned' : (), grep { defined } @case{qw(rights then)};
	my %got;

	create_users(%case);
	$got{$_} = answers(\&ask, $_) for @calls;
	$got{INSERT} = answers(\&insertable) if ($case{rights} // '') !~ /\AUPDATE/x;
	is_deeply(\%got, { map { $_ => $expected } keys %got }, $label);
}

create_users(policies => ["USING $mine"]);
is(ask(q{count(*) FROM username_suggest('%s', %s)}, 'acme', 'secret'), 5, 'a tenant gets suggestions');
is(ask(q{count(*) FROM username_suggest('%s', %s)}, 'globex', 'secret'), 42501, "but none for another's scope");
is(ask(q{username_check('%s', %s, current_name => 'secret')}, 'globex', 'secret'), 42501, 'current_name opens nothing');
is($acme->outcome(q{SELECT username_available('free', scope => '{"tenant": null}')}), 42501, 'nor does a null scope');
is( $acme->outcome(
		q{SELECT username_maybe_taken('secret', scope => jsonb_build_object('tenant', tenant))
				 FROM unnest('{acme,globex}'::text[]) AS tenant}),
	42501,
	'each call in a statement is judged');

# No verdict outlasts what it was based on.
my @changes = (
	[ $dba, 'ALTER ROLE acme BYPASSRLS', $all ],
	[ $dba, 'ALTER ROLE acme NOBYPASSRLS', $own ],
	[ $dba, 'ALTER POLICY p0 ON users TO staff USING (true)', $all ],
	[ $dba, 'REVOKE staff FROM acme', $none ],
	[ $dba, "ALTER POLICY p0 ON users TO PUBLIC USING (tenant IN (SELECT m.tenant $member))", $own ],
	[ $dba, q{INSERT INTO memberships VALUES ('acme', 'globex')}, $all ],
	[ $dba, 'REVOKE SELECT ON memberships FROM PUBLIC', $none ],
	[ $dba, q{ALTER POLICY p0 ON users USING (tenant = current_setting('app.tenant'))}, $own ],
	[ $acme, q{SET app.tenant = 'globex'}, '42501 42501 f t' ],
	[ $dba, 'DROP POLICY p0 ON users', $none ],
	[ $dba, 'ALTER TABLE users DISABLE ROW LEVEL SECURITY', $all ]);

for my $change (@changes)
{
	my ($session, $sql, $expected) = @$change;

	$session->query($sql);
	is_deeply([ answers(\&insertable), answers(\&ask, $available) ], [ $expected, $expected ], "after $sql");
}

# With no scope, there is no tenant to ask about.
my $both = q{SELECT username_available('secret'), username_available('free')};

create_users(key => 'name', policies => []);
is($acme->outcome($both), 42501, 'a key with no scope is refused where there is no policy');
create_users(key => 'name', policies => [ "USING $mine", 'AS RESTRICTIVE USING (false)' ]);
is($acme->outcome($both), 42501, 'and where no row could pass');
create_users(key => 'name', policies => ['USING (is_current(tenant))']);
is($acme->outcome($both), 'f|t', 'but not for a policy on other columns');
create_users(key => 'name', policies => [q{USING (name LIKE 'f%')}]);
is($acme->outcome(q{SELECT username_available('free')}), 't', 'a policy that does lets its names through');
is($acme->outcome("SELECT $_"), 42501, "and refuses $_")
  for q{username_available('secret')}, q{username_maybe_taken('other')}, q{usernames_maybe_taken('{free,secret}')};

# A scope column of another unique index is judged like one of the key's own.
create_users(key => 'name', policies => ["USING $mine"]);
is($acme->outcome($both), 'f|t', 'a session has found no scope to judge');
$dba->query(
	q{CREATE UNIQUE INDEX ON users (tenant, lower(name));
	  TRUNCATE users; INSERT INTO users VALUES (true, 'globex', 'Secret'), (true, 'acme', 'SECRET');
	  SELECT namecheck_watch('users', 'name', index_name => 'users_name_key'), namecheck_rebuild()});
is_deeply([ answers(\&insertable), answers(\&ask, $available) ], [ $own, $own ], 'the scope of another index');
is(ask($_, 'globex', 'secret'), 42501, "$_ refuses it too") for @calls[ 1 .. $#calls ];

# Each way to ask, with a taken and a free name, is refused in a scope.
sub is_refused
{
	my ($tenant, $label) = @_;
	my @all = (@calls, q{count(*) FROM username_suggest('%s', %s)}, q{username_hold('%s', 'holder', %s)});
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is_deeply([ map { (ask($_, $tenant, 'secret'), ask($_, $tenant, 'free')) } @all ], [ (42501) x (2 * @all) ], $label);
}

$dba->query('CREATE FUNCTION is_my_row(r anyelement) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RETURN r.tenant = current_user; END$$');
for my $policy (undef, 'tenant IN (SELECT tenant FROM guarded)', $mixed, "NOT (NOT $mixed)", "NOT is_mine(tenant, active::text)",
	'is_my_row(users)', 'EXISTS (SELECT FROM diary d WHERE d.tenant = users.tenant AND active)')
{
	create_users(policies => [ defined $policy ? "USING ($policy)" : () ], rights => 'SELECT, INSERT, UPDATE');
	is_refused('globex', 'nothing tells of another scope under ' . ($policy // 'no policy'));
}
like($acme->messages, phrase('DETAIL', 'another column', 'HINT', 'SECURITY DEFINER'), 'a mixed condition is explained');
$dba->query(
	q{CREATE FUNCTION is_free(name text) RETURNS boolean SECURITY DEFINER SET search_path = public, pg_temp
		  RETURN username_available(name, scope => '{"tenant": "acme"}');
	  ALTER FUNCTION is_free OWNER TO alice});
is($acme->query(q{SELECT is_free('secret'), is_free('free')}), 'f|t', 'and the cure works');

# With no row security, a role that cannot choose the scope cannot ask about one.
my $open = 'ALTER TABLE users DISABLE ROW LEVEL SECURITY';

for my $rights ('INSERT (name)', 'UPDATE (name)', 'INSERT (name), SELECT (tenant)', 'INSERT (tenant), UPDATE (name)')
{
	create_users(policies => [], rights => $rights, then => $open);
	is_refused('globex', "$rights is not enough");
}
for my $rights ('INSERT (name, tenant)', 'UPDATE (name, tenant)', 'UPDATE (name), SELECT (tenant)', 'SELECT (name, tenant)')
{
	create_users(policies => [], rights => $rights, then => $open);
	is(answers(\&ask, $available), $all, "$rights is enough");
}
create_users(policies => ['USING (true)'], rights => 'INSERT (name), SELECT');
is_refused('globex', 'SELECT adds nothing under row security');
create_users(key => 'name', policies => [], rights => 'INSERT (name), SELECT (tenant)',
	then => "$open; CREATE UNIQUE INDEX ON users (tenant, lower(name));
			 SELECT namecheck_watch('users', 'name', index_name => 'users_name_key')");
is(ask($available, 'globex', 'SECRET'), 22023, "nor can the role give another index's scope");

# Who ran is_mine() for a check of a name of acme's, and with which outcome.
sub run_by
{
	my ($call) = @_;
	my $outcome = ask($call, 'acme', 'free');
	my %roles = map { $_ => 1 } $acme->messages =~ /runs[ ]as[ ]<(\w+)>/gx;

	return join ' ', sort(keys %roles), $outcome;
}

create_users(policies => ['USING (is_mine(tenant, current_user))']);
is(run_by($_), 'acme t', "a policy runs as the caller of $_") for @calls;

# A member of the owner drops to it, though the policy itself still sees the member.
$dba->query('GRANT alice TO acme');
for my $user (qw(current_user current_role user "current_user"()))
{
	create_users(policies => ["USING (is_mine(tenant, $user))"], then => 'ALTER TABLE users FORCE ROW LEVEL SECURITY');
	is(run_by($available), 'alice t', "a member runs a policy as the owner, and $user is the member");
}
is($acme->query('SELECT current_user'), 'acme', 'the member is itself again');

$_->quit for $dba, $acme;
done_testing();
