# The server's side of the mirror protocol: when a copy stays good, and when not.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session phrase);
use Namecheck::Mirror;
use Namecheck::Tables qw(users);

my $node = start_quiet_node('mirror');
my $dba = session($node);
my $other = session($node);
my $mirror = Namecheck::Mirror->new(session($node));

sub rebuild
{
	return $dba->query(
		q{SELECT namecheck_rebuild(namespace) FROM namecheck_status WHERE state <> 'ready'});
}

sub define_valid
{
	my ($refused) = @_;

	return "CREATE OR REPLACE FUNCTION valid(name text) RETURNS bool IMMUTABLE RETURN name <> '$refused';";
}

like($mirror->describe, phrase('unsupported: ', 'default'), 'no source');
$dba->query(users(1000) . q{SELECT namecheck_watch('users', 'name')});
like($mirror->describe, phrase('waiting: ', 'users', 'namecheck_rebuild()'), 'no filter yet');
rebuild();
is($mirror->describe, 'ready: new', 'a first description');

my $bytes = $mirror->{description}{filters}[0]{bytes};
my $export = q{SELECT encode(substr(namecheck_export('users', 'name')::bytea, 29), 'hex')};
is($mirror->piece(0, 0, 7) . $mirror->piece(0, 7, $bytes - 7),
	$dba->query($export), 'the pieces are the bits of an export');
is($mirror->poll, 'current: 0', 'an idle poll');

$dba->query(q{BEGIN; INSERT INTO users VALUES (0, 'alice')});
is($mirror->poll($other), 'current: 1', 'a row is there before its commit, by any session');
is_deeply($mirror->{hashes}, ['4da10dd61a0116b0'], 'with the hash that the format specifies');
$dba->query(q{COMMIT; UPDATE users SET name = 'bob' WHERE id = 0});
is($mirror->poll, 'current: 2', 'a rename sends both names');

$dba->query('UPDATE users SET id = id + 1') for 1 .. 3;
is($mirror->poll, 'current: 0', 'updates of another column are not sent');

$dba->query(q{INSERT INTO users VALUES (0, 'carol'); SELECT namecheck_rebuild()});
is($mirror->piece(0, 0, 7), 'out of date', 'a rebuild ends a download');
is($mirror->poll, 'current: 1', 'but not a copy');
is($mirror->describe, 'ready: keep', 'which is kept');
is($mirror->describe(0), 'ready: new', 'unless it is unfinished');

# Each of these leaves the filters that are copied already as good as they were.
for (
	[ 'rules', q{SELECT namecheck_set_rules()}, 'keep' ],
	[ 'languages', q{SELECT namecheck_set_option('languages', 'de')}, 'keep' ],
	[ 'a wildcard', q{SELECT namecheck_reserve('{adm*}')}, 'keep' ],
	[ 'a blocked word', q{SELECT namecheck_block('{darn}')}, 'keep' ],
	[ 'a pattern', q{SELECT namecheck_set_option('pattern', '[a-z].*')}, 'keep' ],
	[ 'another pattern', q{SELECT namecheck_set_option('pattern', '[a-y].*')}, 'keep' ],
	[ 'a list of patterns', q{SELECT namecheck_set_option('patterns', '[{"pattern": ".{2,}"}]')}, 'keep' ],
	[ 'a constraint', q{ALTER TABLE users ADD CHECK (name <> 'x')}, 'keep' ],
	[
		'a constraint with a function',
		define_valid('y') . 'ALTER TABLE users ADD CHECK (valid(name))', 'keep'
	],
	[ 'another body for that function', define_valid('z'), 'keep' ],
	[ 'a shorter column', q{SELECT namecheck_set_rules(max_length => 20)}, 'keep' ],
	[ 'a first reservation', q{SELECT namecheck_reserve('{root}')}, 'keep new' ],
	[ 'a first hold', q{SELECT username_hold('dave', 'token')}, 'keep new keep' ],
	[
		'a bypassed trigger',
		q{ALTER TABLE users DISABLE TRIGGER USER; INSERT INTO users VALUES (0, 'eve');
		  SELECT namecheck_watch('users', 'name')}, 'new keep keep'
	],
	[ 'another key', q{CREATE UNIQUE INDEX lowered ON users (lower(name))}, 'new keep keep' ],
	[
		'a row under another key, which has gone again',
		q{DROP INDEX lowered; INSERT INTO users VALUES (0, 'frank');
		  CREATE UNIQUE INDEX lowered ON users (lower(name))}, 'new keep keep'
	],
	[
		'an overrun ring',
		q{BEGIN; INSERT INTO users SELECT 0, 'bulk' || i FROM generate_series(1, 1025) i; ROLLBACK},
		'new keep keep'
	])
{
	my ($label, $change, $filters) = @$_;

	$dba->query($change);
	my $first = $mirror->poll;
	rebuild();
	is_deeply(
		[ $first, $mirror->describe, $mirror->poll($other) =~ s/:.*//xr ],
		[ 'out of date', "ready: $filters", 'current' ], $label);
}

$dba->query(q{SELECT namecheck_reserve('{staff}'), username_hold('grace', 'token')});
is($mirror->poll, 'current: 0 1 1', 'later holds and reservations come as hashes');

# A copy that has filled up is replaced once the server has better bits.
for my $round (1 .. 5)
{
	$dba->query("INSERT INTO users SELECT 0, 'r${round}n' || i FROM generate_series(1, 1000) i");
	is($mirror->poll, 'current: 1000 0 0', "growth, round $round");
}
$dba->query('SELECT namecheck_rebuild()');
is($mirror->poll . ', ' . $mirror->describe, 'out of date, ready: new keep keep', 'a full copy');

# One session has cached a wildcard that the other will find expired.
$dba->query(q{SELECT namecheck_reserve('{brief*}', expires_at => now() + '0.3 s')});
$mirror->describe;
$mirror->poll($other);
$dba->wait_until(q{username_available('briefly')});
my $agreed;
for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	$mirror->describe;
	last if $agreed = $mirror->poll($other) eq 'current: 0 0 0' && !@{ $mirror->{description}{lists}{hidden_parts} };
	$dba->query('SELECT pg_sleep(0.1)');
}
ok($agreed, 'sessions come to agree on the description');

for (
	[ 'a scope of dates', 'UNIQUE (name, id)); ALTER TABLE odd ALTER id TYPE date USING (NULL', 'reproduce the key' ],
	[ 'an expression', q{UNIQUE (name)); CREATE UNIQUE INDEX ON odd (md5(name)}, 'unique index' ],
	[ 'char(n)', 'UNIQUE (name)); ALTER TABLE odd ALTER name TYPE char(9', 'reproduce the key' ])
{
	my ($label, $index, $why) = @$_;

	$dba->query(
		qq{CREATE TABLE odd (id int, name text, CONSTRAINT chosen $index);
		   SELECT namecheck_watch('odd', 'name', 'odd', 'chosen'), namecheck_rebuild('odd')});
	like(Namecheck::Mirror->new($dba, 'odd')->describe, phrase('unsupported: ', $why), $label);
	$dba->query('DROP TABLE odd');
}

$dba->query(
	q{CREATE TABLE counted (name text UNIQUE); INSERT INTO counted VALUES ('a'), ('b');
	  SELECT namecheck_watch('counted', 'name', 'counted', counting => true);
	  SELECT namecheck_rebuild('counted')});
my $counted = Namecheck::Mirror->new($dba, 'counted');
$counted->describe;
is( $counted->piece(0, 0, 64) . $counted->piece(0, 64, $counted->{description}{filters}[0]{bytes} - 64),
	$dba->query($export =~ s/'users',[ ]'name'/'counted', 'name', 'counted'/xr),
	'a counting filter is read as bits');

# A direct UPDATE of the catalog can hide a row from the filter and the ring alike.
my $has_triggers = q{UPDATE pg_class SET relhastriggers = %s WHERE relname = 'counted';};
my $verify = q{SELECT namecheck_verify('counted')};
is($dba->query($verify) . ', ' . $counted->poll, '0, current: 0', 'a copy outlasts a verification');
$dba->query($_)
  for sprintf($has_triggers, 'false'), q{INSERT INTO counted VALUES ('hidden')},
  sprintf($has_triggers, 'true');
is($dba->query($verify) . ', ' . $counted->poll, '1, out of date', 'but not one that finds a miss');
is($counted->describe, 'ready: new', 'the bits are copied again');
$dba->query(q{SELECT namecheck_rebuild('counted')});
is($counted->describe, 'ready: new', 'and once more when a rebuild has mended them');
$dba->query(q{SELECT namecheck_rebuild('counted')});
is($counted->describe, 'ready: keep', 'but not at the next');

my $cursor = $mirror->cursor;
for (
	[ '0A000', 'describe(1)' ],
	[ '0A000', "poll(set_byte($cursor, 0, 1))" ],
	[ '22023', q{poll('')} ],
	[ '22023', "poll(substr(${cursor}::bytea, 1, 30))" ],
	[ '22023', "read($cursor, 3, 0, 1)" ],
	[ '22023', "read($cursor, 0, -1, 1)" ],
	[ '22023', "read($cursor, 0, 0, 0)" ],
	[ '22023', "read($cursor, 0, 0, 1000000)" ],
	[ '22023', "read($cursor, 0, 9223372036854775807, 1)" ])
{
	is($dba->outcome("SELECT namecheck_mirror_$_->[1]"), $_->[0], $_->[1] =~ s/'\\x\w+'/cursor/xr);
}
is($dba->query("SELECT namecheck_mirror_poll($cursor, 'counted')"),
	'\x0201', q{a cursor does not reach another namespace's filter});

# Every call checks its caller's rights.
$dba->query('CREATE ROLE app; GRANT INSERT ON users TO app');
$other->query('SET ROLE app');
for (
	[ 'INSERT alone', 'SELECT', '42501' ],
	[ 'another column', 'GRANT SELECT (id) ON users TO app', '42501' ],
	[ 'the column', 'GRANT SELECT (name) ON users TO app', 't' ],
	[ 'row security', 'ALTER TABLE users ENABLE ROW LEVEL SECURITY', '42501' ],
	[ 'which it bypasses', 'ALTER ROLE app BYPASSRLS', 't' ])
{
	my ($label, $change, $outcome) = @$_;

	$dba->query($change);
	is_deeply(
		[
			map { $other->outcome("SELECT namecheck_mirror_$_ IS NOT NULL") }
			  'describe(2)', "poll($cursor)", "read($cursor, 0, 0, 1)"
		],
		[ ($outcome) x 3 ], "rights: $label");
}

done_testing;
