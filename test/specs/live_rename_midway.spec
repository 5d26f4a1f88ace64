# A row becomes a cool-down between a write's search of the holds and its search
# of the rows, so the write must search the holds again.  With no filters, every
# search is made.

setup
{
	SET namecheck.auto_rebuild = off;
	CREATE TABLE people (id int PRIMARY KEY, name text UNIQUE);
	CREATE TABLE clubs (name text);
	CREATE UNIQUE INDEX ON clubs (lower(name));
	INSERT INTO people VALUES (1, 'Ann');
	DO $$ BEGIN
		PERFORM namecheck_watch('people', 'name', 'midway'), namecheck_watch('clubs', 'name', 'midway'),
				namecheck_set_option('cooldown', '1 day', 'midway'), username_hold('other', 'o', namespace => 'midway');
	END $$;
}
teardown
{
	DROP TABLE people, clubs;
	DELETE FROM namecheck_data.namecheck_hold WHERE namespace = 'midway';
	DELETE FROM namecheck_data.namecheck_option WHERE namespace = 'midway';
}

session renamer
setup       { SET namecheck.auto_rebuild = off; }
step lock   { BEGIN; LOCK people; }
step rename { UPDATE people SET name = 'Anna'; COMMIT; }

session writer
setup       { SET namecheck.auto_rebuild = off; }
step write  { INSERT INTO clubs VALUES ('Ann'); }

permutation lock write rename
