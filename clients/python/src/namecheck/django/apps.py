"""Registers the system checks."""

from django.apps import AppConfig
from django.core import checks

from .checks import check_model_validators, check_watched_columns


class NamecheckConfig(AppConfig):
    name = "namecheck.django"
    label = "namecheck"

    def ready(self) -> None:
        checks.register(check_model_validators, checks.Tags.models)
        checks.register(check_watched_columns, checks.Tags.database)
