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

import pytest
from write_samples import OPEN_POLICY, fresh, keyed, one, partners_named, writes_of

from harness import Fault, wait_until

WRITES = int(os.environ.get("TEST_FAULT_WRITES", "40"))
WRITES_BETWEEN_CRASHES = 15
RACERS = 2
PATIENCE = 120


def create(firewall, name, protocol="api"):
    return firewall.client(protocol).call("res.partner", "create", vals_list={"name": name}, headers=keyed(name))


class Storm:
    """Each name is sent by racing clients, which retry until they have a final answer."""

    def __init__(self, firewall, relay, final_codes):
        self.firewall, self.final_codes = firewall, final_codes
        self.random = random.Random(4)
        self.prefix = fresh("storm")
        self.names = [f"{self.prefix}-{number:05}" for number in range(WRITES)]
        self.answered = threading.Semaphore(0)
        self.crashes = 0
        for name in self.names:
            luck = self.random.random()
            if luck < 0.3:
                relay.inject(
                    Fault(name, forward=luck < 0.2, drop=luck < 0.25, answer=(502, "text/html", b"Bad Gateway"))
                )

    def run(self):
        with ThreadPoolExecutor(4 * RACERS) as pool:
            sent = [(name, pool.submit(self.insist, name, racer)) for name in self.names for racer in range(RACERS)]
            for _ in range(WRITES // WRITES_BETWEEN_CRASHES):
                for _ in range(WRITES_BETWEEN_CRASHES * RACERS):
                    assert self.answered.acquire(timeout=PATIENCE)
                time.sleep(self.random.random() / 10)
                self.firewall.kill()
                self.firewall.start()
                self.crashes += 1
        return [(name, future.result()) for name, future in sent]

    def insist(self, name, racer):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                reply = create(self.firewall, name, ("api", "xmlrpc")[racer])
            except (OSError, http.client.HTTPException):
                reply = None
            if reply is not None and (reply.error is None or reply.code in self.final_codes):
                self.answered.release()
                return reply
            time.sleep(0.1)
        raise AssertionError(f"{name} got no final answer: {reply}")


@pytest.mark.odoo14
@pytest.mark.timeout(300 + 2 * WRITES)
@pytest.mark.parametrize("with_action", [True, False], ids=["installed", "not installed"])
def test_no_record_is_made_twice_and_none_is_missing_from_the_audit(request, start_firewall, relay, odoo, with_action):
    if with_action:
        request.getfixturevalue("installed")
    firewall = start_firewall(OPEN_POLICY, upstream=relay.url)
    storm = Storm(firewall, relay, final_codes=() if with_action else ("outcome_unknown",))

    replies = storm.run()

    records = odoo.call("res.partner", "search_read", [["name", "=like", f"{storm.prefix}%"]], ["name"])
    made = {record["name"]: record["id"] for record in records}
    assert len(made) == len(records)
    assert all(made[name] == one(reply.result) for name, reply in replies if reply.error is None)
    entries = [(entry["writes"][0]["values"]["name"], entry) for entry in writes_of(firewall)]
    committed = {name: entry["writes"][0]["ids"] for name, entry in entries if entry["outcome"] == "committed"}
    unknown = {name for name, entry in entries if entry["outcome"] == "unknown"}
    assert committed == {name: [record] for name, record in made.items() if name not in unknown}
    if with_action:
        assert (sorted(made), unknown) == (storm.names, set())
        assert any(entry.get("closed", {}).get("settled_by") for _, entry in entries)
    else:
        assert {name for name, reply in replies if reply.error is not None} == unknown != set()
    firewall.run("audit", "verify")
    outcomes = Counter(entry["outcome"] for _, entry in entries)
    print(f"{WRITES} writes, {storm.crashes} crashes, {len(made)} records: {dict(outcomes)}")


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
