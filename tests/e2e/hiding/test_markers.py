"""Planted values show in no field of any model, whichever field Odoo has copied them to."""

import json

import pytest

from .planted import plant

pytestmark = pytest.mark.odoo14

# Odoo 14 cannot compute a journal item's running balance for an empty domain.
NEWEST = {"domain": [["id", "!=", 0]], "limit": 8, "order": "id desc"}


@pytest.fixture(scope="module")
def newest(odoo):
    """Planted just now, so that the records and their copies are among the newest of each model."""
    return plant(odoo)


@pytest.mark.parametrize("login", ["agent", "admin"])
def test_a_read_with_no_field_list_works_on_every_model_and_shows_no_marker(firewall, odoo, newest, login):
    client = firewall.client("api", login)
    models = [entry["model"] for entry in client.api("models").value["models"]]
    assert len(models) > 100
    replies = {model: client.call(model, "search_read", **NEWEST) for model in models}
    # Odoo itself cannot list a few models, or compute all their fields.
    failed = [model for model in models if replies[model].error]
    assert len(failed) <= 4, failed
    for model in failed:
        assert odoo.client(login=login).call(model, "search_read", **NEWEST).error, (model, replies[model])
        del replies[model]
    leaks = {
        f"{model}.{name}"
        for model, reply in replies.items()
        for record in reply.value
        for name, value in record.items()
        if newest.shown_in(json.dumps(value))
    }
    assert leaks == set()
    for model in "res.partner", "crm.lead", "hr.employee", "hr.employee.public", "account.move", "calendar.event":
        assert newest.name in replies[model].text if model not in failed else model == "hr.employee.public"


def test_the_same_read_on_odoo_itself_shows_every_marker(odoo, newest):
    records = {"res.partner.bank": "bank", "crm.lead": "lead", "hr.employee": "employee"}
    records |= {"hr.contract": "contract"} if "contract" in newest.ids else {}
    shown = json.dumps(
        [odoo.call(model, "read", [newest.ids[key]], [], login="admin") for model, key in records.items()]
    )
    # Wages come with a module that Odoo 14's fixture lacks.
    assert newest.shown_in(shown) == newest.markers[: None if odoo.version > 14 else -1]
