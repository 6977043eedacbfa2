"""Starting with wrong settings or without Odoo, and stopping."""

import hashlib
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from operations_harness import POLICY, count_named, create, fresh_name, metrics, read, readiness, server

from harness import free_port, request, wait_until


def only_line(firewall):
    assert firewall.wait(timeout=120) == 1
    (line,) = firewall.log.splitlines()
    assert line.startswith("error: ")
    return line


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"upstream": "odoo.example.com"}, "starts with http"),
        ({"upstream": "http://me:hunter2@127.0.0.1:1"}, "no credentials"),
        pytest.param({"database": "no_such_database"}, "check --database", marks=pytest.mark.odoo14),
        ({"env": {"FIREWALL_ODOO_KEY": "hunter2"}}, "refused the login"),
        ({"env": {"FIREWALL_ODOO_KEY": ""}}, "set FIREWALL_ODOO_KEY"),
        ({"store": "missing/folder/store.db"}, "folder does not exist"),
        ({"store": "postgres://me:hunter2@127.0.0.1:1/store"}, "cannot open the store"),
        ({"tls_cert": "missing.pem", "tls_key": "missing.key"}, "cannot read missing.pem"),
        ({"tls_cert": "policy.toml", "tls_key": "policy.toml"}, "holds no certificate"),
        ({"upstream_proxy": "ftp://me:hunter2@127.0.0.1:1"}, "--upstream-proxy"),
        ({"approval_webhook": "hunter2"}, "--approval-webhook"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_one_line(start_firewall, flags, cause):
    line = only_line(start_firewall(POLICY, wait=False, **flags))
    assert cause in line
    assert "hunter2" not in line


def test_a_key_of_another_certificate_stops_the_start(start_firewall, authority):
    certificate, _ = authority.issue("firewall")
    assert "is not the key of" in only_line(start_firewall(wait=False, tls_cert=certificate, tls_key=authority.key))


@pytest.mark.parametrize("status", [200, 404])
def test_a_site_that_is_not_odoo_stops_the_start_and_gets_no_key(start_firewall, odoo, status):
    with server(lambda *_: (status, b"<html>Welcome</html>")) as site:
        assert "check --upstream" in only_line(start_firewall(wait=False, upstream=site.url))
    assert odoo.users["admin"].api_key not in str(site.seen)


def test_a_store_from_a_newer_release_is_refused_and_left_untouched(start_firewall):
    firewall = start_firewall(serve=False)
    with closing(sqlite3.connect(firewall.store)) as store, store:
        store.execute("INSERT INTO store_version VALUES (999)")
    before = hashlib.sha256(firewall.flags["store"].read_bytes()).digest()
    assert "newer release" in only_line(firewall.start(wait=False))
    assert hashlib.sha256(firewall.flags["store"].read_bytes()).digest() == before


def test_a_second_server_on_one_sqlite_file_refuses_to_start(start_firewall):
    first = start_firewall(POLICY)
    assert "another server is using it" in only_line(start_firewall(POLICY, wait=False, store=first.store))
    assert read(first).value


@pytest.mark.odoo14
def test_a_firewall_started_before_odoo_waits_and_says_why(start_firewall, relay):
    relay.stop()
    firewall = start_firewall(POLICY, wait=False, upstream=relay.url)
    wait_until(lambda: "Connection refused" in readiness(firewall).text)
    assert readiness(firewall).status == 503
    assert request(f"{firewall.admin_url}/healthz").status == 200
    assert metrics(firewall)["ready"] == 0
    assert [read(firewall, protocol).code for protocol in ("api", "jsonrpc", "xmlrpc")] == ["upstream_unavailable"] * 3
    assert metrics(firewall)['calls_total{decision="upstream_unavailable",role=""}'] == 3

    relay.answer_html(times=1)
    relay.start()
    wait_until(lambda: readiness(firewall).status == 200)
    assert read(firewall).value
    assert firewall.log.count("Connection refused") == 1


def test_sigterm_always_ends_an_idle_firewall(start_firewall):
    firewall = start_firewall(serve=False, upstream=f"http://127.0.0.1:{free_port()}", threads=4)
    host, port = firewall.flags["admin_listen"].split(":")
    for _ in range(20):
        firewall.start(wait=False)
        with wait_until(lambda: socket.create_connection((host, port))):
            assert firewall.stop() == 0


def test_sigterm_finishes_the_write_in_flight_and_takes_no_new_one(start_firewall, relay, odoo):
    firewall, name, late = start_firewall(POLICY, upstream=relay.url), fresh_name(), fresh_name()
    held = relay.hold_reply(name)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(create, firewall, name)
        assert held.answered.wait(60)
        firewall.process.terminate()
        wait_until(lambda: readiness(firewall).text == "stopping\n")
        assert create(firewall, late).code == "upstream_unavailable"
        held.release.set()
        created = writing.result().value
    assert firewall.wait(timeout=60) == 0
    (entry,) = firewall.audit("--model", "res.partner")
    assert (entry["outcome"], entry["ids"], count_named(odoo, late)) == ("committed", [created], 0)


def test_a_call_that_odoo_does_not_answer_times_out(start_firewall, relay):
    firewall = start_firewall(POLICY, upstream=relay.url, upstream_timeout=3)
    relay.hold_reply("function")
    reply = read(firewall)
    assert reply.code == "upstream_unavailable"
    assert "--upstream-timeout" in reply.error
