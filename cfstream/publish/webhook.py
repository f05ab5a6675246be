"""Changes of state as messages, and their delivery to a URL."""

import base64
import http.client
import ssl
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator, Mapping
from html import escape
from typing import Final
from urllib.parse import unquote, urlsplit

import msgspec

from cfstream.snapshot import Alert, MonitorReport, Snapshot, Status, is_whole

TIMEOUT_SECONDS: Final = 5.0

_GOOGLE_CHAT: Final = "chat.googleapis.com"
"""It refuses a message with a field that it does not know."""


class MessageSubject(msgspec.Struct, frozen=True):
    """What can change state. The daemon itself has no monitor."""

    monitor: str | None = None
    segment: tuple[tuple[str, str], ...] = ()
    window: str | None = None

    def __str__(self) -> str:
        parts = [f"{field} = {value}" for field, value in self.segment]
        parts += [f"last {self.window}"] if self.window else []
        return (self.monitor or "daemon") + (f" ({', '.join(parts)})" if parts else "")


class State(msgspec.Struct, frozen=True):
    """An alert's wording follows the figures, so only its name is part of the state."""

    status: Status | None = None
    alerts: tuple[str, ...] = ()
    targets: tuple[tuple[str, str], ...] = ()
    """Each alert about a target, and which one."""


class Message(msgspec.Struct, frozen=True, kw_only=True):
    """Field names are the JSON names, which receivers rely on."""

    id: str
    """The same on every attempt to deliver it."""
    text: str
    """For chat services, which read &, < and > as markup unless they are escaped."""
    monitor: str | None
    segment: dict[str, str] | None
    window: str | None
    status: Status | None
    previous_status: Status | None
    alerts: tuple[Alert, ...]
    resolved: tuple[str, ...]
    as_of: str | None


class Observation(msgspec.Struct, frozen=True):
    status: Status | None = None
    alerts: tuple[Alert, ...] = ()
    verdict: str = ""

    @property
    def state(self) -> State:
        names = sorted({alert.name for alert in self.alerts})
        targets = sorted((alert.name, alert.target) for alert in self.alerts if alert.target)
        return State(self.status, tuple(names), tuple(targets))


def observe(snapshot: Snapshot) -> dict[MessageSubject, Observation]:
    """Whole monitors have a status. Segments, windows and the daemon have only their alerts."""
    seen = {MessageSubject(): Observation(alerts=snapshot.alerts)} if snapshot.alerts else {}
    for report in snapshot.monitors:
        if is_whole(report):
            # Without a status it says that no target is set, whatever the cohorts' targets.
            verdict = report.verdict if report.status else ""
            seen[_subject(report)] = Observation(report.status, report.alerts, verdict)
        elif report.alerts:
            seen[_subject(report)] = Observation(alerts=report.alerts)
    return seen


def changes(
    before: Mapping[MessageSubject, State],
    now: Mapping[MessageSubject, Observation],
    as_of: str | None,
) -> Iterator[Message]:
    """A subject's first state is news only if it has an alert, and its end only if it had one."""
    for subject in {**before, **now}:
        old, new = before.get(subject, State()), now.get(subject, Observation())
        is_lasting = subject in before and subject in now
        if old != new.state and (is_lasting or old.alerts or new.alerts):
            yield _message(subject, old, new, as_of)


def _subject(report: MonitorReport) -> MessageSubject:
    return MessageSubject(report.name, tuple((report.segment or {}).items()), report.window)


def _message(subject: MessageSubject, old: State, new: Observation, as_of: str | None) -> Message:
    resolved = tuple(name for name in old.alerts if name not in new.state.alerts)
    lines = [f"cfstream, {subject}: {new.verdict}".rstrip()]
    for alert in new.alerts:
        lines += filter(None, [f"{alert.name}: {alert.message}", alert.detail])
    lines += [f"{name} is resolved." for name in resolved]
    lines += [
        f'{name} is resolved for "{target}".'
        for name, target in old.targets
        if name not in resolved and (name, target) not in new.state.targets
    ]
    return Message(
        id=str(uuid.uuid4()),
        text=escape("\n".join(lines), quote=False),
        monitor=subject.monitor,
        segment=dict(subject.segment) or None,
        window=subject.window,
        status=new.status,
        previous_status=old.status,
        alerts=new.alerts,
        resolved=resolved,
        as_of=as_of,
    )


class DeliveryError(Exception):
    """Its text never holds the URL, which is often a secret."""

    def __init__(self, cause: str, is_final: bool = False) -> None:
        super().__init__(cause)
        self.is_final = is_final
        """The receiver refused this very message, and would do so again."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and carry the token to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str, token: str | None, text_only: bool = False) -> None:
        parts = urlsplit(url)
        self._text_only = text_only or parts.hostname == _GOOGLE_CHAT
        login, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "cfstream"}
        if token is not None:
            self._headers["Authorization"] = f"Bearer {token}"
        elif login:
            encoded = base64.b64encode(unquote(login).encode()).decode()
            self._headers["Authorization"] = f"Basic {encoded}"

    def send(self, message: Message) -> None:
        headers = self._headers | {"Idempotency-Key": message.id}
        body = msgspec.json.encode({"text": message.text} if self._text_only else message)
        request = urllib.request.Request(self._url, body, headers)
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
        except urllib.error.HTTPError as error:
            error.close()
            is_final = error.code in (400, 413, 422)
            raise DeliveryError(f"the receiver answered {error.code}", is_final) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DeliveryError(_cause(getattr(error, "reason", error))) from None


def _cause(error: object) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the receiver's certificate is not trusted"
    if isinstance(error, TimeoutError):
        return f"no answer within {TIMEOUT_SECONDS:.0f} s"
    return getattr(error, "strerror", None) or type(error).__name__
