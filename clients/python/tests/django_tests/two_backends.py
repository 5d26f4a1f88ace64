"""Signing in with the recipe's backends and no others."""

from django.contrib.auth import get_user, login
from django.contrib.auth.models import User
from django.test import RequestFactory, TestCase


class SessionTests(TestCase):
    def setUp(self) -> None:
        self.user = User.objects.create_user("bob")

    def test_a_session_from_before_the_recipe(self) -> None:
        self.client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")
        self.assertEqual(get_user(self.client), self.user)

    def test_login_needs_no_backend(self) -> None:
        request = RequestFactory().get("/")
        request.session = self.client.session
        login(request, self.user)
        self.assertEqual(get_user(request), self.user)
