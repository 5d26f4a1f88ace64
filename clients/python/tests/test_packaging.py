"""The package with no compiler, and in a Python with no GIL."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import requires
from importlib.resources import files
from pathlib import Path

from servers import Database
from typing_people import DOCUMENT

import namecheck

CLIENT = Path(__file__).parents[1]

WITHOUT_THE_CORE = """
import sys
from namecheck import Namecheck, NamecheckError, Policy

names = Namecheck(sys.argv[1], mirror=True)
names.ready(60)
assert names.stats().state == "off" and not names.certainly_available("bob")
assert names.check("bob") and not names.check("alice") and names.suggest("alice")
try:
    Policy({})
except NamecheckError as error:
    print(error)
"""


def test_the_package_is_the_installed_one() -> None:
    assert namecheck.__file__.startswith(os.environ["PYTHONPATH"])
    for name in ["py.typed", "_core.pyi", "UNICODE-LICENSE", "XXHASH-LICENSE"]:
        assert (files("namecheck") / name).is_file()
    assert [each for each in requires("namecheck") if "extra" not in each] == ["psycopg>=3.2"]


def test_a_checkout_installs_and_works_with_no_compiler(db: Database, tmp_path: Path) -> None:
    source, site = tmp_path / "clients/python", tmp_path / "site"
    shutil.copytree(CLIENT, source, ignore=shutil.ignore_patterns("build"))
    for folder in ["src", "scripts"]:
        (tmp_path / folder).symlink_to(CLIENT.parents[1] / folder)
    environment = os.environ | {"CC": "false", "PYTHONPATH": str(site)}
    options = ["-q", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, source], env=environment, check=True
    )
    assert not list(site.rglob("*.so"))

    command = [sys.executable, "-c", WITHOUT_THE_CORE, db.conninfo]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("without its C module") == 1
    assert ended.stderr.count("without its C module") == 1


def test_threads_with_no_gil(db: Database) -> None:
    db.sql("SELECT namecheck_apply(%s)", json.dumps(DOCUMENT))
    environment = os.environ | {"PYTHONPATH": os.environ["FREE_THREADED_PATH"]}
    program = Path(__file__).with_name("free_threads.py")
    command = [os.environ["FREE_THREADED_PYTHON"], program, db.conninfo]
    subprocess.run(command, env=environment, check=True, timeout=300)
