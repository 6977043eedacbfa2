"""What an administrator or an addon adds is hidden or named until someone classifies it."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.odoo14

POLICY = '[roles.default]\npacks = ["hr-private"]\nhide = ["res.partner.x_pin_code"]\nread = ["*"]\n'
VIEW = """
[[view]]
model = "x_report"
mirrors = ["res.partner"]
columns.x_name = ["res.partner.name"]
columns.x_copy = ["res.partner.x_pin_code"]
"""


@pytest.fixture(scope="module")
def custom(twin):
    """Custom fields, and a custom model on an SQL view, as a report builder makes one."""

    def add(model, name, kind="char"):
        (model_id,) = twin.call("ir.model", "search", [["model", "=", model]], login="admin")
        values = {"model_id": model_id, "name": name, "ttype": kind, "field_description": name}
        return twin.call("ir.model.fields", "create", values, login="admin")

    fields = [
        add("res.partner", "x_pin_code"),
        add("res.partner", "x_Shop_API_Key"),
        add("hr.employee", "x_bonus", "float"),
    ]
    columns = "id, name AS x_name, x_pin_code, x_pin_code AS x_copy"
    twin.evaluate(f"env.cr.execute('CREATE VIEW x_report AS SELECT {columns} FROM res_partner')")
    lines = [[0, 0, {"name": name, "ttype": "char"}] for name in ("x_name", "x_pin_code", "x_copy")]
    rights = [[0, 0, {"name": "all", "perm_read": True, "group_id": twin.ref("base.group_user")}]]
    values = {"name": "Report", "model": "x_report", "field_id": lines, "access_ids": rights}
    model = twin.call("ir.model", "create", values, login="admin")
    yield twin
    twin.call("ir.model", "unlink", [model], login="admin")
    twin.call("ir.model.fields", "unlink", fields, login="admin")


@pytest.fixture(scope="module")
def firewall(start_module_firewall, custom):
    return start_module_firewall(POLICY, odoo=custom)


def enforce(firewall, policy):
    reloads = firewall.log.count("the policy was reloaded")
    firewall.policy_file.write_text(policy)
    wait_until(lambda: firewall.log.count("the policy was reloaded") > reloads)


def served(firewall, model, *fields):
    return set(firewall.client().call(model, "search_read", fields=fields, limit=1).value[0]) - {"id"}


def gaps(firewall):
    lines = firewall.run("gaps", check=False).stdout.splitlines()
    # A twin that the user names keeps the `x_secret` of another test.
    return [line.partition(":")[0] for line in lines if not line.startswith(" ") and ".x_secret" not in line]


def test_lookalikes_are_hidden_and_listed_until_the_policy_classifies_them(firewall, custom):
    assert served(firewall, "res.partner", "name", "x_Shop_API_Key") == {"name"}
    assert served(firewall, "x_report", "x_name", "x_pin_code") == {"x_name"}
    assert gaps(firewall) == ["view x_report", "secret res.partner.x_Shop_API_Key"]
    assert custom.call("ir.actions.server", "search_count", [["name", "like", "gaps"]], login="admin") == 0

    enforce(firewall, 'cleared.fields = ["res.partner.x_Shop_API_Key"]\n' + POLICY + VIEW)
    assert served(firewall, "res.partner", "x_Shop_API_Key") == {"x_Shop_API_Key"}
    assert served(firewall, "x_report", "x_name", "x_pin_code", "x_copy") == {"x_name"}
    assert gaps(firewall) == []

    enforce(firewall, 'secrets = ["res.partner.x_Shop_API_Key"]\n' + POLICY + 'reveal = ["*.x_Shop_API_Key"]' + VIEW)
    assert served(firewall, "res.partner", "x_Shop_API_Key") == set()
    assert gaps(firewall) == []


def test_gaps_names_a_name_search_that_the_firewall_has_wrong(start_firewall):
    wrong = '[[search]]\nmodel = "crm.team"\nfields = ["user_id"]\n[roles.default]\n'
    assert gaps(start_firewall(wrong, serve=False)) == ["search crm.team"]


def test_check_names_the_custom_fields_on_a_packs_models(firewall):
    after_heading = firewall.run("check").stdout.partition("custom fields on the models of hr-private")[2]
    assert "hr.employee: x_bonus" in after_heading
