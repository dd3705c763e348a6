"""The exceptions that users raise or catch, split by whose fault it is."""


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


class Unavailable(Exception):
    """Raised by an agent or tool: try again later. From a side effect: nothing was done."""

    def __init__(self, message: str = "unavailable", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadArguments(Exception):
    """Raised by a tool that rejects its arguments. From a side effect: nothing was done."""


class Denied(Exception):
    """Raised when a permission is missing. From a side effect: nothing was done."""
