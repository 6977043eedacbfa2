"""TLS on the listeners, and TLS and proxies on the way to Odoo."""

import base64
import json
import shutil
from contextlib import closing

import pytest
from operations_harness import POLICY, passing_to, read, server

from harness import wait_until


def test_both_listeners_speak_tls_and_take_up_a_renewed_certificate(start_firewall, authority, odoo):
    certificate, key = authority.issue("first")
    firewall = start_firewall(POLICY, wait=False, tls_cert=certificate, tls_key=key)

    def ask(listener, path, body=None):
        with closing(authority.connect(firewall.flags[listener])) as connection:
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            name = connection.sock.getpeercert()["subject"][0][0][1]
            return name, connection.getresponse()

    wait_until(lambda: ask("admin_listen", "/readyz")[1].status == 200, timeout=180)
    login = {"db": odoo.database, "login": "agent", "password": odoo.users["agent"].password}
    name, response = ask("listen", "/web/session/authenticate", json.dumps({"jsonrpc": "2.0", "params": login}))
    assert name == "first"
    assert response.headers["Set-Cookie"].endswith("; Secure")

    new_certificate, new_key = authority.issue("second")
    shutil.copy(new_certificate, certificate)
    wait_until(lambda: "the old one stays" in firewall.log)
    assert ask("listen", "/")[0] == "first"
    shutil.copy(new_key, key)
    wait_until(lambda: ask("listen", "/")[0] == "second")
    assert ask("admin_listen", "/healthz")[0] == "second"


@pytest.mark.parametrize(("address", "trusted"), [("127.0.0.1", False), ("127.0.0.2", True)])
def test_a_wrong_certificate_of_odoo_stops_the_start(start_firewall, authority, odoo, address, trusted):
    with server(passing_to(odoo), authority.issue("odoo", address)) as front:
        flags = {"upstream_ca": authority.certificate} if trusted else {}
        firewall = start_firewall(POLICY, wait=False, upstream=front.url, **flags)
        assert firewall.wait(timeout=60) == 1
    assert "invalid peer certificate" in firewall.log
    assert front.seen == []


@pytest.mark.parametrize("encrypted", [True, False])
def test_odoo_is_reached_through_a_proxy_and_under_a_private_authority(start_firewall, authority, odoo, encrypted):
    with server(passing_to(odoo), encrypted and authority.issue("odoo")) as front, server(passing_to(odoo)) as proxy:
        flags = {"upstream_ca": authority.certificate} if encrypted else {}
        proxy_url = proxy.url.replace("//", "//me:secret@")
        firewall = start_firewall(POLICY, upstream=front.url, upstream_proxy=proxy_url, **flags)
        assert read(firewall, "jsonrpc").value
    target = front.url.removeprefix("https://") if encrypted else f"{front.url}/"
    login = "Basic " + base64.b64encode(b"me:secret").decode()
    assert {(path[: len(target)], headers["Proxy-Authorization"]) for path, headers, _ in proxy.seen} == {
        (target, login)
    }
    assert {headers["Proxy-Authorization"] for _, headers, _ in front.seen} == ({None} if encrypted else set())
