"""The check as a validator, for fields that take a new name."""

from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS

from .client import get_client


class UsernameValidator:
    """Refuses a name that is not available, with the verdict's reason as the error's code.

    A validator sees only the value. So it can neither tidy a name nor tell that it is the asker's
    own, which UsernameFormMixin does.
    """

    def __init__(self, namespace: str = "default", using: str = DEFAULT_DB_ALIAS) -> None:
        self.namespace = namespace
        self.using = using

    def __call__(self, name: str) -> None:
        verdict = get_client(self.namespace, self.using).check(name)
        if not verdict:
            raise ValidationError(verdict.message, code=verdict.reason)
