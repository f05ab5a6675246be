"""Whom the HTTP server lets in: TLS, the bearer token, and requests from other sites."""

import base64
import hashlib
import hmac
import ipaddress
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

from cfstream.config.load import placed
from cfstream.config.tables import ServerSettings
from cfstream.errors import CfstreamError


@dataclass(frozen=True, slots=True, repr=False)
class Security:
    token: str | None
    tls: ssl.SSLContext | None
    host_names: frozenset[str] | None

    @classmethod
    def of(cls, settings: ServerSettings) -> "Security":
        """Reads the token, the certificate and the key."""
        with placed("[server]"):
            return cls(settings.token(), _tls_context(settings), settings.host_names())

    def serves(self, host: str) -> bool:
        """Any site can point a name of its own at this machine, and then read as if it were ours.

        It cannot do so with an address, or with localhost.
        """
        name = re.sub(r":[0-9]*$", "", host).lower().rstrip(".")
        if self.host_names is None or not name or name in self.host_names:
            return True
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            return name == "localhost" or name.endswith(".localhost")
        return True

    def admits(self, authorization: str, from_browser: bool) -> bool:
        """A browser cannot send a bearer token, so it may give the token as a Basic password."""
        if self.token is None:
            return True
        scheme, _, credentials = authorization.partition(" ")
        offered = credentials.strip().encode(errors="replace")
        if scheme.lower() == "basic" and from_browser:
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except ValueError:
                return False
        elif scheme.lower() != "bearer":
            return False
        # Digests are of one length, so the time taken tells nothing of the token's length either.
        return hmac.compare_digest(
            hashlib.sha256(offered).digest(), hashlib.sha256(self.token.encode()).digest()
        )


def is_cross_site(method: str, headers: Mapping[str, str]) -> bool:
    """Whether another site's page made a browser send this. Following a link does not count."""
    if (site := headers.get("Sec-Fetch-Site")) is not None:
        is_link = method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")


def _tls_context(settings: ServerSettings) -> ssl.SSLContext | None:
    certificate, key = settings.tls_certificate, settings.tls_key
    if certificate is None:
        return None
    # OpenSSL's own error would not say which file is missing.
    for path in filter(None, (certificate, key)):
        path.open("rb").close()

    def refuse_to_prompt() -> str:
        raise CfstreamError(f"the key in {key or certificate} is encrypted: give a plain one")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, key, password=refuse_to_prompt)
    except ssl.SSLError:
        raise CfstreamError(
            f"tls_certificate {certificate} and the key in {key or certificate} must be "
            "PEM files that belong together"
        ) from None
    return context
