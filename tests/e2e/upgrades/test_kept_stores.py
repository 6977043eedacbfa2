"""Each folder of stores/ holds a store as one release wrote it, and what that release showed of it. Never edit one.

For a new release, add a dump (sqlite3's `.dump`, less the copy of Odoo's schema) of a store with the same history:
KEYED_CREATE, a change, a refusal, a held deletion, a token made from a password, and a watched read of countries.
"""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import request

RELEASES = sorted(Path(__file__).with_name("stores").iterdir())
POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["res.*"]
write = ["res.partner.category"]
delete = ["res.partner.category"]
approve = ["*.unlink"]
"""
AUDIT_KEY = {"FIREWALL_AUDIT_KEY": "only for the kept stores"}
KEYED_CREATE = {"vals_list": {"name": "Kept"}, "headers": {"Idempotency-Key": "kept"}}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def shown(request):
    return json.loads((request.param / "shown.json").read_text()) | {"dump": (request.param / "store.sql").read_text()}


@pytest.fixture
def firewall(start_firewall, shown):
    firewall = start_firewall(POLICY, env=AUDIT_KEY, empty_store=True, serve=False)
    with closing(sqlite3.connect(firewall.store)) as store, store:
        store.executescript(shown["dump"])
        # Keys and approvals lapse with time, which is not what is tested here.
        now = int(time.time() * 1000)
        store.execute("UPDATE idempotency_keys SET at = ?", [now])
        store.execute("UPDATE approvals SET requested_at = ?, expires_at = ?", [now, now + 3_600_000])
    return firewall


def test_its_audit_verifies_and_exports_as_it_did(firewall, shown):
    firewall.run("audit", "verify", "--head", shown["head"])
    for entry, kept in zip(firewall.audit(), shown["audit"], strict=True):
        assert {key: entry.get(key) for key in kept} == kept


@pytest.mark.since(19)  # Its token is for the id that `agent` has there.
def test_its_keys_tokens_approvals_and_observations_still_work(firewall, shown):
    assert "res.country" in firewall.run("suggest", "--objections").stdout
    firewall.run("approvals", "approve", shown["approval"])
    firewall.start()

    repeat = firewall.client().call("res.partner.category", "create", **KEYED_CREATE)
    assert (repeat.value, repeat.headers["Idempotent-Replayed"]) == (shown["created"], "true")
    me = request(f"{firewall.url}/firewall/v1/me", headers={"Authorization": f"Bearer {shown['token']}"})
    assert me.json()["login"] == "agent"
    firewall.run("audit", "verify", "--head", shown["head"])
