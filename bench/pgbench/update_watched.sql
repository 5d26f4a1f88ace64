\set n random(1, 200000)
UPDATE watched SET last_seen = last_seen + 1 WHERE id = :n;
