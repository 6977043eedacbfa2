"""Each pack on the real schema. rules/tests/packs.rs covers the rules for modules that the fixture lacks."""

import tomllib

import pytest

from harness.odoo import PROJECT

NEIGHBOURS = {
    "hr-private": "hr.employee.name hr.employee.work_email hr.employee.job_id res.partner.email res.partner.phone",
    "bank-accounts": "res.partner.bank.bank_id res.partner.bank.partner_id account.move.partner_bank_id",
    "contact-details": "res.partner.display_name res.partner.country_id res.company.country_id crm.lead.probability",
    "secrets": "res.users.login ir.attachment.datas ir.attachment.res_name mail.message.body",
}


ABSENCE_NEIGHBOURS = "hr.leave.employee_id hr.leave.date_from hr.leave.state hr.leave.type.name hr.employee.name"


def fields_of(odoo):
    """The fields of the models that a role can be given, as {name: {model}}."""
    models = {}
    for field in odoo.call("ir.model.fields", "search_read", [], ["model", "name"], login="admin"):
        models.setdefault(field["name"], set()).add(field["model"])
    kept = {model for model in models["write_date"] | models["employee_id"] if not model.endswith(("mixin", "base"))}
    return {name: holders & kept for name, holders in models.items()}


@pytest.fixture(scope="module")
def installed(odoo):
    return fields_of(odoo)


@pytest.fixture(scope="module")
def with_more_apps(twin):
    twin.install("hr_holidays", "payment_mollie")
    return twin


def named_by(pack, installed):
    for rule in tomllib.loads((PROJECT / f"rules/packs/{pack}.toml").read_text())["hide"]:
        model, _, name = rule.rpartition(".")
        yield from (f"{holder}.{name}" for holder in sorted(installed.get(name, ())) if model in ("*", holder))


def hidden_among(start_firewall, fields, packs, **options):
    models = sorted({field.rpartition(".")[0] for field in fields})
    firewall = start_firewall(f"[roles.default]\npacks = {packs}\nread = {models}", **options)

    def is_hidden(field):
        model, _, name = field.rpartition(".")
        domain = [["id", "=", 0], [name, "=", False]]
        return firewall.client("api", "admin").call(model, "search_count", domain=domain).code == "field_hidden"

    return {field for field in fields if is_hidden(field)}


@pytest.mark.odoo14
@pytest.mark.parametrize("pack", NEIGHBOURS)
def test_a_pack_hides_each_field_that_it_names_and_not_their_neighbours(start_firewall, installed, pack):
    named = set(named_by(pack, installed))
    assert len(named) >= 3
    packs = [] if pack == "secrets" else [pack]
    assert hidden_among(start_firewall, named | set(NEIGHBOURS[pack].split()), packs) == named


@pytest.mark.odoo14
def test_without_its_pack_no_such_field_is_hidden(start_firewall, installed):
    named = {field for pack in NEIGHBOURS if pack != "secrets" for field in named_by(pack, installed)}
    assert hidden_among(start_firewall, named, []) == set()


@pytest.mark.since(18)
@pytest.mark.until(18)
def test_contact_details_hides_a_candidates_email(start_firewall, odoo):
    contact = odoo.call("res.partner", "create", {"name": "Candidate"})
    values = {"partner_name": "Candidate", "partner_id": contact, "email_from": "candidate@planted.example"}
    read = ("hr.candidate", "read", [odoo.call("hr.candidate", "create", values)], [])
    reply = start_firewall('[roles.default]\npacks = ["contact-details"]\nread = ["*"]').client().execute(*read)
    assert odoo.call(*read)[0]["email_from"] == values["email_from"]
    assert reply.value[0]["partner_name"] == "Candidate" and "planted" not in reply.text


def test_hr_absence_hides_each_field_that_it_names_and_not_their_neighbours(start_firewall, with_more_apps):
    named = set(named_by("hr-absence", fields_of(with_more_apps)))
    assert "hr.leave.holiday_status_id" in named
    fields = named | set(ABSENCE_NEIGHBOURS.split())
    assert hidden_among(start_firewall, fields, ["hr-absence"], odoo=with_more_apps) == named


def test_a_payment_providers_key_is_hidden_even_from_an_administrator(start_firewall, with_more_apps):
    odoo, model = with_more_apps, "payment.provider" if with_more_apps.version >= 16 else "payment.acquirer"
    mollie = odoo.call(model, "search", [["name", "=", "Mollie"]], limit=1, login="admin")
    odoo.call(model, "write", mollie, {"mollie_api_key": "test_planted"}, login="admin")
    read = (model, "read", mollie, ["name", "mollie_api_key"])
    assert odoo.call(*read, login="admin")[0]["mollie_api_key"] == "test_planted"
    reply = start_firewall(odoo=odoo).client(login="admin").execute(*read)
    assert reply.value == [{"id": mollie[0], "name": "Mollie"}]
