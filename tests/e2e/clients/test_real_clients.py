"""Unmodified client libraries, given only the firewall's address."""

import json
import subprocess
import xmlrpc.client
from pathlib import Path
from urllib.parse import urlsplit

import odoolib
import odooly
import odoorpc
import pytest

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["*"]
write = ["res.partner"]
delete = ["res.partner"]
"""
BY_EMAIL = [("email", "ilike", "@")]


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def contact(odoo):
    (found,) = odoo.call("res.partner", "read", [odoo.ref("base.res_partner_3")], ["name", "email", "country_id"])
    assert "@" in found["email"]
    return found


def assert_shown_without_email(row, contact):
    assert row["name"] == contact["name"]
    assert contact["email"] not in repr(row)


@pytest.mark.odoo14
def test_xmlrpc_client_works(firewall, odoo, contact, name):
    common, models = (xmlrpc.client.ServerProxy(f"{firewall.url}/xmlrpc/2/{path}") for path in ("common", "object"))
    password = odoo.users["agent"].password
    uid = common.authenticate(odoo.database, "agent", password, {})

    def partners(method, *args):
        return models.execute_kw(odoo.database, uid, password, "res.partner", method, list(args))

    assert_shown_without_email(partners("read", [contact["id"]])[0], contact)
    created = partners("create", {"name": name})
    assert partners("write", [created], {"city": "Ghent"}) is True
    assert partners("search", [("name", "=", name), ("city", "=", "Ghent")]) == [created]
    assert partners("unlink", [created]) is True
    with pytest.raises(xmlrpc.client.Fault, match="field_hidden"):
        partners("search", BY_EMAIL)


@pytest.mark.odoo14
def test_odoorpc_works(firewall, odoo, contact, name):
    client = odoorpc.ODOO("127.0.0.1", port=urlsplit(firewall.url).port)
    assert client.db.list() == [odoo.database]
    client.login(odoo.database, "agent", odoo.users["agent"].password)
    partners = client.env["res.partner"]

    browsed = partners.browse(contact["id"])
    assert_shown_without_email({field: values.get(browsed.id) for field, values in browsed._values.items()}, contact)
    assert browsed.country_id.name == contact["country_id"][1]
    assert client.env.user.id == odoo.users["agent"].uid
    created = partners.browse(partners.create({"name": name}))
    created.city = "Ghent"
    assert partners.search([("name", "=", name), ("city", "=", "Ghent")]) == [created.id]
    assert created.unlink() is True
    with pytest.raises(odoorpc.error.RPCError, match="field_hidden"):
        partners.search(BY_EMAIL)


@pytest.mark.odoo14
@pytest.mark.parametrize(
    ("protocol", "exception"), [("xmlrpc", xmlrpc.client.Fault), ("jsonrpc", Exception), ("json2", Exception)]
)
def test_odoo_client_lib_works(firewall, odoo, contact, name, protocol, exception):
    # On JSON-2 it needs Odoo's API documentation, which Odoo shows only to administrators.
    user = odoo.users["admin" if protocol == "json2" else "agent"]
    port = urlsplit(firewall.url).port
    connection = odoolib.get_connection("127.0.0.1", protocol, port, odoo.database, user.login, user.api_key)
    partners = connection.get_model("res.partner")

    assert_shown_without_email(partners.search_read([("id", "=", contact["id"])])[0], contact)
    created = partners.create([{"name": name}])
    assert partners.write(created, {"city": "Ghent"}) is True
    assert partners.search([("name", "=", name), ("city", "=", "Ghent")]) == created
    assert partners.unlink(created) is True
    with pytest.raises(exception, match=r"field_hidden|Access denied"):
        partners.search(BY_EMAIL)


@pytest.mark.odoo14
@pytest.mark.parametrize(("protocol", "path"), [("web", ""), ("json2", ""), ("jsonrpc", "/jsonrpc")])
def test_odooly_works(firewall, odoo, contact, name, protocol, path):
    agent = odoo.users["agent"]
    secret = {"api_key": agent.api_key} if protocol == "json2" else {"password": agent.password}
    odooly.Env._cache.clear()
    partners = odooly.Client(firewall.url + path, odoo.database, "agent", **secret).env["res.partner"]

    assert_shown_without_email(partners.browse(contact["id"]).read(), contact)
    assert partners.browse(contact["id"]).country_id.name == contact["country_id"][1]
    created = partners.create([{"name": name}])
    assert created.write({"city": "Ghent"}) is True
    assert partners.search([f"name = {name}", "city = Ghent"]).ids == created.ids
    assert created.unlink() is True
    with pytest.raises(odooly.ServerError, match="field_hidden"):
        len(partners.search(BY_EMAIL))


@pytest.mark.odoo14
def test_odoo_await_works(firewall, odoo, contact, name):
    agent, script = odoo.users["agent"], Path(__file__).with_name("odoo_await.mjs")
    command = ["node", script, firewall.url, odoo.database, agent.login, agent.api_key, name, str(contact["id"])]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout.splitlines()[-1])

    assert_shown_without_email(seen["browsed"], contact)
    assert (seen["uid"], seen["city"], seen["left"], seen["code"]) == (agent.uid, "Ghent", [], 4)
    assert seen["message"].startswith("[field_hidden]")
