# Rebuilds, held between two ranges while something is done to them.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Tables qw(users);

my $node = start_quiet_node(
	'rebuild', q{
	namecheck.memory = 1MB
	namecheck.debug_range_lock = 1
	max_prepared_transactions = 2});
my $observer = observer($node);
my ($builder, $other) = map { session($node) } 1 .. 2;
my $rebuild = 'SELECT namecheck_rebuild()';
my %unbuilt = (state => 'building', detail => phrase('no filter yet'));

# A table of 17 blocks, with no filter yet.  No snapshot is left to hold up VACUUM.
sub fresh_table
{
	my ($setup) = @_;

	$observer->commit;
	$observer->query('DROP TABLE IF EXISTS users;' . users(3000) . ($setup // ''));
	$observer->query(q{SELECT namecheck_watch('users', 'name')});
	$observer->begin(snapshot => 0);
	return;
}

sub start_build
{
	my ($who) = @_;

	$observer->hold_builds;
	$who eq 'worker' ? $observer->ask_for_worker : $builder->start($rebuild);
	$observer->wait_for_progress;
	return;
}

sub finish_build
{
	my ($who) = @_;

	$observer->release_builds;
	$builder->finish if $who ne 'worker';
	$observer->wait_until_ready;
	return;
}

# "before" and "during" run in one session, which also runs "after" once the
# build has ended.  "staged" must be true after "during", or the case is void.
my @cases = (
	{
		name => 'an open insert',
		before => q{BEGIN; INSERT INTO users VALUES (0, 'early')},
		during => q{INSERT INTO users SELECT 0, 'during' || i FROM generate_series(1, 500) AS i},
		after => q{INSERT INTO users VALUES (0, 'late'); COMMIT}
	},
	{
		name => 'an open rename and an open delete, rolled back',
		before => q{BEGIN; UPDATE users SET name = name || 'x' WHERE id % 2 = 0},
		during => 'DELETE FROM users',
		after => 'ROLLBACK'
	},
	{
		name => 'a prepared transaction',
		before => q{BEGIN; INSERT INTO users VALUES (0, 'prepared'); PREPARE TRANSACTION 'a'},
		during => q{BEGIN; DELETE FROM users; PREPARE TRANSACTION 'b'},
		after => q{COMMIT PREPARED 'a'; ROLLBACK PREPARED 'b'}
	},
	{
		name => 'a sign-up behind the scan',
		setup => 'DELETE FROM users WHERE id < 700; VACUUM users',
		during => q{INSERT INTO users SELECT 0, 'behind' || i FROM generate_series(1, 300) AS i},
		staged => q{count(*) > 100 FROM users WHERE id = 0 AND ctid < '(4,0)'}
	},
	{
		name => 'rows that move behind the scan',
		setup => 'DELETE FROM users WHERE id < 700; VACUUM users',
		during => 'UPDATE users SET id = -id WHERE id BETWEEN 1500 AND 1900; VACUUM users',
		staged => q{count(*) > 100 FROM users WHERE id < 0 AND ctid < '(4,0)'}
	},
	{
		name => 'VACUUM cutting off the end',
		setup => 'DELETE FROM users WHERE id > 1000',
		during => 'VACUUM users',
		staged => q{pg_relation_size('users') / 8192 < 8}
	},
	{
		name => 'VACUUM FULL',
		setup => 'DELETE FROM users WHERE id < 2000',
		during => 'VACUUM FULL users'
	},
	{
		name => 'a rewrite of every name',
		during => q{ALTER TABLE users ALTER name TYPE text USING 'new' || name}
	},
	{
		name => 'a bypass behind the scan',
		setup => 'DELETE FROM users WHERE id < 700; VACUUM users',
		during => q{ALTER TABLE users DISABLE TRIGGER ALL;
					INSERT INTO users SELECT 0, 'smuggled' || i FROM generate_series(1, 300) AS i;
					SELECT namecheck_watch('users', 'name')},
		staged => q{count(*) > 100 FROM users WHERE id = 0 AND ctid < '(4,0)'}
	},
	{
		name => 'a new key',
		during => 'CREATE UNIQUE INDEX ON users (upper(name))'
	},
	{
		name => 'a write behind the scan under a key that came and went',
		setup => 'DELETE FROM users WHERE id < 700; VACUUM users',
		during => q{BEGIN; CREATE UNIQUE INDEX folded ON users (upper(name));
					INSERT INTO users SELECT 0, 'behind' || i FROM generate_series(1, 300) AS i;
					DROP INDEX folded; COMMIT},
		staged => q{count(*) > 100 FROM users WHERE id = 0 AND ctid < '(4,0)'}
	},
	{
		name => 'dead rows whose TOAST is gone',
		setup => q{
			ALTER TABLE users DROP CONSTRAINT users_name_key, ALTER name SET STORAGE EXTERNAL;
			CREATE UNIQUE INDEX ON users (md5(name));
			INSERT INTO users VALUES (0, repeat('long', 3000)), (-1, repeat('kept', 3000));
			DELETE FROM users WHERE id = 0},
		during => q{SELECT 'VACUUM ' || reltoastrelid::regclass FROM pg_class WHERE relname = 'users' \gexec}
	});

for my $who (qw(worker session))
{
	for my $case (@cases)
	{
		my $label = "$who, $case->{name}";

		fresh_table($case->{setup});
		$other->query($case->{before} // '');
		start_build($who);
		$observer->expect("$label, halfway", state => 'building', detail => phrase('being built now'))
		  if $case == $cases[0];
		$other->query($case->{during});
		is($other->query("SELECT $case->{staged}"), 't', "$label is staged") if $case->{staged};
		finish_build($who);
		$other->query($case->{after} // '');
		$observer->expect($label, exact => 0);
	}
}

# A source stays ready while its replacement is built.
fresh_table();
$observer->query("$rebuild; DELETE FROM users WHERE id % 3 = 0");
my $deleted = q{SELECT count(*) FROM generate_series(3, 3000, 3) AS i
				WHERE username_maybe_taken('user' || i)};
my $built_at = $observer->status('built_at');

start_build('session');
is($observer->status('progress = 4.0 / (pg_relation_size(table_name) / 8192)'),
	't', 'progress is the share of blocks read');
$other->query(q{INSERT INTO users VALUES (0, 'meanwhile')});
$observer->expect('during a replacement');
is($observer->query($deleted), 1000, 'deleted names are still in the old filter');

$observer->query('SELECT pg_cancel_backend(' . $builder->pid . ')');
like($builder->finish_error, qr/57014/x, 'a rebuild can be cancelled');
$observer->release_builds;
$observer->expect('after a cancel');
is($observer->status('built_at, progress'), "$built_at|", 'the old filter stays, and the new one goes');

start_build('session');
$observer->query('SELECT pg_terminate_backend(' . $builder->pid . ', 180000)');
$builder->finish_error;
$builder->quit;
$builder = session($node);
$observer->release_builds;
$observer->expect('after a terminated session');
is($observer->status('built_at, progress'), "$built_at|", 'likewise');

is($builder->query($rebuild), 2001, 'a rebuild returns the names read');
cmp_ok($observer->query($deleted), '<', 20, 'and frees deleted names');

# The second rebuild takes over, since the first stands still.
start_build('session');
is($other->query("SET namecheck.debug_range_lock = 0; $rebuild"), 2001, 'a second rebuild ends first');
$other->query(q{INSERT INTO users VALUES (0, 'between')});
$observer->expect('after the second');
$observer->release_builds;
is($builder->finish, 2002, 'the first starts again');
$observer->expect('after both');

$other->query('RESET namecheck.debug_range_lock');
start_build('session');
$other->start($rebuild);
$observer->wait_until_blocked($other);
$observer->release_builds;
is($builder->finish . ' ' . $other->finish, '2002 2002', 'two rebuilds at once both finish');
$observer->expect('after two at once');

fresh_table();
start_build('worker');
is($other->query("SET namecheck.debug_range_lock = 0; $rebuild"), 3000, 'a rebuild takes over from a worker');
$observer->wait_for_no('worker');
$observer->release_builds;
$observer->expect('after taking over');

fresh_table();
start_build('worker');
$observer->query('SELECT pg_terminate_backend(pid) FROM (' . $observer->processes('worker') . ') AS worker');
$observer->wait_for_no('worker');
$observer->release_builds;
is($observer->status('progress'), '', 'a terminated worker leaves no build');
$observer->expect('after a terminated worker', %unbuilt);
$observer->recover('after a terminated worker');

my %rolled_back = (
	'DELETE FROM users' => {},
	q{UPDATE users SET name = name || 'x'} => {},
	'SAVEPOINT s; DELETE FROM users; SAVEPOINT t' => {},
	'TRUNCATE users' => { state => 'stale', detail => phrase('have changed') },
	'CREATE UNIQUE INDEX ON users (upper(name))' =>
	  { state => 'stale', detail => phrase('The key has changed') });

for my $change (sort keys %rolled_back)
{
	$builder->query("BEGIN; $change; $rebuild; ROLLBACK");
	$observer->expect("a rebuild after $change, rolled back", %{ $rolled_back{$change} });
	$observer->recover($change) if %{ $rolled_back{$change} };
}

$builder->query(q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM users});
$other->query(q{INSERT INTO users VALUES (0, 'unseen')});
$builder->query("$rebuild; COMMIT");
$observer->expect('a rebuild under an old snapshot');

start_build('session');
$other->query('DROP TABLE users');
$observer->release_builds;
is($builder->finish, 0, 'a table can be dropped during its rebuild');
$observer->shared_memory_is_empty('no build has left memory behind');

$_->quit for $observer, $builder, $other;
done_testing();
