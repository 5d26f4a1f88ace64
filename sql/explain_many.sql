-- username_explain_many(): each check is its own.
CREATE TABLE many (realm int, name text, UNIQUE (realm, name));
INSERT INTO many VALUES (1, 'bob');
SELECT namecheck_watch('many', 'name', 'many'), namecheck_set_rules('many');
SELECT reason FROM username_hold('eve', 'secret', namespace => 'many', scope => '{"realm": 1}');

-- An error, a holder, a current name and a language reach no other row.
SELECT verdict ->> 'reason' AS reason, verdict ->> 'message' AS message, remember
FROM username_explain_many(
    '{bob, bob, bob, bob, NULL, eve, eve, bob, ab, ab}', 'many',
    ARRAY['{"realm": 1}', '{"realm": "x"}', '{', '{"realm": 2}', NULL] || array_fill('{"realm": 1}'::text, '{5}'),
    current_names => '{NULL, NULL, NULL, NULL, NULL, NULL, NULL, bob, NULL, NULL}',
    holders => '{NULL, NULL, NULL, NULL, NULL, secret, NULL, NULL, NULL, NULL}',
    languages => '{NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, de, NULL}',
    for_mirror => true);

-- A null is the session's holder, and an empty one is nobody.
SET namecheck.holder = 'secret';
SELECT verdict ->> 'reason' AS reason
FROM username_explain_many('{eve, eve}', 'many', array_fill('{"realm": 1}'::text, '{2}'), holders => '{NULL, ""}');
RESET namecheck.holder;

SELECT bool_and(verdict::jsonb = username_explain(name, 'many', '{"realm": 1}')) AS as_explain
FROM unnest(ARRAY['bob', 'eve', 'a"b\c', E'a\tb', 'a..b', 'free']) name,
    username_explain_many(ARRAY[name], 'many', ARRAY['{"realm": 1}']);
SELECT count(*) FROM username_explain_many('{}', 'many');

-- What is wrong for all is raised.
\set VERBOSITY sqlstate
SELECT username_explain_many('{a, b}', 'many', holders => '{a}');
SELECT username_explain_many(NULL, 'many');
SELECT username_explain_many('{a}', 'no such');

CREATE ROLE regress_many;
SET ROLE regress_many;
SELECT username_explain_many('{a}', 'many');
RESET ROLE;
BEGIN;
GRANT SELECT ON many TO regress_many;
REVOKE EXECUTE ON FUNCTION username_explain FROM PUBLIC;
SET ROLE regress_many;
SELECT username_explain_many('{a}', 'many');
ROLLBACK;
DROP ROLE regress_many;
SELECT count(*) > 0 FROM namecheck_apply('{}', 'many');
SELECT namecheck_release('eve', 'many', '{"realm": 1}');
DROP TABLE many;
