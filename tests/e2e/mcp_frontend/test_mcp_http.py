"""Who may reach the frontend over HTTP, and its limits."""

import json
import re
import socket
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from mcp_harness import authorization, connect, listening, over_http, settings, unique
from mcp_wire import ACCEPT, initialize

from harness import free_port, request, wait_until

INITIALIZE = json.dumps(initialize())
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
CONFIGURED = ["--allowed-hosts", "mcp.example.com", "--allowed-origins", "https://chat.example.com"]


@pytest.fixture(scope="module", params=["http", "sse"])
def url(request, firewall):
    """Its environment holds credentials, which no caller may borrow."""
    with listening(request.param, settings(firewall), *CONFIGURED) as started:
        yield started


@contextmanager
def session(url, headers):
    """Gives the status of opening a session, and the URL and headers to post to it with."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    is_sse = parts.path == "/sse"
    connection.request("GET" if is_sse else "POST", parts.path, None if is_sse else INITIALIZE, ACCEPT | headers)
    with connection.getresponse() as reply:
        if reply.status != 200:
            yield reply.status, None, None
        elif is_sse:
            endpoint = re.search(r"data: (.*)", (reply.readline() + reply.readline()).decode())[1]
            yield reply.status, f"http://{parts.netloc}{endpoint}", ACCEPT
        else:
            own = {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}
            yield reply.status, url, ACCEPT | own
            request(url, headers=headers | own, method="DELETE")
    connection.close()


def status(url, headers):
    with session(url, headers) as (opened, _, _):
        return opened


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic YWdlbnQ6bm8="}])
def test_a_caller_without_valid_credentials_gets_401(url, headers):
    reply = request(url, INITIALIZE, ACCEPT | headers)
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "MCP.example.com"}, 200),
        ({"Host": "localhost:8008"}, 200),
        ({"Host": "other.example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Origin": "https://chat.example.com"}, 200),
        ({"Origin": "http://localhost:6274"}, 200),
        ({"Origin": "http://chat.example.com"}, 403),
        ({"Origin": "https://other.example.com"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_loopback_and_configured_hosts_and_origins_are_served(url, odoo, headers, expected):
    assert status(url, authorization(odoo) | headers) == expected


@pytest.mark.odoo14
def test_two_users_of_one_frontend_are_two_identities_in_the_audit(url, firewall, odoo):
    names = {login: unique("By ") for login in ("agent", "admin")}
    with ExitStack() as stack:
        for login, name in names.items():
            agent = stack.enter_context(connect(over_http(url, authorization(odoo, login)), mode="legacy"))
            assert agent.execute("res.partner", "create", {"name": name})["success"]
    for login, name in names.items():
        assert {entry["login"] for entry in firewall.audit() if name in json.dumps(entry)} == {login}


def test_a_firewall_that_trusts_the_frontend_records_the_callers_address(start_firewall, odoo):
    firewall = start_firewall(trusted_proxies="127.0.0.1")
    headers = authorization(odoo) | {"X-Forwarded-For": "192.0.2.7"}
    with listening("http", settings(firewall)) as url, connect(over_http(url, headers)) as agent:
        assert agent.execute("res.partner", "create", {"name": unique("Far ")})["success"]
    assert "192.0.2.7" in json.dumps(firewall.audit())


def test_a_session_serves_only_the_credentials_that_opened_it(url, odoo):
    with session(url, authorization(odoo)) as (_, endpoint, headers):
        assert request(endpoint, INITIALIZED, headers | authorization(odoo, "admin")).status == 404
        assert request(endpoint, INITIALIZED, headers).status == 401
        assert request(endpoint, INITIALIZED, headers | authorization(odoo)).status == 202


def test_one_caller_cannot_take_all_sessions(url, odoo):
    with ExitStack() as stack:
        opened = [stack.enter_context(session(url, authorization(odoo)))[0] for _ in range(201)]
        assert (opened[150], opened[200], status(url, authorization(odoo, "admin"))) == (200, 429, 200)
    wait_until(lambda: status(url, authorization(odoo)) == 200, "the closed sessions are forgotten")


def test_a_body_that_is_too_large_or_not_json_is_refused(url, odoo):
    with session(url, authorization(odoo)) as (_, endpoint, headers):
        headers = headers | authorization(odoo)
        reply = request(endpoint, b"", headers | {"Content-Length": str(5 << 20)})
        assert reply.status == 413 and "4 MiB" in reply.text
        assert request(endpoint, "[" * 100_000, headers).status in (400, 415)


def test_bodies_that_arrive_at_once_are_bounded(url, odoo):
    parts = urlsplit(url)
    with ExitStack() as stack:
        for _ in range(16):
            unfinished = stack.enter_context(closing(HTTPConnection(parts.netloc)))
            unfinished.request("POST", parts.path, headers=authorization(odoo) | {"Content-Length": str(4 << 20)})
        wait_until(lambda: request(url, "{}", ACCEPT | authorization(odoo)).status == 503, "one more is refused", 20)
    wait_until(lambda: request(url, "{}", ACCEPT | authorization(odoo)).status != 503, "there is room again")


def test_a_client_that_never_finishes_its_headers_is_dropped(firewall):
    with listening("http", settings(firewall)) as url:
        parts = urlsplit(url)
        with socket.create_connection((parts.hostname, parts.port), timeout=60) as slow:
            slow.sendall(b"POST /mcp HTTP/1.1\r\n")
            assert slow.recv(1000) == b""


def test_without_a_firewall_it_is_healthy_and_answers_503(odoo):
    with listening("http", {"ODOO_URL": f"http://127.0.0.1:{free_port()}"}) as url:
        assert status(url, authorization(odoo)) == 503
