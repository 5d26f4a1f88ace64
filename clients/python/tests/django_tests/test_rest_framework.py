"""Django REST framework's serializers, and the views that save them."""

from typing import Any
from unittest.mock import patch

from accounts.serializers import UserSerializer
from django.contrib.auth.models import User
from django.core.validators import RegexValidator
from django.db import IntegrityError, connection, transaction
from django.test import TestCase, TransactionTestCase
from django.utils import translation
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.test import APIRequestFactory
from rest_framework.viewsets import ModelViewSet

from namecheck.django import UsernameValidator, get_client

from .support import (
    INSERT,
    NAMES_THAT_DJANGO_REFUSES,
    RESERVE,
    add_old_user,
    rival,
    sql,
    use_languages,
    usernames,
)


class RenamedSerializer(UserSerializer):
    """Has another name for the field, and a create() that does not call its parent's."""

    handle = serializers.CharField(
        source="username", max_length=8, error_messages={"too_short": "{value} needs {limit}"}
    )

    class Meta:
        model = User
        fields = ("handle",)

    def create(self, validated_data: dict[str, Any]) -> User:
        return User.objects.create_user(**validated_data)


def send(data: object, user: User | None = None, serializer: type = UserSerializer) -> Any:
    """Creates or changes a user through a view. Returns the errors' codes, or else the reply."""
    actions = {"post": "partial_update" if user else "create"}
    view = ModelViewSet.as_view(actions, queryset=User.objects.all(), serializer_class=serializer)
    reply = view(APIRequestFactory().post("/", data, format="json"), pk=user and user.pk)
    return ValidationError(reply.data).get_codes() if reply.status_code == 400 else reply.data


class SerializerTests(TestCase):
    def setUp(self) -> None:
        self.alice = User.objects.create_user("alice", "alice@example.org")

    def test_a_name_is_tidied(self) -> None:
        self.assertEqual(send({"username": " \uff22ob "}), {"username": "bob", "email": ""})
        self.assertEqual(send({"handle": "Carol"}, None, RenamedSerializer), {"handle": "carol"})

    def test_a_refusal_is_one_error_beside_those_of_other_fields(self) -> None:
        for name, code in [
            ("alice", "taken"),
            ("Alice", "taken"),
            ("Admin", "reserved"),
            (12, "too_short"),
            ("é" * 100_000, "bad_character"),
            ("a" * 200, "too_long"),
            ("{0}%s", "bad_character"),
            ("a\0b", "bad_character"),
            (" ", "blank"),
            ("\ufeff", "blank"),
            (None, "null"),
            (["bob"], "invalid"),
        ]:
            errors = send({"username": name, "email": "x"})
            self.assertEqual(errors, {"username": [code], "email": ["invalid"]}, name)
        self.assertEqual(usernames(), ["alice"])

    def test_ones_own_name(self) -> None:
        for user, typed, saved in [
            (self.alice, "alice", "alice"),
            (self.alice, "Alice", "alice"),
            (add_old_user("Old Name"), "Old Name", "Old Name"),
            (add_old_user("Carol"), "carol", "carol"),
        ]:
            self.assertEqual(send({"username": typed}, user)["username"], saved)
        self.assertEqual(send({"username": "Carol"}, self.alice), {"username": ["taken"]})
        self.assertEqual(send({"email": ""}, self.alice), {"username": "alice", "email": ""})

    def test_the_validator_knows_ones_own_name(self) -> None:
        class Plain(serializers.Serializer):
            handle = serializers.CharField(source="username", validators=[UsernameValidator()])

        old = add_old_user("Old Name")
        for user, name, is_valid in [
            (self.alice, "alice", True),
            (old, "Old Name", True),
            (old, "alice", False),
            (None, "alice", False),
            (User(username="alice"), "alice", False),
            (None, "bob", True),
        ]:
            self.assertEqual(Plain(user, data={"handle": name}).is_valid(), is_valid, (user, name))

    def test_messages(self) -> None:
        with translation.override("de"):
            serializer = UserSerializer(data={"username": "al"})
            serializer.is_valid()
        self.assertEqual(serializer.errors["username"], ["Bitte mindestens 3 Zeichen verwenden."])
        serializer = RenamedSerializer(data={"handle": "al"})
        serializer.is_valid()
        self.assertEqual(serializer.errors["handle"], ["al needs 3"])

    def test_the_rules_replace_only_djangos_validator(self) -> None:
        self.assertEqual(
            send({"handle": "a" * 9}, None, RenamedSerializer)["handle"], ["max_length"]
        )
        sql("SELECT namecheck_drop_rules()")
        self.assertEqual(send({"username": "<b>"}), {"username": ["invalid"]})
        use_languages()
        for name in NAMES_THAT_DJANGO_REFUSES:
            self.assertEqual(send({"username": name})["username"], name)

    def test_a_validator_that_is_added_later(self) -> None:
        serializer = UserSerializer(data={"username": "bob"})
        serializer.fields["username"].validators.append(RegexValidator("^a"))
        self.assertFalse(serializer.is_valid())

    def test_a_holder(self) -> None:
        get_client().hold("bob", "token")
        self.assertEqual(send({"username": "bob"}), {"username": ["held"]})
        with patch.object(UserSerializer, "get_username_holder", return_value="token"):
            self.assertEqual(send({"username": "bob"})["username"], "bob")

    def test_a_name_twice_in_a_list(self) -> None:
        serializer = UserSerializer(data=[{"username": "bob"}, {"username": "Bob"}], many=True)
        self.assertTrue(serializer.is_valid())
        self.assertRaisesMessage(ValidationError, "That name is taken.", serializer.save)

    def test_an_error_about_another_column_is_raised(self) -> None:
        sql("SET CONSTRAINTS ALL IMMEDIATE; CREATE UNIQUE INDEX ON auth_user (email)")
        self.assertRaises(IntegrityError, send, {"username": "bob", "email": "alice@example.org"})


class RaceTests(TransactionTestCase):
    def test_creating(self) -> None:
        self.addCleanup(sql, "SELECT namecheck_unreserve('{late}')")
        for name, statement, code in [("bob", INSERT, "taken"), ("late", RESERVE, "reserved")]:
            with rival(statement):
                errors = send({"handle": name}, None, RenamedSerializer)
            self.assertEqual(errors, {"handle": [code]})

    def test_renaming_in_a_transaction(self) -> None:
        alice = User.objects.create_user("alice")
        with transaction.atomic(), rival():
            self.assertEqual(send({"username": "bob"}, alice), {"username": ["taken"]})
            self.assertFalse(connection.needs_rollback)
            self.assertEqual(usernames(), ["alice", "bob"])
