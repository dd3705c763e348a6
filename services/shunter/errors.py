"""The exceptions that users raise or catch, split by whose fault it is."""

from collections.abc import Iterable
from difflib import get_close_matches


class ShunterError(Exception):
    """Something that the person running Shunter can fix. The message says how."""


class CatalogError(ShunterError):
    """A catalog that cannot be used. The message lists every problem found."""


class MissingExtra(ShunterError):
    """A feature whose packages are not installed. The message has the command that does it."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the {extra} extra. In Shunter's source folder, run: "
            f'pip install ".[{extra}]"'
        )


class Refused(ShunterError):
    """A request or command that Shunter did not accept, and so will never answer."""


class StatementRefused(ShunterError):
    """The database refused a statement, and would again. A record in it may be the cause."""


class LedgerUnusable(ShunterError):
    """The database needs repair. No record is to blame, so the process stops and loses none."""


class KeyMissing(LedgerUnusable):
    """An encryption key is missing, malformed or wrong. The process stops, and loses nothing."""


class Unavailable(Exception):
    """Raised by an agent or tool: try again later. From a side effect: nothing was done."""

    def __init__(self, message: str = "unavailable", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadArguments(Exception):
    """Raised by a tool that rejects its arguments. From a side effect: nothing was done."""


class Denied(Exception):
    """Raised when a permission is missing. From a side effect: nothing was done."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return the end of an error message that suggests the closest known name, if one is close."""
    close = get_close_matches(name.lower(), list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
