"""CPU a request and memory, on replayed replies, beside nginx"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from bench.bench import HIDDEN_FIELDS, Bench
from bench.load import Load
from bench.process import cpu_seconds, peak_mib, resident_mib
from bench.replay import asking_for, nginx, replaying_odoo
from bench.report import Row

ORDER = 10
CONNECTIONS, SECONDS, ROUNDS = 16, 2, 5
LUA = "nginx + lua-cjson"
TARGETS = {"small": 1.5, "large": 1 / 8}
IDLE_BUDGET_MIB = 50


def measure(bench: Bench) -> Iterator[Row]:
    with (
        replaying_odoo(bench) as odoo,
        nginx(bench, "plain", odoo.url) as plain,
        nginx(bench, "lua", odoo.url) as lua,
        bench.firewall(upstream=odoo.url, threads=1) as firewall,
    ):
        idle = resident_mib(firewall.pid)
        json2 = firewall.client("json2")
        contenders = {
            "plain": (plain.pid, replace(json2, url=plain.url)),
            "lua": (lua.pid, replace(json2, url=lua.url)),
            **{protocol: (firewall.pid, firewall.client(protocol)) for protocol in ("json2", "jsonrpc", "xmlrpc")},
        }
        for recording, target in TARGETS.items():
            loads = {name: Load(client, asking_for(bench, recording)) for name, (_, client) in contenders.items()}
            check_same_work(loads)
            rounds = [
                {name: microseconds_each(bench, contenders[name][0], load) for name, load in loads.items()}
                for _ in range(bench.count(ROUNDS))
            ]
            cpu = {name: median(each[name] for each in rounds) for name in loads}
            size = f"{len(loads['plain'].sample.body) / 1000:.0f} KB reply"
            yield Row(f"CPU, JSON-2, {size}", "µs", cpu["json2"], LUA, cpu["lua"], target, charted=True)
            yield Row(f"CPU, JSON-2, {size}", "µs", cpu["json2"], "nginx, no filter", cpu["plain"])
            yield Row(f"CPU, JSON-RPC, {size}", "µs", cpu["jsonrpc"], "our JSON-2", cpu["json2"], 1.2)
            yield Row(f"CPU, XML-RPC, {size}", "µs", cpu["xmlrpc"], "our JSON-2", cpu["json2"], 3)
        yield Row("Memory, idle", "MiB", idle, "budget", IDLE_BUDGET_MIB, 1)
        yield Row("Memory, peak in the runs above", "MiB", peak_mib(firewall.pid), LUA, peak_mib(lua.pid))


def check_same_work(loads: dict[str, Load]) -> None:
    recorded = loads["plain"].sample.value
    filtered = [{name: value for name, value in row.items() if name not in HIDDEN_FIELDS} for row in recorded]
    assert filtered != recorded
    for name in loads.keys() - {"plain"}:
        assert loads[name].sample.value == filtered, f"{name} did not drop exactly the hidden fields"


def microseconds_each(bench: Bench, pid: int, load: Load) -> float:
    before = cpu_seconds(pid)
    outcome = load.run(CONNECTIONS, bench.count(SECONDS))
    assert outcome.answered and not outcome.failed, f"{load.call.url}: {outcome}"
    return (cpu_seconds(pid) - before) / outcome.answered * 1e6
