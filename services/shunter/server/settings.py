"""The settings say where Shunter runs. They come from arguments, or else `SHUNTER_*` variables."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, FilePath, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from shunter.bus.kafka.settings import KafkaSettings
from shunter.contracts.codec import explain
from shunter.errors import ShunterError
from shunter.ledger.database import Database
from shunter.ledger.file_stores import BucketStore
from shunter.ledger.store import Ledger

DEFAULT_LEDGER = "sqlite:///shunter.db"
IN_MEMORY = "sqlite://"


class FromEnvironment(BaseSettings):
    """Each field of these settings can also be given by a `SHUNTER_*` variable."""

    model_config = SettingsConfigDict(env_prefix="SHUNTER_", env_ignore_empty=True, frozen=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise ShunterError(f"A setting is wrong: {explain(error)}") from None


class Settings(KafkaSettings, FromEnvironment):
    ledger: str | None = Field(default=None, repr=False)  # it may hold a password
    event_index: str | None = Field(default=None, repr=False)
    """The URL of the event index's own database. By default the ledger's holds it."""
    prefix: str = Field(default="shunter.", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    files: str | None = Field(default=None, pattern=r"^s3://[A-Za-z0-9._-]+(/[!-~]*)?$")
    """The bucket, with any folder, that holds the bytes of files. By default the ledger does."""
    partitions: int | None = Field(default=None, ge=1)
    """Of each topic that is created."""
    topics_file: FilePath | None = None
    """This file overrides the partitions, replicas and settings of Kafka's topics."""
    create_topics: bool = True
    """Without this, a missing topic is an error, and somebody else has to create it."""
    health_file: Path | None = None
    """Touched every second while `serve` hears its own heartbeat come back."""

    @classmethod
    def embedded(cls, ledger: str | None, prefix: str | None = None) -> "Settings":
        """Return settings that ignore `SHUNTER_KAFKA`. With no ledger, nothing is kept."""
        ignored = dict.fromkeys(["kafka"] if ledger else ["kafka", "event_index"])
        return cls.of(ledger=ledger or IN_MEMORY, prefix=prefix).model_copy(update=ignored)

    def expect_ledger(self) -> None:
        """Raise if the SQLite file is missing, since a command that only reads must not make it."""
        scheme, _, file = (self.ledger or DEFAULT_LEDGER).partition(":///")
        if scheme == "sqlite" and not Path(file.partition("?")[0]).exists():
            raise ShunterError(
                f"There is no ledger at {file}. Give the --ledger, and any --kafka, that the "
                "services use. `shunter run` keeps a ledger only if it is given one."
            )

    def ledger_in(self, database: Database) -> Ledger:
        ledger = Ledger(database, self.prefix, embedded=not self.kafka)
        ledger.files.bucket = BucketStore(self.files) if self.files else None
        ledger.index_database.url = self.event_index
        return ledger
