"""Stands between the firewall and Odoo, records what passes, and breaks it on request."""

import json
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness.client import User
from harness.network import free_port, request

CONNECTION_HEADERS = {"connection", "content-length", "transfer-encoding"}
PROXY_ERROR_PAGE = b"<html><body><h1>502 Bad Gateway</h1></body></html>"


@dataclass(frozen=True)
class Call:
    """A call of a model's method, whichever of Odoo's routes carried it."""

    model: str
    method: str
    secret: str
    context: Any


@dataclass(frozen=True)
class Seen:
    path: str
    headers: dict[str, str]
    body: bytes

    def __contains__(self, text: str) -> bool:
        return text in self.path or text.encode() in self.body

    @property
    def is_json2(self) -> bool:
        return self.path.startswith("/json/2/")

    @property
    def call(self) -> Call | None:
        if self.is_json2:
            model, method = self.path.split("/")[3:]
            key = self.headers["authorization"].removeprefix("Bearer ")
            return Call(model, method, key, json.loads(self.body).get("context"))
        if self.path != "/jsonrpc" or (params := json.loads(self.body)["params"])["service"] != "object":
            return None
        _, _, secret, model, method, _, kwargs = params["args"]
        return Call(model, method, secret, kwargs.get("context"))


Matcher = str | Callable[[Seen], bool]


def calling(method: str, holding: str = "") -> Matcher:
    """Matches the calls of a method, and of those only the ones that hold the given text."""
    return lambda seen: holding in seen and (call := seen.call) is not None and call.method == method


@dataclass
class Fault:
    """What happens to a request. With the defaults it passes untouched."""

    when: Matcher = ""
    """Text in the path or body of the requests to hit, or a test on them."""
    times: int = 1
    forward: bool = True
    """False keeps the request from Odoo."""
    delay_request: float = 0
    delay_reply: float = 0
    hold: bool = False
    """Keeps the reply until `release` is set."""
    drop: bool = False
    """Closes the connection in place of a reply."""
    answer: tuple[int, str, bytes] | None = None
    """A status, content type and body to send in place of Odoo's."""
    result: str | None = None
    """The JSON text of a result to send in place of Odoo's, in the form that the request's route has."""
    arrived: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)
    """Set once Odoo has answered, and so has committed."""
    release: threading.Event = field(default_factory=threading.Event)

    def hits(self, seen: Seen) -> bool:
        return self.times > 0 and (self.when in seen if isinstance(self.when, str) else self.when(seen))


class Relay:
    def __init__(self, upstream: str) -> None:
        self.upstream = upstream
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests: list[Seen] = []
        self.connections: set[socket.socket] = set()
        self._faults: list[Fault] = []
        self._lock = threading.Lock()
        self._server: _Server | None = None

    def start(self) -> "Relay":
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self) -> None:
        """Refuses connections and cuts the open ones, as an Odoo that is down does. `start` undoes it."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.clear()

    def clear(self) -> None:
        """Forgets the requests seen and the faults still waiting."""
        with self._lock:
            for fault in self._faults:
                fault.release.set()
            self._faults.clear()
            self.requests.clear()

    def inject(self, fault: Fault) -> Fault:
        with self._lock:
            self._faults.append(fault)
        return fault

    def drop_request(self, when: Matcher = "", times: int = 1) -> Fault:
        return self.inject(Fault(when, times, forward=False, drop=True))

    def drop_reply(self, when: Matcher = "", times: int = 1) -> Fault:
        return self.inject(Fault(when, times, drop=True))

    def delay_reply(self, seconds: float, when: Matcher = "", times: int = 1) -> Fault:
        return self.inject(Fault(when, times, delay_reply=seconds))

    def hold_reply(self, when: Matcher = "", times: int = 1) -> Fault:
        return self.inject(Fault(when, times, hold=True))

    def answer_html(self, when: Matcher = "", times: int = 1, status: int = 502, forward: bool = False) -> Fault:
        return self.inject(Fault(when, times, forward=forward, answer=(status, "text/html", PROXY_ERROR_PAGE)))

    def answer_result(self, result: str, when: Matcher = "", times: int = 1) -> Fault:
        return self.inject(Fault(when, times, forward=False, result=result))

    def calls_by(self, user: User) -> list[tuple[str, str]]:
        """The model and method of each call that was sent with this user's key or password."""
        calls = (seen.call for seen in self.requests)
        return [(call.model, call.method) for call in calls if call and call.secret in (user.api_key, user.password)]

    def fault_for(self, seen: Seen) -> Fault:
        with self._lock:
            self.requests.append(seen)
            fault = next((fault for fault in self._faults if fault.hits(seen)), Fault())
            fault.times -= 1
            return fault


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, relay: Relay) -> None:
        super().__init__(("127.0.0.1", relay.port), _Handler)
        self.relay = relay


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.relay.connections.add(self.connection)
        # Tests kill the peers on either side, and the other peer then sees its connection close.
        with suppress(ConnectionError):
            super().handle()
        self.server.relay.connections.discard(self.connection)

    def do_POST(self) -> None:
        relay = self.server.relay
        seen = Seen(self.path, dict(self.headers), self.rfile.read(int(self.headers.get("Content-Length", 0))))
        fault = relay.fault_for(seen)
        fault.arrived.set()
        time.sleep(fault.delay_request)
        status, headers, body = 502, list[tuple[str, str]](), b""
        if fault.forward:
            sent = {name.title(): value for name, value in seen.headers.items()}
            response = request(relay.upstream + seen.path, seen.body or None, sent, self.command)
            status, headers, body = response.status, response.headers.items(), response.body
            fault.answered.set()
        if fault.answer is not None:
            status, content_type, body = fault.answer
            headers = [("Content-Type", content_type)]
        if fault.result is not None:
            text = fault.result if seen.is_json2 else f'{{"jsonrpc": "2.0", "id": 1, "result": {fault.result}}}'
            status, headers, body = 200, [("Content-Type", "application/json")], text.encode()
        time.sleep(fault.delay_reply)
        if fault.hold:
            fault.release.wait()
        if fault.drop:
            self.close_connection = True
        else:
            self._reply(status, headers, body)

    do_GET = do_POST

    def _reply(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in CONNECTION_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
