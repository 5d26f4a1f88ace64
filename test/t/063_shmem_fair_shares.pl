# No role can keep the server's memory or slots from another's source that has rows.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);
use Namecheck::Mirror;

my $node = start_node('shares', conf => "namecheck.memory = 1MB\nnamecheck.auto_rebuild = off\nautovacuum = off");

$node->safe_psql(
	'postgres', q{
	CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; GRANT CREATE ON SCHEMA public TO alice, bob;
	CREATE DATABASE bobs OWNER bob TEMPLATE postgres});

my ($alice, $bob);

sub connect_owners
{
	$alice = session($node, 'postgres', -U => 'alice');
	$bob = session($node, 'bobs', -U => 'bob');
	return;
}

# Create a table with so many names, and watch it in the namespace of its own name.
sub create_watched
{
	my ($session, $table, $rows, @arguments) = @_;
	my $watch = join ', ', "'$table', 'name', '$table'", @arguments;

	$session->query(
		"CREATE TABLE $table (name text UNIQUE); INSERT INTO $table SELECT 'user' || generate_series(1, $rows);
		 SELECT namecheck_watch($watch)");
	return;
}

# The state, the number of names called free wrongly, and whether free ones are.
sub health
{
	my ($session, $table) = @_;

	return $session->query(
		"SELECT state, (SELECT count(*) FROM $table WHERE NOT username_maybe_taken(name, '$table')),
			 (SELECT count(*) < 30 FROM generate_series(1, 1000) AS i WHERE username_maybe_taken('free' || i, '$table'))
		 FROM namecheck_status WHERE namespace = '$table'");
}

sub build
{
	my ($session, $table) = @_;

	$session->outcome("SELECT namecheck_rebuild('$table')");
	return health($session, $table);
}

sub drop_tables
{
	$_->query(q{SELECT format('DROP TABLE %I', tablename) FROM pg_tables WHERE tableowner = current_user \gexec})
	  for $alice, $bob;
	return;
}

my $sound = 'ready|0|t';

connect_owners();
is( $alice->query(q{SELECT boot_val, min_val, context FROM pg_settings WHERE name = 'namecheck.max_sources'}),
	'16384|4|postmaster', 'the number of slots is a setting');
create_watched($alice, 'small', 10);
build($alice, 'small');
is($alice->query('SELECT capacity, bytes <= 4096 FROM namecheck_status'), '3000|t', 'a small table takes one page');
drop_tables();

# Each is a way to ask for far more than ten names need: a watch's arguments, and a rebuild's.
my %greed = (
	'a huge capacity' => [ 'capacity => 1000000000000', '' ],
	'many large capacities' => [ 'capacity => 80000', '' ],
	'a strict rate' => [ 'false_positive_rate => 1e-9, capacity => 100000', '' ],
	'counting filters' => [ 'counting => true, capacity => 100000', '' ],
	"a rebuild's capacity" => [ 'counting => false', ', capacity => 1000000000' ]);

sub take_all_memory
{
	my ($watch, $rebuild) = @_;

	for my $table (map { "greedy$_" } 1 .. 12)
	{
		create_watched($bob, $table, 10, $watch);
		$bob->outcome("SELECT namecheck_rebuild('$table'$rebuild)");
	}
	return;
}

for my $way (sort keys %greed)
{
	take_all_memory(@{ $greed{$way} });
	create_watched($alice, 'users', 30000);
	is(build($alice, 'users'), $sound, "after $way, another database's source is built");
	is($alice->query('SELECT detail FROM namecheck_status'), '', "after $way, it has all the room that it needs");
	is( $bob->query(
			q{INSERT INTO greedy1 VALUES ('newcomer');
			  SELECT username_maybe_taken('newcomer', 'greedy1'), bool_and(username_maybe_taken('user1', namespace))
			  FROM namecheck_status}),
		't|t',
		"after $way, the filters that gave way lose no name");
	drop_tables();
}

take_all_memory(@{ $greed{'a huge capacity'} });
create_watched($alice, 'users', 30000);

sub workers_build_all
{
	my ($database, $label) = @_;

	return ok(
		$node->poll_query_until(
			$database, q{SELECT set_config('namecheck.auto_rebuild', 'on', false) \gset
						 SELECT bool_and(state = 'ready') FROM namecheck_status}),
		$label);
}

workers_build_all('postgres', 'a worker makes room too');
my $built = $alice->query('SELECT built_at, bytes FROM namecheck_status');

workers_build_all('bobs', 'the filters that gave way are rebuilt smaller');
is(health($bob, "greedy$_"), $sound, "and number $_ works") for 1, 12;
$bob->outcome(q{SELECT namecheck_rebuild('greedy1', capacity => 1000000000000)});
is($alice->query('SELECT built_at, bytes FROM namecheck_status'), $built, 'room that rows need does not give way');
is(health($alice, 'users'), $sound, 'so that source goes on working');
drop_tables();

# Bob's rows need all the memory, at the rate that he has asked for.
sub need_all_memory
{
	my ($rows, @owners) = @_;

	for my $place (0 .. $#owners)
	{
		$node->safe_psql('bobs', "SELECT namecheck_take_over('needy$place', '$owners[$place]')");
		$bob->query("SET ROLE $owners[$place]");
		create_watched($bob, "needy$place", $rows, 'false_positive_rate => 1e-9, counting => true, capacity => ' . $rows);
		$bob->outcome("SELECT namecheck_rebuild('needy$place'); RESET ROLE");
	}
	return;
}

$node->safe_psql('bobs', "CREATE ROLE bob$_ ADMIN bob; GRANT CREATE ON SCHEMA public TO bob$_") for 1 .. 30;
for my $case (
	[ 'one large filter', 40_000, 'bob' ],
	[ 'many small filters', 1400, ('bob') x 30 ],
	[ 'the filters of many roles', 1400, map { "bob$_" } 1 .. 30 ])
{
	my ($label, @need) = @$case;

	need_all_memory(@need);
	create_watched($alice, 'users', 100_000);
	is(build($alice, 'users'), $sound, "a source takes its share from $label");
	is($alice->query('SELECT detail FROM namecheck_status'), '', "$label: it has all the room that it needs");

	$built = $alice->query('SELECT built_at FROM namecheck_status');
	$bob->outcome("SELECT namecheck_rebuild('needy$_')") for 0 .. $#need - 1;
	is($alice->query('SELECT built_at FROM namecheck_status'), $built, "$label: it is not taken back");
	like(Namecheck::Mirror->new($alice, 'users')->describe, qr/\Aready/x, "$label: a mirror gets a ring");
	$bob->query(q{SELECT format('DROP TABLE %I', tablename) FROM pg_tables WHERE schemaname = 'public' AND tablename ^@ 'needy' \gexec});
	drop_tables();
}

need_all_memory(40_000, 'bob');
create_watched($alice, 'users', 40_000, 'false_positive_rate => 1e-9, counting => true');
for (1 .. 2)
{
	build($alice, 'users');
	build($bob, 'needy0');
}
is($_->query(q{SELECT state, bytes BETWEEN 400000 AND 600000 FROM namecheck_status}),
	'ready|t', 'two roles that each need all the memory settle on half')
  for $alice, $bob;
drop_tables();

$_->quit for $alice, $bob;
$node->stop;
$node->append_conf('postgresql.conf', 'namecheck.max_sources = 4');
$node->start;
connect_owners();

sub take_all_slots
{
	my (@rows) = @_;

	for my $place (0 .. $#rows)
	{
		create_watched($bob, "slot$place", $rows[$place]);
		$bob->outcome("SELECT namecheck_rebuild('slot$place')");
	}
	return;
}

# Alice asks for a slot for each of her tables.  Returns how many she and bob have.
sub shares
{
	my (@rows) = @_;

	for my $place (0 .. $#rows)
	{
		create_watched($alice, "users$place", $rows[$place]);
		$alice->outcome("SELECT namecheck_rebuild('users$place')");
	}
	return join ':', map { $_->query(q{SELECT count(*) FROM namecheck_status WHERE state = 'ready'}) } $alice, $bob;
}

take_all_slots(10, 0, 10, 10);
is(shares(10), '1:3', 'a source with rows gets a slot');
is($bob->query(q{SELECT namespace FROM namecheck_status WHERE state <> 'ready'}), 'slot1', 'that of the empty one');
is( $bob->query(
		q{INSERT INTO slot1 VALUES ('newcomer');
		  SELECT username_maybe_taken('newcomer', 'slot1'), username_available('newcomer', 'slot1'),
			  username_available('free', 'slot1')}),
	't|f|t',
	'whose writes and checks go on');
is(health($alice, 'users0'), $sound, "and do not disturb the slot's new source");
drop_tables();

for my $case (
	[ 'sources with rows take all the slots of empty ones', [ 0, 0, 0, 0 ], [ 10, 10, 10, 10 ], '4:0' ],
	[ 'among sources with rows, two roles end up even', [ 10, 10, 10, 10 ], [ 10, 10, 10 ], '2:2' ],
	[ 'and among empty ones', [ 0, 0, 0, 0 ], [ 0, 0, 0 ], '2:2' ],
	[ 'an empty source takes no slot from one with rows', [ 10, 10, 10, 10 ], [0], '0:4' ])
{
	my ($label, $bobs, $alices, $expected) = @$case;

	take_all_slots(@$bobs);
	is(shares(@$alices), $expected, $label);
	drop_tables();
}

# The order of the slots depends on OIDs, so one round could pass by chance.
for my $round (1 .. 5)
{
	take_all_slots(0, 0, 0);
	is(shares(0, 10, 10), '3:1', "the role with the most empty sources gives way, round $round");
	drop_tables();
}

for my $place (1 .. 4)
{
	$bob->query("SET ROLE bob$place");
	create_watched($bob, "own$place", 10);
	$bob->query("SELECT namecheck_rebuild('own$place'); RESET ROLE");
}
is(shares(10, 10, 10), '2:2', 'roles that one role administers share its slots');
$bob->query('DROP TABLE own1, own2, own3, own4');
drop_tables();

# Triggers made by hand, many on one table, count against their owner all the same.
$bob->query('CREATE TABLE crowd (name text UNIQUE)');
$bob->query(
	"CREATE TRIGGER t$_ AFTER INSERT OR UPDATE ON crowd
		 FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'crowd', 'name', 'capacity=1');
	 ALTER TABLE crowd ENABLE ALWAYS TRIGGER t$_") for 1 .. 4;
$bob->query(q{SELECT namecheck_rebuild('crowd')});
create_watched($alice, 'users', 10);
workers_build_all('postgres', 'a worker takes a slot from hand-made triggers');
is(health($alice, 'users'), $sound, 'and its filter works');

$_->quit for $alice, $bob;
done_testing();
