"""Hiding emails, phones, wages and account numbers changes no answer that does not need them."""

import pytest

from .everyday import calls, calls_since_17, calls_since_19

CALLS = [
    pytest.param(*call, id=f"{call[0]}.{call[1]}", marks=marks)
    for group, marks in (
        (calls(), pytest.mark.odoo14),
        (calls_since_17(), pytest.mark.since(17)),
        (calls_since_19(), pytest.mark.since(19)),
    )
    for call in group
]


@pytest.mark.parametrize(("model", "method", "arguments"), CALLS)
def test_an_everyday_call_gets_exactly_odoos_answer(firewall, odoo, model, method, arguments):
    for protocol in ("json2", "xmlrpc") if odoo.version >= 19 else ("jsonrpc",):
        direct = odoo.client(protocol).call(model, method, **arguments).value
        assert direct, "an empty answer proves nothing"
        reply = firewall.client(protocol).call(model, method, **arguments)
        assert reply.value == direct
        assert reply.headers["Firewall-Hidden-Fields"] is None


@pytest.mark.odoo14
def test_a_role_that_hides_nothing_loses_only_secrets(start_firewall):
    client = start_firewall('[roles.default]\nread = ["*"]').client("api")
    models = ["res.partner", "crm.lead", "hr.employee", "mail.message", "product.product", "ir.attachment"]
    lost = {name for model in models for name in client.api(f"fields/{model}").value["hidden"]}
    assert {"pin"} <= lost <= {"pin", "access_token", "signup_token", "signup_url", "signup_valid"}
