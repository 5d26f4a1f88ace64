-- What each layer of a check touches.
\i sql/include/setup.sql
SET namecheck.auto_rebuild = off;
CREATE TABLE users (name text UNIQUE) WITH (autovacuum_enabled = off);
CREATE TABLE parted (name text UNIQUE) PARTITION BY HASH (name);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO users VALUES ('bob'), ('gone');
INSERT INTO users SELECT 'max' || i FROM generate_series(1, 9999) i;
INSERT INTO parted VALUES ('staff');

-- Names that earlier tests reserved would still be maybes, and cost a probe.
TRUNCATE namecheck_data.namecheck_reservation;
SELECT namecheck_set_rules(), namecheck_reserve('{root*, admin}');
SELECT namecheck_rebuild('namecheck_reservation');

CREATE VIEW counters AS
SELECT relname::text, pg_stat_get_xact_numscans(oid) AS scans, pg_stat_get_xact_blocks_fetched(oid) AS blocks
FROM pg_class WHERE relname ~ '^(users|parted|namecheck_r)' AND relnamespace <> 'public'::regnamespace;

-- The first call fills the caches and notes where a taken name's row is.  The second is measured.
CREATE FUNCTION cost(call text, OUT answer text, OUT scans text, OUT reads_blocks boolean)
LANGUAGE plpgsql AS $$
DECLARE
    before counters[];
BEGIN
    EXECUTE 'SELECT ' || call;
    before := ARRAY(SELECT c FROM counters c);
    EXECUTE 'SELECT ' || call INTO answer;
    SELECT string_agg(format('%s %s', c.scans - b.scans, relname), ', ' ORDER BY relname COLLATE "C")
               FILTER (WHERE c.scans > b.scans),
           bool_or(c.blocks > b.blocks)
    INTO scans, reads_blocks FROM counters c JOIN unnest(before) b USING (relname);
END $$;
CREATE FUNCTION cost_of_check(VARIADIC names text[])
RETURNS TABLE (name text, answer text, scans text, reads_blocks boolean) LANGUAGE sql AS $$
    SELECT name, cost.* FROM unnest(names) name,
        cost(format($q$reason || ' by ' || decided_by FROM username_check(%L)$q$, name))
$$;

-- With no filter yet, even a free name costs a probe.
BEGIN;
SELECT namecheck_watch('users', 'name');
SELECT * FROM cost_of_check('eve');
COMMIT;
SELECT namecheck_rebuild(false_positive_rate => 1e-6);
DELETE FROM users WHERE name = 'gone';
SELECT * FROM cost_of_check('a!', 'rooted', 'admin', 'eve', 'bob', 'gone');
SELECT call, cost.*
FROM unnest(ARRAY[$$username_available('eve')$$, $$username_available('bob')$$,
                  $$username_maybe_taken('bob')$$, $$usernames_maybe_taken('{bob, eve}')$$]) call, cost(call);

-- Suggestions for a crowded name take few probes.
SELECT answer, coalesce(split_part(scans, ' ', 1)::int, 0) <= 90 AS bounded
FROM cost($$count(*) FROM username_suggest('max')$$);

-- Only the table that may have the name is asked, and only one of its partitions.
SELECT namecheck_watch('parted', 'name'), namecheck_rebuild(false_positive_rate => 1e-6);
SELECT * FROM cost_of_check('eve', 'bob', 'staff');

-- A transaction that has only checked holds up no migration.
BEGIN;
SELECT username_available('bob'), username_available('staff');
SELECT relation::regclass FROM pg_locks
WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '^(users|parted|namecheck_r)';
COMMIT;
\i sql/include/cleanup.sql
