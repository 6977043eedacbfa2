"""Reads on the real Odoo, direct and through the firewall"""

from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.bench import Bench
from bench.report import Row
from bench.timing import p99, take_turns, time_to_last_byte
from harness import Firewall, Relay

ORDER = 20
COUNTED_READS = 50


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall() as firewall:
        ours, direct = read_times(bench, firewall, "json2", rows=10, rounds=1000)
        yield Row("Real Odoo, JSON-2, 10 rows, median", "ms", median(ours), "direct", median(direct), 1.05, True)
        yield Row("Real Odoo, JSON-2, 10 rows, p99", "ms", p99(ours), "direct", p99(direct), 1.1)
        ours, direct = read_times(bench, firewall, "xmlrpc", rows=1000, rounds=60)
        yield Row("Real Odoo, XML-RPC, 1,000 rows, median", "ms", median(ours), "direct", median(direct), 1, True)
    yield Row(f"Calls to Odoo for {COUNTED_READS} reads", "", calls_to_odoo(bench), "direct", COUNTED_READS, 1)


def read_times(
    bench: Bench, firewall: Firewall, protocol: str, rows: int, rounds: int
) -> tuple[list[float], list[float]]:
    # Only visible fields: Odoo would otherwise do less work for the firewall than for the direct call.
    search = bench.visible_search(rows)
    clients = {"ours": firewall.client(protocol), "direct": bench.odoo.client(protocol)}
    calls = {name: client.encode("res.partner", "search_read", **search) for name, client in clients.items()}
    assert clients["ours"].send(calls["ours"]).value == clients["direct"].send(calls["direct"]).value
    turns = {name: partial(time_to_last_byte, clients[name], call) for name, call in calls.items()}
    times = take_turns(turns, bench.count(rounds))
    return times["ours"], times["direct"]


def calls_to_odoo(bench: Bench) -> int:
    """Counted after the first read, which also has Odoo confirm who is calling."""
    relay = Relay(bench.odoo.url).start()
    try:
        with bench.firewall(upstream=relay.url) as firewall:
            read = partial(firewall.client("json2").call, "res.partner", "search_read", **bench.search(10))
            read()
            relay.clear()
            assert all(read().value for _ in range(COUNTED_READS))
            return len(relay.requests)
    finally:
        relay.stop()
