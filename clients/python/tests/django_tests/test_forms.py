"""Forms, the views that save them, the admin site and signing in."""

import tempfile
from unittest.mock import patch

from accounts.views import SignUpForm
from django import forms
from django.contrib.auth import aauthenticate, authenticate
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import DatabaseError, IntegrityError, connection, transaction
from django.test import TestCase, TransactionTestCase, override_settings
from django.test.utils import CaptureQueriesContext
from django.utils import translation

from namecheck.django import (
    NameRefused,
    UsernameFormMixin,
    UsernameValidator,
    acting_as,
    get_client,
)
from namecheck.django.backends import ModelBackend

from .support import (
    INSERT,
    NAMES_THAT_DJANGO_REFUSES,
    PASSWORD,
    PASSWORDS,
    RESERVE,
    RESERVED,
    TAKEN,
    add_old_user,
    errors_of,
    rival,
    sql,
    use_languages,
    usernames,
)


class ProfileForm(UsernameFormMixin, forms.ModelForm):
    class Meta:
        model = User
        fields = ("username", "email")


class FormTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.alice = User.objects.create_user("alice", "alice@example.org")

    def sign_up(self, name):
        return self.client.post("/signup/", {"username": name, **PASSWORDS})

    def test_a_name_is_tidied(self):
        self.assertEqual(self.sign_up(" Bob ").status_code, 302)
        self.assertEqual(usernames(), ["alice", "bob"])

    def test_a_refusal_is_one_error_on_the_field(self):
        for name, code in {
            "Alice": "taken",
            "alice": "taken",
            "Admin": "reserved",
            "al": "too_short",
            "a" * 31: "too_long",
            "100%s": "bad_character",
            "bo\u200bb": "bad_character",
            "bob.": "bad_separator",
            "a\0b": "null_characters_not_allowed",
            " ": "required",
        }.items():
            errors = errors_of(self.sign_up(name).context["form"])
            self.assertEqual([code for code, _ in errors.pop("username")], [code], name)
            self.assertEqual(errors, {})
        self.assertEqual(usernames(), ["alice"])

    def test_a_name_that_is_tidied_away(self):
        self.assertIn("username", self.sign_up("\ufeff").context["form"].errors)

    def test_a_message_is_escaped(self):
        self.assertContains(self.sign_up("bo<b"), "&quot;&lt;&quot;")

    def test_ones_own_name(self):
        for user, typed, saved in [
            (self.alice, "Alice", "alice"),
            (add_old_user("Old+Name"), "Old+Name", "Old+Name"),
            (add_old_user("Carol"), "carol", "carol"),
            (self.alice, "Alicia", "alicia"),
        ]:
            self.assertEqual(ProfileForm({"username": typed}, instance=user).save().username, saved)
        self.assertEqual(errors_of(ProfileForm({"username": "Carol"}, instance=self.alice)), TAKEN)

    def test_the_fields_own_words(self):
        form = ProfileForm({"username": "root"})
        form.fields["username"].error_messages["reserved"] = "Nicht erlaubt."
        self.assertEqual(form.errors, {"username": ["Nicht erlaubt."]})

    def test_details_in_the_fields_own_words(self) -> None:
        words = {
            "too_short": "%(value)s needs %(limit)d",
            "bad_character": "%(character)s at %(position)s%(limit)s",
            "reserved": translation.gettext_lazy("100%% ours"),
        }

        class PlainForm(forms.Form):
            username = forms.CharField(validators=[UsernameValidator()])

        for form_class in [ProfileForm, PlainForm]:
            for name, message in {
                "al": "al needs 3",
                "bo%b": "% at 3",
                "root": "100% ours",
            }.items():
                form = form_class({"username": name})
                form.fields["username"].error_messages |= words
                self.assertEqual(form.errors, {"username": [message]})
            self.assertIn('contain "%".', form_class({"username": "%(x)s"}).errors["username"][0])

    def test_the_active_language(self) -> None:
        names = get_client()
        for language, message in {
            "de": "Bitte mindestens 3 Zeichen verwenden.",
            "pt-br": "Use pelo menos 3 caracteres.",
            "sv": "Use at least 3 characters.",
            None: "Use at least 3 characters.",
        }.items():
            with translation.override(language):
                self.assertEqual(ProfileForm({"username": "al"}).errors["username"], [message])
                self.assertRaisesMessage(ValidationError, message, UsernameValidator(), "al")
                self.assertEqual(names.hold("al", "token").message, message)
        with translation.override("de"):
            self.assertIn("at least", names.check("al", language="en").message)
            self.assertRegex(names.suggest("jörg")[0], "joerg")

    def test_the_rules_replace_djangos_validator(self) -> None:
        use_languages()
        for name in [*NAMES_THAT_DJANGO_REFUSES, "o'neil"]:
            self.assertEqual(self.sign_up(name).status_code, 302, name)
            user = User.objects.get(username=name)
            self.assertEqual(ProfileForm({"username": name}, instance=user).errors, {})

    def test_other_validators_still_apply(self) -> None:
        use_languages()
        field = User._meta.get_field("username")
        validators = [*field.validators, RegexValidator("^.{5,}$")]
        with patch.object(field, "validators", validators):
            self.assertEqual(ProfileForm({"username": "राहुल"}).errors, {})
            self.assertEqual(
                ProfileForm({"username": "राम"}).errors, {"username": ["Enter a valid value."]}
            )
            with patch.dict(field.error_messages, invalid="No."):
                self.assertEqual(ProfileForm({"username": "राम"}).errors, {"username": ["No."]})

    def test_with_no_rules_djangos_validator_stands(self) -> None:
        user = add_old_user("old name")
        sql("SELECT namecheck_drop_rules()")
        self.assertEqual(errors_of(ProfileForm({"username": "<b>"}))["username"][0][0], "invalid")
        self.assertEqual(ProfileForm({"username": "old name"}, instance=user).errors, {})

    def test_a_name_that_nfkc_would_change_is_kept(self) -> None:
        use_languages()
        user = User.objects.create(username="ทองคำ")
        self.assertEqual(ProfileForm({"username": "ทองคำ"}, instance=user).save().username, "ทองคำ")

    def test_the_form_and_the_view_agree(self) -> None:
        fullwidth_bob, kelvin = "\uff22\uff4f\uff42", "\u212aim"
        for typed in [fullwidth_bob, kelvin, "\ufb01ona", "ann²", "ทองคำ", "राहुल"]:
            if typed == "ทองคำ":
                use_languages()
            answer = self.client.get("/api/check", {"name": typed}).json()
            self.assertTrue(answer["available"], typed)
            user = ProfileForm({"username": typed}).save()
            self.assertEqual(user.username, answer["name"])
            user.set_password(PASSWORD)
            user.save()
            self.assertEqual(authenticate(username=typed, password=PASSWORD), user)
            self.assertEqual(errors_of(SignUpForm({"username": typed, **PASSWORDS})), TAKEN)

    def test_an_error_about_another_column_is_raised(self):
        sql("SET CONSTRAINTS ALL IMMEDIATE; CREATE UNIQUE INDEX ON auth_user (email)")
        form = ProfileForm({"username": "bob", "email": "alice@example.org"})
        self.assertRaises(IntegrityError, form.save)
        self.assertEqual(form.errors, {})

    def test_a_holder(self):
        names = get_client()
        self.assertTrue(names.hold("bob", "token"))
        self.assertTrue(names.check("bob", holder="token"))
        self.assertEqual(errors_of(ProfileForm({"username": "bob"}))["username"][0][0], "held")
        with patch.object(ProfileForm, "get_username_holder", return_value="token"):
            ProfileForm({"username": "bob"}).save()

        names.hold("carol", "token")
        self.assertFalse(names.check("carol"))
        with acting_as("token"):
            with acting_as("another"):
                self.assertFalse(names.check("carol"))
            ProfileForm({"username": "carol"}).save()
        self.assertEqual(usernames(), ["alice", "bob", "carol"])

    def test_a_holder_is_in_no_statement(self):
        names = get_client()
        with tempfile.TemporaryFile("w+") as sent, CaptureQueriesContext(connection) as logged:
            connection.connection.pgconn.trace(sent.fileno())
            try:
                names.hold("bob", "s3cret")
                names.check("bob", holder="s3cret")
                with acting_as("s3cret"), acting_as("another"):
                    names.release("bob", "s3cret")
            finally:
                connection.connection.pgconn.untrace()
            sent.seek(0)
            messages = {tuple(line.split("\t")[1:4:2]) for line in sent if "s3cret" in line}
        self.assertEqual(messages, {("F", "Bind"), ("B", "DataRow")})
        self.assertNotIn("s3cret", str(logged.captured_queries))

    def test_an_error_with_a_holder_is_djangos(self):
        with self.assertRaises(DatabaseError), transaction.atomic():
            get_client("nowhere").hold("bob", "token")

    def test_a_scope_in_another_namespace(self):
        sql("""
            CREATE TABLE members (team int, name text, UNIQUE (team, name));
            INSERT INTO members VALUES (1, 'bob');
            SELECT namecheck_watch('members', 'name', 'teams')""")

        class MemberForm(ProfileForm):
            username_namespace = "teams"

            def get_username_scope(self):
                return {"team": self.data["team"]}

        self.assertEqual(errors_of(MemberForm({"username": "bob", "team": 1})), TAKEN)
        self.assertEqual(errors_of(MemberForm({"username": "bob", "team": 2})), {})

    def test_the_validator(self):
        class PlainForm(forms.Form):
            username = forms.CharField(validators=[UsernameValidator()])

        for name, errors in {"bob": {}, "alice": TAKEN, "admin": RESERVED}.items():
            self.assertEqual(errors_of(PlainForm({"username": name})), errors)

    def test_a_name_is_free_after_a_rollback(self):
        with transaction.atomic():
            User.objects.create_user("bob")
            self.assertFalse(get_client().check("bob"))
            transaction.set_rollback(True)
        self.assertTrue(get_client().check("bob"))


@override_settings(AUTHENTICATION_BACKENDS=["namecheck.django.backends.ModelBackend"])
class SignInTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.bob, cls.carol = add_old_user("bob"), add_old_user("Carol")

    def test_as_it_was_typed(self):
        for name, user in {"Bob": self.bob, "bob": self.bob, "Carol": self.carol}.items():
            self.assertEqual(authenticate(username=name, password=PASSWORD), user)
            self.assertIsNone(authenticate(username=name, password="wrong"))
        self.assertIsNone(authenticate(username="Nobody", password=PASSWORD))
        self.assertIsNone(authenticate(token="for another backend"))

    def test_positional_arguments(self) -> None:
        self.assertEqual(ModelBackend().authenticate(None, "Bob", PASSWORD), self.bob)

    async def test_async(self):
        self.assertEqual(await aauthenticate(username="Bob", password=PASSWORD), self.bob)


class RaceTests(TransactionTestCase):
    """Each test also relies on the flush before it having left the watch and the policy."""

    def setUp(self):
        self.assertEqual(usernames(), [])
        self.assertEqual(errors_of(ProfileForm({"username": "admin"})), RESERVED)

    def test_a_view(self):
        for name, is_atomic in {"bob": False, "carol": True}.items():
            with patch.dict(connection.settings_dict, ATOMIC_REQUESTS=is_atomic), rival():
                page = self.client.post("/signup/", {"username": name, **PASSWORDS})
            self.assertContains(page, "That name is taken.")
            self.assertEqual(errors_of(page.context["form"]), TAKEN)

    def test_a_reservation_in_between(self):
        form = SignUpForm({"username": "latecomer", **PASSWORDS})
        self.addCleanup(sql, "SELECT namecheck_unreserve('{latecomer}')")
        with transaction.atomic():
            with rival("SELECT namecheck_reserve(ARRAY[%s])"), self.assertRaises(NameRefused):
                form.save()
            self.assertEqual(usernames(), [])
        self.assertEqual(errors_of(form), RESERVED)

    def test_the_active_language(self) -> None:
        self.addCleanup(sql, "SELECT namecheck_unreserve('{latecomer}')")
        for name, statement in {"bob": INSERT, "latecomer": RESERVE}.items():
            form = ProfileForm({"username": name})
            with translation.override("de"), rival(statement), self.assertRaises(NameRefused):
                form.save()
            german = get_client().check(name, language="de").message
            self.assertEqual(form.errors, {"username": [german]})
            self.assertNotEqual(german, get_client().check(name).message)

    def test_a_rename_that_is_saved_later(self):
        form = ProfileForm({"username": "bob"}, instance=User.objects.create_user("alice"))
        user = form.save(commit=False)
        with rival(), self.assertRaises(NameRefused), form.saving_username():
            user.save()
        self.assertEqual((errors_of(form), usernames()), (TAKEN, ["alice", "bob"]))

    def test_under_row_security(self):
        sql("""
            ALTER TABLE auth_user ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY everyone ON auth_user USING (true)""")
        self.addCleanup(
            sql,
            """DROP POLICY everyone ON auth_user;
               ALTER TABLE auth_user DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY""",
        )
        form = ProfileForm({"username": "bob"})
        with rival(), self.assertRaises(NameRefused):
            form.save()
        self.assertEqual(errors_of(form), TAKEN)

    def test_the_admin_site(self):
        boss = add_old_user("The+Boss")
        User.objects.update(is_staff=True, is_superuser=True)
        self.client.force_login(boss)

        def post(page, name):
            fields = {"date_joined_0": "2020-01-01", "date_joined_1": "0:00", **PASSWORDS}
            rights = dict.fromkeys(["is_active", "is_staff", "is_superuser"], "on")
            data = {"username": name, "usable_password": "true", **fields, **rights}
            reply = self.client.post(f"/admin/auth/user/{page}/", data)
            return {} if reply.status_code == 302 else errors_of(reply.context["adminform"].form)

        for page, lost in {"add": "bob", f"{boss.pk}/change": "carol"}.items():
            self.assertEqual(post(page, "admin"), RESERVED)
            with rival():
                # The form for adding a user has a test of its own, which comes first.
                self.assertRegex(str(post(page, lost)["username"]), "is taken|already exists")
        self.assertEqual(post("add", "Dave"), {})
        self.assertEqual(post(f"{boss.pk}/change", "The+Boss"), {})
        self.assertEqual(usernames(), ["The+Boss", "bob", "carol", "dave"])
