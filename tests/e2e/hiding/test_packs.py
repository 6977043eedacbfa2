"""Each pack on the real schema. rules/tests/packs.rs covers the rules for modules that the fixture lacks."""

import tomllib

import pytest

from harness.odoo import PROJECT

pytestmark = pytest.mark.odoo14

NEIGHBOURS = {
    "hr-private": "hr.employee.name hr.employee.work_email hr.employee.job_id res.partner.email res.partner.phone",
    "bank-accounts": "res.partner.bank.bank_id res.partner.bank.partner_id account.move.partner_bank_id",
    "contact-details": "res.partner.display_name res.partner.country_id res.company.country_id crm.lead.probability",
    "secrets": "res.users.login ir.attachment.datas ir.attachment.res_name mail.message.body",
}


@pytest.fixture(scope="module")
def installed(odoo):
    """The fields of the models that a role can be given, as {name: {model}}."""
    models = {}
    for field in odoo.call("ir.model.fields", "search_read", [], ["model", "name"], login="admin"):
        models.setdefault(field["name"], set()).add(field["model"])
    kept = {model for model in models["write_date"] | models["employee_id"] if not model.endswith(("mixin", "base"))}
    return {name: holders & kept for name, holders in models.items()}


def named_by(pack, installed):
    for rule in tomllib.loads((PROJECT / f"rules/packs/{pack}.toml").read_text())["hide"]:
        model, _, name = rule.rpartition(".")
        yield from (f"{holder}.{name}" for holder in sorted(installed.get(name, ())) if model in ("*", holder))


def hidden_among(start_firewall, fields, packs):
    models = sorted({field.rpartition(".")[0] for field in fields})
    firewall = start_firewall(f"[roles.default]\npacks = {packs}\nread = {models}")

    def is_hidden(field):
        model, _, name = field.rpartition(".")
        domain = [["id", "=", 0], [name, "=", False]]
        return firewall.client("api", "admin").call(model, "search_count", domain=domain).code == "field_hidden"

    return {field for field in fields if is_hidden(field)}


@pytest.mark.parametrize("pack", NEIGHBOURS)
def test_a_pack_hides_each_field_that_it_names_and_not_their_neighbours(start_firewall, installed, pack):
    named = set(named_by(pack, installed))
    assert len(named) >= 3
    packs = [] if pack == "secrets" else [pack]
    assert hidden_among(start_firewall, named | set(NEIGHBOURS[pack].split()), packs) == named


def test_without_its_pack_no_such_field_is_hidden(start_firewall, installed):
    named = {field for pack in NEIGHBOURS if pack != "secrets" for field in named_by(pack, installed)}
    assert hidden_among(start_firewall, named, []) == set()
