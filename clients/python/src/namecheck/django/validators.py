"""The check as a validator, for fields that take a new name."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

from .client import get_client
from .names import refusal_error


class UsernameValidator:
    """Refuses a name that is not available, with the verdict's reason as the error's code.

    A validator cannot tidy a name, and a form does not tell it which name is the user's own. The
    mixins for forms and serializers do both.
    """

    # Has Django REST framework pass the serializer's field.
    requires_context = True

    def __init__(self, namespace: str = "default", using: str = DEFAULT_DB_ALIAS) -> None:
        self.namespace = namespace
        self.using = using

    def __call__(self, name: str, serializer_field: Any = None) -> None:
        current_name = None if serializer_field is None else _current_name(serializer_field)
        if name == current_name:
            return
        verdict = get_client(self.namespace, self.using).check(name, current_name=current_name)
        if not verdict:
            raise refusal_error(verdict, name)


def _current_name(serializer_field: Any) -> str | None:
    """Returns the field's value in the row that its serializer is updating, if there is one."""
    row = getattr(serializer_field.parent, "instance", None)
    for attribute in serializer_field.source_attrs[:-1]:
        row = getattr(row, attribute, None)
    if not isinstance(row, Model) or row._state.adding:
        return None
    return getattr(row, serializer_field.source_attrs[-1], None)
