"""The MCP frontend beside three Python MCP servers for Odoo"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.bench import FIELDS, HIDDEN_FIELDS, Bench
from bench.mcp_client import Session, over_stdio
from bench.process import cpu_seconds, resident_mib
from bench.report import Row
from harness import binary
from harness.odoo import PROJECT

ORDER = 70
ROWS = 10


@dataclass
class Server:
    program: Path
    env: dict[str, str]
    tool: str
    reads: int
    """Enough for its CPU time to span many clock ticks."""
    login: dict[str, str] | None = None


@dataclass
class Figures:
    cpu_ms: float
    memory_mib: float
    start_ms: float
    listing_bytes: float


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall() as firewall:
        env = {"ODOO_URL": firewall.url, "ODOO_API_KEY": bench.odoo.users["agent"].api_key}
        ours = figures(bench, Server(binary("odoo-firewall-mcp"), env, "search_read", 3000), firewall.pid)
    theirs = {name: figures(bench, server) for name, server in peers(bench).items()}
    for figure, what, unit, target, charted in [
        ("cpu_ms", "MCP, CPU for a 10-row read, with the firewall's", "ms", 1 / 10, True),
        ("memory_mib", "MCP, memory after the reads", "MiB", 1 / 5, True),
        ("start_ms", "MCP, start to tool list", "ms", 1 / 20, False),
        ("listing_bytes", "MCP, tool list", "bytes", None, False),
    ]:
        best, name = min((getattr(each, figure), name) for name, each in theirs.items())
        yield Row(what, unit, getattr(ours, figure), name, best, target, charted)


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
        "odoo-mcp 1.3.0": Server(installed("odoo-mcp"), env | json2, "search_records", 300),
        "odoo-mcp-gateway 0.3.3": Server(installed("odoo-mcp-gateway"), env | allowed, "search_read", 300, login),
        "mcp-server-odoo 0.9.0": Server(installed("mcp-server-odoo"), env | no_addon, "search_records", 300),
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

    search = bench.search(ROWS) | {"model": "res.partner", "fields": [f for f in FIELDS if f not in HIDDEN_FIELDS]}
    with started(bench, server) as session:
        if server.login:
            session.call("login", server.login)

        def read(times: int) -> float:
            """Gives the CPU seconds used so far."""
            for _ in range(times):
                answer = session.call(server.tool, search)
                assert b"Customer 0009" in answer and b"Customer 0010" not in answer, answer[:500]
            return sum(map(cpu_seconds, (session.pid, *also_charged)))

        reads, warm = bench.count(server.reads), read(10)
        cpu_ms = (read(reads) - warm) / reads * 1000
        return Figures(cpu_ms, resident_mib(session.pid), median(starts), len(session.listing))
