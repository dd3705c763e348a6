"""How a process proves itself to Kafka, and Kafka to it: TLS, mTLS and SASL from the settings."""

import asyncio
import logging
import ssl
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest
from faststream import security as modes

from shunter.credentials import api_key, secret
from shunter.errors import ShunterError

if TYPE_CHECKING:
    from shunter.settings import Settings

_PASSWORD = "SHUNTER_KAFKA_PASSWORD"
_TOKEN = "SHUNTER_KAFKA_TOKEN"
_WITH_PASSWORD = {
    "PLAIN": modes.SASLPlaintext,
    "SCRAM-SHA-256": modes.SASLScram256,
    "SCRAM-SHA-512": modes.SASLScram512,
}
_TOKEN_SECONDS = 10
_PROBE_MS = 3000

# At this level aiokafka logs whatever it sends and receives: passwords, tokens and records.
logging.getLogger("aiokafka.conn").addFilter(lambda record: record.levelno > logging.DEBUG)


class Unwelcome(errors.KafkaError):  # type: ignore[misc]
    """The broker is there, and one side does not accept the other. Waiting will seldom help."""

    def __str__(self) -> str:
        return str(self.args[0])


class _NoToken(OSError):
    """The identity provider is away."""


def login(settings: "Settings") -> dict[str, Any]:
    """FastStream's arguments for these settings. A secret that is missing is an error now."""
    context = _tls(settings) if settings.uses_tls else None
    mechanism = settings.kafka_sasl
    if mechanism is None:
        return {"security": modes.BaseSecurity(context)}
    if mechanism == "OAUTHBEARER":
        tokens = _IssuedTokens(settings) if settings.kafka_token_url else _GivenTokens()
        return {"security": modes.SASLOAuthBearer(context), "sasl_oauth_token_provider": tokens}
    user = settings.kafka_username or ""
    return {"security": _WITH_PASSWORD[mechanism](user, secret(_PASSWORD), context)}


def _tls(settings: "Settings") -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    except OSError as error:
        raise ShunterError(
            f"SHUNTER_KAFKA_CA_FILE must name certificates in PEM: {error.strerror}"
        ) from None
    if settings.kafka_cert_file:
        try:
            context.load_cert_chain(
                settings.kafka_cert_file,
                settings.kafka_key_file,
                lambda: secret("SHUNTER_KAFKA_KEY_PASSWORD"),  # called for an encrypted key only
            )
        except OSError as error:
            raise ShunterError(
                "SHUNTER_KAFKA_CERT_FILE and SHUNTER_KAFKA_KEY_FILE must name a certificate and "
                f"its key in PEM, which SHUNTER_KAFKA_KEY_PASSWORD opens: {error.strerror}"
            ) from None
    return context


class _GivenTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Read for each connection, so that whatever writes the token's file can renew it."""

    def __init__(self) -> None:
        api_key(_TOKEN)

    async def token(self) -> str:
        try:
            return api_key(_TOKEN)
        except ShunterError as error:  # aiokafka survives only its own errors
            raise Unwelcome(str(error)) from None


class _IssuedTokens(AbstractTokenProvider):  # type: ignore[misc]
    """OAuth's client credentials grant. A token is used for the first half of its life."""

    def __init__(self, settings: "Settings") -> None:
        self._url = settings.kafka_token_url or ""
        self._client = (quote_plus(settings.kafka_username or ""), quote_plus(secret(_PASSWORD)))
        self._form = {"grant_type": "client_credentials"}
        if settings.kafka_scope:
            self._form["scope"] = settings.kafka_scope
        self._asking = asyncio.Lock()
        self._token = ""
        self._stale_at = 0.0

    async def token(self) -> str:
        async with self._asking:
            if time.monotonic() >= self._stale_at:
                self._token, seconds = await self._ask()
                self._stale_at = time.monotonic() + seconds / 2
            return self._token

    async def _ask(self) -> tuple[str, float]:
        import httpx2

        try:
            async with httpx2.AsyncClient(timeout=_TOKEN_SECONDS) as client:
                response = await client.post(self._url, data=self._form, auth=self._client)
        except httpx2.HTTPError as error:
            raise _NoToken(f"{self._url} gave no token: {type(error).__name__}") from None
        # The body is never quoted, since it may repeat the secret.
        status = f"{self._url} answered {response.status_code}"
        if response.status_code == 429 or response.is_server_error:
            raise _NoToken(status)
        try:
            issued = response.json()
            return str(issued["access_token"]), float(issued.get("expires_in", 60))
        except (ValueError, LookupError, TypeError):
            raise Unwelcome(
                f"{status}, with no token. Check SHUNTER_KAFKA_TOKEN_URL, SHUNTER_KAFKA_USERNAME, "
                f"{_PASSWORD} and SHUNTER_KAFKA_SCOPE."
            ) from None


def uses_tokens(options: dict[str, Any]) -> bool:
    """aiokafka takes the refusal of a token for success, and goes on with a useless client."""
    return options.get("sasl_mechanism") == "OAUTHBEARER"


async def why_not(servers: list[str], options: dict[str, Any]) -> Exception | None:
    """Why the first broker cannot be used. aiokafka itself says only that none could."""
    host, port, _ = collect_hosts(servers, randomize=False)[0]
    try:
        connection = await create_conn(host, port, request_timeout_ms=_PROBE_MS, **options)
        try:
            metadata = await connection.send(MetadataRequest([]))
        finally:
            connection.close()
        if not metadata.brokers and uses_tokens(options):
            return Unwelcome("it refused the token. Check its expiry, its scope and its audience.")
    except (Unwelcome, _NoToken) as error:
        return error
    except ssl.SSLCertVerificationError as error:
        return Unwelcome(
            f"its certificate is not trusted: {error.verify_message.rstrip('.')}. "
            "Set SHUNTER_KAFKA_CA_FILE, and use a host name that the certificate has."
        )
    except errors.SaslAuthenticationFailed:
        return Unwelcome(f"it refused the login. Check SHUNTER_KAFKA_USERNAME and {_PASSWORD}.")
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        return Unwelcome(
            f"this port does not take {options['sasl_mechanism']}. Check SHUNTER_KAFKA_SASL."
        )
    except (ConnectionResetError, ssl.SSLError, errors.KafkaConnectionError):
        # A broker that is starting or stopping does this too, so it is waited for.
        return ConnectionError(
            "it closed the connection. It may want TLS, SASL or a client certificate: "
            "see the SHUNTER_KAFKA_* settings in docs/security.md"
        )
    except (OSError, errors.KafkaError):
        pass
    return None
