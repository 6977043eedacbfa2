"""Calls that integrations and agents make all day. None needs a hidden value."""

LISTS = {
    "res.partner": ["display_name", "vat", "ref", "city", "country_id", "parent_id", "category_id", "user_id"],
    "product.product": ["display_name", "default_code", "list_price", "standard_price", "categ_id", "uom_id"],
    "product.template": ["name", "list_price", "taxes_id", "product_variant_count", "description_sale"],
    "sale.order": ["name", "partner_id", "partner_invoice_id", "amount_total", "state", "date_order", "order_line"],
    "sale.order.line": ["display_name", "order_id", "product_id", "product_uom_qty", "price_unit", "price_subtotal"],
    "purchase.order": ["display_name", "partner_id", "amount_total", "state", "date_planned", "invoice_status"],
    "purchase.order.line": ["name", "order_id", "product_id", "product_qty", "qty_received", "qty_invoiced"],
    "account.move": ["display_name", "partner_id", "amount_residual", "payment_state", "invoice_date_due", "ref"],
    "account.move.line": ["name", "move_id", "account_id", "partner_id", "debit", "credit", "tax_ids"],
    "account.account": ["display_name", "code", "reconcile"],
    "account.journal": ["display_name", "code", "type", "default_account_id"],
    "account.tax": ["name", "amount", "type_tax_use"],
    "crm.lead": ["name", "partner_id", "probability", "expected_revenue", "stage_id", "user_id", "contact_name"],
    "crm.team": ["name", "user_id", "member_ids"],
    "hr.employee": ["display_name", "job_title", "job_id", "department_id", "parent_id", "coach_id", "user_id"],
    "hr.department": ["display_name", "manager_id", "member_ids"],
    "res.users": ["name", "partner_id", "company_id", "tz"],
    "res.company": ["name", "currency_id", "country_id", "vat", "street"],
    "calendar.event": ["name", "start", "stop", "partner_ids", "user_id", "privacy"],
    "mail.activity": ["summary", "date_deadline", "user_id", "activity_type_id", "res_model", "res_id"],
    "mail.message": ["date", "author_id", "message_type", "model", "res_id"],
}

SEARCHES = [
    ("res.partner", [["is_company", "=", True], ["country_id.code", "=", "US"]], "name"),
    ("res.partner", [["parent_id", "ilike", "Gemini"]], "name desc"),
    ("res.partner", [["display_name", "ilike", "Wood Corner"]], None),
    ("res.partner", [["category_id", "!=", False]], "country_id"),
    ("res.partner", ["|", ["name", "=like", "A%"], ["city", "ilike", "fremont"]], "city"),
    ("product.product", [["categ_id", "child_of", "Office"]], "default_code"),
    ("product.product", [["sale_ok", "=", True], ["list_price", ">", 100]], "name"),
    ("sale.order", [["partner_id", "ilike", "Gemini"]], None),
    ("sale.order", [["partner_id", "not ilike", "Gemini"]], "partner_id"),
    ("sale.order", [["partner_id", "=", "Gemini Furniture"]], "amount_total desc"),
    ("sale.order", [["partner_id", "child_of", [9, 10, 11]]], "date_order"),
    ("sale.order", [["user_id", "ilike", "Marc"]], "user_id"),
    ("sale.order", [["state", "in", ["draft", "sent"]]], "user_id desc"),
    ("sale.order", [["order_line.product_id", "ilike", "desk"]], None),
    ("sale.order.line", [["order_id.state", "=", "sale"]], "order_id"),
    ("sale.order.line", [["order_partner_id.name", "ilike", "e"]], "price_subtotal desc"),
    ("purchase.order", [["partner_id", "ilike", "Wood"]], None),
    ("purchase.order", [["amount_total", ">=", 500]], "partner_id desc"),
    ("purchase.order.line", [["product_id", "ilike", "FURN"]], "product_id"),
    ("account.move", [["move_type", "=", "out_invoice"], ["payment_state", "!=", "paid"]], "invoice_date_due"),
    ("account.move", [["journal_id", "ilike", "Bill"]], "name"),
    ("account.move", [["commercial_partner_id", "ilike", "Azure"]], None),
    ("account.move.line", [["account_id", "ilike", "Receivable"], ["parent_state", "=", "posted"]], "date"),
    ("account.move.line", [["move_id", "ilike", "INV"]], "balance desc"),
    ("crm.lead", [["probability", ">", 20]], "probability desc"),
    ("crm.lead", [["stage_id", "=", "New"]], "expected_revenue desc"),
    ("crm.lead", [["tag_ids", "ilike", "Product"]], "stage_id"),
    ("crm.lead", [["active", "=", False]], None),
    ("hr.employee", [["department_id", "ilike", "Research"]], "name"),
    ("hr.employee", [["parent_id", "ilike", "Mitchell"]], "parent_id"),
    ("hr.employee.public", [["job_title", "ilike", "developer"]], "name"),
]

TOTALS = [
    ("res.partner", ["id:count"], ["country_id"]),
    ("sale.order", ["amount_total"], ["partner_id"]),
    ("sale.order", ["amount_total:sum"], ["user_id", "state"]),
    ("sale.order", ["average:avg(amount_untaxed)"], ["date_order:month"]),
    ("sale.order.line", ["product_uom_qty", "price_subtotal"], ["product_id"]),
    ("sale.report", ["price_total"], ["team_id"]),
    ("sale.report", ["product_uom_qty"], ["categ_id", "partner_id"]),
    ("purchase.order", ["amount_total"], ["partner_id"]),
    ("purchase.report", ["price_total"], ["product_id"]),
    ("account.move", ["amount_residual_signed"], ["move_type", "payment_state"]),
    ("account.move.line", ["debit", "credit", "balance"], ["account_id"]),
    ("account.move.line", ["balance"], ["journal_id", "date:year"]),
    ("account.invoice.report", ["price_subtotal"], ["partner_id"]),
    ("crm.lead", ["expected_revenue", "probability:avg"], ["stage_id"]),
    ("crm.lead", ["prorated_revenue"], ["user_id"]),
    ("hr.employee", ["id:count"], ["department_id"]),
]

NAMES = [
    ("res.partner", "Gemini"),
    ("res.partner", "Wood Corner"),
    ("product.product", "FURN_7777"),
    ("product.template", "desk"),
    ("sale.order", "S0000"),
    ("purchase.order", "P0000"),
    ("account.move", "INV"),
    ("account.account", "Receivable"),
    ("account.journal", "Bank"),
    ("crm.lead", "Office"),
    ("hr.employee", "Marc"),
    ("res.users", "Mitchell"),
    ("res.country", "be"),
]

EXPORTS = [
    ("res.partner", ["name", "country_id", "parent_id/name", "category_id/name"]),
    ("sale.order", ["name", "partner_id", "order_line/product_id", "order_line/price_unit"]),
    ("account.move", ["name", "partner_id/vat", "amount_total"]),
    ("hr.employee", ["name", "department_id", "parent_id/name"]),
]

LABEL = {"fields": {"display_name": {}}}
SPECIFICATIONS = [
    ("sale.order", {"partner_id": LABEL, "order_line": {"fields": {"product_id": LABEL, "price_total": {}}}}),
    ("purchase.order", {"partner_id": {"fields": {"name": {}, "country_id": LABEL}}, "tax_totals": {}}),
    ("account.move", {"invoice_line_ids": {"fields": {"name": {}, "tax_ids": LABEL}}, "amount_tax": {}}),
    ("crm.lead", {"stage_id": LABEL, "tag_ids": LABEL, "probability": {}, "automated_probability": {}}),
    ("hr.employee", {"child_ids": LABEL, "department_id": LABEL, "resource_calendar_id": LABEL}),
]

# The oldest records are Odoo's demo data.
OLDEST = [["id", "<", 15]]


def calls():
    """(model, method, arguments) for every version."""
    for model, fields in LISTS.items():
        yield model, "search_read", {"domain": [], "fields": fields, "limit": 20}
        yield model, "search_count", {"domain": []}
    for model, domain, order in SEARCHES:
        sorting = {"order": f"{order}, id"} if order else {}
        yield model, "search", {"domain": domain, "limit": 30, **sorting}
    for model, fields, groupby in TOTALS:
        yield model, "read_group", {"domain": [], "fields": fields, "groupby": groupby, "lazy": False}
    for model, name in NAMES:
        yield model, "name_search", {"name": name, "limit": 8}
    for model, columns in EXPORTS:
        yield model, "export_data", {"ids": [1, 3], "fields_to_export": columns}
    yield "sale.order", "default_get", {"fields": ["state", "company_id", "user_id"]}
    yield "crm.lead", "default_get", {"fields": ["type", "priority", "user_id"]}
    yield "account.move", "fields_get", {"allfields": ["state", "partner_id"], "attributes": ["type", "selection"]}
    yield "sale.order", "check_access_rights", {"operation": "read", "raise_exception": False}


def calls_since_17():
    for model, specification in SPECIFICATIONS:
        yield model, "web_search_read", {"domain": OLDEST, "specification": specification}
    yield "sale.order", "search", {"domain": [["partner_id", "any", [["country_id.code", "=", "US"]]]]}
    yield "res.partner", "name_search", {"name": "US12345673"}


def calls_since_19():
    for model, fields, groupby in TOTALS:
        sums = [f"{name}:sum" for name in fields if ":" not in name]
        yield model, "formatted_read_group", {"domain": [], "groupby": groupby, "aggregates": ["__count", *sums]}
    yield "crm.lead", "web_read_group", {"domain": [], "groupby": ["stage_id"], "aggregates": ["expected_revenue:sum"]}
