\echo Use "ALTER EXTENSION namecheck UPDATE" to load this file. \quit

-- This script runs as a superuser, and other roles may have attached triggers
-- to our tables.  So it must not write to them.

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

CREATE TRIGGER guard BEFORE INSERT OR UPDATE ON namecheck_option
    FOR EACH ROW EXECUTE FUNCTION namecheck_guard_insert();
CREATE TRIGGER invalidate AFTER INSERT OR UPDATE OR DELETE ON namecheck_option
    FOR EACH ROW EXECUTE FUNCTION namecheck_invalidate();
ALTER TABLE namecheck_option ENABLE ALWAYS TRIGGER invalidate;
COMMENT ON TRIGGER guard ON namecheck_option IS 'checks the right to insert';
COMMENT ON TRIGGER invalidate ON namecheck_option IS 'tells all sessions';

GRANT SELECT, INSERT ON namecheck_option TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('namecheck_option', '');

CREATE FUNCTION namecheck_set_option(
    option text, value text, namespace text DEFAULT 'default')
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_set_option(text, text, text) IS
    'sets an option of a namespace, or with a null value resets it';

--
-- Rules and reservations
--

-- An UPDATE must not leave a rule that cannot be read.
CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE ON namecheck_rule
    FOR EACH ROW EXECUTE FUNCTION namecheck_guard_insert();
CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE ON namecheck_reservation
    FOR EACH ROW EXECUTE FUNCTION namecheck_guard_insert();

-- With a namespace, the reservations' filter is a source that the DBA can see.
CREATE OR REPLACE TRIGGER filter AFTER INSERT OR UPDATE ON namecheck_reservation
    FOR EACH ROW EXECUTE FUNCTION namecheck_trigger(
        '1', 'namecheck_reservation', 'name',
        'index=namecheck_reservation_name', 'rate=0.001');
ALTER TABLE namecheck_reservation ENABLE ALWAYS TRIGGER filter;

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

CREATE FUNCTION namecheck_case_fold(name text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION namecheck_case_fold(text) IS
    'folds case by Unicode''s rules, as reservations and words are stored';

CREATE INDEX namecheck_reservation_unfolded ON namecheck_reservation (namespace)
    WHERE name OPERATOR(pg_catalog.<>) namecheck_case_fold(name);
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

CREATE TRIGGER guard BEFORE INSERT OR UPDATE ON namecheck_word
    FOR EACH ROW EXECUTE FUNCTION namecheck_guard_insert();
CREATE TRIGGER invalidate AFTER INSERT OR UPDATE OR DELETE ON namecheck_word
    FOR EACH ROW EXECUTE FUNCTION namecheck_invalidate();
ALTER TABLE namecheck_word ENABLE ALWAYS TRIGGER invalidate;
COMMENT ON TRIGGER guard ON namecheck_word IS 'checks the right to insert';
COMMENT ON TRIGGER invalidate ON namecheck_word IS 'tells all sessions';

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
