-- Three like tables: with a trigger that does nothing, watched, and mirrored too.
-- Their filters are as large as that of the names, so as to miss the same caches.

CREATE FUNCTION idle_trigger() RETURNS trigger LANGUAGE c AS :'library';

SELECT format('CREATE TABLE %I (id bigint, username text, last_seen bigint) WITH (fillfactor = 90)', name),
       format('INSERT INTO %I SELECT n, n, 0 FROM generate_series(1, 200000) n', name),
       format('ALTER TABLE %I ADD PRIMARY KEY (id), ADD UNIQUE (username)', name),
       format('VACUUM (FREEZE, ANALYZE) %I', name)
FROM unnest('{idle, watched, mirrored}'::text[]) name \gexec

CREATE TRIGGER idle AFTER INSERT OR UPDATE ON idle FOR EACH ROW EXECUTE FUNCTION idle_trigger();
SELECT namecheck_watch(name::regclass, 'username', name, capacity => :names + 2000000), namecheck_rebuild(name)
FROM unnest('{watched, mirrored}'::text[]) name;
SELECT namecheck_mirror_describe(2, 'mirrored');
