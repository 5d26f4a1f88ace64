-- Loads the files that people.awk has left in the current folder.

SELECT :tenants > 1 AS is_scoped, CASE WHEN :tenants > 1 THEN 'tenant, ' ELSE '' END AS scope_column \gset

SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS namecheck;
CREATE TABLE users (tenant bigint NOT NULL, username text NOT NULL);
\copy users FROM taken
CREATE UNIQUE INDEX ON users (:scope_column lower(username));

CREATE TEMP TABLE blocked (word text);
\copy blocked FROM blocked

SELECT namecheck_watch('users', 'username');
CREATE INDEX ON users (:scope_column username_lookalike_key(username));
SELECT namecheck_apply('{"preset": "handle", "languages": ["en", "fa"], "reserved": ["acme*"],
                         "lookalikes": true, "cooldown": "30 days"}'::jsonb
                       || jsonb_build_object('blocked', ARRAY(TABLE blocked)));

CREATE TEMP TABLE tries (n serial, tenant bigint, name text, taken boolean);
\copy tries (tenant, name, taken) FROM typed
CREATE TABLE typed AS
SELECT n, tenant, CASE WHEN :'is_scoped' THEN jsonb_build_object('tenant', tenant) ELSE '{}' END AS scope, name, taken
FROM tries;

VACUUM (FREEZE, ANALYZE) users, typed;
SELECT namecheck_rebuild(), namecheck_rebuild('namecheck_reservation'), namecheck_rebuild('namecheck_hold');
