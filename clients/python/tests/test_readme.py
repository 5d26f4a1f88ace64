"""Runs a page's examples as one program, and checks each `# => value`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CLIENT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "path", [CLIENT / "README.md", CLIENT / "../../docs/hosted.md"], ids=["readme", "hosted"]
)
def test_the_examples(server, path):
    # The SQL of a follower is for another server.
    page = path.read_text().partition("\n## A follower\n")[0]
    database = server.new_database()
    database.sql("".join(re.findall(r"```sql\n(.*?)```", page, re.DOTALL)))

    program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    program, checked = re.subn(
        r"(?m)^( *)(\S.*?) +# => (.*)$", r"\1assert (got := \2) == \3, got", program
    )
    assert checked >= 3
    environment = os.environ | {"DATABASE_URL": database.conninfo}
    command = [sys.executable, "-c", program]
    ended = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert (ended.returncode, ended.stderr.decode()) == (0, "")
