"""The store: group commit, and searching, verifying and exporting a million entries"""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

from bench.bench import Bench
from bench.growth import dearest
from bench.process import peak_mib
from bench.report import Row
from harness import binary

ORDER = 50
ENTRIES = 1_000_000
SEARCH_GOAL_MS = 100


def measure(bench: Bench) -> Iterator[Row]:
    rates = example("commit", str(bench.scratch() / "commit.db"), bench.count(50_000))
    grouped, alone = 1e6 / rates["rows_per_second_grouped"], 1e6 / rates["rows_per_second_alone"]
    yield Row("Store, 64 writers, a durable row", "µs", grouped, "a transaction for each row", alone, 1 / 5)

    small, large = str(bench.scratch() / "small.db"), str(bench.scratch() / "large.db")
    entries = bench.count(ENTRIES)
    example("fill", small, entries // 10)
    example("fill", large, entries)
    searches = example("search", large)
    yield dearest(f"Audit of {entries:,} entries, the slowest search", searches, SEARCH_GOAL_MS)
    for action in ("verify", "export"):
        (seconds, peak), (small_seconds, small_peak) = command(action, large), command(action, small)
        what = f"`audit {action}`, {entries:,} entries"
        yield Row(f"{what}, time", "s", seconds, "a tenth as many", small_seconds, 12)
        yield Row(f"{what}, memory", "MiB", peak, "a tenth as many", small_peak, 1.2)


def example(task: str, store: str, count: int = 0) -> dict[str, float]:
    printed = subprocess.check_output([binary("examples/bench"), task, store, str(count)])
    return dict(json.loads(printed))


def command(action: str, store: str) -> tuple[float, float]:
    """Its seconds, and its peak memory in MiB."""
    started = time.perf_counter()
    process = subprocess.Popen([binary("odoo-firewall"), "audit", action, "--store", store], stdout=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        with suppress(OSError, KeyError):
            peak = peak_mib(process.pid)
        time.sleep(0.02)
    if process.returncode != 0:
        raise RuntimeError(f"audit {action} failed")
    return time.perf_counter() - started, peak
