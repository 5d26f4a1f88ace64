-- A second namespace on the same table, with a hold for every two names, up to
-- a million.  Each hold has a holder of its own.

SELECT namecheck_watch('users', 'username', 'holds'), namecheck_rebuild('holds');

INSERT INTO fact (fact, value)
SELECT 'live holds', count(*)
FROM generate_series(1, least(:names / 2, 1000000)) n, username_hold('held' || n, 'holder' || n, '1 day', 'holds')
WHERE available;

VACUUM (FREEZE, ANALYZE) namecheck_data.namecheck_hold;
SELECT namecheck_rebuild('namecheck_hold');
