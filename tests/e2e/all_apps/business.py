"""Ordinary business with values that occur nowhere else, so that Odoo makes its own copies of them."""

import secrets
from dataclasses import dataclass, field
from datetime import date, timedelta


def digits(count):
    return "".join(secrets.choice("123456789") for _ in range(count))


def amount(places):
    return float(f"{digits(places)}.{digits(2)}")


@dataclass
class Planted:
    employee: str = field(default_factory=lambda: f"Worker {secrets.token_hex(4)}")
    customer: str = field(default_factory=lambda: f"Buyer {secrets.token_hex(4)}")
    leave_type: str = field(default_factory=lambda: f"Sick {secrets.token_hex(4)}")
    values: dict = field(default_factory=dict)
    """Each hidden value, by a name for it."""
    sources: dict = field(default_factory=dict)
    """For each, the model and the id of a record that holds it."""

    def shown_in(self, text):
        """The tail of a value survives Odoo's reformatting of phones and its change of a sign."""
        return {
            name for name, value in self.values.items() if str(value).partition("@")[0][-8:].lower() in text.lower()
        }


class Business:
    def __init__(self, odoo):
        self.odoo, self.is_new, self.planted = odoo, odoo.version >= 19, Planted()

    def call(self, model, method, *args, **context):
        return self.odoo.call(model, method, *args, login="admin", context=context)

    def read(self, model, record, name):
        value = self.call(model, "read", [record], [name])[0][name]
        return value[0] if isinstance(value, list) else value

    def create(self, model, hidden=None, **values):
        """`hidden` gives a field, by its name, a name for its planted value and that value."""
        planted = {name: value for name, (_, value) in (hidden or {}).items()}
        record = self.call(model, "create", values | planted)
        self.note(model, record, hidden or {})
        return record

    def change(self, model, record, hidden):
        self.call(model, "write", [record], {name: value for name, (_, value) in hidden.items()})
        self.note(model, record, hidden)

    def note(self, model, record, hidden):
        for name, value in hidden.values():
            self.planted.values[name], self.planted.sources[name] = value, (model, record)

    def finish_wizard(self, model, method, on, **context):
        context |= {"active_model": on[0], "active_ids": [on[1]], "active_id": on[1]}
        self.call(model, method, [self.call(model, "create", {}, **context)], **context)

    def bank_account(self, name, holder):
        return self.create("res.partner.bank", {"acc_number": (name, f"MARK{digits(10)}")}, partner_id=holder)

    def hire(self):
        name = self.planted.employee
        application = {
            "salary_expected": ("expected salary", amount(5)),
            "email_from": ("applicant's email", f"{secrets.token_hex(6)}@planted.example"),
            "partner_phone": ("applicant's phone", f"+32470{digits(6)}"),
        }
        applicant = self.create(
            "hr.applicant", application, partner_name=name, **({} if self.is_new else {"name": name})
        )
        hiring = self.call("hr.applicant", "create_employee_from_applicant", [applicant])
        if self.is_new:
            employee = hiring["res_id"]
        else:
            home = {"address_home_id": hiring["context"]["address_home_id"]}
            employee = self.call("hr.employee", "create", {"name": name, **home}, **hiring["context"])
        contact = self.read("hr.employee", employee, "work_contact_id" if self.is_new else "address_home_id")
        account = self.bank_account("employee's account", contact)
        link = {"bank_account_ids": [[4, account]]} if self.is_new else {"bank_account_id": account}
        self.call("hr.employee", "write", [employee], link)
        private = {
            "passport_id": ("passport", f"PASS{digits(10)}"),
            "hourly_cost" if self.is_new else "timesheet_cost": ("hourly cost", amount(5)),
        }
        self.change("hr.employee", employee, private)
        return employee

    def give_a_raise(self, employee):
        first, raised = {"wage": ("first wage", amount(5))}, {"wage": ("raised wage", amount(5))}
        if self.is_new:
            self.change("hr.version", self.read("hr.employee", employee, "version_id"), first)
            later = {"date_version": str(date.today() + timedelta(days=400)), "wage": raised["wage"][1]}
            (version,) = self.call("hr.employee", "create_version", [employee], later)
            self.note("hr.version", version, raised)
        else:
            contract = self.create("hr.contract", first, name="First", employee_id=employee, state="open")
            self.change("hr.contract", self.call("hr.contract", "copy", [contract]), raised)

    def log_time(self, employee, customer):
        hours = {"type": "service", "service_tracking": "task_in_project", "service_policy": "delivered_timesheet"}
        unit = {"uom_id": self.odoo.ref("uom.product_uom_hour")}
        unit |= {} if self.is_new else {"uom_po_id": unit["uom_id"]}
        order = self.confirm_order(customer, self.create("product.product", name="Advice", **hours, **unit))
        (task,) = self.call("project.task", "search", [["sale_order_id", "=", order]])
        where = {"task_id": task, "project_id": self.read("project.task", task, "project_id")}
        self.create("account.analytic.line", name="Work", employee_id=employee, unit_amount=1, **where)

    def take_sick_leave(self, employee):
        free = {"requires_allocation": False} if self.is_new else {"allocation_type": "no", "validity_start": False}
        kind = self.create("hr.leave.type", name=self.planted.leave_type, leave_validation_type="hr", **free)
        days = (date.today() + timedelta(days=ahead) for ahead in (0, 3))
        period = dict(zip(("request_date_from", "request_date_to"), map(str, days), strict=True))
        if not self.is_new:
            period |= {"date_from": f"{period['request_date_from']} 00:00:01", "number_of_days": 2}
            period |= {"date_to": f"{period['request_date_to']} 23:00:00"}
        reason = {"name": ("reason for leave", f"Flu{digits(10)}")}
        leave = self.create("hr.leave", reason, employee_id=employee, holiday_status_id=kind, **period)
        self.call("hr.leave", "action_approve", [leave])
        assert self.read("hr.leave", leave, "state") == "validate"

    def pay_an_expense(self, employee):
        product = self.create("product.product", name="Taxi", can_be_expensed=True, type="service")
        cost = {"total_amount_currency" if self.is_new else "unit_amount": 42}
        expense = self.create("hr.expense", name="Taxi", employee_id=employee, product_id=product, **cost)
        if self.is_new:
            self.call("hr.expense", "action_submit", [expense])
            if self.read("hr.expense", expense, "state") == "submitted":
                self.call("hr.expense", "action_approve", [expense])
            self.finish_wizard(
                "hr.expense.post.wizard", "action_post_entry", ("hr.expense", expense), company_paid_move_ids=[]
            )
            entry = self.read("hr.expense", expense, "account_move_id")
        else:
            sheet = self.create("hr.expense.sheet", name="Trip", employee_id=employee, expense_line_ids=[[4, expense]])
            for step in ("action_submit_sheet", "approve_expense_sheets", "action_sheet_move_create"):
                self.call("hr.expense.sheet", step, [sheet])
            entry = self.read("hr.expense.sheet", sheet, "account_move_id")
        self.pay(entry)

    def pay(self, entry):
        before = self.call("account.payment", "search_count", [])
        self.finish_wizard("account.payment.register", "action_create_payments", ("account.move", entry))
        assert self.call("account.payment", "search_count", []) == before + 1

    def find_a_customer(self):
        details = {
            "email": ("customer's email", f"{secrets.token_hex(6)}@planted.example"),
            "phone": ("customer's phone", f"+32471{digits(6)}"),
            "street": ("customer's street", f"Lane{digits(10)}"),
        }
        customer = self.create("res.partner", details, name=self.planted.customer, is_company=True)
        self.bank_account("customer's account", customer)
        self.create("crm.lead", name="Desks", partner_id=customer)
        return customer

    def confirm_order(self, customer, product):
        order = self.create("sale.order", partner_id=customer, order_line=[[0, 0, {"product_id": product}]])
        self.call("sale.order", "action_confirm", [order])
        return order

    def sell_deliver_and_invoice(self, customer):
        order = self.confirm_order(customer, self.create("product.product", name="Desk", type="consu", list_price=90))
        picking = self.read("sale.order", order, "picking_ids")
        (move,) = self.call("stock.move", "search", [["picking_id", "=", picking]])
        self.call("stock.move", "write", [move], {"quantity" if self.is_new else "quantity_done": 1})
        self.call("stock.picking", "button_validate", [picking], skip_sms=True)
        assert self.read("stock.picking", picking, "state") == "done"
        self.finish_wizard("sale.advance.payment.inv", "create_invoices", ("sale.order", order))
        invoice = self.read("sale.order", order, "invoice_ids")
        self.call("account.move", "action_post", [invoice])
        self.pay(invoice)


def run_business(odoo):
    business = Business(odoo)
    employee, customer = business.hire(), business.find_a_customer()
    business.give_a_raise(employee)
    business.log_time(employee, customer)
    business.take_sick_leave(employee)
    business.pay_an_expense(employee)
    business.sell_deliver_and_invoice(customer)
    return business.planted
