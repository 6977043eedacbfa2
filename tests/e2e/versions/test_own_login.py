"""The firewall's own login: its rights, and the end of its key."""

import re
import secrets
from datetime import UTC, datetime, timedelta

import pytest

from harness import request, wait_until

ONLY_FOR_SETTINGS = {"is_in_call", "im_status", "hr_presence_state", "hr_icon_display", "show_hr_icon_display"}


class Reader:
    """A login with the documented group alone."""

    def __init__(self, odoo, directory):
        self.odoo, self.login, self.key_file = odoo, f"reader-{secrets.token_hex(4)}", directory / "key"
        groups = [[6, 0, [odoo.ref("base.group_erp_manager")]]]
        values = {"name": "Reader", "login": self.login, odoo.groups_field: groups}
        self.uid = odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
        self.options = {
            "login": self.login,
            "env": {"FIREWALL_ODOO_KEY": "", "FIREWALL_ODOO_KEY_FILE": str(self.key_file)},
        }

    def new_key(self, name, days=60):
        end = (datetime.now(UTC) + timedelta(days=days)).strftime("%Y-%m-%d %H:%M:%S")
        keys = f"env['res.users.apikeys'].with_user({self.uid}).sudo()"
        arguments = f", datetime.datetime.strptime({end!r}, '%Y-%m-%d %H:%M:%S')" if self.odoo.version >= 18 else ""
        self.key_file.write_text(self.odoo.evaluate(f"{keys}._generate(None, {name!r}{arguments})") + "\r\n")


@pytest.fixture
def reader(odoo, tmp_path):
    made = Reader(odoo, tmp_path)
    yield made
    odoo.call("res.users", "write", [made.uid], {"active": False}, login="admin")


def readiness(firewall):
    return request(f"{firewall.admin_url}/readyz")


@pytest.mark.odoo14
def test_the_start_names_the_groups_to_add_and_adding_them_is_enough(start_firewall, odoo, reader):
    reader.new_key("first")
    firewall = start_firewall(schema_interval=2, **reader.options)
    wait_until(lambda: "add it to the groups" in firewall.log)
    named = re.findall(r"\((\w+\.\w+)\)", firewall.log.partition("add it to the groups")[2].splitlines()[0])
    assert "hr.group_hr_manager" in named
    checked = firewall.run("check", check=False)
    assert checked.returncode == 1 and "hr.group_hr_manager" in checked.stdout

    def hidden():
        return firewall.client().api("fields/hr.employee").value["hidden"]

    with_admin = start_firewall().client().api("fields/hr.employee").value["hidden"]
    assert set(hidden()) > set(with_admin)
    odoo.call(
        "res.users", "write", [reader.uid], {odoo.groups_field: [[4, odoo.ref(it)] for it in named]}, login="admin"
    )
    wait_until(lambda: "Odoo's schema changed" in firewall.log, timeout=200)
    assert set(hidden()) - set(with_admin) <= ONLY_FOR_SETTINGS and "job_title" not in hidden()
    firewall.run("check")


@pytest.mark.since(18)
def test_doctor_warns_of_an_expiring_key_which_then_makes_the_firewall_unready_until_replaced(
    start_firewall, odoo, reader
):
    reader.new_key("short-lived", days=5)
    firewall = start_firewall(schema_interval=2, **reader.options)
    doctor = firewall.run("doctor").stdout
    assert 'warn  key: the API key "short-lived"' in doctor and "warn  groups:" in doctor

    # Before Odoo 19 a key that has been used is remembered until the cache is cleared.
    expire = f"UPDATE res_users_apikeys SET expiration_date = '2020-01-01' WHERE user_id = {reader.uid}"
    odoo.evaluate(f"[env.cr.execute({expire!r}), env.registry.clear_cache()]")
    wait_until(lambda: readiness(firewall).status == 503)
    assert "expired" in readiness(firewall).text
    wait_until(lambda: "expired" in firewall.log)
    write = {"headers": {"Idempotency-Key": reader.login}, "vals_list": {"name": reader.login}}
    refused = firewall.client().call("res.partner.category", "create", **write)
    assert refused.code == "upstream_unavailable" and "firewall's own login" in refused.error

    reader.key_file.write_text("f" * 40)
    wait_until(lambda: "the old one stays" in firewall.log)
    reader.new_key("next")
    wait_until(lambda: readiness(firewall).status == 200)
    assert firewall.client().call("res.partner.category", "create", **write).value
    assert reader.key_file.read_text().strip() not in firewall.log
