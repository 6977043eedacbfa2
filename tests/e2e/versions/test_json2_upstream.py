"""From Odoo 19, a client with an API key needs only JSON-2 of Odoo, whatever it speaks itself."""

import secrets
from dataclasses import replace

import pytest

from harness import Fault, User, request
from harness.client import decode, jsonrpc_body

pytestmark = pytest.mark.since(19)

POLICY = """
[roles.default]
read = ["*"]
write = ["*"]
delete = ["*"]
call = ["res.partner.*", "res.partner.message_subscribe"]
"""
NOT_FOUND = (404, "text/html", b"<h1>Not Found</h1>")
UNBOUND = (
    422,
    "application/json",
    b"""{"name": "werkzeug.exceptions.UnprocessableEntity", "message": "missing a required argument: 'values'"}""",
)
CALLS = [
    ("res.partner", "search_read", [["id", "<", 9]], ["name", "country_id"], 1, 3, "id desc"),
    ("res.partner", "read", 1, ["name"]),
    ("res.partner", "name_search", "Gemini", [], "ilike", 2),
    ("res.partner", "read_group", [["id", "<", 20]], ["id:count"], ["country_id"]),
    ("res.partner", "fields_get", ["name"], ["type"]),
    ("res.partner", "check_access_rule", [1], "read"),
    ("res.users", "context_get"),
    ("res.partner", "write", [999_999], {"ref": "none"}),
    ("res.partner", "action_missing", [1]),
]


def old_route(relay):
    return [seen for seen in relay.requests if seen.path == "/jsonrpc"]


def log_in(firewall, login, secret):
    body = jsonrpc_body("common", "authenticate", firewall.odoo.database, login, secret, {})
    return decode("jsonrpc", request(f"{firewall.url}/jsonrpc", body)).value


@pytest.mark.parametrize("protocol", ["jsonrpc", "xmlrpc"])
def test_old_clients_get_the_same_answers_once_odoo_has_removed_their_routes(start_firewall, relay, odoo, protocol):
    relay.inject(Fault("/jsonrpc", times=1000, forward=False, answer=NOT_FOUND))
    firewall = start_firewall(POLICY, upstream=relay.url)
    client, agent = firewall.client(protocol), odoo.users["agent"]
    assert log_in(firewall, "agent", agent.api_key) == agent.uid
    for call in CALLS:
        ours, theirs = client.execute(*call), odoo.client("jsonrpc").execute(*call)
        if protocol == "jsonrpc":
            assert (ours.result, ours.error, ours.error_name) == (theirs.result, theirs.error, theirs.error_name)
        else:
            assert (ours.result or None, bool(ours.error)) == (theirs.result or None, bool(theirs.error)), call

    one = client.execute("res.partner", "create", {"name": "One"}).value
    (other,) = client.execute("res.partner", "create", [{"name": "Other"}]).value
    assert client.execute("res.partner", "action_archive", [one]).error is None
    assert client.execute("res.partner", "unlink", [one, other]).value is True
    firewall.run("doctor")
    assert old_route(relay) == []
    assert log_in(firewall, "agent", "f" * 40) is False


def test_a_key_counts_only_for_its_own_user(start_firewall, relay, odoo):
    firewall = start_firewall(POLICY, upstream=relay.url)
    client, agent, admin = firewall.client("xmlrpc"), odoo.users["agent"], odoo.users["admin"]
    assert client.execute("res.partner", "search_count", []).value
    as_admin = replace(client, user=replace(admin, api_key=agent.api_key))
    assert as_admin.execute("res.partner", "search_count", []).code == "unauthenticated"
    assert log_in(firewall, "admin", agent.api_key) is False
    assert old_route(relay) == []
    assert log_in(firewall, "AGENT", agent.api_key) is False


def test_only_a_call_whose_arguments_cannot_be_named_takes_the_old_route(start_firewall, relay, odoo):
    client = start_firewall(POLICY, upstream=relay.url).client("xmlrpc")
    partner = odoo.call("res.partner", "create", {"name": "Followed"})
    assert client.execute("res.partner", "message_subscribe", [partner], partner_ids=[1]).value
    assert old_route(relay) == []
    assert client.execute("res.partner", "message_subscribe", [partner], [3]).value
    assert [seen.call.method for seen in old_route(relay)] == ["message_subscribe"]


def test_an_addons_own_names_for_a_methods_parameters_still_bind(start_firewall, relay, odoo):
    client, name = start_firewall(POLICY, upstream=relay.url).client("xmlrpc"), secrets.token_hex(6)
    relay.inject(Fault("/res.partner/create", forward=False, answer=UNBOUND))
    made = client.execute("res.partner", "create", {"name": name}).value
    assert odoo.call("res.partner", "search", [["name", "=", name]]) == [made]


def test_a_gateways_error_on_the_second_route_is_not_taken_for_the_firsts_refusal(start_firewall, relay, odoo):
    client, name = start_firewall(POLICY, upstream=relay.url).client("xmlrpc"), secrets.token_hex(6)
    relay.inject(Fault("/res.partner/create", forward=False, answer=UNBOUND))
    relay.inject(Fault("/jsonrpc", answer=NOT_FOUND))
    for _ in ("first", "again"):
        reply = client.execute("res.partner", "create", {"name": name}, headers={"Idempotency-Key": name})
        assert reply.code == "outcome_unknown"
    assert odoo.call("res.partner", "search_count", [["name", "=", name]]) == 1


def test_keys_work_on_the_old_route_where_json2_is_closed(start_firewall, relay):
    relay.inject(Fault("/json/2/", times=1000, forward=False, answer=NOT_FOUND))
    firewall = start_firewall(POLICY, upstream=relay.url)
    assert firewall.client("xmlrpc").execute("res.partner", "search_count", []).value
    assert log_in(firewall, "agent", "f" * 40) is False


def test_an_old_client_gets_errors_in_its_users_language(start_firewall, twin):
    (french,) = twin.call("res.lang", "search", [["code", "=", "fr_FR"]], context={"active_test": False})
    twin.call("res.lang", "action_unarchive", [french], login="admin")
    twin.call("res.users", "write", [twin.users["agent"].uid], {"lang": "fr_FR"}, login="admin")
    own_parent = ("res.partner", "write", [1], {"parent_id": 1})
    theirs = twin.client().execute(*own_parent).error
    assert theirs != twin.client(login="admin").execute(*own_parent).error
    assert start_firewall(POLICY, odoo=twin).client("jsonrpc").execute(*own_parent).error == theirs


def test_a_password_that_looks_like_a_key_still_works(start_firewall, odoo):
    login, password = secrets.token_hex(4), secrets.token_hex(20)
    values = {"name": "Hex", "login": login, "password": password}
    uid = odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
    firewall = start_firewall(POLICY)
    assert log_in(firewall, login, password) == uid
    client = replace(firewall.client("xmlrpc"), user=User(login, uid, password, password))
    assert client.execute("res.partner", "search_count", []).value
