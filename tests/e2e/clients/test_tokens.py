"""A firewall token works wherever a key does, and only through the firewall."""

import asyncio
import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import mcp
import pytest

from harness import binary, request

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
read = ["res.partner"]

[roles.countries]
read = ["res.country"]
"""


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def holder(firewall, odoo):
    return issue(firewall, odoo.users["agent"], "--role", "countries")


def issue(firewall, user, *options):
    """The user, holding a new token in place of the key."""
    firewall.env["FIREWALL_CLIENT_KEY"] = user.api_key
    return replace(user, api_key=firewall.run("token", "create", user.login, *options).stdout.strip())


def listed(firewall, label):
    tokens = map(json.loads, firewall.run("token", "list", "--json").stdout.splitlines())
    return next(token for token in tokens if token["label"] == label)


def count(server, user, model="res.country", protocol="api"):
    return replace(server.client(protocol), user=user).call(model, "search_count", domain=[])


def test_a_token_works_with_its_own_role_and_odoo_refuses_it(firewall, odoo, holder, protocol):
    assert count(firewall, holder, protocol=protocol).value == odoo.call("res.country", "search_count", [])
    assert count(firewall, holder, "res.partner", protocol).code == "model_not_allowed"
    assert count(odoo, holder, protocol=protocol).error is not None


def test_a_token_is_a_bearer_on_any_version_and_a_password_at_the_web_login(firewall, odoo, holder):
    me = request(f"{firewall.url}/firewall/v1/me", headers={"Authorization": f"Bearer {holder.api_key}"}).json()
    assert (me["login"], me["role"]) == ("agent", "countries")

    params = {"db": odoo.database, "login": "agent", "password": holder.api_key}
    cookie = request(f"{firewall.url}/web/session/authenticate", {"params": params}).headers["Set-Cookie"]
    call = {"params": {"model": "res.country", "method": "search_count", "args": [[]], "kwargs": {}}}
    assert request(f"{firewall.url}/web/dataset/call_kw", call, {"Cookie": cookie}).json()["result"] > 0


def test_a_token_works_in_mcp(firewall, odoo, holder):
    settings = {"ODOO_URL": firewall.url, "ODOO_DB": odoo.database, "ODOO_API_KEY": holder.api_key}
    server = mcp.StdioServerParameters(command=str(binary("odoo-firewall-mcp")), env=settings)

    async def count_countries():
        async with mcp.Client(server) as client:
            arguments = {"model": "res.country", "method": "search_count", "args_json": "[[]]"}
            return json.loads((await client.call_tool("execute_method", arguments)).content[0].text)

    assert asyncio.run(count_countries())["result"] == odoo.call("res.country", "search_count", [])


def test_a_token_does_not_pass_for_another_login(firewall, odoo, holder):
    assert count(firewall, replace(holder, uid=odoo.users["admin"].uid), protocol="jsonrpc").code == "unauthenticated"


def test_a_token_has_stopped_working_when_revoke_returns(firewall, odoo):
    user = issue(firewall, odoo.users["agent"], "--label", "to revoke")
    assert count(firewall, user, "res.partner").value > 0
    firewall.run("token", "revoke", listed(firewall, "to revoke")["id"])
    for protocol in ("api", "xmlrpc"):
        assert "revoked" in count(firewall, user, "res.partner", protocol).error
    assert listed(firewall, "to revoke")["state"] == "revoked"


def test_a_token_in_use_expires_on_time(firewall, odoo):
    user = issue(firewall, odoo.users["agent"], "--expires-in", "4s", "--label", "brief")
    issued = time.monotonic()
    assert count(firewall, user, "res.partner").value > 0
    time.sleep(max(0, issued + 4 - time.monotonic()))
    assert "expired" in count(firewall, user, "res.partner").error
    assert listed(firewall, "brief")["state"] == "expired"


def test_a_token_ends_with_the_odoo_key_behind_it(firewall, accounts):
    owner = accounts.create()
    user = issue(firewall, owner)
    assert count(firewall, user, "res.partner").value > 0
    accounts.revoke_key(owner)
    assert count(firewall, user, "res.partner").code == "unauthenticated"


def test_the_store_holds_neither_the_token_nor_the_key(firewall, odoo, holder):
    kept = b"".join(file.read_bytes() for file in (firewall.directory / "store").iterdir())
    assert b"countries" in kept
    assert holder.api_key.encode() not in kept
    assert odoo.users["agent"].api_key.encode() not in kept


def test_editing_a_tokens_role_in_the_store_voids_it(firewall, odoo):
    user = issue(firewall, odoo.users["agent"], "--role", "countries", "--label", "edited")
    with closing(sqlite3.connect(firewall.store)) as store, store:
        assert store.execute("UPDATE tokens SET role = 'default' WHERE label = 'edited'").rowcount == 1
    assert count(firewall, user, "res.partner").code == "unauthenticated"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["create", "agent", "--role", "contries"], "countries"),
        (["create", "agent", "--expires-in", "soon"], "90d"),
        (["create", "admin"], "refused the login"),
        (["revoke", "nonesuch"], "token list"),
    ],
)
def test_a_mistake_in_a_token_command_names_the_way_out(firewall, odoo, command, words):
    firewall.env["FIREWALL_CLIENT_KEY"] = odoo.users["agent"].api_key
    finished = firewall.run("token", *command, check=False)
    assert (finished.returncode != 0, finished.stdout, words in finished.stderr) == (True, "", True), finished.stderr
