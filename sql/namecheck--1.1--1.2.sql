\echo Use "ALTER EXTENSION namecheck UPDATE" to load this file. \quit

-- This script runs as a superuser.  The owner of the extension's schema could
-- have replaced an object there with another of the same name, which runs that
-- owner's code.  So the steps that touch existing objects in that schema are C
-- functions (src/update.c), which find each object by OID.

--
-- The private schema
--

CREATE SCHEMA namecheck_data;
COMMENT ON SCHEMA namecheck_data IS 'namecheck''s private tables and internal functions';
GRANT USAGE ON SCHEMA namecheck_data TO PUBLIC;

-- Move the internal functions and the five tables to the new schema.  Drop any
-- triggers and foreign keys that other roles have attached to those tables.
CREATE FUNCTION namecheck_data.begin_update() RETURNS void
    AS 'MODULE_PATHNAME', 'namecheck_begin_update_1_2' LANGUAGE c;
SELECT namecheck_data.begin_update();
DROP FUNCTION namecheck_data.begin_update();
DROP FUNCTION namecheck_guard_insert();

--
-- Holds
--

-- A hold now stores the values that it was hashed from, so that its hashes can be
-- computed again when an index changes.
ALTER TABLE namecheck_data.namecheck_hold
    ADD name text, ADD scope_values jsonb, ADD row_trigger text, ADD row_key jsonb,
    ADD layout bigint, ADD row_values jsonb, ADD created_at timestamptz, ADD written_at timestamptz;
COMMENT ON TABLE namecheck_data.namecheck_hold IS 'holds, cool-downs and grants';

CREATE INDEX namecheck_hold_layout ON namecheck_data.namecheck_hold (namespace, layout);
COMMENT ON INDEX namecheck_data.namecheck_hold_layout IS
    'finds the holds that were hashed for other keys';

DROP INDEX namecheck_data.namecheck_hold_holder;
CREATE INDEX namecheck_hold_holder
    ON namecheck_data.namecheck_hold (holder, kind, scope, written_at);
COMMENT ON INDEX namecheck_data.namecheck_hold_holder IS 'finds the latest holds of a holder';

CREATE INDEX namecheck_hold_expiry ON namecheck_data.namecheck_hold (expires_at, created_at);
COMMENT ON INDEX namecheck_data.namecheck_hold_expiry IS
    'finds what has expired, and the rows of one hold';

--
-- Owners
--

CREATE TABLE namecheck_data.namecheck_namespace (
    namespace text COLLATE "C" PRIMARY KEY,
    owner oid NOT NULL,
    owners oid[] NOT NULL,
    restorer oid NOT NULL,
    salt bytea NOT NULL,
    moderators oid[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE namecheck_data.namecheck_namespace IS
    'each namespace''s owner, its moderators, and the further roles that it admits';

CREATE TABLE namecheck_data.namecheck_source (
    namespace text COLLATE "C",
    relation oid,
    PRIMARY KEY (namespace, relation)
);
COMMENT ON TABLE namecheck_data.namecheck_source IS
    'the tables that each namespace has admitted';

CREATE FUNCTION namecheck_data.namecheck_skip_replicated() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION namecheck_data.namecheck_skip_replicated() IS
    'keeps a publisher''s OIDs out of a subscriber''s tables';
REVOKE ALL ON FUNCTION namecheck_data.namecheck_skip_replicated() FROM PUBLIC;

CREATE FUNCTION namecheck_take_over(namespace text, owner regrole DEFAULT NULL)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_take_over(text, regrole) IS
    'for a superuser: clears a namespace and gives it a new owner';

--
-- The policy as a document
--

CREATE FUNCTION namecheck_policy(namespace text DEFAULT 'default') RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_policy(text) IS 'returns the rules, lists and options as a document';

CREATE FUNCTION namecheck_apply(policy jsonb, namespace text DEFAULT 'default')
    RETURNS TABLE (change text, item text, value jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000 ROWS 100;
COMMENT ON FUNCTION namecheck_apply(jsonb, text) IS
    'makes the rules, lists and options equal to a document, and returns the changes';

--
-- Functions and views for moderators
--

-- The default is set separately, so that existing rows get a null.
ALTER TABLE namecheck_data.namecheck_reservation ADD created_at timestamptz;
ALTER TABLE namecheck_data.namecheck_reservation ALTER created_at SET DEFAULT pg_catalog.now();

CREATE FUNCTION namecheck_data.kept_name_rows()
    RETURNS TABLE (namespace text, name text, kind text, expires_at timestamptz,
                   created_at timestamptz, scope jsonb, table_name regclass, row_key jsonb, hash text)
    AS 'MODULE_PATHNAME', 'namecheck_kept_name_rows' LANGUAGE c STABLE;
COMMENT ON FUNCTION namecheck_data.kept_name_rows() IS 'the rows of namecheck_kept_names, with repeats';
GRANT EXECUTE ON FUNCTION namecheck_data.kept_name_rows() TO PUBLIC;

CREATE VIEW namecheck_kept_names AS
    SELECT namespace, name,
           CASE WHEN hash IS NULL THEN coalesce(scope, '{}') END AS scope,
           kind, table_name, row_key, created_at, expires_at
    FROM (SELECT DISTINCT * FROM namecheck_data.kept_name_rows()) kept;
COMMENT ON VIEW namecheck_kept_names IS
    'holds, cool-downs, grants and expiring reservations, in the namespaces that the caller moderates';
GRANT SELECT ON namecheck_kept_names TO PUBLIC;

CREATE FUNCTION namecheck_release(
    name text, namespace text DEFAULT 'default', scope jsonb DEFAULT '{}')
    RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION namecheck_release(text, text, jsonb) IS
    'ends every hold, cool-down and grant on a name';

--
-- Functions for applications
--

CREATE FUNCTION username_lookalike_key(name text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION username_lookalike_key(text) IS
    'a key that is the same for all names that may look alike';

CREATE FUNCTION username_resolve(
    name text, namespace text DEFAULT 'default', scope jsonb DEFAULT '{}')
    RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 100;
COMMENT ON FUNCTION username_resolve(text, text, jsonb) IS
    'the present name of the row that a name is cooling down for';

CREATE FUNCTION username_explain_many(
    names text[], namespace text DEFAULT 'default', scopes text[] DEFAULT NULL,
    current_names text[] DEFAULT NULL, holders text[] DEFAULT NULL,
    languages text[] DEFAULT NULL, for_mirror boolean DEFAULT false)
    RETURNS TABLE (verdict json, remember bytea)
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 1000 ROWS 20;
COMMENT ON FUNCTION username_explain_many(text[], text, text[], text[], text[], text[], boolean) IS
    'username_explain for each name, or null where that would raise an error';

--
-- Dump and restore
--
-- pg_dump fails if its role cannot read all of a configuration table.  So each
-- private table has a doorway: an empty configuration table, with the name that
-- older dumps COPY into.  The doorway's dump filter appends the private rows that
-- the role may read, and its trigger stores a restored row in the private table.
--

CREATE FUNCTION namecheck_data.rules()
    RETURNS TABLE (namespace text, min_length integer, max_length integer,
                   alphabet text, separators text, owner text)
    AS 'MODULE_PATHNAME', 'namecheck_readable_rows' LANGUAGE c STABLE;
CREATE FUNCTION namecheck_data.reservations()
    RETURNS TABLE (namespace text, name text, expires_at timestamptz, created_at timestamptz,
                   owner text)
    AS 'MODULE_PATHNAME', 'namecheck_readable_rows' LANGUAGE c STABLE;
CREATE FUNCTION namecheck_data.words()
    RETURNS TABLE (namespace text, word text, kind text, owner text)
    AS 'MODULE_PATHNAME', 'namecheck_readable_rows' LANGUAGE c STABLE;
CREATE FUNCTION namecheck_data.options()
    RETURNS TABLE (namespace text, option text, value text, owner text)
    AS 'MODULE_PATHNAME', 'namecheck_readable_rows' LANGUAGE c STABLE;
CREATE FUNCTION namecheck_data.holds()
    RETURNS TABLE (namespace text, key text, kind "char", scope bigint, holder bytea,
                   expires_at timestamptz, pattern text, name text, scope_values jsonb,
                   row_trigger text, row_key jsonb, layout bigint, row_values jsonb,
                   created_at timestamptz, written_at timestamptz, owner text)
    AS 'MODULE_PATHNAME', 'namecheck_readable_rows' LANGUAGE c STABLE;

COMMENT ON FUNCTION namecheck_data.rules() IS 'the rules that the caller may read';
COMMENT ON FUNCTION namecheck_data.reservations() IS 'the reservations that the caller may read';
COMMENT ON FUNCTION namecheck_data.words() IS 'the words that the caller may read';
COMMENT ON FUNCTION namecheck_data.options() IS
    'the options, owners and admitted tables that the caller may read';
COMMENT ON FUNCTION namecheck_data.holds() IS 'the holds that the caller may read';
GRANT EXECUTE ON FUNCTION namecheck_data.rules(), namecheck_data.reservations(),
    namecheck_data.words(), namecheck_data.options(), namecheck_data.holds() TO PUBLIC;

CREATE FUNCTION namecheck_data.namecheck_restore_row() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION namecheck_data.namecheck_restore_row() IS
    'stores a restored row, if the caller owns its namespace';
REVOKE ALL ON FUNCTION namecheck_data.namecheck_restore_row() FROM PUBLIC;

-- With triggers disabled, a restored row would stay in the doorway, where nothing
-- reads it.  The constraint makes such a restore fail instead.
CREATE TABLE namecheck_rule (
    LIKE namecheck_data.namecheck_rule, owner text,
    CONSTRAINT triggers_must_be_enabled CHECK (false));
CREATE TABLE namecheck_reservation (
    LIKE namecheck_data.namecheck_reservation, owner text,
    CONSTRAINT triggers_must_be_enabled CHECK (false));
CREATE TABLE namecheck_word (
    LIKE namecheck_data.namecheck_word, owner text,
    CONSTRAINT triggers_must_be_enabled CHECK (false));
CREATE TABLE namecheck_option (
    LIKE namecheck_data.namecheck_option, owner text,
    CONSTRAINT triggers_must_be_enabled CHECK (false));
CREATE TABLE namecheck_hold (
    LIKE namecheck_data.namecheck_hold, owner text,
    CONSTRAINT triggers_must_be_enabled CHECK (false));

CREATE FUNCTION namecheck_data.namecheck_guard_table() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION namecheck_data.namecheck_guard_table() IS
    'stops commands that should have been calls of namecheck''s functions';
REVOKE ALL ON FUNCTION namecheck_data.namecheck_guard_table() FROM PUBLIC;

COMMENT ON TABLE namecheck_rule IS 'always empty; see namecheck_data.rules()';
COMMENT ON TABLE namecheck_reservation IS 'always empty; see namecheck_data.reservations()';
COMMENT ON TABLE namecheck_word IS 'always empty; see namecheck_data.words()';
COMMENT ON TABLE namecheck_option IS 'always empty; see namecheck_data.options()';
COMMENT ON TABLE namecheck_hold IS 'always empty; see namecheck_data.holds()';
GRANT SELECT, INSERT
    ON namecheck_rule, namecheck_reservation, namecheck_word, namecheck_option, namecheck_hold
    TO PUBLIC;

SELECT pg_catalog.pg_extension_config_dump(
    'namecheck_rule', 'UNION ALL SELECT * FROM namecheck_data.rules()');
SELECT pg_catalog.pg_extension_config_dump(
    'namecheck_reservation', 'UNION ALL SELECT * FROM namecheck_data.reservations()');
SELECT pg_catalog.pg_extension_config_dump(
    'namecheck_word', 'UNION ALL SELECT * FROM namecheck_data.words()');
SELECT pg_catalog.pg_extension_config_dump(
    'namecheck_option', 'UNION ALL SELECT * FROM namecheck_data.options()');
SELECT pg_catalog.pg_extension_config_dump(
    'namecheck_hold', 'UNION ALL SELECT * FROM namecheck_data.holds()');

--
-- Closing the private tables
--

-- From here on, an unqualified name can only refer to pg_catalog.
SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

-- The row security policies below call this function.  They must be short, because
-- every new backend parses them when it opens the tables for its first check.
CREATE FUNCTION namecheck_data.namecheck_reads_everything() RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION namecheck_data.namecheck_reads_everything() IS
    'true for a member of pg_read_all_data, and for a role with REPLICATION';
GRANT EXECUTE ON FUNCTION namecheck_data.namecheck_reads_everything() TO PUBLIC;

-- Revoke all privileges on the private tables, including any that came from
-- default privileges.  Row security also keeps out pg_write_all_data and roles
-- that get a GRANT later, and a trigger does the same for TRUNCATE.  A role that
-- can read the whole database may still read the rows; otherwise logical
-- replication would copy an empty policy.
DO $$
DECLARE
    private regclass;
    role text;
BEGIN
    FOR private IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'namecheck_data'::regnamespace AND relkind = 'r' ORDER BY oid
    LOOP
        FOR role IN
            SELECT DISTINCT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
            FROM (SELECT relacl FROM pg_class WHERE oid = private
                  UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = private) a (acl),
                 aclexplode(acl)
            WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = private)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', private, role);
        END LOOP;
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', private);
        EXECUTE format(
            'CREATE POLICY read_only ON %s FOR SELECT USING (namecheck_data.namecheck_reads_everything())',
            private);

        -- This is the only way to unmark a configuration table.
        EXECUTE format('ALTER EXTENSION namecheck DROP TABLE %s', private);
        EXECUTE format('ALTER EXTENSION namecheck ADD TABLE %s', private);
    END LOOP;
END $$;

-- Warn of views and publications that relied on the tables being public.
DO $$
DECLARE
    publication name;
    reader text;
BEGIN
    FOR reader IN
        SELECT DISTINCT ev_class::regclass::text FROM pg_rewrite r
        JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        JOIN pg_class c ON (refclassid, refobjid) = (c.tableoid, c.oid)
        WHERE relnamespace = 'namecheck_data'::regnamespace ORDER BY 1
    LOOP
        RAISE WARNING 'view % reads a table that is now private', reader
            USING HINT = 'Read namecheck_data.rules(), reservations(), words(), options() or holds() instead.';
    END LOOP;

    FOR publication IN
        SELECT pubname FROM pg_publication p
        JOIN pg_publication_namespace ON pnpubid = p.oid
        JOIN pg_extension ON extnamespace = pnnspid AND extname = 'namecheck'
    LOOP
        RAISE WARNING 'publication "%" no longer has namecheck''s policies and holds', publication
            USING HINT = format('Run: ALTER PUBLICATION %I ADD TABLES IN SCHEMA namecheck_data;',
                                publication);
    END LOOP;
END $$;

--
-- Citus
--

-- Nodes now make all their requests through one function.  It can check a name,
-- so it is granted to the roles that could run namecheck_shard_check().
CREATE FUNCTION namecheck_data.namecheck_node_call(namespace text, request bytea)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 100;
COMMENT ON FUNCTION namecheck_data.namecheck_node_call(text, bytea) IS
    'serves a request from another node of a Citus cluster';
REVOKE ALL ON FUNCTION namecheck_data.namecheck_node_call(text, bytea) FROM PUBLIC;

DO $$
DECLARE
    role text;
    replaced regprocedure;
BEGIN
    FOR role IN
        SELECT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE prosrc = 'namecheck_shard_check' AND probin IS NOT NULL
    LOOP
        EXECUTE format(
            'GRANT EXECUTE ON FUNCTION namecheck_data.namecheck_node_call(text, bytea) TO %s', role);
    END LOOP;

    FOR replaced IN
        SELECT oid FROM pg_proc
        WHERE probin IS NOT NULL AND prosrc IN (
            'namecheck_shard_check', 'namecheck_shard_maybe', 'namecheck_shard_maintain',
            'namecheck_shard_mirror', 'namecheck_copy_hold', 'namecheck_lock_holds',
            'namecheck_store_rows')
    LOOP
        EXECUTE format('DROP FUNCTION %s', replaced);
    END LOOP;
END $$;

--
-- Converting the stored data
--

-- Create the triggers on our tables, record each namespace's owner, and salt the
-- holders' hashes.
CREATE FUNCTION namecheck_data.finish_update() RETURNS void
    AS 'MODULE_PATHNAME', 'namecheck_finish_update_1_2' LANGUAGE c;
SELECT namecheck_data.finish_update();
DROP FUNCTION namecheck_data.finish_update();

-- Give each of those triggers the comment of its function.
DO $$
DECLARE
    trigger record;
BEGIN
    FOR trigger IN
        SELECT tgname, tgrelid::regclass, obj_description(tgfoid, 'pg_proc') AS purpose
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE pronamespace = 'namecheck_data'::regnamespace
    LOOP
        EXECUTE format('COMMENT ON TRIGGER %I ON %s IS %L',
                       trigger.tgname, trigger.tgrelid, trigger.purpose);
    END LOOP;
END $$;
