\set n random(1000000000000, 1000000000000000000)
SELECT available FROM username_hold(:n, :n, '1 day', 'holds');
