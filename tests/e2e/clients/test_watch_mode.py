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
    careful = watching.run("suggest").stdout
    assert "# CHECK" in careful and "res.partner.email" in tomllib.loads(careful)["roles"]["sync"]["hide"]
    suggested = watching.run("suggest", "--loosen").stdout
    assert tomllib.loads(suggested)["roles"]["default"] == {"read": ["res.country"]}

    enforcing = start_firewall(suggested)
    client = enforcing.client()
    assert "only watched" not in enforcing.log
    assert traffic(client, name) == expected
    assert client.execute("hr.department", "search", []).code == "model_not_allowed"
    assert client.execute("sale.order", "write", [1], {"note": "x"}).code == "model_not_allowed"
    assert client.execute("res.partner", "search", [["phone", "!=", False]]).code == "field_hidden"


@pytest.mark.parametrize(
    ("code", "method", "objects"),
    [("BE", "search", False), ("FR", "search", True), ("BE", "read", False), ("FR", "read", True)],
)
def test_a_watched_filter_objects_only_to_calls_that_reach_past_it(start_firewall, odoo, code, method, objects):
    role = '[roles.default]\nwatch = true\nread = ["*"]\nfilters."res.country" = [["code", "=", "BE"], ["id", ">", 0]]'
    watching, domain = start_firewall(role), [["code", "=", code]]
    arguments = [domain] if method == "search" else [odoo.call("res.country", "search", domain), ["name"]]
    assert watching.client().execute("res.country", method, *arguments).value
    watching.stop()
    assert ("record_not_allowed" in watching.run("suggest", "--objections").stdout) == objects
    assert "filters" in tomllib.loads(watching.run("suggest").stdout)["roles"]["default"]


def test_a_role_without_guards_gets_its_wizards_and_context_keys_without_loosening(start_firewall):
    def open_wizards(firewall):
        return firewall.client().execute("account.payment.register", "search", [], context={"active_model": "x"}).value

    watching = start_firewall("[roles.default]\nwatch = true")
    expected = open_wizards(watching)
    watching.stop()
    assert open_wizards(start_firewall(watching.run("suggest").stdout)) == expected


def test_suggest_without_any_traffic_says_how_to_get_some(start_firewall):
    finished = start_firewall(POLICY, serve=False).run("suggest", check=False)
    assert (finished.returncode, finished.stdout, "watch = true" in finished.stderr) == (1, "", True)
