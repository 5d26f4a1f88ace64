-- "speed" is the other's time over ours: above 1, namecheck is the faster.

\pset footer off
SELECT fact, value FROM fact ORDER BY id;
SELECT work, ours.contender AS ours, other.contender AS other,
       round(percentile_cont(0.5) WITHIN GROUP (ORDER BY ours.ns)) AS "ours, ns",
       round(percentile_cont(0.5) WITHIN GROUP (ORDER BY other.ns)) AS "other, ns",
       round(percentile_cont(0.5) WITHIN GROUP (ORDER BY other.ns / ours.ns)::numeric, 2) AS speed,
       round(min(other.ns / ours.ns)::numeric, 2) || ' to ' || round(max(other.ns / ours.ns)::numeric, 2) AS "over the rounds"
FROM sample ours JOIN sample other USING (work, round)
WHERE round > 0 AND other.contender ~ '^(exists|select|any|count|insert_unwatched)'
  AND ours.contender !~ '^(exists|select|any|count|insert_unwatched)'
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
