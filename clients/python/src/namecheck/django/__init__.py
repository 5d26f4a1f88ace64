"""namecheck for Django, as docs/frameworks.md describes it. Add this to INSTALLED_APPS."""

from .client import acting_as, get_client
from .forms import NameRefused, UsernameFormMixin
from .validators import UsernameValidator
from .views import CheckView, UsernameViewMixin

__all__ = [
    "CheckView",
    "NameRefused",
    "UsernameFormMixin",
    "UsernameValidator",
    "UsernameViewMixin",
    "acting_as",
    "get_client",
]
