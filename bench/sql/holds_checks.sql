-- Exact checks of free names, with holds and with none, while new holds arrive.

SELECT statement_timestamp() AS started, count(*) AS before FROM namecheck_data.namecheck_hold \gset

CALL race('holds', 3 * :rounds, 1e6,
    'holds', $$SELECT count(*) FROM free WHERE username_available(name, 'holds')$$,
    'none', $$SELECT count(*) FROM free WHERE username_available(name, 'default')$$);

INSERT INTO fact (fact, value)
SELECT 'new holds a second', round((count(*) - :before) / extract(epoch FROM statement_timestamp() - :'started'))
FROM namecheck_data.namecheck_hold;
