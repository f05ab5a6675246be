"""Making kafka-python clients, and saying in plain words why that failed."""

import contextlib
import logging
import socket
import ssl
from collections.abc import Callable, Iterator
from typing import Any, Final

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from cfstream.stream.kafka.records import RefusedError, UnavailableError
from cfstream.stream.kafka.settings import Brokers
from cfstream.stream.kafka.tls import tls_context

CONNECT_SECONDS: Final = 5
REQUEST_SECONDS: Final = 15

_WRONG_MECHANISM: Final = (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)

# The client logs each retry as an error. We report each fault once, with its cause.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except errors.SaslAuthenticationFailedError:
        raise RefusedError("the brokers refused the SASL username or password") from None
    except _WRONG_MECHANISM:
        raise RefusedError("the brokers do not offer that SASL mechanism on this port") from None
    except errors.AuthorizationError as error:
        raise RefusedError(f"the brokers' ACLs do not allow this: {error}") from None
    except (errors.KafkaError, OSError) as error:
        raise UnavailableError(str(error)) from error


def connect(kind: Callable[..., Any], brokers: Brokers, **options: Any) -> Any:
    """A KafkaAdminClient, KafkaConsumer or KafkaProducer that has reached a broker."""
    options = _security(brokers) | options
    _try_a_socket(brokers)
    networks: list[Any] = []

    def network(**config: Any) -> Any:
        selector = NetworkSelector(**config)
        networks.append(KafkaNetClient(selector, _Connections(selector, **config)))
        return networks[-1]

    try:
        with plain_errors():
            return kind(
                bootstrap_servers=brokers.servers,
                client_id="cfstream",
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                request_timeout_ms=REQUEST_SECONDS * 1000,
                reconnect_backoff_max_ms=5000,
                kafka_client=network,
                **options,
            )
    except UnavailableError as error:
        # A constructor that fails leaves its I/O thread running.
        for left_over in networks:
            left_over.close()
        if isinstance(error, RefusedError):
            raise
        raise UnavailableError(
            f"{brokers.servers} took the connection but did not answer as Kafka over "
            f"{brokers.protocol}: check the port, and the tls and sasl tables"
        ) from error


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Gives up on a refused login, which the client would retry until it timed out."""

    _refusal: Exception | None = None

    def get_connection(self, *args: Any, **options: Any) -> Any:
        if self._refusal is not None:
            raise self._refusal
        connection = super().get_connection(*args, **options)
        if not self.bootstrapped:
            connection.init_future.add_errback(self._note)
        return connection

    async def _build_transport(self, *args: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*args, **options)
        receive = transport._sock_recv

        def last_words_first() -> tuple[bytes, Exception | None]:
            # The client drops what it reads along with a hang-up, and a refusal comes just so.
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = last_words_first
        return transport

    def _note(self, error: Exception) -> None:
        if isinstance(error, (errors.SaslAuthenticationFailedError, *_WRONG_MECHANISM)):
            self._refusal = error


def _security(brokers: Brokers) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": brokers.protocol}
    if brokers.tls:
        options["ssl_context"] = tls_context(brokers.tls)
    if brokers.sasl:
        options["sasl_mechanism"] = brokers.sasl.mechanism
        options["sasl_plain_username"] = brokers.sasl.username
        options["sasl_plain_password"] = brokers.sasl.password()
    return options


def _try_a_socket(brokers: Brokers) -> None:
    """The client reports every fault here as a time-out; a socket gives the cause, at once."""
    causes = []
    untrusted = 0
    for host, port in brokers.addresses():
        name = host.strip("[]")
        try:
            with socket.create_connection((name, port), CONNECT_SECONDS) as plain:
                if brokers.tls:
                    tls_context(brokers.tls).wrap_socket(plain, server_hostname=name).close()
            return
        except ssl.SSLCertVerificationError as error:
            untrusted += 1
            causes.append(f"{host}:{port} has an untrusted certificate ({error.verify_message})")
        except (OSError, UnicodeError) as error:
            causes.append(f"cannot reach {host}:{port}: {getattr(error, 'strerror', 0) or error}")
    kind = RefusedError if untrusted == len(causes) else UnavailableError
    raise kind("; ".join(causes))
