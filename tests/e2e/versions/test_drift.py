"""An Odoo that differs from what the firewall's data expects: other versions, other names, odd descriptions."""

import pytest

from harness import request, wait_until

pytestmark = pytest.mark.odoo14

TWO_ROLES = """
[roles.default]
packs = ["bank-accounts"]
read = ["*"]

[roles.open]
logins = ["admin"]
read = ["*"]
"""


def admin_page(firewall, path):
    return request(f"{firewall.admin_url}/{path}")


def count(firewall, model="res.partner", login="agent"):
    return firewall.client(login=login).call(model, "search_count", domain=[])


def is_fingerprint(call):
    return call and call.model == "ir.model.fields" and call.method.endswith("read_group")


def renaming(model, old, new):
    """Rewrites the schema as Odoo would give it if the field had another name."""

    def rewrite(seen, result):
        call = seen.call
        if call and (call.model, call.method) == (model, "fields_get"):
            return {new if name == old else name: field for name, field in result.items()}
        if call and (call.model, call.method) == ("ir.model.fields", "search_read"):
            return [row | {"name": new} if (row["model"], row["name"]) == (model, old) else row for row in result]
        if is_fingerprint(call):
            return [*result, new]
        return result

    return rewrite


def test_a_model_that_lacks_a_field_of_a_pack_is_closed_to_that_packs_roles(start_firewall, rewriting):
    rewriting.rewrite = renaming("res.partner.bank", "acc_number", "number")
    firewall = start_firewall(TWO_ROLES, upstream=rewriting.url)
    refused = count(firewall, "res.partner.bank")
    assert refused.code == "model_not_allowed" and "acc_number" in refused.error
    by_relation = firewall.client().call("account.move", "search", domain=[["partner_bank_id.number", "=", "x"]])
    assert by_relation.code in ("field_hidden", "model_not_allowed")
    assert count(firewall).value and count(firewall, "res.partner.bank", "admin").value

    assert "res.partner.bank is closed to the role `default`: it lacks acc_number" in firewall.log
    (line,) = [line for line in admin_page(firewall, "metrics").text.splitlines() if "model_closed{" in line]
    assert all(part in line for part in ('role="default"', 'model="res.partner.bank"', "acc_number"))
    checked = firewall.run("check", "--allow-warnings", check=False)
    assert checked.returncode == 1 and "it lacks acc_number" in checked.stdout and "is valid" not in checked.stdout


def test_a_field_that_vanishes_stops_only_the_role_that_names_it_and_no_restart(start_firewall, rewriting):
    policy = TWO_ROLES.replace('packs = ["bank-accounts"]', 'hide = ["res.partner.function"]')
    firewall = start_firewall(policy, upstream=rewriting.url, schema_interval=2)
    rewriting.rewrite = renaming("res.partner", "function", "position")
    wait_until(lambda: count(firewall).status == 503)
    for _ in ("as it runs", "after a restart"):
        assert count(firewall).status == 503 and count(firewall, login="admin").value
        assert admin_page(firewall, "readyz").status == 200
        assert 'role_usable{role="default"} 0' in admin_page(firewall, "metrics").text
        firewall.stop()
        firewall.start()
    assert "res.partner.function" in firewall.run("check", check=False).stderr


def test_a_description_that_cannot_be_read_is_named_and_hides_its_field(start_firewall, rewriting):
    def rewrite(seen, result):
        if seen.call and (seen.call.model, seen.call.method) == ("crm.lead", "fields_get") and "depends" in seen:
            result["name"] |= {"store": "True", "searchable": 1}
            result["referred"] |= {"depends": 7}
        return result

    rewriting.rewrite = rewrite
    firewall = start_firewall(upstream=rewriting.url, empty_store=True)
    assert "crm.lead.referred" in firewall.log
    (lead,) = firewall.client().call("crm.lead", "search_read", fields=["name", "referred"], limit=1).value
    assert set(lead) == {"id", "name"}


def test_a_schema_that_can_no_longer_be_read_makes_the_firewall_unready_until_it_can(start_firewall, rewriting):
    def rewrite(seen, result):
        if seen.call and (seen.call.model, seen.call.method) == ("ir.model.fields", "search_read"):
            return [row | {"ttype": 7} if row["name"] == "referred" else row for row in result]
        return [*result, "changed"] if is_fingerprint(seen.call) else result

    firewall = start_firewall(upstream=rewriting.url, schema_interval=2)
    rewriting.rewrite = rewrite
    wait_until(lambda: admin_page(firewall, "readyz").status == 503)
    assert "no longer followed" in admin_page(firewall, "readyz").text
    assert "crm.lead.referred" in admin_page(firewall, "readyz").text
    rewriting.rewrite = lambda _, result: result
    wait_until(lambda: admin_page(firewall, "readyz").status == 200)


@pytest.mark.parametrize(("major", "minor", "name"), [(25, 0, "25"), ("saas~20", 1, "saas~20.1")])
def test_a_version_newer_than_the_data_stops_the_start(start_firewall, rewriting, major, minor, name):
    rewriting.claim_version(major, minor)
    firewall = start_firewall(upstream=rewriting.url, wait=False)
    assert firewall.wait(timeout=60) == 1
    assert f"--accept-version {name}" in firewall.log
    assert [seen.path for seen in rewriting.requests] == ["/web/webclient/version_info"]
    assert f"Odoo is version {name}" in firewall.run("doctor", check=False).stdout


@pytest.mark.since(19)
def test_an_upgrade_in_place_is_followed_only_to_a_version_that_is_known_or_accepted(start_firewall, rewriting):
    firewall = start_firewall(upstream=rewriting.url, schema_interval=2, accept_version="saas~20.1")
    rewriting.claim_version(25, 0)
    wait_until(lambda: count(firewall).status == 503)
    readiness = admin_page(firewall, "readyz")
    assert readiness.status == 503 and "--accept-version 25" in readiness.text

    rewriting.claim_version("saas~20", 1)
    wait_until(lambda: count(firewall).status == 200, timeout=200)
    assert firewall.client().api("me").value["odoo_version"] == 20
    wait_until(lambda: admin_page(firewall, "readyz").status == 200)
