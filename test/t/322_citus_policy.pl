# Every node of a Citus cluster has the same policy and holds, also one that comes later.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster start_spare address shard_of node_of move_call node_call rolled_back);

my @nodes = start_cluster(2, 'citus.distributed_deadlock_detection_factor = 1');
my @sessions = map { session($_) } @nodes;
my ($dba, $first, $second) = @sessions;

sub everywhere
{
	my ($sql, $expected, $label) = @_;

	return is_deeply([ map { $_->outcome($sql) } @sessions ], [ ($expected) x @sessions ], $label);
}

# A check and a write agree on each name, from every node.
sub judged
{
	my ($label, %reasons) = @_;

	for my $name (sort keys %reasons)
	{
		my $reason = $reasons{$name};
		my $state = { available => '', taken => 23505 }->{$reason} // 23514;

		everywhere("SELECT reason FROM username_check('$name')", $reason, "$label: $name is $reason");
		is_deeply([ map { rolled_back($_, "INSERT INTO users VALUES ('$name')") } @sessions ],
			[ ($state) x @sessions ], 'and a write agrees');
	}
	return;
}

$dba->query(q{CREATE ROLE owner LOGIN; GRANT ALL ON SCHEMA public TO owner});
my $owner = session($nodes[0], 'postgres', '--username=owner');

# Names that the policy would refuse are there before the table is distributed.
$owner->query(
	q{CREATE TABLE users (name text PRIMARY KEY CHECK (name !~ '^0')); INSERT INTO users VALUES ('alice'), ('admin'), ('X');
	  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin, root, sys*}'),
			 namecheck_set_option('owners', 'owner'), username_hold('early', 'early bird');
	  SET citus.enable_unsafe_triggers = on; SELECT create_distributed_table('users', 'name')});
unlike($owner->messages, qr/WARNING/x, 'an ordinary role distributes its table');
$owner->query(q{SELECT namecheck_block('{darn}'), namecheck_allow('{system}'), namecheck_set_option('pattern', '[^q].*'),
					   namecheck_reserve('{soon}', expires_at => now() + '1 day'), namecheck_rebuild()});

my %policy = (
	alice => 'taken', root => 'reserved', soon => 'reserved', sysop => 'reserved', system => 'available',
	darn_it => 'blocked', ab => 'too_short', Bob => 'bad_character', quux => 'bad_format', '007' => 'bad_format',
	early => 'held', bob => 'available');
judged('policy', %policy);
everywhere(q{SELECT usernames_maybe_taken('{root, sysop, darn_it, early, unused}')}, '{t,t,t,t,f}', 'the fast check knows it');
everywhere(q{SELECT username_explain('aé b') ->> 'position', username_explain('007') ->> 'constraint' ~ '^users_name_check',
					username_explain('sysop') ->> 'entry', username_explain('early') ? 'until',
					username_normalize(' Bob '), namecheck_rules() ->> 'min_length'},
	'2|t|sys*|t|bob|3', 'so do the particulars');

$owner->query(q{SELECT namecheck_set_option('patterns', '[{"pattern": "[^z].*", "message": {"en": "No z.", "de": "Kein z."}}]')});
for my $session (@sessions)
{
	$session->query(q{SET namecheck.language = 'de-AT, en;q=0.5'});
	is( $session->query(q{SELECT string_agg(message, ' ') FROM unnest('{zed, a!}'::text[]) name, username_check(name)}),
		'Kein z. Ein Name darf kein "!" enthalten. Erlaubt sind a-z, 0-9, ".", "_" oder "-".', 'a check is in the language');
	like($session->error(q{INSERT INTO users VALUES ('zed')}), phrase('[namecheck_bad_format]', 'Kein z.'), 'so is a write');
	$session->query('RESET namecheck.language');
	like($session->error(q{INSERT INTO users VALUES ('zed')}), phrase('No z.'), 'until it is reset');
}
$owner->query(q{SELECT namecheck_set_option('patterns', NULL)});

$owner->query(q{SELECT namecheck_unreserve('{root}'), namecheck_unblock('{darn}'), namecheck_set_rules(min_length => 2)});
judged('changed', root => 'available', darn_it => 'available', ab => 'available');
$owner->query(q{SELECT namecheck_reserve('{root}'), namecheck_block('{darn}'), namecheck_set_rules()});

$owner->query(q{SELECT namecheck_set_option('languages', 'ru')});
judged('languages', 'иван' => 'available', 'ивaн' => 'mixed_scripts');
everywhere(q{SELECT username_normalize('ＩＶＡＮ'), message FROM username_check('ивaн')},
	'ivan|' . $owner->query(q{SELECT message FROM username_check('ивaн') WHERE message ~ 'и.*"a"'}),
	'every node tidies for them, and names the characters that clash');
$owner->query(q{SELECT namecheck_set_option('mixed_scripts', 'on')});
judged('mixed_scripts', 'ивaн' => 'available');
$owner->query(q{SELECT namecheck_set_option('languages', NULL), namecheck_set_option('mixed_scripts', NULL)});

my $document = $owner->query('SELECT namecheck_policy()');

$owner->query(q{SELECT namecheck_apply('{"preset": "subdomain", "blocked": ["toad"], "moderators": ["owner"]}')});
judged('a document', wpad => 'reserved', 'a-toad' => 'blocked', darn => 'available', soon => 'reserved');
everywhere('SELECT namecheck_policy()', '{"preset": "subdomain", "blocked": ["toad"], "version": 1, "moderators": ["owner"]}',
	'every node has the document');
is($first->outcome(q{SELECT namecheck_apply('{}')}), '0A000', 'a worker cannot apply one');
is($owner->outcome(q{SELECT namecheck_apply('{"cooldown": "1 day"}')}), '0A000', 'nor can it ask for what Citus lacks');
$owner->query("SELECT namecheck_apply('$document')");
everywhere('SELECT namecheck_policy()', $document, 'the earlier document restores the policy');

is(rolled_back($owner, q{SELECT namecheck_reserve('{brief}'); SELECT reason FROM username_check('brief')}),
	"\nreserved", 'a transaction sees its own change');
is(rolled_back($owner, q{SELECT namecheck_reserve('{brief}'); INSERT INTO users VALUES ('brief'), ('one'), ('two')}),
	23514, 'so do its writes');
$owner->query(q{BEGIN; SELECT namecheck_reserve('{kept}'); SAVEPOINT s; SELECT namecheck_reserve('{brief}'); ROLLBACK TO s; COMMIT});
$dba->query(q{INSERT INTO namecheck_reservation VALUES ('default', 'by.hand'); DELETE FROM namecheck_data.namecheck_reservation WHERE name = 'soon'});
judged('rollbacks and plain writes', brief => 'available', kept => 'reserved', 'by.hand' => 'reserved', soon => 'available');
delete $policy{soon};

is( rolled_back(
		$dba, q{SET LOCAL citus.force_max_query_parallelization = on; UPDATE users SET name = name WHERE length(name) = 0;
				SELECT namecheck_reserve(array_agg('late' || n)) FROM generate_series(1, 20) n;
				SELECT bool_or(username_available('late' || n)) FROM generate_series(1, 20) n}),
	'0A000', 'a connection that cannot see a change gives no answer');
is( rolled_back(
		$dba, q{SET LOCAL citus.force_max_query_parallelization = on; UPDATE users SET name = name WHERE length(name) = 0;
				SELECT namecheck_reserve('{late}');} . join '', map {"INSERT INTO users VALUES ('other$_');"} 1 .. 20),
	55000, 'and takes no new name');
is($first->outcome("SELECT namecheck_$_"), '0A000', "a worker refuses $_") for q{reserve('{x}')}, q{set_option('owners', NULL)};
is($owner->outcome("SELECT namecheck_set_option($_)"), '0A000', "$_ is refused") for q{'lookalikes', 'on'}, q{'cooldown', '1 day'};

everywhere(q{SET namecheck.enforce = off; INSERT INTO users VALUES ('root'); RESET namecheck.enforce;
			 DELETE FROM users WHERE name = 'root' RETURNING name}, 'root', 'namecheck.enforce reaches the shards');

# Holds
is($first->query(q{SELECT available FROM username_hold('carol', 'token')}), 't', 'a worker takes a hold');
judged('held', carol => 'held');
everywhere(q{SELECT reason FROM username_hold('carol', 'another')}, 'held', 'nobody else gets it');
is($second->query(q{SELECT available FROM username_hold('caroline', 'token')}), 't', 'the holder types on');
judged('replaced', carol => 'available', caroline => 'held');
is(rolled_back($dba, q{SELECT username_release('caroline', 'token'), available FROM username_hold('dave', 'dave')}), 't|t', 'a rollback');
judged('rolled back', caroline => 'held', dave => 'available');

for my $write (
	q{SELECT set_config('namecheck.holder', 'token', true); INSERT INTO users VALUES ('caroline')},
	q{SET LOCAL namecheck.holder = 'token'; SAVEPOINT s; INSERT INTO users VALUES ('other'); RELEASE s; INSERT INTO users VALUES ('caroline')},
	q{SET LOCAL namecheck.holder = 'token'; INSERT INTO users SELECT 'caroline' UNION SELECT 'many' || n FROM generate_series(1, 9) n},
	qq{SET LOCAL namecheck.holder = 'token'; COPY users FROM STDIN;\ncaroline\n\\.\nSELECT})
{
	like(rolled_back($_, "$write; SELECT 'written'"), qr/written\z/x, 'the holder can write the name') for @sessions;
}
is(rolled_back($dba, q{SET LOCAL namecheck.holder = 'token'; INSERT INTO users VALUES ('other');
					   SET LOCAL namecheck.holder = ''; INSERT INTO users VALUES ('caroline')}), 23514, 'but not once it is nobody');
is($dba->outcome(q{SET namecheck.holder = 'token'; INSERT INTO users VALUES ('caroline'); RESET namecheck.holder}),
	'', 'also in a statement of its own');
is($second->query(q{SELECT username_release('early', 'early bird')}), 't', 'a hold is released');
judged('used and released', caroline => 'taken', early => 'available');
$owner->query(q{SELECT username_hold('freed', 'f'), namecheck_grant('freed', 'g'), namecheck_grant('root', 'g'), namecheck_grant('sys*', 'g')});
is($first->query(q{SELECT namecheck_release('freed'), namecheck_release('sys*')}), '2|1', 'a worker releases names');
$second->query(q{BEGIN; SET LOCAL namecheck.holder = 'g'; INSERT INTO users VALUES ('root')});
$owner->start(q{SELECT namecheck_release('root')});
$dba->wait_until_blocked($owner);
$second->query('ROLLBACK');
is($owner->finish, 1, 'a release waits for a write that has the grant');
everywhere(q{SELECT count(*) FROM namecheck_data.holds() WHERE name IN ('freed', 'root', 'sys*')}, 0, 'and no node keeps a copy');
judged('released by name', freed => 'available');

$dba->query(q{SELECT username_hold('early', 'early bird')});

$owner->query(q{SELECT namecheck_grant('root', 'invited')});
everywhere(q{BEGIN; SET LOCAL namecheck.holder = 'invited'; SELECT username_available('root');
			 INSERT INTO users VALUES ('root'); ROLLBACK}, 't', 'a grant');

sub races
{
	my ($name) = @_;
	my $hold = q{SELECT reason FROM username_hold};

	for my $race ([ "$hold('${name}1', 'a')", "$hold('${name}1', 'b')", 'held' ],
		[ "$hold('${name}2', 'a')", "INSERT INTO users VALUES ('${name}2')", 23514 ],
		[ "INSERT INTO users VALUES ('${name}3')", "$hold('${name}3', 'b')", 'taken' ])
	{
		my ($earlier, $later, $outcome) = @{$race};

		$first->query("BEGIN; $earlier");
		$second->start($later);
		$dba->wait_until(
			q{EXISTS (SELECT FROM run_command_on_all_nodes('SELECT bool_or(NOT granted) FROM pg_locks') WHERE result = 't')});
		$first->query('COMMIT');
		is($second->finish_outcome, $outcome, "the later of two loses: $later");
	}
	return;
}
races('raced');

# Each waits on its own node for the other, which only Citus can see.  Each node may choose its own victim.
my %name_on = map { node_of($dba, $_, @nodes)->name => $_ } map { "cross$_" } 1 .. 20;
$first->query("BEGIN; SELECT username_hold('$name_on{worker2}', 'first')");
$second->query("BEGIN; SELECT username_hold('$name_on{worker1}', 'second')");
$first->start("INSERT INTO users VALUES ('$name_on{worker1}')");
$second->start("INSERT INTO users VALUES ('$name_on{worker2}')");
like(join(' ', sort map { $_->finish_outcome } $first, $second), qr/^(40P01)?[ ]40P01$/x, 'a deadlock across nodes is ended');
$_->query('ROLLBACK') for $first, $second;

# A later node, which then gets every shard.
push @nodes, start_spare('later');
$dba->query('BEGIN; SELECT citus_add_node(' . address($nodes[-1]) . ')');
$first->start(q{SELECT available FROM username_hold('between', 'a worker that has not heard')});
$owner->wait_until(q{EXISTS (SELECT FROM pg_locks WHERE relation = 'pg_dist_node'::regclass AND NOT granted)});
$dba->query('COMMIT');
is($first->finish, 't', 'a hold waits for a node that is being added');
$policy{between} = 'held';
push @sessions, session($nodes[-1]);
everywhere(q{SELECT namecheck_rules() ->> 'min_length', (SELECT count(*) FROM username_suggest('alice'))}, '3|5', 'a new node has the rules');
for my $name (sort keys %policy, 'caroline')
{
	my $from = node_of($dba, $name, @nodes);

	$dba->query(move_call(shard_of($name), $from, $nodes[-1], 'block_writes')) if $from != $nodes[-1];
}
judged('on the new node', %policy, caroline => 'taken');

# One that was away, and missed a change.
$dba->query('SELECT citus_disable_node(' . address($nodes[1]) . ', synchronous => true)');
$owner->query(q{SELECT namecheck_reserve('{meanwhile}'), namecheck_unreserve('{kept}')});
$dba->query('SELECT citus_activate_node(' . address($nodes[1]) . ')');
is($first->query(q{SELECT array_agg(name) FROM namecheck_data.namecheck_reservation WHERE name IN ('meanwhile', 'kept')}),
	'{meanwhile}', 'a node that is activated again catches up');

$owner->query('SELECT namecheck_verify()');
unlike($owner->messages, qr/differ/x, 'all copies are alike');
is($first->outcome('TRUNCATE namecheck_data.namecheck_word'), '0A000', 'a worker empties no table');
$first->query('SELECT ' . node_call('store_rows', \2, '[]', undef));
$owner->query('SELECT namecheck_verify()');
like($owner->messages, phrase('WARNING', 'copies of the policy differ'), 'one that is not is found');

# One that lacks its copy does not guess.
$sessions[-1]->query('SELECT ' . node_call('store_rows', \3, '[]', undef));
everywhere(q{SELECT username_maybe_taken('bob')}, 't', 'a node with no copy gives maybes');
everywhere(q{SELECT username_available('bob')}, 55000, 'and errors');
like($dba->query(q{SELECT state, detail FROM namecheck_status WHERE namespace = 'default'}),
	phrase('unavailable|Shard', 'does not have all'), 'the status says so');
is($sessions[-1]->outcome("SELECT $_"), 55000, "also for $_") for 'namecheck_rules()', q{username_normalize('A')};
like($dba->error(q{INSERT INTO users VALUES ('bob')}),
	phrase('55000', 'does not have all of namespace', 'repeat the namecheck_watch()'), 'a new name is refused, with the cure');
is(rolled_back($dba, q{SET LOCAL citus.propagate_set_commands = local;
					   SET LOCAL namecheck.sender_has_no_policy = on; INSERT INTO users VALUES ('bob')}),
	55000, "whatever the sender says, if what is left shows a policy");
is(rolled_back($dba, q{SET LOCAL namecheck.enforce = off; INSERT INTO users VALUES ('bob')}), '', 'unless nothing is enforced');
$owner->query(q{SELECT namecheck_watch('users', 'name')});
judged('watching again mends it', %policy);
$owner->query('SELECT namecheck_verify()');
unlike($owner->messages, qr/differ/x, 'on all nodes');

# Two tables
$owner->query(
	q{CREATE TABLE orgs (slug text PRIMARY KEY); INSERT INTO orgs VALUES ('acme'), ('alice'), ('root');
	  SELECT create_distributed_table('orgs', 'slug', colocate_with => 'users');
	  SELECT namecheck_watch('orgs', 'slug'), namecheck_set_option('exclusive', 'on'), namecheck_rebuild()});
judged('exclusive', acme => 'taken', bob => 'available');
$owner->query(q{SELECT undistribute_table('orgs')});
is_deeply([ map { $_->outcome(q{SELECT username_available('acme')}) } $dba, $first ],
	[ '0A000', 55000 ], 'a table that leaves the workers is not forgotten there');
$owner->query(q{SELECT create_distributed_table('orgs', 'slug', colocate_with => 'users')});
judged('old names do not stop its return', acme => 'taken', bob => 'available');
$owner->query('DROP TABLE orgs');
judged('and it can be dropped', acme => 'available');

# A reference table has all names on each node, so look-alikes work.
$owner->query(
	q{DROP TABLE users; CREATE TABLE users (name text PRIMARY KEY); CREATE INDEX ON users (username_lookalike_key(name));
	  INSERT INTO users VALUES ('modern'); SELECT create_reference_table('users');
	  SELECT namecheck_watch('users', 'name'), namecheck_set_option('lookalikes', 'on'), namecheck_rebuild()});
$second->query(q{SELECT username_hold('lumen', 'lamp')});
judged('reference', modern => 'taken', rnodern => 'too_similar', lumen => 'held', '1umen' => 'too_similar',
	'mo.dern' => 'too_similar', moderh => 'available', iumen => 'available', root => 'reserved', bob => 'available');
is($owner->query(q{SELECT username_explain('rnodern') ->> 'similar_to'}), 'modern', 'the owner learns the look-alike');
is($first->outcome(q{BEGIN; SET LOCAL namecheck.holder = 'lamp'; INSERT INTO users VALUES ('lumen'); COMMIT}), '', 'its holder writes');
races('again');

# Two workers would each settle a hold before either has sent a copy, if they did not take turns.
$dba->query('BEGIN; LOCK namecheck_data.namecheck_hold IN EXCLUSIVE MODE');
$first->start(q{SELECT available FROM username_hold('tied', 'first')});
$second->start(q{SELECT available FROM username_hold('tied', 'second')});
$owner->wait_until('(SELECT count(*) FROM pg_locks WHERE NOT granted) = 2');
$dba->query('COMMIT');
is(join('', sort map { $_->finish_outcome } $first, $second), 'ft', 'of two holds at once on a reference table, one wins');

# Reservations that matched by a custom key cannot be applied without its index.
for my $when (qw(before after))
{
	my $index = qq{CREATE UNIQUE INDEX dotless ON $when (replace(name, '.', ''))};
	my $watch = qq{SELECT namecheck_watch('$when', 'name', '$when'), namecheck_reserve('{root}', '$when')};

	$owner->query(qq{CREATE TABLE $when (name text CONSTRAINT plain UNIQUE); SELECT create_reference_table('$when')});
	$owner->query($_) for $when eq 'before' ? ($index, $watch) : ($watch, $index), "ALTER TABLE $when DROP CONSTRAINT plain";
	everywhere("INSERT INTO $when VALUES ('ro.ot')", 23514, "an index from $when the watch finds a reservation");
	$owner->query('DROP INDEX dotless');
	everywhere("INSERT INTO $when VALUES ('ro.ot')", 55000, 'and without it a new name is refused');
}

$_->quit for @sessions, $owner;
done_testing();
