"""More connections or calls than there is room for: the stalled give way, and nothing honest is lost."""

import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, IncompleteRead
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
    for number in range(count):
        connection = stack.enter_context(socket.create_connection((address.hostname, address.port), timeout=8))
        connection.sendall(start)
        # The oldest must be the oldest for the firewall too.
        time.sleep(0.2 if number == 0 else 0)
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


def test_whole_requests_that_queue_for_a_connection_are_all_answered(start_firewall, relay):
    client = start_firewall(upstream=relay.url, max_connections=2).client()
    relay.delay_reply(0.3, "search_count", times=8)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: client.call("res.country", "search_count", domain=[]), range(8))
        # Beyond its login's half of the connections, a request may be told to come again. None is cut off.
        codes = [reply.code for reply in replies]
    assert None in codes and set(codes) <= {None, "rate_limited"}


@pytest.mark.parametrize("call_id", ["x" * 1025, [1], {"a": 1}], ids=["text", "list", "object"])
def test_a_stranger_cannot_have_a_large_id_repeated(firewall, call_id):
    reply = request(f"{firewall.url}/jsonrpc", {"id": call_id, "params": {"service": "db", "method": "list"}})
    assert (reply.json()["id"], "1024 bytes" in reply.text) == (None, True)


def test_a_client_that_does_not_read_gives_up_the_memory_that_others_wait_for(start_firewall, relay):
    client = start_firewall(upstream=relay.url, replies_in_flight_mib=1).client()
    rows = [{"id": 1, "name": "x" * 24_000_000}]
    large = relay.answer_result(json.dumps(rows), "search_read", times=2)
    call = client.encode("res.country", "search_read", fields=["name"], limit=1)
    with closing(HTTPConnection(urlsplit(call.url).netloc)) as idler:
        idler.request("POST", urlsplit(call.url).path, json.dumps(call.body), call.headers)
        unread = idler.getresponse()
        assert (client.send(call).value == rows, large.times) == (True, 0)
        with pytest.raises(IncompleteRead):
            unread.read()


def test_a_body_that_trickles_counts_as_stalled(firewall):
    start = b"POST /jsonrpc HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\n"
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        trickling = list(stall(stack, firewall.url, 4, start))
        honest = pool.submit(firewall.client().call, "res.country", "search_count", domain=[])
        while not (refused := select.select(trickling, [], [], 0.02)[0]):
            for connection in trickling:
                with suppress(ConnectionError):
                    connection.sendall(b" ")
        assert b"firewall-error: rate_limited" in refused[0].recv(4096).lower()
        assert honest.result().value > 200
