"""The client's own errors. Those of the database reach the caller as the driver raises them."""


class NamecheckError(Exception):
    """The client cannot be used as it was asked to be."""


class MirrorError(NamecheckError):
    """The mirror will not answer until someone changes a right, a setting or the schema."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class NotInstalledError(NamecheckError):
    """The database has no such extension."""
