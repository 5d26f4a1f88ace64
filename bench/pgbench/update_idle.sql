\set n random(1, 200000)
UPDATE idle SET last_seen = last_seen + 1 WHERE id = :n;
