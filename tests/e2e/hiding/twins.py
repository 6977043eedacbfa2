"""Two real Odoos that are given the same writes with different values."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import Odoo

from .planted import QUIET, set_wage

MODELS = [
    *("res.partner", "res.partner.bank", "res.users", "crm.lead", "sale.order", "sale.order.line", "sale.report"),
    *("purchase.order", "account.move", "account.journal", "product.supplierinfo", "hr.employee"),
    *("hr.employee.public", "hr.version", "hr.department", "calendar.event", "calendar.attendee", "mail.message"),
    *("mail.followers", "mail.activity", "hr.contract", "hr.contract.history", "hr.applicant", "hr.candidate"),
]

# Whatever was stamped since the set-up began gets its first moment, and random message ids follow the row's id.
ALIGN = """
DO $$ DECLARE stamp record; BEGIN
  FOR stamp IN SELECT attrelid::regclass AS relation, attname FROM pg_attribute JOIN pg_class ON oid = attrelid
    WHERE atttypid = 'timestamp'::regtype AND relkind = 'r' AND relnamespace = 'public'::regnamespace
  LOOP
    EXECUTE format('UPDATE %1$s SET %2$I = $1 WHERE %2$I > $1 AND %2$I <= $2', stamp.relation, stamp.attname)
      USING timestamp '{since}', now() AT TIME ZONE 'UTC';
  END LOOP;
END $$;
UPDATE mail_message SET message_id = id;
ANALYZE;
"""


@dataclass
class Twins:
    odoos: tuple[Odoo, Odoo]
    since: str

    def each(self, work, subjects=None):
        """Runs `work` on both at once."""
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(work, subjects or self.odoos))

    def change(self, work, alike=False):
        """`work(odoo, dice)` writes values that it draws from `dice`."""
        self.each(lambda side: work(self.odoos[side], random.Random(0 if alike else side)), (0, 1))
        self.align()

    def align(self):
        script = ALIGN.format(since=self.since)
        self.each(lambda odoo: odoo.evaluate(f"env.cr.execute({script!r})"))

    def describe(self):
        """Odoo's own description of each model, with no word from the firewall."""
        odoo = self.odoos[0]
        installed = odoo.call("ir.model", "search_read", [["model", "in", MODELS]], ["model"], login="admin")
        attributes = ["type", "relation", "store", "searchable", "selection"]
        described = {row["model"]: odoo.call(row["model"], "fields_get", attributes=attributes) for row in installed}
        # Odoo 14 also describes a user's groups, as fields that are not real.
        return {
            model: {name: it for name, it in fields.items() if "store" in it} for model, fields in described.items()
        }

    def values(self, schema):
        """For each twin, {model: {id: record}}, with the fields that are cheap to read."""

        def read(odoo):
            found = {}
            for model, fields in schema.items():
                names = [name for name, field in fields.items() if is_sampled(name, field)]
                records = odoo.call(model, "search_read", [], names, limit=60, order="id desc", login="admin")
                found[model] = {record["id"]: record for record in records}
            return json.loads(json.dumps(found))

        return self.each(read)


def is_sampled(name, field):
    stored = field["store"] and field["type"] not in ("binary", "one2many", "many2many", "properties", "json")
    # Odoo 14 can compute a lead's ribbon_message for only one country at a time.
    return stored or name == "wage" or (field["type"] == "char" and name != "ribbon_message")


def word(dice, length=7):
    return "".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=length))


def write(odoo, model, record, **values):
    odoo.call(model, "write", [record], values, context=QUIET)


def vary_hidden_values(odoo, dice):
    """Each value keeps its length and validity."""
    contacts = [["user_ids", "=", False], ["email", "!=", False], ["id", ">", 8]]
    partners = odoo.call("res.partner", "search", contacts, order="id", limit=14)
    for partner in partners:
        phone = f"+1 650-{dice.randint(220, 399)}-{dice.randint(1000, 9999)}"
        write(odoo, "res.partner", partner, email=f"{word(dice)}@{word(dice)}.example", phone=phone)
    for partner in partners[:4]:
        number = f"AC{dice.randint(10**9, 10**10 - 1)}"
        bank = odoo.call("res.partner.bank", "create", {"partner_id": partner, "acc_number": number})
        odoo.call("account.move", "create", {"move_type": "in_invoice", "partner_id": partner, "partner_bank_id": bank})
        odoo.call("crm.lead", "create", {"name": "Twin", "partner_id": partner}, context=QUIET)
        odoo.call("res.partner", "message_post", [partner], body=f"Pay to {number}", author_id=partner, context=QUIET)
    times = {"start": "2020-01-06 09:00:00", "stop": "2020-01-06 10:00:00"}
    odoo.call(
        "calendar.event", "create", {"name": "Twin", "partner_ids": [[6, 0, partners[:1]]], **times}, context=QUIET
    )
    for employee in odoo.call("hr.employee", "search", [["user_id", "=", False]], order="id", limit=6):
        values = {
            "passport_id": word(dice),
            "children": dice.randint(1, 9),
            "birthday": f"19{dice.randint(50, 99)}-05-05",
        }
        if odoo.version >= 17:
            values["private_street"] = word(dice)
        write(odoo, "hr.employee", employee, work_email=f"{word(dice)}@staff.example", **values)
        set_wage(odoo, employee, dice.randint(2000, 9000))


EXCLUDED_LEADS, EXCLUDED_PARTNERS = [13, 14, 15, 16, 17, 18, 19, 20], [10, 11, 12, 26, 27]


def vary_excluded_records(odoo, dice):
    for lead in EXCLUDED_LEADS:
        write(odoo, "crm.lead", lead, name=word(dice), contact_name=word(dice), color=dice.randint(1, 9))
    for partner in EXCLUDED_PARTNERS:
        write(odoo, "res.partner", partner, function=word(dice), comment=word(dice), color=dice.randint(1, 9))
