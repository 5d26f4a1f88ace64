"""Checks a form's name, and reports a refused write on the same field."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import IntegrityError

from ..verdict import Verdict
from .client import acting_as
from .names import NameOwner, Naming, nfkc, refusal_error


class NameRefused(Exception):
    """The database refused a name that had passed validation. `form` now has the error."""

    def __init__(self, form: forms.BaseForm) -> None:
        super().__init__(form.errors.as_text())
        self.form = form


def add_refusal(form: forms.BaseForm, field: str, verdict: Verdict) -> None:
    """Puts a verdict on a form's field, in the field's own words if it has any for the reason."""
    own_message = form.fields[field].error_messages.get(verdict.reason)
    form.add_error(field, refusal_error(verdict, form.cleaned_data.get(field, ""), own_message))


class UsernameFormMixin(NameOwner, forms.BaseModelForm):
    """For a ModelForm. Tidies and checks a new or changed name, and leaves any other alone."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Made now, since validation writes the form's name to the instance.
        self._naming = Naming(self, type(self.instance), self.instance)

    def clean(self) -> Any:
        field = self.username_field
        if typed := self.cleaned_data.get(field):
            self.cleaned_data[field] = self._naming.tidy(typed)
        if (verdict := self._naming.find_refusal(self.cleaned_data.get(field))) is not None:
            add_refusal(self, field, verdict)
        return super().clean()

    def _post_clean(self) -> None:
        """Undoes the NFKC of the user model's clean(), which would be an unchecked rename."""
        super()._post_clean()
        name = self.cleaned_data.get(self.username_field) or self._naming.current_name
        if name and getattr(self.instance, self.username_field) == nfkc(name):
            setattr(self.instance, self.username_field, name)

    def _update_errors(self, errors: ValidationError) -> None:
        """Takes the model's errors, except that of Django's validator where it is overruled.

        Excluding the field from validation would also skip its other validators and constraints.
        """
        if found := getattr(errors, "error_dict", {}).get(self.username_field):
            field = self.instance._meta.get_field(self.username_field)
            name = self.cleaned_data.get(self.username_field)
            for validator in field.validators:
                if name and self._naming.overrules(validator, name):
                    message = field.error_messages.get(validator.code, validator.message)
                    error = ValidationError(message, validator.code, {"value": name})
                    if error in found:
                        found.remove(error)
            if not found:
                del errors.error_dict[self.username_field]
        super()._update_errors(errors)

    def save(self, commit: bool = True) -> Any:
        if not commit:
            return super().save(commit=False)
        with self.saving_username():
            return super().save()

    @contextmanager
    def saving_username(self) -> Iterator[None]:
        """An atomic block for the write. Raises NameRefused if a rival got the name first."""
        try:
            with acting_as(self.get_username_holder(), self._naming.using):
                yield
        except IntegrityError as error:
            verdict = self._naming.explain(error, self.cleaned_data.get(self.username_field))
            if verdict is None or self.username_field not in self.fields:
                raise
            add_refusal(self, self.username_field, verdict)
            raise NameRefused(self) from error
