# Neither side waits for the other.  A check and the status take no table lock,
# and keeping a filter holds up no write or migration.  No step may be reported
# as waiting, bar the rebuild that the advisory lock holds between two ranges.

setup
{
	SET namecheck.auto_rebuild = off;
	CREATE TABLE users (id int, name text UNIQUE);
	INSERT INTO users SELECT i, 'user' || i FROM generate_series(1, 2000) AS i;
	SELECT namecheck_watch('users', 'name');
}
setup { SELECT namecheck_rebuild(); }
teardown { DROP TABLE users; }

session app
setup { SET namecheck.auto_rebuild = off; }
step begin { BEGIN; }
step maybe
{
	SELECT username_maybe_taken('user1') AS held, username_maybe_taken('free') AS free,
		usernames_maybe_taken(ARRAY['user1', 'free']) AS many;
}
step free { SELECT username_available('free'); }
step taken { SELECT username_available('user1'); }
step status { SELECT key, state FROM namecheck_status WHERE namespace <> 'namecheck_hold'; }
step insert { INSERT INTO users VALUES (0, 'newcomer'); }
step commit { COMMIT; }

session migration
setup { SET namecheck.auto_rebuild = off; }
step lock { BEGIN; LOCK users; }
step rewrite { ALTER TABLE users ALTER name TYPE text USING name || ''; }
step watch_again { BEGIN; SELECT namecheck_watch('users', 'name'); }
step finish { COMMIT; }
step hold { SELECT pg_advisory_lock(1); }
step release { SELECT pg_advisory_unlock(1); }

session dba
setup { SET namecheck.auto_rebuild = off; SET namecheck.debug_range_lock = 1; }
step open { BEGIN; }
step rebuild { SELECT namecheck_rebuild(); }
step verify { SELECT namecheck_verify(); }
step close { COMMIT; }

# Checks go on during a migration, even a session's first.
permutation lock rewrite maybe free status finish maybe status

# A transaction that has checked names holds up no migration.
permutation begin maybe taken status lock finish commit

# Nor does one that has rebuilt and verified.
permutation open rebuild verify lock finish close

# A rebuild holds no lock between ranges.
permutation hold rebuild insert lock rewrite finish release maybe verify

# Repeating namecheck_watch() neither waits for a sign-up nor holds one up.
permutation begin insert watch_again commit finish maybe
permutation watch_again insert finish maybe
