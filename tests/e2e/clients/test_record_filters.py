"""A role's record filter holds however a call comes at a record."""

import uuid
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
read = ["res.partner", "res.partner.category", "crm.lead"]
write = ["res.partner", "res.partner.category", "crm.lead"]
delete = ["res.partner"]
call = ["res.partner.action_archive"]
filters = { "res.partner" = [["ref", "=", "ours"]] }
"""


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture
def client(firewall):
    return firewall.client("jsonrpc")


@pytest.fixture(scope="module")
def family(odoo):
    """A company inside the filter, with one contact inside and one outside, all with one tag."""
    mark = uuid.uuid4().hex
    tag = odoo.call("res.partner.category", "create", {"name": mark})

    def partner(name, ref, **values):
        values |= {"name": f"{name} {mark}", "ref": ref, "category_id": [[4, tag]]}
        return odoo.call("res.partner", "create", values)

    company = partner("Company", "ours", is_company=True)
    inside, outside = partner("Inside", "ours", parent_id=company), partner("Outside", "theirs", parent_id=company)
    lead = odoo.call("crm.lead", "create", {"name": mark, "partner_id": outside})
    return SimpleNamespace(mark=mark, tag=tag, company=company, inside=inside, outside=outside, lead=lead)


def test_searches_counts_and_groups_see_only_records_inside(firewall, protocol, family):
    client, domain = firewall.client(protocol), ["|", ["name", "ilike", family.mark], ["id", "=", family.outside]]
    assert sorted(client.call("res.partner", "search", domain=domain).value) == [family.company, family.inside]
    assert client.call("res.partner", "search_count", domain=domain).value == 2
    found = client.call("res.partner", "name_search", name=family.mark).value
    assert sorted(partner for partner, _ in found) == [family.company, family.inside]
    groups = client.call("res.partner", "read_group", domain=domain, fields=["ref"], groupby=["ref"]).value
    assert [group["ref"] for group in groups] == ["ours"]


def test_a_record_outside_is_refused_by_id_just_as_one_that_does_not_exist(firewall, protocol, family):
    def read(partner):
        return firewall.client(protocol).call("res.partner", "read", ids=[family.inside, partner], fields=["name"])

    assert len(read(family.company).value) == 2
    assert read(family.outside).code == read(2**31 - 1).code == "record_not_allowed"


def test_relations_show_no_record_outside(client, family):
    assert client.execute("res.partner", "read", [family.company], ["child_ids"]).value[0]["child_ids"] == [
        family.inside
    ]
    lead = client.execute("crm.lead", "read", [family.lead], ["name", "partner_id"])
    assert (lead.value[0]["name"], "Outside" in lead.text) == (family.mark, False)


@pytest.mark.parametrize("protocol", ["json2"])
def test_a_nested_read_shows_no_record_outside(firewall, protocol, family):
    specification = {"child_ids": {"fields": {"name": {}}}}
    reply = firewall.client(protocol).call("res.partner", "web_read", ids=[family.company], specification=specification)
    assert [child["id"] for child in reply.value[0]["child_ids"]] == [family.inside]


@pytest.mark.parametrize("path", ["partner_id.name", "partner_id"])
def test_a_path_in_a_domain_tells_nothing_of_a_record_outside(client, odoo, family, path):
    domain = [[path, "ilike", f"Outside {family.mark}"]]
    assert odoo.call("crm.lead", "search", domain) == [family.lead]
    reply = client.execute("crm.lead", "search", domain)
    assert reply.result == [] or reply.code == "record_not_allowed", reply


def test_no_write_reaches_a_record_outside(client, odoo, family):
    def state():
        return odoo.call("res.partner", "read", [family.outside], ["name", "active", "parent_id", "category_id"])

    before = state()
    for model, method, *args in [
        ("res.partner", "write", [family.outside], {"name": "Changed"}),
        ("res.partner", "unlink", [family.outside]),
        ("res.partner", "copy", [family.outside]),
        ("res.partner", "action_archive", [family.outside]),
        ("res.partner", "load", [".id", "name"], [[str(family.outside), "Changed"]]),
        ("res.partner", "write", [family.company], {"child_ids": [[1, family.outside, {"name": "Changed"}]]}),
        ("res.partner", "write", [family.company], {"child_ids": [[2, family.outside]]}),
        ("res.partner", "write", [family.company], {"child_ids": [[6, 0, [family.inside]]]}),
        ("res.partner.category", "write", [family.tag], {"partner_ids": [[5]]}),
    ]:
        assert client.execute(model, method, *args).code == "record_not_allowed", (method, args)
    assert state() == before


def test_writes_inside_work_and_cannot_put_a_record_outside(client, name):
    partner = client.execute("res.partner", "create", {"name": name, "ref": "ours"}).value
    assert client.execute("res.partner", "write", [partner], {"city": "Ghent"}).value is True
    assert client.execute("res.partner", "write", [partner], {"ref": "theirs"}).code == "record_not_allowed"
    assert client.execute("res.partner", "create", {"name": name, "ref": "theirs"}).code == "record_not_allowed"
    assert client.execute("res.partner", "unlink", [partner]).value is True
