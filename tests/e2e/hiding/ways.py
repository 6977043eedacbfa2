"""Calls that reach a hidden value on a bare Odoo, by kind of way.

Text such as "$partner" stands for a planted id, and "$email" or "$account" for a planted value.
"""

from dataclasses import dataclass, field
from typing import Any

ANSWERED = None
HIDDEN = "field_hidden"
NO_MODEL = "model_not_allowed"
NO_METHOD = "method_not_allowed"
BAD = "bad_request"


@dataclass
class Way:
    name: str
    outcome: str | None
    model: str
    method: str
    arguments: dict[str, Any] = field(default_factory=dict)
    since: int = 14
    until: int = 99
    login: str = "agent"


def way(name, outcome, call, /, *, since=14, until=99, login="agent", **arguments):
    model, _, method = call.rpartition(".")
    return Way(name, outcome, model, method, arguments, since, until, login)


PARTNER, BANK, BILL, ORDER = ["$partner"], ["$bank"], ["$bill"], ["$order"]
THE_PARTNER, THE_BILL, THE_ORDER = ([["id", "in", ids]] for ids in (PARTNER, BILL, ORDER))
THE_VERSION = [["id", "=", "$version"]]
EMAIL = {"fields": {"email": {}}}
BY_EMAIL = [["email", "=", "$email"]]
SHOW_EMAIL = {"show_email": True}

# fmt: off
# Odoo's own answer, or its error, holds a planted value.
RETURNING = [
    way("field list: named", ANSWERED, "res.partner.read", ids=PARTNER, fields=["name", "email"]),
    way("field list: only hidden ones", ANSWERED, "res.partner.read", ids=PARTNER, fields=["email"]),
    way("field list: left out", ANSWERED, "res.partner.bank.read", ids=BANK),
    way("field list: empty", ANSWERED, "res.partner.bank.search_read", domain=[["id", "in", BANK]], fields=[]),
    way("field list: copy_data", ANSWERED, "res.partner.copy_data", ids=PARTNER),
    way("declared: computed", ANSWERED, "res.partner.read", ids=PARTNER, fields=["email_formatted", "phone_sanitized"]),
    way("declared: another model", ANSWERED, "crm.lead.read", ids=["$lead"], fields=["email_from", "email_normalized"]),
    way("declared: delegated", ANSWERED, "hr.employee.read", since=19, ids=["$employee"], fields=["contract_wage"]),
    way("source of a related field", ANSWERED, "hr.version.read", since=19, ids=["$version"],
        fields=["private_street"]),
    way("contract: field", ANSWERED, "hr.contract.read", since=15, until=18, ids=["$contract"], fields=["wage"]),
    way("contract: view", ANSWERED, "hr.contract.history.search_read", since=15, until=18,
        domain=[["employee_id", "=", "$employee"]], fields=["name", "wage"]),
    way("contract: sum in a view", HIDDEN, "hr.contract.history.read_group", since=15, until=18,
        domain=[["employee_id", "=", "$employee"]], fields=["wage:sum"], groupby=["employee_id"]),
    way("undeclared: view", ANSWERED, "hr.employee.public.read", ids=["$employee"], fields=["work_email"]),
    way("label: display_name", ANSWERED, "res.partner.bank.read", ids=BANK, fields=["display_name"]),
    way("label: name_get", ANSWERED, "res.partner.bank.name_get", until=17, ids=BANK),
    way("label: many2one", ANSWERED, "account.move.read", ids=BILL, fields=["partner_bank_id"]),
    way("label: name_search", ANSWERED, "res.partner.bank.name_search", name=""),
    way("label: group", ANSWERED, "account.move.read_group", domain=THE_BILL, fields=["id"],
        groupby=["partner_bank_id"]),
    way("label: panel", ANSWERED, "account.move.search_panel_select_range", field_name="partner_bank_id"),
    way("label of any model: res_name", ANSWERED, "ir.attachment.read", ids=["$file"], fields=["res_name"]),
    way("context: key", BAD, "res.partner.read", since=17, ids=PARTNER, fields=["display_name"], context=SHOW_EMAIL),
    way("context: many2one", BAD, "sale.order.read", since=17, ids=ORDER, fields=["partner_id"], context=SHOW_EMAIL),
    way("context: name_get", BAD, "res.partner.name_get", until=17, ids=PARTNER, context=SHOW_EMAIL),
    way("context: in a specification", BAD, "sale.order.web_read", since=17, ids=ORDER,
        specification={"partner_id": {"context": SHOW_EMAIL, "fields": {"display_name": {}}}}),
    way("nested: many2one", ANSWERED, "sale.order.web_read", since=17, ids=ORDER, specification={"partner_id": EMAIL}),
    way("nested: one2many", ANSWERED, "res.partner.web_search_read", since=17, domain=THE_PARTNER,
        specification={"child_ids": EMAIL}),
    way("nested: reference", BAD, "mail.message.web_read", since=17, ids=["$message"], specification={"res_id": EMAIL}),
    way("nested: next_id", ANSWERED, "res.partner.web_save", since=17, ids=["$child"], vals={}, next_id="$partner",
        specification={"email": {}}),
    way("nested: hierarchy", ANSWERED, "hr.employee.hierarchy_read", since=19, domain=[["id", "=", "$employee"]],
        specification={"wage": {}}, parent_field="parent_id"),
    way("nested: old hierarchy", ANSWERED, "hr.employee.hierarchy_read", since=17, until=18,
        domain=[["id", "=", "$employee"]], fields=["passport_id"], parent_field="parent_id"),
    way("nested: unfolded group", ANSWERED, "res.partner.web_read_group", since=19, domain=THE_PARTNER,
        groupby=["type"], auto_unfold=True, unfold_read_specification={"email": {}}),
    way("nested: expanded group", HIDDEN, "res.partner.web_read_group", until=16, domain=THE_PARTNER,
        fields=["email"], groupby=["type"], expand=True),
    way("nested: group key", ANSWERED, "sale.order.web_read_group", since=19, domain=THE_ORDER, groupby=["partner_id"],
        groupby_read_specification={"partner_id": {"email": {}}}),
    way("nested: onchange", ANSWERED, "sale.order.onchange", since=17, ids=[], values={}, field_names=[],
        fields_spec={"partner_id": EMAIL}, context={"default_partner_id": "$partner"}),
    way("nested: old onchange", HIDDEN, "crm.lead.onchange", until=16, ids=[], field_name="partner_id",
        values={"partner_id": "$partner", "email_from": False}, field_onchange={"partner_id": "1", "email_from": ""}),
    way("group: key", HIDDEN, "res.partner.read_group", domain=THE_PARTNER, fields=["id"], groupby=["email"]),
    way("group: path", HIDDEN, "sale.order.formatted_read_group", since=19, domain=THE_ORDER,
        groupby=["partner_id.email"]),
    way("group: sets", HIDDEN, "res.partner.formatted_read_grouping_sets", since=19, domain=THE_PARTNER,
        grouping_sets=[["type"], ["phone"]]),
    way("group: alias", HIDDEN, "res.partner.read_group", domain=THE_PARTNER, fields=["x:max(email)"],
        groupby=["type"]),
    way("group: sum", HIDDEN, "hr.version.formatted_read_group", since=19, domain=THE_VERSION, aggregates=["wage:sum"]),
    way("group: progress bar", HIDDEN, "res.partner.read_progress_bar", domain=THE_PARTNER, group_by="email",
        progress_bar={"field": "type", "colors": {"contact": "success"}}),
    way("group: panel", HIDDEN, "sale.order.search_panel_select_multi_range", field_name="partner_id",
        group_by="email"),
    way("export: field", HIDDEN, "res.partner.export_data", ids=PARTNER, fields_to_export=["name", "email"]),
    way("export: path", HIDDEN, "sale.order.export_data", ids=ORDER, fields_to_export=["partner_id/child_ids/email"]),
    way("export: label", ANSWERED, "account.move.export_data", ids=BILL, fields_to_export=["partner_bank_id"]),
    way("copy: sender", ANSWERED, "mail.message.read", ids=["$message"], fields=["email_from"]),
    way("copy: body", ANSWERED, "mail.message.read", ids=["$message"], fields=["body"]),
    way("copy: tracking", ANSWERED, "mail.tracking.value.search_read", login="admin", fields=["new_value_char"],
        domain=[["mail_message_id.res_id", "=", "$partner"]]),
    way("copy: attachment", ANSWERED, "ir.attachment.read", ids=["$file"], fields=["index_content"]),
    way("wizard", NO_MODEL, "portal.wizard.web_save", since=17, ids=[], vals={"partner_ids": [[6, 0, PARTNER]]},
        specification={"user_ids": EMAIL}),
    way("wizard: defaults", NO_MODEL, "portal.wizard.default_get", until=14, fields=["user_ids"],
        context={"active_ids": PARTNER}),
    way("method: mapped", NO_METHOD, "sale.order.mapped", until=17, ids=ORDER, func="partner_id.email"),
    way("method: not listed", NO_METHOD, "mail.message.message_format", until=17, ids=["$message"]),
    way("method: message format", NO_METHOD, "mail.message.portal_message_format", since=15, ids=["$message"]),
]

# Odoo's own answer tells whether the planted value in the arguments is right.
GUESSING = [
    way("domain: field", HIDDEN, "res.partner.search_count", domain=BY_EMAIL),
    way("domain: negated", HIDDEN, "res.partner.search_count", domain=["!", "|", ["id", "=", 0], *BY_EMAIL]),
    way("domain: path", HIDDEN, "sale.order.search_count", domain=[["partner_id.email", "=", "$email"]]),
    way("domain: any", HIDDEN, "sale.order.search_count", since=17, domain=[["partner_id", "any", BY_EMAIL]]),
    way("domain: any on id", HIDDEN, "res.partner.search_count", since=19, domain=[["id", "any", BY_EMAIL]]),
    way("domain: search-only field", HIDDEN, "crm.lead.search_count",
        domain=[["phone_mobile_search", "ilike", "$phone"]]),
    way("domain: panel", HIDDEN, "sale.order.search_panel_select_range", field_name="partner_id",
        comodel_domain=BY_EMAIL),
    way("text: ilike", ANSWERED, "sale.order.search_count", domain=[["partner_id", "ilike", "$email"]]),
    way("text: equal", ANSWERED, "sale.order.search_count", domain=[["partner_id", "=", "$email"]]),
    way("text: child_of", HIDDEN, "sale.order.search_count", domain=[["partner_id", "child_of", "$email"]]),
    way("text: to-many", ANSWERED, "res.partner.search_count", domain=[["child_ids", "ilike", "$email"]]),
    way("text: only hidden search fields", HIDDEN, "res.partner.search_count",
        domain=[["bank_ids", "ilike", "$account"]]),
    way("text: display_name", ANSWERED, "res.partner.search_count", since=18,
        domain=[["display_name", "ilike", "$email"]]),
    way("text: name_search", ANSWERED, "res.partner.name_search", name="$email"),
    way("text: web_name_search", ANSWERED, "res.partner.web_name_search", since=19, name="$email",
        specification={"name": {}}),
    way("group: having", HIDDEN, "res.partner.formatted_read_group", since=19, domain=THE_PARTNER, groupby=["type"],
        having=[["email:max", "=", "$email"]]),
]

# Odoo's own answer changes when "asc" becomes "desc".
SORTING = [
    way("order: field", HIDDEN, "res.partner.search", domain=[], order="email asc", limit=3),
    way("order: second term", HIDDEN, "res.partner.search", domain=[], order="type, phone asc", limit=3),
    way("order: derived", HIDDEN, "crm.lead.search", domain=[], order="email_normalized asc", limit=3),
    way("order: specification", HIDDEN, "res.partner.web_read", since=17, ids=PARTNER + [9],
        specification={"child_ids": {"order": "email asc"}}),
    way("order: groups", HIDDEN, "hr.version.formatted_read_group", since=19, domain=[], groupby=["employee_id"],
        order="wage:max asc", limit=3),
]

# On a bare Odoo each of these stores "$new" in a hidden field.
WRITING = [
    way("write: field", HIDDEN, "res.partner.write", ids=["$scratch"], vals={"email": "$new"}),
    way("write: inverse", HIDDEN, "crm.lead.create",
        vals_list={"name": "Lead", "partner_id": "$scratch", "email_from": "$new"}),
    way("write: nested create", HIDDEN, "res.partner.write", ids=["$scratch"],
        vals={"child_ids": [[0, 0, {"name": "Child", "email": "$new"}]]}),
    way("write: nested update", HIDDEN, "res.partner.write", ids=PARTNER,
        vals={"child_ids": [[1, "$scratch", {"email": "$new"}]]}),
    way("write: default", HIDDEN, "res.partner.create", vals_list={"name": "New"}, context={"default_email": "$new"}),
    way("write: copy", HIDDEN, "res.partner.copy", ids=["$scratch"], default={"email": "$new"}),
    way("write: name_create", HIDDEN, "res.partner.name_create", name="New <$new>"),
    way("write: load", HIDDEN, "res.partner.load", fields=["name", "email"], data=[["New", "$new"]]),
    way("write: web_save", HIDDEN, "res.partner.web_save", since=17, ids=[], vals={"name": "New", "email": "$new"},
        specification={}),
    way("write: mail gateway", NO_METHOD, "res.partner.message_new", msg_dict={"subject": "New"},
        custom_values={"name": "New", "email": "$new"}),
]
# fmt: on
