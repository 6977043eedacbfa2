"""The MCP frontend beside three Python MCP servers for Odoo"""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from bench.bench import Bench
from bench.mcp_client import Session, over_stdio
from bench.process import cpu_seconds, resident_mib
from bench.replay import nginx
from bench.report import Row
from harness import binary
from harness.odoo import PROJECT

ORDER = 70
ROWS, READS = 10, 500


@dataclass
class Server:
    program: Path
    env: dict[str, str]
    tool: str
    login: dict[str, str] | None = None


@dataclass
class Figures:
    cpu_ms: float
    own_cpu_ms: float
    memory_mib: float
    start_ms: float
    listing_bytes: float


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall() as firewall:
        env = {"ODOO_URL": firewall.url, "ODOO_API_KEY": bench.odoo.users["agent"].api_key}
        ours = figures(bench, Server(binary("odoo-firewall-mcp"), env, "search_read"), firewall.pid)
    theirs = {name: figures(bench, server) for name, server in peers(bench).items()}
    for figure, what, unit, target, charted in [
        ("cpu_ms", "MCP, CPU for a 10-row read, with the firewall's", "ms", 1 / 10, True),
        ("own_cpu_ms", "MCP, CPU for a 10-row read, the frontend alone", "ms", None, False),
        ("memory_mib", "MCP, memory after the reads", "MiB", 1 / 5, True),
        ("start_ms", "MCP, start to tool list", "ms", 1 / 20, False),
        ("listing_bytes", "MCP, tool list", "bytes", None, False),
    ]:
        best, name = min((getattr(each, figure), name) for name, each in theirs.items())
        yield Row(what, unit, getattr(ours, figure), name, best, target, charted)
    firewalls_part = ours.cpu_ms - ours.own_cpu_ms
    yield Row("MCP, the firewall's part of that read", "ms", firewalls_part, "nginx, no filter", floor_ms(bench))


def cpu_ms_each(bench: Bench, read: Callable[[], None], *pids: int) -> list[float]:
    def used_after(times: int) -> list[float]:
        for _ in range(times):
            read()
        return [cpu_seconds(pid) for pid in pids]

    reads, warm = bench.count(READS), used_after(10)
    return [(after - before) / reads * 1000 for before, after in zip(warm, used_after(reads), strict=True)]


def floor_ms(bench: Bench) -> float:
    """What one hop that looks at nothing costs at the real Odoo's pace, on a connection that stays open."""
    with nginx(bench, "plain", bench.odoo.url) as plain, closing(HTTPConnection(urlsplit(plain.url).netloc)) as hop:
        call = bench.odoo.client("json2").encode("res.partner", "search_read", **bench.visible_search(ROWS))

        def read() -> None:
            headers = {"Content-Type": "application/json", **call.headers}
            hop.request("POST", urlsplit(call.url).path, json.dumps(call.body).encode(), headers)
            assert len(json.load(hop.getresponse())) == ROWS

        return cpu_ms_each(bench, read, plain.pid)[0]


def peers(bench: Bench) -> dict[str, Server]:
    """Each talks straight to Odoo 19, with an API key."""
    key = bench.odoo.users["agent"].api_key
    env = {"ODOO_URL": bench.odoo.url, "ODOO_DB": bench.odoo.database, "ODOO_API_KEY": key}
    json2 = {"ODOO_USERNAME": "agent", "ODOO_PASSWORD": key, "ODOO_TRANSPORT": "json2"}
    config = bench.scratch()
    (config / "model_access.yaml").write_text("custom_models:\n  read_only: [res.partner]\n")
    allowed = {"CONFIG_DIR": str(config), "RATE_LIMIT_GLOBAL": "1000000"}
    login = {"method": "api_key", "username": "agent", "credential": key}
    no_addon = {"ODOO_USER": "agent", "ODOO_YOLO": "read"}
    return {
        "odoo-mcp 1.3.0": Server(installed("odoo-mcp"), env | json2, "search_records"),
        "odoo-mcp-gateway 0.3.3": Server(installed("odoo-mcp-gateway"), env | allowed, "search_read", login),
        "mcp-server-odoo 0.9.0": Server(installed("mcp-server-odoo"), env | no_addon, "search_records"),
    }


def installed(peer: str) -> Path:
    """In a virtual environment of its own, since they need different versions of the MCP library."""
    venv = Path(os.environ["ODOO_FIXTURE_HOME"]) / f"peer-{peer}"
    requirements = PROJECT / f"tests/bench/peers/{peer}.txt"
    install = '. "$0" && locked peers python_environment "$1" "$2"'
    subprocess.run(["bash", "-ec", install, PROJECT / "scripts/setup.sh", venv, requirements], check=True)
    return venv / "bin" / peer


@contextmanager
def started(bench: Bench, server: Server) -> Iterator[Session]:
    home = bench.scratch()
    env, pipe = {"HOME": str(home), **server.env}, subprocess.PIPE
    with subprocess.Popen(
        server.program, env=env, cwd=home, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield over_stdio(process)
        finally:
            process.kill()


def figures(bench: Bench, server: Server, *also_charged: int) -> Figures:
    starts = []
    for _ in range(1 if bench.quick else 9):
        began = time.perf_counter()
        with started(bench, server):
            starts.append((time.perf_counter() - began) * 1000)

    search = bench.visible_search(ROWS) | {"model": "res.partner"}
    with started(bench, server) as session:
        if server.login:
            session.call("login", server.login)

        def read() -> None:
            answer = session.call(server.tool, search)
            assert b"Customer 0009" in answer and b"Customer 0010" not in answer, answer[:500]

        cpu_ms = cpu_ms_each(bench, read, session.pid, *also_charged)
        return Figures(sum(cpu_ms), cpu_ms[0], resident_mib(session.pid), median(starts), len(session.listing))
