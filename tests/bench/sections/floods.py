"""Floods of input past each limit, and just inside them, while another login goes on calling"""

import asyncio
import gzip
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from bench.bench import Bench
from bench.mcp_client import over_http
from bench.process import peak_mib
from bench.report import Row
from harness import Firewall, binary, free_port, request, wait_until
from harness.client import jsonrpc_body
from harness.nginx import Nginx

ORDER = 45
CAP_MIB = 512
MIB = 1 << 20
STALL_SECONDS = 5
PATIENCE = 120
MCP = "2026-07-28"
SLOW_MODEL = "res.currency"
"""Odoo never answers a call on it."""


@dataclass(frozen=True)
class Flood:
    what: str
    connections: int
    request: bytes
    stalls: bool = False
    """The request or its answer never ends, and the client hangs up after a while."""
    listener: str = "api"


def post(path: str, body: bytes, *headers: str, length: int | None = None) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json", *headers]
    return "\r\n".join([*lines, f"Content-Length: {length or len(body)}", "", ""]).encode() + body


def floods(database: str, uid: int, key: str) -> list[Flood]:
    def search(secret: str, item: str, count: int) -> bytes:
        call = jsonrpc_body("object", "execute_kw", database, uid, secret, "res.partner", "search", ["DOMAIN"])
        return post("/jsonrpc", json.dumps(call).replace('"DOMAIN"', f"[{','.join([item] * count)}]").encode())

    def slow_call(values: object) -> bytes:
        body = json.dumps({"domain": [["name", "in", values]]}).encode()
        return post(f"/json/2/{SLOW_MODEL}/search_count", body, bearer)

    def tool_call(values: object) -> bytes:
        arguments = {"model": SLOW_MODEL, "method": "search_count", "args_json": json.dumps([[["name", "in", values]]])}
        meta = {"io.modelcontextprotocol/protocolVersion": MCP, "io.modelcontextprotocol/clientCapabilities": {}}
        params = {"name": "execute_method", "arguments": arguments, "_meta": meta}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        return post("/mcp", body, *for_mcp, "Mcp-Method: tools/call", "Mcp-Name: execute_method")

    bearer = f"Authorization: Bearer {key}"
    for_mcp = [bearer, "Accept: application/json, text/event-stream", f"Mcp-Protocol-Version: {MCP}"]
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
        Flood("unfinished bodies of 1 MB", 1000, post("/jsonrpc", b" " * 100_000, length=MIB), stalls=True),
        Flood("unfinished headers, at the console", 1000, unfinished_head, stalls=True, listener="admin"),
        Flood("unfinished forms", 1000, post("/login", b" " * 100_000, length=MIB), stalls=True, listener="admin"),
        Flood("slow calls", 2000, slow_call(["x"]), stalls=True),
        Flood("slow calls of 1 MB", 100, slow_call(["x" * 1_000_000]), stalls=True),
        Flood("slow calls of 10 MB", 10, slow_call(["x" * 10_000_000]), stalls=True),
        Flood("slow calls of many values", 100, slow_call(["x"] * 10_000), stalls=True),
        Flood("MCP messages over the limit", 20, post("/mcp", bytes(5 * MIB), *for_mcp), listener="mcp"),
        Flood("deep MCP messages", 100, post("/mcp", b"[" * MIB, *for_mcp), listener="mcp"),
        Flood("unfinished MCP headers", 4500, unfinished_head[:15_000], stalls=True, listener="mcp"),
        Flood("slow MCP calls", 500, tool_call(["x"]), stalls=True, listener="mcp"),
        Flood("slow MCP calls of 1 MB", 100, tool_call(["x" * 1_000_000]), stalls=True, listener="mcp"),
    ]


async def fate(port: int, flood: Flood) -> str:
    """What becomes of one connection: it is `refused`, `served`, `closed` with no answer, or left `open`."""
    loop = asyncio.get_running_loop()
    with socket.socket() as connection:
        connection.setblocking(False)
        try:
            async with asyncio.timeout(STALL_SECONDS if flood.stalls else PATIENCE):
                await loop.sock_connect(connection, ("127.0.0.1", port))
                with suppress(ConnectionError):
                    await loop.sock_sendall(connection, flood.request)
                head = (await loop.sock_recv(connection, 4096)).lower()
        except ConnectionError:
            return "closed"
        except TimeoutError:
            return "open"
    if not head:
        return "closed"
    return "served" if head.startswith(b"http/1.1 2") and b"firewall-error" not in head else "refused"


def send(ports: dict[str, int], chosen: list[Flood]) -> list[Counter[str]]:
    async def one(flood: Flood) -> Counter[str]:
        return Counter(await asyncio.gather(*(fate(ports[flood.listener], flood) for _ in range(flood.connections))))

    async def together() -> list[Counter[str]]:
        return await asyncio.gather(*map(one, chosen))

    return asyncio.run(together())


def mishandled(flood: Flood, fates: Counter[str], is_alone: bool) -> int:
    """Beside other floods, a connection may lose its place before its request has been read."""
    if flood.stalls:
        return 0
    return fates["served"] + fates["open"] + (fates["closed"] if is_alone else 0)


@dataclass
class Site:
    ports: dict[str, int]
    pids: list[int]
    honest_calls: dict[str, Callable[[], bool]]
    """By listener. Each gives whether its answer was right."""


@contextmanager
def partly_silent_odoo(bench: Bench) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        directives = f"client_max_body_size 0; if ($uri) {{ proxy_pass http://127.0.0.1:{silent.getsockname()[1]}; }}"
        nginx = Nginx(bench.odoo.url, bench.scratch()).start(directives, f"^/json/2/{SLOW_MODEL}/")
        try:
            yield nginx.url
        finally:
            nginx.stop()


@contextmanager
def frontend(firewall: Firewall) -> Iterator[tuple[str, int]]:
    address = f"127.0.0.1:{free_port()}"
    command = [*firewall.launcher, str(binary("odoo-firewall-mcp")), "--transport", "http", "--listen", address]
    with subprocess.Popen(command, env={"ODOO_URL": firewall.url}, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: request(f"http://{address}/healthz").status == 200, "the frontend listens")
            yield address, process.pid
        finally:
            process.kill()


@contextmanager
def fresh_site(bench: Bench) -> Iterator[Site]:
    with ExitStack() as stack:
        upstream = stack.enter_context(partly_silent_odoo(bench))
        firewall = stack.enter_context(bench.firewall(upstream=upstream, memory_cap=CAP_MIB * MIB))
        address, pid = stack.enter_context(frontend(firewall))
        client = firewall.client(login="admin")
        session = over_http(pid, address, {"Authorization": f"Bearer {client.user.api_key}"})
        # It is large enough to need its share of the memory for bodies and for values.
        domain = [["code", "in", ["BE", "x" * 100_000]], ["id", "in", list(range(1000))]]
        arguments = {"model": "res.country", "method": "search_count", "args_json": json.dumps([domain])}

        def call_tool() -> bool:
            return bool(
                json.loads(session.call("execute_method", arguments))["result"]["structuredContent"]["result"] == 1
            )

        urls = {"api": firewall.url, "admin": firewall.admin_url, "mcp": f"http://{address}"}
        yield Site(
            {listener: urlsplit(url).port or 0 for listener, url in urls.items()},
            [firewall.pid, pid],
            {
                "api": lambda: bool(client.call("res.country", "search_count", domain=domain).value == 1),
                "admin": lambda: request(f"{firewall.admin_url}/login").status == 200,
                "mcp": call_tool,
            },
        )


@dataclass
class Outcome:
    refusal: float = 0
    """The seconds that a lone request takes to be refused."""
    slowest: float = 0
    errors: int = 0
    peak_mib: float = 0


def withstand(site: Site, chosen: list[Flood]) -> Outcome:
    outcome, is_alone = Outcome(), len(chosen) == 1
    slowest = dict.fromkeys(site.honest_calls, 0.0)
    assert all(call() for call in site.honest_calls.values())
    if is_alone and not chosen[0].stalls:
        start = time.perf_counter()
        outcome.errors += 1 - send(site.ports, [replace(chosen[0], connections=1)])[0]["refused"]
        outcome.refusal = time.perf_counter() - start
    # In this process, the flood would hold up the calls that are timed.
    with ProcessPoolExecutor(1) as pool:
        flooding = pool.submit(send, site.ports, chosen)
        while not flooding.done():
            for listener, call in site.honest_calls.items():
                start = time.perf_counter()
                try:
                    outcome.errors += not call()
                except (AssertionError, KeyError, OSError) as error:
                    print(f"      an honest call to {listener} failed: {error!r:.300}", file=sys.stderr)
                    outcome.errors += 1
                slowest[listener] = max(slowest[listener], round(time.perf_counter() - start, 3))
    for flood, fates in zip(chosen, flooding.result(), strict=True):
        print(f"      {flood.what}: {dict(fates)}", file=sys.stderr)
        outcome.errors += mishandled(flood, fates, is_alone)
    print(f"      slowest honest calls: {slowest}", file=sys.stderr)
    return replace(outcome, slowest=max(slowest.values()), peak_mib=max(map(peak_mib, site.pids)))


def measure(bench: Bench) -> Iterator[Row]:
    agent = bench.odoo.users["agent"]
    each = floods(bench.odoo.database, agent.uid, agent.api_key)
    each = [replace(flood, connections=bench.count(flood.connections)) for flood in each]
    outcomes = []
    for chosen in [*([flood] for flood in each), each]:
        with fresh_site(bench) as site:
            outcomes.append(withstand(site, chosen))
        what = chosen[0].what if len(chosen) == 1 else "all these floods"
        what = f"{sum(flood.connections for flood in chosen):,} connections with {what}: peak memory"
        yield Row(what, "MiB", outcomes[-1].peak_mib, "the cap", CAP_MIB, 1)
    *alone, together = outcomes
    yield Row("Slowest refusal of one such request", "s", max(it.refusal for it in alone), "a second", 1, 1)
    yield Row("Another login's slowest call beside one flood", "s", max(it.slowest for it in alone), "a second", 1, 1)
    yield Row("Another login's slowest call beside all floods", "s", together.slowest, "a second", 1, 1)
    errors = sum(it.errors for it in outcomes)
    yield Row("Honest calls that failed, and bad ones left unanswered", "", errors, "none", 0, 1)
