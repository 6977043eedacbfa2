"""An Odoo that is slow or away: who waits, what is repeated, and what `/readyz` says."""

import json
import select
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from harness import Fault, request, wait_until
from harness.nginx import TIMEOUT_PAGES, Nginx

POLICY = """
[roles.default]
read = ["res.country", "res.partner.category"]
write = ["res.partner.category"]
"""
CALLS, UPSTREAM_CALLS = 150, 16


def count(client, code="BE"):
    return client.call("res.country", "search_count", domain=[["code", "=", code]])


def metric(firewall, name):
    lines = request(f"{firewall.admin_url}/metrics").text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"odoo_firewall_{name} "))


def readiness(firewall):
    return request(f"{firewall.admin_url}/readyz")


def test_a_login_that_sends_slow_calls_and_hangs_up_holds_up_no_other(start_firewall, relay):
    firewall = start_firewall(POLICY, upstream=relay.url, upstream_calls=UPSTREAM_CALLS)
    greedy, other = firewall.client(), firewall.client(login="admin")
    assert count(greedy).value == 1
    slow = relay.inject(Fault("slow", CALLS, forward=False, hold=True, result="0"))
    call = greedy.encode("res.country", "search_count", domain=[["code", "=", "slow"]])

    with ExitStack() as connections:
        for _ in range(CALLS):
            connection = connections.enter_context(closing(HTTPConnection(urlsplit(call.url).netloc)))
            connection.request("POST", urlsplit(call.url).path, json.dumps(call.body), call.headers)
        wait_until(lambda: metric(firewall, "requests_in_flight") == CALLS, "all have arrived")
        wait_until(lambda: CALLS - slow.times == UPSTREAM_CALLS // 2, "its share is with Odoo")
        assert count(other).value == 1
        assert metric(firewall, "requests_in_flight") >= CALLS

    wait_until(lambda: metric(firewall, "requests_in_flight") == UPSTREAM_CALLS // 2, "the queue is given up", 8)
    slow.release.set()
    assert count(greedy).value == 1
    assert CALLS - slow.times == UPSTREAM_CALLS // 2


def long_count(client, size, word="x"):
    return client.call("res.country", "search_count", domain=[["code", "in", ["BE", word + "x" * size]]])


@pytest.mark.parametrize(("protocol", "size"), [("api", 900_000), ("xmlrpc", 2_000_000), ("jsonrpc", 900_000)])
def test_a_logins_large_calls_queue_for_memory_and_leave_some_for_another_login(start_firewall, relay, protocol, size):
    firewall, calls = start_firewall(POLICY, upstream=relay.url), 20_000_000 // size
    greedy, other = firewall.client(protocol), firewall.client(protocol, "admin")
    assert count(greedy).value == count(other).value == 1

    def codes_beside(bystander):
        slow = relay.inject(Fault("slow", calls, forward=False, hold=True, result="1"))
        with ThreadPoolExecutor(calls) as pool:
            sent = [pool.submit(long_count, greedy, size, "slow") for _ in range(calls)]
            try:
                assert slow.arrived.wait(60)
                # Longer than a call's grace.
                time.sleep(0.5)
                assert bystander().value == 1
            finally:
                relay.clear()
                relay.answer_result("1", "slow", calls)
        relay.clear()
        return {each.result().code for each in sent}

    assert codes_beside(lambda: count(greedy)) == {None}
    assert codes_beside(lambda: long_count(other, size)) <= {None, "rate_limited"}


def test_stalled_bodies_give_their_memory_to_a_request_that_waits_for_it(start_firewall):
    firewall = start_firewall(POLICY, bodies_in_flight_mib=4)
    with ExitStack() as stack:
        stalled = [stack.enter_context(closing(HTTPConnection(urlsplit(firewall.url).netloc))) for _ in range(20)]
        for sender, connection in enumerate(stalled):
            headers = {"Authorization": f"Bearer {sender}", "Content-Length": "2000000"}
            connection.request("POST", "/firewall/v1/call", b" " * 100_000, headers)
        # There is not room for all of them.
        (answered, *_), _, _ = select.select([connection.sock for connection in stalled], [], [], 8)
        reply = next(connection for connection in stalled if connection.sock is answered).getresponse()
        assert reply.status == 429 and b"stalled while other requests waited" in reply.read()


@pytest.fixture
def nginx(relay, tmp_path):
    started = Nginx(relay.url, tmp_path).start()
    yield started
    started.stop()


@pytest.mark.parametrize("status", [None, 404], ids=["its own timeout", "nginx's, shown as 404"])
def test_a_call_that_timed_out_is_not_repeated_at_once_by_that_login(start_firewall, nginx, relay, status):
    firewall = start_firewall(POLICY, upstream=nginx.url, upstream_timeout=120 if status else 5)
    client, slow = firewall.client(), uuid.uuid4().hex
    assert count(client).value == count(firewall.client(login="admin")).value == 1
    if status:
        nginx.start(f"proxy_read_timeout 5s; {TIMEOUT_PAGES[status]}")
    relay.inject(Fault(slow, times=2, forward=False, hold=True))

    def read():
        return count(client, slow)

    def write():
        return client.call("res.partner.category", "create", vals_list={"name": slow})

    with ThreadPoolExecutor() as pool:
        reading, writing = pool.submit(read), pool.submit(write)
    assert reading.result().code == "upstream_unavailable" and "Ask for less" in reading.result().error
    assert writing.result().code == "outcome_unknown"

    assert read().code == "rate_limited"
    in_batch = {"operations": [{"model": "res.partner.category", "method": "create", "args": [{"name": slow}]}]}
    for again in (write(), client.api("batch", in_batch)):
        assert (again.code, again.headers["Retry-After"]) == ("outcome_unknown", None)
    assert len([seen for seen in relay.requests if slow in seen]) == 2
    assert (count(client).value, count(firewall.client(login="admin"), slow).value) == (1, 0)


FAILURES = {
    "Odoo is down behind nginx": {"drop": True},
    "Odoo hangs": {"hold": True, "drop": True},
    "a maintenance page": {"answer": (200, "application/json", b'{"status": "maintenance"}')},
    # Odoo 19 then still tells its version, and has no other route.
    "Odoo's database is down": {"when": lambda seen: seen.call is not None, "answer": (404, "text/html", b"<html>")},
}


@pytest.mark.parametrize("how", ["nginx is down", *FAILURES])
def test_readiness_names_an_odoo_that_serves_no_call(start_firewall, nginx, relay, how):
    firewall = start_firewall(POLICY, upstream=nginx.url, upstream_timeout=3)
    assert count(firewall.client()).value == 1
    if how in FAILURES:
        relay.inject(Fault(times=1000, forward=False, **FAILURES[how]))
    else:
        nginx.stop()

    assert firewall.client().execute("res.country", "search", []).code == "upstream_unavailable"
    wait_until(lambda: readiness(firewall).status == 503, "it is not ready", 15)
    time.sleep(0.6)
    assert "waiting for Odoo" in readiness(firewall).text

    relay.clear()
    nginx.start()
    wait_until(lambda: readiness(firewall).status == 200, "it is ready", 15)
