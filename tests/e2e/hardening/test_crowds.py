"""More connections or calls than there is room for: the stalled give way, and nothing honest is lost."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from harness import request

STALLED = {
    "silent": b"",
    "in the headers": b"POST /jsonrpc HTTP/1.1\r\nHost: x",
    "in the body": b"POST /jsonrpc HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{",
}


def stall(stack, url, count, start):
    address = urlsplit(url)
    for _ in range(count):
        connection = stack.enter_context(socket.create_connection((address.hostname, address.port), timeout=8))
        connection.sendall(start)
        yield connection


def all_that_came(connection):
    with connection.makefile("rb") as incoming:
        return incoming.read().decode()


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(max_connections=4, upstream_calls=1, threads=1)


@pytest.mark.parametrize("where", STALLED)
def test_at_the_limit_on_connections_a_stalled_one_gives_way_and_is_told_why(firewall, where):
    with ExitStack() as stack:
        oldest, *_ = stall(stack, firewall.url, 4, STALLED[where])
        assert firewall.client().call("res.country", "search_count", domain=[]).value > 200
        assert "All 4 connections are in use" in all_that_came(oldest)


def test_a_crowd_at_the_admin_listener_keeps_no_health_check_out(firewall):
    with ExitStack() as stack:
        oldest, *_ = stall(stack, firewall.admin_url, 220, STALLED["in the headers"])
        assert request(f"{firewall.admin_url}/readyz").status == 200
        assert "All 200 connections are in use" in all_that_came(oldest)


def test_calls_past_the_limit_on_calls_to_odoo_wait_their_turn(firewall):
    def create(number):
        return firewall.client().call("res.partner.category", "create", vals_list={"name": f"Crowd {number}"}).value

    with ThreadPoolExecutor(3) as pool:
        assert len({str(made) for made in pool.map(create, range(9))}) == 9


def test_a_write_that_gets_no_turn_is_refused_by_name_and_never_sent(start_firewall, relay):
    client = start_firewall(upstream=relay.url, upstream_calls=1, upstream_timeout=6).client()
    assert client.call("res.country", "search_count", domain=[]).value > 200
    held = relay.hold_reply("search_count")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.call, "res.country", "search_count", domain=[])
        assert held.arrived.wait(30)
        reply = client.call("res.partner.category", "create", vals_list={"name": "Left waiting"})
        held.release.set()
    assert (reply.code, "--upstream-calls" in reply.error) == ("upstream_unavailable", True), reply
    assert not any("Left waiting" in seen for seen in relay.requests)
