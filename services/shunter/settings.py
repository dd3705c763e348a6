"""Where Shunter runs, from arguments or else from `SHUNTER_*` variables."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FilePath, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from shunter.bus.embedded import EmbeddedBus
from shunter.bus.interface import Bus
from shunter.bus.seal import Seal
from shunter.contracts.access import Url
from shunter.contracts.codec import explain
from shunter.errors import ShunterError
from shunter.host import wall_clock
from shunter.ledger.database import Database
from shunter.ledger.store import Ledger

DEFAULT_LEDGER = "sqlite:///shunter.db"
IN_MEMORY = "sqlite://"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHUNTER_", env_ignore_empty=True, frozen=True)

    kafka: str | None = Field(default=None, pattern=r"^[^\s,/]+(, ?[^\s,/]+)*$")
    """HOST:PORT, or several with commas. Without it the bus is embedded."""
    kafka_tls: bool | None = None
    """Default: on if there is SASL or a certificate, so that no password is sent in the clear."""
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    kafka_username: str | None = None
    """The password and the token are no settings: `bus.security` reads them as secrets."""
    kafka_token_url: Url | None = None
    kafka_scope: str | None = None
    ledger: str | None = Field(default=None, repr=False)  # it may hold a password
    prefix: str = Field(default="shunter.", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    partitions: int | None = Field(default=None, ge=1)
    """Of each topic that is created."""
    health_file: Path | None = None
    """Touched every second while `serve` hears its own heartbeat come back."""

    @field_validator("kafka_sasl", mode="before")
    @classmethod
    def _in_capitals(cls, mechanism: Any) -> Any:
        return mechanism.upper() if isinstance(mechanism, str) else mechanism

    @model_validator(mode="after")
    def _none_is_ignored(self) -> Self:
        """A security setting that did nothing would be taken for one that works."""
        given_token = self.kafka_sasl == "OAUTHBEARER" and not self.kafka_token_url
        for setting, given, needed, there in (
            ("KEY_FILE", self.kafka_key_file, "CERT_FILE", self.kafka_cert_file),
            ("CA_FILE", self.kafka_ca_file, "TLS=true", self.uses_tls),
            ("CERT_FILE", self.kafka_cert_file, "TLS=true", self.uses_tls),
            ("USERNAME", self.kafka_username, "SASL", self.kafka_sasl),
            ("SASL", self.kafka_sasl, "USERNAME", self.kafka_username or given_token),
            ("SCOPE", self.kafka_scope, "TOKEN_URL", self.kafka_token_url),
            (
                "TOKEN_URL",
                self.kafka_token_url,
                "SASL=OAUTHBEARER",
                self.kafka_sasl == "OAUTHBEARER",
            ),
        ):
            if given and not there:
                raise ValueError(f"SHUNTER_KAFKA_{setting} needs SHUNTER_KAFKA_{needed}")
        return self

    @property
    def uses_tls(self) -> bool:
        implied = bool(self.kafka_sasl or self.kafka_ca_file or self.kafka_cert_file)
        return implied if self.kafka_tls is None else self.kafka_tls

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise ShunterError(f"A setting is wrong: {explain(error)}") from None

    @classmethod
    def embedded(cls, ledger: str | None, prefix: str | None = None) -> "Settings":
        """Deaf to `SHUNTER_KAFKA`. With no ledger, nothing is kept."""
        return cls.of(ledger=ledger or IN_MEMORY, prefix=prefix).model_copy(update={"kafka": None})

    def expect_ledger(self) -> None:
        """For commands that only look, to which a new and empty file would be a silent mistake."""
        scheme, _, file = (self.ledger or DEFAULT_LEDGER).partition(":///")
        if scheme == "sqlite" and not Path(file.partition("?")[0]).exists():
            raise ShunterError(
                f"There is no ledger at {file}. Give the --ledger, and any --kafka, that the "
                "services use. `shunter run` keeps a ledger only if it is given one."
            )

    def ledger_in(self, database: Database) -> Ledger:
        return Ledger(database, self.prefix, embedded=not self.kafka)


@dataclass(frozen=True)
class Connections:
    bus: Bus
    ledger: Ledger


@asynccontextmanager
async def open_ledger(settings: Settings, *, waits: bool) -> AsyncIterator[Database]:
    database = Database(settings.ledger or DEFAULT_LEDGER, waits=waits)
    try:
        await database.migrate()
        yield database
    finally:
        await database.close()


@asynccontextmanager
async def open_bus(
    settings: Settings,
    database: Database | None,
    *,
    waits: bool,
    clock: Callable[[], datetime] = wall_clock,
) -> AsyncIterator[Bus]:
    """The embedded bus lives in the ledger's database. Kafka needs it only to seal records."""
    bus: Bus
    if settings.kafka or database is None:
        from shunter.bus.kafka import KafkaBus  # slow to import
        from shunter.bus.security import login

        bus = KafkaBus(
            settings.kafka or "",
            settings.prefix,
            partitions=settings.partitions,
            waits=waits,
            login=login(settings),
            seal=await Seal.kept_in(database) if database else None,
        )
    else:
        bus = EmbeddedBus(database, settings.prefix, clock)
    try:
        yield bus
    finally:
        await bus.close()


@asynccontextmanager
async def connect(
    settings: Settings, *, waits: bool, clock: Callable[[], datetime] = wall_clock
) -> AsyncIterator[Connections]:
    """With `waits`, an outage is waited out. Without, it is an error."""
    async with (
        open_ledger(settings, waits=waits) as database,
        open_bus(settings, database, waits=waits, clock=clock) as bus,
    ):
        yield Connections(bus, settings.ledger_in(database))
