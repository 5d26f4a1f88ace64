"""Checks names on a database that has no extension, where NAMECHECK_POLICY_ONLY is set.

The policy and the watched columns are those that the project's migrations state, so the same
migrations serve with the extension and without.
"""

from functools import cache
from time import time
from typing import NamedTuple, NoReturn

from django.apps import apps
from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import get_language

from .. import core
from ..arguments import Scope, find_unsendable, language_text
from ..errors import NamecheckError
from ..policy import Policy
from ..verdict import Verdict
from .database import DjangoDatabase
from .document import document_of, next_expiry
from .history import Configuration, configuration_after, locate, plan_of, steps_of
from .unique_indexes import Source, taken_among

# The most that a Policy suggests at once.
_CANDIDATES = 100


def is_policy_only() -> bool:
    return bool(getattr(settings, "NAMECHECK_POLICY_ONLY", False))


@cache
def stated_configuration() -> Configuration:
    """Returns what all of the project's migrations state, whether or not they have been applied."""
    graph = MigrationLoader(None, ignore_no_migrations=True).graph
    return configuration_after(steps_of(graph.nodes[key] for key in plan_of(graph)))


class _Compiled(NamedTuple):
    configuration: Configuration
    policy: Policy
    # When the first of its reservations expires.
    valid_until: float


_compiled: dict[str, _Compiled] = {}


def policy_of(namespace: str) -> Policy:
    configuration, now = stated_configuration(), time()
    found = _compiled.get(namespace)
    if found is None or found.configuration is not configuration or found.valid_until <= now:
        policy = Policy(document_of(configuration, namespace, now))
        found = _Compiled(configuration, policy, next_expiry(configuration, now))
        _compiled[namespace] = found
    return found.policy


def sources_of(namespace: str) -> list[Source]:
    sources = [
        Source(*locate(apps, column), arguments.get("fold"))
        for column, arguments in stated_configuration().watches.items()
        if column.namespace == namespace and arguments is not None
    ]
    if not sources:
        raise NamecheckError(
            f"no migration watches a column in the namespace {namespace!r};"
            " add one with namecheck.django.operations.Watch"
        )
    return sources


class PolicyOnlyClient:
    """Has a client's calls. It asks a Policy, and then the watched columns' own unique indexes."""

    def __init__(self, namespace: str, using: str) -> None:
        self.namespace = namespace
        self._database = DjangoDatabase(using)

    def check(
        self,
        name: str,
        *,
        scope: Scope | None = None,
        current_name: str | None = None,
        holder: str | None = None,
        language: str | None = None,
    ) -> Verdict:
        language = language_text(language or get_language())
        sources = sources_of(self.namespace)
        if not current_name or find_unsendable(current_name):
            current_name = None
        if name != current_name and not (verdict := self._ask_policy(name, sources, language)):
            return verdict
        is_taken = taken_among(self._database, sources, [name], scope or {}, current_name)
        return core.verdict_of(core.TAKEN if is_taken else core.AVAILABLE, language, "index")

    def suggest(
        self, name: str, *, count: int = 5, scope: Scope | None = None, language: str | None = None
    ) -> list[str]:
        # Spare candidates replace those that are taken. The Policy refuses a count out of range.
        wanted = min(count * 6, _CANDIDATES) if 0 < count <= _CANDIDATES else count
        policy = policy_of(self.namespace)
        names = policy.suggest(name, count=wanted, language=language or get_language())
        taken = taken_among(self._database, sources_of(self.namespace), names, scope or {})
        return [each for each in names if each not in taken][:count]

    def normalize(self, name: str) -> str:
        return policy_of(self.namespace).normalize(name)

    def has_rules(self) -> bool:
        # Any rules refuse a control character, and nothing else gives that reason.
        return policy_of(self.namespace).check("\x01").reason == "bad_character"

    def hold(self, name: str, holder: str, **others: object) -> NoReturn:
        raise NamecheckError("holds need the extension, and NAMECHECK_POLICY_ONLY is set")

    release = hold

    def _ask_policy(self, name: str, sources: list[Source], language: str) -> Verdict:
        """Where the application folds every column, the rules ignore case."""
        policy = policy_of(self.namespace)
        if all(source.fold in ("lower", "upper") for source in sources):
            verdict = policy.check(name.lower(), language=language)
            if verdict.reason != "bad_character":
                return verdict
            name = name.upper() if policy.check(name.upper()) else name.lower()
        return policy.check(name, language=language)
