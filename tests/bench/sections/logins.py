"""What roles, tokens and budgets add to a call's CPU, with 1,000 logins"""

import copy
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench.bench import POLICY, Bench
from bench.load import Load
from bench.process import cpu_seconds
from bench.replay import asking_for, replaying_odoo
from bench.report import Row
from harness import Fault, Firewall, Relay
from harness.relay import Seen

ORDER = 15
LOGINS, ROLES, TOKENS = 1000, 100, 50
CONNECTIONS, SECONDS, ROUNDS = 16, 2, 5
PLENTY = 10**12
BUDGETS = f"limits = {{ calls_per_minute = {PLENTY}, rows_per_hour = {PLENTY}, concurrent_calls = 100 }}\n"
GRANTS = POLICY.partition("\n")[2].partition("limits")[0]


def measure(bench: Bench) -> Iterator[Row]:
    search, relay = asking_for(bench, "small"), Relay(bench.odoo.url).start()
    keys = [made_up_login(relay, number) for number in range(bench.count(LOGINS))]
    relayed = copy.copy(bench)
    relayed.odoo = replace(bench.odoo, url=relay.url)
    with (
        replaying_odoo(relayed) as odoo,
        bench.firewall(f"[roles.default]\n{GRANTS}", upstream=odoo.url, threads=1) as plain,
        bench.firewall(many_roles(), upstream=odoo.url, threads=1) as busy,
    ):
        agent = bench.odoo.users["agent"]
        busy.env["FIREWALL_CLIENT_KEY"] = agent.api_key
        tokens = [
            busy.run("token", "create", agent.login, "--role", f"role{number}").stdout.strip()
            for number in range(bench.count(TOKENS))
        ]
        cases = [(plain, [agent.api_key]), (busy, keys), (busy, tokens)]
        rounds = [[microseconds_each(bench, search, *case) for case in cases] for _ in range(bench.count(ROUNDS))]
    relay.stop()
    alone, with_keys, with_tokens = map(median, zip(*rounds, strict=True))
    yield Row(f"CPU, {len(keys):,} logins with roles and budgets", "µs", with_keys, "one login", alone, 1.1)
    yield Row(f"CPU, {len(tokens)} tokens with roles and budgets", "µs", with_tokens, "one login", alone, 1.1)


def many_roles() -> str:
    def role(number: int) -> str:
        logins = [f"bot{login}" for login in range(number, LOGINS, ROLES)]
        return f"[roles.role{number}]\nlogins = {json.dumps(logins)}\n{GRANTS}{BUDGETS}"

    return "".join(map(role, range(ROLES)))


def made_up_login(relay: Relay, number: int) -> str:
    """The key of a login that the relay vouches for. Odoo would take minutes to create so many."""
    key = f"{number:040x}"
    for method, result in (("context_get", {"uid": 1000 + number}), ("read", [{"login": f"bot{number}"}])):

        def asks(seen: Seen, path: str = f"/json/2/res.users/{method}") -> bool:
            return seen.path == path and f"Bearer {key}" in seen.headers.values()

        answer = (200, "application/json", json.dumps(result).encode())
        relay.inject(Fault(asks, times=sys.maxsize, forward=False, answer=answer))
    return key


def microseconds_each(bench: Bench, search: dict[str, object], firewall: Firewall, bearers: list[str]) -> float:
    client = firewall.client("json2")
    # One call with each, so that Odoo has confirmed them all before the clock starts.
    *_, load = (Load(replace(client, user=replace(client.user, api_key=bearer)), search) for bearer in bearers)
    script = Path(__file__).with_suffix(".lua")
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{bench.count(SECONDS)}", "--timeout", "60", "-s", str(script)]
    arguments = [json.dumps(load.call.body), str(len(load.sample.body)), "Content-Type", "application/json"]
    settings = {"LOAD_SCRIPT": str(script.parents[1] / "load.lua"), "BEARERS": " ".join(bearers)}

    before = cpu_seconds(firewall.pid)
    printed = subprocess.check_output([*command, load.call.url, "--", *arguments], env=os.environ | settings, text=True)
    answered, failed = map(int, printed.splitlines()[-1].split())
    assert answered and not failed, printed
    return (cpu_seconds(firewall.pid) - before) / answered * 1e6
