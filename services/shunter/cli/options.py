"""The arguments that several commands share."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Catalog = Annotated[
    str, Argument(metavar="CATALOG", help="A YAML, JSON or TOML file, or module:app.")
]
Kafka = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Use Kafka, not the embedded bus. Or set SHUNTER_KAFKA."),
]
Ledger = Annotated[
    str | None,
    Option(metavar="URL", help="sqlite:///FILE or postgresql://... Or set SHUNTER_LEDGER."),
]
Prefix = Annotated[
    str | None, Option(help="Of topic names; shunter. unless SHUNTER_PREFIX is set.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Timeout = Annotated[
    float, Option(metavar="SECONDS", min=0, help="How long to wait for the result.")
]

Tenant = Annotated[str | None, Option(help="Whose request it is.")]
Intent = Annotated[str | None, Option(help="Skip classification.")]
Language = Annotated[str | None, Option(help="Such as en or zh; otherwise read from the text.")]
Context = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Repeat it, or give a JSON object.")
]
Permissions = Annotated[
    list[str] | None, Option("--permission", "--permissions", help="Repeat it, or use commas.")
]


def pairs(given: list[str] | None) -> dict[str, Any] | None:
    """A value after `=` is text. A JSON object can hold other types."""
    from shunter.contracts.codec import Unreadable, parse

    found: dict[str, Any] = {}
    for item in given or ():
        name, equals, value = item.partition("=")
        if item.lstrip().startswith("{"):
            try:
                found |= parse(item.encode())
            except Unreadable as error:
                raise BadParameter(error.detail) from None
        elif equals:
            found[name] = value
        else:
            raise BadParameter(f"expected KEY=VALUE or a JSON object, not {item!r}")
    return found or None


def names(given: list[str] | None) -> list[str]:
    return [name.strip() for item in given or () for name in item.split(",") if name.strip()]
