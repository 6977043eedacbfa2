"""What the audit says about a write, and what it must never say."""

import pytest
from write_samples import (
    OPEN_POLICY,
    field,
    files_holding,
    fresh,
    keyed,
    new_bill,
    new_partner,
    order_values,
    writes_of,
)

pytestmark = pytest.mark.odoo14

TWO_ROLES = (
    OPEN_POLICY
    + """
hide = ["sale.order.line.discount"]
read_only = ["sale.order.state"]

[roles.outsiders]
read = ["res.partner"]
hide = ["res.partner.function"]
"""
)


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(TWO_ROLES)


def test_an_entry_says_who_changed_what_from_what_and_by_which_rule(firewall, odoo, protocol):
    partner = new_partner(odoo, city="Ghent")

    assert firewall.client(protocol).call("res.partner", "write", [partner], vals={"city": "Namur"}).value is True

    entry = writes_of(firewall)[-1]
    who = {name: entry[name] for name in ("login", "role", "address", "outcome", "model", "method", "ids")}
    assert who == {
        "login": "agent",
        "role": "default",
        "address": "127.0.0.1",
        "outcome": "committed",
        "model": "res.partner",
        "method": "write",
        "ids": [partner],
    }
    assert entry["protocol"]
    assert entry["policy_revision"]
    assert "write" in entry["rule"]
    (change,) = entry["writes"]
    assert (change["before"][0]["city"], change["values"]) == ("Ghent", {"city": "Namur"})


def test_a_new_record_is_found_by_its_id_and_a_deleted_one_keeps_its_values(firewall, odoo):
    client = firewall.client()
    partner = client.execute("res.partner", "create", {"name": fresh(), "city": "Liège"}).value
    assert client.execute("res.partner", "unlink", [partner]).value is True

    created, deleted = firewall.audit("--model", "res.partner", "--record", partner)
    assert (created["method"], created["writes"][0]["ids"]) == ("create", [partner])
    assert (deleted["method"], deleted["writes"][0]["before"][0]["city"]) == ("unlink", "Liège")


def test_nested_commands_and_dropped_lines_are_writes_to_their_own_model(firewall, odoo):
    order = odoo.call("sale.order", "create", order_values(odoo, new_partner(odoo), lines=3))
    changed, kept, dropped = field(odoo, "sale.order", order, "order_line")
    commands = [[1, changed, {"product_uom_qty": 5}], [6, 0, [changed, kept]]]

    assert firewall.client().execute("sale.order", "write", [order], {"order_line": commands}).value is True

    lines = {change["action"]: change for change in writes_of(firewall)[-1]["writes"][1:]}
    assert {change["model"] for change in lines.values()} == {"sale.order.line"}
    assert (lines["write"]["ids"], lines["write"]["before"][0]["product_uom_qty"]) == ([changed], 1)
    assert (lines["delete"]["ids"], lines["delete"]["before"][0]["name"]) == ([dropped], "Line 2")


def test_a_write_costs_odoo_one_read_for_each_model_it_touches(start_firewall, relay, odoo):
    client = start_firewall(OPEN_POLICY, upstream=relay.url).client("jsonrpc")
    order = odoo.call("sale.order", "create", order_values(odoo, new_partner(odoo), lines=2))
    commands = [[1, line, {"product_uom_qty": 2}] for line in field(odoo, "sale.order", order, "order_line")]
    assert client.execute("sale.order", "search_count", []).value
    relay.clear()

    assert client.execute("sale.order", "write", [order], {"note": "x", "order_line": commands}).value is True

    as_agent = sorted(relay.calls_by(client.user))
    assert as_agent == [("sale.order", "search_read"), ("sale.order", "write"), ("sale.order.line", "search_read")]


def test_a_method_that_returns_none_succeeds_over_xml_rpc_and_runs_once(firewall, odoo):
    bill = new_bill(odoo, new_partner(odoo), fresh())
    odoo.call("account.move", "action_post", [bill])
    client, key = firewall.client("xmlrpc"), keyed()

    assert client.execute("account.move", "button_draft", [bill], headers=key).value is False
    odoo.call("account.move", "action_post", [bill])
    repeat = client.execute("account.move", "button_draft", [bill], headers=key)

    assert (repeat.value, repeat.headers["Idempotent-Replayed"]) == (False, "true")
    assert field(odoo, "account.move", bill, "state") == "posted"
    entry = writes_of(firewall)[-1]
    assert (entry["outcome"], entry["writes"][0]["before"][0]["state"]) == ("committed", "posted")


def test_a_load_that_fails_with_a_normal_answer_is_audited_as_failed(firewall):
    rows = [[fresh(), "no such type"]]

    assert firewall.client().execute("res.partner", "load", ["name", "type"], rows).value["ids"] is False

    assert writes_of(firewall)[-1]["outcome"] == "failed"


def test_a_write_that_odoo_refuses_gets_its_message_and_is_audited_as_failed(firewall, odoo):
    call = ("res.partner", "write", [new_partner(odoo)], {"name": False})

    assert firewall.client("jsonrpc").execute(*call).error == odoo.client().execute(*call).error

    entry = writes_of(firewall)[-1]
    assert entry["outcome"] == "failed"
    assert "ValidationError" in entry["message"]


@pytest.mark.parametrize(
    ("values", "code", "named"),
    [
        ({"order_line": [[0, 0, {"name": "x", "discount": 50}]]}, "field_hidden", "sale.order.line.discount"),
        ({"state": "sale"}, "field_read_only", "read-only"),
    ],
)
def test_a_forbidden_field_is_refused_in_a_line_as_in_its_order(firewall, odoo, values, code, named):
    order = odoo.call("sale.order", "create", {"partner_id": new_partner(odoo)})

    reply = firewall.client().execute("sale.order", "write", [order], values)

    assert reply.code == code
    assert named in reply.error
    assert odoo.call("sale.order", "read", [order], ["state", "order_line"]) == [
        {"id": order, "state": "draft", "order_line": []}
    ]


def test_a_password_is_nowhere_in_the_store_or_the_log(start_firewall, odoo):
    firewall = start_firewall(OPEN_POLICY.replace('write = ["*"]', 'write = ["res.users"]'))
    password = fresh("x1")

    for protocol in ("api", "xmlrpc"):
        client = firewall.client(protocol, "admin")
        reply = client.execute("res.users", "write", [odoo.users["agent"].uid], {"password": password}, headers=keyed())
        assert reply.code == "field_hidden"

    firewall.stop()
    assert [entry["code"] for entry in firewall.audit("--outcome", "refused")] == ["field_hidden"] * 2
    assert files_holding(firewall, password) == []


def test_a_field_that_another_role_hides_is_written_but_stored_nowhere(start_firewall, odoo):
    firewall = start_firewall(TWO_ROLES.replace("read_only", 'approve = ["res.partner.unlink"]\nread_only'))
    client, secret = firewall.client(), fresh("hidden")
    partner = new_partner(odoo, function=f"{secret} before")
    child = {"name": fresh(), "function": f"{secret} nested"}
    calls = [
        ("write", [partner], {"function": f"{secret} sent", "child_ids": [[0, 0, child]]}),
        ("copy", [partner], {"function": f"{secret} copied"}),
        ("load", ["name", "function"], [[fresh(), f"{secret} loaded"]]),
    ]

    for call in calls:
        assert client.execute("res.partner", *call, headers=keyed()).value
    context = {"default_function": f"{secret} default"}
    assert client.execute("res.partner", "create", {"name": fresh()}, context=context, headers=keyed()).value
    assert secret in client.execute("res.partner", "write", [partner], {"function": "x", "type": secret}).error
    assert client.execute("res.partner", "unlink", [partner]).code == "approval_required"

    assert field(odoo, "res.partner", partner, "function") == f"{secret} sent"
    change = writes_of(firewall)[0]["writes"][0]
    assert (change["before"][0]["function"], change["values"]["function"]) == ("[masked]", "[masked]")
    firewall.stop()
    for way in ("before", "sent", "nested", "copied", "loaded", "default"):
        assert files_holding(firewall, f"{secret} {way}") == [], way
    assert secret not in writes_of(firewall)[-1]["message"]


def test_a_binary_is_recorded_by_its_size(firewall, odoo):
    firewall.client().execute("res.partner", "write", [new_partner(odoo)], {"image_1920": "QUJD" * 1000})

    assert writes_of(firewall)[-1]["writes"][0]["values"] == {"image_1920": "[binary, 4000 characters]"}
