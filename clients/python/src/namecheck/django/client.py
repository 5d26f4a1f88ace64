"""The client that Django's parts ask, with the extension or without, and acting as a holder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, transaction
from django.utils.translation import get_language

from ..client import Namecheck
from ..extension import Extension
from ..verdict import Verdict
from .database import DjangoDatabase
from .policy_only import PolicyOnlyClient, is_policy_only

_GET_HOLDER = "SELECT pg_catalog.current_setting('namecheck.holder', true)"
_SET_HOLDER = "SELECT pg_catalog.set_config('namecheck.holder', %(holder)s, true)"
_HAS_RULES = "SELECT {schema}.namecheck_rules(%(namespace)s) IS NOT NULL"


class ExtensionClient(Namecheck):
    """Asks the extension, by default in the language that is active at each call."""

    def __init__(self, namespace: str, using: str) -> None:
        super().__init__(DjangoDatabase(using), namespace=namespace)
        self.namespace, self.using = namespace, using

    def check(self, name: str, *, language: str | None = None, **others: Any) -> Verdict:
        return super().check(name, language=language or get_language(), **others)

    def suggest(self, name: str, *, language: str | None = None, **others: Any) -> list[str]:
        return super().suggest(name, language=language or get_language(), **others)

    def hold(
        self, name: str, holder: str, *, language: str | None = None, **others: Any
    ) -> Verdict:
        return super().hold(name, holder, language=language or get_language(), **others)

    def has_rules(self) -> bool:
        extension = Extension(DjangoDatabase(self.using))
        return bool(extension.query(_HAS_RULES, namespace=self.namespace)[0][0])


Client = ExtensionClient | PolicyOnlyClient

_extension_client = cache(ExtensionClient)


def get_client(namespace: str = "default", using: str = DEFAULT_DB_ALIAS) -> Client:
    """Returns a client that asks through the calling thread's connection."""
    return (PolicyOnlyClient if is_policy_only() else _extension_client)(namespace, using)


@contextmanager
def acting_as(holder: str | None, using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """An atomic block whose checks and writes act as the holder. None keeps the present one."""
    database = DjangoDatabase(using)
    with transaction.atomic(using):
        if holder is None:
            yield
            return
        ((before,),) = database.query(_GET_HOLDER, {})
        database.query(_SET_HOLDER, {"holder": holder})
        yield
        # After an error, the rollback does this.
        if not transaction.get_rollback(using):
            database.query(_SET_HOLDER, {"holder": before or ""})
