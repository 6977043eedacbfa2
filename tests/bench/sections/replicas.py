"""Two replicas on PostgreSQL, and memory over an hour's worth of calls"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.bench import Bench
from bench.load import Load
from bench.process import resident_mib
from bench.replay import asking_for, nginx, replaying_odoo
from bench.report import Row
from harness import Firewall
from harness.cluster import own_postgres

ORDER = 60
SECONDS = 10
CONNECTIONS = 64
WRITES_A_SECOND = 2000
CALLS_IN_AN_HOUR = 100 * 3600
POLICY = """
[roles.default]
hide = ["res.partner.email", "res.partner.phone"]
read = ["*"]
write = ["res.partner"]
limits = { concurrent_calls = 256 }
"""


def measure(bench: Bench) -> Iterator[Row]:
    yield two_replicas(bench)
    yield an_hour_of_calls(bench)


class Creates(Load):
    def __init__(self, firewall: Firewall) -> None:
        client = firewall.client("json2")
        self.call = client.encode("res.partner", "create", vals_list=[{"name": "stub-contact"}])
        self.sample = client.send(self.call)
        assert self.sample.value == [1]


def two_replicas(bench: Bench) -> Row:
    with (
        own_postgres() as postgres,
        nginx(bench, "stub", bench.odoo.url) as odoo,
        bench.firewall(POLICY, upstream=odoo.url, store=postgres.url) as first,
        bench.firewall(POLICY, upstream=odoo.url, store=postgres.url) as second,
        ThreadPoolExecutor() as pool,
    ):
        loads, started = [Creates(first), Creates(second)], time.perf_counter()
        outcomes = list(pool.map(lambda load: load.run(CONNECTIONS, bench.count(SECONDS)), loads))
        elapsed, answered = time.perf_counter() - started, sum(outcome.answered for outcome in outcomes)
        assert not any(outcome.failed for outcome in outcomes)
        assert len(first.audit("--outcome", "committed")) >= answered
        first.run("audit", "verify")
    what = "Two replicas on PostgreSQL, time for each recorded write"
    return Row(what, "µs", 1e6 * elapsed / answered, f"{WRITES_A_SECOND:,} a second", 1e6 / WRITES_A_SECOND, 1)


def an_hour_of_calls(bench: Bench) -> Row:
    """Reads and writes take turns. A tenth of the calls fills the caches, and memory must then stay as it is."""
    with (
        replaying_odoo(bench) as replay,
        nginx(bench, "stub", replay.url) as odoo,
        bench.firewall(POLICY, upstream=odoo.url) as firewall,
    ):
        loads = [Load(firewall.client("json2"), asking_for(bench, "small")), Creates(firewall)]

        def memory_after(calls: int) -> float:
            while calls > 0:
                for outcome in (load.run(CONNECTIONS, 1) for load in loads):
                    assert not outcome.failed
                    calls -= outcome.answered
            return resident_mib(firewall.pid)

        calls = 500 if bench.quick else CALLS_IN_AN_HOUR
        early, late = memory_after(calls // 10), memory_after(calls)
    return Row(f"Memory after {calls:,} more reads and writes", "MiB", late, "after a tenth as many", early, 1.1)
