"""This module signs a person in at an identity provider, by OpenID Connect's authorization code.

It only fetches a token. What that token allows is decided by the `Authenticator`, as for any other.
"""

import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import httpx2
import jwt
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError
from pydantic import Field

from shunter.adapters.http_client import certificates
from shunter.contracts.base import Model, clip
from shunter.errors import ShunterError
from shunter.gateway.authentication import HEADERS, SKEW_SECONDS, Authenticator
from shunter.gateway.problems import Problem
from shunter.gateway.settings import Provider, SafeUrl, SignIn
from shunter.system import credentials

log = logging.getLogger(__name__)

_CALL_SECONDS = 10
_REFRESH_SECONDS = 300

_Random = Annotated[str, Field(min_length=43, max_length=43)]


class Attempt(Model):
    """The browser keeps this while it is at the provider, so that any replica can go on."""

    state: _Random
    nonce: _Random
    code_verifier: _Random
    then: str
    """The page that the person was on their way to."""

    @classmethod
    def towards(cls, then: str) -> "Attempt":
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        return cls(state=state, nonce=nonce, code_verifier=verifier, then=then)


class _Discovery(Model):
    issuer: str
    authorization_endpoint: SafeUrl
    token_endpoint: SafeUrl
    token_endpoint_auth_methods_supported: list[str] = Field(default_factory=list)


class OidcClient:
    """This is the console as one provider's client. Its methods raise only `Problem`."""

    def __init__(self, provider: Provider, settings: SignIn, authenticator: Authenticator) -> None:
        self.issuer, self.settings = provider.issuer, settings
        self._authenticator = authenticator
        self._known: tuple[float, _Discovery] | None = None

    async def address_for(self, attempt: Attempt) -> str:
        """Return the address at the provider to which the browser is to go."""
        async with self._client() as (client, found):
            return client.create_authorization_url(
                found.authorization_endpoint,
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
                **self.settings.parameters,
            )[0]

    async def token_for(self, code: str, attempt: Attempt) -> str:
        """Exchange a code for tokens, check that they answer this attempt, and return one."""
        client_id, parameters = self.settings.client_id, self.settings.parameters
        # RFC 8707 has the resource named in both steps.
        resource = {"resource": parameters["resource"]} if "resource" in parameters else {}
        async with self._client() as (client, found):
            tokens = await client.fetch_token(
                found.token_endpoint,
                grant_type="authorization_code",
                code=code,
                code_verifier=attempt.code_verifier,
                **resource,  # type: ignore[arg-type]
            )
        id_token, access_token = str(tokens.get("id_token")), str(tokens.get("access_token"))
        expected = {"nonce": attempt.nonce, "client_id": client_id, "access_token": access_token}
        try:
            claims = await self._authenticator.id_claims(self.issuer, id_token, client_id)
            header = jwt.get_unverified_header(id_token)
            CodeIDToken(claims, header, params=expected).validate(leeway=SKEW_SECONDS)
        except (jwt.PyJWTError, JoseError) as error:
            self._log("gave an ID token that is refused", error)
            detail = "The provider's ID token is not for this sign-in. The gateway's log says why."
            raise Problem("unauthenticated", detail) from None
        if self.settings.token == "id":
            return id_token
        if _issuer_of(access_token) != self.issuer:
            raise Problem(
                "unauthenticated",
                "The provider's access token is no JWT of that issuer. In the access file, ask for "
                "one with sign_in.parameters or sign_in.scopes, or set sign_in.token to id.",
            )
        return access_token

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple[AsyncOAuth2Client, _Discovery]]:
        settings, name = self.settings, self.settings.client_secret_env
        try:
            found = await self._discover()
            methods = set(found.token_endpoint_auth_methods_supported)
            in_body = "client_secret_post" in methods and "client_secret_basic" not in methods
            async with AsyncOAuth2Client(
                settings.client_id,
                name and credentials.secret(name),
                "client_secret_post" if name and in_body else None,
                scope=list(dict.fromkeys(["openid", *settings.scopes])),
                redirect_uri=settings.redirect_url,
                code_challenge_method="S256",
                headers=HEADERS,
                timeout=_CALL_SECONDS,
                verify=certificates(),
            ) as client:
                yield client, found
        except AuthlibBaseError as error:
            self._log("refused a code", error)
            detail = "The provider refused this sign-in. Try again. The gateway's log says why."
            raise Problem("unauthenticated", detail) from None
        except (httpx2.HTTPError, ValueError, ShunterError) as error:
            self._log("cannot be used to sign in", error)
            detail = f"{settings.name} cannot be used just now. The gateway's log says why."
            raise Problem("unavailable", detail) from None

    async def _discover(self) -> _Discovery:
        if self._known is None or time.monotonic() - self._known[0] > _REFRESH_SECONDS:
            url = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
            async with httpx2.AsyncClient(timeout=_CALL_SECONDS, verify=certificates()) as http:
                answer = (await http.get(url, headers=HEADERS)).raise_for_status()
            found = _Discovery.model_validate_json(answer.content)
            if found.issuer != self.issuer:
                raise ValueError(f"it calls itself {found.issuer}; write the issuer exactly so")
            self._known = time.monotonic(), found
        return self._known[1]

    def _log(self, what: str, error: Exception) -> None:
        reason = clip(f"{type(error).__name__}: {error}", 300)
        log.warning("The provider %s %s: %r", self.issuer, what, reason)


def _issuer_of(token: str) -> object:
    try:
        return jwt.decode(token, options={"verify_signature": False}).get("iss")
    except jwt.PyJWTError:
        return None
