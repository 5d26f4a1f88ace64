# A hold waits for an uncommitted row that conflicts with it in a second index.

setup
{
	SET namecheck.auto_rebuild = off;
	CREATE TABLE twice (name text CONSTRAINT twice_name UNIQUE);
	CREATE UNIQUE INDEX ON twice (replace(name, '.', ''));
	DO $$ BEGIN PERFORM namecheck_watch('twice', 'name', 'twice', 'twice_name'); END $$;
}
teardown
{
	DROP TABLE twice;
	DELETE FROM namecheck_data.namecheck_hold WHERE namespace = 'twice';
}

session writer
step write    { BEGIN; INSERT INTO twice VALUES ('jo.hn'); }
step commit   { COMMIT; }
step rollback { ROLLBACK; }

session holder
step hold { SELECT reason FROM username_hold('john', 'j', namespace => 'twice'); }

permutation write hold commit
permutation write hold rollback
