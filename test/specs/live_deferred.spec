# A deferred unique constraint does not let a row past another's cool-down.
# The tenant is a bigint, because such a scope's values must be kept until commit.

setup
{
	SET namecheck.auto_rebuild = off;
	CREATE TABLE deferred (id int PRIMARY KEY, tenant bigint DEFAULT 1, name text, UNIQUE (tenant, name) INITIALLY DEFERRED);
	INSERT INTO deferred (id, name) VALUES (1, 'ann'), (2, 'bob');
	DO $$ BEGIN
		PERFORM namecheck_watch('deferred', 'name', 'deferred'), namecheck_set_option('cooldown', '1 day', 'deferred');
	END $$;
}
teardown
{
	DROP TABLE deferred;
	DELETE FROM namecheck_data.namecheck_hold WHERE namespace = 'deferred';
}

session taker
setup { BEGIN; }
step insert    { SAVEPOINT s; INSERT INTO deferred (id, name) VALUES (3, 'ann'); }
step update    { UPDATE deferred SET name = 'ann' WHERE id = 2; }
step withdraw  { ROLLBACK TO s; }
step move_on   { UPDATE deferred SET name = 'cat' WHERE id = 3; }
step make_way  { UPDATE deferred SET name = 'anna' WHERE id = 1; }
step immediate { SET CONSTRAINTS ALL IMMEDIATE; }
step commit    { COMMIT; }

session owner
step begin   { BEGIN; }
step rename  { UPDATE deferred SET name = 'anna' WHERE id = 1; }
step swap    { UPDATE deferred SET name = CASE id WHEN 1 THEN 'bob' ELSE 'ann' END; }
step delete  { DELETE FROM deferred WHERE id = 1; }
step release { SELECT namecheck_release('ann', 'deferred', jsonb_build_object('tenant', 1)); }
step done    { COMMIT; }
step names   { SELECT string_agg(name, ' ' ORDER BY id) AS names FROM deferred; }

permutation insert rename commit names
permutation update delete immediate commit names
permutation insert begin rename commit done names

# These commit: the row has not the name in the end, or the name is not kept.
permutation insert rename withdraw commit names
permutation insert rename move_on commit names
permutation insert rename release commit names
permutation insert make_way commit names

# An uncommitted third row with one of the names does not spoil a swap.
permutation insert begin swap withdraw commit done names
