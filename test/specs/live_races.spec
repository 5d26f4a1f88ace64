# Of two claims to one name, exactly one wins.  The first is made and left open.
# The second must wait for it, then lose if it commits and win if it rolls back.
# Each permutation is one ordered pair, at the three isolation levels.  Ties, in
# which either may win, are in t/161_holds_races.pl.

setup
{
	SET namecheck.auto_rebuild = off;
	SET client_min_messages = warning;
	CREATE TABLE users (id text, name text UNIQUE);
	CREATE TABLE orgs (id text, name text UNIQUE);
	CREATE INDEX ON users (username_lookalike_key(name));
	CREATE INDEX ON orgs (username_lookalike_key(name));
	INSERT INTO users SELECT who || i, who || i
	FROM unnest(ARRAY['a', 'b']) AS who, generate_series(1, 6) AS i;
	CREATE SEQUENCE round;

	-- Each round is about a new name, which no filter has.
	CREATE PROCEDURE claim(who text, how text) LANGUAGE plpgsql AS $$
	DECLARE
		round bigint := pg_sequence_last_value('round');
		wanted text := 'lumen' || round;
		refusal text;
	BEGIN
		CASE how
		WHEN 'hold' THEN refusal := nullif((username_hold(wanted, who, namespace => 'races')).reason, 'available');
		WHEN 'insert' THEN INSERT INTO users VALUES (who, wanted);
		WHEN 'rename' THEN UPDATE users SET name = wanted WHERE name = who || round;
		WHEN 'sibling' THEN INSERT INTO orgs VALUES (who, wanted);
		WHEN 'alike' THEN
			INSERT INTO users VALUES (who, translate(wanted, 'l', CASE who WHEN 'a' THEN 'I' ELSE '1' END));
		END CASE;
		IF who = 'b' OR refusal IS NOT NULL THEN
			RAISE NOTICE '%', coalesce('lost: ' || refusal, 'won');
		END IF;
	EXCEPTION WHEN integrity_constraint_violation THEN
		GET STACKED DIAGNOSTICS refusal = CONSTRAINT_NAME;
		RAISE NOTICE 'lost: %', refusal;
	END $$;

	DO $$ BEGIN
		PERFORM namecheck_watch('users', 'name', 'races'), namecheck_watch('orgs', 'name', 'races');
		PERFORM namecheck_set_option('exclusive', 'on', 'races');
		PERFORM namecheck_set_option('lookalikes', 'on', 'races');
		PERFORM nextval('round');
	END $$;
}
setup { DO $$ BEGIN PERFORM namecheck_rebuild('races'); END $$; }
teardown
{
	DROP TABLE users, orgs;
	DROP SEQUENCE round;
	DROP PROCEDURE claim;
	DELETE FROM namecheck_data.namecheck_hold WHERE namespace = 'races';
	DO $$ BEGIN
		PERFORM namecheck_set_option('exclusive', NULL, 'races');
		PERFORM namecheck_set_option('lookalikes', NULL, 'races');
	END $$;
}

session a
setup { SET namecheck.auto_rebuild = off; }
step a_rc { SET default_transaction_isolation = 'read committed'; }
step a_rr { SET default_transaction_isolation = 'repeatable read'; }
step a_ser { SET default_transaction_isolation = 'serializable'; }
step a_hold { BEGIN; CALL claim('a', 'hold'); }
step a_insert { BEGIN; CALL claim('a', 'insert'); }
step a_rename { BEGIN; CALL claim('a', 'rename'); }
step a_sibling { BEGIN; CALL claim('a', 'sibling'); }
step a_alike { BEGIN; CALL claim('a', 'alike'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session b
setup { SET namecheck.auto_rebuild = off; }
step b_rc { SET default_transaction_isolation = 'read committed'; }
step b_rr { SET default_transaction_isolation = 'repeatable read'; }
step b_ser { SET default_transaction_isolation = 'serializable'; }
step b_hold { CALL claim('b', 'hold'); }
step b_insert { CALL claim('b', 'insert'); }
step b_rename { CALL claim('b', 'rename'); }
step b_sibling { CALL claim('b', 'sibling'); }
step b_alike { CALL claim('b', 'alike'); }
step next { DO $$ BEGIN PERFORM nextval('round'); END $$; }

permutation
	a_rc b_rc a_hold b_hold commit next a_hold b_hold rollback next
	a_rr b_rr a_hold b_hold commit next a_hold b_hold rollback next
	a_ser b_ser a_hold b_hold commit next a_hold b_hold rollback next
permutation
	a_rc b_rc a_hold b_insert commit next a_hold b_insert rollback next
	a_rr b_rr a_hold b_insert commit next a_hold b_insert rollback next
	a_ser b_ser a_hold b_insert commit next a_hold b_insert rollback next
permutation
	a_rc b_rc a_hold b_rename commit next a_hold b_rename rollback next
	a_rr b_rr a_hold b_rename commit next a_hold b_rename rollback next
	a_ser b_ser a_hold b_rename commit next a_hold b_rename rollback next
permutation
	a_rc b_rc a_hold b_sibling commit next a_hold b_sibling rollback next
	a_rr b_rr a_hold b_sibling commit next a_hold b_sibling rollback next
	a_ser b_ser a_hold b_sibling commit next a_hold b_sibling rollback next
permutation
	a_rc b_rc a_hold b_alike commit next a_hold b_alike rollback next
	a_rr b_rr a_hold b_alike commit next a_hold b_alike rollback next
	a_ser b_ser a_hold b_alike commit next a_hold b_alike rollback next

permutation
	a_rc b_rc a_insert b_hold commit next a_insert b_hold rollback next
	a_rr b_rr a_insert b_hold commit next a_insert b_hold rollback next
	a_ser b_ser a_insert b_hold commit next a_insert b_hold rollback next
permutation
	a_rc b_rc a_insert b_insert commit next a_insert b_insert rollback next
	a_rr b_rr a_insert b_insert commit next a_insert b_insert rollback next
	a_ser b_ser a_insert b_insert commit next a_insert b_insert rollback next
permutation
	a_rc b_rc a_insert b_rename commit next a_insert b_rename rollback next
	a_rr b_rr a_insert b_rename commit next a_insert b_rename rollback next
	a_ser b_ser a_insert b_rename commit next a_insert b_rename rollback next
permutation
	a_rc b_rc a_insert b_sibling commit next a_insert b_sibling rollback next
	a_rr b_rr a_insert b_sibling commit next a_insert b_sibling rollback next
	a_ser b_ser a_insert b_sibling commit next a_insert b_sibling rollback next
permutation
	a_rc b_rc a_insert b_alike commit next a_insert b_alike rollback next
	a_rr b_rr a_insert b_alike commit next a_insert b_alike rollback next
	a_ser b_ser a_insert b_alike commit next a_insert b_alike rollback next

permutation
	a_rc b_rc a_rename b_hold commit next a_rename b_hold rollback next
	a_rr b_rr a_rename b_hold commit next a_rename b_hold rollback next
	a_ser b_ser a_rename b_hold commit next a_rename b_hold rollback next
permutation
	a_rc b_rc a_rename b_insert commit next a_rename b_insert rollback next
	a_rr b_rr a_rename b_insert commit next a_rename b_insert rollback next
	a_ser b_ser a_rename b_insert commit next a_rename b_insert rollback next
permutation
	a_rc b_rc a_rename b_rename commit next a_rename b_rename rollback next
	a_rr b_rr a_rename b_rename commit next a_rename b_rename rollback next
	a_ser b_ser a_rename b_rename commit next a_rename b_rename rollback next
permutation
	a_rc b_rc a_rename b_sibling commit next a_rename b_sibling rollback next
	a_rr b_rr a_rename b_sibling commit next a_rename b_sibling rollback next
	a_ser b_ser a_rename b_sibling commit next a_rename b_sibling rollback next
permutation
	a_rc b_rc a_rename b_alike commit next a_rename b_alike rollback next
	a_rr b_rr a_rename b_alike commit next a_rename b_alike rollback next
	a_ser b_ser a_rename b_alike commit next a_rename b_alike rollback next

permutation
	a_rc b_rc a_sibling b_hold commit next a_sibling b_hold rollback next
	a_rr b_rr a_sibling b_hold commit next a_sibling b_hold rollback next
	a_ser b_ser a_sibling b_hold commit next a_sibling b_hold rollback next
permutation
	a_rc b_rc a_sibling b_insert commit next a_sibling b_insert rollback next
	a_rr b_rr a_sibling b_insert commit next a_sibling b_insert rollback next
	a_ser b_ser a_sibling b_insert commit next a_sibling b_insert rollback next
permutation
	a_rc b_rc a_sibling b_rename commit next a_sibling b_rename rollback next
	a_rr b_rr a_sibling b_rename commit next a_sibling b_rename rollback next
	a_ser b_ser a_sibling b_rename commit next a_sibling b_rename rollback next
permutation
	a_rc b_rc a_sibling b_sibling commit next a_sibling b_sibling rollback next
	a_rr b_rr a_sibling b_sibling commit next a_sibling b_sibling rollback next
	a_ser b_ser a_sibling b_sibling commit next a_sibling b_sibling rollback next
permutation
	a_rc b_rc a_sibling b_alike commit next a_sibling b_alike rollback next
	a_rr b_rr a_sibling b_alike commit next a_sibling b_alike rollback next
	a_ser b_ser a_sibling b_alike commit next a_sibling b_alike rollback next

permutation
	a_rc b_rc a_alike b_hold commit next a_alike b_hold rollback next
	a_rr b_rr a_alike b_hold commit next a_alike b_hold rollback next
	a_ser b_ser a_alike b_hold commit next a_alike b_hold rollback next
permutation
	a_rc b_rc a_alike b_insert commit next a_alike b_insert rollback next
	a_rr b_rr a_alike b_insert commit next a_alike b_insert rollback next
	a_ser b_ser a_alike b_insert commit next a_alike b_insert rollback next
permutation
	a_rc b_rc a_alike b_rename commit next a_alike b_rename rollback next
	a_rr b_rr a_alike b_rename commit next a_alike b_rename rollback next
	a_ser b_ser a_alike b_rename commit next a_alike b_rename rollback next
permutation
	a_rc b_rc a_alike b_sibling commit next a_alike b_sibling rollback next
	a_rr b_rr a_alike b_sibling commit next a_alike b_sibling rollback next
	a_ser b_ser a_alike b_sibling commit next a_alike b_sibling rollback next
permutation
	a_rc b_rc a_alike b_alike commit next a_alike b_alike rollback next
	a_rr b_rr a_alike b_alike commit next a_alike b_alike rollback next
	a_ser b_ser a_alike b_alike commit next a_alike b_alike rollback next
