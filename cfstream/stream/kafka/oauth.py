"""Tokens for OAUTHBEARER: from an OAuth 2 server by client credentials, or as given."""

import base64
import http.client
import time
import urllib.error
import urllib.request
from typing import Final
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from cfstream.stream.kafka.records import KafkaRefusedError, UnavailableError
from cfstream.stream.kafka.settings import SaslSettings

TIMEOUT_SECONDS: Final = 5
MAX_ANSWER_BYTES: Final = 1 << 20
ASSUMED_SECONDS: Final = 60.0
"""How long a token is taken to last when nothing says."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = ASSUMED_SECONDS


_granted: dict[tuple[object, ...], tuple[str, float, float]] = {}
"""By login: a token, when to renew it, and when it ends. Each client would ask for its own."""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, sasl: SaslSettings) -> None:
        self._sasl = sasl

    def token(self) -> str:
        return self.current()[0]

    def extensions(self) -> dict[str, str]:
        return dict(self._sasl.extensions)

    def current(self) -> tuple[str, float]:
        """A token, and the Unix time at which it ends."""
        sasl, now = self._sasl, time.time()
        secret = sasl.password() or ""
        if sasl.token_url is None:
            return secret.strip(), now + ASSUMED_SECONDS
        login = (sasl.token_url, sasl.username, secret, sasl.scope)
        if login not in _granted or now >= _granted[login][1]:
            grant = _ask(sasl.token_url, sasl.username, secret, sasl.scope)
            lasts = grant.expires_in
            _granted[login] = (grant.access_token, now + lasts / 2, now + lasts)
        token, _, ends = _granted[login]
        return token, ends


def _ask(url: str, client: str, secret: str, scope: str | None) -> _Grant:
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    request = urllib.request.Request(url, urlencode(form).encode(), {"Accept": "application/json"})
    login = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode())
    request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    place = f"the token server at {url}"
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as answer:
            return msgspec.json.decode(answer.read(MAX_ANSWER_BYTES), type=_Grant, strict=False)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code in (400, 401, 403):
            raise KafkaRefusedError(
                f"{place} answered {error.code}: check username, the password and scope"
            ) from None
        raise UnavailableError(f"{place} answered {error.code}") from None
    except (OSError, http.client.HTTPException) as error:
        raise UnavailableError(f"cannot reach {place}: {getattr(error, 'reason', error)}") from None
    except msgspec.DecodeError:
        raise UnavailableError(f"{place} did not answer with a token") from None
