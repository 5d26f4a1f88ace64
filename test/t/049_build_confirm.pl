# A build looks up each key that a user's function computes in the index.  That
# lookup is in nobody's way, and fails only if the index has another key.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session wait_until_ready);

my $node = start_primary('confirm', 'max_parallel_maintenance_workers = 0');
my ($dba, $builder, $writer) = map { session($node) } 1 .. 3;
my $rebuild = 'SELECT namecheck_rebuild()';
my $answers = q{SELECT usernames_maybe_taken('{user1,user50,free}')};

# A backend that sets test.gate stops in the key of that name, at advisory lock 1.
$dba->query(<<~'EOT');
	CREATE EXTENSION citext;
	CREATE FUNCTION gated(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF name = current_setting('test.gate', true) THEN
			PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
		END IF;
		RETURN name;
	END$$;
	CREATE TABLE users (id int PRIMARY KEY, name text, age int) WITH (fillfactor = 30);
	CREATE UNIQUE INDEX key ON users (gated(name));
	INSERT INTO users SELECT -i, 'user' || i FROM generate_series(1, 50) i;
	SELECT namecheck_watch('users', 'name');

	CREATE FUNCTION gmail(n citext) RETURNS text IMMUTABLE LANGUAGE sql
		AS $$SELECT replace(n, 'googlemail', 'gmail')$$;
	CREATE TABLE mail (name citext);
	CREATE UNIQUE INDEX mail_key ON mail (gmail(name));
	SELECT namecheck_watch('mail', 'name', 'mail');
	EOT

sub start_blocked
{
	my ($session, $sql) = @_;

	$session->start($sql);
	$dba->wait_until(q{wait_event_type = 'Lock' FROM pg_stat_activity WHERE pid = } . $session->pid);
	return;
}

# Runs SQL while a build has copied the page, but not yet looked up its second row.
sub rebuild_around
{
	my ($sql) = @_;

	$dba->query('SELECT pg_advisory_lock(1)');
	start_blocked($builder, "SET test.gate = user2; $rebuild >= 50; RESET test.gate");
	$dba->query($_) for split /;/x, $sql;
	$dba->query('SELECT pg_advisory_unlock(1)');
	return $builder->finish_outcome . ' ' . $dba->query($answers);
}

$writer->query('BEGIN; REINDEX INDEX key');
start_blocked($builder, $rebuild);
is($writer->outcome('LOCK users NOWAIT; SELECT 1'), 1, 'a build holds no lock on the table while REINDEX has the index');
$writer->query('COMMIT');
is($builder->finish_outcome, 50, 'and goes on afterwards');

for my $sql (
	'CLUSTER users USING users_pkey',
	'UPDATE users SET age = 1',
	'UPDATE users SET age = 2; VACUUM users',
	'UPDATE users SET id = id - 100; VACUUM users',
	'REINDEX INDEX key')
{
	is(rebuild_around($sql), 't {t,t,f}', "a build survives $sql");
}

is( $builder->outcome(
		"BEGIN; DROP INDEX key; UPDATE users SET name = 'other' WHERE name = 'user3';
		 CREATE UNIQUE INDEX key ON users (gated(name)); $rebuild > 0; ROLLBACK"),
	't', 'and an index that was built on a broken HOT chain');

# The rewrite moves another row to the place of the deleted one, whose name the
# counting filter no longer has.
$dba->query(<<~'EOT');
	CREATE TABLE counted AS SELECT 'user' || i AS name FROM generate_series(1, 3) i;
	CREATE UNIQUE INDEX ON counted (gated(name));
	SELECT namecheck_watch('counted', 'name', 'counted', counting => true), namecheck_rebuild('counted');
	SELECT pg_advisory_lock(1);
	EOT
start_blocked($builder, q{SET test.gate = user3; SELECT coalesce(namecheck_verify('counted'), -1); RESET test.gate});
$dba->query($_) for q{DELETE FROM counted WHERE name = 'user1'}, 'VACUUM FULL counted', 'SELECT pg_advisory_unlock(1)';
is($builder->finish_outcome, -1, 'a verification that meets a rewrite reports no missing name');
$dba->query('DROP TABLE counted');

# An uncommitted row
my $rebuild_mail = q{SELECT namecheck_rebuild('mail')};

$writer->query(q{BEGIN; INSERT INTO mail VALUES ('a@gmail')});
is($builder->outcome($rebuild_mail), 1, 'a build does not wait for an uncommitted row that the index confirms');
$writer->query(q{INSERT INTO mail VALUES ('b@GoogleMail')});
is($builder->outcome($rebuild_mail), 55006, 'but does not pass one that has another key there');
$writer->query('COMMIT');
is($builder->outcome($rebuild_mail), 55000, 'which is a mismatch once it has committed');
is($builder->outcome("BEGIN; DELETE FROM mail; $rebuild_mail"), 55000, 'also if its deletion may be rolled back');
$builder->query('ROLLBACK');

$dba->query('SELECT pg_advisory_lock(1)');
start_blocked($writer, q{SET test.gate = slow; INSERT INTO users VALUES (1, 'slow')});
$builder->start($rebuild);
$dba->wait_until(q{wait_event = 'Extension' FROM pg_stat_activity WHERE pid = } . $builder->pid);
$dba->query('SELECT pg_advisory_unlock(1)');
$writer->finish_outcome;
is($builder->finish_outcome, 51, 'a row that is in the heap and not yet in the index is no mismatch');

# An index that is not valid yet cannot confirm a key, and no filter follows it.
$dba->query('DROP INDEX mail_key');
$writer->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
start_blocked($builder, 'CREATE UNIQUE INDEX CONCURRENTLY ON mail (gmail(name))');
like($dba->query(q{SELECT detail FROM namecheck_status WHERE namespace = 'mail'}),
	qr/no[ ]valid[ ]unique[ ]index/x, 'an index that is being built gets no filter');
$writer->query('COMMIT');
$builder->finish_outcome;

# Other kinds of index
$dba->query(<<~'EOT');
	CREATE FUNCTION is_open(state citext) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$SELECT state = 'open'$$;
	CREATE TABLE shops (name text, state citext);
	CREATE UNIQUE INDEX ON shops ((name::int)) WHERE is_open(state);
	INSERT INTO shops VALUES ('1', 'open'), ('2', 'Open'), ('3', 'shut'), ('no number', 'shut');
	CREATE TABLE lossy (name text, EXCLUDE USING hash (gated(name) WITH =));
	INSERT INTO lossy VALUES ('1');
	CREATE TABLE parted (tenant int, name citext) PARTITION BY LIST (tenant);
	CREATE TABLE part PARTITION OF parted DEFAULT;
	CREATE UNIQUE INDEX ON parted (tenant, gmail(name));
	INSERT INTO parted VALUES (1, 'a@GoogleMail');
	SELECT namecheck_watch(t::regclass, 'name', t) FROM unnest('{shops,lossy,parted}'::text[]) t;
	EOT
is( $dba->query(q{SELECT namecheck_rebuild('shops'), usernames_maybe_taken('{1,2,3}', 'shops')}),
	'2|{t,t,f}', "the index decides which rows a user's predicate lets in");
is($dba->query(q{SELECT namecheck_rebuild('lossy')}), 1, 'a hash index confirms a key');
is($dba->outcome(q{SELECT namecheck_rebuild('parted')}), 55000, "a partition's index is searched too");

# Rows that a build gives no key.  Under its search_path, citext's "=" minds case.
$dba->query(<<~'EOT');
	CREATE FUNCTION if_open(state citext) RETURNS text IMMUTABLE STRICT LANGUAGE sql
		AS $$SELECT CASE WHEN state = 'open' THEN 'open' END$$;
	CREATE FUNCTION wrapped(state citext) RETURNS text IMMUTABLE RETURN if_open(state);
	CREATE FUNCTION by_default(name citext, open boolean DEFAULT is_open('Open')) RETURNS text IMMUTABLE
		RETURN CASE WHEN open THEN name END;
	CREATE FUNCTION number(name citext) RETURNS int IMMUTABLE LANGUAGE sql AS $$SELECT 1 / (name = 'open')::int$$;
	CREATE FUNCTION standard(state citext) RETURNS text IMMUTABLE RETURN nullif(state, 'shut');
	CREATE FUNCTION pinned(state citext) RETURNS text IMMUTABLE SET search_path = public RETURN if_open(state);
	EOT

# Builds a filter for an index on these rows.  Returns the outcome and the answers.
sub build_keyless
{
	my ($index, $rows) = @_;

	$dba->query(<<~"EOT");
		SET client_min_messages = error;
		DROP TABLE IF EXISTS keyless;
		CREATE TABLE keyless (name citext, state citext);
		CREATE UNIQUE INDEX ON keyless $index;
		INSERT INTO keyless VALUES $rows;
		SELECT namecheck_watch('keyless', 'name', 'keyless');
		EOT
	return $dba->outcome(q{SELECT namecheck_rebuild('keyless')}) . ' '
	  . $dba->query(q{SELECT username_maybe_taken('Open', 'keyless')});
}

for my $index (
	'(if_open(name))',
	'(wrapped(name))',
	'(by_default(name))',
	'(name) WHERE is_open(name)',
	'(if_open(name)) WHERE is_open(state)',
	'(number(name)) WHERE is_open(state)',
	q{((name || coalesce(if_open(name), ''))) WHERE is_open(state)})
{
	is(build_keyless($index, q{('Open', 'Open')}), '55000 t', "no filter if a row has no key in $index");
}

for my $case (
	[ '(if_open(name))', q{(NULL, 'open')} ],
	[ '(standard(name))', q{('Shut', 'open')} ],
	[ '(pinned(name))', q{('shut', 'open')} ],
	[ '(gmail(name)) WHERE state IS NULL', q{('Open', 'shut')} ],
	[ '(name) WHERE is_open(state)', q{('Open', 'shut')} ])
{
	is(build_keyless(@$case), '0 f', "but $case->[0] leaves out $case->[1] under any search_path");
}

$dba->query('DROP TABLE mail, parted, keyless; UPDATE users SET age = 3');
my $standby = start_standby('confirm_standby', $node, 'namecheck.auto_rebuild = on');
$node->wait_for_catchup($standby);
wait_until_ready($standby);
is($standby->safe_psql('postgres', $answers), '{t,t,f}', 'a standby confirms its keys too');

build_keyless('(wrapped(name))', q{('Open', NULL), ('shut', NULL)});
ok( $standby->poll_query_until(
		'postgres',
		q{SELECT detail LIKE '%ALTER FUNCTION public.if_open(public.citext) SET search_path%'
		  FROM namecheck_status WHERE namespace = 'keyless'}),
	'the status names the function to mend');
$dba->query('ALTER FUNCTION if_open SET search_path = public');
is($dba->query(q{SELECT namecheck_rebuild('keyless'), username_maybe_taken('Open', 'keyless')}),
	'1|t', 'and that brings the filter back');

$_->quit for $dba, $builder, $writer;
done_testing();
