"""Registers the system checks, and the backend that login() uses by default."""

from django.apps import AppConfig
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core import checks

from .checks import check_model_validators, check_policies, check_watched_columns

_BACKENDS = ["namecheck.django.backends.ModelBackend", "django.contrib.auth.backends.ModelBackend"]


class _DefaultBackend:
    """The `backend` of a user who did not come from authenticate(), as after a sign-up.

    login() refuses such a user if there are two backends. Without this, adding ours beside
    Django's would break each call that had relied on there being one.
    """

    def __get__(self, user: object, model: type | None = None) -> str:
        if user is None or sorted(settings.AUTHENTICATION_BACKENDS) != sorted(_BACKENDS):
            raise AttributeError("backend")
        return _BACKENDS[0]


class NamecheckConfig(AppConfig):
    name = "namecheck.django"
    label = "namecheck"

    def ready(self) -> None:
        checks.register(check_model_validators, checks.Tags.models)
        checks.register(check_policies)
        checks.register(check_watched_columns, checks.Tags.database)
        if _BACKENDS[0] in settings.AUTHENTICATION_BACKENDS:
            model = get_user_model()
            if not hasattr(model, "backend"):
                model.backend = _DefaultBackend()
