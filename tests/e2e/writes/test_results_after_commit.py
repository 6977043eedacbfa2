"""Once a write has committed, nothing that goes wrong with its result may read as a rollback, or leak."""

import pytest
from write_samples import OPEN_POLICY, field, fresh, keyed, new_bill, new_partner, partners_named, step, writes_of

PARTNER = "res.partner"
POLICY = (
    OPEN_POLICY
    + """
filters."res.partner" = [["city", "!=", "Secret"]]

[roles.other]
read = ["*"]
hide = ["res.partner.function"]
"""
)


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


def batch(firewall, key, *operations):
    """Goes to Odoo's `/jsonrpc`, which commits before it turns a result into JSON."""
    return firewall.client().with_password().api("batch", {"operations": operations}, key)


@pytest.mark.odoo14
@pytest.mark.parametrize("has_action", [True, False])
def test_a_repeated_batch_succeeds_although_it_deleted_what_it_had_read(start_firewall, odoo, request, has_action):
    if has_action:
        request.getfixturevalue("installed")
    tag, key = odoo.call("crm.tag", "create", {"name": fresh()}), keyed()
    admin = start_firewall(POLICY).client(login="admin")
    body = {"operations": [step("crm.tag", "export_data", [tag], ["name"]), step("crm.tag", "unlink", [tag])]}

    first, again = (admin.api("batch", body, key) for _ in range(2))

    assert first.value["results"][1] is True
    assert (again.value["results"], again.headers["Idempotent-Replayed"]) == ([None, True], "true")


@pytest.mark.odoo14
def test_a_repeated_batch_does_not_read_a_record_that_has_left_the_filter(firewall, installed, odoo):
    partner, key, secret = new_partner(odoo), keyed(), fresh("hidden")
    operations = [step("crm.tag", "create", {"name": fresh()}), step(PARTNER, "read", [partner], ["street"])]
    admin = firewall.client(login="admin")
    tag, _ = admin.api("batch", {"operations": operations}, key).value["results"]
    odoo.call(PARTNER, "write", [partner], {"city": "Secret", "street": secret})

    again = admin.api("batch", {"operations": operations}, key).value

    assert (again["results"], again["errors"][1]["code"]) == ([tag, None], "record_not_allowed")


@pytest.mark.since(17)
def test_a_repeated_save_does_not_read_a_record_that_has_left_the_filter(firewall, odoo):
    partner, key, secret = new_partner(odoo, function="Buyer"), keyed(), fresh("hidden")
    call = (PARTNER, "web_save", [partner], {"street": "Kai"}, {"function": {}})
    assert [firewall.client().execute(*call, headers=key).value[0]["function"] for _ in range(2)] == ["Buyer"] * 2
    odoo.call(PARTNER, "write", [partner], {"city": "Secret", "function": secret})

    again = firewall.client().execute(*call, headers=key)

    assert (again.code, again.headers["Idempotent-Replayed"]) == ("record_not_allowed", "true")
    assert "The write was applied" in again.error


@pytest.mark.since(16)
def test_a_result_that_odoo_cannot_send_after_its_commit_is_not_taken_for_a_rollback(firewall, installed, odoo):
    bill, name, key = new_bill(odoo, new_partner(odoo), fresh()), fresh(), keyed()
    operations = [
        step(PARTNER, "create", {"name": name, "city": "Spa"}),
        step("account.move", "read", [bill], ["needed_terms"]),
    ]

    assert batch(firewall, key, *operations).code == "outcome_unknown"
    again = batch(firewall, key, *operations).value

    assert again["results"] == [*partners_named(odoo, name), None]
    assert writes_of(firewall)[-1]["outcome"] == "committed"


@pytest.mark.since(17)
@pytest.mark.parametrize(("protocol", "outcome", "note"), [("jsonrpc", "unknown", "New"), ("json2", "failed", "Old")])
def test_the_audit_tells_whether_odoo_sends_a_result_before_or_after_its_commit(
    firewall, odoo, protocol, outcome, note
):
    bill = new_bill(odoo, new_partner(odoo), fresh(), invoice_origin="Old")
    named = {"vals": {"invoice_origin": "New"}, "specification": {"needed_terms": {}}}
    client = firewall.client(protocol) if protocol == "json2" else firewall.client(protocol).with_password()

    assert client.call("account.move", "web_save", [bill], **named).error

    assert (writes_of(firewall)[-1]["outcome"], field(odoo, "account.move", bill, "invoice_origin")) == (outcome, note)
