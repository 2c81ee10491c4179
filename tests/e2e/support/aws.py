"""Plays AWS on loopback: STS, a container endpoint, and the gateway in front of an engine.

botocore recomputes every signature.
"""

import base64
import hashlib
import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .http_proxy import Hook, HttpProxy, Reply, Request

REGION = "eu-west-1"
POD_ROLE = "arn:aws:iam::123456789012:role/pod"
SEARCH_ROLE = "arn:aws:iam::123456789012:role/team+a/search"
SOURCES = ("long-term", "environment", "web identity", "container", "container file")
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)
EXPIRED = "The security token included in the request is expired"


def random_text(size: int) -> str:
    return base64.b64encode(os.urandom(size)).decode()


@dataclass
class Key:
    id: str
    secret: str
    token: str | None
    role: str | None
    expires: int


class Aws:
    """`faults` has each request that AWS would have refused."""

    def __init__(self, make_proxy: Callable[[Hook], HttpProxy], folder: Path) -> None:
        self.life = 3600
        self.service = "es"
        self.prefix = ""  # of the gateway's paths
        self.keys: dict[str, Key] = {}
        self.faults: list[str] = []
        self.used: list[Key] = []  # at the gateway
        self.outage: Hook | None = None  # of the sources
        self.tokens: list[str] = []
        self.token_file = folder / "token"
        self.rotate_token()
        self.gateway = make_proxy(self._guard)
        self.gateway.journal_hook = self._guard
        self.sts = make_proxy(lambda request: self._source(request, self._answer_sts))
        self.container = make_proxy(lambda request: self._source(request, self._answer_container))

    def rotate_token(self) -> None:
        self.tokens.append(f"eyJ{random_text(60)}.{random_text(300)}")
        self.token_file.with_suffix(".new").write_text(self.tokens[-1] + "\n")
        self.token_file.with_suffix(".new").rename(self.token_file)

    def variables(self, source: str) -> dict[str, str]:
        found = {"AWS_ENDPOINT_URL_STS": self.sts.url}
        if source in ("long-term", "environment"):
            key = self._issue(None, temporary=source == "environment", life=3600)
            return {**found, "AWS_ACCESS_KEY_ID": key.id, "AWS_SECRET_ACCESS_KEY": key.secret,
                    "AWS_SESSION_TOKEN": key.token or ""}
        if source == "web identity":
            return {**found, "AWS_WEB_IDENTITY_TOKEN_FILE": str(self.token_file),
                    "AWS_ROLE_ARN": POD_ROLE}
        found["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{self.container.url}/v1/credentials"
        if source == "container":
            return {**found, "AWS_CONTAINER_AUTHORIZATION_TOKEN": self.tokens[-1]}
        return {**found, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(self.token_file)}

    def leaks(self, output: str) -> list[str]:
        secrets = [part for key in self.keys.values() for part in (key.id, key.secret, key.token)]
        pieces = [piece for secret in secrets + self.tokens if secret
                  for piece in re.findall(r"[A-Za-z0-9]{12}", secret)]
        return [piece for piece in pieces if piece in output]

    def _issue(self, role: str | None, temporary: bool = True, life: int | None = None) -> Key:
        key = Key("ASIA" + os.urandom(8).hex().upper(), random_text(30),
                  random_text(500) if temporary else None, role,
                  int(time.time()) + (life or self.life))
        self.keys[key.id] = key
        return key

    def _refuse(self, request: Request, why: str) -> Reply:
        self.faults.append(f"{request.method} {request.path}: {why}")
        return Reply(403, {"message": why})

    def _verify(self, request: Request, service: str) -> Key | Reply:
        parts = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
        key = self.keys.get(parts[1]) if parts else None
        if not parts or not key:
            return self._refuse(request, "no signature by a known key")
        names, stamp = parts[3].split(";"), request.headers["X-Amz-Date"]
        needed = {"host", *(name.lower() for name in request.headers if "amz" in name.lower())}
        url = urlsplit(request.path)
        again = AWSRequest(request.method, f"http://{request.headers['Host']}{url.path}",
                           {name: request.headers[name] for name in names}, request.raw_body,
                           parse_qsl(url.query, keep_blank_values=True))
        again.context["timestamp"] = stamp
        signer = SigV4Auth(Credentials(key.id, key.secret), service, REGION)
        signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)),
                                     again)
        holds = {
            "signature": signature == parts[4],
            "scope": parts[2] == signer.credential_scope(again),
            "signed headers": needed <= set(names) and names == sorted(names),
            "body's hash": request.headers["X-Amz-Content-Sha256"]
            == hashlib.sha256(request.raw_body).hexdigest(),
            "token": request.headers["X-Amz-Security-Token"] == key.token,
            "date": abs(time.mktime(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))
                        - time.mktime(time.gmtime()[:8] + (-1,))) < 300,
        }
        if wrong := [name for name in holds if not holds[name]]:
            return self._refuse(request, f"wrong {wrong}")
        return key if time.time() < key.expires else self._refuse(request, EXPIRED)

    def _guard(self, request: Request) -> Reply | None:
        key = self._verify(request, self.service)
        if isinstance(key, Reply):
            return key
        self.used.append(key)
        request.path = request.path.removeprefix(self.prefix)
        return None

    def _source(self, request: Request, answer: Callable[[Request], Reply]) -> Reply:
        outage = self.outage
        return (outage and outage(request)) or answer(request)

    @staticmethod
    def _expiry(key: Key) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(key.expires))

    def _answer_sts(self, request: Request) -> Reply:
        form = dict(parse_qsl(request.body.decode(), strict_parsing=True))
        action = form["Action"]
        if form["Version"] != "2011-06-15" or not form["RoleSessionName"]:
            return self._refuse(request, "wrong form")
        if action == "AssumeRole":
            if isinstance(caller := self._verify(request, "sts"), Reply):
                return caller
        elif action != "AssumeRoleWithWebIdentity" or form["WebIdentityToken"] != self.tokens[-1]:
            return self._refuse(request, "wrong web identity")
        key = self._issue(form["RoleArn"])
        return Reply(200, f"""<{action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
          <{action}Result>
            <AssumedRoleUser><AssumedRoleId>AROA:bulkhop</AssumedRoleId></AssumedRoleUser>
            <Credentials>
              <SessionToken>
                {key.token}
              </SessionToken>
              <SecretAccessKey>{key.secret}</SecretAccessKey>
              <Expiration>{self._expiry(key)}</Expiration>
              <AccessKeyId>{key.id}</AccessKeyId>
            </Credentials>
          </{action}Result>
        </{action}Response>""".encode(), {"Content-Type": "text/xml"})

    def _answer_container(self, request: Request) -> Reply:
        if (request.path, request.headers["Authorization"]) != ("/v1/credentials", self.tokens[-1]):
            return self._refuse(request, "wrong container token")
        key = self._issue(POD_ROLE)
        body = {"AccessKeyId": key.id, "SecretAccessKey": key.secret, "Token": key.token,
                "AccountId": "123456789012", "Expiration": self._expiry(key)}
        return Reply(200, json.dumps(body).replace("/", "\\/").encode())
