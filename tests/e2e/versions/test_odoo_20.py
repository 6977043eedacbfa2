"""Odoo 20 and saas~19.x, through a relay that makes Odoo 19 look like them."""

import base64
import json
import shutil
import uuid
from functools import cache
from xmlrpc.client import ServerProxy

import pytest

from e2e.mcp_frontend.mcp_harness import Vendor, connect, settings, stdio
from harness.client import Client
from harness.odoo20 import Odoo20, Original

pytestmark = [pytest.mark.since(19), pytest.mark.until(19)]

VERSIONS = {"saas~19.2": (19, 2), "saas~19.5": (19, 5), "20": (20, 0)}
IBAN = "BE71096123456769"
POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["*"]
write = ["*"]
delete = ["*"]
call = ["*.action_*"]
approve = ["crm.lead.unlink"]
"""
# Attachments can hold hidden values, so only a role that hides nothing reads their content.
FILES_POLICY = """
[roles.default]
read = ["*"]
write = ["ir.attachment"]
delete = ["ir.attachment"]
"""

each_version = pytest.mark.parametrize("version", VERSIONS)


def fresh() -> str:
    return f"Twenty {uuid.uuid4().hex}"


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def last_change(firewall):
    return [entry for entry in firewall.audit() if entry["kind"] == "write"][-1]["writes"][0]


def stored_bytes(firewall) -> bytes:
    return b"".join(path.read_bytes() for path in firewall.directory.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def relay_for(odoo):
    """20 is played without /jsonrpc, so all that passes there has gone over JSON-2."""
    original = Original(odoo)
    relays = {name: Odoo20(original, number, json_rpc=name != "20").start() for name, number in VERSIONS.items()}
    yield relays.get
    for relay in relays.values():
        relay.stop()


@pytest.fixture(scope="module")
def firewall_on(start_module_firewall, relay_for):
    """One firewall for each version and policy. Only the first on a version reads the schema."""

    @cache
    def store(version):
        first = start_module_firewall(upstream=relay_for(version).url, empty_store=True)
        first.stop()
        return first.directory / "store"

    @cache
    def start(version, policy=POLICY):
        firewall = start_module_firewall(policy, upstream=relay_for(version).url, empty_store=True, serve=False)
        shutil.copytree(store(version), firewall.directory / "store", dirs_exist_ok=True)
        return firewall.start()

    return start


@pytest.fixture(scope="module")
def bank_account(odoo):
    holder = odoo.call("res.partner", "create", {"name": fresh()})
    return odoo.call("res.partner.bank", "create", {"partner_id": holder, "acc_number": IBAN}, login="admin")


@each_version
def test_the_built_in_policy_hides_the_iban_and_serves_the_rest(firewall_on, relay_for, odoo, bank_account, version):
    fields = ["account_number", "sanitized_account_number", "display_name"]
    direct = Client(relay_for(version).url, odoo.database, odoo.users["agent"], "json2")
    [bare] = direct.call("res.partner.bank", "read", [bank_account], fields=fields).value
    assert [IBAN in bare[name].replace(" ", "") for name in fields] == [True] * 3

    client = firewall_on(version, None).client("xmlrpc")
    for asked in ([*fields, "holder_name"], []):
        reply = client.call("res.partner.bank", "read", [bank_account], fields=asked)
        assert reply.value[0]["holder_name"].startswith("Twenty ")
        assert IBAN not in reply.text.replace(" ", "")
    assert client.call("res.partner.bank", "search", domain=[[fields[0], "like", "BE71"]]).code == "field_hidden"


@each_version
def test_check_is_clean_and_doctor_names_the_full_version(firewall_on, version):
    firewall = firewall_on(version, None)
    checked = firewall.run("check").stdout
    assert f"on Odoo {version}." in checked and "warning:" not in checked
    assert f"version {version} at" in firewall.run("doctor").stdout


def test_web_unlink_needs_leave_to_delete(firewall_on, odoo):
    partner = odoo.call("res.partner", "create", {"name": fresh()})
    client = firewall_on("20", '[roles.default]\nread = ["*"]\ncall = ["res.partner.*"]').client("json2")
    assert client.call("res.partner", "web_unlink", [partner]).code == "model_not_allowed"
    assert odoo.call("res.partner", "search_count", [["id", "=", partner]]) == 1


def test_web_unlink_waits_for_approval_and_is_audited_with_the_old_values(firewall_on, odoo):
    firewall, name = firewall_on("20"), fresh()
    lead = odoo.call("crm.lead", "create", {"name": name}, login="admin")
    delete = ("crm.lead", "web_unlink", [lead])
    held = firewall.client(login="admin").execute(*delete)
    assert held.code == "approval_required"
    firewall.run("approvals", "approve", held.headers["Firewall-Approval-Id"], "--operator", "Treasurer")

    assert firewall.client(login="admin").execute(*delete).value is True
    change = last_change(firewall)
    assert (change["action"], change["before"][0]["name"]) == ("delete", name)
    assert odoo.call("crm.lead", "search_count", [["id", "=", lead]], login="admin") == 0


def test_an_atomic_batch_takes_web_unlink(firewall_on, odoo):
    firewall, partner = firewall_on("20"), odoo.call("res.partner", "create", {"name": fresh()})
    delete = {"model": "res.partner", "method": "web_unlink", "args": [[partner]]}
    failing = {"model": "res.partner", "method": "create", "args": [{"name": False}]}
    renaming = {"model": "res.partner", "method": "write", "args": [[partner], {"ref": "last"}]}
    firewall.run("install")
    try:
        assert firewall.client().api("batch", {"operations": [delete, failing]}).error is not None
        assert odoo.call("res.partner", "search_count", [["id", "=", partner]]) == 1
        assert firewall.client().api("batch", {"operations": [renaming, delete]}).error is None
        assert odoo.call("res.partner", "search_count", [["id", "=", partner]]) == 0
    finally:
        firewall.run("uninstall")


@pytest.mark.parametrize("version", ["saas~19.5", "20"])
def test_read_group_gives_tuples_and_no_hidden_field(firewall_on, odoo, protocol, version):
    client, parent = firewall_on(version).client(protocol), odoo.call("res.partner", "create", {"name": fresh()})
    people = [{"name": fresh(), "parent_id": parent, "ref": ref, "color": 2} for ref in "aabbbc"]
    ids, domain = odoo.call("res.partner", "create", people), [["parent_id", "=", parent]]

    def groups(**named):
        return client.call("res.partner", "read_group", domain=domain, **named)

    assert groups(aggregates=["__count", "color:sum"]).value == [[6, 12]]
    assert groups(groupby=["parent_id"], aggregates=["id:recordset"]).value == [[parent, ids]]
    often = groups(groupby=["ref"], aggregates=["__count"], having=[["__count", ">", 1]], order="color:sum desc")
    assert often.value == [["b", 3], ["a", 2]]
    for way in (
        {"groupby": ["parent_id.email"]},
        {"aggregates": ["email:max"]},
        {"groupby": ["ref"], "having": [["email:max", ">", "m"]]},
        {"groupby": ["ref"], "order": "email:max"},
    ):
        assert groups(**way).code == "field_hidden", way


def test_where_read_group_is_absent_the_refusal_names_what_works(firewall_on):
    client = firewall_on("saas~19.2").client("xmlrpc")
    assert "`formatted_read_group`" in client.execute("res.partner", "read_group", [], ["__count"], []).error
    assert client.execute("res.partner", "formatted_read_group", [], [], ["__count"]).value[0]["__count"] > 0


@pytest.mark.parametrize(
    ("version", "field", "as_object"), [("saas~19.2", "datas", False), ("saas~19.5", "raw", False), ("20", "raw", True)]
)
def test_a_file_is_written_and_read_and_stays_out_of_the_audit(firewall_on, version, field, as_object):
    firewall, old, new = firewall_on(version, FILES_POLICY), fresh() * 20, fresh() * 20
    client = firewall.client("xmlrpc")

    def file(text):
        return {field: {"filename": "note.txt", "content": encoded(text)} if as_object else encoded(text)}

    attachment = client.execute("ir.attachment", "create", {"name": "note.txt"} | file(old)).value
    assert client.execute("ir.attachment", "write", [attachment], file(new)).value
    change = last_change(firewall)
    read = client.execute("ir.attachment", "read", [attachment], [field]).value[0][field]
    assert client.execute("ir.attachment", "unlink", [attachment]).value

    assert change["values"] == {field: f"[binary, {len(encoded(new))} characters]"}
    if field == "raw":
        assert read == {"content": encoded(new), "size": len(new)}
        # Only the size came from Odoo.
        assert change["before"][0][field] == f"[binary, {len(old)} bytes]"
    else:
        assert read == encoded(new)
    kept = stored_bytes(firewall) + json.dumps(firewall.audit()).encode()
    assert [text for text in (old, new, encoded(old), encoded(new)) if text[:40].encode() in kept] == []


@pytest.mark.parametrize("mode", ["tax_excluded", "tax_included"])
def test_an_order_is_read_and_billed_in_its_own_tax_mode(firewall_on, relay_for, odoo, mode):
    vendor, relay, included = Vendor(odoo), relay_for("20"), mode == "tax_included"
    tax = {"name": fresh(), "amount": 7, "type_tax_use": "purchase", "price_include_override": included and mode}
    tax = odoo.call("account.tax", "create", tax)
    relay.taxes_by_document.add(tax)
    number = vendor.order({"price_unit": 107 if included else 100, "tax_ids": [[6, 0, [tax]]]})
    client = firewall_on("20").client()
    [order] = odoo.call("purchase.order", "search", [["name", "=", number]])
    assert client.execute("purchase.order", "write", [order], {"document_tax_mode": mode}).value

    with connect(stdio(settings(firewall_on("20")))) as agent:
        assert agent.call("get_purchase_order", number=number)["open_amount"] == "1000.00"
        invoice = vendor.invoice(purchase_order=number, gross_amount="356.66", tax_amount="23.33", confirm=True)
        assert agent.call("post_vendor_invoice", **invoice)["posted"]
        assert agent.call("get_purchase_order", number=number)["open_amount"] == "666.67"

    assert vendor.totals() == [("posted", 356.66, 23.33)]
    [bill] = client.execute("account.move", "read", [vendor.bills()[0]["id"]], ["document_tax_mode"]).value
    assert bill["document_tax_mode"] == mode
    assert odoo.call("account.move.line", "search", [["move_id", "=", bill["id"]], ["name", "=", "Rounding"]]) == []


def test_every_protocol_works_without_odoos_old_routes(firewall_on, relay_for, odoo, protocol):
    client, relay, name = firewall_on("20").client(protocol), relay_for("20"), fresh()
    relay.clear()
    assert client.call("res.partner", "create", vals_list={"name": name}).error is None
    [found] = client.call("res.partner", "search_read", domain=[["name", "=", name]], fields=["name", "email"]).value
    assert found == {"id": found["id"], "name": name}
    assert client.call("res.partner", "action_archive", [found["id"]]).error is None
    assert odoo.call("res.partner", "read", [found["id"]], ["active"])[0]["active"] is False
    assert [seen.path for seen in relay.requests if "rpc" in seen.path] == []


def test_an_xmlrpc_client_logs_in_without_odoos_old_routes(firewall_on, odoo):
    agent = odoo.users["agent"]
    with ServerProxy(f"{firewall_on('20').url}/xmlrpc/2/common") as common:
        assert common.version()["server_version"] == "20.0"
        assert common.authenticate(odoo.database, "agent", agent.api_key, {}) == agent.uid
        assert common.authenticate(odoo.database, "admin", agent.api_key, {}) is False
