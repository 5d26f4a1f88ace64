\set n 2 * random(1, :names) - 1
SELECT true FROM numbers WHERE username = :n;
