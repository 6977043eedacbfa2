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

# Each of these comes with an app that may not be installed.
FURTHER_RIGHTS = (
    "hr_contract.group_hr_contract_manager",
    "hr_expense.group_hr_expense_manager",
    "hr_holidays.group_hr_holidays_manager",
    "hr_recruitment.group_hr_recruitment_manager",
    "hr_timesheet.group_timesheet_manager",
    "project.group_project_manager",
    "stock.group_stock_manager",
)

groups = [env.ref(name) for name in BUSINESS_RIGHTS]
groups += filter(None, (env.ref(name, raise_if_not_found=False) for name in FURTHER_RIGHTS))
rights = "group_ids" if "group_ids" in env["res.users"]._fields else "groups_id"
values = {"name": "Agent", "login": "agent", "password": "agent", rights: [(6, 0, [group.id for group in groups])]}
agent = env["res.users"].with_context(no_reset_password=True).create(values)

never_expires = (None,) if "expiration_date" in env["res.users.apikeys"]._fields else ()
for user in env.ref("base.user_admin") + agent:
    key = env["res.users.apikeys"].with_user(user).sudo()._generate(None, "fixture", *never_expires)
    print(f"ODOO_{user.login.upper()}_UID={user.id}")
    print(f"ODOO_{user.login.upper()}_API_KEY={key}")
env.cr.commit()
