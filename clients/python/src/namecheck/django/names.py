"""What forms, serializers, views and signing in share, so that they all agree on a name."""

import re
import unicodedata
from typing import Any

from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.db import IntegrityError, router
from django.db.models import Model
from django.utils.translation import get_language

from ..client import Scope
from ..verdict import Verdict
from ..write_errors import verdict_from_error
from .client import Client, get_client

LONGEST_NAME = 1000
# Printable ASCII with no space, capital or apostrophe, which normalizing never changes.
_TIDY = re.compile(r"[!-&(-@\[-_a-~]+")


def nfkc(name: str) -> str:
    """Normalizes as Django's user forms, user model and create_user() do."""
    return unicodedata.normalize("NFKC", name)


def tidy(client: Client, typed: str) -> str:
    """Returns the name to check and store. NFKC comes first, as Django would apply it anyway."""
    if _TIDY.fullmatch(typed):
        return typed
    # NFKC can make text 18 times as long, so Django too spares what is far too long already.
    return client.normalize(typed if len(typed) > LONGEST_NAME else nfkc(typed))


def is_overruled(
    validator: Any, name: str, client: Client, current_name: str | None = None
) -> bool:
    """True if this is Django's default validator, and its refusal of the name should not count.

    It refuses joiners and combining marks, so the rules replace it. With no rules it stands for a
    new name, since nothing else would limit the characters.
    """
    if type(validator) is not UnicodeUsernameValidator or validator.regex.search(name):
        return False
    return name == current_name or client.has_rules()


class Parameters(dict[str, Any]):
    """What the site's own messages may mention. A detail that a verdict lacks is left empty."""

    def __init__(self, verdict: Verdict, name: str) -> None:
        super().__init__(verdict.details, value=name)

    def __missing__(self, key: str) -> str:
        return ""


def refusal_error(verdict: Verdict, name: str, own_message: object = None) -> ValidationError:
    """Returns Django's error for a verdict, with the reason as its code."""
    # Django applies the parameters to any message, and a verdict's may quote a percent sign.
    message = verdict.message.replace("%", "%%") if own_message is None else own_message
    return ValidationError(message, code=verdict.reason, params=Parameters(verdict, name))


class NameOwner:
    """The base of the mixins for forms and serializers, which give a model's row its name."""

    username_field = "username"
    username_namespace = "default"

    def get_username_scope(self) -> Scope | None:
        """Returns the other columns of the unique index, by column name, if it has any."""
        return None

    def get_username_holder(self) -> str | None:
        """Returns the holder whom the check and the write act as, if there is one."""
        return None


class Naming:
    """Gives a name to one row, which is new if `instance` is None or has not been saved."""

    def __init__(self, owner: NameOwner, model: type[Model], instance: Model | None) -> None:
        self._owner, self._model, self._instance = owner, model, instance
        is_new = instance is None or instance._state.adding
        self.current_name = None if is_new else getattr(instance, owner.username_field)

    @property
    def using(self) -> str:
        return str(router.db_for_write(self._model, instance=self._instance))

    @property
    def client(self) -> Client:
        return get_client(self._owner.username_namespace, self.using)

    def tidy(self, typed: str) -> str:
        """Leaves the row's present name as it is, however untidy."""
        if self.current_name and nfkc(typed) == nfkc(self.current_name):
            return str(self.current_name)
        return tidy(self.client, typed)

    def overrules(self, validator: object, name: str) -> bool:
        return is_overruled(validator, name, self.client, self.current_name)

    def find_refusal(self, name: str | None) -> Verdict | None:
        """Returns the verdict, if the name is new and is not available."""
        if not name or name == self.current_name:
            return None
        verdict = self.client.check(
            name,
            scope=self._owner.get_username_scope(),
            current_name=self.current_name,
            holder=self._owner.get_username_holder(),
        )
        return None if verdict else verdict

    def explain(self, error: IntegrityError, name: str | None) -> Verdict | None:
        """Returns the verdict for a write that failed, or None if the name was not the cause.

        A second check comes first. The error has no details, a policy's error is not in the active
        language, and under row security a duplicate's error does not name the column.
        """
        if (verdict := self.find_refusal(name)) is not None:
            return verdict
        column = self._model._meta.get_field(self._owner.username_field).column
        return verdict_from_error(error, column=column, language=get_language())
