# Partitions created, attached, detached and bypassed, at any depth.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session phrase);
use Namecheck::Cases qw(run_cases);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('partitions');

$node->safe_psql(
	'postgres', q{
	CREATE FOREIGN DATA WRAPPER nothing;
	CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing});

# The ranges from "c" to "d", and from "u2" to "u3", have no partition.  The
# loose tables have their columns in another order.
my $setup = q{
	CREATE TABLE users (id int, name text COLLATE "C" UNIQUE) PARTITION BY RANGE (name);
	CREATE TABLE top PARTITION OF users FOR VALUES FROM ('d') TO ('u');
	CREATE TABLE middle PARTITION OF users FOR VALUES FROM ('u') TO ('v') PARTITION BY RANGE (name);
	CREATE TABLE lower PARTITION OF middle FOR VALUES FROM ('u') TO ('u4') PARTITION BY RANGE (name);
	CREATE TABLE deep PARTITION OF lower FOR VALUES FROM ('u1') TO ('u2');
	INSERT INTO users SELECT i, prefix || i
		FROM generate_series(1, 30) AS i, unnest(ARRAY['top', 'u1.']) AS prefix;

	CREATE TABLE loose (gone int, name text COLLATE "C", id int);
	ALTER TABLE loose DROP gone;
	INSERT INTO loose SELECT 'c' || i FROM generate_series(1, 30) AS i;
	CREATE TABLE loose_deep (LIKE loose);
	INSERT INTO loose_deep SELECT 'u2.' || i FROM generate_series(1, 30) AS i;};
my $attach = q{ALTER TABLE users ATTACH PARTITION loose FOR VALUES FROM ('c') TO ('d');};
my $attach_deep = q{ALTER TABLE lower ATTACH PARTITION loose_deep FOR VALUES FROM ('u2') TO ('u3');};
my $smuggle = q{INSERT INTO deep VALUES (0, 'u1.smuggled');};
my $trigger = 'namecheck_users_name_row';
my %changed = (state => 'stale', detail => phrase('its partitions', 'have changed'));

run_cases(
	$node,
	{ setup => $setup },
	{ name => 'a write to a partition itself', change => $smuggle },
	{
		name => 'rows that move between partitions',
		change => q{UPDATE users SET name = 'u1.' || name WHERE name LIKE 'top%'}
	},
	{
		name => 'a write to a partition with other column numbers',
		setup => $setup . $attach,
		change => q{INSERT INTO users VALUES (0, 'carol'); INSERT INTO loose VALUES ('chuck')}
	},
	{
		name => 'a partition created',
		change => q{CREATE TABLE fresh PARTITION OF users DEFAULT; INSERT INTO users VALUES (0, 'zoe')},
		%changed
	},
	{
		name => 'a partition created three levels down',
		change => q{CREATE TABLE fresh PARTITION OF lower DEFAULT; INSERT INTO users VALUES (0, 'u3')},
		%changed
	},
	{ name => 'a partition attached', change => $attach, %changed },
	{ name => 'a partition attached three levels down', change => $attach_deep, %changed },
	{
		name => 'a partition attached under an empty parent',
		setup => $setup . q{
			CREATE TABLE bare PARTITION OF users FOR VALUES FROM ('c') TO ('d') PARTITION BY RANGE (name)},
		change => 'ALTER TABLE bare ATTACH PARTITION loose DEFAULT',
		%changed
	},
	{
		name => 'a tree attached',
		setup => $setup . 'CREATE TABLE tree (LIKE loose) PARTITION BY RANGE (name);
						   ALTER TABLE tree ATTACH PARTITION loose DEFAULT',
		change => 'ALTER TABLE users ATTACH PARTITION tree DEFAULT',
		%changed
	},
	{ name => 'a tree detached', change => 'ALTER TABLE users DETACH PARTITION middle', %changed },
	{
		name => 'a partition detached three levels down',
		change => "ALTER TABLE lower DETACH PARTITION deep; $smuggle",
		%changed
	},
	{
		name => 'a partition detached concurrently',
		change => 'ALTER TABLE lower DETACH PARTITION deep CONCURRENTLY',
		alone => 1,
		%changed
	},
	{
		name => 'a partition detached, written to and attached again',
		change => "ALTER TABLE lower DETACH PARTITION deep; $smuggle
				   ALTER TABLE lower ATTACH PARTITION deep FOR VALUES FROM ('u1') TO ('u2')",
		%changed
	},
	{
		name => 'rows moved out of a partition that came and went',
		change => "$attach UPDATE users SET name = 'top' || name WHERE name LIKE 'c%';
				   ALTER TABLE users DETACH PARTITION loose"
	},
	{ name => 'a partition dropped', change => 'DROP TABLE deep', %changed },
	{ name => 'a partition truncated', change => "TRUNCATE deep; $smuggle", %changed },
	{ name => 'a partition renamed', change => "$smuggle ALTER TABLE deep RENAME TO renamed" },
	{
		name => 'a rewrite of all partitions',
		change => 'ALTER TABLE users ALTER id TYPE bigint',
		%changed
	},
	{
		name => 'REINDEX CONCURRENTLY',
		change => "REINDEX TABLE CONCURRENTLY users; $smuggle",
		alone => 1,
		snapshot => 0
	},
	{
		name => 'Rails fixtures on one partition',
		change => "ALTER TABLE deep DISABLE TRIGGER ALL; $smuggle ALTER TABLE deep ENABLE TRIGGER ALL",
		state => 'unavailable',
		detail => phrase('app.deep is not set to ENABLE ALWAYS', q{namecheck_watch('app.users'})
	},
	{
		name => 'Rails fixtures on the parent',
		change => "ALTER TABLE users DISABLE TRIGGER ALL; $smuggle ALTER TABLE users ENABLE TRIGGER ALL",
		state => 'unavailable',
		detail => phrase('app.users is not set to ENABLE ALWAYS')
	},
	{
		name => "a partition's trigger disabled and put back as it was",
		change => "ALTER TABLE deep DISABLE TRIGGER $trigger; $smuggle
				   ALTER TABLE deep ENABLE ALWAYS TRIGGER $trigger",
		%changed
	},
	{
		name => 'a watched table attached to a watched parent',
		setup => $setup . q{
			CREATE UNIQUE INDEX ON loose (name);
			SELECT namecheck_watch('loose', 'name', 'loose'), namecheck_rebuild('loose')},
		change => "$attach SELECT namecheck_unwatch('loose', 'name', 'loose')",
		%changed
	},
	{
		name => 'a watched table that becomes a partition of its successor',
		setup => users(),
		change => q{ALTER TABLE users RENAME TO old;
					CREATE TABLE users (id int, name text UNIQUE) PARTITION BY RANGE (name);
					SELECT namecheck_watch('users', 'name');
					ALTER TABLE users ATTACH PARTITION old DEFAULT;
					SELECT namecheck_unwatch('old', 'name')},
		state => 'building',
		detail => phrase('no filter yet')
	},
	{
		name => 'a foreign partition',
		setup => $setup . 'ALTER TABLE users DROP CONSTRAINT users_name_key;
						   CREATE INDEX by_name ON users (name)',
		watch => q{'users', 'name', index_name => 'by_name'},
		change => 'CREATE FOREIGN TABLE remote PARTITION OF lower DEFAULT SERVER nowhere',
		names => 'SELECT name FROM top',
		exact => 0,
		state => 'unavailable',
		detail => phrase('remote cannot be watched, because it is a foreign table'),
		unwatch => 1
	});

# An exact check waits for a partition's lock, and finds it rewritten.
my ($dba, $other) = map { session($node) } 1 .. 2;

$dba->query(
	q{
	CREATE TABLE split (name text UNIQUE) PARTITION BY HASH (name);
	CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	INSERT INTO split VALUES ('bob');
	SELECT namecheck_watch('split', 'name', 'split');
	BEGIN; LOCK split_0});
$other->start(q{SELECT username_available('bob', 'split')});
$dba->wait_until_blocked($other);
$dba->query('ALTER TABLE split_0 SET UNLOGGED; COMMIT');
is($other->finish, 'f', 'a name stays taken while its partition is rewritten');

# Each name gets the answer that an INSERT into the table gets.
sub agrees_with_insert
{
	my ($label, $table, $ns, $expected, @rows) = @_;
	my (@checked, @inserted);

	for (@rows)
	{
		my ($name, $tenant) = split m{/}x;
		my $scope = defined $tenant ? qq{{"tenant": $tenant}} : '{}';
		my $outcome = $dba->outcome("BEGIN; INSERT INTO $table (name, tenant) VALUES ('$name', " . ($tenant // 1) . ')');

		$dba->query('ROLLBACK');
		push @inserted, $outcome eq '23514' ? 'bad_format' : $outcome || 'available';
		push @checked, $other->query("SELECT reason FROM username_check('$name', '$ns', scope => '$scope')");
	}
	return is_deeply([ "@checked", "@inserted" ], [ $expected, $expected ], $label);
}

$dba->query(
	q{CREATE TABLE whole (tenant int, name text COLLATE "C", UNIQUE (tenant, name)) PARTITION BY LIST (tenant);
	  CREATE TABLE one PARTITION OF whole FOR VALUES IN (1) PARTITION BY RANGE (name);
	  CREATE TABLE early PARTITION OF one FOR VALUES FROM ('a') TO ('m');
	  CREATE TABLE others PARTITION OF one DEFAULT;
	  CREATE TABLE unscoped PARTITION OF one FOR VALUES FROM ('x') TO ('y');
	  CREATE UNIQUE INDEX ON unscoped (name);
	  SELECT namecheck_watch(t::regclass, 'name', t), namecheck_rebuild(t) FROM unnest('{early,others,unscoped}'::text[]) AS t});
agrees_with_insert(
	'a partition that is watched by itself applies its bound and those above it',
	'early', 'early',
	'available bad_format bad_format bad_format',
	qw(ann/1 zed/1 ann/2 ann/null));
agrees_with_insert('so does a default partition', 'others', 'others', 'bad_format available', qw(ann/1 zed/1));
agrees_with_insert('a bound on an unknown column is skipped', 'unscoped', 'unscoped', 'available bad_format', qw(xena ann));
is($other->query(q{SELECT namecheck_mirror_describe(2, 'unscoped') ->> 'conditions' IS NOT NULL}),
	't', 'a mirror is told of the bound');

$dba->query(q{CREATE TABLE late PARTITION OF one FOR VALUES FROM ('z') TO (MAXVALUE)});
agrees_with_insert('a new sibling narrows a default partition', 'others', 'others', 'bad_format available', qw(zed/1 ned/1));

$dba->query(q{ALTER TABLE one DETACH PARTITION others; SELECT namecheck_watch('late', 'name', 'early')});
agrees_with_insert('a detached partition has no bound', 'others', 'others', 'available available', qw(ann/1 zed/2));
agrees_with_insert(
	'of two partitions in one namespace, either may take the name',
	'whole', 'early',
	'available available bad_format',
	qw(ann/1 zed/1 ned/1));

# Only a check that must route its row waits for the table's lock.
my @layouts = (
	[ 'available', 'HASH (name)', map { "FOR VALUES WITH (MODULUS $_)" } '2, REMAINDER 0', '4, REMAINDER 1', '4, REMAINDER 3' ],
	[ 'available', 'LIST (name)', q{FOR VALUES IN ('ann')}, 'DEFAULT' ],
	[ 'available', 'RANGE (name)', q{FOR VALUES FROM ('m') TO (MAXVALUE)}, q{FOR VALUES FROM (MINVALUE) TO ('m')} ],
	[ '55P03', 'HASH (name)', map { "FOR VALUES WITH (MODULUS $_)" } '2, REMAINDER 0', '4, REMAINDER 1' ],
	[ '55P03', 'RANGE (name)', q{FOR VALUES FROM ('n') TO (MAXVALUE)}, q{FOR VALUES FROM (MINVALUE) TO ('m')} ],
	[ '55P03', q{RANGE (nullif(name, 'x'))}, 'FOR VALUES FROM (MINVALUE) TO (MAXVALUE)' ]);

for my $layout (@layouts)
{
	my ($expected, $by, @bounds) = @$layout;
	my $partitions = join '', map { "CREATE TABLE laid$_ PARTITION OF laid $bounds[$_];" } 0 .. $#bounds;
	my $session = session($node);

	$dba->query(
		"CREATE TABLE laid (name text) PARTITION BY $by; CREATE INDEX laid_name ON laid (name); $partitions
		 SELECT namecheck_watch('laid', 'name', 'laid', index_name => 'laid_name'), namecheck_rebuild('laid')");
	$dba->query('BEGIN; LOCK laid');
	is($session->query(q{SET lock_timeout = '200ms'; SELECT username_maybe_taken('zed', 'laid')}),
		'f', "$by @bounds: the filter needs no lock");
	is($session->outcome(q{SELECT reason FROM username_check('zed', 'laid')}), $expected, "$by @bounds: an exact check");
	$dba->query('DROP TABLE laid; COMMIT');
	$session->quit;
}

$_->quit for $dba, $other;
done_testing();
