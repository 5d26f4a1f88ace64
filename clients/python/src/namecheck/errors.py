"""The client's own errors. Those of the database reach the caller as the driver raises them."""

import json


class NamecheckError(Exception):
    """The client cannot be used as it was asked to be."""


class MirrorError(NamecheckError):
    """The mirror will not answer until someone changes a right, a setting or the schema."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class NotInstalledError(NamecheckError):
    """The database has no such extension."""


class PolicyError(NamecheckError, ValueError):
    """A policy document or an argument is not valid. `sqlstate` is the code that SQL would give."""

    def __init__(self, message: str, sqlstate: str = "22023", hint: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate
        self.hint = hint
        if hint:
            self.add_note(hint)


def from_core(reply: bytes) -> Exception:
    """Returns the error that the C module raises for a call that failed."""
    fields = json.loads(reply.decode(errors="replace"))
    if fields["code"] == "53200":
        return MemoryError(fields["message"])
    return PolicyError(fields["message"], fields["code"], fields.get("hint"))
