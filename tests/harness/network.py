"""Plain HTTP, with no proxy, redirect or retry between a test and what it tests."""

import http.client
import json
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle
from threading import Lock
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


def request(
    url: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    method: str | None = None,
    timeout: float = 120,
) -> Response:
    """A GET, or a POST when there is a body. Bytes and text are sent as they are, other values as JSON."""
    parts = urlsplit(url)
    if body is not None and not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    content_type = {} if body is None else {"Content-Type": "application/json"}
    connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    with closing(connect(parts.netloc, timeout=timeout)) as connection:
        target = url.removeprefix(f"{parts.scheme}://{parts.netloc}") or "/"
        verb = method or ("GET" if body is None else "POST")
        connection.request(verb, target, body, {**content_type, **(headers or {})})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def _unused_ports() -> Iterator[int]:
    """Below the range that the kernel hands out, in a block that this process holds by its first port."""
    for first in range(12_000, 22_000, 1000):
        with socket.socket() as claim:
            if _binds(claim, first):
                for port in cycle(range(first + 1, first + 1000)):
                    with socket.socket() as probe:
                        unused = _binds(probe, port)
                    if unused:
                        yield port


def _binds(unbound: socket.socket, port: int) -> bool:
    try:
        unbound.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_PORTS, _PORTS_LOCK = _unused_ports(), Lock()


def free_port() -> int:
    """Nothing else takes it while its server is stopped, not even a test run beside this one."""
    with _PORTS_LOCK:
        return next(_PORTS)


def wait_until(condition: Callable[[], T | None], what: str = "the condition holds", timeout: float = 60) -> T:
    """Polls until the condition gives something true, and returns it. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            if outcome := condition():
                return outcome
        except ConnectionError:
            pass
        time.sleep(0.02)
    raise TimeoutError(f"waited {timeout} s until {what}")
