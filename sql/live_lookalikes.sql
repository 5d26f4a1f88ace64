-- With "lookalikes", a new name may not resemble one that is taken or held.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, name text, note text, gone boolean DEFAULT false);
CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone;
INSERT INTO users (name) VALUES ('paypal'), ('modern'), ('ann'), ('twin1'), ('twinl'), ('ali'), ('all');
SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
SELECT verdict('users', 'paypa1');

-- It needs an index, and the error has the command.
\set turn_on 'SELECT namecheck_set_option(''lookalikes'', ''on'')'
CALL fails('22023', $$SELECT namecheck_set_option('lookalikes', 'loose')$$);
CALL fails('55000', :'turn_on');
SELECT cure(:'turn_on') \gexec
:turn_on;
CREATE VIEW asked AS
SELECT * FROM verdicts('users', ARRAY['paypal', 'PAYPAL', 'paypa1', 'pay.pal', 'paypaI', U&'p\0430ypal', 'rnodern', 'paypals']);
TABLE asked;
SELECT namecheck_rebuild();
TABLE asked;
SELECT key, state FROM namecheck_status WHERE namespace = 'default' ORDER BY 1;
SELECT username_explain('nobody') ->> 'decided_by' AS free_name, username_explain('paypa1') - 'message' AS similar;
CALL fails('23514', $$INSERT INTO users (name) VALUES ('paypa1')$$);

SELECT outcome(statement) FROM unnest(ARRAY[
    $$INSERT INTO users (name) VALUES ('new1'), ('newl')$$,
    $$INSERT INTO users (name) VALUES ('new1'); INSERT INTO users (name) VALUES ('newl')$$,
    $$INSERT INTO users (name) VALUES ('new1'); UPDATE users SET name = 'newl' WHERE name = 'ann'$$,
    $$INSERT INTO users (name) VALUES ('paypa1') ON CONFLICT DO NOTHING$$,
    $$MERGE INTO users USING (SELECT) s ON name = 'ann' WHEN MATCHED THEN UPDATE SET name = 'paypa1'$$,
    $$INSERT INTO users (name, gone) VALUES ('paypa1', true); UPDATE users SET gone = false$$]) statement;

-- Pairs that exist stay and can be updated.  One may take a look-alike of one's own name.
UPDATE users SET note = 'still here';
SELECT current, n, verdict('users', n, current)
FROM (VALUES ('paypal', 'paypa1'), ('ann', 'paypa1'), ('twin1', 'twin1'), ('twin1', 'TWIN1'), ('twin1', 'twin.1'),
             ('twin1', 'twinl'), ('twin1', 'single'), ('ali', 'ALI')) v (current, n);

-- A name that has left the index is no obstacle.
UPDATE users SET gone = true WHERE name = 'modern';
SELECT verdict('users', 'rnodern');

-- Held names count, except against their holder.
SELECT available FROM username_hold('lumen', 'l');
SELECT verdict('users', 'Iumen'), verdict('users', 'Iumen', holder => 'l') AS holder,
       username_explain('Iumen') ? 'until' AS until;
SELECT available FROM username_hold('1umen', 'l');
SELECT * FROM verdicts('users', '{lumen, 1umen}');
SELECT username_release('lumen', 'l') AS by_lookalike, username_release('1umen', 'l'), verdict('users', 'lumen');
SELECT available FROM username_hold('lumen', 'l');
CALL as_holder('l', $$INSERT INTO users (name) VALUES ('lumen')$$);
TABLE kept;

-- A holder who takes a look-alike of the held name cannot then have both.
SELECT available FROM username_hold('solo', 's');
CALL as_holder('s', $$INSERT INTO users (name) VALUES ('so1o')$$);
SELECT verdict('users', 'solo', holder => 's');
DELETE FROM users WHERE name = 'so1o';
SELECT verdict('users', 'so.lo') AS still_held, verdict('users', 'solo', holder => 's');

-- A hold on one spelling gives no right to another, which resembles someone else's.
SELECT available FROM unnest('{kai, kal}'::text[]) n, username_hold(n, n);
SELECT verdict('users', 'KAI', holder => 'kai'), verdict('users', 'Kai', holder => 'kai') AS alike_as_held;

-- Names that are cooling down count too, except against their row.
SELECT namecheck_set_option('cooldown', '1 day');
UPDATE users SET name = 'light' WHERE name = 'lumen';
SELECT verdict('users', '1umen'), verdict('users', '1umen', 'ann') AS other_row, verdict('users', '1umen', 'light') AS own_row;
SELECT namecheck_set_option('cooldown', NULL);

-- Suggestions resemble no taken name.
SELECT suggestions('ann') AS offered \gset
INSERT INTO users (name) SELECT '.' || n FROM unnest(:'offered'::text[]) n;
SELECT suggestions('ann') && :'offered' AS similar_are_offered, verdict('users', n), count(*)
FROM unnest(suggestions('ann')) n GROUP BY 1, 2;

-- Another table needs its index too.  Writes are compared across tables, unless "exclusive" is off.
CREATE TABLE orgs (name text);
CREATE UNIQUE INDEX ON orgs (lower(name));
SELECT cure($$SELECT namecheck_watch('orgs', 'name')$$) \gexec
SELECT namecheck_watch('orgs', 'name'), namecheck_rebuild() > 0 AS built;
SELECT * FROM verdicts('orgs', '{paypal, paypa1, nobody}');
SELECT namecheck_set_option('exclusive', 'off');
SELECT (username_check('paypa1')).reason, outcome($$INSERT INTO orgs VALUES ('paypa1')$$);
DROP TABLE orgs;

-- Without the index new names are refused, and the status has the cure.
SELECT indexrelid::regclass AS skeletons FROM pg_index
WHERE indrelid = 'users'::regclass AND NOT indisunique \gset
DROP INDEX :skeletons;
CALL fails('55000', $$SELECT username_check('paypa1')$$);
CALL fails('55000', $$INSERT INTO users (name) VALUES ('paypa1')$$);
SELECT state, detail FROM namecheck_status WHERE namespace = 'default' AND key IS NULL;
SELECT cure(:'turn_on') \gexec
SELECT verdict('users', 'paypa1');

SELECT namecheck_set_option('lookalikes', 'off'), namecheck_rebuild() > 0 AS built;
SELECT verdict('users', 'paypa1'), count(*) AS sources FROM namecheck_status WHERE namespace = 'default';

-- A rename that moves a row to another partition is no new name.
CREATE TABLE spread (name text PRIMARY KEY) PARTITION BY RANGE (name);
CREATE TABLE spread_low PARTITION OF spread FOR VALUES FROM (MINVALUE) TO ('a');
CREATE TABLE spread_high PARTITION OF spread DEFAULT;
INSERT INTO spread VALUES ('lone'), ('lot'), ('l.ot'), ('zed');
SELECT namecheck_watch('spread', 'name', 'spread');
SELECT cure($$SELECT namecheck_set_option('lookalikes', 'on', 'spread')$$) \gexec
SELECT namecheck_set_option('lookalikes', 'on', 'spread');
SELECT verdict('spread', '1one', 'lone', ns => 'spread') AS own, verdict('spread', '1one', 'zed', ns => 'spread') AS other,
       verdict('spread', '1ot', 'lot', ns => 'spread') AS one_of_a_pair;

-- The same life in each kind of table, with the index that the error asks for
\i sql/include/schemas.sql
\i sql/include/verdicts_of_sources.sql
CREATE FUNCTION life(s sources) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    turn_on text := format('SELECT namecheck_set_option(%L, %L, %L)', 'lookalikes', 'on', s.ns);
BEGIN
    FOR tables IN 1 .. 2 LOOP
        EXECUTE coalesce(replace(cure(turn_on), 'CONCURRENTLY', ''), '');
    END LOOP;
    EXECUTE turn_on;
    PERFORM namecheck_rebuild(s.ns), username_hold('mae', 'm', '1 hour', s.ns, s.scopes -> 0);
    CALL write_in(s, 'sam');
    RETURN concat_ws(' ', verdict_in(s, 'sam'), verdict_in(s, U&'s\0430m'), verdict_in(s, U&'s\0430m', 'sam'),
                     verdict_in(s, U&'m\0430e'), verdict_in(s, 'zed'));
END $$;
SELECT life(s), count(*), CASE WHEN count(*) < 9 THEN array_agg(ns) END FROM sources s GROUP BY 1 ORDER BY 2 DESC, 1;
SELECT scope, verdict('keycloak', 'sarn', scope => scope, ns => 'keycloak')
FROM sources, jsonb_array_elements(scopes) scope WHERE ns = 'keycloak';
SELECT scope, verdict('mastodon', 'sarn', scope => scope, ns => 'mastodon')
FROM sources, jsonb_array_elements(scopes) scope WHERE ns = 'mastodon';

-- The order in which a column's triggers fire does not matter.  Once a write has
-- looked for conflicts, others must find its skeleton in the filter.
CREATE TABLE ordered (name text UNIQUE);
CREATE INDEX ON ordered (username_skeleton(name));
SELECT namecheck_watch('ordered', 'name', 'ordered'), namecheck_set_option('lookalikes', 'on', 'ordered');
ALTER TRIGGER namecheck_ordered_name_row ON ordered RENAME TO a_names;
ALTER TRIGGER lookalike_namecheck_ordered_name_row ON ordered RENAME TO z_skeletons;
CREATE FUNCTION probe() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'look-alike: %, free name: %',
        username_maybe_taken('paypa1', 'ordered'), username_maybe_taken('nobody', 'ordered');
    RETURN NULL;
END $$;
CREATE TRIGGER m_probe AFTER INSERT ON ordered FOR EACH ROW EXECUTE FUNCTION probe();
SELECT namecheck_rebuild('ordered');
INSERT INTO ordered VALUES ('paypal');
CALL fails('23514', $$INSERT INTO ordered VALUES ('paypa1')$$);
\i sql/include/cleanup.sql
