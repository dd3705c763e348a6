"""From a credential to a `Caller`: an API key, a provider's JWT, or the ticket in a cookie."""

import asyncio
import hashlib
import logging
import time
from dataclasses import replace
from typing import Any

import jwt
from pydantic import TypeAdapter, ValidationError

from shunter import credentials
from shunter.contracts.base import Id
from shunter.errors import ShunterError
from shunter.gateway.callers import OPERATE, TICKET_SECONDS, Caller
from shunter.gateway.problems import Problem
from shunter.gateway.settings import Admittance, Provider

log = logging.getLogger(__name__)

_KEY_CHARACTERS = 20
_SKEW_SECONDS = 30
_REFRESH_SECONDS = 300
_RETRY_SECONDS = 5
_STALE_SECONDS = 3600
# No HMAC: a provider's public key would serve anybody as its secret.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA")
_TICKETS = "shunter-gateway"
_ID: TypeAdapter[str] = TypeAdapter(Id)


class Authenticator:
    def __init__(self, admittance: Admittance) -> None:
        """Reads the keys, and raises `ShunterError` for one that is missing or weak."""
        # By hash, so that the time which a look-up takes says nothing about a key.
        self._keys: dict[bytes, Caller] = {}
        for name, spec in admittance.keys.items():
            key = credentials.api_key(spec.api_key_env)
            if len(key) < _KEY_CHARACTERS:
                raise ShunterError(
                    f"The key in {spec.api_key_env} has under {_KEY_CHARACTERS} characters. "
                    "To make one: openssl rand -hex 32"
                )
            if twin := self._keys.get(_hash(key)):
                raise ShunterError(f"{twin.name} and {name} have the same key. Give each its own.")
            self._keys[_hash(key)] = Caller(
                name, spec.tenant, frozenset(spec.permissions), spec.context
            )
        self._hashes = {caller.name: hashed for hashed, caller in self._keys.items()}
        self._issuers = {provider.issuer: _Issuer(provider) for provider in admittance.jwt}

    async def identify(self, credential: str) -> Caller:
        if caller := self._keys.get(_hash(credential)):
            return caller
        try:
            claimed = jwt.decode(credential, options={"verify_signature": False})
            issuer, subject = str(claimed.get("iss")), str(claimed.get("sub"))
            if issuer in self._issuers:
                return await self._issuers[issuer].verify(credential)
            if issuer == _TICKETS and (hashed := self._hashes.get(subject)):
                ticket = jwt.decode(credential, hashed, ["HS256"], options={"require": ["exp"]})
                return replace(self._keys[hashed], expires=ticket["exp"])
        except jwt.ExpiredSignatureError:
            raise Problem("unauthenticated", "The token has expired. Get a new one.") from None
        except jwt.InvalidAudienceError:
            raise Problem("unauthenticated", "The token is for another audience.") from None
        except (jwt.PyJWTError, ValueError, RecursionError):
            pass
        raise Problem("unauthenticated", "That is no API key or token that this gateway takes.")

    def ticket(self, credential: str) -> str:
        """What a browser keeps. For a key it is a token that the key signs, which expires."""
        if caller := self._keys.get(hashed := _hash(credential)):
            claims = {"iss": _TICKETS, "sub": caller.name, "exp": int(time.time()) + TICKET_SECONDS}
            return jwt.encode(claims, hashed, "HS256")
        return credential


class _Issuer:
    """A provider with its signing keys, which are fetched off the loop, and never in a rush."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client = jwt.PyJWKClient(provider.jwks_url, cache_jwk_set=False, timeout=5)
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._tried = -float("inf")
        self._fetching = asyncio.Lock()

    async def verify(self, token: str) -> Caller:
        header, provider = jwt.get_unverified_header(token), self._provider
        key = await self._key(header.get("kid"))
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            audience=provider.audience,
            issuer=provider.issuer,
            leeway=_SKEW_SECONDS,
            options={"require": ["exp"]},
        )
        held = _claim(claims, provider.permissions_claim)
        held = held.split() if isinstance(held, str) else held if isinstance(held, list) else []
        barred = set() if provider.operators else {OPERATE}
        return Caller(
            name=_identifier(claims, provider.name_claim),
            tenant=provider.tenant or _identifier(claims, str(provider.tenant_claim)),
            permissions=frozenset(name for name in held if isinstance(name, str)) - barred,
            context={n: _identifier(claims, c) for n, c in provider.context_claims.items()},
            expires=float(claims["exp"]) + _SKEW_SECONDS,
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
            raise jwt.InvalidTokenError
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
