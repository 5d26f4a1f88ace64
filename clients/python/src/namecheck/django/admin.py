"""Checks names in the admin site."""

from typing import Any

from django.contrib.admin import ModelAdmin
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse

from ..write_errors import verdict_from_error
from .forms import UsernameFormMixin


class UsernameAdminMixin(ModelAdmin):
    """For a ModelAdmin. Gives its pages for adding and changing a row the UsernameFormMixin."""

    username_field = "username"
    username_namespace = "default"

    def get_form(self, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(*args, **kwargs)
        if issubclass(form, UsernameFormMixin):
            return form
        names = {
            "username_field": self.username_field,
            "username_namespace": self.username_namespace,
        }
        checked: Any = type(form.__name__, (UsernameFormMixin, form), names)
        # A subclass gets new fields, which would lack what the ModelAdmin has done to these.
        checked.base_fields = form.base_fields
        return checked

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """After a lost race, which rolls the view back, runs it again so that the form says so."""
        try:
            return super().changeform_view(request, *args, **kwargs)
        except IntegrityError as error:
            column = self.opts.get_field(self.username_field).column
            if verdict_from_error(error, column=column) is None:
                raise
        return super().changeform_view(request, *args, **kwargs)
