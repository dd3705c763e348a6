"""This module defines where a process listens, and the access file that says who may call it."""

from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from shunter.catalog import files
from shunter.contracts.access import SecretName, Url
from shunter.contracts.base import Duration, Id, Text, Values, Written
from shunter.contracts.catalog_section import Names
from shunter.contracts.codec import explain
from shunter.contracts.request import DEFAULT_PRIORITY, DEFAULT_TENANT, Priority
from shunter.errors import CatalogError, ShunterError
from shunter.gateway.callers import OPERATE, OWN_PERMISSIONS, READ, TICKET_SECONDS
from shunter.server.settings import FromEnvironment

DEFAULT_PORT = 8700

# These are the parameters of a sign-in that the gateway sets itself.
_OWN_PARAMETERS = (
    *("client_id", "code_challenge", "code_challenge_method", "code_verifier", "nonce"),
    *("redirect_uri", "response_mode", "response_type", "scope", "state", "url"),
)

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


def _require_https(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("whoever is on the way to it could sign in, so the URL must be https")
    return url


SafeUrl = Annotated[Url, AfterValidator(_require_https)]


class _Entry(Written):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ApiKey(_Entry):
    """An API key, with what its holder may do."""

    api_key_env: SecretName
    """The name of the environment variable that holds the key. A variable of that name with `_FILE`
    added may name a file that holds the key instead.
    """
    tenant: Id = DEFAULT_TENANT
    """The tenant that the holder acts in."""
    permissions: Annotated[Names, AfterValidator(_known)] = Field(default_factory=list)
    """The permissions that the holder has: the catalog's, and Shunter's own `shunter:` ones."""
    context: Values = Field(default_factory=dict)
    """Fields that are added to the context of each of the holder's requests. The holder sees only
    requests that have these values.
    """
    highest_priority: Priority = DEFAULT_PRIORITY
    """The highest `priority` that the holder may ask for. 1 is the highest of all."""
    own_tenant_only: bool = False
    """Whether `shunter:operate` and `shunter:read` hold only in `tenant`, and not in all."""

    @model_validator(mode="after")
    def _can_use_its_permissions(self) -> Self:
        held = set(self.permissions)
        if READ in held and OPERATE not in held and (idle := held - {READ}):
            raise ValueError(f"{READ} makes a key read-only, so it has no use for {min(idle)}")
        return self


class SignIn(_Entry):
    """How people sign in to the console at an identity provider, by OpenID Connect."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,40}$")]
    """The provider's name on the button, and in the address that it sends people back to."""
    console_url: SafeUrl
    """The address at which browsers reach the console, with no path."""
    client_id: Text
    """The id under which the console is registered with the provider."""
    client_secret_env: SecretName | None = None
    """The name of the variable that holds the client's secret. A public client has none."""
    scopes: Names = Field(default_factory=list)
    """The scopes to ask for, besides `openid`."""
    parameters: dict[Id, Text] = Field(default_factory=dict)
    """Further parameters of the request to sign in, such as `audience`, `resource` or `prompt`."""
    token: Literal["access", "id"] = "access"
    """Which token is the person's credential. With `id`, `audience` must be `client_id`."""
    lasts: Duration | None = None
    """How long a sign-in lasts, up to 12 hours. By default it ends when its token expires."""

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if any(urlsplit(self.console_url.rstrip("/"))[2:]):
            raise ValueError("console_url has only a scheme and a host, such as https://host")
        if taken := [name for name in self.parameters if name in _OWN_PARAMETERS]:
            raise ValueError(f"the gateway sets {taken[0]} itself; take it out of parameters")
        if self.lasts is not None and self.lasts > TICKET_SECONDS:
            raise ValueError(f"a sign-in lasts at most {TICKET_SECONDS // 3600}h")
        return self

    @property
    def redirect_url(self) -> str:
        return f"{self.console_url.rstrip('/')}/sign-in/{self.name}/callback"

    @property
    def is_secure(self) -> bool:
        return urlsplit(self.console_url).scheme == "https"


class Provider(_Entry):
    """An identity provider whose JWTs are accepted.

    A claim is given by its name, or by a path such as `realm.roles`.
    """

    issuer: Text
    """The `iss` claim of the provider's tokens."""
    audience: Text
    """The name of this gateway's app, which a token must have in its `audience_claim`."""
    audience_claim: Literal["aud", "client_id"] = "aud"
    """The claim that names the app. Amazon Cognito's access tokens need `client_id`. A token whose
    `aud` names only other audiences is refused either way.
    """
    jwks_url: SafeUrl
    """The URL of the provider's signing keys. It must be https, unless it is on loopback."""
    tenant: Id | None = None
    """The tenant of every token. Give either this or `tenant_claim`."""
    tenant_claim: Text | None = None
    """The claim that holds the caller's tenant."""
    name_claim: Text = "sub"
    """The claim that holds the caller's name."""
    permissions_claim: Text = "scope"
    """The claim that holds the caller's permissions, as a list or with spaces between them."""
    context_claims: dict[Id, Text] = Field(default_factory=dict)
    """For each context field that a token sets, the claim that holds its value."""
    highest_priority: Priority = DEFAULT_PRIORITY
    """The highest `priority` that the holder of one of its tokens may ask for."""
    operators: bool = False
    """Whether its tokens may grant `shunter:operate` and `shunter:read`. For a provider that a
    tenant runs, leave it off, or give `tenant` and `own_tenant_only` too.
    """
    own_tenant_only: bool = False
    """Whether those two permissions hold only in a token's own tenant, and not in all."""
    sign_in: SignIn | None = None
    """How people sign in to the console at this provider. Without it, they paste a token."""

    @model_validator(mode="after")
    def _gives_a_tenant(self) -> Self:
        if (self.tenant is None) == (self.tenant_claim is None):
            raise ValueError("give either tenant or tenant_claim")
        return self

    @model_validator(mode="after")
    def _can_sign_people_in(self) -> Self:
        if self.sign_in is None:
            return self
        if not self.operators or self.context_claims:
            raise ValueError("the console needs operators: true and no context_claims for sign_in")
        if self.sign_in.token == "id" and self.audience != self.sign_in.client_id:
            raise ValueError("an ID token is for the client, so audience must be sign_in.client_id")
        try:
            TypeAdapter(SafeUrl).validate_python(self.issuer)
        except ValidationError:
            raise ValueError("for sign_in, the issuer must be the provider's https URL") from None
        return self


class Limits(_Entry):
    """The limits on how much callers may send."""

    rate: Annotated[float, Field(gt=0)] = 100
    """How many calls a second one caller may make to one replica, in bursts of twice that."""
    held: Annotated[int, Field(ge=1)] = 1000
    """How many streams and waiting calls one tenant may have open on one replica."""
    quota: Count | None = None
    """How many new requests one tenant may send in a UTC day, over all replicas."""
    quotas: dict[Id, Count] = Field(default_factory=dict)
    """The daily quotas of particular tenants, in place of `quota`."""


class AccessFile(_Entry):
    """The access file says who may call the gateway. It names secrets, but holds none."""

    keys: dict[Id, ApiKey] = Field(default_factory=dict)
    """The API keys, each under the name of its holder."""
    jwt: list[Provider] = Field(default_factory=list)
    """The identity providers whose tokens are accepted."""
    limits: Limits = Limits()
    """The limits on how much callers may send."""

    @model_validator(mode="after")
    def _lets_somebody_in(self) -> Self:
        # Taking the last key out of the file must not open the gateway to all.
        if not self.keys and not self.jwt:
            raise ValueError("it lets nobody in; give keys or jwt")
        if len({provider.issuer for provider in self.jwt}) < len(self.jwt):
            raise ValueError("two entries of jwt have one issuer; keep one")
        names = [provider.sign_in.name for provider in self.jwt if provider.sign_in]
        if len(set(names)) < len(names):
            raise ValueError("two entries of jwt have one sign_in.name; give each its own")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        if not files.is_catalog_file(path.name):
            raise ShunterError(f"The access file {path} must end in .yaml, .json or .toml.")
        try:
            return cls.model_validate(files.parse(path, files.read_text(path)))
        except CatalogError as error:  # Leave out the quoted lines, which may hold a key.
            raise ShunterError(str(error).partition(", near ")[0]) from None
        except ValidationError as error:
            raise ShunterError(f"The access file {path} is wrong: {explain(error)}") from None


class GatewaySettings(FromEnvironment):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int | None = Field(default=None, ge=0, le=65535)
    """The port to listen on. By default a gateway takes 8700 if that is free, and any other process
    takes any free port.
    """
    access: Path | None = None
    """The path of the access file. Without one, the gateway is open, and only on loopback."""

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: Any) -> Any:
        """Ignore the `tcp://` value that Kubernetes sets if a Service is named shunter."""
        return None if str(port).startswith("tcp://") else port
