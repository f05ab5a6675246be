"""A stand-in for a schema registry, with the routes and errors of Confluent's REST API."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

NOT_FOUND = {"schemas": 40403, "subjects": 40401}


class MockRegistry:
    def __init__(self, tls=None):
        self.documents = {}
        self.outage = None
        """The status and body to give in place of every answer."""
        self.authorization = None
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def register(self, schema_id, schema, **more):
        self.documents[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema), **more}

    def answer(self, path, authorization):
        self.requests.append(path)
        if self.outage:
            return self.outage
        if authorization != self.authorization:
            return 401, json.dumps({"error_code": 401, "message": "Unauthorized"})
        if document := self.documents.get(path.partition("?")[0]):
            return 200, json.dumps(document)
        return 404, json.dumps({"error_code": NOT_FOUND.get(path.split("/")[1], 404)})

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def framed(schema_id, schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def _handler(registry):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = registry.answer(self.path, self.headers["Authorization"])
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    return Handler
