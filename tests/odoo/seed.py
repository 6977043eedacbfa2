"""Piped into `odoo shell`: adds the login `agent`, and prints each login's id and API key."""

from typing import Any

# The shell provides it.
env: Any = globals()["env"]

BUSINESS_RIGHTS = (
    "base.group_user",
    "base.group_allow_export",
    "base.group_partner_manager",
    "account.group_account_manager",
    "hr.group_hr_manager",
    "purchase.group_purchase_manager",
    "sales_team.group_sale_manager",
)

is_14 = env.ref("base.module_base").latest_version.startswith("14.")
rights = [(6, 0, [env.ref(name).id for name in BUSINESS_RIGHTS])]
values = {"name": "Agent", "login": "agent", "password": "agent", "groups_id" if is_14 else "group_ids": rights}
agent = env["res.users"].with_context(no_reset_password=True).create(values)

never_expires = () if is_14 else (None,)
for user in env.ref("base.user_admin") + agent:
    key = env["res.users.apikeys"].with_user(user).sudo()._generate(None, "fixture", *never_expires)
    print(f"ODOO_{user.login.upper()}_UID={user.id}")
    print(f"ODOO_{user.login.upper()}_API_KEY={key}")
env.cr.commit()
