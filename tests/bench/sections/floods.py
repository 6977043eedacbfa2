"""Floods of input past each limit, and just inside them, while an honest client goes on"""

import gzip
import json
import select
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from bench.bench import Bench
from bench.process import peak_mib
from bench.report import Row
from harness import Firewall, request
from harness.client import jsonrpc_body

ORDER = 45
CAP_MIB = 512
MIB = 1 << 20
STALL_SECONDS = 5
SEATS, ADMIN_SEATS = 1500, 200


@dataclass(frozen=True)
class Flood:
    what: str
    connections: int
    request: bytes
    stalls: bool = False
    """The request is never finished, so only the connections over the limit are refused."""
    on_admin: bool = False


def post(path: str, body: bytes, *headers: str, length: int | None = None) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "Host: firewall", "Content-Type: application/json", *headers]
    return "\r\n".join([*lines, f"Content-Length: {length or len(body)}", "", ""]).encode() + body


def floods(database: str, uid: int, key: str) -> list[Flood]:
    def search(secret: str, item: str, count: int) -> bytes:
        call = jsonrpc_body("object", "execute_kw", database, uid, secret, "res.partner", "search", ["DOMAIN"])
        return post("/jsonrpc", json.dumps(call).replace('"DOMAIN"', f"[{','.join([item] * count)}]").encode())

    # The most memory that a byte of JSON can become.
    dense = "[[[[[[[[0]]]]]]]]"
    entities = b'<!DOCTYPE a [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;">]><methodCall>&b;</methodCall>'
    padding = "X-Padding: " + "x" * 30_000
    unfinished_head = f"POST /jsonrpc HTTP/1.1\r\n{padding}\r\n{padding}".encode()
    return [
        Flood("bodies over the limit", 20, post("/jsonrpc", bytes(33 * MIB))),
        Flood("deep nesting", 200, post("/jsonrpc", b"[" * MIB)),
        Flood("too many values", 40, search("wrong", dense, 60_000)),
        Flood("too many conditions", 20, search(key, '["id","=",1]', 110_000)),
        Flood("huge ids", 20, post("/jsonrpc", b'{"id": "%s"}' % (b"x" * 30 * MIB))),
        Flood("XML entities", 200, post("/xmlrpc/2/common", entities)),
        Flood("compressed bodies", 200, post("/jsonrpc", gzip.compress(bytes(64 * MIB)), "Content-Encoding: gzip")),
        Flood("large dense bodies", 40, search("wrong", dense, 55_000)),
        Flood("small dense bodies", 300, search("wrong", dense, 3_500)),
        Flood("unfinished headers", 3000, unfinished_head, stalls=True),
        Flood("unfinished bodies", 3000, post("/jsonrpc", b" " * 100_000, padding, length=32 * MIB), stalls=True),
        Flood("unfinished headers, at the console", 1000, unfinished_head, stalls=True, on_admin=True),
        Flood("unfinished forms", 1000, post("/login", b" " * 100_000, length=MIB), stalls=True, on_admin=True),
    ]


def send(firewall: Firewall, flood: Flood, connections: int) -> int:
    """Gives the number of connections that got no refusal."""
    address = urlsplit(firewall.admin_url if flood.on_admin else firewall.url)

    def sending(connection: socket.socket) -> socket.socket:
        with suppress(ConnectionError, TimeoutError):
            connection.sendall(flood.request)
        return connection

    def goes_unrefused(connection: socket.socket) -> bool:
        with suppress(ConnectionError, TimeoutError):
            return b"firewall-error" not in sending(connection).recv(4096).lower()
        return True

    with ExitStack() as stack, ThreadPoolExecutor(connections) as pool:
        opened = (socket.create_connection((address.hostname, address.port), 120) for _ in range(connections))
        if not flood.stalls:
            return sum(pool.map(goes_unrefused, [stack.enter_context(connection) for connection in opened]))
        ended = select.poll()
        for connection in opened:
            ended.register(sending(stack.enter_context(connection)), select.POLLIN)
        time.sleep(STALL_SECONDS)
        return max(0, connections - len(ended.poll(0)) - (ADMIN_SEATS if flood.on_admin else SEATS))


def honest_call_fails(firewall: Firewall) -> bool:
    """It is large enough to need its share of the memory for bodies and for values."""
    domain = [["code", "in", ["BE", "x" * 100_000]], ["id", "in", list(range(1000))]]
    found = firewall.client().call("res.country", "search_count", domain=domain).result
    return bool(found != 1 or request(f"{firewall.admin_url}/login").status != 200)


def timed(action: Callable[[], int]) -> tuple[float, int]:
    start = time.perf_counter()
    errors = action()
    return time.perf_counter() - start, errors


def withstand(firewall: Firewall, flood: Flood, connections: int) -> tuple[float, float, int]:
    """Gives the seconds of a lone refusal and of the slowest honest call in the flood, and the number of errors."""
    calls = [(0.0, int(honest_call_fails(firewall)))]
    refusal, unrefused = (0.0, 0) if flood.stalls else timed(lambda: send(firewall, flood, 1))
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(send, firewall, flood, connections)
        while not flooding.done():
            calls.append(timed(lambda: honest_call_fails(firewall)))
    return refusal, max(calls)[0], unrefused + flooding.result() + sum(errors for _, errors in calls)


def measure(bench: Bench) -> Iterator[Row]:
    agent = bench.odoo.users["agent"]
    outcomes = []
    for flood in floods(bench.odoo.database, agent.uid, agent.api_key):
        connections = bench.count(flood.connections)
        with bench.firewall(memory_cap=CAP_MIB * MIB) as firewall:
            outcomes.append(withstand(firewall, flood, connections))
            print(f"      refusal, slowest honest call, errors: {outcomes[-1]}", file=sys.stderr)
            what = f"{connections:,} connections with {flood.what}: peak memory"
            yield Row(what, "MiB", peak_mib(firewall.pid), "the cap", CAP_MIB, 1)
    refusals, waits, errors = zip(*outcomes, strict=True)
    yield Row("Slowest refusal of one such request", "s", max(refusals), "a second", 1, 1)
    yield Row("Slowest honest call during a flood", "s", max(waits), "a second", 1, 1)
    yield Row("Honest calls that failed, and bad ones left unanswered", "", sum(errors), "none", 0, 1)
