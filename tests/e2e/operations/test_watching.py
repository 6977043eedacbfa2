"""Metrics, logs, the audit's stream, the webhook, the listeners' limits and `doctor`."""

import json
import socket

import pytest
from operations_harness import POLICY, create, fresh_name, metrics, read, server

from harness import request, wait_until

LISTENERS = ["listen", "admin_listen"]


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY, audit_stdout=True, trusted_proxies="127.0.0.1")


def lines_of(firewall, reply):
    lines = map(json.loads, firewall.log.splitlines())
    return [line for line in lines if line.get("request_id") == reply.headers["Firewall-Request-Id"]]


def connect(firewall, listener):
    return socket.create_connection(tuple(firewall.flags[listener].split(":")), timeout=60)


def test_metrics_count_calls_by_role_and_decision_and_take_no_label_from_a_client(firewall):
    before = metrics(firewall)
    assert read(firewall).value
    assert create(firewall, fresh_name()).value
    assert firewall.client().call("res.partner", "unlink", [0]).code is not None
    assert firewall.client().call("chosen.by.client", "search", domain=[]).code is not None
    after = metrics(firewall)
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    assert grown['calls_total{decision="read",role="default"}'] == 1
    assert grown['calls_total{decision="write",role="default"}'] == 1
    assert grown["own_seconds_count"] == sum(count for name, count in grown.items() if "calls_total" in name) == 4
    assert min(grown["odoo_seconds_sum"], after["store_lag_seconds"], after["schema_age_seconds"]) > 0
    assert not any("chosen" in name or "agent" in name for name in after)


def test_one_request_id_ties_the_reply_to_the_log_the_stream_and_the_audit(firewall):
    plain_read = read(firewall)
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    write = firewall.client().call("res.partner", "create", vals_list={"name": fresh_name()}, headers=forwarded)
    logged = wait_until(lambda: [line for line in lines_of(firewall, write) if "level" in line])
    streamed = wait_until(lambda: [line for line in lines_of(firewall, write) if "hash" in line])
    (entry,) = (entry for entry in firewall.audit() if entry.get("request_id") == logged[0]["request_id"])
    assert (logged[0]["decision"], logged[0]["address"], entry["address"]) == ("write", "192.0.2.7", "192.0.2.7")
    assert (streamed[0]["hash"], entry["ids"]) == (entry["hash"], [write.value])
    assert lines_of(firewall, plain_read) == []


def test_the_fullest_log_holds_no_credentials_even_of_a_malformed_request(start_firewall, odoo):
    firewall, key = start_firewall(POLICY, log="trace"), odoo.users["agent"].api_key
    for listener in LISTENERS:
        with connect(firewall, listener) as connection:
            connection.sendall(f"POST / HTTP/1.1\r\nAuthorization: Bearer {key}\r\nbroken\0\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 400")
    reply = read(firewall)
    wait_until(lambda: lines_of(firewall, reply))
    assert not any(user.api_key in firewall.log for user in odoo.users.values())


def test_the_webhook_announces_a_waiting_approval_once_and_without_its_values(start_firewall):
    statuses, name = [204, 500], fresh_name()
    with server(lambda *_: (statuses.pop(), b"")) as hook:
        policy = POLICY + 'approve = ["res.partner.create"]'
        firewall = start_firewall(policy, approval_webhook=f"{hook.url}/hunter2")
        (approval,) = {create(firewall, name).headers["Firewall-Approval-Id"] for _ in range(2)}
        wait_until(lambda: not statuses)
    first, retried = (json.loads(body) for _, _, body in hook.seen)
    assert first == retried
    assert (first["id"], first["login"], first["model"]) == (approval, "agent", "res.partner")
    assert name not in json.dumps(first)
    assert metrics(firewall)["waiting_approvals"] == 1
    assert "HTTP 500" in firewall.log
    assert "hunter2" not in firewall.log


@pytest.mark.parametrize("listener", LISTENERS)
def test_oversized_headers_are_refused_with_the_limit(firewall, listener):
    url = f"http://{firewall.flags[listener]}/healthz"
    large = request(url, headers={"X-Padding": "x" * 40_000})
    many = request(url, headers={f"X-{number}": "x" for number in range(300)})
    assert (large.status, many.status) == (431, 400)
    assert "32 KiB" in large.text
    assert "256 headers" in many.text


@pytest.mark.parametrize("listener", LISTENERS)
def test_headers_that_do_not_end_are_refused_without_waiting_for_the_rest(firewall, listener):
    with connect(firewall, listener) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX-Padding: " + b"x" * 66_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 431")


def test_a_stalled_body_is_given_up_on_both_listeners(firewall):
    head = "POST {} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 1000\r\n\r\n["
    with connect(firewall, "listen") as api, connect(firewall, "admin_listen") as admin:
        api.sendall(head.format("/firewall/v1/call").encode())
        admin.sendall(head.format("/login").encode())
        assert read(firewall).value
        assert api.recv(100).startswith(b"HTTP/1.1 408")
        assert admin.recv(100).startswith(b"HTTP/1.1 4")


def findings(firewall):
    finished = firewall.run("doctor", check=False)
    lines = (line.split(": ", 1) for line in finished.stdout.splitlines())
    return finished.returncode, {" ".join(subject.split()): finding for subject, finding in lines}


@pytest.mark.odoo14
def test_doctor_passes_a_sound_set_up_and_names_what_could_be_better(firewall, odoo):
    status, found = findings(firewall)
    assert status == 0
    assert {"ok store", "ok login", "ok schema", "ok policy", "ok logins"} <= found.keys()
    assert f"version {odoo.version}" in found["ok Odoo"]
    assert "list_db = False" in found["warn database manager"]
    assert "odoo-firewall install" in found["warn server action"]


@pytest.mark.parametrize(
    ("flags", "subject", "advice"),
    [
        ({"login": "agent"}, "login", "Access Rights"),
        ({"database": "no_such_database"}, "Odoo", "check --database"),
        ({"store": "missing/store.db", "login": "agent"}, "store", "--store"),
        ({"policy": POLICY + '[roles.narrow]\nlogins = ["agnet"]'}, "logins", "Did you mean `agent`?"),
    ],
)
def test_doctor_fails_a_broken_set_up_and_says_how_to_mend_it(start_firewall, flags, subject, advice):
    status, found = findings(start_firewall(serve=False, **flags))
    assert status == 1
    assert advice in found[f"FAIL {subject}"]
