"""Where a process listens, and whom its gateway lets in."""

from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from shunter.catalog import files
from shunter.contracts.access import SecretName, Url
from shunter.contracts.base import Id, Text, Values, Written
from shunter.contracts.codec import explain
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.section import Names
from shunter.errors import CatalogError, ShunterError
from shunter.gateway.callers import OWN_PERMISSIONS

DEFAULT_PORT = 8700

Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _known(permissions: Iterable[str]) -> Iterable[str]:
    for name in permissions:
        if name.startswith("shunter:") and name not in OWN_PERMISSIONS:
            raise ValueError(f"Shunter's own permissions are {', '.join(sorted(OWN_PERMISSIONS))}")
    return permissions


def _not_in_the_clear(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("whoever can change these keys can sign in, so the URL must be https")
    return url


class _Entry(Written):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ApiKey(_Entry):
    api_key_env: SecretName
    """The environment variable that holds the key. With `_FILE` added, it names a file."""
    tenant: Id = DEFAULT_TENANT
    permissions: Annotated[Names, AfterValidator(_known)] = Field(default_factory=list)
    context: Values = Field(default_factory=dict)
    """Fields that each of its requests has. It sees no request without them."""


class Provider(_Entry):
    """An identity provider. A claim is named as it stands, or by a path such as `realm.roles`."""

    issuer: Text
    audience: Text
    jwks_url: Annotated[Url, AfterValidator(_not_in_the_clear)]
    tenant: Id | None = None
    """Of every token. Give this or `tenant_claim`."""
    tenant_claim: Text | None = None
    name_claim: Text = "sub"
    permissions_claim: Text = "scope"
    """A list, or names with spaces between them."""
    context_claims: dict[Id, Text] = Field(default_factory=dict)
    """For each field that a token binds, the claim that holds it."""
    operators: bool = False
    """Whether its tokens may give `shunter:operate`, which a tenant's own provider must not."""

    @model_validator(mode="after")
    def _gives_a_tenant(self) -> Self:
        if (self.tenant is None) == (self.tenant_claim is None):
            raise ValueError("give either tenant or tenant_claim")
        return self


class Limits(_Entry):
    rate: Annotated[float, Field(gt=0)] = 100
    """Calls a second by one caller to one replica. Two seconds' worth may come at once."""
    held: Annotated[int, Field(ge=1)] = 1000
    """Streams and waiting calls of one tenant on one replica."""
    quota: Count | None = None
    """New requests by one tenant in one day, by UTC, over all replicas."""
    quotas: dict[Id, Count] = Field(default_factory=dict)
    """For tenants that have another."""


class Admittance(_Entry):
    """The access file. It names secrets, and holds none."""

    keys: dict[Id, ApiKey] = Field(default_factory=dict)
    jwt: list[Provider] = Field(default_factory=list)
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _lets_somebody_in(self) -> Self:
        # Taking the last key out of the file must not open the gateway to all.
        if not self.keys and not self.jwt:
            raise ValueError("it lets nobody in; give keys or jwt")
        if len({provider.issuer for provider in self.jwt}) < len(self.jwt):
            raise ValueError("two entries of jwt have one issuer; keep one")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        if not files.is_catalog_file(path.name):
            raise ShunterError(f"The access file {path} must end in .yaml, .json or .toml.")
        try:
            return cls.model_validate(files.parse(path, files.read_text(path)))
        except CatalogError as error:  # less the lines that it quotes, where a key may have strayed
            raise ShunterError(str(error).partition(", near ")[0]) from None
        except ValidationError as error:
            raise ShunterError(f"The access file {path} is wrong: {explain(error)}") from None


class GatewaySettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHUNTER_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    """Without one, a gateway takes 8700 if that is free. Any other process takes any free port."""
    access: Path | None = None
    """Without an access file the gateway is open, and so keeps to loopback."""

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: Any) -> Any:
        """Kubernetes sets SHUNTER_PORT to tcp://... wherever a Service is called shunter."""
        return None if str(port).startswith("tcp://") else port

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise ShunterError(f"A setting is wrong: {explain(error)}") from None
