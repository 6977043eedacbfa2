"""nginx in its three parts: Odoo's stand-in that replays recorded replies, and the two proxies that we run beside."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.bench import Bench
from harness import free_port, request, wait_until

SITES = Path(__file__).with_name("nginx")
RECORDED_ROWS = {"small": 4, "large": 1000, "huge": 1000}
HUGE_PADDING = 20_000


@dataclass(frozen=True)
class Nginx:
    url: str
    pid: int
    directory: Path


@contextmanager
def nginx(bench: Bench, site: str, upstream: str) -> Iterator[Nginx]:
    directory, address = bench.scratch(), f"127.0.0.1:{free_port()}"
    settings = (SITES / "common.conf").read_text().replace("@UPSTREAM@", upstream.removeprefix("http://"))
    (directory / "nginx.conf").write_text(settings.replace("@LISTEN@", address))
    shutil.copy(SITES / f"{site}.conf", directory / "site.conf")
    with subprocess.Popen(["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: request(f"http://{address}/", method="TRACE"), f"nginx ({site}) listens", timeout=10)
            yield Nginx(f"http://{address}", process.pid, directory)
        finally:
            process.kill()


@contextmanager
def replaying_odoo(bench: Bench) -> Iterator[Nginx]:
    with nginx(bench, "replay", bench.odoo.url) as server:
        (server.directory / "recordings").mkdir()
        for name in RECORDED_ROWS:
            for protocol in ("json2", "jsonrpc"):
                (server.directory / f"recordings/recording-{name}.{protocol}").write_bytes(
                    record(bench, name, protocol)
                )
        yield server


def record(bench: Bench, name: str, protocol: str) -> bytes:
    reply = bench.odoo.client(protocol).call("res.partner", "search_read", **bench.search(RECORDED_ROWS[name]))
    assert len(reply.value) == RECORDED_ROWS[name]
    street = b'"street": "'
    return reply.body.replace(street, street + b"x" * HUGE_PADDING) if name == "huge" else reply.body


def asking_for(bench: Bench, recording: str) -> dict[str, Any]:
    """The arguments of a search_read that gets this recording."""
    return bench.search(RECORDED_ROWS[recording]) | {"domain": [["name", "!=", f"recording-{recording}"]]}
