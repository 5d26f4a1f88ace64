"""Lets people sign in with their name as they typed it when they signed up."""

from typing import Any

from django.contrib.auth import backends, get_user_model
from django.db import router
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from .client import get_client
from .names import tidy


class ModelBackend(backends.ModelBackend):
    """Django's backend, but it tidies a name that no user has exactly: `Bob` signs in as `bob`.

    List it before Django's and keep that, since each session names the backend that began it.
    """

    namespace = "default"

    @sensitive_variables()
    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **credentials: Any,
    ) -> Any:
        model = get_user_model()
        if username is None:
            username = credentials.get(model.USERNAME_FIELD)
        if isinstance(username, str) and password is not None:
            tidied = tidy(get_client(self.namespace, router.db_for_read(model)), username)
            as_typed = model._default_manager.filter(**{model.USERNAME_FIELD: username})
            if tidied != username and not as_typed.exists():
                username = tidied
        return super().authenticate(request, username, password, **credentials)

    # Django's own would look the name up as it was typed.
    aauthenticate = backends.BaseBackend.aauthenticate
