"""Scrubbed text, read-only fields, and deletes that look like writes."""

import pytest

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["*"]
write = ["res.partner", "sale.order*"]
read_only = ["sale.order.state"]
scrub = [
  { fields = ["res.partner.function", "mail.message.body"], patterns = ["email", "phone", "iban"] },
  { fields = ["res.partner.ref"], regex = ["CASE-[0-9]+"] },
]

[roles.cleaner]
logins = ["admin"]
read = ["*"]
write = ["sale.order*"]
delete = ["sale.order.line"]
"""
TEXT = "Ask ann@scrub.example or +32 470 12 34 56, pay BE71 0961 2345 6769 today"
SCRUBBED = "Ask [redacted] or [redacted], pay [redacted] today"


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture
def client(firewall, protocol):
    return firewall.client(protocol)


@pytest.fixture(scope="module")
def contact(odoo):
    return odoo.call("res.partner", "create", {"name": "Scrubbed", "function": TEXT, "ref": "See CASE-1234."})


def test_scrubbed_text_is_read_without_what_the_patterns_match(client, contact):
    read = client.call("res.partner", "read", [contact], fields=["function", "ref"])
    assert read.value == [{"id": contact, "function": SCRUBBED, "ref": "See [redacted]."}]


def test_a_known_copy_is_readable_once_it_is_scrubbed(client, planted):
    (message,) = client.call("mail.message", "read", [planted.ids["message"]], fields=["body"]).value
    assert "Call [redacted]" in message["body"]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("search", {"domain": [["function", "ilike", "ann@"]]}),
        ("search", {"domain": [["parent_id.function", "ilike", "ann@"]]}),
        ("search", {"domain": [], "order": "function"}),
        ("read_group", {"domain": [], "fields": ["id"], "groupby": ["function"]}),
    ],
)
def test_a_scrubbed_field_cannot_be_filtered_sorted_or_grouped(client, method, arguments):
    assert client.call("res.partner", method, **arguments).code == "field_hidden"


@pytest.mark.usefixtures("contact")
def test_a_name_search_skips_a_scrubbed_field(client, odoo):
    assert odoo.call("res.partner", "name_search", "CASE-1234")
    assert client.call("res.partner", "name_search", name="CASE-1234").value == []


def test_writing_scrubbed_text_back_is_refused_so_nothing_is_lost(client, odoo, contact):
    assert client.call("res.partner", "write", [contact], vals={"function": f"{SCRUBBED}!"}).code == "field_hidden"
    assert odoo.call("res.partner", "read", [contact], ["function"])[0]["function"] == TEXT


@pytest.fixture(scope="module")
def new_order(odoo, contact):
    """Each call gives a draft order and its two lines."""

    def create():
        lines = [[0, 0, {"display_type": "line_note", "name": name}] for name in ("First", "Second")]
        order = odoo.call("sale.order", "create", {"partner_id": contact, "order_line": lines})
        return order, lines_of(odoo, order)

    return create


@pytest.fixture(scope="module")
def untouched_order(new_order):
    return new_order()


def lines_of(odoo, order):
    return odoo.call("sale.order.line", "search", [["order_id", "=", order]])


def test_a_read_only_field_is_read_and_filtered_but_never_written(client, contact, untouched_order):
    order, _ = untouched_order
    attempts = [
        client.call("sale.order", "write", [order], vals={"state": "sale"}),
        client.call("sale.order", "copy", [order], default={"state": "sale"}),
        client.call("sale.order", "create", vals_list={"partner_id": contact}, context={"default_state": "sale"}),
        client.call("sale.order", "load", fields=[".id", "state"], data=[[str(order), "sale"]]),
        client.call("res.partner", "write", [contact], vals={"sale_order_ids": [[1, order, {"state": "sale"}]]}),
    ]
    assert [reply.code for reply in attempts] == ["field_read_only"] * len(attempts)
    drafts = [["id", "=", order], ["state", "=", "draft"]]
    read = client.call("sale.order", "search_read", domain=drafts, fields=["state"])
    assert read.value == [{"id": order, "state": "draft"}]


DELETES = {
    "delete": lambda lines: [[2, lines[1]]],
    "unlink": lambda lines: [[3, lines[1]]],
    "clear": lambda _: [[5]],
    "set": lambda lines: [[6, 0, lines[:1]]],
    "bare ids": lambda lines: lines[:1],
    "false": lambda _: False,
}


@pytest.mark.parametrize("commands", DELETES.values(), ids=DELETES)
def test_dropping_lines_from_a_one2many_needs_the_right_to_delete_them(client, odoo, untouched_order, commands):
    order, lines = untouched_order
    reply = client.call("sale.order", "write", [order], vals={"order_line": commands(lines)})
    assert reply.code == "model_not_allowed" and "sale.order.line" in reply.error
    assert lines_of(odoo, order) == lines


@pytest.mark.parametrize("commands", DELETES.values(), ids=DELETES)
def test_a_role_that_may_delete_lines_can_drop_them(firewall, odoo, new_order, commands):
    order, lines = new_order()
    assert (
        firewall.client("api", "admin").call("sale.order", "write", [order], vals={"order_line": commands(lines)}).value
    )
    assert odoo.call("sale.order.line", "search", [["id", "=", lines[1]]]) == []
