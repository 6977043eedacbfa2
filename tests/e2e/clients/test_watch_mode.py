"""A watched role lets calls pass, and `suggest` writes the policy that they need."""

import re
import tomllib

import pytest

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.sync]
logins = ["agent"]
watch = true
hide = ["res.partner.email", "res.partner.phone"]
read = ["res.country", "hr.department"]
limits = { default_rows = 5, max_rows = 10 }

[roles.default]
read = ["res.country"]
"""


def traffic(client, name):
    """What a nightly sync does. Gives what it read."""
    created = client.execute("res.partner", "create", {"name": name, "email": "sync@example.com"}).value
    found = client.execute("res.partner", "search_read", [["email", "=", "sync@example.com"]], ["email"]).value
    assert client.execute("res.partner", "unlink", [created]).value
    return [
        [row["email"] for row in found],
        client.execute("res.country", "search", []).value,
        client.execute("sale.order", "search_read", [], ["name"], order="id", limit=3).value,
    ]


def test_watched_traffic_passes_under_the_suggested_policy_and_nothing_else_does(start_firewall, odoo, name):
    watching = start_firewall(POLICY)
    assert re.findall(r"role \W*(\w+)\W* is only watched", watching.log) == ["sync"]
    expected = traffic(odoo.client(), name)
    assert traffic(watching.client(), name) == expected
    assert watching.client(login="admin").execute("res.partner", "search", []).code == "model_not_allowed"
    watching.stop()

    objections = watching.run("suggest", "--objections").stdout
    assert all(words in objections for words in ("sale.order", "res.partner.email", "too_many_rows")), objections
    suggested = watching.run("suggest").stdout
    assert tomllib.loads(suggested)["roles"]["default"] == {"read": ["res.country"]}

    enforcing = start_firewall(suggested)
    client = enforcing.client()
    assert "only watched" not in enforcing.log
    assert traffic(client, name) == expected
    assert client.execute("hr.department", "search", []).code == "model_not_allowed"
    assert client.execute("sale.order", "write", [1], {"note": "x"}).code == "model_not_allowed"
    assert client.execute("res.partner", "search", [["phone", "!=", False]]).code == "field_hidden"


def test_suggest_without_any_traffic_says_how_to_get_some(start_firewall):
    finished = start_firewall(POLICY, serve=False).run("suggest", check=False)
    assert (finished.returncode, finished.stdout, "watch = true" in finished.stderr) == (1, "", True)
