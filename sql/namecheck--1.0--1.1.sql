\echo Use "ALTER EXTENSION namecheck UPDATE" to load this file. \quit

-- This script runs as a superuser, and other roles may have attached triggers
-- to our tables.  So it must not write to them.  Nor may it run anything that
-- it finds by name, since the schema's owner can change what a name means.

--
-- Options
--

CREATE TABLE namecheck_option (
    namespace text COLLATE "C",
    option text COLLATE "C",
    value text NOT NULL,
    PRIMARY KEY (namespace, option)
);
COMMENT ON TABLE namecheck_option IS 'set by namecheck_set_option';

GRANT SELECT, INSERT ON namecheck_option TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('namecheck_option', '');

CREATE FUNCTION namecheck_set_option(
    option text, value text, namespace text DEFAULT 'default')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_set_option(text, text, text) IS
    'sets an option of a namespace, or with a null value resets it';

--
-- Holds, cool-downs and grants
--

CREATE TABLE namecheck_hold (
    namespace text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    kind "char" NOT NULL,
    scope bigint NOT NULL,
    holder bytea,
    expires_at timestamptz,
    pattern text
);
COMMENT ON TABLE namecheck_hold IS 'holds, cool-downs and grants, as hashes';

CREATE INDEX namecheck_hold_key ON namecheck_hold (key);
COMMENT ON INDEX namecheck_hold_key IS 'finds the holds on a name';
CREATE INDEX namecheck_hold_holder ON namecheck_hold (holder);
COMMENT ON INDEX namecheck_hold_holder IS 'finds the holds of a holder';

-- With no identity, a publication of all tables would make deletes fail.
ALTER TABLE namecheck_hold REPLICA IDENTITY FULL;

GRANT SELECT, INSERT ON namecheck_hold TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('namecheck_hold', '');

CREATE FUNCTION username_hold(
    name text, holder text, duration interval DEFAULT '10 minutes',
    namespace text DEFAULT 'default', scope jsonb DEFAULT '{}',
    OUT available boolean, OUT reason text, OUT message text,
    OUT decided_by text)
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION username_hold(text, text, interval, text, jsonb) IS
    'checks a name, and if it is available keeps it for the holder';

CREATE FUNCTION username_release(
    name text, holder text, namespace text DEFAULT 'default',
    scope jsonb DEFAULT '{}')
    RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION username_release(text, text, text, jsonb) IS
    'ends a hold, and says whether there was one';

CREATE FUNCTION namecheck_grant(
    name text, holder text, namespace text DEFAULT 'default',
    scope jsonb DEFAULT '{}', expires_at timestamptz DEFAULT NULL)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_grant(text, text, text, jsonb, timestamptz) IS
    'lets one holder have a reserved name; * is a wildcard';

CREATE FUNCTION username_explain(
    name text, namespace text DEFAULT 'default', scope jsonb DEFAULT '{}',
    current_name text DEFAULT NULL)
    RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 100;
COMMENT ON FUNCTION username_explain(text, text, jsonb, text) IS
    'the answer of username_check with its particulars';

--
-- Suggestions with a bigint count, as Prisma sends whole numbers
--

-- With text for the name, a count that is untyped or a smallint would fit both
-- functions equally.  A domain is always the worse fit, so the older one wins.
CREATE DOMAIN namecheck_text AS text;
COMMENT ON DOMAIN namecheck_text IS 'text, in a function that should be the second choice';

CREATE FUNCTION username_suggest(
    name namecheck_text, count bigint, namespace text DEFAULT 'default',
    scope jsonb DEFAULT '{}')
    RETURNS SETOF text
    AS 'MODULE_PATHNAME', 'username_suggest_bigint'
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 500 ROWS 5;
COMMENT ON FUNCTION username_suggest(namecheck_text, bigint, text, jsonb) IS
    'available names that resemble this one';

--
-- Skeletons
--

CREATE FUNCTION username_skeleton(name text, ignore text DEFAULT '')
    RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION username_skeleton(text, text) IS
    'a key that is the same for names that look the same';

--
-- Reservations in any case
--

-- The index runs this, so it starts where only a superuser can put a namesake.
CREATE FUNCTION pg_catalog.namecheck_case_fold(name text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION pg_catalog.namecheck_case_fold(text) IS
    'folds case by Unicode''s rules, as reservations and words are stored';

CREATE INDEX namecheck_reservation_unfolded ON namecheck_reservation (namespace)
    WHERE name OPERATOR(pg_catalog.<>) pg_catalog.namecheck_case_fold(name);
COMMENT ON INDEX namecheck_reservation_unfolded IS
    'finds the names that are not stored case-folded';

--
-- Blocked and allowed words
--

CREATE TABLE namecheck_word (
    namespace text COLLATE "C",
    word text COLLATE "C",
    kind text COLLATE "C" NOT NULL CHECK (kind IN ('word', 'anywhere', 'allowed')),
    PRIMARY KEY (namespace, word)
);
COMMENT ON TABLE namecheck_word IS 'set by namecheck_block and namecheck_allow';

GRANT SELECT, INSERT ON namecheck_word TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('namecheck_word', '');

CREATE FUNCTION namecheck_block(
    words text[], namespace text DEFAULT 'default', match text DEFAULT 'word')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_block(text[], text, text) IS
    'refuses new names that have one of these, as a word or anywhere';

CREATE FUNCTION namecheck_allow(words text[], namespace text DEFAULT 'default')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_allow(text[], text) IS
    'excuses blocked words and wildcards that match inside one of these';

CREATE FUNCTION namecheck_unblock(words text[], namespace text DEFAULT 'default')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_unblock(text[], text) IS
    'removes blocked or allowed words';

CREATE FUNCTION namecheck_read_list(contents text) RETURNS text[]
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION namecheck_read_list(text) IS
    'returns the entries of a file that has one on each line';

--
-- Audit
--

CREATE FUNCTION namecheck_audit(namespace text DEFAULT 'default')
    RETURNS TABLE (table_name regclass, name text, reason text, detail jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000 ROWS 100;
COMMENT ON FUNCTION namecheck_audit(text) IS
    'lists the existing names that would be refused today, and those that look alike';

--
-- Counts of checks
--

CREATE FUNCTION namecheck_checks_rows(
    OUT namespace text, OUT reason text, OUT decided_by text, OUT checks bigint)
    RETURNS SETOF record
    AS 'MODULE_PATHNAME'
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 1000 ROWS 14;
COMMENT ON FUNCTION namecheck_checks_rows() IS
    'the rows of the view namecheck_checks';

CREATE VIEW namecheck_checks AS SELECT * FROM namecheck_checks_rows();
COMMENT ON VIEW namecheck_checks IS
    'how many checks ended in each way, for the tables'' owners and pg_monitor';
GRANT SELECT ON namecheck_checks TO PUBLIC;

--
-- Mirrors
--

CREATE FUNCTION namecheck_mirror_describe(
    protocol int, namespace text DEFAULT 'default', cursor bytea DEFAULT NULL,
    unfinished int[] DEFAULT '{}')
    RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_mirror_describe(int, text, bytea, int[]) IS
    'tells a mirror what to test, and gives it a cursor';

CREATE FUNCTION namecheck_mirror_read(
    cursor bytea, filter int, start bigint, length int,
    namespace text DEFAULT 'default')
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_mirror_read(bytea, int, bigint, int, text) IS
    'gives a mirror a piece of a filter';

CREATE FUNCTION namecheck_mirror_poll(cursor bytea, namespace text DEFAULT 'default')
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 10;
COMMENT ON FUNCTION namecheck_mirror_poll(bytea, text) IS
    'gives a mirror the hashes added since its cursor';

--
-- What one node of a Citus cluster asks of another
--

CREATE FUNCTION namecheck_shard_check(
    name text, namespace text, scope jsonb, current_name text, holder text,
    hold_until bigint)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 100;
COMMENT ON FUNCTION namecheck_shard_check(text, text, jsonb, text, text, bigint)
    IS 'for other nodes: checks or holds a name whose shard is here';

CREATE FUNCTION namecheck_shard_maybe(names text[], namespace text, scope jsonb)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 10;
COMMENT ON FUNCTION namecheck_shard_maybe(text[], text, jsonb) IS
    'for other nodes: asks the filters of the shards that are here';

CREATE FUNCTION namecheck_shard_maintain(
    namespace text, false_positive_rate float8, capacity bigint,
    verify boolean, shard bigint)
    RETURNS bigint[]
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 100000;
COMMENT ON FUNCTION namecheck_shard_maintain(text, float8, bigint, boolean, bigint)
    IS 'for other nodes: rebuilds or verifies the shards that are here';

CREATE FUNCTION namecheck_shard_mirror(namespace text, request bytea)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 100;
COMMENT ON FUNCTION namecheck_shard_mirror(text, bytea) IS
    'for other nodes: serves a mirror from the shards that are here';

CREATE FUNCTION namecheck_shard_status(
    OUT namespace text, OUT table_name regclass, OUT column_name name,
    OUT key text, OUT state text, OUT detail text, OUT names bigint,
    OUT capacity bigint, OUT bytes bigint, OUT target_fpr float8,
    OUT estimated_fpr float8, OUT checks bigint, OUT maybes bigint,
    OUT built_at timestamptz, OUT progress float8, OUT shard bigint,
    OUT of_skeletons boolean)
    RETURNS SETOF record
    AS 'MODULE_PATHNAME'
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 1000 ROWS 16;
COMMENT ON FUNCTION namecheck_shard_status() IS
    'the rows of namecheck_status for the shards that are on this node';

CREATE FUNCTION namecheck_copy_hold(
    name text, holder text, hold_until bigint, namespace text, scope jsonb)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_copy_hold(text, text, bigint, text, jsonb) IS
    'for other nodes: stores a hold that was settled there';

CREATE FUNCTION namecheck_lock_holds(namespace text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_lock_holds(text) IS
    'for other nodes: waits for the turn to hold a name of a reference table';

CREATE FUNCTION namecheck_store_rows(
    namespace text, keys text[], rows json, table_name text)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_store_rows(text, text[], json, text) IS
    'for the coordinator: stores its rows of one of the extension''s tables';

--
-- Move namecheck_case_fold, and create the triggers of our tables, old and new
--

-- Only a superuser can put a namesake in pg_catalog.
CREATE FUNCTION pg_catalog.namecheck_finish_update() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
SELECT pg_catalog.namecheck_finish_update();
DROP FUNCTION pg_catalog.namecheck_finish_update();

COMMENT ON TRIGGER guard ON namecheck_option IS 'checks the right to insert';
COMMENT ON TRIGGER invalidate ON namecheck_option IS 'tells all sessions';
COMMENT ON TRIGGER guard ON namecheck_word IS 'checks the right to insert';
COMMENT ON TRIGGER invalidate ON namecheck_word IS 'tells all sessions';
COMMENT ON TRIGGER guard ON namecheck_hold IS 'checks the right to insert';
COMMENT ON TRIGGER invalidate ON namecheck_hold IS 'tells all sessions';
COMMENT ON TRIGGER filter ON namecheck_hold IS 'keeps the keys'' filter current';
