"""The recipes with NAMECHECK_POLICY_ONLY, on a server that has never loaded the extension."""

from datetime import UTC, datetime
from unittest.mock import patch

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import SystemCheckError
from django.test import TestCase, TransactionTestCase
from django.utils import translation

from namecheck import NamecheckError
from namecheck.django import UsernameValidator, get_client
from namecheck.django.policy_only import stated_configuration

from .support import (
    NAMES_THAT_DJANGO_REFUSES,
    PASSWORD,
    PASSWORDS,
    RESERVED,
    TAKEN,
    errors_of,
    rival,
    sql,
    usernames,
)
from .test_allauth import Visitor
from .test_forms import ProfileForm
from .test_migrations import OwnMigrations, manage, problems
from .test_rest_framework import send


class RecipeTests(Visitor, TestCase):
    def setUp(self) -> None:
        self.alice = User.objects.create_user("Alice")

    def test_signing_up_and_in(self) -> None:
        for path in ["/signup/", "/accounts/signup/"]:
            for name, errors in {"Admin": RESERVED, "support1": RESERVED, "alice": TAKEN}.items():
                page = self.client.post(path, {"username": name, **PASSWORDS})
                self.assertEqual(errors_of(page.context["form"]), errors)
        self.client.post("/signup/", {"username": " Bob ", **PASSWORDS})
        self.assertEqual(authenticate(username="BOB", password=PASSWORD).username, "bob")

    def test_ones_own_name(self) -> None:
        for typed in ["Alice", "alice"]:
            form = ProfileForm({"username": typed}, instance=self.alice)
            self.assertEqual(form.save().username, typed)

    def test_the_validator(self) -> None:
        UsernameValidator()("bob")
        self.assertRaisesMessage(ValidationError, "is taken", UsernameValidator(), "alice")
        self.assertRaisesMessage(ValidationError, "U+0000", UsernameValidator(), "a\0b")
        with translation.override("de"):
            self.assertRaisesMessage(ValidationError, "mindestens 3", UsernameValidator(), "al")
            self.assertNotIn("taken", get_client().check("alice").message)

    def test_the_check_view(self) -> None:
        self.assertTrue(self.client.get("/api/check?name=Bob").json()["available"])
        User.objects.bulk_create(User(username=f"alice{number}") for number in range(100))
        answer = self.client.get("/api/check?name=ALICE").json()
        self.assertEqual((answer["reason"], len(answer["suggestions"])), ("taken", 3))
        self.assertTrue(all(map(get_client().check, answer["suggestions"])))

    def test_a_serializer(self) -> None:
        self.assertEqual(send({"username": "root"}), {"username": ["reserved"]})
        self.assertEqual(send({"username": "Bob"})["username"], "bob")

    def test_a_providers_name(self) -> None:
        self.come_from_provider(username="admin", first_name="Alice")
        self.assertRegex(self.name, ".alice|alice.")

    def test_what_cannot_be_done(self) -> None:
        self.assertRaisesMessage(NamecheckError, "need the extension", get_client().hold, "b", "t")
        self.assertRaisesMessage(NamecheckError, "Watch", get_client("nowhere").check, "bob")


class PolicyTests(OwnMigrations, TestCase):
    def write(self, operations: str) -> None:
        super().write(operations)
        stated_configuration.cache_clear()
        self.addCleanup(stated_configuration.cache_clear)

    def test_a_document(self) -> None:
        self.write_policy("policy.json", preset="handle", languages=["fa", "hi", "ta", "th"])
        self.migrate('ApplyPolicy("policy.json"), Unreserve(["explore"]), Block(["toad"])')
        self.assertEqual(problems(), {})
        for name, reason in {"login": "reserved", "mr.toad": "blocked"}.items():
            self.assertEqual(get_client().check(name).reason, reason)
        for name in ["explore", *NAMES_THAT_DJANGO_REFUSES]:
            self.assertEqual(ProfileForm({"username": name}).save().username, name)
        self.go_back_to(0)

    def test_with_no_rules_djangos_validator_stands(self) -> None:
        self.write("DropRules()")
        self.assertEqual(errors_of(ProfileForm({"username": "<b>"}))["username"][0][0], "invalid")

    def test_a_reservation_expires(self) -> None:
        self.write('Reserve(["fair"], expires_at=datetime(2999, 1, 1, tzinfo=UTC))')
        self.assertFalse(get_client().check("fair"))
        later = datetime(2999, 1, 2, tzinfo=UTC).timestamp()
        with patch("namecheck.django.policy_only.time", return_value=later):
            self.assertTrue(get_client().check("fair"))

    def test_two_tables_that_the_application_folds(self) -> None:
        self.write("""
            Watch("auth.User", "username", fold="lower"),
            Watch("auth.Group", "name", fold="upper")""")
        sql("INSERT INTO auth_group (name) VALUES ('EDITORS')")
        self.assertEqual(get_client().check("Editors").reason, "taken")
        self.assertTrue(get_client().check("Writers"))

    def test_an_invalid_policy_stops_migrate(self) -> None:
        self.write_policy("policy.json", preset="handel")
        self.write('ApplyPolicy("policy.json")')
        with self.assertRaisesRegex(SystemCheckError, '(?s)namecheck.E002.*meant "handle"'):
            manage("migrate", skip_checks=False)

    def test_an_option_that_is_not_enforced(self) -> None:
        self.write('SetOption("lookalikes", False)')
        self.assertEqual(problems(), {})
        self.write('SetOption("cooldown", timedelta(days=2))')
        self.assertEqual(list(problems()), ["namecheck.W004"])


class RaceTests(TransactionTestCase):
    def test_a_lost_race(self) -> None:
        for name, path in {"bob": "/signup/", "carol": "/accounts/signup/"}.items():
            with rival():
                page = self.client.post(path, {"username": name, **PASSWORDS})
            self.assertEqual(errors_of(page.context["form"]), TAKEN)
        with rival():
            self.assertEqual(send({"username": "dave"}), {"username": ["taken"]})
        self.assertEqual(usernames(), ["bob", "carol", "dave"])
