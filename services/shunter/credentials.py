"""Secrets. A catalog or a setting holds only a name, since a catalog is published on a topic.

The secret called NAME is the value of that environment variable, or else the content of the file
that NAME_FILE points to, as Docker and Kubernetes mount them.
"""

import os
from pathlib import Path

from shunter.contracts.access import Access
from shunter.errors import ShunterError


def secret(name: str) -> str:
    """Read anew each time, so that a rotated file takes effect. No error quotes the secret."""
    value = os.environ.get(name, "").strip()
    if not value and (path := os.environ.get(f"{name}_FILE")):
        try:
            value = Path(path).read_text(encoding="utf-8", errors="replace").strip()
        except OSError as error:
            message = f"{name}_FILE names {path}, which cannot be read: {error.strerror}."
            raise ShunterError(message) from None
    if not value:
        raise ShunterError(
            f"The secret {name} is not set. Set that variable, or {name}_FILE to a file with it."
        )
    return value


def api_key(name: str) -> str:
    """A secret that can go in a header. An HTTP client would quote any other in its error."""
    key = secret(name)
    if not (key.isascii() and key.isprintable()):
        raise ShunterError(f"The secret {name} holds characters that no key has.")
    return key


def headers(access: Access) -> dict[str, str]:
    """What every request to this server carries."""
    if access.api_key_env is None:
        return dict(access.headers)
    key = api_key(access.api_key_env)
    if access.api_key_header:
        return access.headers | {access.api_key_header: key}
    return access.headers | {"Authorization": f"Bearer {key}"}
