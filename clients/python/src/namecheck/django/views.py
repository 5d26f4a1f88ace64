"""The view that a page asks while a person types, and a mixin for the view that saves."""

import logging
from typing import Any

from django.core.cache import DEFAULT_CACHE_ALIAS, caches
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import add_never_cache_headers
from django.utils.translation import get_language
from django.views import View
from django.views.generic.edit import FormMixin

from ..client import Namecheck, Scope
from ..verdict import Verdict
from .client import get_client
from .forms import NameRefused
from .names import LONGEST_NAME, tidy
from .phrases import phrases
from .rate_limit import seconds_to_wait

_REASONS_TO_SUGGEST = ("taken", "held", "too_similar")

_log = logging.getLogger("namecheck")


class UsernameViewMixin(FormMixin):
    """For a FormView, CreateView or UpdateView. Shows the form again after a lost race."""

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # Not in form_valid(), which the view itself may override to save the form.
        try:
            return super().post(request, *args, **kwargs)
        except NameRefused as refusal:
            return self.form_invalid(refusal.form)


class CheckView(View):
    """Answers `GET ?name=` with the tidied name, its verdict and suggestions, as JSON.

    Past the rate limit it gives 429 with Retry-After, and without the database 503.
    """

    namespace = "default"
    using = DEFAULT_DB_ALIAS
    # How many to offer for a name that is taken, held or too similar.
    suggestions = 3
    # For each client. None lifts the limit.
    checks_per_minute: int | None = 120
    # Holds the counts. A temporary file replaces a local-memory cache, so that one host's
    # processes count together.
    cache = DEFAULT_CACHE_ALIAS
    # A Namecheck(..., mirror=True). It has its own connections, so leave it out in tests.
    mirror: Namecheck | None = None

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        view = super().as_view(**options)
        # What login_not_required does, whose module cannot be imported before the models are.
        view.login_required = False
        # ATOMIC_REQUESTS would cost a round trip, even when the mirror or the limit answers.
        return transaction.non_atomic_requests(options.get("using", cls.using))(view)

    def get_rate_limit_key(self) -> str:
        """Returns whom the request counts against. Behind a proxy, override it."""
        return str(self.request.META.get("REMOTE_ADDR", ""))

    def get_scope(self) -> Scope | None:
        return None

    def get_current_name(self) -> str | None:
        return None

    def get_holder(self) -> str | None:
        return None

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = self._respond(request.GET.get("name"))
        add_never_cache_headers(response)
        return response

    def _respond(self, typed: str | None) -> HttpResponse:
        if self.checks_per_minute is not None and (
            wait := seconds_to_wait(
                caches[self.cache], self.get_rate_limit_key(), self.checks_per_minute
            )
        ):
            message = phrases().too_many.format(seconds=wait, s="s" * (wait > 1))
            return JsonResponse({"message": message}, status=429, headers={"Retry-After": wait})
        if typed is None:
            return JsonResponse({"message": "Give the name as ?name=."}, status=400)
        if len(typed) > LONGEST_NAME:
            return JsonResponse({"message": phrases().too_long}, status=400)

        try:
            name, verdict, suggestions = self._check(typed)
        except (OperationalError, InterfaceError):
            _log.exception("could not check a name")
            return JsonResponse({"message": phrases().unavailable}, status=503)
        return JsonResponse({"name": name, **verdict._asdict(), "suggestions": suggestions})

    def _check(self, typed: str) -> tuple[str, Verdict, list[str]]:
        client, scope = get_client(self.namespace, self.using), self.get_scope()
        name = tidy(client, typed)
        arguments: dict[str, Any] = {
            "scope": scope,
            "current_name": self.get_current_name(),
            "holder": self.get_holder(),
            "language": get_language(),
        }
        verdict = self.mirror.check_in_mirror(name, **arguments) if self.mirror else None
        if verdict is None:
            verdict = client.check(name, **arguments)
        if self.suggestions and verdict.reason in _REASONS_TO_SUGGEST:
            return name, verdict, client.suggest(name, count=self.suggestions, scope=scope)
        return name, verdict, []
