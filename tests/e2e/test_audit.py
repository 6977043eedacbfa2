"""The audit and store commands, on entries that real calls made."""

import csv
import io
import json
import resource
import signal
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness import wait_until

HOSTILE_NAME = "=HYPERLINK(1)\x1b[2J"


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall()


@pytest.fixture(scope="module")
def partner(firewall):
    """Created, renamed, written wrongly, and then a refusal."""
    client = firewall.client(firewall.odoo.json_protocol)
    [partner] = client.call("res.partner", "create", vals_list=[{"name": "Audited Ltd"}]).value
    assert client.call("res.partner", "write", [partner], vals={"name": HOSTILE_NAME}).value
    assert client.call("res.partner", "write", [partner], vals={"parent_id": partner}).error
    assert client.call("=2+2", "search", domain=[]).code == "model_not_allowed"
    wait_until(lambda: firewall.audit("--outcome", "refused"), "the refusal is recorded")
    return partner


@pytest.fixture
def backup(firewall, partner, tmp_path):
    firewall.run("store", "backup", tmp_path / "backup.db")
    return tmp_path / "backup.db"


def tamper(store, script):
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript(script)


def head_of(firewall, *options):
    return firewall.run("audit", "verify", *options).stdout.split()[-1]


def create(firewall, name):
    return firewall.client(firewall.odoo.json_protocol).call(
        "res.partner", "create", vals_list=[{"name": name}], headers={"Idempotency-Key": name}
    )


def test_a_records_history_shows_who_did_what_and_how_it_ended(firewall, partner):
    history = firewall.audit("--model", "res.partner", "--record", partner)
    assert [(entry["login"], entry["method"], entry["ids"], entry["outcome"]) for entry in history] == [
        ("agent", "create", [partner], "committed"),
        ("agent", "write", [partner], "committed"),
        ("agent", "write", [partner], "failed"),
    ]
    shown = firewall.run("audit", "show", history[1]["id"]).stdout
    assert 'name: "Audited Ltd" -> "=HYPERLINK(1)' in shown
    assert "\x1b" not in shown
    assert json.loads(firewall.run("audit", "show", history[1]["id"], "--json").stdout) == history[1]
    listed = firewall.run("audit", "list", "--login", "agent", "--outcome", "Failed", "--since", "1h").stdout
    assert [line.split()[0] for line in listed.splitlines()] == ["ID", str(history[2]["id"])]
    assert firewall.audit("--until", "1h") == firewall.audit("--login", "nobody") == []


def test_csv_holds_the_same_entries_and_no_formula(firewall, partner):
    rows = list(csv.DictReader(io.StringIO(firewall.run("audit", "export", "--format", "csv").stdout)))
    assert [int(row["id"]) for row in rows] == [entry["id"] for entry in firewall.audit()]
    assert "'=2+2" in [row["model"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["list", "--since", "last week"], "write 2027-01-31"),
        (["list", "--record", "7"], "needs its model"),
        (["export", "--outcome", "ok"], "one of committed"),
        (["show", "999999"], "no entry 999999"),
        (["verify", "--head", "12"], "looks like 42:"),
        (["list", "--store", "typo.db"], "no such file"),
    ],
)
def test_a_wrong_command_says_what_to_write(firewall, command, advice):
    failed = firewall.run("audit", *command, check=False)
    assert failed.returncode != 0
    assert advice in failed.stderr


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("UPDATE audit SET body = replace(body, 'Audited', 'Honest')", "entry {first} was changed"),
        ("DELETE FROM audit WHERE seq = {second}", "entry {second} is missing"),
        (
            "UPDATE audit SET seq = 0 WHERE seq = {first}; UPDATE audit SET seq = {first} WHERE seq = {second};"
            "UPDATE audit SET seq = {second} WHERE seq = 0",
            "entry {first} was changed, or is out of order",
        ),
        ("DELETE FROM audit WHERE seq >= {second}", "entry {second} is missing"),
    ],
    ids=["changed", "removed", "reordered", "cut"],
)
def test_verify_names_the_first_entry_that_was_tampered_with(firewall, backup, script, finding):
    first, second, *_ = (entry["id"] for entry in firewall.audit("--model", "res.partner"))
    assert "intact" in firewall.run("audit", "verify", "--store", backup).stdout
    tamper(backup, script.format(first=first, second=second))
    for command in (["verify"], ["prune", "--before", "0s"]):
        failed = firewall.run("audit", *command, "--store", backup, check=False)
        assert failed.returncode == 1
        assert finding.format(first=first, second=second) in failed.stderr


def test_an_older_copy_shows_against_a_head_kept_elsewhere(firewall, backup):
    assert create(firewall, str(uuid.uuid4())).value
    head = head_of(firewall)
    assert head_of(firewall, "--head", head) == head
    assert "tail was cut" in firewall.run("audit", "verify", "--store", backup, "--head", head, check=False).stderr
    assert "exists already" in firewall.run("store", "backup", backup, check=False).stderr


def test_a_keyed_audit_is_pruned_while_serving_and_verifies_only_with_its_key(start_firewall):
    firewall = start_firewall(env={"FIREWALL_AUDIT_KEY": "a key from outside"})
    old, new = (create(firewall, str(uuid.uuid4())).value for _ in range(2))
    cut = firewall.audit("--model", "res.partner", "--record", new[0])[0]["time"]
    firewall.run("audit", "prune", "--before", cut, "--operator", "ann")
    newest = create(firewall, str(uuid.uuid4())).value
    left = [(entry["login"], entry["method"], entry["ids"]) for entry in firewall.audit()]
    assert left == [("agent", "create", new), ("ann", "prune", []), ("agent", "create", newest)]
    assert old != new
    assert "were pruned" in firewall.run("audit", "verify").stdout
    for key, complaint in [("", "set FIREWALL_AUDIT_KEY"), ("another", "not the one that sealed it")]:
        firewall.env["FIREWALL_AUDIT_KEY"] = key
        assert complaint in firewall.run("audit", "verify", check=False).stderr


def test_a_write_cut_off_by_a_kill_is_unknown_until_it_is_settled(start_firewall, relay):
    firewall, name = start_firewall(upstream=relay.url), str(uuid.uuid4())
    held = relay.hold_reply(when=name)
    with ThreadPoolExecutor() as pool:
        pool.submit(create, firewall, name)
        assert held.answered.wait(60)
        firewall.kill()
        held.release.set()
    firewall.start()
    [entry] = firewall.audit("--outcome", "unknown")
    assert create(firewall, name).code == "outcome_unknown"

    firewall.run("audit", "settle", entry["id"], "committed", "--operator", "ann", "--reason", "seen in Odoo")
    [settled] = firewall.audit("--outcome", "committed")
    assert (settled["id"], settled["closed"]["settled_by"], settled["message"]) == (entry["id"], "ann", "seen in Odoo")
    assert "nothing to settle" in firewall.run("audit", "settle", entry["id"], "failed", check=False).stderr
    create(firewall, name)
    assert firewall.odoo.call("res.partner", "search_count", [["name", "=", name]]) == 1
    firewall.run("audit", "verify")


def test_a_full_disk_refuses_writes_and_loses_nothing(start_firewall, odoo):
    # With this signal blocked, a limit on file size fails a write as a full disk does.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
    firewall, prefix = start_firewall(), str(uuid.uuid4())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGXFSZ])
    room = Path(firewall.store + "-wal").stat().st_size + 400_000
    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    replies = [create(firewall, f"{prefix} {number}") for number in range(20)]
    assert (replies[0].code, replies[-1].code) == (None, "audit_unavailable")

    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert create(firewall, f"{prefix} 19").value
    made = odoo.call("res.partner", "search", [["name", "like", prefix]])
    assert len(made) == 1 + sum(reply.code is None for reply in replies)
    assert sorted(entry["ids"][0] for entry in firewall.audit("--outcome", "committed")) == sorted(made)
    firewall.run("audit", "verify")


def test_a_store_moves_to_postgresql_with_its_audit_and_keys(start_firewall, postgres_url):
    firewall, name = start_firewall(), str(uuid.uuid4())
    first = create(firewall, name).value
    assert "another server is using it" in firewall.run("store", "move", "--to", postgres_url, check=False).stderr
    firewall.stop()
    entries, head = firewall.audit(), head_of(firewall)
    firewall.run("store", "move", "--to", postgres_url)
    assert "already holds a store" in firewall.run("store", "move", "--to", postgres_url, check=False).stderr

    firewall.flags["store"] = postgres_url
    assert firewall.audit() == entries
    assert create(firewall.start(), name).value == first
    firewall.run("audit", "verify", "--head", head)
