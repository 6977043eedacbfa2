"""A preview tells what a write would do, and only reads."""

import pytest
from write_samples import OPEN_POLICY, bill_values, fresh, new_bill, new_partner, order_values, ref, step, writes_of

READS = {
    "search_read",
    "search",
    "fields_get",
    "default_get",
    "search_count",
    "read",
    "has_access",
    "check_access_rights",
    "context_get",
}


@pytest.fixture(scope="module")
def firewall(start_module_firewall, module_relay):
    return start_module_firewall(upstream=module_relay.url)


@pytest.fixture
def preview(firewall, relay, odoo):
    def ask(path, body):
        return firewall.client().api(path, {**body, "preview": True}).value["preview"]

    yield ask
    assert {method for _, method in relay.calls_by(odoo.users["agent"])} <= READS
    assert writes_of(firewall) == []


@pytest.mark.odoo14
def test_a_preview_shows_the_current_values_and_the_new_ones(preview, odoo):
    partner = new_partner(odoo, city="Ghent")

    shown = preview("call", step("res.partner", "write", [partner], {"city": "Namur"}))

    (write,) = shown["writes"]
    assert (shown["decision"], write["action"], write["ids"]) == ("allowed", "write", [partner])
    assert (write["current"][0]["city"], write["values"]) == ("Ghent", {"city": "Namur"})


def test_a_preview_of_a_method_shows_its_records(preview, odoo):
    bill = new_bill(odoo, new_partner(odoo), "R-1")

    (write,) = preview("call", step("account.move", "action_post", [bill]))["writes"]

    assert (write["action"], write["current"][0]["state"], write["current"][0]["ref"]) == (
        "action_post",
        "draft",
        "R-1",
    )


def test_a_preview_tells_of_a_duplicate(preview, odoo):
    vendor = new_partner(odoo)
    first = new_bill(odoo, vendor, "R-1")

    shown = preview("call", step("account.move", "create", bill_values(vendor, "R-1")))

    assert shown["decision"] == "duplicate"
    assert f"id {first})" in shown["message"]


def test_a_preview_of_a_batch_shows_each_step(installed, preview, odoo):
    operations = [
        step("res.partner", "create", {"name": fresh()}),
        step("sale.order", "create", order_values(odoo, ref(0))),
    ]

    shown = preview("batch", {"operations": operations})

    writes = [(write["step"], write["model"]) for write in shown["writes"]]
    assert (shown["decision"], writes) == ("allowed", [(0, "res.partner"), (1, "sale.order"), (1, "sale.order.line")])
    assert shown["writes"][1]["values"]["partner_id"] == ref(0)


def test_a_preview_shows_no_hidden_value_and_asks_nobody_for_approval(start_firewall, odoo):
    firewall = start_firewall(OPEN_POLICY + 'hide = ["res.partner.email"]\napprove = ["*.unlink"]')
    partner = new_partner(odoo, email="secret@example.com", city="Ghent")

    reply = firewall.client().api("call", {**step("res.partner", "unlink", [partner]), "preview": True})

    shown = reply.value["preview"]
    assert (shown["decision"], shown["writes"][0]["current"][0]["city"]) == ("approval_required", "Ghent")
    assert "secret@" not in reply.text
    assert firewall.run("approvals", "list").stdout == ""


def test_a_preview_counts_against_the_rows_that_a_login_may_read(start_firewall, odoo):
    client = start_firewall(OPEN_POLICY + "limits = { rows_per_hour = 4 }").client()
    call = {**step("res.partner", "unlink", odoo.call("res.partner", "search", [], limit=3)), "preview": True}

    assert [client.api("call", call).code for _ in range(3)][::2] == [None, "rate_limited"]


def test_a_preview_is_on_record_for_a_role_whose_reads_are(start_firewall, odoo):
    firewall, partner = start_firewall(OPEN_POLICY + "audit_reads = true"), new_partner(odoo)

    assert firewall.client().api("call", {**step("res.partner", "unlink", [partner]), "preview": True}).value

    assert [entry["ids"] for entry in firewall.audit() if entry["kind"] == "read"] == [[partner]]
