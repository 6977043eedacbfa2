"""Commands, console pages and a reload on a large installation, beside one a tenth its size"""

import json
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

from bench.bench import Bench
from bench.growth import dearest, ended_commands, growth, milliseconds, processes, steepest
from bench.report import Row
from bench.samples import INDUSTRY, POLICY, RECORDS, any_of, industries, text
from bench.viewer import CONSOLE, Viewer
from harness import Firewall, request, wait_until

ORDER = 83
HOUR = 3_600_000
RELOAD_GOAL_MS = 2000
COMMAND_GOAL_MS = 1000


def policy(roles: int, revision: str = "") -> str:
    others = (POLICY.replace("default", f"team{number}") for number in range(2, roles))
    watched = '[roles.watched]\nlogins = ["agent"]\nwatch = true\n'
    return f'{POLICY}approve = ["*.unlink"]\n{"".join(others)}{watched}{CONSOLE}# {revision}\n'


class Site:
    """At full size: 100 roles, 100 logins busy for a month, 1,000 each of tokens, waiting approvals and watched needs,
    and a write of 2,000 characters to 10,000 records."""

    def __init__(self, firewall: Firewall, ids: list[int]) -> None:
        self.firewall, self.size, self.roles, self.ids = firewall, len(ids), len(ids) // 100, ids
        size, admin = self.size, firewall.client("json2", "admin")
        for first in range(0, size // 10, 100):
            needs = {f"key_{number}": 1 for number in range(first, first + 100)}
            assert firewall.client().call("res.partner", "search_count", domain=[], context=needs).value
        firewall.run("token", "create", "admin")
        assert admin.call(INDUSTRY, "unlink", self.ids[:1]).code == "approval_required"
        self.multiply()
        self.approval = admin.call(INDUSTRY, "unlink", self.ids[: size // 10]).headers["Firewall-Approval-Id"]
        assert admin.call(INDUSTRY, "write", self.ids, vals={"name": text(size // 5)}).value
        self.entry = firewall.audit("--outcome", "committed")[-1]["id"]
        self.viewer = Viewer(firewall)

    def multiply(self) -> None:
        hours = [(int(time.time() * 1000) // HOUR - ago) * HOUR for ago in range(1, 720)]
        with closing(sqlite3.connect(self.firewall.store)) as store, store:
            for table, renamed in (("approvals", "id"), ("tokens", "id hash")):
                names = [name for _, name, *_ in store.execute(f"PRAGMA table_info({table})")]
                columns = ", ".join(f"{name} || :copy" if name in renamed.split() else name for name in names)
                copies = [{"copy": copy} for copy in range(2, self.size // 10)]
                store.executemany(f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE rowid = 1", copies)
            counts = [(hour, f"bot{login}") for hour in hours for login in range(self.roles)]
            for decision in ("read", "write"):
                store.executemany(f"INSERT INTO call_counts VALUES (?, ?, '{decision}', 60)", counts)

    def command(self, showing: str, *words: object) -> None:
        finished = self.firewall.run(*words)
        assert showing in finished.stdout + finished.stderr, (words, finished.stdout[-500:])

    def reload(self, hang_up: bool = True) -> None:
        done = "the policy was reloaded"
        before = self.firewall.log.count(done)
        self.firewall.policy_file.write_text(policy(self.roles, str(before)))
        if hang_up and self.firewall.process:
            self.firewall.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.firewall.log.count(done) > before, done)

    def trial(self) -> None:
        call = {"model": INDUSTRY, "method": "search", "args": [any_of(self.size, self.ids)]}
        self.viewer.page("/try", "Allowed", call=json.dumps(call))


Jobs = dict[str, Callable[[Site], object]]
PAGES: dict[str, Jobs] = {
    "Console, a month of 100 logins": {"overview": lambda site: site.viewer.page("/?days=30", "bot1")},
    "Console, a long text written to 10,000 records": {
        "list": lambda site: site.viewer.page("/audit", f"/audit/{site.entry}"),
        "entry": lambda site: site.viewer.page(f"/audit/{site.entry}", f"#{site.ids[-1]}"),
        "history": lambda site: site.viewer.page(f"/audit?model={INDUSTRY}&record={site.ids[-1]}", "Métier"),
        "export": lambda site: site.viewer.page("/audit/export?format=csv", "Métier 0"),
    },
    "Console, 1,000 waiting approvals": {
        "list": lambda site: site.viewer.page("/approvals", site.approval),
        "one": lambda site: site.viewer.page(f"/approvals/{site.approval}", "Métier 0"),
    },
    "Console, 100 roles": {
        "hidden fields": lambda site: site.viewer.page("/hidden", "res.partner.email"),
        "policy": lambda site: site.viewer.page("/policy", f"team{site.roles - 1}"),
        "metrics": lambda site: request(f"{site.firewall.admin_url}/metrics").text.index("waiting_approvals"),
    },
    "Console, a trial of 10,000 conditions": {"try": Site.trial},
    "Reload 100 roles": {"reload": Site.reload},
}
COMMANDS: dict[str, Jobs] = {
    "Commands, a long text written to 10,000 records": {
        "audit list": lambda site: site.command("committed", "audit", "list"),
        "audit show": lambda site: site.command(f"#{site.ids[-1]}", "audit", "show", site.entry),
        "audit export": lambda site: site.command("Métier 0", "audit", "export", "--format", "csv"),
        "audit verify": lambda site: site.command("intact", "audit", "verify"),
    },
    "Commands, 1,000 approvals, tokens and needs": {
        "approvals list": lambda site: site.command(site.approval, "approvals", "list"),
        "token list": lambda site: site.command("admin", "token", "list"),
        "suggest": lambda site: site.command(f"key_{site.size // 10 - 1}", "suggest"),
        "store backup": lambda site: site.command(".db", "store", "backup", f"{time.time_ns()}.db"),
    },
}
# These run once, on the large site.
SINGLE_RUNS: Jobs = {
    "check": lambda site: site.command("team99", "check", "--allow-warnings"),
    "explain": lambda site: site.command("hidden", "explain", "res.users.email"),
    "doctor": lambda site: site.command("Odoo", "doctor"),
    "init": lambda site: site.command("[roles.default]", "init"),
    "completions": lambda site: site.command("audit", "completions", "bash"),
    "approvals reject": lambda site: site.command(site.approval, "approvals", "reject", site.approval),
    "audit prune": lambda site: site.command("Removed", "audit", "prune", "--before", "0s"),
}


def measure(bench: Bench) -> Iterator[Row]:
    key = {"FIREWALL_CLIENT_KEY": bench.odoo.users["admin"].api_key}
    with ExitStack() as stack:
        sites = {
            size: Site(stack.enter_context(bench.firewall(policy(size // 100), env=key)), industries(bench, size))
            for size in (RECORDS, RECORDS // 10)
        }

        def on_site(job: Callable[[Site], object], size: int) -> None:
            job(sites[size])

        servers = processes(*(site.firewall.pid for site in sites.values()))
        for meter, groups in ((servers, PAGES), (ended_commands, COMMANDS)):
            for what, jobs in groups.items():
                figures = {name: growth(bench, meter, partial(on_site, job), RECORDS) for name, job in jobs.items()}
                yield steepest(what, figures)

        waited = milliseconds(time.perf_counter, lambda size: sites[size].reload(hang_up=False), RECORDS)
        yield Row("Reload 100 roles, from saving the file", "ms", waited, "the goal", RELOAD_GOAL_MS, 1)
        costs = {
            name: milliseconds(ended_commands, partial(on_site, job), RECORDS) for name, job in SINGLE_RUNS.items()
        }
        yield dearest("Other commands, 100 roles", costs, COMMAND_GOAL_MS)
