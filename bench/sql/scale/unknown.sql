-- The memory that a backend keeps after checks in namespaces that do not exist.

CALL add_tenants(1);
SET client_min_messages = error;
SET log_min_messages = fatal;

CREATE PROCEDURE record_memory(contender text) LANGUAGE sql AS $$
    INSERT INTO sample SELECT 'unknown', contender, 1, sum(total_bytes) FROM pg_backend_memory_contexts;
$$;

SELECT count(username_maybe_taken('nobody', 'unknown' || n)) FROM generate_series(1, 2000) n;
CALL record_memory('few');
SELECT count(username_maybe_taken('nobody', 'unknown' || n)) FROM generate_series(2001, 200000) n;
CALL record_memory('many');
