"""The view that a page asks while a person types."""

import fcntl
import json
import os
import tempfile
from pathlib import Path
from unittest.mock import Mock, patch

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import connection
from django.test import (
    RequestFactory,
    TestCase,
    TransactionTestCase,
    modify_settings,
    override_settings,
)
from django.utils import translation

from namecheck import Namecheck
from namecheck.django import CheckView, get_client

from .support import add_old_user, sql


def ask(view, name, **headers):
    return view(RequestFactory().get("/", {"name": name}, **headers))


class AnswerTests(TestCase):
    def check(self, name):
        return self.client.get("/api/check", {"name": name})

    def test_a_free_name(self):
        reply = self.check(" Bob ")
        answer = reply.json()
        self.assertIn(answer.pop("decided_by"), ["filter", "index"])
        self.assertEqual(answer.pop("details"), {})
        verdict = {"available": True, "reason": "available", "message": "That name is available."}
        self.assertEqual(answer, {"name": "bob", **verdict, "suggestions": []})
        self.assertIn("no-store", reply["Cache-Control"])

    def test_a_taken_name_in_any_case(self):
        User.objects.create_user("alice")
        add_old_user("Carol")
        for name in ["alice", "Alice", "carol"]:
            answer = self.check(name).json()
            self.assertEqual((answer["reason"], len(answer["suggestions"])), ("taken", 3))
            self.assertTrue(all(map(get_client().check, answer["suggestions"])))

    def test_odd_input(self):
        for name, reason in {
            "admin": "reserved",
            "": "too_short",
            "a\0b": "bad_character",
            "'%s{0}\\": "bad_character",
            "😀": "bad_character",
        }.items():
            self.assertEqual(self.check(name).json()["reason"], reason)
        self.assertEqual(self.client.get("/api/check?name=%ff").json()["reason"], "bad_character")
        self.assertContains(self.check("x" * 5000), "too long", status_code=400)
        self.assertContains(self.client.get("/api/check"), "?name=", status_code=400)
        self.assertEqual(self.client.post("/api/check").status_code, 405)

    def test_what_skips_normalizing_would_not_change(self):
        for code in range(1, 128):
            name = f"{chr(code)}a{chr(code)}"
            reply = ask(CheckView.as_view(checks_per_minute=None), name)
            self.assertEqual(json.loads(reply.content)["name"], get_client().normalize(name))

    @modify_settings(
        MIDDLEWARE={"append": "django.contrib.auth.middleware.LoginRequiredMiddleware"}
    )
    def test_no_login_is_needed(self):
        self.assertEqual(self.check("bob").status_code, 200)

    def test_a_current_name_and_a_holder(self):
        User.objects.create_user("alice")
        get_client().hold("bob", "token")

        class OwnView(CheckView):
            def get_current_name(self):
                return "alice"

            def get_holder(self):
                return "token"

        for name in ["alice", "bob"]:
            self.assertContains(ask(OwnView.as_view(), name), '"available": true')
            self.assertContains(ask(CheckView.as_view(), name), '"available": false')


@patch("namecheck.django.rate_limit.time", return_value=6015.5)
class RateLimitTests(TestCase):
    def setUp(self):
        cache.clear()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(patch("tempfile.tempdir", str(self.folder)))

    def test_processes_count_together(self, time: Mock) -> None:
        """Each child's exit status is the number of its requests that were within the limit."""
        view = CheckView.as_view(checks_per_minute=100)
        children = []
        for _ in range(4):
            if (child := os.fork()) == 0:
                passed = 255
                try:
                    # With no name, a request within the limit gets 400, and needs no connection.
                    replies = [view(RequestFactory().get("/")) for _ in range(100)]
                    passed = sum(reply.status_code == 400 for reply in replies)
                finally:
                    os._exit(passed)
            children.append(child)
        statuses = [os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in children]
        self.assertEqual(sum(statuses), 100)
        (file,) = self.folder.iterdir()
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)

    def test_the_file_is_locked_while_a_count_changes(self, time: Mock) -> None:
        def try_to_lock(*arguments: object) -> None:
            with open(next(self.folder.iterdir())) as file, self.assertRaises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)

        with patch("os.pwrite", side_effect=try_to_lock) as write:
            ask(CheckView.as_view(), "bob")
        write.assert_called_once()

    def test_a_shared_cache(self, time: Mock) -> None:
        backend = "django.core.cache.backends.filebased.FileBasedCache"
        view = CheckView.as_view(checks_per_minute=1)
        with override_settings(CACHES={"default": {"BACKEND": backend, "LOCATION": self.folder}}):
            self.assertEqual([ask(view, "bob").status_code for _ in range(2)], [200, 429])
        self.assertEqual([file.suffix for file in self.folder.iterdir()], [".djcache"])

    def test_a_file_that_cannot_be_used(self, time: Mock) -> None:
        view = CheckView.as_view(checks_per_minute=1)
        ask(view, "bob")
        (file,) = self.folder.iterdir()
        file.unlink()
        file.symlink_to(self.folder / "elsewhere")
        with self.assertLogs("namecheck", "WARNING"):
            self.assertEqual([ask(view, "bob").status_code for _ in range(2)], [200, 429])
        self.assertFalse(file.exists())

    def test_the_active_language(self, time: Mock) -> None:
        view = CheckView.as_view(checks_per_minute=1)
        with translation.override("de"):
            self.assertContains(ask(view, "al"), "mindestens 3")
        for language in ["ar", "de", "es-mx", "fa", "fr", "ja", "pt-br", "ru", "tr", "zh-hans"]:
            with translation.override(language):
                message = json.loads(ask(view, "al").content)["message"]
            self.assertIn("45", message)
            self.assertNotIn("Too many", message)

    def test_the_limit_and_the_wait(self, time):
        view = CheckView.as_view(checks_per_minute=2)
        self.assertEqual([ask(view, "bob").status_code for _ in range(2)], [200, 200])
        with self.assertNumQueries(0):
            reply = ask(view, "bob")
        self.assertContains(reply, "Too many requests. Try again in 45 seconds.", status_code=429)
        self.assertEqual(reply["Retry-After"], "45")
        time.return_value += 45
        self.assertEqual(ask(view, "bob").status_code, 200)

    def test_who_counts_as_one_client(self, time):
        view = CheckView.as_view(checks_per_minute=1)
        for address, status in [
            ("192.0.2.1", 200),
            ("192.0.2.2", 200),
            ("::ffff:192.0.2.1", 429),
            ("::ffff:192.0.2.3", 200),
            ("2001:db8::1", 200),
            ("2001:db8::2", 429),
            ("2001:db8:0:1::1", 200),
            ("", 200),
        ]:
            self.assertEqual(ask(view, "bob", REMOTE_ADDR=address).status_code, status, address)


class ConnectionTests(TransactionTestCase):
    def test_a_mirror(self):
        User.objects.create_user("alice")
        sql("SELECT namecheck_rebuild()")
        database = f"dbname={connection.settings_dict['NAME']}"
        with Namecheck(database, mirror=True, max_lag=600) as mirror:
            mirror.ready(60)
            view = CheckView.as_view(mirror=mirror)
            with self.assertNumQueries(0):
                self.assertContains(ask(view, "bob"), '"decided_by": "mirror"')
            self.assertContains(ask(view, "Bob"), '"decided_by": "mirror"')
            self.assertContains(ask(view, "Alice"), '"reason": "taken"')
            with translation.override("de"), self.assertNumQueries(0):
                self.assertNotContains(ask(view, "bob"), "is available")

    def test_a_database_that_is_away(self):
        connection.close()
        with (
            patch.dict(connection.settings_dict, NAME="no_such_database", ATOMIC_REQUESTS=True),
            self.assertLogs("namecheck"),
        ):
            reply = self.client.get("/api/check?name=bob")
        self.assertContains(reply, "Could not check", status_code=503)
        self.assertEqual(self.client.get("/api/check?name=bob").status_code, 200)
