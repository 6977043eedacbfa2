"""Roles go by the login that Odoo confirms, for as long as Odoo confirms it."""

from dataclasses import replace

import pytest

from harness import Fault, request
from harness.client import decode, jsonrpc_body

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.contacts]
logins = ["agent"]
read = ["res.partner"]

[roles.countries]
logins = ["admin"]
read = ["res.country"]
"""
OPEN = '[roles.default]\nread = ["res.partner"]\nwrite = ["res.partner"]\n'


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def stranger(accounts):
    return accounts.create()


def count(client, model="res.partner", **options):
    return client.call(model, "search_count", domain=[], **options)


def log_in(firewall, login, secret, headers=None):
    body = jsonrpc_body("common", "authenticate", firewall.odoo.database, login, secret, {})
    return decode("jsonrpc", request(f"{firewall.url}/jsonrpc", body, headers))


def test_each_login_gets_its_own_role(firewall, protocol):
    agent, admin = firewall.client(protocol, "agent"), firewall.client(protocol, "admin")
    assert count(agent).value > 0
    assert count(admin, "res.country").value > 0
    assert count(agent, "res.country").code == count(admin).code == "model_not_allowed"


def test_a_login_without_a_role_is_refused_and_told_so(firewall, protocol, stranger):
    reply = count(replace(firewall.client(protocol), user=stranger))
    assert (reply.code, "no role" in reply.error) == ("unauthenticated", True)


def test_whoever_signs_up_as_a_named_login_in_another_letter_case_gets_no_role(start_firewall, accounts):
    owner = accounts.create()
    firewall = start_firewall(f'{OPEN}[roles.trusted]\nlogins = ["{owner.login}"]')
    namesake = accounts.create(owner.login.upper())
    assert replace(firewall.client(), user=owner).api("me").value["role"] == "trusted"
    reply = replace(firewall.client(), user=namesake).api("me")
    assert (reply.code, "another letter case" in reply.error) == ("unauthenticated", True)


def test_a_numbered_form_of_a_named_login_does_not_fall_into_the_default_role(start_firewall, accounts):
    owner = accounts.create()
    firewall = start_firewall(f'{OPEN}[roles.narrow]\nlogins = ["{owner.login}", "{owner.login} (user 8)"]')
    reply = replace(firewall.client(), user=accounts.create(f"{owner.login} (user 7)")).api("me")
    assert (reply.code, "without the user's number" in reply.error) == ("unauthenticated", True)
    assert "which Odoo does not have" not in firewall.log


def test_a_login_named_only_with_a_number_does_not_fall_into_the_default_role(start_firewall, accounts):
    owner = accounts.create()
    firewall = start_firewall(f'{OPEN}[roles.narrow]\nlogins = ["{owner.login} (user {owner.uid})"]')
    reply = replace(firewall.client(), user=owner).api("me")
    assert (reply.code, "with a user's number" in reply.error) == ("unauthenticated", True)


def test_a_login_with_a_comma_can_be_named_if_odoo_has_it(start_firewall, accounts, name):
    policy = f'{OPEN}[roles.directory]\nlogins = ["cn={name},ou=svc"]'
    finished = start_firewall(policy, serve=False).run("check", check=False)
    assert (finished.returncode, "in quotes of its own" in finished.stderr) == (1, True)
    user = accounts.create(f"cn={name},ou=svc")
    assert replace(start_firewall(policy).client(), user=user).api("me").value["role"] == "directory"


def test_claiming_another_uid_gains_nothing(firewall, odoo):
    agent, admin = odoo.users["agent"], odoo.users["admin"]
    assert count(firewall.client("jsonrpc", "admin"), "res.country").value > 0
    for uid in (admin.uid, 1, 0, -1, 2**31 - 1, 2**40, False):
        impostor = replace(firewall.client("jsonrpc"), user=replace(agent, uid=uid))
        assert count(impostor, "res.country").code == "unauthenticated", uid
    assert count(firewall.client("jsonrpc"), "res.country", context={"uid": admin.uid}).code == "model_not_allowed"


def test_a_wrong_password_gets_false_as_from_odoo(firewall, odoo):
    assert log_in(firewall, "agent", "wrong").value is False
    assert log_in(firewall, "agent", odoo.users["agent"].password).value == odoo.users["agent"].uid


def test_a_key_revoked_in_odoo_stops_working_at_once_for_replays_too(start_firewall, accounts, odoo, name):
    user, protocols = accounts.create(), ["xmlrpc", "api"] + ["json2"] * (odoo.version >= 19)
    clients = [replace(start_firewall(OPEN).client(protocol), user=user) for protocol in protocols]

    def create(client):
        return client.call("res.partner", "create", vals_list=[{"name": name}], headers={"Idempotency-Key": name})

    assert all(create(client).value == create(client).value for client in clients)
    accounts.revoke_key(user)
    for client in clients:
        assert create(client).code == count(client).code == "unauthenticated"


def test_guessing_a_password_is_throttled_and_others_go_on(start_firewall, relay, odoo):
    firewall = start_firewall(OPEN, upstream=relay.url, trusted_proxies="127.0.0.1")
    agent, guesser = odoo.users["agent"], {"X-Forwarded-For": "203.0.113.9"}
    assert log_in(firewall, "agent", agent.password).value == agent.uid
    # Answered for Odoo, whose own cool-down would otherwise lock the other tests out.
    refused = b'{"jsonrpc": "2.0", "id": 1, "result": false}'
    relay.inject(Fault("guess ", times=15, forward=False, answer=(200, "application/json", refused)))

    replies = [log_in(firewall, "agent", f"guess {number}", guesser) for number in range(15)]

    assert [reply.code for reply in replies] == [None] * 10 + ["rate_limited"] * 5
    assert len([seen for seen in relay.requests if "guess " in seen]) == 10
    assert log_in(firewall, "agent", agent.password, guesser).code == "rate_limited"
    assert log_in(firewall, "agent", agent.password).value == agent.uid
    assert count(firewall.client(), headers=guesser).value > 0


def test_no_credential_reaches_the_log_or_the_store(start_firewall, odoo, protocol):
    firewall, agent = start_firewall(OPEN, env={"FIREWALL_LOG": "trace"}), odoo.users["agent"]
    wrong = replace(agent, api_key="0123456789abcdef" * 2 + "01234567")
    assert count(firewall.client(protocol), "sale.order").code == "model_not_allowed"
    assert count(replace(firewall.client(protocol), user=wrong)).code == "unauthenticated"
    assert log_in(firewall, "typed-as-the-login", "x").value is False
    firewall.stop()

    kept = firewall.log.encode() + b"".join(file.read_bytes() for file in (firewall.directory / "store").iterdir())
    assert b"unauthenticated" in kept
    for secret in (agent.api_key, wrong.api_key, odoo.users["admin"].api_key, "typed-as-the-login"):
        assert secret.encode() not in kept
