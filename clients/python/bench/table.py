"""The benchmarks' table. bench.sh passes files of taken names, free names and blocked words."""

import json
import sys
from pathlib import Path
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]


def load_users() -> Connection:
    owner = psycopg.connect(autocommit=True)
    owner.execute("CREATE EXTENSION namecheck; CREATE TABLE users (name text NOT NULL)")
    with owner.cursor().copy("COPY users FROM STDIN") as copy, open(sys.argv[1], "rb") as names:
        while chunk := names.read(1 << 20):
            copy.write(chunk)
    owner.execute("CREATE UNIQUE INDEX ON users (lower(name))")
    owner.execute("VACUUM ANALYZE users")
    return owner


def free_names() -> list[str]:
    return [name for name in Path(sys.argv[2]).read_text().split() if len(name) <= 30]


def blocked_words(owner: Connection) -> list[str]:
    """Reads a JSON array, or a list of one word a line."""
    path = Path(sys.argv[3])
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".json":
        return list(json.loads(text))
    return list(owner.execute("SELECT namecheck_read_list(%s)", [text]).fetchall()[0][0])
