"""Trying a SASL login, since kafka-python reports a refused one only as a time-out."""

import contextlib
import socket
from typing import Any

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest


def try_login(connection: socket.socket, **options: Any) -> None:
    """Raises the broker's refusal. Any other fault is left for the client to meet and report."""
    protocol = KafkaProtocol(client_id="cfstream", receive_message_max_bytes=2**16)

    def ask(request: Any) -> Any:
        protocol.send_request(request)
        connection.sendall(protocol.send_bytes())
        while data := connection.recv(2**16):
            for _, answer in protocol.receive_bytes(data):
                return answer
        raise ConnectionError

    name, code = options["sasl_mechanism"], 0
    with contextlib.suppress(errors.KafkaError, OSError, ValueError):
        code = ask(SaslHandshakeRequest(mechanism=name, version=1)).error_code
        mechanism = get_sasl_mechanism(name)(**options)
        while not code and not mechanism.is_done():
            answer = ask(SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes(), version=0))
            if not (code := answer.error_code):
                mechanism.receive(answer.auth_bytes)
    if code:
        raise errors.for_code(code)()
