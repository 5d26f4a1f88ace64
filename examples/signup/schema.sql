-- The example's database. Run it once, as a superuser.

CREATE EXTENSION IF NOT EXISTS namecheck;

-- A holder is a visitor's secret. Its hash is unique, so a visitor whose reply was lost cannot make a second account.
CREATE TABLE users (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    username text NOT NULL,
    holder_hash bytea UNIQUE
);
CREATE UNIQUE INDEX ON users (lower(username));

SELECT namecheck_watch('users', 'username');
CREATE INDEX ON users (username_lookalike_key(username));
SELECT * FROM namecheck_apply('{
    "preset": "handle",
    "languages": ["en", "fa"],
    "reserved": ["مدیر", "پشتیبانی"],
    "blocked": ["scam", "spam", "کلاهبردار"],
    "lookalikes": true
}');

-- Inserts a user as the holder, and leaves the holder with no hold. Holding the new name ends any hold on another
-- name, and the INSERT then uses the new hold up. If the INSERT fails, the earlier hold remains.
CREATE FUNCTION sign_up(name text, holder text) RETURNS void LANGUAGE sql AS $$
    SELECT username_hold(name, holder), set_config('namecheck.holder', holder, true);
    INSERT INTO users (username, holder_hash) VALUES (name, sha256(convert_to(holder, 'UTF8')));
$$;

-- INSERT is enough to check and hold names. SELECT is for the mirror, and for finding a holder's account.
CREATE ROLE signup LOGIN;
GRANT INSERT, SELECT (username, holder_hash) ON users TO signup;
