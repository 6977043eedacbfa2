"""On Odoo 14 a home address is a contact, and contacts are searched by SQL of their own."""

import secrets

import pytest

pytestmark = pytest.mark.only14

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


def test_a_batch_cannot_point_a_record_at_a_home_address_and_then_export_it(start_firewall, ids):
    steps = [
        {"model": "sale.order", "method": "create", "args": [{"partner_id": ids["home"]}]},
        {"model": "sale.order", "method": "export_data", "args": [[{"$ref": 0}], ["partner_id/street"]]},
    ]
    assert start_firewall(POLICY).client().api("batch", {"operations": steps}).code == "field_hidden"


@pytest.fixture(scope="module")
def no_emails(start_module_firewall, odoo):
    contacts = [
        {"name": "A by reference", "ref": WORD},
        {"name": "B by tax number", "vat": WORD.upper()},
        {"name": "C by a longer tax number", "vat": f"X{WORD}"},
        {"name": f"Z {WORD}", "is_company": True, "child_ids": [[0, 0, {"name": "Clerk"}]]},
    ]
    for contact in odoo.call("res.partner", "create", contacts):
        odoo.call("crm.lead", "create", {"name": WORD, "partner_id": contact})
    return start_module_firewall('[roles.default]\nread = ["*"]\nhide = ["res.partner.email"]').client("jsonrpc")


@pytest.mark.parametrize(
    ("operator", "text"),
    [
        *((operator, WORD) for operator in ("ilike", "like", "=", "=ilike", "not ilike", "!=")),
        ("ilike", f"{WORD[:3]}-{WORD[3:]}"),
        ("=like", f"%{WORD}"),
    ],
)
def test_a_search_by_name_that_needs_no_email_gets_exactly_odoos_answer(no_emails, odoo, operator, text):
    ours = [["id", "in", odoo.call("res.partner", "search", [], order="id desc", limit=20)]]
    calls = [("res.partner", "name_search", text, ours, operator, limit) for limit in (1, 20)]
    for call in [*calls, ("crm.lead", "search", [["name", "=", WORD], ["partner_id", operator, text]])]:
        direct = odoo.call(*call)
        assert direct and no_emails.execute(*call).value == direct, call
