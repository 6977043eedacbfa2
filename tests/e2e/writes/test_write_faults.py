"""Keyed writes through racing retries, lost requests and replies, crashes and a full disk.

TEST_FAULT_WRITES sets how many writes the storm sends.
"""

import http.client
import os
import random
import resource
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import pytest
from write_samples import (
    OPEN_POLICY,
    bill_values,
    fresh,
    keyed,
    new_partner,
    one,
    order_values,
    partners_named,
    writes_of,
)

from harness import Fault, wait_until
from harness.nginx import TIMEOUT_PAGES, Nginx

WRITES = int(os.environ.get("TEST_FAULT_WRITES", "32"))
WRITES_BETWEEN_CRASHES = max(15, WRITES // 25)
RACERS = 2
PATIENCE = 120
LINES = 2
NGINX_SECONDS = 3
FAULTS = [
    {"drop": True},
    {"hold": True},
    {"forward": False, "drop": True},
    {"delay_request": NGINX_SECONDS + 0.5},
    {"answer": (200, "application/json", b'{"status": "maintenance"}')},
    {"answer": (504, "application/json", b'{"name": "GatewayTimeout", "message": "Timed out"}')},
    {"forward": False, "answer": (429, "text/html", b"Too Many Requests")},
]


def create(firewall, name, protocol="api"):
    return firewall.client(protocol).call("res.partner", "create", vals_list={"name": name}, headers=keyed(name))


@dataclass
class Write:
    key: str
    model: str
    method: str
    argument: object
    proof: list
    """The domain of the record that the write leaves behind."""

    def records(self, odoo):
        return odoo.call(self.model, "search", self.proof)


def business_writes(odoo):
    """New orders and bills, and the confirming and posting of drafts. None depends on another."""
    partner, writes = new_partner(odoo), []
    order = order_values(odoo, partner, LINES)
    for model, reference, values, method, state in [
        ("sale.order", "client_order_ref", order, "action_confirm", "sale"),
        ("account.move", "ref", bill_values(partner, False), "action_post", "posted"),
    ]:
        for key in (fresh("storm") for _ in range(WRITES // 4)):
            writes.append(Write(key, model, "create", values | {reference: key}, [[reference, "=", key]]))
        for draft in odoo.call(model, "create", [values | {reference: fresh()} for _ in range(WRITES // 4)]):
            writes.append(Write(fresh("storm"), model, method, [draft], [["id", "=", draft], ["state", "=", state]]))
    random.Random(4).shuffle(writes)
    return writes


def is_write(seen):
    return seen.call is not None and seen.call.method in ("create", "action_confirm", "action_post", "run")


class Storm:
    """Each write is sent by racing clients, which retry until they have a final answer."""

    def __init__(self, firewall, nginx, relay, final_codes):
        self.firewall, self.nginx, self.relay, self.final_codes = firewall, nginx, relay, final_codes
        self.answered = threading.Semaphore(0)
        self.crashes = 0
        self.faults = [relay.inject(Fault(self.now_and_then(2 * at), 10**6, **it)) for at, it in enumerate(FAULTS)]

    @staticmethod
    def now_and_then(first):
        numbers = count()
        return lambda seen: is_write(seen) and next(numbers) % 23 == first

    def run(self, writes):
        pages = list(TIMEOUT_PAGES.values())
        self.nginx.start(f"proxy_read_timeout {NGINX_SECONDS}s; {pages[0]}")
        with ThreadPoolExecutor(4 * RACERS) as pool:
            sent = [[pool.submit(self.insist, write, racer) for racer in range(RACERS)] for write in writes]
            for _ in range((len(writes) - 1) // WRITES_BETWEEN_CRASHES):
                for _ in range(WRITES_BETWEEN_CRASHES * RACERS):
                    assert self.answered.acquire(timeout=PATIENCE)
                time.sleep(random.random() / 10)
                self.firewall.kill()
                self.crashes += 1
                self.nginx.start(f"proxy_read_timeout {NGINX_SECONDS}s; {pages[self.crashes % len(pages)]}")
                self.firewall.start()
        self.faults[1].release.set()
        wait_until(lambda: not self.relay.connections, "Odoo has ended the calls that nginx gave up on")
        return [[future.result() for future in racers] for racers in sent]

    def insist(self, write, racer):
        deadline = time.monotonic() + PATIENCE
        client = self.firewall.client(("api", "xmlrpc")[racer])
        while time.monotonic() < deadline:
            try:
                reply = client.execute(write.model, write.method, write.argument, headers=keyed(write.key))
            except (OSError, http.client.HTTPException):
                reply = None
            # Odoo's own errors are not final: Odoo 14 can fail when it repeats a transaction after a conflict.
            # Its objection to a second confirmation or posting never ends, and so fails the test.
            if reply is not None and (reply.error is None or reply.code in self.final_codes):
                self.answered.release()
                return reply
            time.sleep(0.2)
        raise AssertionError(f"{write} got no final answer: {reply}")


@pytest.fixture
def nginx(relay, tmp_path):
    started = Nginx(relay.url, tmp_path).start()
    yield started
    started.stop()


@pytest.mark.odoo14
@pytest.mark.timeout(300 + 3 * WRITES)
@pytest.mark.parametrize("with_action", [True, False], ids=["installed", "not installed"])
def test_no_write_happens_twice_or_gets_a_wrong_outcome(request, start_firewall, nginx, relay, odoo, with_action):
    if with_action:
        request.getfixturevalue("installed")
    writes, firewall = business_writes(odoo), start_firewall(OPEN_POLICY, upstream=nginx.url)
    storm = Storm(firewall, nginx, relay, final_codes=() if with_action else ("outcome_unknown",))

    answers = storm.run(writes)

    entries, applied = writes_of(firewall), 0
    for write, replies in zip(writes, answers, strict=True):
        records = write.records(odoo)
        own = [entry for entry in entries if entry["idempotency_key"] == write.key]
        # All attempts but one must say that they changed nothing.
        (last,) = [entry for entry in own if entry["outcome"] not in ("not_sent", "failed")]
        applied += len(records)
        if last["outcome"] == "unknown":
            assert not with_action and len(records) <= 1, write
            assert {reply.code for reply in replies} == {"outcome_unknown"}, write
            continue
        assert (last["outcome"], last["writes"][0]["ids"]) == ("committed", records), write
        results = [reply.value for reply in replies]
        assert write.method != "create" or [one(result) for result in results] == records * RACERS, write
    keys = [write.key for write in writes]
    orders = odoo.call("sale.order", "search_read", [["client_order_ref", "in", keys]], ["order_line"])
    assert {len(order["order_line"]) for order in orders} == {LINES}

    outcomes = Counter(entry["outcome"] for entry in entries)
    settled = sum(bool(entry.get("closed", {}).get("settled_by")) for entry in entries)
    assert all(fault.arrived.is_set() for fault in storm.faults)
    assert outcomes["committed"] and (settled if with_action else outcomes["unknown"])
    firewall.run("audit", "verify")
    faults = sum(10**6 - fault.times for fault in storm.faults)
    print(f"{len(writes)} writes, {faults} faults, {storm.crashes} crashes: {applied} applied, {settled} settled")
    print(dict(outcomes))


def test_a_full_disk_refuses_writes_and_loses_nothing(start_firewall, odoo):
    firewall, prefix = start_firewall(OPEN_POLICY), fresh("disk")
    assert create(firewall, f"{prefix}-first").value
    _, most = resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE)
    room = os.path.getsize(f"{firewall.store}-wal") + 200_000
    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (room, most))

    replies = {name: create(firewall, name) for name in (f"{prefix}-{number}" for number in range(30))}

    refused = [name for name, reply in replies.items() if reply.error is not None]
    assert {replies[name].code for name in refused} == {"audit_unavailable"}
    assert [name for name in refused if partners_named(odoo, name)] == []
    assert firewall.client().execute("res.partner", "search_count", []).value

    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (most, most))
    wait_until(lambda: create(firewall, refused[0]).error is None, "writes are taken again")
    in_odoo = odoo.call("res.partner", "search", [["name", "=like", f"{prefix}%"]], order="id")
    committed = [entry["writes"][0]["ids"][0] for entry in writes_of(firewall) if entry["outcome"] == "committed"]
    assert committed == in_odoo
    firewall.run("audit", "verify")


TAMPERING = {
    "changed": ["UPDATE audit SET body = replace(body, 'second', 'altered') WHERE seq = {0}"],
    "removed": ["DELETE FROM audit WHERE seq = {0}"],
    "reordered": [
        "UPDATE audit SET seq = -1 WHERE seq = {0}",
        "UPDATE audit SET seq = {0} WHERE seq = {1}",
        "UPDATE audit SET seq = {1} WHERE seq = -1",
    ],
}


@pytest.mark.parametrize("how", TAMPERING)
def test_verify_names_a_write_that_was_tampered_with(start_firewall, how):
    firewall = start_firewall(OPEN_POLICY)
    for name in ("first", "second", "third"):
        assert create(firewall, fresh(name)).value
    firewall.stop()
    _, second, third = (entry["id"] for entry in writes_of(firewall))
    firewall.run("audit", "verify")

    with closing(sqlite3.connect(firewall.store)) as store, store:
        for statement in TAMPERING[how]:
            store.execute(statement.format(second, third))

    verdict = firewall.run("audit", "verify", check=False)
    assert verdict.returncode != 0
    assert f"entry {second}" in verdict.stdout + verdict.stderr
