"""For Django REST framework: checks a serializer's name, and reports a refused write on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import IntegrityError
from django.db.models import Model
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError
from rest_framework.validators import UniqueValidator

from ..verdict import Verdict
from .client import acting_as
from .names import NameOwner, Naming, Parameters


class UsernameSerializerMixin(NameOwner, serializers.ModelSerializer):
    """For a ModelSerializer. Tidies and checks a new or changed name, and leaves any other alone.

    If a rival gets the name first, saving raises ValidationError, which a view turns into a 400.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Wrapped here, because a subclass's create() often does not call ours, and with many=True
        # or nesting nothing calls save().
        self.create = partial(self._write, self.create)  # type: ignore[has-type]
        self.update = partial(self._write, self.update)  # type: ignore[has-type]

    def get_fields(self) -> Any:
        fields = super().get_fields()
        for name, field in fields.items():
            if (field.source or name) == self.username_field and not field.read_only:
                field.to_internal_value = partial(self._tidy, field.to_internal_value)
                field.run_validators = partial(self._validate, field, field.run_validators)
        return fields

    def _naming(self, instance: object) -> Naming:
        # With many=True, the instance may be a list or a queryset.
        return Naming(self, self.Meta.model, instance if isinstance(instance, Model) else None)

    def _tidy(self, to_text: Callable[[object], str], data: object) -> str:
        return self._naming(self.instance).tidy(to_text(data))

    def _validate(self, field: Any, run_validators: Callable[[str], None], name: str) -> None:
        """Checks the name, and then has the field run its own validators."""
        naming = self._naming(self.instance)
        if not name and not field.allow_blank:
            field.fail("blank")
        if (verdict := naming.find_refusal(name)) is not None:
            raise ValidationError([_error_detail(field, verdict, name)])

        # The check has covered uniqueness. The list is put back for the next item of many=True.
        validators = field.validators
        field.validators = [
            each
            for each in validators
            if not isinstance(each, UniqueValidator) and not naming.overrules(each, name)
        ]
        try:
            run_validators(name)
        finally:
            field.validators = validators

    def _write(self, write: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls create(validated_data) or update(instance, validated_data) in an atomic block."""
        naming = self._naming(kwargs.get("instance", args[0] if args else None))
        data = kwargs["validated_data"] if "validated_data" in kwargs else args[-1]
        name = data.get(self.username_field)
        try:
            with acting_as(self.get_username_holder(), naming.using):
                return write(*args, **kwargs)
        except IntegrityError as error:
            field = next(
                (f for f in self._writable_fields if f.source == self.username_field), None
            )
            if field is None or (verdict := naming.explain(error, name)) is None:
                raise
            detail = _error_detail(field, verdict, name)
            raise ValidationError({field.field_name: [detail]}) from error


def _error_detail(field: Any, verdict: Verdict, name: str) -> ErrorDetail:
    """Prefers the field's own words, in which REST framework writes parameters as `{limit}`."""
    own_message = field.error_messages.get(verdict.reason)
    if own_message is None:
        return ErrorDetail(verdict.message, verdict.reason)
    return ErrorDetail(str(own_message).format_map(Parameters(verdict, name)), verdict.reason)
