\set n random(1000000000000, 1000000000000000000)
INSERT INTO idle VALUES (:n::bigint, :n::bigint, 0);
