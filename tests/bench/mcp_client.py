"""A bare MCP client for each transport, so that the time to start is the server's alone."""

import json
import subprocess
from collections.abc import Callable, Iterable, Iterator
from http.client import HTTPConnection
from typing import Any

from harness import request

CLIENT = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Session:
    def __init__(self, pid: int, exchange: Callable[[bytes], Iterable[bytes]]) -> None:
        """`exchange` sends a message, and gives those that arrive from then on."""
        self.pid, self.exchange, self.sent = pid, exchange, 0
        self.ask("initialize", CLIENT)
        self.send({"method": "notifications/initialized"})
        self.listing = self.ask("tools/list", {})

    def send(self, message: dict[str, Any]) -> Iterable[bytes]:
        return self.exchange(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def ask(self, method: str, params: dict[str, Any]) -> bytes:
        self.sent += 1
        replies = self.send({"id": self.sent, "method": method, "params": params})
        return next(reply for reply in replies if json.loads(reply).get("id") == self.sent)

    def call(self, tool: str, arguments: dict[str, Any]) -> bytes:
        return self.ask("tools/call", {"name": tool, "arguments": arguments})


def over_stdio(process: subprocess.Popen[bytes]) -> Session:
    def exchange(message: bytes) -> Iterable[bytes]:
        assert process.stdin is not None and process.stdout is not None
        process.stdin.write(message + b"\n")
        process.stdin.flush()
        return process.stdout

    return Session(process.pid, exchange)


def over_http(pid: int, address: str, authorization: dict[str, str]) -> Session:
    headers = {**authorization, "Accept": "application/json, text/event-stream"}

    def exchange(message: bytes) -> Iterable[bytes]:
        reply = request(f"http://{address}/mcp", message, headers)
        assert reply.status in (200, 202), reply.text
        if "Mcp-Session-Id" in reply.headers:
            headers["Mcp-Session-Id"] = reply.headers["Mcp-Session-Id"]
        is_stream = reply.headers.get_content_type() == "text/event-stream"
        return _events(reply.body.split(b"\n")) if is_stream else [reply.body]

    return Session(pid, exchange)


def over_sse(pid: int, address: str, authorization: dict[str, str]) -> Session:
    stream = HTTPConnection(address, timeout=120)
    stream.request("GET", "/sse", headers=authorization)
    events = _events(stream.getresponse())
    endpoint = f"http://{address}{next(events).decode()}"

    def exchange(message: bytes) -> Iterable[bytes]:
        assert request(endpoint, message, authorization).status == 202
        return events

    return Session(pid, exchange)


def _events(lines: Iterable[bytes]) -> Iterator[bytes]:
    return filter(None, (line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:")))
