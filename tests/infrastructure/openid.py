"""This module runs `oidc-provider`, an implementation of OpenID Connect, on loopback."""

import json
import shutil
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.infrastructure.process import LocalServer
from tests.infrastructure.programs import build_step, cached, require

VERSION = "8.8.1"  # Version 9 needs a newer Node.js than Debian 12 has.


class LocalOpenIdProvider(LocalServer):
    """A provider whose issuer is `.url`.

    Its host is `localhost`, so to a browser it is another site than a gateway on 127.0.0.1.
    """

    name = "OpenID"

    def register(self, client_id, secret, redirect_url):
        client = {"client_id": client_id, "redirect_uris": [redirect_url]}
        client |= {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
        (self.folder / f"{client_id}.client").write_text(json.dumps(client))

    def _prepare(self):
        self._node = require("node", "install Node.js")
        (self.folder / "node_modules").symlink_to(provider_modules())
        shutil.copy(Path(__file__).with_name("openid.mjs"), self.folder)
        key = jwt.algorithms.RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, 2048), True)
        del key["key_ops"]
        (self.folder / "key.json").write_text(json.dumps(key))

    def _command(self):
        return [self._node, "openid.mjs"]

    def _answers(self):
        written = self.folder / "issuer"
        self.url = written.read_text() if written.exists() else ""
        return bool(self.url)


def provider_modules():
    def fetch(scratch):
        npm = require("npm", "install it, so that oidc-provider can be fetched")
        (folder := scratch / "provider").mkdir()
        options = ("--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder)
        build_step(npm, "install", *options, f"oidc-provider@{VERSION}", cwd=scratch)
        return folder

    found = cached(f"oidc-provider-{VERSION}", fetch, announcement="Fetching oidc-provider.")
    return found / "node_modules"
