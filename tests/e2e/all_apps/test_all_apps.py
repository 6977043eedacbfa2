"""An Odoo with every Community app: the firewall starts, its data covers that Odoo, and no planted value shows."""

import json
import tomllib

import pytest

from harness.odoo import PROJECT

pytestmark = [pytest.mark.odoo14, pytest.mark.controls_odoo, pytest.mark.timeout(900)]

PACKS = sorted(path.stem for path in (PROJECT / "rules/packs").glob("*.toml") if "\nhide = " in path.read_text())
PACKS.remove("secrets")
EVERY_PACK = f'[roles.default]\npacks = {PACKS}\nread = ["*"]\n'
# Odoo 14 cannot compute a journal item's running balance for an empty domain.
NEWEST = {"domain": [["id", "!=", 0]], "limit": 8, "order": "id desc"}


@pytest.fixture
def firewall(start_firewall, all_apps, store):
    return lambda policy=None, **options: start_firewall(policy, odoo=all_apps, store=store, **options)


def test_the_main_job_runs_under_the_built_in_policy(firewall, all_apps):
    guard = firewall()
    client, key = guard.client(), {"Idempotency-Key": "all-apps"}
    (employee,) = client.call("hr.employee", "search_read", fields=["name", "job_title", "passport_id"], limit=1).value
    assert set(employee) == {"id", "name", "job_title"}
    assert client.call("hr.employee", "search", domain=[["passport_id", "=", "x"]]).code == "field_hidden"

    vendor = all_apps.call("res.partner", "create", {"name": "Vendor"})
    line = [0, 0, {"name": "Paper", "price_unit": 100}]
    bill = {"move_type": "in_invoice", "partner_id": vendor, "ref": "A-1", "invoice_line_ids": [line]}
    bill["invoice_date"] = "2026-01-15"
    first, again = (client.call("account.move", "create", headers=key, vals_list=bill).value for _ in range(2))
    assert first == again
    assert client.call("account.move", "create", vals_list=bill).code == "duplicate"
    assert client.call("account.move", "action_post", [first]).error is None
    assert all_apps.call("account.move", "search_count", [["partner_id", "=", vendor], ["state", "=", "posted"]]) == 1
    assert [entry["method"] for entry in guard.audit("--outcome", "committed")][-2:] == ["create", "action_post"]
    guard.run("audit", "verify")


def test_the_built_in_policy_stores_no_code_that_odoo_would_run(firewall):
    goal = {"name": "Wages", "computation_mode": "python", "compute_code": "result = 1"}
    reply = firewall().client(login="admin").call("gamification.goal.definition", "create", vals_list=goal)
    assert reply.code == "model_not_allowed"


@pytest.mark.parametrize("policy", [None, EVERY_PACK], ids=["built-in", "every pack"])
def test_check_finds_no_fault(firewall, policy):
    assert "The policy is valid" in firewall(policy, serve=False).run("check").stdout


def test_each_view_name_search_generic_method_and_secret_looking_field_is_classified(firewall):
    finished = firewall(serve=False).run("gaps", check=False)
    assert (finished.stdout, finished.returncode) == ("", 0), finished.stderr


def test_odoo_itself_shows_each_planted_value(all_apps, planted):
    for name, (model, record) in planted.sources.items():
        assert name in planted.shown_in(json.dumps(all_apps.call(model, "read", [record], [], login="admin")))


def test_no_planted_value_shows_in_any_model(firewall, all_apps, planted):
    client = firewall(EVERY_PACK).client(login="admin")
    models = [entry["model"] for entry in client.api("models").value["models"]]
    assert len(models) > 350
    replies = {model: client.call(model, "search_read", **NEWEST) for model in models}
    # Odoo itself cannot list a few models, or compute all their fields.
    for model in [model for model in models if replies[model].error]:
        assert all_apps.client(login="admin").call(model, "search_read", **NEWEST).error, (model, replies[model])
        del replies[model]
    assert len(models) - len(replies) <= 10

    leaks = set()
    for model, reply in replies.items():
        for record in reply.value:
            is_about_employee = planted.employee in json.dumps(record)
            for name, value in record.items():
                shown = planted.shown_in(json.dumps(value))
                shown |= {"kind of leave"} if is_about_employee and planted.leave_type in json.dumps(value) else set()
                leaks |= {f"{model}.{name}: {what}" for what in shown}
    assert leaks == set(), "\n".join(sorted(leaks))
    for model in "hr.employee", "hr.leave", "hr.expense", "account.analytic.line":
        assert planted.employee in replies[model].text
    for model in "sale.order", "stock.picking", "account.move", "account.payment":
        assert planted.customer in replies[model].text


def test_scan_finds_no_copy_under_the_built_in_policy(firewall, planted):
    finished = firewall(serve=False).run("scan", check=False)
    assert "looked for" in finished.stderr and "error" not in finished.stderr
    assert tomllib.loads(finished.stdout) == {}


def test_scan_finds_a_cost_that_a_role_reveals_in_timesheets_and_nothing_that_is_no_copy(firewall, all_apps, planted):
    cost = "hr.employee.hourly_cost" if all_apps.version >= 19 else "hr.employee.timesheet_cost"
    policy = f"""
        [roles.default]
        hide = ["{cost}", "hr.employee.place_of_birth"]
        reveal = ["account.analytic.line.amount"]
        read = ["account.analytic.line", "res.company", "res.partner", "website", "stock.warehouse", "hr.job"]
    """
    (company,) = all_apps.call("res.company", "read", [1], ["name"])
    all_apps.call("hr.employee", "write", [planted.sources["passport"][1]], {"place_of_birth": company["name"][-9:]})
    printed = firewall(policy, serve=False).run("scan", check=False).stdout
    links = tomllib.loads(printed)["link"]
    assert "hr.employee.place_of_birth in res.partner.name too" in printed
    assert [(link["from"], link["to"]) for link in links] == [([cost], ["account.analytic.line.amount"])]
