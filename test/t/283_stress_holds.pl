#!/usr/bin/perl
#
# Clients hold, release, insert, rename, delete and check a few look-alike names
# in two exclusive tables, beside rebuilds and VACUUM.  Each client is a person
# with at most one row and one hold, and notes what it had and when.  The notes
# are compared afterwards, so the model takes no lock that could calm a race.
#
# They also add names that last, and try a word that is blocked and unblocked.
# Mirrors are asked about all of these, and the server is restarted between legs.
# Namecheck::Turnover adds swaps, a deferred constraint, revocations and releases.
#
#	NAMECHECK_STRESS_SECONDS	the load's length (default 4)
#	NAMECHECK_STRESS_SEED		seeds the clients' choices (default 1)

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary restart_node session);
use Namecheck::Copy;
use Namecheck::Load qw(legs);
use Namecheck::Turnover;

my $SECONDS = $ENV{NAMECHECK_STRESS_SECONDS} // 4;
my $SEED = $ENV{NAMECHECK_STRESS_SEED} // 1;
my $COOLDOWN = q{interval '30 ms'};

my $node = start_primary('primary', 'namecheck.auto_rebuild = on');
my $dba = session($node);

# A write may pause between its row and its race, which makes ties common.
$dba->query(<<~'EOT');
	CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_sleep(current_setting('model.pause')::float / 1000);
		RETURN NULL;
	END $$
	EOT
$dba->query(<<~"EOT") for [ users => 'false' ], [ orgs => 'true' ];
	CREATE TABLE $_->[0] (id int PRIMARY KEY, name text NOT NULL);
	CREATE UNIQUE INDEX ON $_->[0] (lower(name));
	CREATE INDEX ON $_->[0] (username_lookalike_key(name));
	CREATE TRIGGER a_pause AFTER INSERT OR UPDATE ON $_->[0] FOR EACH ROW EXECUTE FUNCTION pause();
	SELECT namecheck_watch('$_->[0]', 'name', counting => $_->[1]);
	EOT
$dba->query(<<~"EOT");
	SELECT namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on'),
		namecheck_set_option('cooldown', ${COOLDOWN}::text), namecheck_set_option('cooldown_limit', '99');
	SELECT namecheck_rebuild();
	CREATE VIEW accounts AS SELECT 'users' AS tab, * FROM users UNION ALL SELECT 'orgs', * FROM orgs;

	-- Names that look alike differ only in their first letter.
	CREATE FUNCTION family(name text) RETURNS text IMMUTABLE RETURN substr(name, 2);

	CREATE TABLE attempts (
		client int, action text, name text, outcome text, had_hold bool, during tstzrange);

	-- A time for which a client had a name: as a hold, a row, and its cool-down.
	CREATE TABLE spans (
		client int, name text,
		state text,				-- hold, released; row, ended, cooling; closed
		asked timestamptz,		-- not had before this
		won timestamptz,		-- surely had from this
		committed timestamptz,	-- and for all to see from this
		kept timestamptz,		-- until this
		gone timestamptz);		-- not had after this
	CREATE INDEX ON spans (client) WHERE state <> 'closed';

	-- Notes a write that succeeded.  A NULL name is a DELETE.
	CREATE PROCEDURE note_write(me int, new_name text, started timestamptz)
	LANGUAGE plpgsql AS \$\$
	BEGIN
		UPDATE spans SET state = 'ended', kept = started + $COOLDOWN
		WHERE client = me AND state = 'row';
		UPDATE spans SET kept = started
		WHERE client = me AND state IN ('ended', 'cooling') AND kept > started
			AND family(name) = family(new_name);

		-- A short hold may run out before its row commits, which leaves a gap.
		UPDATE spans SET state = 'released', kept = least(kept, started)
		WHERE client = me AND state = 'hold' AND name = new_name AND kept < started + '1 minute';
		UPDATE spans SET state = 'row', kept = 'infinity', gone = 'infinity'
		WHERE client = me AND state = 'hold' AND name = new_name;
		IF NOT FOUND AND new_name IS NOT NULL THEN
			INSERT INTO spans
			VALUES (me, new_name, 'row', started, clock_timestamp(), NULL, 'infinity', 'infinity');
		END IF;
	END \$\$;

	-- Does one thing, and returns whether the name was to be had.
	CREATE FUNCTION try(me int, action text, wanted text, tab text, duration interval,
						started timestamptz) RETURNS bool
	LANGUAGE plpgsql AS \$\$
	BEGIN
		CASE action
		WHEN 'check' THEN
			RETURN username_available(wanted);
		WHEN 'hold', 'release' THEN
			IF action = 'release' THEN
				PERFORM username_release(wanted, me::text);
			ELSIF NOT (username_hold(wanted, me::text, duration)).available THEN
				RETURN false;
			END IF;
			UPDATE spans SET state = 'released', kept = least(kept, started)
			WHERE client = me AND state = 'hold';
			INSERT INTO spans
			SELECT me, wanted, 'hold', started, clock_timestamp(), NULL, started + duration,
				clock_timestamp() + duration
			WHERE action = 'hold';
			RETURN true;
		WHEN 'insert' THEN
			EXECUTE format('INSERT INTO %I VALUES (%s, %L)', tab, me, wanted);
		WHEN 'rename' THEN
			-- Two rows of one table that swap names deadlock in its unique index.
			PERFORM pg_advisory_xact_lock(tab::regclass::oid::bigint);
			EXECUTE format('UPDATE %I SET name = %L WHERE id = %s', tab, wanted, me);
		WHEN 'delete' THEN
			EXECUTE format('DELETE FROM %I WHERE id = %s', tab, me);
			wanted := NULL;
		END CASE;
		CALL note_write(me, wanted, started);
		RETURN true;
	END \$\$;

	CREATE FUNCTION act(me int, action text, number int, dice int) RETURNS void
	LANGUAGE plpgsql AS \$\$
	DECLARE
		wanted text := (ARRAY['l', 'I', '1'])[number % 3 + 1] || 'umen' || chr(97 + number / 3);
		started timestamptz := clock_timestamp();
		duration interval := CASE WHEN dice % 3 = 0 THEN '20 ms' ELSE '1 hour' END;
		mine accounts;
		hold spans;
		outcome text;
	BEGIN
		PERFORM set_config('namecheck.holder', me::text, true),
			set_config('model.pause', (dice % 5)::text, true);

		-- Our last transaction has ended by now.
		UPDATE spans SET committed = coalesce(committed, started),
			gone = CASE state WHEN 'ended' THEN started + $COOLDOWN
							  WHEN 'released' THEN least(gone, started) ELSE gone END,
			state = CASE WHEN state IN ('hold', 'row') THEN state
						 WHEN kept > started THEN 'cooling' ELSE 'closed' END
		WHERE client = me AND state <> 'closed' AND (committed IS NULL OR state NOT IN ('hold', 'row'));

		SELECT * INTO mine FROM accounts WHERE id = me;
		SELECT * INTO hold FROM spans WHERE client = me AND state = 'hold';
		IF action IN ('use', 'renew', 'release') THEN
			wanted := coalesce(hold.name, wanted);
		END IF;
		action := CASE WHEN action = 'renew' THEN 'hold'
					   WHEN action NOT IN ('use', 'write') THEN action
					   WHEN mine.id IS NULL THEN 'insert' ELSE 'rename' END;
		IF action = 'release' AND hold.name IS NULL OR action = 'delete' AND mine.id IS NULL
			OR action = 'rename' AND wanted = mine.name THEN
			RETURN;
		END IF;

		BEGIN
			outcome := CASE WHEN try(me, action, wanted,
									 coalesce(mine.tab, (ARRAY['users', 'orgs'])[dice % 2 + 1]),
									 duration, started) THEN 'won' ELSE 'lost' END;
			IF outcome = 'won' AND action <> 'check' AND dice % 7 = 0 THEN
				RAISE transaction_rollback;
			END IF;
		EXCEPTION
			WHEN unique_violation OR check_violation THEN outcome := 'lost';
			WHEN OTHERS THEN outcome := CASE SQLSTATE WHEN '40000' THEN 'undone' ELSE SQLERRM END;
		END;
		INSERT INTO attempts VALUES (me, action, wanted, outcome,
			action IN ('insert', 'rename') AND hold.name = wanted AND hold.kept > clock_timestamp(),
			tstzrange(started, clock_timestamp(), '[]'));
	END \$\$
	EOT

$dba->query(<<~'EOT');
	-- Names that nobody contests or gives up.  Their ids are above the clients'.
	CREATE TABLE lasting (id int GENERATED ALWAYS AS IDENTITY (START 1000) PRIMARY KEY);

	CREATE FUNCTION add_lasting(dice int) RETURNS void
	LANGUAGE plpgsql AS $$
	DECLARE
		number int;
	BEGIN
		PERFORM set_config('model.pause', '0', true);
		INSERT INTO lasting DEFAULT VALUES RETURNING id INTO number;
		CASE dice % 3
		WHEN 0 THEN INSERT INTO users VALUES (number, 'k' || number);
		WHEN 1 THEN INSERT INTO orgs VALUES (number, 'k' || number);
		ELSE ASSERT (username_hold('k' || number, 'k' || number, '1 day')).available;
		END CASE;
	END $$;

	-- The times for which the word was blocked, and the clients' tries of it.
	CREATE TABLE blocks (
		id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		asked timestamptz, won timestamptz, kept timestamptz, gone timestamptz);
	CREATE TABLE word_attempts (outcome text, during tstzrange);

	CREATE FUNCTION try_word(me int, dice int) RETURNS void
	LANGUAGE plpgsql AS $$
	DECLARE
		wanted text := 't0ad.' || chr(97 + me);
		started timestamptz := clock_timestamp();
		outcome text;
	BEGIN
		PERFORM set_config('model.pause', '0', true);
		BEGIN
			IF dice % 2 = 0 THEN
				outcome := (username_check(wanted)).reason;
			ELSE
				INSERT INTO users VALUES (100 + me, wanted);
				RAISE transaction_rollback;
			END IF;
		EXCEPTION
			WHEN transaction_rollback THEN outcome := 'available';
			WHEN check_violation THEN
				GET STACKED DIAGNOSTICS outcome := CONSTRAINT_NAME;
				outcome := replace(outcome, 'namecheck_', '');
		END;
		INSERT INTO word_attempts VALUES (outcome, tstzrange(started, clock_timestamp(), '[]'));
	END $$
	EOT

my $folder = PostgreSQL::Test::Utils::tempdir;
my %weights = (
	check => 6, hold => 4, renew => 1, release => 3, write => 5, use => 3, delete => 4,
	lasting => 2, word => 2);
my %calls = (
	(map { $_ => "act(:client_id, '$_', :number, :dice)" } keys %weights),
	lasting => 'add_lasting(:dice)',
	word => 'try_word(:client_id, :dice)');

append_to_file("$folder/$_", <<~"EOT") for keys %weights;
	\\set number random(0, 23)
	\\set dice random(0, 2309)
	\\set linger random(0, 3)
	\\if :dice % 11 < 5
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	\\else
	BEGIN;
	\\endif
	SELECT $calls{$_};
	\\sleep :linger ms
	COMMIT;
	EOT

Namecheck::Turnover->create($dba);
srand $SEED;

my $turnover = Namecheck::Turnover->new($node);
my @turnover_faults;
my @CONTESTED = map { ("lumen$_", "Iumen$_", "1umen$_") } 'a' .. 'h';
my @FREE = map { "free$_" } 1 .. 20;
my ($rounds, $twice, $not_free, $is_blocked) = (0, '', 0, 0);
my ($mirror_asked, $mirror_free, @mirror_faults, @client_faults, @restart_faults) = (0, 0);

# The old mirror follows throughout, but soon has every contested name.  The new
# one is replaced in each round.
my ($old_mirror, $new_mirror) = map { Namecheck::Copy->new($dba) } 1 .. 2;

# Its answers for contested names go to the model, as one more client's checks.
sub ask_mirror
{
	my ($mirror) = @_;
	my $started = $dba->query('SELECT clock_timestamp()');
	my @ids = split /\n/x, $dba->query('SELECT id FROM lasting ORDER BY id DESC LIMIT 20');

	return if !$mirror->catch_up;

	my $won = join ',', $mirror->available(@CONTESTED);

	$dba->query(<<~"EOT");
		INSERT INTO attempts
		SELECT -1, 'mirror', name, 'won', false, tstzrange('$started', clock_timestamp(), '[]')
		FROM unnest('{$won}'::text[]) AS name
		EOT
	push @mirror_faults, $mirror->available((map { ("k$_", "k.$_") } @ids), ('t0ad.z') x $is_blocked);
	$mirror_asked += @FREE;
	$mirror_free += $mirror->available(@FREE);
	return;
}

sub toggle_word
{
	my $latest = 'WHERE id = (SELECT max(id) FROM blocks)';

	$is_blocked = 1 - $is_blocked;
	return $is_blocked
	  ? "INSERT INTO blocks (asked) VALUES (clock_timestamp()); SELECT namecheck_block('{toad}');
		 UPDATE blocks SET won = clock_timestamp() $latest"
	  : "UPDATE blocks SET kept = clock_timestamp() $latest; SELECT namecheck_unblock('{toad}');
		 UPDATE blocks SET gone = clock_timestamp() $latest";
}

# One round of what a DBA might do meanwhile.
sub maintain
{
	$new_mirror = Namecheck::Copy->new($dba);
	for my $step (
		'VACUUM FULL namecheck_hold',
		q{SELECT namecheck_rebuild('namecheck_hold')},
		q{SELECT namecheck_rebuild('default')},
		\&toggle_word,
		'VACUUM (TRUNCATE off) users, orgs, namecheck_data.namecheck_hold, spans')
	{
		$dba->query(ref $step ? $step->() : $step);
		push @turnover_faults, $turnover->round for 1 .. 4;
		ask_mirror($_) for $old_mirror, $new_mirror;
	}
	$twice .= $dba->query(
		'SELECT array_agg(name) FROM accounts WHERE id < 100 GROUP BY family(name) HAVING count(*) > 1');
	$not_free += $dba->query(
		q{SELECT count(*) FROM generate_series(1, 20) AS i WHERE NOT username_available('free' || i)});
	$rounds++;
	return;
}

# The clients have left, as a shutdown would lose the notes of their last acts.
# No build may stand in for a saved filter, and no download for a mirror's copy.
sub restart
{
	$dba->query('SET namecheck.auto_rebuild = off');
	$dba->wait_for_no;
	ask_mirror($old_mirror);

	my $downloads = $old_mirror->downloads;

	$_->quit for $dba, $turnover;
	restart_node($node);
	$turnover = Namecheck::Turnover->new($node);
	$dba = session($node);
	$dba->query('SET namecheck.auto_rebuild = off');

	my $filters = $dba->query(
		q{SELECT count(*) FILTER (WHERE state = 'ready'), namecheck_verify(), namecheck_verify('namecheck_hold')
		  FROM namecheck_status WHERE namespace IN ('default', 'namecheck_hold')});

	push @restart_faults, "ready and missing: $filters" if $filters ne '5|0|0';
	$old_mirror->connect_by($dba);
	push @restart_faults, 'a mirror lost its copy'
	  if !$old_mirror->catch_up || $old_mirror->downloads != $downloads;
	ask_mirror($old_mirror);
	$dba->query('RESET namecheck.auto_rebuild');
	return;
}

my @legs = legs($SECONDS);

for my $leg (0 .. $#legs)
{
	restart() if $leg > 0;

	my $pgbench = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=6', "--time=$legs[$leg]",
			'--random-seed=' . ($SEED + 1000 * $leg),
			(map { "--file=$folder/$_\@$weights{$_}" } sort keys %weights),
			$node->connstr('postgres')
		],
		'>&', "$folder/output");

	do { maintain(); $pgbench->reap_nb } while $pgbench->pumpable;
	push @client_faults, slurp_file("$folder/output") if !$pgbench->finish;
}

is_deeply(\@client_faults, [], 'the clients ran to the end');
is_deeply([ splice @turnover_faults, 0, 5 ], [], 'swaps, revocations and releases left the right names kept');
is_deeply(\@restart_faults, [], 'each restart kept the filters, and a mirror its copy');
is_deeply(\@mirror_faults, [], 'no mirror called a taken, held, similar or blocked name available');
cmp_ok($mirror_free, '>', $mirror_asked / 2, 'mirrors answered for free names');
is($twice, '', 'no name or look-alike was in two rows');
is($not_free, 0, 'free names were available');
cmp_ok($dba->count_free(q{SELECT 'free' || generate_series(1, 100) AS username}, 'default'),
	'>', 90, 'the filters rule out free names');

$dba->query(<<~'EOT');
	CREATE TABLE had AS
	SELECT client, family(name),
		tstzrange(least(won, kept), kept) AS surely,
		tstzrange(least(committed, kept), kept) AS visibly,
		tstzrange(asked, greatest(asked, gone), '[]') AS perhaps
	FROM spans
	UNION ALL
	SELECT client, family(name), 'empty', 'empty', during FROM attempts WHERE outcome = 'undone';
	CREATE INDEX ON had USING gist (surely);
	CREATE INDEX ON had USING gist (visibly);
	CREATE INDEX ON had USING gist (perhaps);
	ANALYZE had, attempts
	EOT

# One test: the query finds nothing.
sub never
{
	my ($label, $query) = @_;

	return is($dba->query("$query LIMIT 5"), '', $label);
}

never('no deadlock or other error',
	q{SELECT * FROM attempts WHERE outcome NOT IN ('won', 'lost', 'undone')});
never('nobody got past the row, hold or cool-down of another', <<~'EOT');
	SELECT * FROM had a JOIN had b ON a.family = b.family AND a.client < b.client AND a.surely && b.surely
	EOT
never('no write of a holder was refused', q{SELECT * FROM attempts WHERE had_hold AND outcome = 'lost'});
never('no check or mirror called a name available that another had throughout', <<~'EOT');
	SELECT * FROM attempts a JOIN had h ON family(name) = family AND a.client <> h.client AND visibly @> during
	WHERE action IN ('check', 'mirror') AND outcome = 'won'
	EOT
never('the word was refused while it was blocked', <<~'EOT');
	SELECT * FROM word_attempts
	WHERE outcome <> 'blocked' AND during <@ (SELECT range_agg(tstzrange(won, kept)) FROM blocks)
	EOT
never('and only then', <<~'EOT');
	SELECT * FROM word_attempts
	WHERE outcome <> 'available' AND NOT during && (SELECT range_agg(tstzrange(asked, gone, '[]')) FROM blocks)
	EOT
is($dba->query('SELECT array_agg(DISTINCT outcome) FROM word_attempts'),
	'{available,blocked}', 'it was tried at both times');

# One who gives way may do so to one who loses later, so overlapping losers go together.
never('every contested name had a winner', <<~'EOT');
	SELECT * FROM (SELECT family(name), unnest(range_agg(during)) AS during
				   FROM attempts WHERE outcome = 'lost' GROUP BY 1, action = 'check') AS lost
	WHERE NOT EXISTS (SELECT FROM had WHERE family = lost.family AND perhaps && during)
	EOT
is($dba->query(q{SELECT count(DISTINCT outcome) FROM attempts WHERE outcome IN ('won', 'lost')}),
	2, 'names were both won and lost');

diag "seed $SEED, $SECONDS s, $#legs restarts, $rounds rounds of rebuilds; mirrors answered for "
  . "$mirror_free of $mirror_asked free names; " . $dba->query(<<~'EOT');
	SELECT string_agg(format('%s %s of %s', action, won, tried), ', ' ORDER BY action)
	FROM (SELECT action, count(*) FILTER (WHERE outcome = 'won') AS won, count(*) AS tried
		  FROM attempts WHERE action <> 'mirror' GROUP BY 1
		  UNION ALL
		  SELECT 'word', count(*) FILTER (WHERE outcome = 'available'), count(*) FROM word_attempts) AS counts
	EOT

my $outcomes = Namecheck::Turnover->outcomes;

diag join ', ', map { "$_ $outcomes->{$_}" } sort keys %{$outcomes};

$_->quit for $dba, $turnover;
done_testing();
