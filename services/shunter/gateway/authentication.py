"""This module turns a credential into a `Caller`.

A credential is an API key, an identity provider's JWT, or a token that an API key signed.
"""

import asyncio
import hashlib
import logging
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jwt
from pydantic import TypeAdapter, ValidationError

from shunter.contracts.base import Id, clip
from shunter.errors import ShunterError
from shunter.gateway.callers import OPERATE, READ, TICKET_SECONDS, Caller
from shunter.gateway.problems import Problem
from shunter.gateway.settings import AccessFile, Provider
from shunter.system import credentials

if TYPE_CHECKING:
    from jwt.types import Options

log = logging.getLogger(__name__)

_KEY_CHARACTERS = 20
SKEW_SECONDS = 30
_REFRESH_SECONDS = 300
_RETRY_SECONDS = 5
_STALE_SECONDS = 3600
_QUIET_SECONDS = 10
# Firewalls such as Cloudflare's block the user agent of Python's urllib.
HEADERS = {"User-Agent": "shunter", "Accept": "application/json, */*"}
# HMAC is left out, because anybody could sign a token with the provider's public key as the secret.
_ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
# This must not be "shunter-gateway". Browsers hold whole tokens from that issuer, which no sign-out
# can end.
_TICKETS = "shunter-sign-in"
_ID: TypeAdapter[str] = TypeAdapter(Id)


class Authenticator:
    def __init__(self, access_file: AccessFile) -> None:
        """Read the keys, and raise `ShunterError` for one that is missing or weak."""
        # Keys are looked up by their hash, so that the time of a look-up says nothing about a key.
        self._keys: dict[bytes, Caller] = {}
        for name, spec in access_file.keys.items():
            key = credentials.api_key(spec.api_key_env)
            if len(key) < _KEY_CHARACTERS:
                raise ShunterError(
                    f"The key in {spec.api_key_env} has under {_KEY_CHARACTERS} characters. "
                    "To make one: openssl rand -hex 32"
                )
            if twin := self._keys.get(_hash(key)):
                raise ShunterError(f"{twin.name} and {name} have the same key. Give each its own.")
            self._keys[_hash(key)] = Caller(
                name,
                spec.tenant,
                frozenset(spec.permissions),
                spec.context,
                highest_priority=spec.highest_priority,
                own_tenant_only=spec.own_tenant_only,
            )
        self._hashes = {caller.name: hashed for hashed, caller in self._keys.items()}
        self._issuers = {provider.issuer: _Issuer(provider) for provider in access_file.jwt}
        self.providers = access_file.jwt
        for provider in self.providers:
            if provider.sign_in and provider.sign_in.client_secret_env:
                credentials.secret(provider.sign_in.client_secret_env)
        self._logged: dict[tuple[str, type], float] = {}

    async def identify(self, credential: str, until: float | None = None) -> Caller:
        """Return the credential's holder, or raise a `Problem`. It may wait for a provider's keys.

        `until` is when a sign-in ends, and takes the place of its token's own expiry.
        """
        if caller := self._keys.get(_hash(credential)):
            return caller
        issuer = ""
        try:
            claimed = jwt.decode(credential, options={"verify_signature": False})
            issuer, subject = str(claimed.get("iss")), str(claimed.get("sub"))
            if issuer in self._issuers:
                return await self._issuers[issuer].verify(credential, until)
            if issuer == _TICKETS and (hashed := self._hashes.get(subject)):
                ticket = jwt.decode(credential, hashed, ["HS256"], options={"require": ["exp"]})
                return replace(self._keys[hashed], expires=ticket["exp"])
            raise jwt.InvalidIssuerError("The access file has no such issuer")
        except Problem as problem:
            if problem.code == "unauthenticated":
                self._log_refusal(issuer, problem, problem.detail)
            raise
        except (jwt.PyJWTError, ValueError, RecursionError) as error:
            if issuer:  # Anything else may be a mistyped key, which no log may quote.
                self._log_refusal(issuer, error, str(error))
            detail = "That is no API key or token that this gateway takes."
            if isinstance(error, jwt.ExpiredSignatureError):
                detail = "The token has expired. Get a new one."
            elif isinstance(error, jwt.InvalidAudienceError):
                detail = "The token is for another audience."
            raise Problem("unauthenticated", detail) from None

    async def id_claims(self, issuer: str, token: str, client_id: str) -> dict[str, Any]:
        """Return the claims of an ID token that this provider has signed, or raise `PyJWTError`."""
        return await self._issuers[issuer].claims(token, client_id, {})

    def _log_refusal(self, issuer: str, error: Exception, reason: str) -> None:
        """Log why a token was refused. Anybody can send one, so repeats are left out."""
        kind, now = (issuer if issuer in self._issuers else "", type(error)), time.monotonic()
        if now - self._logged.get(kind, -float("inf")) >= _QUIET_SECONDS:
            self._logged[kind] = now
            log.warning("A token from %r was refused: %r", clip(issuer, 200), clip(reason, 200))

    def ticket(self, credential: str) -> str:
        """Return the token for a sign-in: the JWT itself or, for an API key, a token
        that it signs.
        """
        if caller := self._keys.get(hashed := _hash(credential)):
            claims = {"iss": _TICKETS, "sub": caller.name, "exp": int(time.time()) + TICKET_SECONDS}
            return jwt.encode(claims, hashed, "HS256")
        return credential


class _Issuer:
    """Verifies one provider's tokens. It fetches keys in a thread, at most every few seconds."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client = jwt.PyJWKClient(
            provider.jwks_url, cache_jwk_set=False, headers=HEADERS, timeout=5
        )
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._tried = -float("inf")
        self._fetching = asyncio.Lock()

    async def claims(self, token: str, audience: str, options: "Options") -> dict[str, Any]:
        return jwt.decode(
            token,
            await self._key(jwt.get_unverified_header(token).get("kid")),
            _ALGORITHMS,
            audience=audience,
            issuer=self._provider.issuer,
            leeway=SKEW_SECONDS,
            options=options,
        )

    async def verify(self, token: str, until: float | None) -> Caller:
        provider = self._provider
        if until is not None and until <= time.time():
            raise jwt.ExpiredSignatureError("The sign-in has ended")
        # A token that has an `aud` is meant for that audience, whichever app asked for it.
        has_audience = "aud" in jwt.decode(token, options={"verify_signature": False})
        claims = await self.claims(
            token,
            provider.audience,
            {
                "require": ["exp", provider.audience_claim],
                "verify_aud": has_audience,
                "verify_exp": until is None,
            },
        )
        if provider.audience_claim == "client_id" and claims["client_id"] != provider.audience:
            raise jwt.InvalidAudienceError("The client_id is not the provider's audience")
        held = _claim(claims, provider.permissions_claim)
        held = held.split() if isinstance(held, str) else held if isinstance(held, list) else []
        barred = set() if provider.operators else {OPERATE, READ}
        return Caller(
            name=_identifier(claims, provider.name_claim),
            tenant=provider.tenant or _identifier(claims, str(provider.tenant_claim)),
            permissions=frozenset(name for name in held if isinstance(name, str)) - barred,
            context={n: _identifier(claims, c) for n, c in provider.context_claims.items()},
            expires=until or float(claims["exp"]) + SKEW_SECONDS,
            highest_priority=provider.highest_priority,
            own_tenant_only=provider.own_tenant_only,
        )

    async def _key(self, kid: str | None) -> jwt.PyJWK:
        aged = time.monotonic() - self._fetched > _REFRESH_SECONDS
        if kid not in self._keys or (aged and not self._fetching.locked()):
            async with self._fetching:
                if time.monotonic() - self._tried > _RETRY_SECONDS:
                    await self._fetch()
        if time.monotonic() - self._fetched > _STALE_SECONDS:
            detail = "The identity provider's keys cannot be had. Try again."
            raise Problem("unavailable", detail, retry_after=_RETRY_SECONDS)
        if kid not in self._keys:
            raise jwt.InvalidKeyError("The provider has no signing key with the token's kid")
        return self._keys[kid]

    async def _fetch(self) -> None:
        try:
            keys = await asyncio.to_thread(self._client.get_signing_keys)
        except (jwt.PyJWTError, OSError, ValueError) as error:
            log.warning("The keys of %s cannot be had: %s", self._provider.issuer, error)
        else:
            self._keys, self._fetched = {key.key_id: key for key in keys}, time.monotonic()
        self._tried = time.monotonic()


def _hash(credential: str) -> bytes:
    return hashlib.sha256(credential.encode(errors="replace")).digest()


def _claim(claims: dict[str, Any], name: str) -> Any:
    if name in claims:
        return claims[name]
    found: Any = claims
    for part in name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return found


def _identifier(claims: dict[str, Any], name: str) -> str:
    try:
        return _ID.validate_python(_claim(claims, name))
    except ValidationError:
        raise Problem("unauthenticated", f"The token needs the claim {name}, as text.") from None
