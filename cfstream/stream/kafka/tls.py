"""TLS settings as a context, for the brokers and the schema registry alike."""

import ssl

from cfstream.errors import CfstreamError
from cfstream.stream.kafka.settings import TlsSettings


def tls_context(tls: TlsSettings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca_file:
            context.load_verify_locations(tls.ca_file)
        else:
            context.load_default_certs()
    except OSError as error:
        raise CfstreamError(f"ca_file {tls.ca_file}: {_cause(error, 'PEM certificates')}") from None
    try:
        if tls.cert_file:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.password() or "")
    except OSError as error:
        cause = _cause(error, "a PEM certificate and its key, or the key's password is wrong")
        raise CfstreamError(f"{tls.cert_file} and {tls.key_file}: {cause}") from None
    return context


def _cause(error: OSError, expected: str) -> str:
    return f"not {expected}" if isinstance(error, ssl.SSLError) else str(error.strerror)
