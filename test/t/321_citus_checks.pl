# Watching Citus tables, and checking names in them from every node.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster address);

my @nodes = start_cluster(2);
my @sessions = map { session($_) } @nodes;
my ($dba, $worker) = @sessions;

my $watch = q{SELECT namecheck_watch('users', 'name')};
my $distribute = q{SELECT create_distributed_table('users', 'name')};
my $unsafe = 'SET LOCAL citus.enable_unsafe_triggers = on';
my $state = q{SELECT state FROM namecheck_status WHERE table_name = 'users'::regclass};
my $our_triggers = q{SELECT count(*) FROM pg_trigger WHERE tgname ~ 'namecheck_(users|x)'};

$dba->query('CREATE EXTENSION citext; CREATE TABLE countries (code text PRIMARY KEY)');
$dba->query(q{SELECT create_reference_table('countries')});

sub create_users
{
	my ($type) = @_;

	$type //= 'text';
	return $dba->query(
		qq{DROP TABLE IF EXISTS users, orgs; CREATE TABLE users (name $type PRIMARY KEY, country text);
		   INSERT INTO users SELECT 'taken' || n FROM generate_series(1, 400) n});
}

sub everywhere
{
	my ($sql, $expected, $label, @which) = @_;

	@which = @sessions if !@which;
	return is_deeply([ map { $_->outcome($sql) } @which ], [ ($expected) x @which ], $label);
}

# No taken name is missed, and the filters rule out nearly all free ones.
sub answers
{
	my ($label, @which) = @_;

	return everywhere(
		q{SELECT bool_and(username_maybe_taken('taken' || n)), count(*) FILTER (WHERE username_maybe_taken('free' || n)) < 10,
				 true = ALL (usernames_maybe_taken(array_agg('taken' || n))),
				 cardinality(array_positions(usernames_maybe_taken(array_agg('free' || n)), true)) < 10,
				 bool_or(username_available('taken' || n)),
				 count(*) FILTER (WHERE (username_check('free' || n)).decided_by = 'filter') > 390
		  FROM generate_series(1, 400) n}, 't|t|t|t|f|t', $label, @which);
}

my %kinds = (
	'a distributed table' => [ 'text', $distribute, @sessions ],
	'a distributed varchar' => [ 'varchar(20)', $distribute, @sessions ],
	'a distributed citext' => [ 'citext', $distribute, @sessions ],
	'a reference table' => [ 'text', q{SELECT create_reference_table('users')}, @sessions ],
	'a table with a foreign key to a reference table' =>
	  [ 'text', 'ALTER TABLE users ADD FOREIGN KEY (country) REFERENCES countries', $dba ]);

for my $kind (sort keys %kinds)
{
	my ($type, $convert, @which) = @{ $kinds{$kind} };

	create_users($type);
	$dba->query("$convert; $watch");
	is($dba->query($state), 'building', "$kind is watched");
	everywhere(q{SELECT username_maybe_taken('free'), username_available('free'), username_available('taken1')},
		't|t|f', 'with no filter, the indexes answer', @which);
	is($dba->query('SELECT namecheck_rebuild(), namecheck_verify()'), '400|0', 'it is rebuilt and verified');
	answers("$kind answers", @which);
	everywhere(q{SELECT state, names, key FROM namecheck_status WHERE namespace = 'default'},
		'ready|400|name', 'it has one row in the status', @which);

	create_users($type);
	$dba->query("$watch, namecheck_rebuild()");
	answers('an ordinary table answers', $dba);
	$dba->query("BEGIN; $unsafe; $convert; COMMIT");
	$dba->query(q{INSERT INTO users VALUES ('newcomer')});
	everywhere(q{SELECT username_maybe_taken('newcomer'), username_available('newcomer')},
		't|f', "it keeps its watch as $kind", @which);
	is($which[-1]->query('SELECT namecheck_rebuild()'), 401, 'it is rebuilt');
	answers('and answers', @which);

	for my $setting ('enable_local_execution = on', 'enable_local_execution = off', 'force_max_query_parallelization = on')
	{
		everywhere(
			qq{BEGIN; SET LOCAL citus.$setting; INSERT INTO users SELECT 'mine' || n FROM generate_series(1, 50) n;
			   SELECT bool_or(username_available('mine' || n)), bool_and(username_maybe_taken('mine' || n)),
					  true = ALL (usernames_maybe_taken(array_agg('mine' || n))), username_maybe_taken('free')
			   FROM generate_series(1, 50) n; ROLLBACK}, 'f|t|t|f', "a transaction sees its own rows, with $setting", @which);
	}
	everywhere(q{SELECT count(*), bool_and(username_available(s)) FROM username_suggest('taken1') s},
		'5|t', 'suggestions are available', @which);
	everywhere(
		q{BEGIN; SELECT setseed(0.5) \gset
		  INSERT INTO users SELECT unnest(ARRAY(SELECT username_suggest('taken1')));
		  SELECT setseed(0.5) \gset
		  SELECT count(*), bool_and(username_available(s)) FROM username_suggest('taken1') s; ROLLBACK},
		'5|t', 'and leave out what their own transaction has written', @which);

	$dba->query(q{SELECT namecheck_unwatch('users', 'name')});
	everywhere($our_triggers, 0, 'unwatching leaves no trigger on any node');
}
everywhere(q{SELECT username_available('x')}, 42704, 'nor a namespace');

create_users('citext');
$dba->query("$distribute; $watch, namecheck_rebuild()");
everywhere(q{SELECT bool_or(username_available('TAKEN' || n)), bool_and(username_maybe_taken('Taken' || n))
			 FROM generate_series(1, 400) n}, 'f|t', 'citext is routed without case');

create_users();
$dba->query(qq{$distribute; SELECT namecheck_watch('users', 'name', fold => 'lower', capacity => 40000), namecheck_rebuild()});
everywhere(q{SELECT bool_or(username_available('TAKEN' || n)), bool_and(username_maybe_taken('Taken' || n))
			 FROM generate_series(1, 400) n}, 'f|t', 'and so is a folded name');
is($worker->query('SELECT array_agg(capacity) FROM namecheck_shard_status()'),
	'{10000,10000}', 'each shard has its share of the capacity');
everywhere(q{SELECT usernames_maybe_taken('{{taken1,NULL},{free,taken2}}'), username_available(NULL),
					username_maybe_taken(repeat('é', 600000)), (username_check(repeat('é', 600000))).reason,
					username_available(E'it''s\\\\'), username_available('')},
	'{{t,NULL},{f,t}}||t|too_long|t|t', 'odd names travel whole');
is( $dba->query(
		q{SELECT NOT EXISTS (SELECT 1 FROM users WHERE name = 'taken7' AND (SELECT username_maybe_taken('taken7'))),
				 (SELECT bool_and(username_maybe_taken(name || 'x') IS NOT NULL AND NOT username_available(name)) FROM users)}),
	'f|t', 'a check works inside a query on the shards');
is( $dba->query(
		q{SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
		  SELECT username_maybe_taken('taken1'); RESET ALL}), "on\nt", 'and gives a maybe in a parallel query');

# Citus shortens a long name in its own way, and a rename must reach the shards.
my $long = 'x' x 60;
$dba->query(qq{DROP TABLE users; CREATE TABLE $long (name text); CREATE UNIQUE INDEX ${long}_i ON $long (name)});
$dba->query(qq{SELECT create_distributed_table('$long', 'name')});
$dba->query(qq{INSERT INTO $long SELECT 'taken' || n FROM generate_series(1, 400) n});
$dba->query(qq{SELECT namecheck_watch('$long', 'name', index_name => '${long}_i'), namecheck_rebuild()});
answers('long names of a table and an index');
$dba->query(qq{ALTER INDEX ${long}_i RENAME TO by_name; ALTER TABLE $long RENAME name TO handle});
$dba->query(qq{ALTER TABLE $long RENAME TO users; SELECT namecheck_rebuild()});
answers('renames');
$dba->query(q{ALTER TABLE users RENAME handle TO name; SELECT namecheck_rebuild()});

is( $dba->query(
		qq{BEGIN; $unsafe; SET LOCAL citus.force_max_query_parallelization = on; ALTER TABLE users DISABLE TRIGGER USER;
		   INSERT INTO users SELECT 'unseen' || n FROM generate_series(1, 50) n;
		   SELECT true = ALL (usernames_maybe_taken(array_agg('unseen' || n))) FROM generate_series(1, 50) n; ROLLBACK}),
	't', "a transaction's own bypass, on a connection for each shard");
$dba->query(q{BEGIN; SET LOCAL citus.enable_unsafe_triggers = on; ALTER TABLE users DISABLE TRIGGER USER;
			  INSERT INTO users VALUES ('unseen'); COMMIT});
everywhere(qq{SELECT username_maybe_taken('unseen'), username_available('unseen'), ($state)},
	't|f|unavailable', 'a disabled trigger');
$dba->query("$watch, namecheck_rebuild()");
answers('watching again mends it');

$worker->query(
	q{SET citus.enable_manual_changes_to_shards = on; SET citus.override_table_visibility = off;
	  SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
	  WHERE tgname ~ '^namecheck_x.*_[0-9]+$' AND tgtype & 1 = 1 LIMIT 1 \gexec
	  RESET ALL});
like($dba->query(q{SELECT state, detail FROM namecheck_status WHERE namespace = 'default'}),
	phrase('unavailable|Shard', 'namecheck_unwatch'), 'a trigger that is dropped on one shard');
everywhere(q{SELECT bool_and(username_maybe_taken('taken' || n)) FROM generate_series(1, 400) n}, 't', 'gives maybes');
everywhere(q{SELECT bool_or(username_available('taken' || n)) FROM generate_series(1, 400) n}, 55000, 'and errors');
$dba->query(qq{SELECT namecheck_unwatch('users', 'name'); $watch, namecheck_rebuild()});
answers('until the cure');

$dba->query("BEGIN; $unsafe; SELECT alter_distributed_table('users', shard_count => 6); COMMIT");
$dba->query('SELECT namecheck_rebuild()');
answers('another number of shards');
$dba->query(q{SELECT undistribute_table('users'); SELECT namecheck_rebuild()});
answers('an ordinary table again', $dba);

$dba->query(q{DROP TABLE users; CREATE TABLE users (name text PRIMARY KEY) PARTITION BY RANGE (name);
			  CREATE TABLE low PARTITION OF users FOR VALUES FROM (MINVALUE) TO ('taken3');
			  CREATE TABLE high PARTITION OF users DEFAULT});
$dba->query(qq{$distribute; INSERT INTO users SELECT 'taken' || n FROM generate_series(1, 400) n; $watch, namecheck_rebuild()});
answers('a table that is partitioned too');

# One migration does it all.
$dba->query('DROP TABLE users');
is( $dba->query(
		qq{BEGIN; SET LOCAL citus.multi_shard_modify_mode = 'sequential'; CREATE TABLE users (name text PRIMARY KEY);
		   $distribute; $watch; INSERT INTO users VALUES ('one'); SELECT namecheck_rebuild();
		   SELECT usernames_maybe_taken('{one,two}'); COMMIT}) =~ s/^\n+//rx,
	"1\n{t,f}", 'all in one transaction');

# What cannot work is refused, before or after distributing.
my %refused = (
	'distributed by another column' => [
		q{ALTER TABLE users DROP CONSTRAINT users_pkey, ADD UNIQUE (country, name); UPDATE users SET country = 'x'},
		q{SELECT create_distributed_table('users', 'country')}, $watch
	],
	'an index that ignores case' => [
		'CREATE INDEX lowered ON users (lower(name))', $distribute,
		q{SELECT namecheck_watch('users', 'name', index_name => 'lowered')}
	],
	'a single shard' => [ 'SELECT', q{SELECT create_distributed_table('users', NULL)}, $watch ],
	'replicated shards' => [ 'SELECT', "SET citus.shard_replication_factor = 2; $distribute; RESET ALL", $watch ],
	'beside an ordinary table' =>
	  [ q{CREATE TABLE orgs (slug text UNIQUE); SELECT namecheck_watch('orgs', 'slug')}, $distribute, $watch ]);

for my $case (sort keys %refused)
{
	my ($prepare, $convert, $call) = @{ $refused{$case} };

	create_users();
	$dba->query("$prepare; $convert");
	is($dba->outcome($call), '0A000', "$case: the watch is refused");

	create_users();
	$dba->query("$prepare; $call, namecheck_rebuild()");
	$dba->query("BEGIN; $unsafe; $convert; COMMIT");
	like($dba->messages, phrase('WARNING', 'no answer but "maybe"'), 'distributing a watched table warns');
	$dba->query(q{SELECT namecheck_reserve('{root}')});
	is($dba->outcome(q{INSERT INTO users VALUES ('newcomer', 'x')}), 55000, 'with a policy, new names are refused');
	is($worker->outcome(q{INSERT INTO users VALUES ('newcomer', 'x')}), 55000, 'also through a worker');
	is($dba->outcome(q{UPDATE users SET name = name; DELETE FROM users WHERE name = 'taken1'}), '', 'but no other write');
	$dba->query(q{SELECT namecheck_unreserve('{root}'), namecheck_set_option('exclusive', 'off')});
	is($dba->outcome(q{INSERT INTO users VALUES ('newcomer', 'x')}), '', 'with none, writes go on');
	my $scope = $case =~ /another/x ? q{'{"country": "x"}'} : q{'{}'};
	everywhere(qq{SELECT username_maybe_taken('newcomer', scope => $scope), ($state)}, 't|unavailable', 'with maybes');
	is($dba->outcome(qq{SELECT username_available('free', scope => $scope)}), '0A000', 'and no exact answer');
	like($worker->outcome(qq{SELECT username_available('free', scope => $scope)}), qr/^(0A000|55000)$/x, 'on any node');
}

create_users();
$dba->query("$distribute; $watch, namecheck_rebuild()");
is($dba->outcome("SELECT $_"), '0A000', "$_ is refused") for 'namecheck_audit()', q{namecheck_export('users', 'name')};
my $shard = $worker->query('SELECT min(table_name::text) FROM namecheck_shard_status()');
is($worker->outcome("SELECT namecheck_watch('$shard', 'name', 'other')"), '0A000', 'and so is watching one shard');

$dba->query('DROP EXTENSION namecheck CASCADE');
everywhere($our_triggers, 0, 'dropping the extension leaves no trigger');

$dba->query(q{CREATE EXTENSION namecheck VERSION '1.0'});
create_users();
$dba->query("$watch, namecheck_reserve('{root}'), namecheck_rebuild()");
answers('under the 1.0 catalog, an ordinary table answers', $dba);
$dba->query("BEGIN; $unsafe; $distribute; COMMIT");
like($dba->error(q{INSERT INTO users VALUES ('newcomer')}), phrase('55000', 'ALTER EXTENSION'), 'a distributed one takes no new name');
$dba->query(q{SELECT namecheck_unreserve('{root}'); INSERT INTO users VALUES ('newcomer')});
everywhere(qq{SELECT username_maybe_taken('newcomer'), ($state)}, 't|unavailable', 'without a policy it does, and gives maybes');
is($dba->outcome($_), '0A000', 'and is refused') for $watch, q{SELECT username_available('free')};

$_->quit for @sessions;
done_testing();
