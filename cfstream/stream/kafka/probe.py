"""Finding a bootstrap server that answers.

kafka-python picks one at random and spends all its time on it, and reports every fault, even a
refused login, as a time-out. A socket of our own gives the cause.
"""

import contextlib
import socket
import ssl
import threading
from collections.abc import Mapping
from queue import SimpleQueue
from typing import Any

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from cfstream.stream.kafka.records import KafkaRefusedError, UnavailableError
from cfstream.stream.kafka.settings import Brokers


def first_to_answer(brokers: Brokers, options: Mapping[str, Any], seconds: float) -> str:
    """As host:port. `options` are kafka-python's. Raises a broker's refusal of the login."""
    outcomes: SimpleQueue[str | Exception] = SimpleQueue()

    def attempt(host: str, port: int) -> None:
        try:
            _greet(host, port, options, seconds)
        except Exception as error:
            outcomes.put(error)
        else:
            outcomes.put(f"{host}:{port}")

    threads = [
        threading.Thread(target=attempt, args=address, name="cfstream probe", daemon=True)
        for address in brokers.addresses()
    ]
    for thread in threads:
        thread.start()
    faults = []
    for _ in threads:
        if isinstance(outcome := outcomes.get(), str):
            return outcome
        faults.append(outcome)
    for thread in threads:
        thread.join()
    for fault in faults:
        if not isinstance(fault, UnavailableError):
            raise fault
    refused = all(isinstance(fault, KafkaRefusedError) for fault in faults)
    causes = "; ".join(sorted(set(map(str, faults))))
    raise (KafkaRefusedError if refused else UnavailableError)(causes)


def _greet(host: str, port: int, options: Mapping[str, Any], seconds: float) -> None:
    server, name = f"{host}:{port}", host.strip("[]")
    with contextlib.ExitStack() as stack:
        try:
            opened = stack.enter_context(socket.create_connection((name, port), seconds))
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UnavailableError(f"cannot reach {server}: {cause}") from None
        try:
            if tls := options.get("ssl_context"):
                opened = stack.enter_context(tls.wrap_socket(opened, server_hostname=name))
            code = _log_in(opened, options)
        except ssl.SSLCertVerificationError as error:
            raise KafkaRefusedError(
                f"{server} has an untrusted certificate ({error.verify_message})"
            ) from None
        except TimeoutError:
            raise UnavailableError(
                f"{server} took the connection but gave no answer in {seconds} s: it may be "
                "frozen or overloaded"
            ) from None
        except (errors.KafkaError, OSError, ValueError) as error:
            cause = f" ({error.reason})" if isinstance(error, ssl.SSLError) and error.reason else ""
            raise UnavailableError(
                f"{server} took the connection but did not answer as Kafka over "
                f"{options['security_protocol']}{cause}: check the port, and "
                "the tls and sasl tables"
            ) from None
    if code:
        raise errors.for_code(code)()


def _log_in(connection: socket.socket, options: Mapping[str, Any]) -> int:
    """The broker's error code. Without SASL, any answer will do."""
    protocol = KafkaProtocol(client_id="cfstream", receive_message_max_bytes=2**16)

    def ask(request: Any) -> Any:
        protocol.send_request(request)
        connection.sendall(protocol.send_bytes())
        while data := connection.recv(2**16):
            for _, answer in protocol.receive_bytes(data):
                return answer
        raise ConnectionError

    if (name := options.get("sasl_mechanism")) is None:
        ask(ApiVersionsRequest(version=0))
        return 0
    code: int = ask(SaslHandshakeRequest(mechanism=name, version=1)).error_code
    mechanism = get_sasl_mechanism(name)(**options)
    while not code and not mechanism.is_done():
        answer = ask(SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes(), version=0))
        if not (code := answer.error_code):
            mechanism.receive(answer.auth_bytes)
    return code
