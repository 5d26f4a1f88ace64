"""Makes a new Django project, gives it the manual's recipes as printed, and runs manage.py."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from servers import Database, Server, numbers

HERE = Path(__file__).parent
PAGE = (HERE.parents[2] / "docs" / "frameworks.md").read_text()
RECIPES = re.search(r"\n## Django\n(.*?)(\n## |\Z)", PAGE, re.DOTALL)[1]

SETTINGS = """
import os

INSTALLED_APPS += ["accounts"]
DATABASES["default"] = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
"""
ADMIN = """
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User

from namecheck.django.admin import UsernameAdminMixin

admin.site.unregister(User)
admin.site.register(User, type("CheckedUserAdmin", (UsernameAdminMixin, UserAdmin), {}))
"""
ALLAUTH_SETTINGS = """
INSTALLED_APPS += [
    "allauth", "allauth.account", "allauth.socialaccount", "allauth.socialaccount.providers.dummy"
]
MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
AUTHENTICATION_BACKENDS += ["allauth.account.auth_backends.AuthenticationBackend"]
ACCOUNT_RATE_LIMITS = False
"""


class Project:
    """A project and its database, both of a role that may only create databases."""

    def __init__(self, folder, server, with_allauth=False, with_extension=True):
        self.folder = folder
        role = f"django{next(numbers)}"
        self.superuser = Database(server.folder, role)
        self.owner = self.superuser.as_role(role)
        cluster = Database(server.folder, "postgres")
        cluster.sql(f"CREATE ROLE {role} LOGIN CREATEDB")
        cluster.as_role(role).sql(f"CREATE DATABASE {role}")
        self.environment = os.environ | {
            "PGHOST": str(server.folder),
            "PGUSER": role,
            "PGDATABASE": role,
            "TMPDIR": str(folder),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }

        self.run("python -m django startproject mysite .")
        self.run("python -m django startapp accounts")
        self.append("mysite/settings.py", SETTINGS)
        self.append("accounts/templates/registration/signup.html", "{{ form }}")
        self.append("accounts/admin.py", ADMIN)
        recipes = re.findall(r"```python\n# ([^\s,]+)(?:, (.*?))?\n(.*?)```", RECIPES, re.DOTALL)
        assert len(recipes) == RECIPES.count("```python")
        wanted = {
            "": True,
            "with allauth": with_allauth,
            "without the extension": not with_extension,
        }
        for path, condition, code in recipes:
            if wanted[condition]:
                self.append(path, code)
        if with_allauth:
            self.append("mysite/settings.py", ALLAUTH_SETTINGS)

    def append(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        with open(self.folder / path, "a") as file:
            file.write(text)

    def run(self, command, **variables):
        ended = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert ended.returncode == 0, ended.stdout
        return ended.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory, server):
    return Project(tmp_path_factory.mktemp("plain"), server)


def test_the_migration_there_and_back(project):
    printed = project.run("python manage.py sqlmigrate accounts 0001")
    assert """namecheck_watch(table_name => '"auth_user"', column_name => 'username'""" in printed
    assert "WARNING" not in project.run("python manage.py migrate")
    project.run("python manage.py makemigrations --check")
    assert project.owner.value("SELECT reason FROM username_check('support1')") == "reserved"

    assert "WARNING" not in project.run("python manage.py migrate accounts zero")
    assert project.owner.value("SELECT to_regproc('username_check')") is None


def test_a_superuser_with_a_reserved_name(project):
    project.run("python manage.py migrate")
    commands = re.search(r"```sh\n(.*?)```", RECIPES, re.DOTALL)[1].rstrip()
    project.run(f"{commands} --noinput --email a@example.org", SECRET="hard-to-guess")
    assert project.owner.sql("SELECT username, is_superuser FROM auth_user") == [("admin", True)]


def test_the_system_check_as_another_role(project):
    project.run("python manage.py migrate")
    project.superuser.sql("CREATE ROLE web LOGIN; GRANT SELECT ON django_migrations TO web")
    check = "python manage.py check --database default --fail-level WARNING"
    assert "namecheck.I001" in project.run(check, PGUSER="web")
    project.superuser.sql("GRANT pg_monitor TO web")
    assert "no issues" in project.run(check, PGUSER="web")


def test_djangos_runner_in_parallel(tmp_path, server):
    project = Project(tmp_path, server, with_allauth=True)
    shutil.copytree(HERE / "django_tests", tmp_path / "django_tests")
    printed = project.run("python manage.py test django_tests --parallel 2 --noinput")
    assert "Cloning test database" in printed
    assert "no issues" in printed
    assert int(re.search(r"Ran (\d+) tests", printed)[1]) > 30


def test_signing_in_with_the_recipes_two_backends(project: Project) -> None:
    """Apart from the rest, where allauth adds a third."""
    shutil.copytree(HERE / "django_tests", project.folder / "django_tests")
    assert "Ran 2 tests" in project.run("python manage.py test django_tests.two_backends --noinput")


def test_without_the_extension(tmp_path: Path) -> None:
    server = Server(more=["shared_preload_libraries = ''"])
    try:
        project = Project(tmp_path, server, with_allauth=True, with_extension=False)
        assert "WARNING" not in project.run("python manage.py migrate")
        assert project.owner.sql("SELECT extname FROM pg_extension") == [("plpgsql",)]
        project.run("python manage.py migrate accounts zero")

        shutil.copytree(HERE / "django_tests", tmp_path / "django_tests")
        printed = project.run("python manage.py test django_tests.no_extension --noinput")
        assert "no issues" in printed
        assert int(re.search(r"Ran (\d+) tests", printed)[1]) > 10
    finally:
        server.stop()


def test_lost_races_on_citus(tmp_path: Path, server: Server, cluster: list[Database]) -> None:
    coordinator = cluster[0]
    project = Project(tmp_path, server, with_allauth=True)
    project.environment |= {
        "PGHOST": str(coordinator.folder),
        "PGUSER": "postgres",
        "PGDATABASE": coordinator.name,
    }
    project.append("mysite/settings.py", 'DATABASES["default"]["TEST"] = {"NAME": "postgres"}')
    project.run("python manage.py migrate")
    # Citus needs the bare name in every unique index, and an identity column to be a bigint.
    coordinator.sql("""
        SELECT namecheck_unwatch('auth_user', 'username');
        DROP INDEX auth_user_username_lower;
        ALTER TABLE auth_user DROP CONSTRAINT auth_user_pkey CASCADE, ALTER id TYPE bigint""")
    coordinator.sql("SELECT create_distributed_table('auth_user', 'username')")
    coordinator.sql("SELECT namecheck_watch('auth_user', 'username')")

    shutil.copytree(HERE / "django_tests", tmp_path / "django_tests")
    printed = project.run("python manage.py test django_tests.test_late_refusals --keepdb")
    assert "Ran 4 tests" in printed
