"""Tokens that Odoo puts elsewhere than in their own field."""

import re

import pytest

SCRUBBING = 'packs = ["hr-private"]\nscrub = [{ fields = ["mail.message.body"], patterns = ["email"] }]'


@pytest.fixture(scope="module")
def shared(odoo):
    """The messages of an order whose link has been sent to its customer, and the token in that link."""
    partner = odoo.call("res.partner", "create", {"name": "Buyer", "email": "buyer@example.com"})
    order = odoo.call("sale.order", "create", {"partner_id": partner})
    values = {"res_model": "sale.order", "res_id": order, "partner_ids": [[6, 0, [partner]]]}
    odoo.call("sale.order", "get_portal_url", [order])
    share = odoo.call("portal.share", "create", values, login="admin")
    odoo.call("portal.share", "action_send_mail", [share], login="admin")
    domain = [["model", "=", "sale.order"], ["res_id", "=", order]]
    return domain, re.search(r"token=([\w-]+)", str(odoo.call("mail.message", "search_read", domain, ["body"])))[1]


@pytest.mark.odoo14
@pytest.mark.parametrize("role", ["", "watch = true", SCRUBBING], ids=["open", "watched", "scrubbing"])
def test_no_role_reads_or_finds_the_token_in_a_shared_link(start_firewall, shared, role):
    domain, token = shared
    client = start_firewall(f'[roles.default]\nread = ["*"]\n{role}').client()
    reply = client.call("mail.message", "search_read", domain=domain)
    assert "[redacted]" in str(reply.value) and token not in reply.text
    assert client.call("mail.message", "search", domain=[["body", "ilike", token[:8]]]).code == "field_hidden"


def test_a_watched_role_gets_no_invitation_token(start_firewall, odoo):
    invite = ("res.partner", "signup_get_auth_param", [odoo.call("res.partner", "create", {"name": "Invited"})])
    assert "auth_signup_token" in str(odoo.call(*invite, login="admin"))
    reply = start_firewall("[roles.default]\nwatch = true").client(login="admin").execute(*invite)
    assert reply.error is None and "auth_signup_token" not in reply.text
