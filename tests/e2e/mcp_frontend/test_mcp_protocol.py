"""What JSON-RPC and each revision of MCP ask of a server, on each transport."""

import json
import subprocess

import pytest
from mcp_harness import BINARY, authorization, listening, operation, settings, unique
from mcp_wire import ACCEPT, TRANSPORTS, initialize, message, tool_call, wire

from harness import binary, request, wait_until

PONG = {"jsonrpc": "2.0", "id": "next", "result": {}}
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture
def client(transport, firewall, between, odoo):
    with wire(transport, settings(firewall) | {"ODOO_URL": between.url}, authorization(odoo)) as connected:
        yield connected


@pytest.mark.parametrize(
    ("asked", "chosen"),
    [
        *[(same, same) for same in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")],
        ("1999-01-01", "2025-11-25"),
        ("2026-07-28", "2025-11-25"),
    ],
)
def test_the_handshake_agrees_on_a_revision_that_has_one(client, asked, chosen):
    assert client.open(asked) == chosen


def test_a_faulty_message_gets_the_code_for_its_fault_and_the_session_goes_on(client):
    client.open()
    cases = [
        (b'{"jsonrpc": "2.0", "id": 1, "method"', None, -32700),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "\xff"}', None, -32700),
        (7, None, -32600),
        ([], None, -32600),
        ({"jsonrpc": "2.0", "id": 1}, 1, -32600),
        (message("ping", "a") | {"jsonrpc": "1.0"}, "a", -32600),
        (message("ping") | {"id": None}, None, -32600),
        (message("tools/other", 2), 2, -32601),
        (message("tools/call", 3), 3, -32602),
        (tool_call(4, "search_raed"), 4, -32602),
        (message("resources/read", 5, uri=7), 5, -32602),
        (message("prompts/get", 6), 6, -32602),
        (message("tools/list", 7, cursor="made up"), 7, -32602),
        (message("resources/read", 8, uri="odoo://nothing"), 8, -32002),
    ]
    answers = [client.ask(sent) for sent, _, _ in cases]
    assert [(answer.get("id"), answer["error"]["code"]) for answer in answers] == [case[1:] for case in cases]
    assert client.ask(message("ping", "next")) == PONG


@pytest.mark.parametrize("transport", ["stdio"])
def test_notifications_and_responses_are_never_answered(client):
    client.open()
    for sent in (message("other"), message("notifications/cancelled") | {"params": 7}, PONG | {"jsonrpc": 2}, b" \r"):
        client.send(sent)
    assert client.ask(message("ping", "next")) == PONG


def test_a_batch_of_the_2025_03_26_revision_is_answered_in_full(client, transport):
    client.open("2025-03-26")
    count = tool_call("b", "execute_method", **operation("res.country", "search_count", [["code", "=", "BE"]]))
    first = client.ask([message("ping", "a"), message("notifications/roots/list_changed"), count])
    answers = {
        answer["id"]: answer["result"] for answer in ([first, client.receive()] if transport == "http" else first)
    }
    assert (len(answers), answers["a"], answers["b"]["structuredContent"]["result"]) == (2, {}, 1)


def test_a_write_that_is_cancelled_before_it_is_sent_never_happens(client, between):
    client.open()
    name, held = unique("Cancelled "), between.hold_reply("/fields/res.country")
    steps = [operation("res.country", "read", [1]), operation("res.partner", "create", {"name": name})]
    client.send(tool_call(1, "batch_execute", operations=steps, atomic=False))
    assert held.arrived.wait(60)
    connections = len(between.connections)
    client.send(message("notifications/cancelled", requestId=1))
    assert client.ask(message("ping", "next")) == PONG
    held.release.set()
    wait_until(lambda: len(between.connections) < connections, "the frontend lets go of the firewall")
    assert not any(name in seen for seen in between.requests)


@pytest.mark.parametrize("transport", ["stdio", "sse"])
def test_an_id_that_is_still_in_use_gets_no_other_calls_answer(client, between):
    client.open()
    held = between.hold_reply("/call")
    client.send(tool_call(1, "execute_method", **operation("res.country", "search_count", [["code", "=", "BE"]])))
    refused = client.ask(message("ping", 1))
    held.release.set()
    assert "id" not in refused and "still running" in refused["error"]["message"]
    assert client.receive()["result"]["structuredContent"]["result"] == 1


def test_a_last_line_without_a_line_break_is_answered(firewall):
    sent = "\ufeff" + json.dumps(initialize()) + "\r\n" + json.dumps(message("ping", "next"))
    output = subprocess.check_output([binary(BINARY)], input=sent.encode(), env=settings(firewall))
    assert json.loads(output.splitlines()[1]) == PONG


def test_the_2026_07_28_revision_needs_no_session_and_lets_nobody_share_a_result(firewall, odoo):
    named = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "resources/read", "Mcp-Name": "odoo://models"}
    headers = ACCEPT | authorization(odoo) | named | {"Mcp-Session-Id": "from before"}
    read = message("resources/read", 1, uri="odoo://models", _meta=STATELESS)
    with listening("http", settings(firewall)) as url:
        assert request(url, read, headers).json()["result"]["cacheScope"] == "private"
        assert request(url, [read], headers).status == 400


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize("origin", ["https://chat.example.com", "chrome-extension://abcdef"])
def test_a_page_of_an_allowed_origin_passes_the_browsers_checks(transport, firewall, origin):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with listening(transport, settings(firewall), "--allowed-origins", origin) as url:
        allowed, foreign = (request(url, None, asking | {"Origin": each}, "OPTIONS") for each in (origin, origin + "g"))
        refused = request(url, initialize(), ACCEPT | {"Origin": origin})
    assert (allowed.status, allowed.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (401, origin)
    assert (foreign.status, foreign.headers["Access-Control-Allow-Origin"]) == (403, None)
