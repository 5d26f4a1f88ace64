-- The example's database. Run it once, as a superuser.

CREATE EXTENSION IF NOT EXISTS namecheck;

CREATE TABLE users (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    username text NOT NULL,
    holder_hash bytea
);
CREATE UNIQUE INDEX ON users (lower(username));
CREATE INDEX ON users (username_lookalike_key(username));

SELECT namecheck_watch('users', 'username');
SELECT namecheck_set_rules();
SELECT namecheck_reserve(ARRAY['admin', 'admin.*', 'api', 'help', 'root', 'support', 'www']);
SELECT namecheck_block(ARRAY['scam', 'spam']);
SELECT namecheck_set_option('lookalikes', 'on');

-- Inserts a user as the holder, which uses up the holder's hold on the name. The row keeps the
-- holder's hash, so that a sign-up whose reply was lost succeeds when it is sent again.
CREATE FUNCTION sign_up(name text, holder text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    hash bytea := sha256(convert_to(holder, 'UTF8'));
BEGIN
    PERFORM set_config('namecheck.holder', holder, true);
    INSERT INTO users (username, holder_hash) VALUES (name, hash);
EXCEPTION WHEN unique_violation THEN
    IF NOT EXISTS (SELECT FROM users WHERE lower(username) = lower(name) AND holder_hash = hash) THEN
        RAISE;
    END IF;
END $$;

-- INSERT is enough to check and hold names. The mirror and sign_up() read them too.
CREATE ROLE signup LOGIN;
ALTER ROLE signup SET statement_timeout = '2s';
GRANT INSERT, SELECT (username, holder_hash) ON users TO signup;
