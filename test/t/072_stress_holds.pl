#!/usr/bin/perl
#
# Clients hold, release, insert, rename, delete and check a few look-alike names
# in two exclusive tables, beside rebuilds and VACUUM.  Each client is a person
# with at most one row and one hold, and notes what it had and when.  The notes
# are compared afterwards, so the model takes no lock that could calm a race.
#
#	NAMECHECK_STRESS_SECONDS	the load's length (default 4)
#	NAMECHECK_STRESS_SEED		seeds the clients' choices (default 1)

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary session);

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
	CREATE INDEX ON $_->[0] (username_skeleton(name, '._-'));
	CREATE TRIGGER a_pause AFTER INSERT OR UPDATE ON $_->[0] FOR EACH ROW EXECUTE FUNCTION pause();
	SELECT namecheck_watch('$_->[0]', 'name', counting => $_->[1]);
	EOT
$dba->query(<<~"EOT");
	SELECT namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on'),
		namecheck_set_option('cooldown', ${COOLDOWN}::text);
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

my $folder = PostgreSQL::Test::Utils::tempdir;
my %weights = (check => 6, hold => 4, renew => 1, release => 3, write => 5, use => 3, delete => 4);

append_to_file("$folder/$_", <<~"EOT") for keys %weights;
	\\set number random(0, 23)
	\\set dice random(0, 2309)
	\\set linger random(0, 3)
	\\if :dice % 11 < 5
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	\\else
	BEGIN;
	\\endif
	SELECT act(:client_id, '$_', :number, :dice);
	\\sleep :linger ms
	COMMIT;
	EOT
my $pgbench = IPC::Run::start(
	[
		'pgbench', '--no-vacuum', '--client=6', "--time=$SECONDS", "--random-seed=$SEED",
		(map { "--file=$folder/$_\@$weights{$_}" } sort keys %weights),
		$node->connstr('postgres')
	],
	'>&', "$folder/output");

my ($rounds, $twice, $not_free) = (0, '', 0);
do
{
	# The pauses leave the clients the processor; nothing depends on them.
	$dba->query("$_; SELECT pg_sleep(0.03)")
	  for q{SELECT namecheck_rebuild('default')}, q{SELECT namecheck_rebuild('namecheck_hold')},
	  'VACUUM FULL namecheck_hold', 'VACUUM (TRUNCATE off) users, orgs, namecheck_hold, spans';
	$twice .= $dba->query('SELECT array_agg(name) FROM accounts GROUP BY family(name) HAVING count(*) > 1');
	$not_free += $dba->query(
		q{SELECT count(*) FROM generate_series(1, 20) AS i WHERE NOT username_available('free' || i)});
	$rounds++;
	$pgbench->reap_nb;
} while ($pgbench->pumpable);

ok($pgbench->finish, 'the clients ran to the end') or diag slurp_file("$folder/output");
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
never('no check called a name available that another had throughout', <<~'EOT');
	SELECT * FROM attempts a JOIN had h ON family(name) = family AND a.client <> h.client AND visibly @> during
	WHERE action = 'check' AND outcome = 'won'
	EOT

# One who gives way may do so to one who loses later, so overlapping losers go together.
never('every contested name had a winner', <<~'EOT');
	SELECT * FROM (SELECT family(name), unnest(range_agg(during)) AS during
				   FROM attempts WHERE outcome = 'lost' GROUP BY 1, action = 'check') AS lost
	WHERE NOT EXISTS (SELECT FROM had WHERE family = lost.family AND perhaps && during)
	EOT
is($dba->query(q{SELECT count(DISTINCT outcome) FROM attempts WHERE outcome IN ('won', 'lost')}),
	2, 'names were both won and lost');

diag "seed $SEED, $SECONDS s, $rounds rounds of rebuilds: " . $dba->query(<<~'EOT');
	SELECT string_agg(format('%s %s of %s', action, won, tried), ', ' ORDER BY action)
	FROM (SELECT action, count(*) FILTER (WHERE outcome = 'won') AS won, count(*) AS tried
		  FROM attempts GROUP BY 1) AS counts
	EOT

$dba->quit;
done_testing();
