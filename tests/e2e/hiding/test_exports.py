"""An export that asks for external ids makes Odoo store them, so it is on record. In all else it is a read."""

import pytest

pytestmark = pytest.mark.odoo14

READER = '[roles.default]\nread = ["*"]\n'


def exports(firewall):
    return [entry for entry in firewall.audit() if entry["method"] == "export_data"]


@pytest.mark.parametrize(
    ("columns", "model"),
    [(["id"], "res.partner"), (["category_id/id"], "res.partner.category"), ([".id", "category_id/.id"], None)],
)
def test_an_export_is_on_record_exactly_when_odoo_stores_external_ids(start_firewall, odoo, columns, model):
    def stored():
        return odoo.call("ir.model.data", "search_count", [["module", "=", "__export__"]], login="admin")

    tag = odoo.call("res.partner.category", "create", {"name": "Exported"})
    contact = odoo.call("res.partner", "create", {"name": "Exported", "category_id": [[4, tag]]})
    firewall, before = start_firewall(READER), stored()
    client, key = firewall.client(), {"Idempotency-Key": "export"}

    answers = [client.execute("res.partner", "export_data", [contact], columns, headers=key).value for _ in range(2)]

    assert stored() - before == (1 if model else 0)
    assert answers == [odoo.call("res.partner", "export_data", [contact], columns)] * 2
    recorded = [(entry["ids"], entry["kind"], entry["details"]["external_ids"]) for entry in exports(firewall)]
    assert recorded == ([([contact], "read", [model])] * 2 if model else [])


def test_such_an_export_stays_within_the_row_budget(start_firewall):
    client = start_firewall(READER + "limits = { rows_per_hour = 3 }").client()
    codes = [client.execute("res.country", "export_data", [1, 2], ["id", "name"]).code for _ in range(2)]
    assert codes == [None, "rate_limited"]


def test_such_an_export_spends_no_write_and_no_key_and_needs_no_transaction(start_firewall):
    client, key = start_firewall(READER + "limits = { writes_per_hour = 1 }").client(), {"Idempotency-Key": "export"}
    exports = [client.execute("res.country", "export_data", [country], ["id"], headers=key).value for country in (1, 2)]
    steps = [{"model": "res.country", "method": "export_data", "args": [[country], ["id"]]} for country in (1, 2)]
    assert client.api("batch", {"operations": steps}).value["results"] == exports


def test_such_an_export_is_on_record_even_if_its_reply_is_lost(start_firewall, relay):
    firewall = start_firewall(READER, upstream=relay.url)
    relay.drop_reply("export_data")
    assert firewall.client().execute("res.country", "export_data", [1], ["id"]).code == "upstream_unavailable"
    assert [entry["details"]["external_ids"] for entry in exports(firewall) if entry["kind"] == "read"] == [
        ["res.country"]
    ]
