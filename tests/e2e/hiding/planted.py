"""Records whose hidden fields hold values that occur nowhere else, and the policy that hides them."""

import base64
import secrets
from dataclasses import dataclass

POLICY = """
[roles.default]
packs = ["hr-private", "bank-accounts"]
hide = ["res.partner.email", "res.partner.phone"]
read = ["*"]
write = ["res.partner*", "crm.lead", "sale.order*", "hr.*", "ir.attachment"]
call = ["*.message_post", "sale.order.action_*", "res.partner.find_or_create"]
"""

# Odoo sends no mail under this context.
QUIET = {"mail_notify_force_send": False, "mail_auto_subscribe_no_notify": True, "no_mail_to_attendees": True}


@dataclass
class Planted:
    name: str
    email: str
    phone: str
    account: str
    passport: str
    wage: float
    ids: dict[str, int]

    @property
    def markers(self):
        """The parts of the values that survive Odoo's reformatting."""
        return [self.email.partition("@")[0], self.phone[-8:], self.account, self.passport, str(self.wage)]

    def shown_in(self, text):
        return [marker for marker in self.markers if marker.lower() in text.lower()]


def digits(count):
    return "".join(secrets.choice("123456789") for _ in range(count))


def set_wage(odoo, employee, wage):
    """Gives the record that holds it, by its kind. Before Odoo 19 that takes the app Contracts."""
    if odoo.version >= 19:
        odoo.call("hr.employee", "write", [employee], {"wage": wage}, context=QUIET)
        return {"version": odoo.call("hr.employee", "read", [employee], ["version_id"])[0]["version_id"][0]}
    if not odoo.has_model("hr.contract"):
        return {}
    running = odoo.call("hr.contract", "search", [["employee_id", "=", employee], ["state", "in", ["open", "close"]]])
    if running:
        odoo.call("hr.contract", "write", running, {"wage": wage}, context=QUIET)
        return {"contract": running[0]}
    values = {"name": "Contract", "employee_id": employee, "wage": wage, "date_start": "2020-01-01", "state": "open"}
    return {"contract": odoo.call("hr.contract", "create", values, context=QUIET)}


def plant(odoo):
    """Goes through Odoo's ordinary methods, so that Odoo makes its own copies of each value."""
    found = Planted(
        name=f"Holder {secrets.token_hex(4)}",
        email=f"mark{secrets.token_hex(6)}@planted.example",
        phone=f"+32470{digits(6)}",
        account=f"MARK{digits(10)}",
        passport=f"PASS{digits(10)}",
        wage=float(f"{digits(5)}.{digits(2)}"),
        ids={},
    )

    def create(key, model, **values):
        found.ids[key] = odoo.call(model, "create", values, context=QUIET)
        return found.ids[key]

    partner = create("partner", "res.partner", name=found.name, is_company=True, email="old@planted.example")
    odoo.call("res.partner", "write", [partner], {"email": found.email, "phone": found.phone, "ref": found.name[::-1]})
    create("child", "res.partner", name="Clerk", parent_id=partner, email=f"clerk.{found.email}")
    bank = create("bank", "res.partner.bank", partner_id=partner, acc_number=found.account)
    create("bill", "account.move", move_type="in_invoice", partner_id=partner, partner_bank_id=bank)
    create("order", "sale.order", partner_id=partner)
    create("lead", "crm.lead", name=found.name, partner_id=partner)
    home = {"private_street": found.passport} if odoo.version >= 17 else {}
    employee = create("employee", "hr.employee", name=found.name, passport_id=found.passport, **home)
    odoo.call("hr.employee", "write", [employee], {"work_email": f"work.{found.email}"})
    found.ids |= set_wage(odoo, employee, found.wage)
    times = {"start": "2020-01-06 09:00:00", "stop": "2020-01-06 10:00:00"}
    create("meeting", "calendar.event", name=found.name, partner_ids=[[6, 0, [partner]]], **times)
    text = base64.b64encode(f"Write to {found.email}".encode()).decode()
    create("file", "ir.attachment", name="note.txt", datas=text, res_model="res.partner.bank", res_id=bank)
    note = {"body": f"Call {found.phone}", "author_id": partner, "subtype_xmlid": "mail.mt_note"}
    posted = odoo.call("res.partner", "message_post", [partner], context=QUIET, **note)
    found.ids["message"] = posted[0] if isinstance(posted, list) else posted
    return found
