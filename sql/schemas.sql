-- Real schemas, unchanged: the key that each gets, and answers worth spelling
-- out.  test/t/141_check_property.pl compares them all with real writes.
\i sql/include/setup.sql
\i sql/include/schemas.sql
SELECT namespace, key FROM watched ORDER BY namespace COLLATE "C", key COLLATE "C";

DO $$
DECLARE
    source sources;
BEGIN
    FOR source IN SELECT * FROM sources WHERE tab <> 'discourse_groups'::regclass LOOP
        EXECUTE insert_of(source, 'kate', source.scopes -> 0);
    END LOOP;
END $$;

-- Which spellings does "kate" take?
SELECT taken, string_agg(ns, E'\n' ORDER BY ns COLLATE "C") AS namespaces
FROM (SELECT DISTINCT ns, ARRAY(SELECT name FROM unnest('{kate, Kate, "kate ", k.ate, eve}'::text[]) name
                                WHERE NOT username_available(name, ns, scopes -> 0)) AS taken
      FROM sources) s
GROUP BY taken ORDER BY taken::text COLLATE "C";

-- In which scopes?
SELECT ns, username_available('kate', ns, scope), scope
FROM sources, jsonb_array_elements(scopes) scope
WHERE ns IN ('keycloak', 'mastodon', 'loose_scope', 'null_scope', 'typed_scope', 'scope_predicate');

-- A deleted row's name is free, and taken again once the row is restored.
UPDATE soft_delete SET deleted_at = now();
SELECT username_available('kate', 'soft_delete');
UPDATE soft_delete SET deleted_at = NULL;
SELECT username_available('kate', 'soft_delete'), username_maybe_taken('kate', 'soft_delete');

-- A row that is hidden from the asker still holds its name.
CREATE ROLE regress_namecheck_visitor;
GRANT USAGE ON SCHEMA app TO regress_namecheck_visitor;
GRANT SELECT, INSERT ON supabase TO regress_namecheck_visitor;
CREATE POLICY sign_up ON supabase FOR INSERT WITH CHECK (true);
SET ROLE regress_namecheck_visitor;
SELECT count(*) AS visible, username_available('kate', 'supabase') FROM supabase;
RESET ROLE;
DROP OWNED BY regress_namecheck_visitor;
DROP ROLE regress_namecheck_visitor;

-- Either table of a namespace takes a name, and the narrower limits it.
INSERT INTO discourse_users (name) VALUES ('ann');
INSERT INTO discourse_groups (name) VALUES ('Staff');
SELECT message FROM unnest(ARRAY['ANN', 'staff', 'eve', repeat('a', 61)]) name,
                    username_check(name, 'discourse');

-- Null matches null, though this index would let both rows in.
INSERT INTO keycloak (name) VALUES ('ann');
SELECT username_available('ann', 'keycloak', '{"realm_id": null}');

-- Each source takes the columns that it needs.
SELECT namecheck_watch(tab, 'name', 'mixed')
FROM unnest('{django, keycloak, null_scope}'::regclass[]) tab;
SELECT username_available('ann', 'mixed', scope)
FROM unnest(ARRAY['{"realm_id": null, "tenant": 1}', '{"realm_id": "acme", "tenant": 1}']::jsonb[]) scope;

-- A wrong scope is an error, whichever layer would have answered.
SELECT namecheck_set_rules('null_scope');
CALL fails('22023', $$SELECT username_check('!', 'null_scope')$$);
CALL fails('22023', $$SELECT username_maybe_taken('eve', 'null_scope')$$);
CALL fails('22023', $$SELECT usernames_maybe_taken('{}', 'null_scope')$$);
CALL fails('22023', $$SELECT username_suggest('eve', 0, 'null_scope')$$);
CALL fails('22023', $$SELECT username_available('eve', 'mixed', '{"tenant": 1}')$$);
CALL fails('22023', $$SELECT username_available('eve', 'null_scope', '{"Tenant": 1}')$$);
CALL fails('22023', $$SELECT username_available('eve', 'django', '{"tenant": 1}')$$);
CALL fails('22023', $$SELECT username_available('eve', 'soft_delete', '{"deleted_at": null}')$$);
CALL fails('22023', $$SELECT username_available('eve', 'null_scope', '[1]')$$);
CALL fails('22023', $$SELECT username_available('eve', 'null_scope', to_jsonb('{"tenant": 1}'::text))$$);
CALL fails('22023', $$SELECT username_available('eve', 'null_scope', '{"tenant": [1]}')$$);
CALL fails('22P02', $$SELECT username_available('eve', 'null_scope', '{"tenant": "1; --"}')$$);
CALL fails('22001', $$SELECT username_available('eve', 'keycloak', jsonb_build_object('realm_id', repeat('r', 256)))$$);

-- The B-tree's limit is met to the byte, whatever else is in the key.
SELECT ns, scope, length, reason
FROM sources s, jsonb_array_elements(scopes) scope, generate_series(2670, 2695) length,
     noise(length) name, username_check(name, ns, scope)
WHERE ns IN ('pypi', 'mastodon', 'null_scope', 'loose_scope', 'by_list', 'excluded')
  AND reason <> outcome(insert_of(s, name, scope));
\i sql/include/cleanup.sql
