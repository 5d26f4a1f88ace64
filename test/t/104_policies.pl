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
	  END$$});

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
		   CREATE TABLE users (gone int, active boolean DEFAULT true, tenant text, name text, UNIQUE ($key))}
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
is($acme->outcome($both), 'f|t', 'a key with no scope is checked where there is no policy');
create_users(key => 'name', policies => [ "USING $mine", 'AS RESTRICTIVE USING (false)' ]);
is($acme->outcome($both), 'f|t', 'and where no policy reads the name');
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

# Who ran is_mine() for a check of a name of acme's, and with which outcome.
sub run_by
{
	my ($call) = @_;
	my $outcome = ask($call // $available, 'acme', 'free');
	my %roles = map { $_ => 1 } $acme->messages =~ /runs[ ]as[ ]<(\w+)>/gx;

	return join ' ', sort(keys %roles), $outcome;
}

# The owner's code runs as the owner, though the policy itself sees the checker.
for my $user (qw(current_user current_role user "current_user"()))
{
	create_users(policies => ["USING (is_mine(tenant, $user))"]);
	is(run_by(), 'alice t', "a function runs as the table's owner, and $user is the checker");
}
is(run_by($_), 'alice t', "so it is with $_") for @calls[ 1 .. $#calls ];
is($acme->query('SELECT current_user'), 'acme', 'the checker is itself again');

$dba->query(q{SELECT namecheck_set_option('owners', 'alice')});
is(run_by(), 'alice t', "a listed owner's function gets no more rights");

$dba->query(
	q{CREATE VIEW vetted AS SELECT * FROM memberships WHERE is_mine(tenant, member); GRANT SELECT ON vetted TO PUBLIC;
	  CREATE TABLE diary AS SELECT 'acme' AS tenant; GRANT SELECT ON diary TO acme;
	  CREATE FUNCTION is_current(tenant text) RETURNS boolean STABLE RETURN tenant = current_user;
	  CREATE FUNCTION change_role() RETURNS boolean RETURN set_config('role', 'none', false) IS NOT NULL;
	  GRANT SELECT ON memberships TO PUBLIC; DELETE FROM memberships WHERE tenant <> 'acme'});
create_users(policies => ['USING (tenant IN (SELECT v.tenant FROM vetted v WHERE member = current_user))']);
is(run_by(), 'alice t', "a subquery runs as the table's owner");
create_users(policies => ['USING (tenant IN (TABLE diary))']);
like($acme->error('SELECT ' . sprintf $available, 'free', q{scope => '{"tenant": "acme"}'}),
	phrase('42501', 'for table diary'), 'and cannot read what only the checker may');
create_users(policies => ['USING (change_role())']);
is(answers(\&ask, $available), $none, "a function cannot go back to the session's role");
create_users(policies => ['USING (is_current(tenant))']);
is(answers(\&ask, $available), $none, 'inside a function, current_user is the owner');
like($acme->messages, phrase('HINT', "table's owner as current_user"), 'as the hint says');

# An owner who could act as the checker anyway gains nothing by it.
create_users(policies => ['USING (is_mine(tenant, current_user))']);
my $superuser = $dba->query('SELECT quote_ident(current_user)');

for my $trust (
	[ 'ALTER ROLE alice SUPERUSER', 'ALTER ROLE alice NOSUPERUSER' ],
	[ 'GRANT acme TO alice', 'REVOKE acme FROM alice' ],
	[ 'ALTER DATABASE postgres OWNER TO alice', "ALTER DATABASE postgres OWNER TO $superuser" ])
{
	my ($give, $take) = @$trust;

	$dba->query($give);
	is(run_by(), 'acme t', "after $give, a policy runs as the checker");
	$dba->query($take);
	is(run_by(), 'alice t', "but not after $take");
}

$dba->query('DROP EXTENSION namecheck CASCADE; GRANT CREATE ON DATABASE postgres TO alice');
$dba->query('SET ROLE alice; CREATE EXTENSION namecheck; RESET ROLE');
create_users(policies => ['USING (is_mine(tenant, current_user))']);
is(run_by(), 'acme t', "a policy of the extension's owner runs as the checker");

$_->quit for $dba, $acme;
done_testing();
