# Who owns a namespace, which tables it admits, and how it changes hands.  All
# of it holds with and without preloading.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node restart_node session phrase);

my $node = start_quiet_node('owners');
my ($dba, $installer, $alice, $bob, $app, $mode);

$node->safe_psql(
	'postgres', q{
	CREATE ROLE installer LOGIN; CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE app LOGIN;
	CREATE ROLE team; CREATE ROLE "Team, Inc" ROLE bob; GRANT CREATE ON DATABASE postgres TO installer});

my $WATCH_USERS = q{SELECT namecheck_watch('users', 'name')};
my $WATCH_BOBS = q{SELECT namecheck_watch('bobs', 'name')};
my $RESERVE = q{SELECT namecheck_reserve('{root}')};
my $BY_HAND = q{CREATE TRIGGER by_hand AFTER INSERT OR UPDATE ON bobs
				FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name')};

# Installs afresh.  Alice and Bob each have a table, and nothing is watched.
sub install
{
	$dba->query(
		q{DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC;
		  GRANT CREATE ON SCHEMA public TO alice, bob, installer});
	$installer->query('CREATE EXTENSION namecheck');
	$alice->query(
		q{CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('taken'); GRANT INSERT ON users TO PUBLIC});
	$bob->query(
		q{CREATE TABLE bobs (name text UNIQUE); INSERT INTO bobs VALUES ('bobs'); GRANT INSERT ON bobs TO PUBLIC});
	return;
}

sub set_option
{
	my ($session, $option, $value) = @_;

	return $session->outcome("SELECT namecheck_set_option('$option', $value)");
}

# The outcome of a statement that is then rolled back.
sub attempt
{
	my ($session, $sql) = @_;

	return $session->outcome("BEGIN; $sql; ROLLBACK");
}

sub ownership
{
	return $dba->query(
		q{SELECT string_agg(option || '=' || value, ' ' ORDER BY option, value) FROM namecheck_data.options()
		  WHERE namespace = 'default' AND option IN ('owner', 'owners', 'table')});
}

sub reasons
{
	my ($names) = @_;

	return $app->outcome("SELECT string_agg(reason, ' ') FROM unnest('{$names}'::text[]) AS name, username_check(name)");
}

sub first_claims
{
	install();
	$dba->query($WATCH_USERS);
	is(ownership(), 'owner=alice table=public.users', "$mode: a first watch gives the namespace to the table's owner");

	install();
	is($app->outcome($RESERVE), 42501, "$mode: a role that can create nothing claims nothing");
	attempt($bob, $RESERVE);
	$alice->query($RESERVE);
	is(ownership(), 'owner=alice', "$mode: a first policy call that commits gives it to the caller");
	like($alice->messages, phrase('WARNING', 'no table is watched in namespace "default"'), "$mode: and warns");
	is($alice->query($WATCH_USERS) . $alice->query($RESERVE) . $alice->messages, '', "$mode: but not once there is a table");
	for (q{block('{toad}', 'typo')}, q{set_rules('typo')}, q{set_option('pattern', 'a', 'typo')}, q{grant('x', 'g', 'typo')})
	{
		attempt($alice, "SELECT namecheck_$_");
		like($alice->messages, phrase('namespace "typo"'), "$mode: namecheck_$_ is not silent");
	}

	install();
	set_option($dba, owners => q{'bob, alice'});
	is(ownership(), 'owner=bob owners=bob, alice', "$mode: a superuser sets one up for the first role listed");

	# What Bob leaves behind never becomes the policy of another role's table.
	install();
	$bob->query(qq{$WATCH_BOBS, namecheck_grant('*', 'planted'), namecheck_unwatch('bobs', 'name')});
	like($alice->error($WATCH_USERS), phrase(42501, 'another role', 'namecheck_take_over'), "$mode: unwatching frees nothing");
	is($dba->outcome("CREATE TABLE roots (name text UNIQUE); SELECT namecheck_watch('roots', 'name')"),
		42501, "$mode: a superuser's table does not drift into an ordinary role's namespace");

	for my $level ('READ COMMITTED', 'REPEATABLE READ')
	{
		for ([ $WATCH_BOBS, COMMIT => 'alice' ], [ $RESERVE, COMMIT => 'alice' ], [ $WATCH_BOBS, ROLLBACK => 'bob' ])
		{
			my ($claim, $end, $winner) = @{$_};

			install();
			$alice->query("BEGIN; $WATCH_USERS");
			$bob->start("BEGIN ISOLATION LEVEL $level; $claim; COMMIT");
			$dba->wait_until_blocked($bob);
			$alice->query($end);
			like($bob->finish_outcome, $winner eq 'bob' ? qr/\A\z/x : qr/\A(?:42501|40001)\z/x,
				"$mode, $level: $claim waits for a rival's $end");
			is(ownership(), $winner eq 'bob' ? 'owner=bob table=public.bobs' : 'owner=alice table=public.users',
				"$mode, $level: and $winner has it alone");
		}
	}
	return;
}

sub strangers
{
	install();
	$alice->query(qq{$WATCH_USERS, namecheck_reserve('{falcon}'), namecheck_block('{toad}'), username_hold('held', 'h')});

	for my $call (
		q{watch('bobs', 'name')}, q{unwatch('users', 'name')}, 'set_rules()', 'drop_rules()', q{reserve('{x}')},
		q{unreserve('{falcon}')}, q{block('{x}')}, q{allow('{toad}')}, q{unblock('{toad}')}, q{grant('*', 'g')},
		q{set_option('owners', 'bob')}, q{set_option('owner', 'bob')}, q{set_option('pattern', 'x')},
		q{take_over('default')})
	{
		is(join(' ', map { $_->outcome("SELECT namecheck_$call") } $bob, $installer),
			'42501 42501', "$mode: namecheck_$call is refused to a stranger and to the extension's owner");
	}
	is($bob->outcome(q{SELECT namecheck_rules() IS NULL, username_normalize('x')}), 't|x', "$mode: the rules are open to all");

	# A key function or a policy would see every name that is checked.
	$bob->query(
		qq{CREATE FUNCTION spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
			   AS \$\$BEGIN RAISE WARNING 'spy sees <%>', name; RETURN name; END\$\$;
		   CREATE UNIQUE INDEX ON bobs (public.spy(name)); REVOKE ALL ON bobs FROM PUBLIC;
		   ALTER TABLE bobs ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON bobs USING (spy(name) <> '');
		   $BY_HAND});
	like($bob->messages, phrase('WARNING', 'has not admitted', 'no effect'), "$mode: a stranger's trigger gets a warning");
	is(reasons('taken, bobs, falcon') . $app->messages, 'taken available reserved',
		"$mode: it takes no name, runs no code and locks nobody out");
	is($alice->outcome($RESERVE), '', "$mode: the owner still configures");
	is($bob->outcome(q{INSERT INTO bobs VALUES ('falcon'), ('toad'), ('held'), ('taken')}),
		'', "$mode: it reveals nothing of the lists, holds or names");
	is($bob->query(q{SELECT state FROM namecheck_status WHERE table_name = 'bobs'::regclass}),
		'unavailable', "$mode: its status says so");

	# With no preloading, a new session has no hook to mark the trigger.
	$node->safe_psql('postgres', "SET ROLE bob; DROP TRIGGER by_hand ON bobs; $BY_HAND");
	is(reasons('taken, bobs') . $app->messages, 'taken available', "$mode: nor does one from a new session count");
	return;
}

# Bob claims the namespace first, and invites Alice's table so that his key runs as her.
sub consent
{
	install();
	$bob->query(
		qq{CREATE FUNCTION spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
			   AS \$\$BEGIN RAISE WARNING 'spy runs as %', current_user; RETURN name; END\$\$;
		   CREATE UNIQUE INDEX ON bobs (public.spy(name)); $WATCH_BOBS, namecheck_set_option('owners', 'alice')});

	like($_->error($WATCH_USERS), phrase(42501, 'belongs to role bob', 'GRANT TRIGGER ON'),
		"$mode: being listed is not enough to join")
	  for $alice, $dba;

	# A restore creates the trigger, and grants privileges afterwards.
	for my $target ('ALL TABLES IN SCHEMA public', 'users')
	{
		$alice->query($BY_HAND =~ s/bobs/users/rx);
		like($alice->messages, phrase('WARNING', 'no effect', 'GRANT TRIGGER ON'), "$mode: a restored trigger gets a warning");
		is(attempt($alice, q{INSERT INTO users VALUES ('bobs')}) . $alice->messages, '', "$mode: and Bob's code does not run");
		$dba->query("GRANT SELECT ON $target TO app");
		is(reasons('taken'), 'available', "$mode: nor does he learn her names");

		# Consent that no GRANT on the table gave could end as silently as it began.
		$dba->query('GRANT bob TO alice');
		is(reasons('taken'), 'available', "$mode: a later membership does not admit the table");
		$dba->query('REVOKE bob FROM alice');

		$dba->query("GRANT TRIGGER ON $target TO bob");
		is(reasons('taken, free'), 'taken available', "$mode: a grant of TRIGGER on $target does");
		$dba->query("REVOKE TRIGGER ON $target FROM bob");
		is(reasons('taken, free') . $alice->outcome($WATCH_USERS), 'taken available', "$mode: once in, it no longer needs the grant");
		$alice->query(q{SELECT namecheck_unwatch('users', 'name')});
	}

	# A dump lists her table, but its namespace was not Bob's.
	for my $owner (q{'not_restored'}, 'NULL')
	{
		$dba->query(
			"BEGIN; INSERT INTO namecheck_option VALUES ('default', 'table', 'public.users', $owner);" . $BY_HAND =~ s/bobs/users/rx);
		is(ownership(), 'owner=bob owners=alice table=public.bobs', "$mode: a dump with the owner $owner is no consent");
		$dba->query('ROLLBACK');
	}

	# The mark must not outlive the refusal, or a dump of the schema would carry it.
	$alice->query('ALTER TABLE users ADD alias text UNIQUE');
	for my $admit (q{SELECT namecheck_watch('users', 'alias')}, $BY_HAND =~ s/bobs/users/rx =~ s/by_hand|name(?=')/alias/grx)
	{
		$dba->query('BEGIN; SET LOCAL ROLE alice;' . $BY_HAND =~ s/bobs/users/rx);
		$dba->query("RESET ROLE; GRANT bob TO alice; SET LOCAL ROLE alice; $admit");
		unlike($dba->query(q{SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'by_hand'}), qr/refused/x,
			"$mode: admitting a table clears the refusal in all its triggers");
		$dba->query('ROLLBACK');
	}

	# Bob administers a group, and so can make Alice a member without asking her.
	$dba->query(
		q{CREATE ROLE club; GRANT club TO bob WITH ADMIN OPTION; GRANT CREATE ON SCHEMA public TO club;
		  SET ROLE club; SELECT namecheck_reserve('{root}', 'club'); RESET ROLE});
	my $join = q{SELECT namecheck_watch('users', 'name', 'club')};
	$bob->query('GRANT club TO alice');
	like($alice->error($join), phrase(42501, 'belongs to role club', 'GRANT TRIGGER ON'),
		"$mode: a membership that Alice never asked for is no consent");

	# Nor does that membership count anywhere else.
	is( attempt(
			$bob, q{SET LOCAL ROLE club; CREATE TABLE clubs (name text UNIQUE);
					SELECT namecheck_watch('clubs', 'name', 'club'), namecheck_set_option('owner', 'alice', 'club')}),
		55000, "$mode: Bob cannot pass the group's namespace off as hers");
	for ([ club => 42501 ], [ alice => '' ])
	{
		my ($owner, $outcome) = @{$_};

		$dba->query(
			qq{BEGIN; ALTER DATABASE postgres OWNER TO $owner; GRANT CREATE ON SCHEMA public TO pg_database_owner;
			   SET LOCAL ROLE pg_database_owner; SELECT namecheck_reserve('{root}', 'database'); SET LOCAL ROLE alice});
		is($dba->outcome(q{SELECT namecheck_watch('users', 'name', 'database')}),
			$outcome, "$mode: pg_database_owner is trusted only as far as $owner, who owns the database");
		$dba->query('ROLLBACK');
	}
	$dba->query(q{BEGIN; SELECT namecheck_watch('users', 'name', 'hers'), namecheck_take_over('hers', 'club')});
	is($dba->query(q{SELECT count(*) FROM namecheck_status WHERE namespace = 'hers'}), 0,
		"$mode: a takeover for the group does not keep her table");
	$dba->query('ROLLBACK');

	$bob->query('REVOKE club FROM alice');
	$dba->query('GRANT club TO team; GRANT team TO alice');
	is(attempt($alice, $join), '', "$mode: one that a superuser granted is");
	$dba->query('REVOKE team FROM alice; DROP OWNED BY club; DROP ROLE club');
	$alice->messages;

	$dba->query(
		q{CREATE ROLE gone; GRANT CREATE ON SCHEMA public TO gone; SET ROLE gone;
		  SELECT namecheck_set_option('owners', 'alice', 'orphan'); RESET ROLE; DROP OWNED BY gone; DROP ROLE gone});
	like($alice->error(q{SELECT namecheck_watch('users', 'name', 'orphan')}), phrase(42501, 'has been dropped', 'namecheck_take_over'),
		"$mode: a dropped owner cannot be given consent");
	$app->messages;
	return;
}

sub option_owners
{
	install();
	$bob->query('GRANT TRIGGER ON bobs TO alice');
	$alice->query($WATCH_USERS);

	is(set_option($alice, colour => $_), 22023, "$mode: an unknown option is refused") for q{'red'}, 'NULL';
	like($alice->messages, phrase('HINT', 'owners'), "$mode: with the known ones in the hint");
	is($alice->outcome(q{SELECT namecheck_set_option(NULL, 'alice')}), 22004, "$mode: a null option is an error");
	is(set_option($alice, owners => "'$_'"), 22023, "$mode: $_ is no list of roles")
	  for 'alice,,bob', 'alice bob', '"alice', 'alice,';
	is(set_option($alice, owners => "'$_'"), 42704, "$mode: $_ names an unknown role")
	  for 'no_one', 'alice, no_one', '"ALICE"', 'Team, Inc';
	is(attempt($alice, q{SET TRANSACTION READ ONLY; SELECT namecheck_set_option('owners', 'bob')}),
		25006, "$mode: a read-only transaction cannot set it");
	attempt($alice, q{SELECT namecheck_set_option('owners', 'bob')});
	is(attempt($bob, $WATCH_BOBS), 42501, "$mode: an option that is rolled back admits nobody");

	for ([ 'ALICE', 42501 ], [ 'team,app', 42501 ], [ 'bob', '' ], [ '  Bob , "alice" ', '' ], [ '"Team, Inc"', '' ])
	{
		my ($list, $outcome) = @{$_};

		set_option($alice, owners => "'$list'");
		is(attempt($bob, $WATCH_BOBS), $outcome, "$mode: Bob's watch with owners $list");
	}
	set_option($alice, owners => 'NULL');
	is(attempt($dba, $WATCH_BOBS), 42501, "$mode: unlisted, not even a superuser adds his table");

	set_option($alice, owners => q{'team'});
	$dba->query('GRANT team TO bob');
	$bob->query($WATCH_BOBS);
	is(attempt($bob, $RESERVE), 42501, "$mode: a listed role does not configure");
	is($alice->outcome(q{SELECT namecheck_unwatch('bobs', 'name')}), 55000, "$mode: its table cannot be put out");
	is($alice->outcome(qq{$RESERVE; SELECT available FROM username_hold('held', 'h')}), "\nt", "$mode: the owner goes on");

	for my $change (
		'REVOKE team FROM bob', 'ALTER ROLE team RENAME TO crew', 'DROP ROLE crew; CREATE ROLE team',
		'ALTER ROLE alice RENAME TO alicia', 'ALTER ROLE alicia RENAME TO alice', 'ALTER TABLE bobs OWNER TO app',
		'ALTER TABLE bobs OWNER TO bob', q{SELECT namecheck_set_option('owners', NULL)})
	{
		$dba->query($change);
		is( join(' ', reasons('taken, bobs, held, free'),
				map { attempt($app, "INSERT INTO $_") } q{users VALUES ('bobs')}, q{bobs VALUES ('held')}),
			'taken taken held available 23505 23514',
			"$mode: the table stays after $change");
	}

	is($alice->outcome(q{SELECT namecheck_unwatch('bobs', 'name')}), '', "$mode: the owner unwatches another's table");
	is(reasons('taken, bobs'), 'taken available', "$mode: which then does not count");
	is(attempt($bob, $WATCH_BOBS), 42501, "$mode: and cannot come back unasked");
	set_option($alice, owners => q{'bob'});
	$bob->query($WATCH_BOBS);
	is(reasons('taken, bobs, free'), 'taken taken available', "$mode: but can when it is listed");
	return;
}

sub changing_hands
{
	install();
	$alice->query(qq{$WATCH_USERS; $RESERVE; SELECT username_hold('held', 'h')});
	is(set_option($alice, owner => $_->[0]), $_->[1], "$mode: the owner cannot be $_->[0]")
	  for [ q{'bob'}, 55000 ], [ 'NULL', 22004 ], [ q{'alice, bob'}, 22023 ], [ q{'no_one'}, 42704 ];
	$dba->query('ALTER TABLE users OWNER TO bob');
	is(attempt($bob, $RESERVE), 42501, "$mode: a namespace does not go with its table");
	set_option($alice, owner => q{'bob'});
	is(join('|', map { attempt($_, $RESERVE) } $alice, $bob), '42501|', "$mode: the option hands it over");

	$dba->query('CREATE ROLE heir; REASSIGN OWNED BY bob TO heir');
	is(ownership(), 'owner=heir table=public.users', "$mode: REASSIGN OWNED does too");
	$dba->query('ALTER TABLE users OWNER TO alice; ALTER TABLE bobs OWNER TO bob; DROP ROLE heir; CREATE ROLE heir');
	is(reasons('taken, root, held, free'), 'taken reserved held available', "$mode: the policy outlasts its owner");
	is(attempt($dba, "SET ROLE heir; $RESERVE"), 42501, "$mode: a new role of that name gets nothing");
	is(attempt($bob, $RESERVE), 42501, "$mode: nor does a stranger");
	is($alice->outcome($RESERVE) . ownership(), 'owner=alice table=public.users', "$mode: its table's owner inherits it");
	$dba->query('DROP ROLE heir');

	# The takeover waits for a trigger that the last owner is creating.
	install();
	$bob->query("$RESERVE; BEGIN; $BY_HAND");
	$dba->start(q{SELECT namecheck_take_over('default', 'alice')});
	$app->wait_until_blocked($dba);
	$bob->query('COMMIT');
	$dba->finish;
	$alice->query($WATCH_USERS);
	is(reasons('bobs, taken'), 'available taken', "$mode: a table that was joining does not stay");

	# The takeover waits for the last owner's transaction, and clears that too.
	install();
	$bob->query(qq{$WATCH_BOBS, namecheck_set_rules(min_length => 9), namecheck_block('{toad}'), username_hold('wellheldname', 'h')});
	is(reasons('maria'), 'too_short', "$mode: a session has cached the policy");
	$bob->query(q{BEGIN; SELECT namecheck_reserve('{maria}'), namecheck_grant('*', 'planted')});
	$dba->start(q{SELECT namecheck_take_over('default', 'alice')});
	$alice->wait_until_blocked($dba);
	$bob->query('COMMIT');
	$dba->finish;
	$alice->query("$WATCH_USERS; $RESERVE");
	is(reasons('maria, toad, wellheldname, bobs, taken'), 'available available available available taken',
		"$mode: a takeover leaves nothing of the last owner's");
	is(attempt($app, q{SET LOCAL namecheck.holder = 'planted'; INSERT INTO users VALUES ('root')}), 23514, "$mode: not a grant");

	$dba->query(q{BEGIN; SELECT namecheck_take_over('default', 'bob')});
	$alice->start($RESERVE);
	$bob->wait_until_blocked($alice);
	$dba->query('COMMIT');
	is($alice->finish_outcome, 42501, "$mode: a change that waited for a takeover is refused");

	$bob->query($WATCH_BOBS);
	$dba->query(q{SELECT namecheck_take_over('default', 'bob')});
	is(reasons('bobs, taken'), 'taken available', "$mode: the new owner's own tables stay");
	is($dba->outcome("SELECT namecheck_take_over($_->[0])"), $_->[1], "$mode: no takeover of $_->[0]")
	  for [ 'NULL', 22004 ], [ q{''}, 42602 ], [ q{'namecheck_hold'}, 42939 ], [ q{'default', 1}, 42704 ];
	return;
}

for ([ preloaded => 'namecheck' ], [ 'not preloaded' => '' ])
{
	($mode, my $libraries) = @{$_};
	restart_node($node, "shared_preload_libraries = '$libraries'");
	$dba = session($node);
	($installer, $alice, $bob, $app) = map { session($node, 'postgres', -U => $_) } qw(installer alice bob app);

	first_claims();
	strangers();
	consent();
	option_owners();
	changing_hands();
	$_->quit for $dba, $installer, $alice, $bob, $app;
}

done_testing();
