"""What real clients and the networks around them send, and what they need back."""

import base64
import gzip
import json
import socket
import xmlrpc.client
from urllib.parse import urlsplit

import pytest

from harness import Fault, calling, request
from harness.client import decode, jsonrpc_body

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["res.*"]
write = ["res.partner"]
"""
COUNT = {"model": "res.partner", "method": "search_count", "args": [[]]}


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY, max_body_mib=4)


@pytest.fixture
def relayed(start_firewall, relay):
    return start_firewall(POLICY, upstream=relay.url)


@pytest.fixture
def basic(odoo):
    return {"Authorization": "Basic " + base64.b64encode(f"agent:{odoo.users['agent'].api_key}".encode()).decode()}


def rpc(server, service, method, *args, path="/jsonrpc"):
    return decode("jsonrpc", request(server.url + path, jsonrpc_body(service, method, *args)))


def test_an_html_page_from_a_web_server_becomes_an_error_that_names_its_status(relayed, relay, protocol):
    for status in (301, 502):
        relay.answer_html("search_count", status=status)
        reply = relayed.client(protocol).call("res.partner", "search_count", domain=[])
        assert (reply.code, f"HTTP {status}" in reply.error) == ("upstream_unavailable", True)


def test_a_reply_that_does_not_parse_is_an_error_and_shows_nothing_of_itself(relayed, relay, protocol):
    relay.answer_result('[{"id": 1, "email": "a@b.example"', "search_read")
    reply = relayed.client(protocol).call("res.partner", "search_read", fields=["name"])
    assert (reply.code, "a@b.example" in reply.text) == ("upstream_unavailable", False)


def test_a_reply_over_the_limit_is_refused_by_name(start_firewall, relay):
    firewall = start_firewall(POLICY, upstream=relay.url, max_reply_mib=1)
    relay.inject(Fault("res.partner", forward=False, answer=(200, "application/json", b" " * (2 << 20))))
    assert "--max-reply-mib" in firewall.client().call("res.partner", "search_count", domain=[]).error


def test_a_json_rpc_reply_with_neither_result_nor_error_is_a_null_result(relayed, relay):
    for protocol, expected in (("jsonrpc", None), ("api", None), ("xmlrpc", False)):
        relay.inject(
            Fault(calling("write"), forward=False, answer=(200, "application/json", b'{"jsonrpc":"2.0","id":1}'))
        )
        assert (
            relayed.client(protocol).with_password().execute("res.partner", "write", [1], {"ref": "x"}).value
            is expected
        )


def test_a_plain_read_costs_odoo_one_call(relayed, relay, protocol):
    client = relayed.client(protocol)
    assert client.call("res.partner", "search_read", fields=["name"], limit=1).value
    relay.clear()
    assert client.call("res.partner", "search_read", fields=["name"], limit=1).value
    assert len(relay.requests) == 1


@pytest.mark.parametrize(("protocol", "code"), [("xmlrpc", 4), ("xmlrpc1", "warning -- AccessError\n\n[model_not")])
def test_a_refusal_has_the_kind_of_fault_code_that_its_route_has_in_odoo(firewall, protocol, code):
    given = firewall.client(protocol).call("sale.order", "search", domain=[]).error_name
    assert given == code if isinstance(code, int) else given.startswith(code)


def test_an_error_of_odoo_keeps_its_kind_status_and_message(firewall, odoo, protocol):
    call = {"ids": [odoo.ref("base.res_partner_2")], "vals": {"parent_id": odoo.ref("base.res_partner_2")}}
    through = firewall.client(protocol).call("res.partner", "write", **call)
    direct = odoo.client(protocol).call("res.partner", "write", **call)
    assert (through.error_name, through.error, through.code) == (direct.error_name, direct.error, None)
    assert through.status == (422 if protocol == "api" else direct.status)
    assert "Traceback" not in through.text


def test_a_json_rpc_error_has_the_id_of_its_request_and_the_code_of_this_version(firewall, odoo):
    body = {**jsonrpc_body("db", "drop", "wrong", "none"), "id": 'a"b'}
    through, direct = (request(f"{server.url}/jsonrpc", body).json() for server in (firewall, odoo))
    assert (through["id"], through["error"]["code"]) == (direct["id"], direct["error"]["code"])


def test_a_read_with_no_field_list_gives_the_readable_allowed_fields(firewall, protocol):
    (row,) = firewall.client(protocol).call("res.partner", "search_read", domain=[], limit=1).value
    assert {"name", "child_ids", "country_id"} <= row.keys()
    assert "email" not in row


def test_a_control_character_in_a_name_leaves_the_xml_valid(firewall, odoo, name):
    partner = odoo.call("res.partner", "create", {"name": f"{name}\x0b<&>]]>\uffff\U0001f600"})
    (row,) = firewall.client("xmlrpc").execute("res.partner", "read", [partner], ["name"]).value
    odoo.call("res.partner", "unlink", [partner], login="admin")
    assert row["name"] == f"{name}<&>]]>\U0001f600"


@pytest.mark.parametrize("protocol", ["json2"])
@pytest.mark.parametrize(("change", "status"), [({"Authorization": ""}, 401), ({"Content-Type": "text/plain"}, 415)])
def test_json2_without_a_bearer_or_without_json_gets_odoos_status_in_its_shape(firewall, protocol, change, status):
    reply = firewall.client(protocol).call("res.partner", "search_count", domain=[], headers=change)
    assert (reply.status, set(reply.json())) == (status, {"name", "message", "arguments", "context", "debug"})
    assert ("WWW-Authenticate" in reply.headers) == (status == 401)


@pytest.mark.parametrize("path", ["//jsonrpc", "/jsonrpc/", "/%6Asonrpc", "/jsonrpc?debug=1"])
def test_a_careless_path_reaches_the_same_route(firewall, odoo, path):
    assert rpc(firewall, "common", "version", path=path).value == rpc(odoo, "common", "version").value


def test_the_database_service_tells_the_version_and_one_database_and_manages_nothing(relayed, relay, odoo):
    relay.clear()
    assert rpc(relayed, "db", "server_version").value == rpc(odoo, "db", "server_version").value
    assert rpc(relayed, "db", "list").value == [odoo.database]
    assert request(f"{relayed.url}/web/database/list", {"params": {}}).json()["result"] == [odoo.database]
    for method in ("drop", "dump", "duplicate_database", "change_admin_password"):
        assert rpc(relayed, "db", method, "wrong", "none").code == "route_not_allowed"
    assert not [seen for seen in relay.requests if '"db"' in seen]


def test_another_database_is_refused(firewall, odoo, basic):
    agent = odoo.users["agent"]
    assert odoo.database in rpc(firewall, "common", "login", "other", "agent", agent.api_key).error
    assert request(f"{firewall.url}/firewall/v1/call", COUNT, {**basic, "X-Odoo-Database": "other"}).status == 400


@pytest.mark.parametrize(
    ("trusted", "forwarded", "expected"),
    [
        ("127.0.0.1", "198.51.100.1, 203.0.113.7", "203.0.113.7"),
        ("127.0.0.0/8,10.0.0.0/8", "198.51.100.1, 203.0.113.7:4711, 10.1.1.1", "203.0.113.7"),
        ("127.0.0.1", "not an address", "127.0.0.1"),
        ("10.0.0.0/8", "203.0.113.7", "127.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_can_name_the_client(start_firewall, relay, trusted, forwarded, expected):
    firewall = start_firewall(POLICY, upstream=relay.url, trusted_proxies=trusted)
    headers = {"X-Forwarded-For": forwarded, "Cookie": "session_id=mine"}
    assert firewall.client().call("res.partner", "search", domain=[], limit=1, headers=headers).value
    (seen,) = (seen for seen in relay.requests if "res.partner" in seen)
    assert (seen.headers["x-forwarded-for"], "cookie" in seen.headers) == (expected, False)

    refusal = firewall.client().call("sale.order", "search", domain=[], headers=headers)
    firewall.stop()
    (entry,) = (entry for entry in firewall.audit() if entry.get("model") == "sale.order")
    assert (entry["address"], entry["request_id"]) == (expected, refusal.headers["Firewall-Request-Id"])


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        ('{"model": "res.partner", "model": "sale.order"}', {}, 400, "twice"),
        ('{"args": [NaN]}', {}, 400, "not valid JSON"),
        (json.dumps(COUNT).encode("utf-16"), {}, 400, "UTF-8"),
        ({**COUNT, "preveiw": True}, {}, 400, "preveiw"),
        ({**COUNT, "kwargs": [["limit", 1]]}, {}, 400, "kwargs"),
        ("[" * 100_000, {}, 413, "levels deep"),
        ("[" + "0," * 600_000 + "0]", {}, 413, "values"),
        (b" " * (5 << 20), {}, 413, "--max-body-mib"),
        (gzip.compress(json.dumps(COUNT).encode()), {"Content-Encoding": "gzip"}, 415, "Compressed"),
        (COUNT, {"X-Padding": "x" * 40_000}, 431, "headers"),
        (COUNT, {"Idempotency-Key": "k" * 256}, 400, "Idempotency-Key"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_malformed_or_oversized_request_is_refused_with_its_cause(firewall, basic, body, headers, status, words):
    reply = request(f"{firewall.url}/firewall/v1/call", body, basic | headers)
    assert (reply.status, words in reply.json()["message"]) == (status, True), reply.text


def test_an_xml_document_type_is_refused(firewall):
    body = '<!DOCTYPE a [<!ENTITY v "version">]><methodCall><methodName>&v;</methodName></methodCall>'
    assert "document type" in decode("xmlrpc", request(f"{firewall.url}/xmlrpc/2/common", body)).error


def test_a_chunked_body_is_read_after_100_continue(firewall, odoo, basic):
    body, address = json.dumps(COUNT).encode(), urlsplit(firewall.url)
    head = f"POST /firewall/v1/call HTTP/1.1\r\nHost: x\r\nAuthorization: {basic['Authorization']}\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(
            f"{head}Expect: 100-continue\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n".encode()
        )
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        connection.sendall(b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:], b"")))
        answer = connection.makefile("rb").read()
    assert answer.endswith(b'{"result":%d}' % odoo.call("res.partner", "search_count", []))


def test_a_large_text_goes_to_odoo_and_back_unchanged(firewall, odoo, protocol, name):
    client, text = firewall.client(protocol), "é<\U0001f600>" * 100_000
    (partner,) = client.call("res.partner", "create", vals_list=[{"name": name, "function": text}]).value
    (row,) = client.call("res.partner", "read", ids=[partner], fields=["function"]).value
    odoo.call("res.partner", "unlink", [partner], login="admin")
    assert row["function"] == text


def test_execute_takes_every_argument_by_position(firewall, odoo):
    agent = odoo.users["agent"]
    call = (odoo.database, agent.uid, agent.api_key, "res.country", "search_read", [], ["code"], 2, 3, "code")
    through, direct = (xmlrpc.client.ServerProxy(f"{server.url}/xmlrpc/2/object") for server in (firewall, odoo))
    assert through.execute(*call) == direct.execute(*call) != []
