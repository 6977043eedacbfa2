"""The policy engine alone, and a restart"""

import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from bench.bench import Bench
from bench.report import Row
from harness import Firewall, binary

ORDER = 5
RESTARTS = 5


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall() as firewall:
        restart = median(seconds_to_restart(firewall) for _ in range(bench.count(RESTARTS)))
    with closing(sqlite3.connect(firewall.store)) as store:
        [(stored,)] = store.execute("SELECT value FROM settings WHERE name = 'schema'")
    snapshot = bench.scratch() / "schema.json"
    snapshot.write_text(stored.partition("\n")[2])
    printed = subprocess.check_output([binary("examples/engine_bench"), snapshot], text=True)
    took = {name: float(microseconds) for name, microseconds in (line.split("\t") for line in printed.splitlines())}

    yield Row("Restart, until calls are served", "ms", restart * 1000, "the goal", 1000, 1)
    compiled = took["compile"] / 1000
    yield Row("Compile a policy", "ms", compiled, "the goal", 50, 1)
    yield Row("Compile, ten times the schema", "ms", took["compile, 10 schemas"] / 1000, "one schema", compiled, 15)
    yield Row("Compile, 100 roles", "ms", took["compile, 100 roles"] / 1000, "one role", compiled, 100)
    for call in ("a search_read", "a name search", "a create"):
        yield Row(f"Decide {call}", "µs", took[call], "the goal", 10, 1)
    for what in ("conditions", "ids", "plain rows", "scrubbed rows"):
        verb = "Filter" if what.endswith("rows") else "Decide"
        yield Row(f"{verb} 10,000 {what}", "µs", took[f"10000 {what}"], "a tenth as many", took[f"1000 {what}"], 15)


def seconds_to_restart(firewall: Firewall) -> float:
    firewall.stop()
    started = time.perf_counter()
    firewall.start()
    return time.perf_counter() - started
