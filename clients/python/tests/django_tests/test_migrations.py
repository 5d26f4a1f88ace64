"""The operations and the system checks, in migrations that each test writes for an app."""

import importlib
import json
import sys
import tempfile
from collections.abc import Iterable
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from django.contrib.auth.models import User
from django.core import checks
from django.core.management import call_command
from django.test import TestCase, TransactionTestCase, override_settings

from namecheck import NamecheckError
from namecheck.django import UsernameValidator, get_client
from namecheck.django.operations import Block, Reserve
from namecheck.django.policy_only import policy_of, stated_configuration

from .support import sql

MIGRATION = """
from datetime import UTC, datetime, timedelta
from django.db import migrations, models
from django.db.migrations import *
from django.db.models.functions import Lower
from namecheck.django.operations import *

class Migration(migrations.Migration):
    dependencies = {dependencies}
    operations = [{operations}]
"""
SHOP = """
    CreateModel(
        "Shop",
        [("id", models.AutoField(primary_key=True)), ("slug", models.CharField(max_length=20))],
        options={"constraints": [models.UniqueConstraint(Lower("slug"), name="Slug")]},
    ),"""
# Names that the tests' rules and lists are about.
LISTED = ["outlet", "bazaar", "fair", "blog", "www", "wpad", "mall", "toad", "newts", "frog", "a"]
WATCH = 'Watch("Shop", "slug", "shops"),'

# All that the operations can set. A watch's arguments are those of its triggers, less the
# format's version and the names that the column once had. A namespace keeps its owner for good.
CONFIGURATION = r"""
    SELECT r::text FROM namecheck_data.rules() r
    UNION ALL SELECT (namespace, name, expires_at)::text FROM namecheck_data.reservations()
    UNION ALL SELECT w::text FROM namecheck_data.words() w
    UNION ALL SELECT o::text FROM namecheck_data.options() o WHERE option <> 'owner'
    UNION ALL SELECT tgrelid::regclass || regexp_replace(
        encode(tgargs, 'escape'), '^\d+|\\000former_column=\w+', '', 'g')
    FROM pg_trigger WHERE NOT tgisinternal
    ORDER BY 1"""


def manage(*arguments, **options):
    printed = StringIO()
    call_command(*arguments, stdout=printed, **options)
    return printed.getvalue()


def reason(name):
    return get_client("shops").check(name).reason


def problems():
    return {each.id: each for each in checks.run_checks(databases=["default"])}


class OwnMigrations:
    """Gives the app `messages`, which has no models, a new and empty package of migrations."""

    def setUp(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.package = root / f"migrations_of_{self._testMethodName}"
        self.package.mkdir()
        (self.package / "__init__.py").touch()
        self.enterContext(patch.object(sys, "path", [str(root), *sys.path]))
        self.enterContext(override_settings(MIGRATION_MODULES={"messages": self.package.name}))
        self.last = ("accounts", "0001_watch_usernames")
        self.count = 0

    def write(self, operations):
        self.count += 1
        name = f"{self.count:04}_step"
        text = MIGRATION.format(dependencies=[self.last], operations=operations)
        (self.package / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        self.last = ("messages", name)

    def write_policy(self, file, encoding="utf-8", **document):
        (self.package / file).write_text(json.dumps(document, ensure_ascii=False), encoding)

    def migrate(self, operations):
        self.write(operations)
        manage("migrate", "messages")

    def go_back_to(self, number):
        manage("migrate", "messages", f"{number:04}_step" if number else "zero")


class OperationTests(OwnMigrations, TransactionTestCase):
    maxDiff = None

    def tearDown(self):
        self.go_back_to(0)

    def assert_the_policy_alone_agrees(self, names: Iterable[str]) -> None:
        stated_configuration.cache_clear()
        for name in [*names, *LISTED]:
            if (expected := reason(name)) not in ("taken", "too_similar"):
                self.assertEqual(policy_of("shops").check(name).reason, expected, name)

    def there_and_back(self, steps):
        """Applies each migration and checks its effect. Going back must undo exactly that."""
        configurations = [sql(CONFIGURATION)]
        for operations, reasons in steps:
            self.migrate(operations)
            self.assertEqual({name: reason(name) for name in reasons}, reasons, operations)
            if reasons:
                self.assert_the_policy_alone_agrees(reasons)
            self.assertEqual(problems(), {})
            configurations.append(sql(CONFIGURATION))
        for number in reversed(range(len(steps))):
            self.go_back_to(number)
            self.assertEqual(sql(CONFIGURATION), configurations[number], steps[number][0])

    def test_the_policy(self):
        first = """
            SetRules("shops", min_length=2, alphabet="a-zä0-9", separators="%'"),
            Reserve(["Outlet", "it's", "100%s", "x{0}"], "shops"),
            Block(["toad", "newt"], "shops"), SetOption("pattern", r"\\D.*", "shops")"""
        second = """
            SetRules("shops", min_length=4), SetRules("shops", min_length=5),
            Reserve([" outlet", "bazaar"], "shops", datetime(2999, 1, 1, tzinfo=UTC)),
            Block(["toad"], "shops", match="anywhere"), Allow(["newt"], "shops"),
            SetOption("pattern", None, "shops"), SetOption("exclusive", False, "shops"),
            SetOption("cooldown", timedelta(days=2), "shops")"""
        third = """
            DropRules("shops"), Unreserve(["it's", "never"], "shops"), Unreserve(["admin"]),
            SeparateDatabaseAndState([Unblock(["toad", "newt"], "shops")])"""
        self.there_and_back(
            [
                (
                    SHOP + WATCH + first,
                    {"äb": "available", "it's": "reserved", "newt": "blocked", "12": "bad_format"},
                ),
                (
                    second,
                    {"abcd": "too_short", "bazaar": "reserved", "toadstool": "blocked"},
                ),
                (third, {"a": "available", "it's": "available", "toad": "available"}),
            ]
        )

    def test_policy_files_among_single_operations(self):
        self.write_policy(
            "first.json",
            "utf-8-sig",
            preset="subdomain",
            max_length=12,
            unreserved=["blog"],
            reserved=["Café", "100%s", "it's"],
            blocked="toad",
            blocked_anywhere=["newt"],
            cooldown="1 day",
        )
        self.write_policy("second.json", "utf-16", reserved=["bazaar"], allowed=["toad"])
        before = """
            SetRules("shops", 2), Reserve(["outlet"], "shops"), Block(["frog"], "shops"),
            Reserve(["fair", "bazaar"], "shops", datetime(2999, 1, 1, tzinfo=UTC)),
            SetOption("exclusive", False, "shops"),"""
        between = """
            SetRules("shops", 4), Unreserve(["WWW", "it's"], "shops"), Allow(["newt"], "shops"),
            Reserve(["blog", "wpad", "mall"], "shops"), Unblock(["toad"], "shops"),
            SetOption("pattern", None, "shops"), SetOption("cooldown", "2 days", "shops")"""
        self.there_and_back(
            [
                (SHOP + WATCH + before, {"outlet": "reserved"}),
                (
                    'ApplyPolicy("first.json", "shops")',
                    {"outlet": "available", "fair": "reserved", "www": "reserved"},
                ),
                (between, {"blog": "reserved", "toad": "available", "a.bc": "available"}),
                ('ApplyPolicy("second.json", "shops")', {"wpad": "available", "a": "available"}),
                ('Unreserve(["bazaar"], "shops"), DropRules("shops")', {"bazaar": "available"}),
            ]
        )

    def test_going_back_keeps_what_a_moderator_added(self):
        self.write_policy("policy.json", preset="handle")
        self.migrate(SHOP + WATCH + 'ApplyPolicy("policy.json", "shops")')
        self.migrate('Unreserve(["root"], "shops"), SetRules("shops", 6)')
        sql("SELECT namecheck_block('{toad}', 'shops')")
        self.assertIn("namecheck_apply", manage("sqlmigrate", "messages", "0002", backwards=True))
        self.go_back_to(1)
        self.assertEqual([reason("root"), reason("toad")], ["reserved", "blocked"])

    def test_renames_and_other_changes_of_the_model(self):
        row = """RunSQL("INSERT INTO messages_shop VALUES (1, 'acme')", RunSQL.noop),"""
        taken = {"ACME": "taken", "other": "available"}
        self.there_and_back(
            [
                (SHOP + 'Watch("Shop", "slug", "shops", "Slug", capacity=5000),' + row, taken),
                ('RenameField("Shop", "slug", "handle")', taken),
                ('RenameModel("Shop", "Store"), AlterModelTable("Store", "Odd Table")', taken),
                ('AlterField("Store", "handle", models.TextField(db_column="Handle"))', taken),
                ('Watch("messages.store", "handle", "shops", false_positive_rate=0.001)', taken),
                ('Unwatch("Store", "handle", "shops")', {}),
            ]
        )

    def test_a_watch_is_stated_whole(self):
        shop = """
            CreateModel("Shop", [
                ("id", models.AutoField(primary_key=True)), ("slug", models.TextField())
            ], options={"constraints": [models.UniqueConstraint(fields=["slug"], name="Slug")]}),
            RunSQL("INSERT INTO messages_shop VALUES (1, 'acme')", RunSQL.noop),"""
        self.there_and_back(
            [
                (shop + WATCH, {"ACME": "available"}),
                ('Watch("Shop", "slug", "shops", "Slug", "lower")', {"ACME": "taken"}),
                ('Watch("Shop", "slug", "shops", capacity=5000)', {"ACME": "available"}),
                ('Watch("Shop", "slug", "shops", fold="lower")', {"ACME": "taken"}),
            ]
        )

    def test_a_write_after_a_rename_is_held_to_the_policy(self):
        self.migrate(SHOP + WATCH + 'Reserve(["outlet"], "shops")')
        self.migrate('RenameField("Shop", "slug", "handle")')
        insert = "INSERT INTO messages_shop (handle) VALUES (%s)"
        self.assertRaisesMessage(Exception, "That name is reserved.", sql, insert, "outlet")
        sql(insert, "acme")
        self.assertEqual(reason("acme"), "taken")

    def test_look_alikes(self):
        index = """
            AddIndex("Shop", models.Index(
                models.Func("slug", function="username_skeleton"), name="skeleton")),
            RunSQL("INSERT INTO messages_shop VALUES (1, 'paypal')", RunSQL.noop),"""
        option = 'SetOption("lookalikes", True, "shops")'
        self.there_and_back([(SHOP + WATCH + index + option, {"paypa1": "too_similar"})])

    def test_a_model_that_is_deleted(self):
        self.there_and_back(
            [(SHOP + WATCH, {}), ('Unwatch("Shop", "slug", "shops"), DeleteModel("Shop")', {})]
        )

    def test_squashing(self):
        before = sql(CONFIGURATION)
        self.migrate(SHOP + 'Watch("Shop", "slug", "shops", capacity=9000), SetRules("shops", 4)')
        first = sql(CONFIGURATION)
        self.write_policy("policy.json", preset="handle")
        self.migrate("""
            ApplyPolicy("policy.json", "shops"), SetRules("shops", max_length=9),
            Block(["toad"], "shops", match="anywhere")""")
        second = sql(CONFIGURATION)
        manage("squashmigrations", "messages", "0002", interactive=False)
        importlib.invalidate_caches()

        self.go_back_to(1)
        self.assertEqual(sql(CONFIGURATION), first)
        self.go_back_to(0)
        self.assertEqual(sql(CONFIGURATION), before)
        self.assertIn("squashed", manage("migrate", "messages"))
        self.assertEqual(sql(CONFIGURATION), second)

    def test_a_database_that_the_router_leaves_out(self):
        class Router:
            def allow_migrate(self, alias, app_label, **hints):
                return app_label != "messages"

        with override_settings(DATABASE_ROUTERS=[Router()]):
            self.migrate(SHOP + WATCH + 'Reserve(["outlet"])')
            self.assertTrue(get_client().check("outlet"))
            self.assertEqual(problems(), {})
            self.go_back_to(0)


class SetUpTests(OwnMigrations, TestCase):
    def test_a_schema_of_its_own(self):
        sql("""
            DROP EXTENSION namecheck CASCADE;
            CREATE SCHEMA "100% odd"; CREATE EXTENSION namecheck SCHEMA "100% odd" """)
        self.migrate(SHOP + WATCH + 'Reserve(["outlet"], "shops")')
        self.assertEqual(sql('SELECT "100% odd".username_available($$outlet$$, $$shops$$)'), [(0,)])
        self.assertEqual(list(problems()), ["namecheck.W002"])

    def test_no_extension(self):
        sql("DROP EXTENSION namecheck CASCADE")
        self.assertEqual(list(problems()), ["namecheck.W002"])
        self.assertRaisesMessage(NamecheckError, "CreateNamecheck", self.migrate, "SetRules()")

    def test_a_string_in_place_of_a_list(self):
        for operation in [Reserve, Block]:
            self.assertRaisesMessage(TypeError, "a list of strings", operation, "admin")

    def test_a_file_that_is_no_policy(self):
        self.write('ApplyPolicy("policy.json")')
        self.assertRaisesMessage(FileNotFoundError, "policy.json", manage, "migrate", "messages")
        for text, message in [
            ('{"preset": "handle",}', "policy.json is not a policy document: Illegal trailing"),
            ('{"reserved": ["a"], "reserved": ["b"]}', "the key 'reserved' twice"),
            ('["admin"]', "must be a JSON object"),
            ('{"reserved": ["a", ""]}', "invalid policy at reserved[1]"),
        ]:
            (self.package / "policy.json").write_text(text)
            self.assertRaisesMessage(Exception, message, manage, "migrate", "messages")

    def test_a_watch_that_is_yet_to_be_applied(self):
        self.write(SHOP + WATCH)
        self.assertEqual(problems(), {})

    def test_nothing_is_watched(self):
        self.migrate('Unwatch("auth.User", "username")')
        self.assertEqual(list(problems()), ["namecheck.W001"])
        sql("SELECT namecheck_watch('auth_user', 'username')")
        self.assertEqual(problems(), {})

    def test_a_column_that_was_unwatched_by_hand(self):
        sql("SELECT namecheck_unwatch('auth_user', 'username')")
        (problem,) = problems().values()
        self.assertEqual(problem.id, "namecheck.W002")
        self.migrate(problem.hint.removeprefix("Repeat ").removesuffix(" in a new migration."))
        self.assertEqual(problems(), {})

    def test_an_unavailable_column(self):
        sql("ALTER TABLE auth_user DISABLE TRIGGER USER")
        (problem,) = problems().values()
        self.assertEqual(problem.id, "namecheck.W003")
        self.assertIn("auth_user.username is unavailable", problem.msg)
        sql(problem.hint.partition("Run: ")[2])
        self.assertEqual(problems(), {})

    def test_the_validator_on_a_model(self):
        field = User._meta.get_field("username")
        with patch.object(field, "validators", [UsernameValidator()]):
            self.assertEqual(list(problems()), ["namecheck.E001"])
