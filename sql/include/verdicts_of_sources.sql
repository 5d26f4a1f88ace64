\set ECHO none
-- The helpers of verdicts.sql, for a table of schemas.sql in its first scope.
DELETE FROM sources WHERE tab = 'discourse_groups'::regclass;

CREATE FUNCTION verdict_in(s sources, name text, current text DEFAULT NULL, holder text DEFAULT '')
RETURNS text LANGUAGE sql
RETURN verdict(s.tab, name, current, holder, s.scopes -> 0, s.ns, s.col, s.fold);

CREATE PROCEDURE write_in(s sources, name text, current text DEFAULT NULL, holder text DEFAULT '')
LANGUAGE sql
AS 'CALL as_holder(holder, write_of(s.tab, name, current, s.scopes -> 0, s.col, s.fold))';
\set ECHO all
