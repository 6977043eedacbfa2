"""A bare MCP client for each transport. It sends what no official client would, and shows what comes back."""

import json
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from queue import Queue
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from mcp_harness import ALL_TOOLSETS, BINARY, running

from harness import binary, request

TRANSPORTS = ["stdio", "http", "sse"]
ACCEPT = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def message(method: str, id: Any = None, /, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})


def initialize(revision: str = "2025-06-18", **capabilities: Any) -> dict[str, Any]:
    client = {"name": "test", "version": "1"}
    return message("initialize", 0, protocolVersion=revision, capabilities=capabilities, clientInfo=client)


def tool_call(id: Any, tool: str, /, **arguments: Any) -> dict[str, Any]:
    return message("tools/call", id, name=tool, arguments=arguments)


@dataclass
class Wire:
    pid: int
    write: Callable[[bytes], object]
    received: Queue[Any]

    def send(self, sent: Any) -> None:
        self.write(sent if isinstance(sent, bytes) else json.dumps(sent).encode())

    def receive(self) -> Any:
        return self.received.get(timeout=60)

    def ask(self, sent: Any) -> Any:
        self.send(sent)
        return self.receive()

    def open(self, revision: str = "2025-06-18") -> str:
        """Gives the revision that the server chose."""
        chosen = self.ask(initialize(revision))["result"]["protocolVersion"]
        self.send(message("notifications/initialized"))
        return chosen


def collect(lines: Iterable[bytes], received: Queue[Any]) -> None:
    """Reads JSON lines and events in the background, until the connection ends."""

    def read() -> None:
        with suppress(OSError, ValueError, HTTPException):
            for line in lines:
                if (text := line.removeprefix(b"data:").strip()).startswith((b"{", b"[")):
                    received.put(json.loads(text))

    Thread(target=read, daemon=True).start()


@contextmanager
def wire(transport: str, env: dict[str, str], headers: dict[str, str]) -> Iterator[Wire]:
    received: Queue[Any] = Queue()
    if transport == "stdio":
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([binary(BINARY), *ALL_TOOLSETS], env=env, **pipes) as process:
            collect(process.stdout, received)
            yield Wire(process.pid, lambda text: process.stdin.write(text + b"\n"), received)
            process.stdin.close()
            assert process.wait(30) == 0
        return
    with running(transport, env) as (url, pid):
        yield Wire(pid, (streamable if transport == "http" else sse)(url, ACCEPT | headers, received), received)


def streamable(url: str, headers: dict[str, str], received: Queue[Any]) -> Callable[[bytes], None]:
    def post(body: bytes) -> None:
        connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
        connection.request("POST", "/mcp", body, headers)
        reply = connection.getresponse()
        if session := reply.headers["Mcp-Session-Id"]:
            headers["Mcp-Session-Id"] = session
        collect(lines_of(connection, reply), received)

    return post


def sse(url: str, headers: dict[str, str], received: Queue[Any]) -> Callable[[bytes], None]:
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("GET", "/sse", headers=headers)
    lines = lines_of(connection, connection.getresponse())
    endpoint = url.removesuffix("/sse") + next(line for line in lines if line.startswith(b"data:")).split()[1].decode()
    collect(lines, received)

    def post(body: bytes) -> None:
        reply = request(endpoint, body, headers)
        # A refusal with an id comes on the stream too.
        if reply.status != 202 and "id" not in reply.json():
            received.put(reply.json())

    return post


def lines_of(connection: HTTPConnection, reply: Iterable[bytes]) -> Iterator[bytes]:
    with closing(connection):
        yield from reply
