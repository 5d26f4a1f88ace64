"""For allauth.account: tidies, checks and makes up names, and handles a lost race."""

import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from allauth.account import app_settings, views
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.utils import filter_users_by_username, user_username
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import IntegrityError, router, transaction
from django.forms import BaseForm
from django.http import HttpRequest
from django.utils.crypto import get_random_string
from django.utils.translation import get_language

from ...errors import NamecheckError
from ...verdict import Verdict
from ...write_errors import verdict_from_error
from ..client import get_client
from ..forms import NameRefused, add_refusal
from ..names import is_overruled, tidy
from ..validators import UsernameValidator
from ..views import UsernameViewMixin

_TRIES = 5
_RANDOM_LENGTH = 8


class AccountAdapter(DefaultAccountAdapter):
    """For the setting ACCOUNT_ADAPTER."""

    namespace = "default"

    def clean_username(self, username: str | None, shallow: bool = False) -> Any:
        client = get_client(self.namespace, _database_alias())
        name = tidy(client, username or "")
        if not shallow:
            UsernameValidator(self.namespace, _database_alias())(name)
        validators = app_settings.USERNAME_VALIDATORS
        kept = [each for each in validators if not is_overruled(each, name, client)]
        if len(kept) == len(validators):
            return super().clean_username(name, shallow)

        # allauth cannot be told to leave a validator out, so these are the rest of its tests.
        for validator in kept:
            validator(name)
        if name.lower() in map(str.lower, app_settings.USERNAME_BLACKLIST):
            raise self.validation_error("username_blacklisted")
        if not shallow and filter_users_by_username(name).exists():
            raise self.validation_error("username_taken")
        return name

    def populate_username(self, request: HttpRequest, user: Any) -> None:
        """Also tidies a provider's name, as allauth throws the result of clean_username away."""
        if name := user_username(user):
            user_username(user, tidy(get_client(self.namespace, _database_alias()), name))
        super().populate_username(request, user)

    def generate_unique_username(self, txts: Iterable[str | None], regex: object = None) -> Any:
        """Makes an available name from the first text that gives one, such as an e-mail address."""
        for candidate in self._candidates(txts):
            if len(candidate) >= app_settings.USERNAME_MIN_LENGTH:
                with suppress(ValidationError):
                    return self.clean_username(candidate)
        raise NamecheckError(
            "the rules allow none of the names that were made up; override generate_unique_username"
        )

    def save_user(
        self, request: HttpRequest, user: Any, form: BaseForm, commit: bool = True
    ) -> Any:
        save = partial(super().save_user, request, user, form, commit)
        if not form.cleaned_data.get("username"):
            return save_with_any_name(save, user)
        try:
            with transaction.atomic(_database_alias()):
                return save()
        except IntegrityError as error:
            verdict = _verdict_or_raise(error)
            # A second check gives the details, in the active language.
            again = get_client(self.namespace, _database_alias()).check(user_username(user))
            add_refusal(form, "username", verdict if again else again)
            raise NameRefused(form) from error

    def _candidates(self, texts: Iterable[str | None]) -> Iterator[str]:
        client = get_client(self.namespace, _database_alias())
        # The last two are for a site that has reserved allauth's last resort, "user".
        alphabets = (string.ascii_lowercase, string.digits)
        for text in [*texts, *(get_random_string(_RANDOM_LENGTH, each) for each in alphabets)]:
            # A public name should not give away an address, so only its first part is used.
            if stem := (text or "").partition("@")[0].partition("+")[0].strip():
                yield stem
                yield from client.suggest(stem)


class SignupView(UsernameViewMixin, views.SignupView):
    """allauth's sign-up page, which shows a lost race as an error on the field."""


def save_with_any_name(save: Callable[[], Any], user: Any) -> Any:
    """Saves a user who did not type a name. After a lost race, has allauth make up another."""
    for _ in range(_TRIES - 1):
        try:
            with transaction.atomic(_database_alias()):
                return save()
        except IntegrityError as error:
            _verdict_or_raise(error)
            user_username(user, "")
    return save()


def _verdict_or_raise(error: IntegrityError) -> Verdict:
    """Raises the error again, unless it is about the name."""
    column = get_user_model()._meta.get_field(app_settings.USER_MODEL_USERNAME_FIELD).column
    verdict = verdict_from_error(error, column=column, language=get_language())
    if verdict is None:
        raise error
    return verdict


def _database_alias() -> str:
    return str(router.db_for_write(get_user_model()))
