"""Fields that an administrator adds while the firewall runs. They reload Odoo, so they get an Odoo of their own."""

import pytest

from harness.network import wait_until

from .planted import POLICY, plant

pytestmark = pytest.mark.odoo14

UNDECLARED = "for record in self: record['x_undeclared'] = record.email"
FIELDS = {
    "x_related": {"related": "email", "store": False},
    "x_stored": {"related": "email", "store": True},
    "x_undeclared": {"compute": UNDECLARED, "depends": "name", "store": False},
    "x_harmless": {"related": "name", "store": False},
}


def test_a_new_field_is_never_served_before_it_is_classified(start_firewall, twin):
    planted = plant(twin)
    partner = [planted.ids["partner"]]
    client = start_firewall(POLICY, odoo=twin).client("jsonrpc")
    assert client.call("res.partner", "read", partner).value

    common = {"model_id": twin.ref("base.model_res_partner"), "ttype": "char", "field_description": "Added"}
    added = [{"name": name, **common, **details} for name, details in FIELDS.items()]
    twin.call("ir.model.fields", "create", added, login="admin")
    (direct,) = twin.call("res.partner", "read", partner, list(FIELDS))
    assert [direct[name] for name in FIELDS] == [planted.email] * 3 + [planted.name]

    def is_classified():
        replies = [client.call("res.partner", "read", partner, fields=fields) for fields in ([], list(FIELDS))]
        assert not planted.shown_in("".join(reply.text for reply in replies))
        assert client.call("res.partner", "search_count", domain=[["x_stored", "=", planted.email]]).code
        return replies[1].result == [{"id": partner[0], "x_harmless": planted.name}]

    wait_until(is_classified, "the harmless field is served", timeout=120)
