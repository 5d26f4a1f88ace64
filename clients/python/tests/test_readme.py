"""Runs the README's examples as one program, and checks each `# => value`."""

import os
import re
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def test_the_examples(server):
    page = README.read_text()
    database = server.new_database()
    database.sql("".join(re.findall(r"```sql\n(.*?)```", page, re.DOTALL)))

    program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    program, checked = re.subn(
        r"(?m)^( *)(\S.*?) +# => (.*)$", r"\1assert (got := \2) == \3, got", program
    )
    assert checked > 5
    environment = os.environ | {"DATABASE_URL": database.conninfo}
    command = [sys.executable, "-c", program]
    ended = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert (ended.returncode, ended.stderr.decode()) == (0, "")
