"""Each way of signing up, when the name goes between its check and its write.

These also run on Citus, where the error comes from a worker.
"""

from django.contrib.auth.models import User
from django.test import TransactionTestCase

from .support import INSERT, PASSWORDS, RESERVE, RESERVED, TAKEN, errors_of, rival, sql
from .test_allauth import Visitor


class LateRefusalTests(Visitor, TransactionTestCase):
    def setUp(self) -> None:
        self.addCleanup(sql, "SELECT namecheck_unreserve('{latecomer}')")

    def assert_shows_refusals(self, path: str) -> None:
        for name, statement, errors in [("bob", INSERT, TAKEN), ("latecomer", RESERVE, RESERVED)]:
            with rival(statement):
                page = self.client.post(path, {"username": name, **PASSWORDS})
            self.assertEqual(errors_of(page.context["form"]), errors)

    def test_a_view(self) -> None:
        self.assert_shows_refusals("/signup/")

    def test_allauths_view(self) -> None:
        self.assert_shows_refusals("/accounts/signup/")

    def test_a_providers_name(self) -> None:
        with rival(RESERVE):
            self.come_from_provider(username="latecomer", first_name="Robert")
        self.assertEqual(self.name, "robert")

    def test_the_admin_site(self) -> None:
        self.client.force_login(User.objects.create_superuser("boss"))
        fields = {"username": "latecomer", "usable_password": "true", **PASSWORDS}
        with rival(RESERVE):
            page = self.client.post("/admin/auth/user/add/", fields)
        self.assertEqual(errors_of(page.context["adminform"].form), RESERVED)
