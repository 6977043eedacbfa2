"""`explain`, `check` and `scan`."""

import tomllib

import pytest

from .planted import POLICY, plant

ROLES = f"""{POLICY}
[roles.open]
logins = ["admin"]
read = ["res.partner"]
"""


@pytest.fixture
def run(start_firewall):
    return lambda policy, *command: start_firewall(policy, serve=False).run(*command, check=False)


@pytest.mark.odoo14
def test_explain_prints_the_chain_from_the_rule_to_the_field_for_each_role(run):
    finished = run(ROLES, "explain", "crm.lead.email_normalized")
    assert finished.returncode == 0, finished.stderr
    lines = [line.strip(" └") for line in finished.stdout.splitlines()]
    assert lines[0] == "crm.lead.email_normalized is hidden from the role default:"
    assert [line.split()[0] for line in lines[1:4]] == [
        "res.partner.email",
        "crm.lead.email_from",
        "crm.lead.email_normalized",
    ]
    assert lines[4] == "crm.lead.email_normalized is visible to the role open."
    assert "cannot read crm.lead" in lines[5]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["explain", "res.partner.emial"], "`email`"),
        (["explain", "res.partnr.email"], "`res.partner`"),
        (["explain", "email"], "res.partner.email"),
        (["check", "--role", "nobody"], "default, open"),
    ],
)
def test_a_wrong_name_is_an_error_that_offers_the_right_one(run, command, advice):
    finished = run(ROLES, *command)
    assert finished.returncode != 0
    assert advice in finished.stderr


@pytest.mark.odoo14
def test_check_shows_what_each_rule_takes_along(run):
    finished = run(ROLES, "check", "--role", "default")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    email = finished.stdout.partition('hide = "res.partner.email"')[2].partition("\n\n")[0]
    assert "email_from" in email and "email_normalized" in email and "phone" not in email
    assert "declare no dependencies" in finished.stdout
    assert "Role open" not in finished.stdout


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--allow-warnings"], 0)])
def test_check_warns_of_a_rule_that_hides_very_much(run, flags, status):
    finished = run('[roles.default]\nread = ["*"]\nhide = ["res.partner.name"]', "check", *flags)
    assert finished.returncode == status
    assert "warning: in the role default, res.partner.name" in finished.stdout


def test_check_fails_on_a_rule_that_matches_no_field(run):
    finished = run('[roles.default]\nhide = ["res.partner.emial"]', "check")
    assert finished.returncode != 0
    assert "line 2" in finished.stderr and "res.partner.email" in finished.stderr


@pytest.mark.since(16)
def test_scan_fails_when_it_may_not_sample_a_hidden_field(start_firewall):
    policy = '[roles.default]\nhide = ["account.analytic.plan.name"]\nread = ["crm.tag"]'
    finished = start_firewall(policy, serve=False).run("scan", check=False)
    assert finished.returncode == 1
    assert "hidden fields of account.analytic.plan" in finished.stderr


@pytest.mark.odoo14
def test_scan_finds_a_pasted_value_and_its_output_closes_the_find(run, odoo):
    planted = plant(odoo)
    spaced = f"{planted.phone[:3]} {planted.phone[3:6]} {planted.phone[6:]}"
    odoo.call("crm.lead", "write", [planted.ids["lead"]], {"description": f"Call {spaced} today"})
    policy = '[roles.default]\nhide = ["res.partner.phone"]\nread = ["crm.*", "sale.order"]\n'

    first = run(policy, "scan")
    assert first.returncode == 1, first.stderr
    links = [(link["from"], link["to"]) for link in tomllib.loads(first.stdout)["link"]]
    assert (["res.partner.phone"], ["crm.lead.description"]) in links
    assert not planted.shown_in((first.stdout + first.stderr).replace(" ", ""))

    closed = run(policy + first.stdout, "scan")
    assert (closed.returncode, closed.stdout) == (0, "")
    scrubbed = run(policy + 'scrub = [{ fields = ["crm.lead.description"], patterns = ["phone"] }]', "scan")
    assert "looked for" in scrubbed.stderr and "crm.lead.description" not in scrubbed.stdout


def test_scan_gives_a_report_under_the_built_in_policy(start_firewall):
    finished = start_firewall(serve=False).run("scan", check=False)
    assert "looked for" in finished.stderr and "cannot scan" not in finished.stderr
    assert finished.returncode == bool(finished.stdout) and tomllib.loads(finished.stdout) == {}
    assert "legal_name" not in finished.stdout
