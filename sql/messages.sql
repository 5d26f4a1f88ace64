-- The setting namecheck.language.  test/unit/messages_test.c tests the wording.
\i sql/include/setup.sql
CREATE TABLE users (name text UNIQUE);
INSERT INTO users VALUES ('alice'), ('x');
SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin}');

CREATE FUNCTION said(name text, language text) RETURNS text LANGUAGE sql AS $$
    SELECT set_config('namecheck.language', language, true);
    SELECT message FROM username_check(name);
$$;
\pset format unaligned
SELECT language, said('alice', language), said('al', language)
FROM unnest(ARRAY['en', 'fa_IR', 'ar', 'ZH-Hans', 'fr', 'de_DE.UTF-8', 'ja', 'pt-BR', 'ru', 'es-419', 'tr',
                  '', 'sv', 'no such thing', 'sv-SE,sv;q=0.9,de;q=0.8,en;q=0.7']) language;

-- Every function that gives a message follows it.  Of an error, only the detail does.
SET namecheck.language = 'de';
SELECT username_explain('admin') ->> 'message';
SELECT message FROM username_hold('al', 'someone');
SELECT detail ->> 'message' FROM namecheck_audit();
SELECT key, value FROM jsonb_each_text(namecheck_rules() -> 'messages');
CALL fails('23514', $$ INSERT INTO users VALUES ('admin') $$);
BEGIN;
SELECT count(set_config(name, 'on', true)) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT namecheck_rules() -> 'messages' ->> 'too_long' AS in_a_parallel_worker;
COMMIT;
RESET namecheck.language;
SELECT message FROM username_check('admin');
\pset format aligned
\i sql/include/cleanup.sql
