# A revocation or a release outlasts an open transaction that has the hold,
# whichever way that ends.

setup
{
	SET namecheck.auto_rebuild = off;
	CREATE TABLE ended (id int PRIMARY KEY, name text UNIQUE);
	INSERT INTO ended VALUES (1, 'old');
	DO $$ BEGIN
		PERFORM namecheck_watch('ended', 'name', 'ended'), namecheck_set_option('cooldown', '1 day', 'ended'),
			namecheck_grant('acme', 'g', 'ended'), namecheck_grant('sys*', 'g', 'ended'),
			username_hold('held', 'g', namespace => 'ended');
		UPDATE ended SET name = 'new';
	END $$;
}
teardown
{
	DROP TABLE ended;
	DELETE FROM namecheck_data.namecheck_hold WHERE namespace = 'ended';
}

session holder
setup { SET namecheck.holder = 'g'; BEGIN; }
step use_grant    { INSERT INTO ended VALUES (2, 'acme'); }
step use_hold     { INSERT INTO ended VALUES (2, 'held'); }
step renew_grants { DO $$ BEGIN PERFORM namecheck_grant(n, 'g', 'ended') FROM unnest(ARRAY['acme', 'sys*']) n; END $$; }
step renew_hold   { SELECT available FROM username_hold('held', 'g', namespace => 'ended'); }
step rename       { UPDATE ended SET name = 'newer'; }
step commit       { COMMIT; }
step rollback     { ROLLBACK; }

session staff
step revoke  { DO $$ BEGIN PERFORM namecheck_grant(n, 'g', 'ended', expires_at => now()) FROM unnest(ARRAY['sys*', 'acme']) n; END $$; }
step release { SELECT sum(namecheck_release(n, 'ended')) FROM unnest(ARRAY['acme', 'sys*', 'held', 'old']) n; }
step let_go  { SELECT username_release('held', 'g', 'ended'); }
step begin   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step done    { COMMIT; }
step undo    { ROLLBACK; }
step kept
{
	SELECT string_agg(concat_ws('>', name, row_values ->> 'name'), ' ' ORDER BY name) AS kept
	FROM namecheck_data.namecheck_hold WHERE namespace = 'ended' AND kind <> 'n';
}

permutation use_grant revoke rollback kept
permutation use_grant revoke commit kept
permutation begin renew_grants revoke commit done kept
permutation renew_grants revoke rollback kept
permutation use_hold let_go rollback kept
permutation renew_hold let_go commit kept
permutation use_grant release rollback kept
permutation use_hold release rollback kept
permutation renew_hold renew_grants release commit kept
permutation begin rename release commit done kept

# A rename waits for a release, so that a cool-down which comes back follows it.
permutation begin release rename undo commit kept
permutation begin release rename done commit kept
