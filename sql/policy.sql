-- namecheck_apply and namecheck_policy: the policy as one document.
\i sql/include/setup.sql
CREATE ROLE regress_owner;
CREATE ROLE regress_support;
CREATE ROLE "regress_Night Shift";
CREATE ROLE regress_app;
GRANT ALL ON SCHEMA app TO PUBLIC;
SELECT namecheck_take_over('default', 'regress_owner');
SET ROLE regress_owner;
CREATE TABLE users (id serial PRIMARY KEY, username text UNIQUE);
CREATE TABLE teams (id serial PRIMARY KEY, name text UNIQUE);
CREATE INDEX users_alike ON users (username_lookalike_key(username));
CREATE INDEX ON teams (username_lookalike_key(name));
SELECT namecheck_watch('users', 'username'), namecheck_watch('teams', 'name', 'copy');

-- Every stored row of a namespace's policy, whether the document shows it or not.
CREATE FUNCTION stored(ns text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT (min_length, max_length, alphabet, separators)::text FROM namecheck_data.rules() WHERE namespace = ns
    UNION SELECT name FROM namecheck_data.reservations() WHERE namespace = ns AND expires_at IS NULL
    UNION SELECT (word, kind)::text FROM namecheck_data.words() WHERE namespace = ns
    UNION SELECT option FROM namecheck_data.options() WHERE namespace = ns AND option <> 'table'
$$;

-- Shows the policy, and checks that it applies as no change here, and as a copy elsewhere.
CREATE FUNCTION round_trip() RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    ASSERT NOT EXISTS (SELECT FROM namecheck_apply(namecheck_policy())), 'it changes its own namespace';
    PERFORM namecheck_apply(namecheck_policy(), 'copy');
    ASSERT namecheck_policy('copy') = namecheck_policy(), 'the copy has another document';
    ASSERT ARRAY(SELECT stored('copy') ORDER BY 1) = ARRAY(SELECT stored('default') ORDER BY 1),
        'the copy has other rows';
    RETURN namecheck_policy();
END $$;

-- Shows why a document is refused, with the long list of keys cut short.
CREATE PROCEDURE refuses(document jsonb, state text DEFAULT '22023') LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM namecheck_apply(document);
    RAISE WARNING 'WRONG: it succeeded';
EXCEPTION WHEN OTHERS THEN
    ASSERT SQLSTATE = state, SQLSTATE;
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE NOTICE E'%\n  hint: %', SQLERRM, regexp_replace(hint, '(?<=separators,) .* (?=blocked,)', ' ... ');
END $$;
\pset format unaligned
\pset tuples_only on

-- A row for each change, and none the second time
SELECT round_trip();
\set document '{"max_length": 20, "reserved": ["Root", "acme*", " root "], "blocked": ["toad"], "blocked_anywhere": ["newt"], "allowed": ["newton"], "lookalikes": true, "cooldown": "30 days", "moderators": ["regress_support", "regress_Night Shift"], "patterns": [{"pattern": "[a-z].*", "message": "Start with a letter."}]}'
SELECT * FROM namecheck_apply(:'document');
SELECT * FROM namecheck_apply(:'document');
SELECT round_trip();
SELECT name, reason FROM unnest('{r00t, acme.inc, mr.toad, newts, newton, 1st, maria}'::text[]) name, username_check(name);

-- Applying it again writes nothing, so a read-only transaction can look for drift.
BEGIN READ ONLY;
SELECT count(*) FROM namecheck_apply(:'document');
SELECT pg_current_xact_id_if_assigned() IS NULL;

-- A call that would write there is refused by name.
CALL fails('25006', $$SELECT namecheck_apply('{}')$$);
CALL fails('25006', 'SELECT namecheck_set_rules()');
CALL fails('25006', 'SELECT namecheck_drop_rules()');
CALL fails('25006', $$SELECT namecheck_set_option('cooldown', NULL)$$);
CALL fails('25006', $$SELECT namecheck_unblock('{toad}')$$);
SET LOCAL ROLE NONE;
CALL fails('25006', $$SELECT namecheck_apply('{"preset": "handle"}', 'unowned')$$);
COMMIT;

-- What the document leaves out is removed, and a word can change lists.
SELECT * FROM namecheck_apply('{"max_length": 25, "reserved": ["root"], "blocked": ["newt", "newton"], "allowed": ["toad"]}');
SELECT * FROM namecheck_apply('{}');

-- A policy that was made by the single calls
SET client_min_messages = error;
SELECT namecheck_set_rules(min_length => 2, alphabet => 'a-zäöüß', separators => ''),
    namecheck_reserve('{Straße, ǅ, ΣΟΦΟΣ, "null", 404, "a,b", "say \"hi\"", back\\slash, *}'),
    namecheck_block('{"swamp rat", "# x"}'), namecheck_block('{Newt}', match => 'anywhere'), namecheck_allow('{newton}'),
    namecheck_set_option('exclusive', 'f'), namecheck_set_option('lookalikes', 'YES'),
    namecheck_set_option('cooldown', 'P1W'), namecheck_set_option('pattern', E'\\w+\n'),
    namecheck_set_option('owners', 'REGRESS_SUPPORT, regress_app,regress_app');
RESET client_min_messages;
SELECT round_trip();
SELECT count(*) FROM namecheck_apply('{}');
SELECT namecheck_reserve('{İzmir}');
SELECT round_trip() IS NOT NULL;
SELECT * FROM namecheck_apply('{"reserved": ["İzmir"]}');
SELECT namecheck_unreserve('{İzmir}'), namecheck_set_option('patterns', '[]');
SELECT * FROM namecheck_apply(namecheck_policy());
SELECT namecheck_set_option('patterns', NULL);

-- Languages keep their order, and the rules that they imply are not stored.
SELECT namecheck_set_option('languages', ' tr en,de'), namecheck_set_option('mixed_scripts', 'on');
SELECT round_trip();
SELECT * FROM namecheck_apply('{"languages": "tr, en, de"}');
SELECT name, reason FROM unnest('{ışık, ab}'::text[]) name, username_check(name);
CALL refuses('{"languages": ["en", "farsi"]}');
SELECT * FROM namecheck_apply('{"languages": []}');

-- Rows that a restore left unfolded count as their folded form, and can be removed.
INSERT INTO namecheck_reservation VALUES ('default', 'Boss'), ('default', 'boss'), ('default', 'Straße');
INSERT INTO namecheck_word VALUES ('default', 'Toad', 'word');
SELECT namecheck_policy();
SELECT * FROM namecheck_apply(namecheck_policy());
SELECT * FROM namecheck_apply('{}');
SELECT stored('default');

-- A reservation that expires is state.  Listing it makes it permanent.
SELECT namecheck_reserve('{launch, promo}', expires_at => now() + '1 day'),
    namecheck_reserve('{forever}', expires_at => 'infinity');
SELECT namecheck_policy();
SELECT * FROM namecheck_apply('{"reserved": ["promo", "forever"]}');
SELECT * FROM namecheck_apply('{}');
SELECT name, expires_at IS NOT NULL FROM namecheck_data.reservations() WHERE namespace = 'default';
SELECT namecheck_unreserve('{launch}');

-- A preset's names add to the document's, and its rules fill the gaps.
SELECT change, item, count(*) FROM namecheck_apply('{"preset": "handle", "max_length": 15, "reserved": ["acme", "root"]}')
GROUP BY 1, 2 ORDER BY 1, item COLLATE "C";
SELECT round_trip();
SELECT name, reason FROM unnest('{acme, postmaster, robots.txt, admin_team, padmini, maria.k}'::text[]) name, username_check(name);

-- Matched loosely, it still takes no first name that resembles an entry.
BEGIN;
SELECT * FROM namecheck_apply(namecheck_policy() || '{"lookalikes": true}');
SELECT name, reason FROM unnest('{adm1n, ali, mali, admir, padmini, nora.ply}'::text[]) name, username_check(name);
ROLLBACK;

-- What is taken from a preset shows in the document, and stays so.
SELECT namecheck_unreserve('{blog, admin*}'), namecheck_drop_rules();
SELECT namecheck_reserve('{news}', expires_at => now() + '1 day');
SELECT round_trip();
SELECT * FROM namecheck_apply('{"preset": "handle", "unreserved": ["Blog"]}');
SELECT name, reason FROM unnest('{blog, news}'::text[]) name, username_check(name);

-- Subdomains are DNS labels, even if the document widens the rules.
SELECT count(*) > 0 FROM namecheck_apply('{"preset": "subdomain"}');
SELECT round_trip();
CREATE VIEW labels AS
SELECT left(name, 12), reason
FROM unnest('{acme-2, 3com, a--b, xn--bcher-kva, ab--c, -acme, acme-, a.b.c, a_b, bücher, www, wpad, autodiscover, mta-sts, robots}'
            || ARRAY[repeat('a', 63), repeat('b', 64)]) name, username_check(name);
TABLE labels;
SELECT * FROM namecheck_apply('{"preset": "subdomain", "max_length": 99, "alphabet": "a-z0-9-", "separators": "._", "languages": ["de"]}');
TABLE labels;
SELECT namecheck_set_option('pattern', NULL);
SELECT round_trip();

-- A preset from a later release is spelled out.
SELECT count(*) > 0 FROM namecheck_apply('{}');
INSERT INTO namecheck_option VALUES ('default', 'preset', 'handle/2');
SELECT namecheck_reserve('{later}');
SELECT namecheck_policy();
CALL fails('22023', $$SELECT namecheck_set_option('preset', 'handle')$$);

-- JSON as people write it
SELECT * FROM namecheck_apply('{"version": "1", "preset": null, "min_length": "4", "max_length": 12.0, "alphabet": null,
    "lookalikes": "on", "exclusive": 0, "cooldown": null, "reserved": "root", "blocked": [1337, "Toad", "toad", "newt"],
    "blocked_anywhere": ["NEWT"], "allowed": null, "owners": [], "moderators": "regress_support, REGRESS_APP",
    "patterns": {"pattern": "[a-z].*"}}');
SELECT namecheck_policy();
SELECT namecheck_policy() AS before \gset

-- Errors name the place, and the choices.
CALL fails('22004', 'SELECT namecheck_apply(NULL)');
CALL fails('22004', 'SELECT namecheck_policy(NULL)');
CALL refuses('null');
CALL refuses('"{\"preset\": \"handle\"}"');
CALL refuses('["root"]');
CALL refuses('{"minLength": 3}');
CALL refuses('{"options": {"lookalikes": true}}');
CALL refuses(jsonb_build_object(repeat('é', 5000), 1));
CALL refuses('{"owner": "regress_app"}');
CALL refuses('{"namespace": "copy"}');
CALL refuses('{"copied": "on"}');
CALL refuses('{"version": 2}');
CALL refuses('{"preset": "subdomains"}');
CALL refuses('{"preset": ["handle"]}');
CALL refuses('{"min_length": 3.5}');
CALL refuses('{"max_length": 1e100}');
CALL refuses('{"min_length": 31}');
CALL refuses('{"alphabet": "[a-z]"}');
CALL refuses('{"separators": [".", "_"]}');
CALL refuses('{"lookalikes": "maybe"}');
CALL refuses('{"cooldown": 30}');
CALL refuses('{"cooldown": true}');
CALL refuses('{"patterns": [{"pattern": "a"}, {"pattern": "("}]}');
CALL refuses('{"moderators": ["regress_support", "regress_nobody"]}', '42704');
CALL refuses('{"reserved": "root, admin"}');
CALL refuses('{"reserved": {"root": true}}');
CALL refuses('{"reserved": ["root", null]}');
CALL refuses('{"reserved": [["root"]]}');
CALL refuses('{"blocked": ["toad", " "]}');
CALL refuses('{"blocked": ["toad\nnewt"]}');
CALL refuses(jsonb_build_object('allowed', ARRAY[repeat('a', 1001)]), '22001');
CALL refuses('{"blocked": ["toad"], "allowed": ["newton", "TOAD"]}');
CALL refuses('{"preset": "handle", "unreserved": ["admin"]}');
CALL refuses('{"preset": "handle", "unreserved": ["blog"], "reserved": ["blog"]}');

-- All or nothing, also when the last step fails
DROP INDEX users_alike;
CALL refuses('{"reserved": ["new"], "lookalikes": true, "cooldown": "1 day"}', '55000');
SELECT namecheck_policy() = :'before';

-- An option that no longer works can go while another comes.
SELECT * FROM namecheck_apply('{"lookalikes": false, "cooldown": "1 day"}') WHERE change = 'set';

-- A rolled-back transaction previews the changes and their effect.
INSERT INTO users (username) VALUES ('support'), ('al'), ('maria');
BEGIN;
SELECT count(*) > 0 FROM namecheck_apply('{"preset": "handle"}');
SELECT name, reason FROM namecheck_audit() ORDER BY 1;
ROLLBACK;
SELECT namecheck_policy();
SELECT reason FROM username_check('postmaster');

-- One warning of each kind, for new entries only, and once for many namespaces
SELECT jsonb_build_object('min_length', 3, 'blocked', '{to*d}'::text[],
                          'reserved', ARRAY(SELECT 'bad name ' || generate_series(1, 100))) AS doubtful \gset
SELECT count(*) > 0 FROM unnest('{default, copy}'::text[]) ns, namecheck_apply(:'doubtful', ns);
SELECT count(*) FROM namecheck_apply(:'doubtful');

-- Only the owner applies.  Those who may read the lists may read the policy.
SELECT count(*) > 0 FROM namecheck_apply('{"reserved": ["secret"], "moderators": ["regress_support"], "owners": ["regress_app"]}');
GRANT INSERT ON users TO regress_app;
SET ROLE regress_support;
SELECT namecheck_policy();
CALL refuses(namecheck_policy(), '42501');
SET ROLE regress_app;
CALL fails('42501', 'SELECT namecheck_policy()');
CALL refuses('{}', '42501');
SET ROLE regress_owner;
SELECT * FROM namecheck_apply('{"reserved": ["secret"]}');
SET ROLE regress_support;
CALL fails('42501', 'SELECT namecheck_policy()');

-- A mistyped namespace is pointed out, and "owners" never decides who owns a new one.
RESET ROLE;
SELECT namecheck_policy('defualt');
SELECT * FROM namecheck_apply('{"owners": ["regress_app"]}', 'fresh');
SELECT value = quote_ident(current_user) FROM namecheck_data.options() WHERE (namespace, option) = ('fresh', 'owner');

\i sql/include/cleanup.sql
DELETE FROM namecheck_data.namecheck_namespace;
DELETE FROM namecheck_data.namecheck_source;
DROP ROLE regress_owner, regress_support, "regress_Night Shift", regress_app;
