"""Past each stated limit the refusal names it, and the frontend goes on answering."""

import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from queue import Queue
from urllib.parse import urlsplit

import pytest
from mcp_harness import authorization, connect, listening, operation, over_http, running, settings, stdio
from mcp_wire import ACCEPT, TRANSPORTS, Wire, initialize, message, sse, streamable, tool_call, wire

from bench.process import peak_mib
from harness import Fault, request

COUNT = operation("res.country", "search_count", [["code", "=", "BE"]])
CREATE = operation("res.partner", "create", {"name": "Never made"})


@pytest.fixture
def env(firewall, between):
    return settings(firewall) | {"ODOO_URL": between.url}


@pytest.fixture(params=TRANSPORTS)
def client(request, env, odoo):
    with wire(request.param, env, authorization(odoo)) as connected:
        yield connected


def answer_with(relay, body, **options):
    return relay.inject(
        Fault(lambda seen: bool(seen.body), forward=False, answer=(200, "application/json", body), **options)
    )


def with_raw_domain(text):
    return json.dumps(tool_call(1, "search_read", model="res.country", domain="@")).replace('"@"', text).encode()


def test_a_message_past_a_limit_is_refused_by_name(client):
    assert "64 KiB" in client.ask(initialize(experimental={"a": {"b": "x" * 70_000}}))["error"]["message"]
    client.open()
    cases = [
        (with_raw_domain("[" * 62 + "]" * 62), 1, "64 levels"),
        (with_raw_domain("[" * 1_000_000 + "]" * 1_000_000), 1, "64 levels"),
        (with_raw_domain(str([0] * 150_000)), 1, "150000 values"),
        (with_raw_domain('"[' + r"0\u002c" * 150_000 + '0]"'), 1, "150000 values"),
        (b"[" + b" " * (20 << 20) + b"]", None, "4 MiB"),
        (message("ping", "x" * 300), None, "256 bytes"),
        ([message("ping", number) for number in range(257)], None, "256 messages"),
    ]
    for sent, id, named in cases:
        refusal = client.ask(sent)
        assert (refusal.get("id"), named in refusal["error"]["message"]) == (id, True), refusal
    assert client.ask(with_raw_domain("[" * 61 + "]" * 61))["result"]["isError"]
    ids = tool_call(2, "execute_method", **operation("res.country", "search_count", [["id", "in", [20] * 90_000]]))
    assert client.ask(ids)["result"]["structuredContent"]["result"] == 1


@pytest.mark.parametrize("client", ["stdio"], indirect=True)
@pytest.mark.parametrize("id_comes_first", [True, False])
def test_an_oversized_line_is_refused_to_its_sender_and_not_kept(client, id_comes_first):
    client.open()
    call = tool_call(7, "search_read", domain="x" * (100 << 20), id=8)
    refusal = client.ask(dict(sorted(call.items())) if id_comes_first else call)
    assert refusal["id"] == 7 and "4 MiB" in refusal["error"]["message"]
    assert client.ask(message("ping", 1))["result"] == {} and peak_mib(client.pid) < 80


def test_calls_in_flight_are_bounded_and_a_cancelled_one_makes_room(client, between):
    client.open()
    held = answer_with(between, b'{"result": 1}', times=256, hold=True)
    for number in range(1, 257):
        client.send(tool_call(number, "execute_method", model="res.country", method="search_count"))
    refusal = client.ask(message("ping", "over"))
    assert refusal["id"] == "over" and "256 calls" in refusal["error"]["message"]
    held.release.set()
    assert {client.receive()["id"] for _ in range(256)} == set(range(1, 257))

    answer_with(between, b"", times=300, hold=True)
    for number in range(1000, 1300):
        client.send(tool_call(number, "execute_method", model="res.country", method="search_count"))
        client.send(message("notifications/cancelled", requestId=number))
    assert client.ask(message("ping", "after"))["result"] == {}


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_one_users_flood_is_refused_while_another_is_answered(transport, env, between, odoo):
    many_values = operation("res.partner", "search", [["id", "in", [[[0]]] * 30_000]])
    long_text = operation("res.partner", "search", [["id", "=", ["x" * 3_900_000, 0]]])
    with running(transport, env) as (url, pid), connect(over_http(url, authorization(odoo, "admin"))) as honest:
        received = Queue()
        flood = Wire(
            pid, {"http": streamable, "sse": sse}[transport](url, ACCEPT | authorization(odoo), received), received
        )
        flood.open()
        between.inject(Fault("res.partner", times=1000, forward=False, hold=True, drop=True))

        def send(number):
            flood.send(tool_call(number, "execute_method", **(long_text if number > 20 else many_values)))

        with ThreadPoolExecutor(20) as senders:
            sending = senders.map(send, range(1, 150))
            assert honest.call("execute_method", **COUNT)["result"] == 1
            list(sending)
        assert "in flight at most" in flood.receive()["error"]["message"]
        assert honest.call("execute_method", **COUNT)["result"] == 1
        assert peak_mib(pid) < 256


@pytest.mark.parametrize(
    ("result", "named"),
    [(lambda: "x" * (32 << 20), "32 MiB"), (lambda: [0] * 500_001, "500000 values")],
    ids=["bytes", "values"],
)
def test_a_reply_past_a_limit_is_named_and_never_invites_a_second_write(env, between, result, named):
    answer_with(between, json.dumps({"result": result()}).encode(), times=2)
    with connect(stdio(env)) as agent:
        read, write = agent.call("execute_method", **COUNT), agent.call("execute_method", **CREATE)
    assert (read["code"], write["code"]) == ("too_large", "outcome_unknown")
    assert named in read["error"] and named in write["error"]


@pytest.mark.parametrize("client", ["stdio"], indirect=True)
def test_large_replies_take_turns(client, between):
    client.open()
    answer_with(between, json.dumps({"result": "x" * (30 << 20)}).encode(), times=12)
    for number in range(1, 13):
        client.send(tool_call(number, "execute_method", model="res.country", method="search_count"))
    assert all(client.receive()["result"]["structuredContent"]["cut"] for _ in range(12))
    assert peak_mib(client.pid) < 256


@pytest.mark.parametrize("body", [b"", b"{}", b"[]", b'{"error": "no"}', b'{"results": []}'])
def test_a_reply_that_is_not_the_firewalls_is_no_success(env, between, body):
    answer_with(between, body, times=2)
    with connect(stdio(env)) as agent:
        answers = agent.call("execute_method", **CREATE), agent.call("batch_execute", operations=[CREATE])
    assert [answer.get("code") for answer in answers] == ["outcome_unknown"] * 2


def test_oversized_headers_and_chunked_bodies_are_refused_by_name(firewall, odoo):
    with listening("http", settings(firewall)) as url, closing(HTTPConnection(urlsplit(url).netloc)) as chunked:
        reply = request(url, initialize(), ACCEPT | {"X-Long": "x" * 17_000})
        assert reply.status == 431 and "16 KiB" in reply.text
        chunked.request("POST", "/mcp", headers=ACCEPT | authorization(odoo) | {"Transfer-Encoding": "chunked"})
        chunked.send(b"400001\r\n" + b" " * (4 << 20) + b" ")
        reply = chunked.getresponse()
        assert reply.status == 413 and b"4 MiB" in reply.read()


@pytest.fixture
def many_sockets():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 5000), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.usefixtures("many_sockets")
def test_connections_without_credentials_make_way_for_a_caller(firewall, odoo):
    with running("http", settings(firewall)) as (url, pid), ExitStack() as stack:
        for number in range(4100):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
            idle.sendall(b"POST /mcp HTTP/1.1\r\nX-Long: " + b"x" * 15_000)
            if number % 100 == 0:
                assert request(url.replace("/mcp", "/healthz")).status == 200
        assert request(url, initialize(), ACCEPT | authorization(odoo)).status == 200
        assert peak_mib(pid) < 256


@pytest.mark.usefixtures("many_sockets")
@pytest.mark.parametrize(("logins", "status", "said"), [(["agent", "admin"], 503, "4000 conn"), (["agent"], 200, "")])
def test_a_connection_past_the_limit_is_told_so_unless_one_user_has_most(firewall, odoo, logins, status, said):
    unfinished = {"Content-Length": "1", "Expect": "100-continue"}
    with listening("http", settings(firewall)) as url, ExitStack() as stack:
        for login in logins * (4000 // len(logins)):
            waiting = stack.enter_context(closing(HTTPConnection(urlsplit(url).netloc, timeout=60)))
            waiting.request("POST", "/mcp", headers=authorization(odoo, login) | unfinished)
            assert b" 100 " in waiting.sock.recv(100)
        reply = request(url, initialize(), ACCEPT | authorization(odoo, "admin"))
        assert reply.status == status and said in reply.text
