"""Making kafka-python clients, and saying in plain words why that failed."""

import contextlib
import logging
import socket
import ssl
from collections.abc import Iterator
from typing import Any, Final

from kafka import errors

from cfstream.stream.kafka.login import try_login
from cfstream.stream.kafka.records import KafkaRefusedError, UnavailableError
from cfstream.stream.kafka.settings import Brokers
from cfstream.stream.kafka.tls import tls_context

CONNECT_SECONDS: Final = 5
REQUEST_SECONDS: Final = 15

# The client logs each retry as an error. We report each fault once, with its cause.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except errors.SaslAuthenticationFailedError:
        raise KafkaRefusedError("the brokers refused the SASL username or password") from None
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        raise KafkaRefusedError(
            "the brokers do not offer that SASL mechanism on this port"
        ) from None
    except errors.AuthorizationError as error:
        raise KafkaRefusedError(f"the brokers' ACLs do not allow this: {error}") from None
    except (errors.KafkaError, OSError) as error:
        raise UnavailableError(str(error)) from error


def connect(kind: Any, brokers: Brokers, **options: Any) -> Any:
    """A KafkaAdminClient, KafkaConsumer or KafkaProducer that has reached a broker."""
    options = _security(brokers) | options
    with plain_errors():
        _try_a_socket(brokers, options)
    # A constructor that fails leaves its I/O thread running. This option is the way to reach it.
    networks: list[Any] = []
    if make_network := kind.DEFAULT_CONFIG.get("kafka_client"):

        def network(**config: Any) -> Any:
            networks.append(make_network(**config))
            return networks[-1]

        options["kafka_client"] = network
    try:
        with plain_errors():
            return kind(
                bootstrap_servers=brokers.servers,
                client_id="cfstream",
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                request_timeout_ms=REQUEST_SECONDS * 1000,
                reconnect_backoff_max_ms=5000,
                **options,
            )
    except UnavailableError as error:
        for left_over in networks:
            left_over.close()
        if isinstance(error, KafkaRefusedError):
            raise
        raise UnavailableError(
            f"{brokers.servers} took the connection but did not answer as Kafka over "
            f"{brokers.protocol}: check the port, and the tls and sasl tables"
        ) from error


def _security(brokers: Brokers) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": brokers.protocol}
    if brokers.tls:
        options["ssl_context"] = tls_context(brokers.tls)
    if brokers.sasl:
        options["sasl_mechanism"] = brokers.sasl.mechanism
        options["sasl_plain_username"] = brokers.sasl.username
        options["sasl_plain_password"] = brokers.sasl.password()
    return options


def _try_a_socket(brokers: Brokers, options: dict[str, Any]) -> None:
    """The client reports every fault here as a time-out; a socket gives the cause, at once."""
    causes = []
    untrusted = 0
    for host, port in brokers.addresses():
        name = host.strip("[]")
        try:
            with contextlib.ExitStack() as stack:
                opened = stack.enter_context(
                    socket.create_connection((name, port), CONNECT_SECONDS)
                )
                if tls := options.get("ssl_context"):
                    opened = stack.enter_context(tls.wrap_socket(opened, server_hostname=name))
                if brokers.sasl:
                    try_login(opened, **options)
            return
        except ssl.SSLCertVerificationError as error:
            untrusted += 1
            causes.append(f"{host}:{port} has an untrusted certificate ({error.verify_message})")
        except (OSError, UnicodeError) as error:
            causes.append(f"cannot reach {host}:{port}: {getattr(error, 'strerror', 0) or error}")
    kind = KafkaRefusedError if untrusted == len(causes) else UnavailableError
    raise kind("; ".join(causes))
