"""Signing up through django-allauth, by its form and by a provider."""

from allauth.account.adapter import get_adapter
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import TestCase, TransactionTestCase, override_settings

from namecheck import NamecheckError
from namecheck.django import get_client

from .support import (
    NAMES_THAT_DJANGO_REFUSES,
    PASSWORD,
    PASSWORDS,
    RESERVED,
    TAKEN,
    errors_of,
    rival,
    sql,
    use_languages,
    usernames,
)

by_email = override_settings(
    ACCOUNT_SIGNUP_FIELDS=["email*", "password1*"], ACCOUNT_LOGIN_METHODS={"email"}
)


class Visitor:
    def sign_up(self, **fields):
        self.client.logout()
        return self.client.post("/accounts/signup/", fields | PASSWORDS)

    def come_from_provider(self, **profile):
        self.client.logout()
        provider = self.client.post("/accounts/dummy/login/").url
        return self.client.post(provider, {"id": User.objects.count() + 1, **profile})

    @property
    def name(self):
        return get_user(self.client).username


class SignUpTests(Visitor, TestCase):
    @classmethod
    def setUpTestData(cls):
        User.objects.create_user("alice")

    def test_capitals(self):
        self.sign_up(username="Bob")
        self.assertEqual(self.name, "bob")
        self.client.logout()
        self.client.post("/accounts/login/", {"login": "Bob", "password": PASSWORD})
        self.assertEqual(self.name, "bob")

    def test_refusals(self):
        for name, errors in {"admin": RESERVED, "Alice": TAKEN, "alice": TAKEN}.items():
            self.assertEqual(errors_of(self.sign_up(username=name).context["form"]), errors)
        self.assertContains(self.sign_up(username="bob+1"), "A name cannot contain")
        self.assertEqual(usernames(), ["alice"])

    @override_settings(ACCOUNT_USERNAME_BLACKLIST=["bob"])
    def test_allauths_own_settings_still_apply(self):
        self.assertContains(self.sign_up(username="Bob"), "Username can not be used")

    @override_settings(ACCOUNT_USERNAME_BLACKLIST=["राम"])
    def test_the_rules_replace_djangos_validator(self) -> None:
        use_languages()
        for name in NAMES_THAT_DJANGO_REFUSES:
            self.sign_up(username=name)
            self.assertEqual(self.name, name)
        self.assertContains(self.sign_up(username="राम"), "Username can not be used")

    @by_email
    def test_a_name_from_an_address(self):
        for email, expected in {
            "Pat.Smith@example.org": r"pat\.smith",
            "sam+news@example.org": "sam",
            "alice@example.org": ".*alice.*",
            "al@example.org": ".*al.*",
            "o'brien@example.org": ".*brien.*",
            "_jo--ann_@example.org": ".*ann.*",
            "admin@example.org": "user",
            "support@example.org": ".*user.*",
            f"{'long' * 15}@example.org": ".*long.*",
        }.items():
            self.assertEqual(self.sign_up(email=email).status_code, 302)
            self.assertRegex(self.name, f"^{expected}$")
            self.assertNotIn("example", self.name)

    def test_the_last_resorts(self):
        make_up = get_adapter().generate_unique_username
        sql("SELECT namecheck_reserve('{user*}')")
        self.assertRegex(make_up(["李", None, "user"]), "^[a-z]{8}$")
        sql("SELECT namecheck_set_rules(alphabet => '0-9')")
        self.assertRegex(make_up(["user"]), "^[0-9]{8}$")
        sql("SELECT namecheck_set_option('pattern', '1')")
        self.assertRaisesMessage(NamecheckError, "override", make_up, ["user"])

    def test_a_providers_name(self):
        for profile, expected in [
            ({"username": "Bob"}, "bob"),
            ({"username": "admin", "first_name": "Łukasz"}, ".*lukasz.*"),
            ({"username": "Alice", "email": "ally@example.org"}, "ally"),
            ({}, "user"),
        ]:
            self.come_from_provider(**profile)
            self.assertRegex(self.name, f"^{expected}$")


class RaceTests(Visitor, TransactionTestCase):
    def test_a_typed_name(self):
        with rival():
            page = self.sign_up(username="Bob")
        self.assertContains(page, "That name is taken.")
        self.assertEqual(errors_of(page.context["form"]), TAKEN)

    @override_settings(LANGUAGE_CODE="de")
    def test_the_active_language(self) -> None:
        with rival():
            page = self.sign_up(username="Bob")
        self.assertContains(page, get_client().check("bob", language="de").message)
        self.assertNotContains(page, "is taken")

    @by_email
    def test_a_name_from_an_address(self):
        with rival():
            self.sign_up(email="bob@example.org")
        self.assertRegex(self.name, ".bob|bob.")

    def test_a_providers_name(self):
        with rival():
            self.come_from_provider(username="bob", first_name="Robert")
        self.assertEqual((self.name, usernames()), ("robert", ["bob", "robert"]))

    @override_settings(SOCIALACCOUNT_AUTO_SIGNUP=False)
    def test_a_name_that_is_typed_after_a_providers_login(self):
        page = self.come_from_provider().url
        with rival():
            reply = self.client.post(page, {"username": "bob"})
        self.assertEqual(errors_of(reply.context["form"]), TAKEN)
        self.client.post(page, {"username": "Robert"})
        self.assertEqual((self.name, SocialAccount.objects.get().user.username), ("robert",) * 2)
