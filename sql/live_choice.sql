-- Which of several indexes decides.
\i sql/include/setup.sql
SET namecheck.auto_rebuild = off;
CREATE EXTENSION citext;

CREATE FUNCTION chosen(columns text, VARIADIC indexes text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TABLE t (%s)', columns);
    FOREACH result IN ARRAY indexes LOOP
        EXECUTE 'CREATE UNIQUE INDEX ON t ' || result;
    END LOOP;
    PERFORM namecheck_watch('t', 'name');
    SELECT key INTO result FROM watched;
    DROP TABLE t;
    RETURN result;
EXCEPTION WHEN ambiguous_parameter OR feature_not_supported THEN
    RETURN 'refused, ' || SQLSTATE;
END $$;

-- One refuses all that the others do.
SELECT chosen('name text', '(name)', '(name text_pattern_ops)', '(lower(name))');
SELECT chosen('id int, name text', '(id, name)', '(name)', '(name) WHERE id > 0');
SELECT chosen('team int, name text', '(team, name)', '(name, team)', '(team, lower(name))');
SELECT chosen('team int, name text', '(team, lower(name))', '(lower(name))');
SELECT chosen('name citext', '(name)', '(lower(name::text))');

-- None does, so following any one would call a taken name free.
SELECT chosen('gone bool, name text', '(name)', '(lower(name)) WHERE NOT gone');
SELECT chosen('team int, name text', '(name)', '(team, lower(name))');
SELECT chosen('name citext', '(name)', $$(translate(name::text, '.', ''))$$);

-- Reading such a scope could run a domain's constraints as the caller.
SELECT chosen('tags int[], name text', '(name, (tags[1]))');

-- A later index takes away the filter, but not the exact answer.
CREATE TABLE users (name citext UNIQUE, profile jsonb);
INSERT INTO users VALUES ('bob');
SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
CREATE UNIQUE INDEX dotless ON users (translate(name::text, '.', ''));
SELECT state FROM watched;
SELECT n, username_maybe_taken(n), username_available(n) FROM unnest('{Bob, b.ob, eve}'::text[]) n;
DROP INDEX dotless;
SELECT namecheck_rebuild();
SELECT state, username_maybe_taken('Bob') AS bob, username_maybe_taken('eve') AS eve FROM watched;

-- Like the index, the exact check sees the rows of its own statement.
INSERT INTO users SELECT n FROM unnest('{twice, TWICE}'::text[]) n WHERE username_available(n) RETURNING name;

-- A JSON column can be the scope.
CREATE TABLE documents (name text, meta jsonb);
CREATE UNIQUE INDEX ON documents (name, (meta ->> 'tenant'));
INSERT INTO documents VALUES ('bob', '{"tenant": "a"}');
SELECT namecheck_watch('documents', 'name', 'documents'), namecheck_rebuild('documents');
SELECT tenant, c.reason, c.decided_by
FROM unnest('{a, b}'::text[]) tenant,
     username_check('bob', 'documents', jsonb_build_object('meta', jsonb_build_object('tenant', tenant))) c;
\i sql/include/cleanup.sql
