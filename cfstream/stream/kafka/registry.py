"""A client for the routes of a Confluent-style schema registry that reading needs."""

import base64
import http.client
import urllib.error
import urllib.request
from typing import Final
from urllib.parse import quote
from uuid import UUID

import msgspec

from cfstream.stream.kafka.records import UnavailableError
from cfstream.stream.kafka.settings import RegistrySettings
from cfstream.stream.kafka.tls import tls_context

TIMEOUT_SECONDS: Final = 5
MAX_ANSWER_BYTES: Final = 8 << 20
MAX_REFERENCES: Final = 200
NOT_FOUND: Final = (40401, 40402, 40403)
"""The registry's codes for a subject, a version and a schema."""
LARGEST_ID: Final = 2**31 - 1


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class RegisteredSchema(msgspec.Struct, frozen=True, rename="camel"):
    schema: str
    schema_type: str | None = "AVRO"
    references: tuple[Reference, ...] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class _NoSuchSchemaError(UnavailableError):
    pass


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        self._settings = settings
        # A missing password or certificate shows now, not at the first Avro record.
        settings.password()
        if settings.tls:
            tls_context(settings.tls)

    def schema(self, schema_id: int | UUID) -> list[RegisteredSchema] | str:
        """The schemas that this one refers to, in the order to parse them, and then itself.

        Or what is missing, only when the registry itself says so. A 404 from anything else,
        such as a wrong path or a proxy, must not condemn a record.
        """
        missing = f"the schema registry has no schema {schema_id}"
        if isinstance(schema_id, int) and schema_id > LARGEST_ID:
            return missing
        try:
            route = "ids" if isinstance(schema_id, int) else "guids"
            found = self._get(f"schemas/{route}/{schema_id}")
        except _NoSuchSchemaError:
            return missing
        try:
            return self._with_references(found, set())
        except _NoSuchSchemaError as error:
            return f"schema {schema_id} refers to one that is missing: {error}"

    def _with_references(
        self, schema: RegisteredSchema, seen: set[Reference]
    ) -> list[RegisteredSchema]:
        parts = []
        for reference in schema.references or ():
            if reference not in seen and len(seen) < MAX_REFERENCES:
                seen.add(reference)
                subject = quote(reference.subject, safe="")
                found = self._get(f"subjects/{subject}/versions/{reference.version}?deleted=true")
                parts += self._with_references(found, seen)
        return [*parts, schema]

    def _get(self, path: str) -> RegisteredSchema:
        settings = self._settings
        request = urllib.request.Request(f"{settings.url.rstrip('/')}/{path}")
        request.add_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
        if settings.username is not None:
            token = base64.b64encode(f"{settings.username}:{settings.password()}".encode())
            request.add_unredirected_header("Authorization", f"Basic {token.decode()}")
        context = tls_context(settings.tls) if settings.tls else None
        place = f"the schema registry at {settings.url}"
        try:
            try:
                with urllib.request.urlopen(request, None, TIMEOUT_SECONDS, context=context) as got:
                    return msgspec.json.decode(got.read(MAX_ANSWER_BYTES), type=RegisteredSchema)
            except urllib.error.HTTPError as error:
                with error:
                    missing = _error_code(error.read(MAX_ANSWER_BYTES)) in NOT_FOUND
                kind = _NoSuchSchemaError if missing else UnavailableError
                raise kind(f"{place} answered {error.code} for /{path}") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise UnavailableError(f"cannot reach {place}: {cause}") from None
        except msgspec.DecodeError:
            raise UnavailableError(f"{place} did not answer /{path} with a schema") from None


def _error_code(body: bytes) -> int | None:
    try:
        return msgspec.json.decode(body, type=_Refusal).error_code
    except msgspec.DecodeError:
        return None
