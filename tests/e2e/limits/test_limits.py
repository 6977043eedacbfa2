"""Past each stated limit comes a refusal that names it, on every protocol, and the next call is served."""

import gzip
import http.client
import select
import socket
from contextlib import contextmanager
from functools import reduce
from urllib.parse import urlsplit

import pytest

from harness import request

POLICY = """
[roles.default]
read = ["res.*"]
write = ["res.partner"]
"""
MIB = 1 << 20
COUNT = {"model": "res.country", "method": "search_count", "args": [[]]}


def nested(levels, wrap, innermost):
    return reduce(lambda inner, _: wrap(inner), range(levels), innermost)


def search(domain):
    return {"method": "search_count", "domain": domain}


PAST_A_LIMIT = {
    "body": (lambda: search([["name", "=", "x" * 32 * MIB]]), "too_large", "32 MiB"),
    "nesting": (lambda: search(nested(70, lambda inner: [inner], [])), "too_large", "64 levels"),
    "path": (lambda: search([["parent_id." * 40 + "name", "=", "a"]]), "too_large", "32 levels"),
    "long path": (lambda: search([["parent_id." * 100_000 + "name", "=", "a"]]), "too_large", "32 levels"),
    "ids": (lambda: {"method": "read", "ids": list(range(1, 1002)), "fields": ["name"]}, "too_many_rows", "1000"),
}
# Reading these as XML takes a debug build many seconds, and the limits are the same code for every protocol.
PAST_A_COUNT = {
    "values": (lambda: search([["id", "in", [1] * 500_000]]), "500000 values"),
    "conditions": (lambda: search([["id", "=", 1]] * 100_001), "100000 conditions"),
    "operators": (lambda: search(["!"] * 100_001 + [["id", "=", 1]]), "100000 conditions"),
}


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(autouse=True)
def serves_afterwards(firewall):
    yield
    assert firewall.client().api("call", COUNT).value["result"] > 200


def call(client, arguments):
    return client.call("res.partner", arguments.pop("method"), **arguments)


@contextmanager
def connection_to(url):
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        yield connection


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_call_past_a_limit_is_refused_by_name(firewall, protocol, limit):
    arguments, code, words = PAST_A_LIMIT[limit]
    reply = call(firewall.client(protocol), arguments())
    assert (reply.code, words in str(reply.error)) == (code, True), reply


@pytest.mark.parametrize("limit", PAST_A_COUNT)
def test_a_call_with_too_many_parts_is_refused_by_name(firewall, limit):
    arguments, words = PAST_A_COUNT[limit]
    reply = call(firewall.client(), arguments())
    assert (reply.code, words in str(reply.error)) == ("too_large", True), reply


def test_calls_of_a_size_that_scripts_do_send_get_odoos_answer(firewall, odoo, protocol):
    many_ids = [["id", "in", list(range(20_000))]]
    many_terms = ["|"] * 199 + [["id", "=", number] for number in range(200)]
    for domain in (many_ids, many_terms):
        direct = odoo.call("res.partner", "search_count", domain)
        assert call(firewall.client(protocol), search(domain)).value == direct > 0


def test_a_batch_of_too_many_steps_is_refused_by_name(firewall):
    reply = firewall.client().api("batch", {"operations": [COUNT] * 1001})
    assert (reply.code, "1000 operations" in reply.error) == ("too_large", True)


def test_a_compressed_body_is_never_unpacked(firewall, protocol):
    client = firewall.client(protocol)
    encoded = client.encode("res.country", "search_count", domain=[])
    reply = request(encoded.url, gzip.compress(bytes(40 * MIB)), encoded.headers | {"Content-Encoding": "gzip"})
    assert (reply.headers["Firewall-Error"], "Compressed" in reply.text) == ("bad_request", True)


@pytest.mark.parametrize("path", ["/xmlrpc/common", "/xmlrpc/2/common"])
def test_xml_entities_are_never_expanded_or_fetched(firewall, tmp_path, path):
    (tmp_path / "entity").write_text("version")
    for entity in ('"version"', f'SYSTEM "file://{tmp_path}/entity"'):
        body = f"<!DOCTYPE a [<!ENTITY v {entity}>]><methodCall><methodName>&v;</methodName></methodCall>"
        assert "document type declaration is not accepted" in request(firewall.url + path, body).text


def test_an_announced_size_is_refused_before_the_body_is_sent(firewall):
    with connection_to(firewall.url) as connection:
        connection.sendall(b"POST /firewall/v1/call HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n")
        status, text = answer_on(connection)
    assert (status, "32 MiB" in text) == (413, True)


def test_a_chunked_body_is_refused_when_it_passes_the_limit(firewall):
    with connection_to(firewall.url) as connection:
        connection.sendall(b"POST /firewall/v1/call HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n")
        connection.sendall(b"%x\r\n%s\r\n" % (MIB, b" " * MIB) * 33)
        status, text = answer_on(connection)
    assert (status, "32 MiB" in text) == (413, True)


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 2\r\nContent-Length: 3",
        b"Content-Length: -2",
        b"Content-Length: 99999999999999999999999",
        b"Transfer-Encoding: chunked, gzip",
    ],
)
def test_a_body_whose_end_is_in_doubt_is_refused(firewall, framing):
    body = b'{"params": {"service": "db", "method": "list"}}'
    with connection_to(firewall.url) as connection:
        connection.sendall(
            b"POST /jsonrpc HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n%s\r\n\r\n" % framing
        )
        connection.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
        status, text = answer_on(connection)
    assert status >= 400 or "bad_request" in text


def test_the_console_refuses_a_large_form_before_it_is_sent(firewall):
    with connection_to(firewall.admin_url) as connection:
        connection.sendall(b"POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (8 * MIB))
        status, text = answer_on(connection)
    assert (status, "The form is over 1 MiB" in text) == (413, True)


def test_bodies_that_stall_keep_no_other_call_waiting(firewall):
    start = b"POST /firewall/v1/call HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % (32 * MIB)
    with connection_to(firewall.url) as first, connection_to(firewall.url) as second:
        for stalled in (first, second):
            stalled.sendall(start + b" " * 700_000)
        for _ in range(2):
            assert call(firewall.client(), search([["name", "=", "x" * 100_000]])).value == 0
        given_up, _, _ = select.select([first, second], [], [], 0)
        assert not given_up
