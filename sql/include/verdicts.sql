\set ECHO none
-- Asks about a name in every way there is, and tries the write.
SET namecheck.auto_rebuild = off;

CREATE FUNCTION scope_is(scope jsonb) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(format(' AND %I IS NOT DISTINCT FROM %L', key, value), '')
        FROM jsonb_each_text(scope));

-- The INSERT of a name or, given the current one, the UPDATE.
CREATE FUNCTION write_of(tab regclass, name text, current text DEFAULT NULL,
                         scope jsonb DEFAULT '{}', col name DEFAULT 'name',
                         fold text DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN CASE WHEN current IS NULL
    THEN (SELECT format('INSERT INTO %s (%I%s) VALUES (%s(%L)%s)', tab, col,
                        string_agg(format(', %I', key), ''), fold, name,
                        string_agg(format(', %L', value), ''))
          FROM jsonb_each_text(scope))
    ELSE format('UPDATE %s SET %I = %s(%L) WHERE %2$I = %3$s(%5$L)%6$s',
                tab, col, fold, name, current, scope_is(scope)) END;

-- What username_hold would answer.  It is undone.
CREATE FUNCTION hold_outcome(name text, ns text, scope jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    holder text := coalesce(nullif(current_setting('namecheck.holder'), ''), 'passer-by');
BEGIN
    RAISE SQLSTATE 'UNDO0' USING
        MESSAGE = (username_hold(name, holder, namespace => ns, scope => scope)).reason;
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;

-- The reason that all agree on, or "free" if the filters also rule the name out.
CREATE FUNCTION verdict(tab regclass, name text, current text DEFAULT NULL, holder text DEFAULT '',
                        scope jsonb DEFAULT '{}', ns text DEFAULT 'default',
                        col name DEFAULT 'name', fold text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SET namecheck.holder = '' AS $$
DECLARE
    maybe boolean := username_maybe_taken(name, ns, scope);
    checked record;
    written text;
    wrong text;
BEGIN
    PERFORM set_config('namecheck.holder', holder, true);
    checked := username_check(name, ns, scope, current);
    wrong := concat_ws(', ',
        CASE WHEN NOT maybe AND checked.reason IN ('taken', 'held', 'reserved', 'too_similar')
             THEN 'the filter says free' END,
        CASE WHEN usernames_maybe_taken(ARRAY[name], ns, scope) <> ARRAY[maybe]
             THEN 'the array differs' END,
        CASE WHEN NOT username_explain(name, ns, scope, current) @> to_jsonb(checked)
             THEN 'the explanation differs' END,
        CASE WHEN current IS NULL AND username_available(name, ns, scope) <> checked.available
             THEN 'username_available differs' END,
        CASE WHEN current IS NULL AND hold_outcome(name, ns, scope) <> checked.reason
             THEN 'a hold differs' END);
    written := outcome(write_of(tab, name, current, scope, col, fold));
    IF wrong <> '' OR written IS DISTINCT FROM checked.reason THEN
        RETURN format('WRONG: checked %s, written %s; %s', checked.reason, written, wrong);
    END IF;
    RETURN CASE WHEN checked.available AND NOT maybe THEN 'free' ELSE checked.reason END;
END $$;

-- The same for several names.
CREATE FUNCTION verdicts(tab regclass, names text[], current text DEFAULT NULL,
                         holder text DEFAULT '', scope jsonb DEFAULT '{}', ns text DEFAULT 'default')
RETURNS TABLE (name text, verdict text) LANGUAGE sql
AS 'SELECT n, verdict(tab, n, current, holder, scope, ns) FROM unnest(names) n';

-- The suggestions for a name, which are the same until one of them is refused.
CREATE FUNCTION suggestions(name text) RETURNS text[] LANGUAGE sql
AS 'SELECT setseed(0.5); SELECT array_agg(s) FROM username_suggest(name, 5) s';

CREATE PROCEDURE as_holder(holder text, statement text) LANGUAGE plpgsql
SET namecheck.holder = '' AS $$
BEGIN
    PERFORM set_config('namecheck.holder', holder, true);
    EXECUTE statement;
END $$;

-- The command in the hint of the error that a statement raises, or null if it works.
CREATE FUNCTION cure(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE statement;
    RETURN NULL;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN coalesce(substring(hint FROM '[Rr]un: (.*)'), hint);
END $$;

CREATE VIEW kept AS
SELECT count(*) FILTER (WHERE kind = 'h') AS holds, count(*) FILTER (WHERE kind = 'c') AS cooldowns,
       count(*) FILTER (WHERE kind = 'g') AS grants
FROM namecheck_data.namecheck_hold WHERE namespace = 'default' AND coalesce(expires_at > clock_timestamp(), true);

-- Waits until all that would expire within a second has.
CREATE PROCEDURE await_expiry() LANGUAGE sql AS $$
    SELECT pg_sleep_until(max(expires_at) + '1 ms') FROM namecheck_data.namecheck_hold
    WHERE expires_at < clock_timestamp() + '1 s';
$$;
\set ECHO all
