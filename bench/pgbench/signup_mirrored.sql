\set n random(1000000000000, 1000000000000000000)
INSERT INTO mirrored VALUES (:n::bigint, :n::bigint, 0);
