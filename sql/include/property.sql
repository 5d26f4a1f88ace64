-- "Available exactly when the write succeeds", over the tables of schemas.sql.

CREATE FUNCTION any_of(choices anyarray) RETURNS anyelement LANGUAGE plpgsql
AS $$ BEGIN RETURN choices[1 + floor(random() * cardinality(choices))]; END $$;

CREATE FUNCTION any_scope(scopes jsonb) RETURNS jsonb LANGUAGE sql
RETURN scopes -> floor(random() * jsonb_array_length(scopes))::int;

-- Few enough to collide often, in one spelling or another.
CREATE FUNCTION nasty_name() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := any_of(ARRAY['bob', 'kate', 'alice', 'admin', 'root', 'al', 'a.b', 'a_b', 'staff',
                              'müller', 'straße', 'οδος', 'иван', 'علی', '名前', 'iris', '']);
BEGIN
    FOR i IN 1 .. floor(random() * 3) LOOP
        name := CASE floor(random() * 12)
            WHEN 0 THEN upper(name)
            WHEN 1 THEN initcap(name)
            WHEN 2 THEN name || any_of(ARRAY[' ', '  ', repeat(' ', 9), E'\n', U&'\00A0', U&'\200B'])
            WHEN 3 THEN any_of(ARRAY[' ', '.', '@', U&'\FEFF']) || name
            WHEN 4 THEN name || any_of(ARRAY['1', '_', '..x', '%', '*', '\', '''', '"', '😀'])
            WHEN 5 THEN normalize(name, NFD)
            WHEN 6 THEN translate(name, 'kao', U&'\212A\04300')
            WHEN 7 THEN translate(name, 'is', any_of(ARRAY['İs', 'ıs', 'iſ']))
            WHEN 8 THEN rpad(name, any_of(ARRAY[6, 7, 8, 9, 10, 11, 12, 13, 61, 64, 300]), 'x')
            WHEN 9 THEN name || any_of(ARRAY[repeat('ab', 2000), noise(3000), noise(9000)])
            ELSE name || floor(random() * 1000)
        END;
    END LOOP;
    RETURN name;
END $$;

-- The type "name" cuts a long string silently, and so does not store it.
CREATE FUNCTION write_outcome(source sources, name text, statement text) RETURNS text LANGUAGE sql
RETURN CASE WHEN source.ns = 'identifier' AND octet_length(name) > 63 THEN 'too_long'
            ELSE outcome(statement) END;

CREATE PROCEDURE fill(tries int) LANGUAGE plpgsql AS $$
DECLARE
    source sources;
BEGIN
    FOR source IN SELECT s.* FROM sources s, generate_series(1, tries) LOOP
        BEGIN
            EXECUTE insert_of(source, nasty_name(), any_scope(source.scopes));
        EXCEPTION WHEN integrity_constraint_violation OR data_exception
                    OR program_limit_exceeded THEN
        END;
    END LOOP;
    UPDATE soft_delete SET deleted_at = now() WHERE id % 3 = 0;
END $$;

CREATE TYPE trial AS (ns text, name text, scope jsonb, held text, maybe boolean,
                      available boolean, reason text, decided_by text, outcome text);

-- A name has to suit every table of its namespace.
CREATE FUNCTION try_insert(source sources) RETURNS trial LANGUAGE plpgsql AS $$
DECLARE
    t trial := ROW(source.ns, nasty_name(), any_scope(source.scopes), NULL, NULL, NULL, NULL, NULL, NULL);
BEGIN
    t.maybe := username_maybe_taken(t.name, t.ns, t.scope);
    t.available := username_available(t.name, t.ns, t.scope);
    SELECT reason, decided_by INTO t.reason, t.decided_by FROM username_check(t.name, t.ns, t.scope);
    FOR source IN SELECT * FROM sources WHERE ns = t.ns LOOP
        t.outcome := write_outcome(source, t.name, insert_of(source, t.name, t.scope));
        EXIT WHEN t.outcome <> 'available';
    END LOOP;
    RETURN t;
END $$;

CREATE FUNCTION try_rename(source sources) RETURNS trial LANGUAGE plpgsql AS $$
DECLARE
    t trial;
    chosen record;
BEGIN
    EXECUTE format('SELECT tableoid, ctid, %I::text AS held, to_jsonb(r) AS columns FROM %s r'
                   ' WHERE %1$I IS NOT NULL AND to_jsonb(r) ->> ''deleted_at'' IS NULL'
                   ' ORDER BY random() LIMIT 1', source.col, source.tab) INTO STRICT chosen;
    t.ns := source.ns;
    t.held := chosen.held;
    t.name := any_of(ARRAY[t.held, upper(t.held), lower(t.held), t.held || ' ',
                           nasty_name(), nasty_name()]);
    SELECT coalesce(jsonb_object_agg(key, chosen.columns -> key), '{}') INTO t.scope
    FROM jsonb_object_keys(source.scopes -> 0) key;

    SELECT available, reason, decided_by INTO t.available, t.reason, t.decided_by
    FROM username_check(t.name, t.ns, t.scope, t.held);
    t.outcome := write_outcome(source, t.name,
        format('UPDATE %s SET %I = %s(%L) WHERE tableoid = %s AND ctid = %L',
               source.tab, source.col, source.fold, t.name, chosen.tableoid, chosen.ctid));
    RETURN t;
END $$;

CREATE FUNCTION trials(count int) RETURNS SETOF trial LANGUAGE plpgsql AS $$
DECLARE
    source sources;
BEGIN
    FOR source IN SELECT * FROM sources LOOP
        FOR i IN 1 .. count LOOP
            RETURN NEXT try_insert(source);
            IF i % 3 = 0 AND source.ns <> 'discourse' THEN
                RETURN NEXT try_rename(source);
            END IF;
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION is_right(t trial) RETURNS boolean LANGUAGE sql
RETURN t.available = (t.reason = 'available')
   AND (t.maybe IS NOT FALSE OR t.outcome NOT IN ('taken', 'reserved'))
   AND (t.reason = t.outcome
        -- A write meets the column and the index before the rules, and a check
        -- after.  Where a name has two faults, each may report another.
        OR (t.decided_by IN ('rules', 'reserved') AND t.outcome IN ('taken', 'too_long'))
        -- The check refuses a look-alike that folding would turn into a letter.
        OR (t.ns IN ('lowered', 'raised', 'discourse') AND t.reason = 'bad_character'
            AND t.name ~ U&'[\212A\0130\0131\017F]')
        -- A move to another partition may keep a reserved name, but not change its case.
        OR (t.ns LIKE 'by\_%' AND t.outcome = 'reserved' AND t.name <> t.held
            AND lower(t.name) = lower(t.held)));
