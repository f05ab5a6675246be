"""Making kafka-python clients, and saying in plain words why that failed."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any, Final

from kafka import errors

from cfstream.stream.kafka.oauth import Tokens
from cfstream.stream.kafka.probe import first_to_answer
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
        raise KafkaRefusedError(
            "the brokers refused the SASL username or password, or the token"
        ) from None
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        raise KafkaRefusedError(
            "the brokers do not offer that SASL mechanism on this port"
        ) from None
    except errors.AuthorizationError as error:
        raise KafkaRefusedError(f"the brokers' ACLs do not allow this: {error}") from None
    except (errors.KafkaError, OSError) as error:
        raise UnavailableError(str(error)) from error


def answering_server(brokers: Brokers) -> str:
    with plain_errors():
        return first_to_answer(brokers, _security(brokers), CONNECT_SECONDS)


def connect(kind: Any, brokers: Brokers, **options: Any) -> Any:
    """A KafkaAdminClient, KafkaConsumer or KafkaProducer that has reached a broker."""
    options = _security(brokers) | options
    server = answering_server(brokers)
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
                bootstrap_servers=server,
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
            f"{server} answered, but did not let a client start: check the tls and sasl tables, "
            "and that the broker is well"
        ) from error


def _security(brokers: Brokers) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": brokers.protocol}
    if brokers.tls:
        options["ssl_context"] = tls_context(brokers.tls)
    if brokers.sasl:
        options["sasl_mechanism"] = brokers.sasl.mechanism
        if brokers.sasl.mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = Tokens(brokers.sasl)
        else:
            options["sasl_plain_username"] = brokers.sasl.username
            options["sasl_plain_password"] = brokers.sasl.password()
    return options
