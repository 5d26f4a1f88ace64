-- A row keeps the right to take its name back when its primary key changes.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id int PRIMARY KEY, uid uuid NOT NULL DEFAULT gen_random_uuid(), tenant int, name text,
                    UNIQUE (tenant, name));
INSERT INTO users (id, tenant, name) VALUES (1, 1, 'Åke'), (2, 1, 'other'), (3, 2, 'Øle');
SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day');
UPDATE users SET name = 'first' WHERE id = 1;
UPDATE users SET name = 'Øle' WHERE id = 1;

-- Who may have the name after some statements, which are undone.
CREATE FUNCTION after(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statements;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = format('%s for its row, %s for another',
        verdict('users', 'Åke', 'Øle', scope => '{"tenant": 1}'),
        verdict('users', 'Åke', 'other', scope => '{"tenant": 1}'));
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;
SELECT after('UPDATE users SET id = id + 10');
SELECT after('UPDATE users SET id = 9 WHERE id = 1; UPDATE users SET id = 1 WHERE id = 2');
SELECT after('ALTER TABLE users ALTER id TYPE bigint');
SELECT after('ALTER TABLE users ALTER id TYPE int USING 3 - id');
SELECT after($$ALTER TABLE users ALTER id TYPE text; UPDATE users SET id = id || 'x'$$);
SELECT after('ALTER TABLE users RENAME id TO "nümber"; UPDATE users SET "nümber" = -"nümber"');
SELECT after('ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (tenant, id);
              ALTER TABLE users RENAME id TO z; UPDATE users SET z = -z');
SELECT after('ALTER TABLE users DROP id; ALTER TABLE users RENAME uid TO id; ALTER TABLE users ADD PRIMARY KEY (id)');
SELECT after('ALTER TABLE users DROP id, ADD n serial PRIMARY KEY');
SELECT after('CREATE UNIQUE INDEX u ON users (uid); ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY USING INDEX u;
              UPDATE users SET id = 3 - id');
SELECT after('ALTER TABLE users DROP id');

-- A deleted row's right does not pass to a new row with its key.
SELECT after($$ALTER TABLE users ALTER id TYPE text; DELETE FROM users WHERE id = '1';
               UPDATE users SET id = '1' WHERE id = '2';
               SET LOCAL namecheck.enforce = off; INSERT INTO users (id, tenant, name) VALUES ('7', 1, 'Øle');
               SET LOCAL namecheck.enforce = on$$);

-- current_name finds only a row that the caller could SELECT.
CREATE ROLE regress_namecheck_visitor;
GRANT USAGE ON SCHEMA app TO regress_namecheck_visitor;
GRANT INSERT ON users TO regress_namecheck_visitor;
CREATE FUNCTION visitor_is_told() RETURNS text LANGUAGE sql SET role = regress_namecheck_visitor
RETURN (username_check('Åke', scope => '{"tenant": 1}', current_name => 'Øle')).reason;
SELECT visitor_is_told() AS without_select;
GRANT SELECT ON users TO regress_namecheck_visitor;
SELECT visitor_is_told() AS with_select;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY sign_up ON users FOR INSERT WITH CHECK (true);
CREATE POLICY own ON users FOR SELECT USING (id = 2);
SELECT visitor_is_told() AS hidden_row;
ALTER POLICY own ON users USING (id = 1);
SELECT visitor_is_told() AS visible_row;
DROP OWNED BY regress_namecheck_visitor;
DROP ROLE regress_namecheck_visitor;
\i sql/include/cleanup.sql
