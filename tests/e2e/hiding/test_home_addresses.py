"""Up to Odoo 16 a home address is a contact."""

import secrets
from dataclasses import replace

import pytest

from harness import User

pytestmark = [pytest.mark.odoo14, pytest.mark.until(16)]

POLICY = '[roles.default]\npacks = ["hr-private"]\nread = ["*"]\nwrite = ["*"]\n'
WORD = f"q{secrets.token_hex(4)}"
SECRET = f"home{secrets.token_hex(4)}"
HOME = {"street": SECRET, "city": SECRET, "email": f"{SECRET}@example.com"}


@pytest.fixture(scope="module")
def client(start_module_firewall):
    return start_module_firewall(POLICY).client("jsonrpc")


@pytest.fixture(scope="module")
def ids(odoo):
    firm = odoo.call("res.partner", "create", {"name": "Firm", "is_company": True, "street": "Open Road"})
    home = odoo.call("res.partner", "create", {"name": "Home", "type": "private", "parent_id": firm, **HOME})
    yield {"firm": firm, "home": home, "order": odoo.call("sale.order", "create", {"partner_id": home})}
    odoo.call("res.partner", "write", [home], {"type": "other"})


def ways(ids):
    firm, home, order = ids["firm"], ids["home"], ids["order"]
    both = [["id", "in", [firm, home]]]
    return {
        "read": ("res.partner", "read", [home], ["street", "email_normalized", "contact_address", "email_formatted"]),
        "all fields": ("res.partner", "search_read", both, []),
        "filter": ("res.partner", "search_read", [["street", "=", SECRET]], ["name"]),
        "negated filter": ("res.partner", "search_count", [*both, "!", ["street", "=", SECRET]]),
        "path": ("sale.order", "search", [["partner_id.street", "=", SECRET]]),
        "path through lines": ("res.partner", "search", [["child_ids.street", "=", SECRET]]),
        "name search": ("res.partner", "name_search", SECRET),
        "text on a relation": ("sale.order", "search", [["partner_id", "ilike", SECRET]]),
        "children by name": ("res.partner", "search", [["id", "child_of", f"{SECRET}@"]]),
        "parents by name": ("res.partner", "search", [["id", "parent_of", f"{SECRET}@"]]),
        "order": ("res.partner", "search", both, 0, 2, "street"),
        "group": ("res.partner", "read_group", both, ["id:count"], ["city"]),
        "aggregate": ("res.partner", "read_group", both, ["streets:array_agg(street)"], []),
        "export": ("res.partner", "export_data", [home], ["street"]),
        "export through a relation": ("sale.order", "export_data", [order], ["partner_id/street"]),
        "copy": ("res.partner", "copy_data", [home]),
        "onchange": ("crm.lead", "onchange", [], {"partner_id": home, "street": False}, "partner_id",
                     {"partner_id": "1", "street": ""}),
    }  # fmt: skip


@pytest.mark.parametrize("way", ways({"firm": 0, "home": 0, "order": 0}))
def test_no_call_tells_two_home_addresses_apart(client, odoo, ids, way):
    call, answers = ways(ids)[way], []
    for values in ({"street": "A", "city": "A", "email": "a@example.com"}, HOME):
        odoo.call("res.partner", "write", [ids["home"]], values)
        reply = client.execute(*call)
        assert reply.code in (None, "field_hidden") and (reply.code or not reply.error)
        answers.append((without_dates(odoo.call(*call)), without_dates(reply.result)))
    (direct, through), (other_direct, other_through) = answers
    assert direct != other_direct and through == other_through


def without_dates(result):
    rows = result if isinstance(result, list) else [result]
    dates = ("write_date", "__last_update", "message_ids")
    return [{key: row[key] for key in row if key not in dates} if isinstance(row, dict) else row for row in rows]


def test_other_contacts_and_other_fields_are_as_odoo_gives_them(client, ids):
    firm, home = ids["firm"], ids["home"]
    assert client.execute("res.partner", "read", [firm, home], ["name", "street", "zip"]).value == [
        {"id": firm, "name": "Firm", "street": "Open Road", "zip": False},
        {"id": home, "name": "Home", "street": "[redacted]", "zip": False},
    ]
    assert client.execute("res.partner", "export_data", [firm], ["street"]).value == {"datas": [["Open Road"]]}
    assert client.execute("crm.lead", "create", {"name": "Lead", "partner_id": firm}).value


def test_no_write_moves_a_home_address_into_the_open_or_blanks_it(client, ids):
    home = ids["home"]
    writes = [
        ("res.partner", "write", [home], {"type": "other"}),
        ("res.partner", "write", [ids["firm"]], {"child_ids": [[1, home, {"type": "other"}]]}),
        ("res.partner", "load", [".id", "type"], [[str(home), "other"]]),
        ("crm.lead", "load", ["name", "partner_id/.id"], [["Lead", str(home)]]),
        ("res.partner", "copy", [home], {"type": "other"}),
        ("res.partner", "create", {"name": "Child", "parent_id": home}),
        ("crm.lead", "create", {"name": "Lead", "partner_id": home}),
        ("res.partner", "write", [home], {"street": "[redacted]"}),
    ]
    assert [client.execute(*write).code for write in writes] == ["field_hidden"] * len(writes)


def external_id(client, contact):
    return client.execute("res.partner", "export_data", [contact], ["id"]).value["datas"][0][0]


def by_import_or_lines(client, contact, child):
    named = external_id(client, contact)
    return [
        ("res.partner", "load", ["id", "type"], [[named, "other"]]),
        ("res.partner", "load", ["name", "parent_id/.id"], [["Child", str(contact)]]),
        ("res.partner", "load", ["name", "parent_id/id"], [["Child", named]]),
        ("crm.lead", "load", ["name", "partner_id/id"], [["Lead", named]]),
        ("res.partner", "load", [".id", "child_ids/name"], [[str(contact), "Child"]]),
        ("res.partner", "load", ["id", "child_ids/name"], [[named, "Child"]]),
        ("res.partner", "write", [contact], {"child_ids": [[0, 0, {"name": "Child"}]]}),
        ("res.partner", "write", [contact], {"child_ids": [[4, child]]}),
        ("res.partner", "write", [contact], {"opportunity_ids": [[0, 0, {"name": "Lead"}]]}),
    ]


def test_imports_and_lines_are_refused_for_a_home_address_and_run_for_any_other(client, odoo, ids):
    other, child = odoo.call("res.partner", "create", [{"name": "Open"}, {"name": "Child"}])
    for write in by_import_or_lines(client, ids["home"], child):
        assert client.execute(*write).code == "field_hidden", write
    for write in by_import_or_lines(client, other, child):
        result = client.execute(*write).value
        assert result is True or result["ids"], write
    assert client.execute("res.partner", "load", ["id", "name", "type"], [[f"new_{WORD}", "New", "other"]]).value["ids"]


def test_an_import_finds_no_home_address_by_its_name_or_email(client, odoo, ids):
    writes = [
        ("res.partner", "load", ["name", "parent_id"], [["Child", "Firm, Home"]]),
        ("res.partner", "load", ["name", "parent_id/.id"], [["Child", f"0_{ids['home']}"]]),
        ("res.partner", "load", ["name", "child_ids", "child_ids/type"], [["Parent", "Firm, Home", "other"]]),
        ("sale.order", "load", ["partner_id"], [[HOME["email"]]]),
        ("sale.order", "load", ["partner_id"], [["nobody@example.com"]]),
    ]
    assert [client.execute(*write).code for write in writes] == ["field_hidden"] * len(writes)
    odoo.call("res.partner", "create", {"name": f"Buyer {SECRET[4:]}"})
    assert client.execute("sale.order", "load", ["partner_id"], [[f"Buyer {SECRET[4:]}"]]).value["ids"]


def test_a_caller_who_cannot_see_a_home_address_cannot_have_odoo_copy_it(client, odoo, ids):
    groups = [[6, 0, [odoo.ref("base.group_user"), odoo.ref("sales_team.group_sale_salesman")]]]
    values = {"name": "Seller", "login": SECRET[4:], "password": SECRET, "groups_id": groups}
    uid = odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
    seller = replace(client, user=User(SECRET[4:], uid, SECRET, SECRET))
    assert seller.execute("res.partner", "search", [["id", "=", ids["home"]]]).value == []
    for contact, code in ((ids["home"], "field_hidden"), (ids["firm"], None)):
        row = ["Lead", external_id(client, contact)]
        assert seller.execute("crm.lead", "create", {"name": "Lead", "partner_id": contact}).code == code
        assert seller.execute("crm.lead", "load", ["name", "partner_id/id"], [row]).code == code


def test_a_sort_or_grouping_gives_all_of_odoos_answer_or_names_the_way_out(client, odoo, ids):
    archived = odoo.call("res.partner", "create", {"name": "Old", "type": "private", "active": False, **HOME})
    both, way_out = [["id", "in", [ids["firm"], ids["home"]]]], ["type", "!=", "private"]
    for method, *rest in (("search_read", ["name"], 0, 5, "email"), ("read_group", ["id:count"], ["city"])):
        assert '["type", "!=", "private"]' in client.execute("res.partner", method, both, *rest).error
    for domain, order in (([*both, way_out], "email"), (both, "zip, id"), ([["id", "in", [1, archived]]], "email")):
        call = ("res.partner", "search", domain, 0, 5, order)
        assert client.execute(*call).value == odoo.call(*call) != []


def test_the_audit_holds_no_home_address_but_keeps_other_addresses(start_firewall):
    firewall = start_firewall(POLICY + 'delete = ["*"]')
    execute, private = firewall.client().execute, {"name": "Home", "type": "private", **HOME}
    firm = execute(
        "res.partner", "create", {"name": "Firm", "street": "Old Road", "child_ids": [[0, 0, private]]}
    ).value
    home = execute("res.partner", "create", private | {"parent_id": firm}).value
    row = ["Home", "Private Address", SECRET]
    assert execute("res.partner", "load", ["name", "type", "street"], [row]).value["ids"]
    assert execute("res.partner", "write", [home], {"street": f"{SECRET} 2"}).value
    assert execute("res.partner", "write", [firm], {"child_ids": [[1, home, {"city": f"{SECRET} 3"}]]}).value
    assert execute("res.partner", "write", [firm], {"street": "New Road"}).value
    assert execute("res.partner", "unlink", [home]).value
    entries = firewall.audit()
    assert SECRET not in str(entries)
    (moved,) = (entry["writes"][0] for entry in entries if "'New Road'" in str(entry))
    assert (moved["before"][0]["street"], moved["values"]) == ("Old Road", {"street": "New Road"})


def test_a_batch_cannot_point_a_record_at_a_home_address_and_then_export_it(start_firewall, ids):
    steps = [
        {"model": "sale.order", "method": "create", "args": [{"partner_id": ids["home"]}]},
        {"model": "sale.order", "method": "export_data", "args": [[{"$ref": 0}], ["partner_id/street"]]},
    ]
    assert start_firewall(POLICY).client().api("batch", {"operations": steps}).code == "field_hidden"
