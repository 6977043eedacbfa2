"""1,000 connections at once, some of them fetching 20 MB replies"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.bench import POLICY, Bench
from bench.load import Load
from bench.process import peak_mib
from bench.replay import asking_for, replaying_odoo
from bench.report import Row

ORDER = 40
SECONDS = 15
CONNECTIONS = {"small": 900, "large": 80, "huge": 20}
CAPS_MIB = {"replies_in_flight_mib": 128, "bodies_in_flight_mib": 64}


def measure(bench: Bench) -> Iterator[Row]:
    with replaying_odoo(bench) as odoo, bench.firewall(POLICY, upstream=odoo.url, **CAPS_MIB) as firewall:
        loads = {name: Load(firewall.client("json2"), asking_for(bench, name)) for name in CONNECTIONS}
        with ThreadPoolExecutor(len(loads)) as pool:
            outcomes = list(pool.map(lambda name: loads[name].run(CONNECTIONS[name], SECONDS), loads))
        what = f"{sum(CONNECTIONS.values()):,} connections, with 20 MB replies"
        answered = sum(each.answered for each in outcomes)
        starved = sum(count for count, each in zip(CONNECTIONS.values(), outcomes, strict=True) if not each.answered)
        failed = starved + sum(each.failed for each in outcomes)
        yield Row(f"{what}: errors in {answered:,} calls", "", failed, "none", 0, 1)
        yield Row(f"{what}: peak memory", "MiB", peak_mib(firewall.pid), "configured caps", sum(CAPS_MIB.values()), 1)
