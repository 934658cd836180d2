"""A scriptable model server on loopback. It proves plumbing, and nothing about any model.

    with serve() as server:                                 # valid, made-up answers
        api.run(bench, out=out, model="openai/fake", base_url=server.url)
    server.requests[0].user

`reply(request)` may return None (the made-up answer), a str (the model's text), a dict or list
(its JSON answer), or a `Response`.
"""

import json
import random
import re
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from icubench.models.schemas import example


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return self._said_by("system")

    @property
    def user(self):
        return self._said_by("user")

    @property
    def text(self):
        return f"{self.system}\n\n{self.user}"

    @property
    def schema(self):
        return self._format.get("schema", {"type": "object"})

    @property
    def reply_type(self):
        """The name of the pydantic class that was asked for."""
        return self._format.get("name")

    def answer(self):
        """A valid answer that depends on the prompt alone."""
        asked = self.user.rpartition("Most characters in a text: ")[2].partition(". ")[0]
        lengths = {path: int(most) for path, most in re.findall(r"([\w.]+) (\d+)", asked)}
        return example(_with_lengths(self.schema, lengths), random.Random(self.text))

    @property
    def _format(self):
        return self.body.get("response_format", {}).get("json_schema", {})

    def _said_by(self, role):
        return "\n".join(m["content"] for m in self.body.get("messages", []) if m["role"] == role)


def _with_lengths(schema, lengths, path=""):
    """The schema with the lengths that the prompt asks for, in place of its own loose ones."""
    if fields := schema.get("properties"):
        inner = {n: _with_lengths(f, lengths, f"{path}.{n}".lstrip(".")) for n, f in fields.items()}
        return schema | {"properties": inner}
    if "items" in schema:
        return schema | {"items": _with_lengths(schema["items"], lengths, path)}
    return schema | {"maxLength": lengths[path]} if path in lengths else schema


@dataclass(frozen=True)
class Response:
    body: object  # bytes go out as they are, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Response(None, status=0)


def completion(request, text, finish_reason="stop", prompt_tokens=None, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
    usage = {
        "prompt_tokens": len(request.text) // 4 if prompt_tokens is None else prompt_tokens,
        "completion_tokens": len(text or "") // 4,
    }
    return Response(
        {
            "id": "chatcmpl-fake",
            "object": "chat.completion",
            "created": 0,
            "model": request.body.get("model"),
            "choices": [choice | {"finish_reason": finish_reason}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }
    )


def error(status, message, headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def ollama(name="fake", digest="a" * 64, context=None, **shown):
    """What Ollama tells of a model. Its digest lets runs share replies."""
    row = {"name": name if ":" in name else f"{name}:latest", "digest": digest}
    return {
        "/api/tags": {"models": [row]},
        "/api/show": {"model_info": {}, **shown},
        "/api/ps": {"models": [{**row, "context_length": context}]},
    }


def respond(request, scripted=None):
    if isinstance(scripted, Response):
        return scripted
    if request.path.endswith("/embeddings"):
        draws = map(random.Random, request.body["input"])
        vectors = [[draw.gauss(0, 1) for _ in range(16)] for draw in draws]
        return Response({"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)]})
    answer = request.answer() if scripted is None else scripted
    return completion(request, answer if isinstance(answer, str) else json.dumps(answer))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError):  # tests kill their clients
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        is_json = "json" in headers.get("content-type", "")
        request = Request(self.path, headers, json.loads(content) if is_json else {})
        if self.path.endswith("/api/show"):
            return self._tell(request)
        self.server.requests.append(request)
        return self._send(respond(request, self.server.reply(request)))

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._tell(Request(self.path, headers, {}))

    def _tell(self, request):
        self.server.questions.append(request)
        told = self.server.tells.get(request.path, error(404, "Not found"))
        self._send(told if isinstance(told, Response) else Response(told))

    def _send(self, response):
        if response is HANG_UP:
            raise ConnectionError
        body = response.body
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        sent = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (sent | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reply, tells):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply or (lambda request: None)
        self.tells = tells or {}
        self.requests = []
        self.questions = []  # about the server itself
        self.connections = []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serve(reply=None, tells=None):
    """`tells` is what it says of itself, by path."""
    server = Server(reply, tells)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.stop()
