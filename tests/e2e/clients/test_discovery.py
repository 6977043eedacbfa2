"""What clients ask about the server, its models and themselves is true, and narrowed to the role."""

import pytest

from harness import request

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["res.partner", "res.country", "ir.cron"]
limits = { default_rows = 7, max_rows = 70 }
"""


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.mark.odoo14
def test_the_model_list_has_what_both_the_role_and_odoo_allow(firewall):
    def models(login):
        return {entry["model"] for entry in firewall.client(login=login).api("models").value["models"]} - {"ir.model"}

    assert models("agent") == {"res.partner", "res.country"}
    assert models("admin") == {"res.partner", "res.country", "ir.cron"}


@pytest.mark.odoo14
def test_odoos_own_model_list_is_narrowed(firewall):
    rows = firewall.client(login="admin").execute("ir.model", "search_read", [], ["model"]).value
    assert {row["model"] for row in rows} - {"ir.model"} == {"res.partner", "res.country", "ir.cron"}


@pytest.mark.odoo14
def test_the_field_list_names_hidden_fields_and_describes_the_rest(firewall):
    client = firewall.client()
    listing = client.api("fields/res.partner").value
    assert listing["fields"]["country_id"]["relation"] == "res.country"
    assert {"email", "email_normalized"} <= set(listing["hidden"])
    assert not listing["fields"].keys() & listing["hidden"]
    (row,) = client.call("res.partner", "search_read", domain=[], limit=1).value
    assert row.keys() == {"id", *listing["default"]}
    assert client.api("fields/sale.order").code == "model_not_allowed"


@pytest.mark.odoo14
def test_me_says_who_calls_and_under_which_limits(firewall, odoo):
    caller = {"login": "agent", "uid": odoo.users["agent"].uid, "role": "default", "odoo_version": odoo.version}
    assert firewall.client().api("me").value == {**caller, "default_rows": 7, "max_rows": 70}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        pytest.param("/web/version", None, marks=pytest.mark.since(19)),
        ("/web/webclient/version_info", {"id": 3, "params": {}}),
    ],
)
def test_the_version_routes_answer_as_odoo(firewall, odoo, path, body):
    assert request(firewall.url + path, body).json() == request(odoo.url + path, body).json()


@pytest.mark.since(19)
def test_the_api_documentation_lacks_what_the_role_may_not_read(firewall, odoo):
    def fetch(name, login="admin"):
        key = {"Authorization": f"Bearer {odoo.users[login].api_key}"}
        return request(f"{firewall.url}/doc-bearer/{name}.json", headers=key)

    contact = fetch("res.partner").json()
    assert ("name" in contact["fields"], "email" in contact["fields"]) == (True, False)
    assert "domain" in contact["methods"]["search"]["parameters"]
    assert not contact["methods"].keys() & {"write", "unlink", "action_archive"}
    index = {entry["model"]: entry["fields"] for entry in fetch("index").json()["models"]}
    assert index.keys() - {"ir.model"} == {"res.partner", "res.country", "ir.cron"}
    assert "email" not in index["res.partner"]
    assert (fetch("sale.order").status, fetch("res.partner", "agent").status) == (403, 403)


@pytest.mark.since(19)
def test_a_role_that_only_writes_a_model_gets_the_signatures_of_its_writes(start_firewall, odoo):
    firewall = start_firewall('[roles.default]\nwrite = ["res.partner"]\n')
    key = {"Authorization": f"Bearer {odoo.users['admin'].api_key}"}
    contact = request(f"{firewall.url}/doc-bearer/res.partner.json", headers=key).json()
    assert "vals_list" in contact["methods"]["create"]["parameters"]
    assert ("search_read" in contact["methods"], contact["fields"]) == (False, {})


def test_a_restart_uses_the_stored_schema(start_firewall, relay):
    start_firewall(POLICY, upstream=relay.url)
    assert relay.requests
    assert not [seen for seen in relay.requests if "fields_get" in seen]


def test_many_unknown_names_cause_few_looks_at_the_schema(start_firewall, relay):
    client = start_firewall(POLICY, upstream=relay.url).client()
    relay.clear()
    assert all(client.execute("res.partner", "search", [[f"x_{n}", "=", 1]]).code == "bad_request" for n in range(50))
    assert 1 <= len([seen for seen in relay.requests if "ir.model.fields" in seen]) < 10


@pytest.mark.odoo14
def test_a_role_can_have_its_reads_recorded_without_their_values(start_firewall):
    firewall = start_firewall('[roles.default]\nread = ["res.country"]\naudit_reads = true\n')
    rows = firewall.client().execute("res.country", "search_read", [], ["name"], limit=3).value
    (entry,) = (entry for entry in firewall.audit() if entry["kind"] == "read")
    assert (entry["login"], entry["model"], entry["ids"]) == ("agent", "res.country", [row["id"] for row in rows])
    assert (entry["details"]["count"], "name" in entry["details"]["fields"]) == (3, True)
    assert rows[0]["name"] not in str(entry)
