"""For allauth.socialaccount, beside the account adapter: handles a lost race."""

from functools import partial
from typing import Any

from allauth.socialaccount import views
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse

from ..forms import NameRefused
from ..views import UsernameViewMixin
from .account import save_with_any_name


class SocialAccountAdapter(DefaultSocialAccountAdapter):
    """For the setting SOCIALACCOUNT_ADAPTER."""

    def save_user(
        self, request: HttpRequest, sociallogin: Any, form: BaseForm | None = None
    ) -> Any:
        save = partial(super().save_user, request, sociallogin, form)
        # With a form, the account adapter does the saving.
        return save() if form else save_with_any_name(save, sociallogin.user)


class SignupView(UsernameViewMixin, views.SignupView):
    """The page that asks for a name after a provider's login."""

    def form_valid(self, form: BaseForm) -> HttpResponse:
        """After a lost race, puts back the pending login, which allauth drops before it saves."""
        session = dict(self.request.session.items())
        try:
            return super().form_valid(form)
        except NameRefused:
            self.request.session.update(session)
            raise
