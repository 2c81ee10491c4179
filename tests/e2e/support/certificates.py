"""Throwaway certificates, made with the openssl command."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path


class Certificates:
    """`ca` signs all the others, except `other_ca`, which signs nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # An empty configuration, so that the system's adds no extensions of its own.
        (folder / "openssl.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
        self.ca = self._authority("ca")
        self.other_ca = self._authority("other-ca")
        self.server = self._leaf("localhost", "DNS:localhost,IP:127.0.0.1")
        self.wrong_name = self._leaf("wrong.invalid", "DNS:wrong.invalid")
        self.client = self._leaf("client", "DNS:client.invalid")

    def server_context(
        self, identity: Identity | None = None, require_client: bool = False
    ) -> ssl.SSLContext:
        """For the `tls` argument of a proxy. The identity defaults to `server`."""
        identity = identity or self.server
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity.cert, identity.key)
        if require_client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.ca.cert)
        return context

    def _authority(self, name: str) -> Identity:
        return self._make(
            name, "-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=keyCertSign"
        )

    def _leaf(self, name: str, alternative_names: str) -> Identity:
        signer = ("-CA", self.ca.cert, "-CAkey", self.ca.key)
        return self._make(name, *signer, "-addext", f"subjectAltName={alternative_names}")

    def _make(self, name: str, *options: str | Path) -> Identity:
        made = Identity(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        command = [
            *"openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(),
            *("-config", self._folder / "openssl.cnf", "-subj", f"/CN={name}"),
            *("-out", made.cert, "-keyout", made.key, *options),
        ]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return made
