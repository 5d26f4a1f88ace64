"""A namespace that looks sharded without Citus. A table has the names of one range of hashes."""

from mirrors import wrap
from servers import Database

# Of users. Teams have two more, whose ranges overlap those.
SHARDS = 200

SETUP = f"""
    -- Each edge between two shards lies just before or just after one name's hash. Of each sort,
    -- half of the names are taken. The others are strays, which are in every shard but their own.
    CREATE TABLE edges AS
      SELECT name, n, hashtext(lower(name)) + n % 2 AS first, n % 4 > 1 AS is_stray
      FROM generate_series(1, {SHARDS} - 1) n, concat('Edge', n) name;
    CREATE TABLE shards AS
      SELECT kind, kind || n AS shard, first,
        lead(first - 1, 1, 2147483647) OVER (PARTITION BY kind ORDER BY first) AS last
      FROM (SELECT 'users', n, first::bigint FROM edges
            UNION VALUES ('users', 0, -2147483648), ('teams', 0, -2147483648), ('teams', 1, 0)
           ) starts (kind, n, first);

    -- The two odd names have the least and the greatest hash.
    CREATE TABLE taken (kind, name) AS
      SELECT 'users', name FROM edges WHERE NOT is_stray
      UNION VALUES ('users', 'abnjubzph'), ('users', 'aabzxgpkj')
      UNION SELECT 'users', 'User' || n FROM generate_series(1, 2000) n
      UNION SELECT 'teams', 'Team' || n FROM generate_series(1, 200) n;

    CREATE FUNCTION add_shard(shards) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
      EXECUTE format('CREATE TABLE %1$I (name text); CREATE UNIQUE INDEX ON %1$I (lower(name))',
                     $1.shard);
      EXECUTE format('INSERT INTO %I SELECT name FROM taken
        WHERE kind = $1 AND hashtext(lower(name)) BETWEEN $2 AND $3
        UNION SELECT name FROM edges
        WHERE $1 = ''users'' AND is_stray AND hashtext(lower(name)) NOT BETWEEN $2 AND $3',
        $1.shard) USING $1.kind, $1.first, $1.last;
      PERFORM namecheck_watch($1.shard::regclass, 'name', false_positive_rate => 1e-6);
    END $$;
    SELECT add_shard(shards) FROM shards ORDER BY shard;
    SELECT username_hold('Kept', 'holder'), namecheck_reserve('{{admin}}');
    SELECT namecheck_rebuild();

    -- This server names a filter after its table's trigger.
    CREATE VIEW ranges AS
      SELECT t.oid::text AS id, jsonb_build_array(first, last) AS range
      FROM shards JOIN pg_trigger t ON tgrelid = to_regclass(shard);"""

WITH_RANGES = """
    CASE WHEN reply ->> 'state' <> 'ready' THEN reply ELSE jsonb_set(reply, '{forms}', (
      SELECT jsonb_agg(jsonb_set(form, '{filters}', (
        SELECT jsonb_agg(use || jsonb_strip_nulls(jsonb_build_object('range', range)))
        FROM jsonb_array_elements(form -> 'filters') use
        LEFT JOIN ranges ON id = reply -> 'filters' -> (use -> 'filter')::int ->> 'id')))
      FROM jsonb_array_elements(reply -> 'forms') form)) END"""


def add_shards(database: Database) -> None:
    """Makes the tables, and has each description give their ranges."""
    database.sql(SETUP)
    wrap(database, "describe", WITH_RANGES)
