"""Odoo's web login and call_kw, behind a cookie that is the firewall's own."""

from http.cookies import SimpleCookie

import pytest

from harness import request
from harness.client import decode

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["res.partner"]
"""
EXPIRED = 100


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def cookie(firewall, odoo):
    return cookie_of(log_in(firewall, "agent", odoo.users["agent"].password))


def post(server, path, params, headers=None):
    return decode("jsonrpc", request(server.url + path, {"jsonrpc": "2.0", "id": 1, "params": params}, headers))


def log_in(firewall, login, password):
    params = {"db": firewall.odoo.database, "login": login, "password": password}
    return post(firewall, "/web/session/authenticate", params)


def cookie_of(reply):
    return {"Cookie": f"tz=UTC; session_id={SimpleCookie(reply.headers['Set-Cookie'])['session_id'].value}"}


def call_kw(server, cookie, model="res.partner", path="/web/dataset/call_kw"):
    kwargs = {"fields": ["name", "email"], "limit": 1}
    return post(server, path, {"model": model, "method": "search_read", "args": [[]], "kwargs": kwargs}, cookie)


def test_a_login_gives_the_uid_and_a_cookie_that_scripts_in_a_page_cannot_read(firewall, odoo):
    reply = log_in(firewall, "agent", odoo.users["agent"].password)
    assert (reply.value["uid"], reply.value["db"]) == (odoo.users["agent"].uid, odoo.database)
    assert "HttpOnly; SameSite=Strict" in reply.headers["Set-Cookie"]
    assert post(firewall, "/web/session/get_session_info", {}, cookie_of(reply)).value == reply.value


def test_a_wrong_password_is_denied_as_by_odoo(firewall):
    reply = log_in(firewall, "agent", "wrong")
    assert (reply.error_name, reply.headers["Set-Cookie"]) == ("odoo.exceptions.AccessDenied", None)


def test_call_kw_is_under_the_policy_whatever_its_path_says(firewall, cookie):
    assert call_kw(firewall, cookie).value[0].keys() == {"id", "name"}
    assert call_kw(firewall, cookie, "sale.order", "/web/dataset/call_kw/res.partner/read").code == "model_not_allowed"


def test_the_cookie_is_worth_nothing_at_odoo(odoo, cookie):
    assert call_kw(odoo, cookie).json()["error"]["code"] == EXPIRED


@pytest.mark.parametrize(
    "path",
    [
        *("/web", "/odoo", "/web/login", "/web/export/csv", "/report/html/sale.report_saleorder/1", "/web/content/1"),
        *("/web/dataset/search_read", "/web/action/run", "/web/database/backup", "/mail/data", "/websocket", "/mcp"),
        *("/json/1/contacts", "/doc/index.json", "/en/jsonrpc", "/web/session/../export/csv"),
    ],
)
def test_the_cookie_opens_no_page_export_or_report(firewall, cookie, path):
    for body in (None, {"params": {}}):
        reply = request(firewall.url + path, body, cookie)
        assert (reply.status, reply.headers["Firewall-Error"]) == (403, "route_not_allowed")


def test_a_form_on_another_site_cannot_use_the_cookie(firewall, cookie):
    assert call_kw(firewall, cookie | {"Content-Type": "text/plain"}).code == "bad_request"


def test_a_missing_or_altered_cookie_is_an_expired_session(firewall, cookie):
    for headers in ({}, {"Cookie": cookie["Cookie"][:-6] + "AAAAAA"}):
        assert call_kw(firewall, headers).json()["error"]["code"] == EXPIRED


def test_a_session_outlives_a_restart_but_not_a_logout(start_firewall, odoo):
    firewall = start_firewall(POLICY)
    kept, ended = (cookie_of(log_in(firewall, "agent", odoo.users["agent"].api_key)) for _ in range(2))
    assert post(firewall, "/web/session/destroy", {}, ended).error is None
    assert call_kw(firewall, ended).json()["error"]["code"] == EXPIRED
    firewall.stop()
    firewall.start()
    assert call_kw(firewall, kept).value
    assert call_kw(firewall, ended).json()["error"]["code"] == EXPIRED


def test_changing_the_password_in_odoo_ends_the_session(firewall, odoo, accounts):
    user = accounts.create()
    cookie = cookie_of(log_in(firewall, user.login, user.password))
    assert call_kw(firewall, cookie).value
    odoo.call("res.users", "write", [user.uid], {"password": "another one"}, login="admin")
    assert call_kw(firewall, cookie).json()["error"]["code"] == EXPIRED
