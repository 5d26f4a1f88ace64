\set n 2 * random(1, :names)
SELECT true FROM numbers WHERE username = :n;
