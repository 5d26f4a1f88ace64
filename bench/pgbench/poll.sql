-- Without a meta-command first, pgbench can time a quick reply as 0.
\set unused 0
SELECT namecheck_mirror_poll(:cursor, 'mirrored');
