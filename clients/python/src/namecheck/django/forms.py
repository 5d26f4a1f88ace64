"""Checks a form's name, and reports a refused write on the same field."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import IntegrityError, router

from ..client import Scope
from ..verdict import Verdict, verdict_from_error
from .client import acting_as, get_client


class NameRefused(Exception):
    """The database refused a name that had passed validation. `form` now has the error."""

    def __init__(self, form: forms.BaseForm) -> None:
        super().__init__(form.errors.as_text())
        self.form = form


def add_refusal(form: forms.BaseForm, field: str, verdict: Verdict) -> None:
    """Puts a verdict on a form's field, in the field's own words if it has any for the reason."""
    message = form.fields[field].error_messages.get(verdict.reason, verdict.message)
    form.add_error(field, ValidationError(message, code=verdict.reason))


class UsernameFormMixin(forms.BaseModelForm):
    """For a ModelForm. Tidies and checks a new or changed name, and leaves any other alone."""

    username_field = "username"
    username_namespace = "default"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Read now, since validation writes the form's name to the instance.
        is_new = self.instance._state.adding
        self._current_name = None if is_new else getattr(self.instance, self.username_field)

    def get_username_scope(self) -> Scope | None:
        """Returns the other columns of the unique index, by column name, if it has any."""
        return None

    def get_username_holder(self) -> str | None:
        """Returns the holder whom the check and the write act as, if there is one."""
        return None

    def clean(self) -> Any:
        field = self.username_field
        typed = self.cleaned_data.get(field)
        if typed and typed != self._current_name:
            client = get_client(self.username_namespace, self._database_alias())
            self.cleaned_data[field] = client.normalize(typed)
        if (verdict := self._find_refusal()) is not None:
            add_refusal(self, field, verdict)
        return super().clean()

    def save(self, commit: bool = True) -> Any:
        if not commit:
            return super().save(commit=False)
        with self.saving_username():
            return super().save()

    @contextmanager
    def saving_username(self) -> Iterator[None]:
        """An atomic block for the write. Raises NameRefused if a rival got the name first."""
        try:
            with acting_as(self.get_username_holder(), self._database_alias()):
                yield
        except IntegrityError as error:
            column = self.instance._meta.get_field(self.username_field).column
            verdict = verdict_from_error(error, column=column)
            if verdict is None:
                # Under row security, a duplicate's error does not say which column it is about.
                verdict = self._find_refusal()
            if verdict is None or self.username_field not in self.fields:
                raise
            add_refusal(self, self.username_field, verdict)
            raise NameRefused(self) from error

    def _find_refusal(self) -> Verdict | None:
        """Returns the verdict, if the form has a new name and that is not available."""
        name = self.cleaned_data.get(self.username_field)
        if not name or name == self._current_name:
            return None
        verdict = get_client(self.username_namespace, self._database_alias()).check(
            name,
            scope=self.get_username_scope(),
            current_name=self._current_name,
            holder=self.get_username_holder(),
        )
        return None if verdict else verdict

    def _database_alias(self) -> str:
        return str(router.db_for_write(type(self.instance), instance=self.instance))
