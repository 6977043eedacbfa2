use odoo_firewall_rules::Visibility::{self, Hidden, Scrubbed, Visible};

use crate::world::*;

#[test]
fn a_rule_takes_along_what_would_give_its_field_away() {
    let link = "hide = ['res.partner.vat']\n[[link]]\nfrom = ['res.partner.vat']\nto = ['sale.order.name']";
    let scrub = "scrub = [{ fields = ['res.partner.comment', 'res.partner.name'], patterns = ['email'] }]";
    let cases: &[(&str, &str, Visibility)] = &[
        ("", "res.users.password", Hidden),
        ("reveal = ['res.users.password']", "res.users.password", Hidden),
        ("", "res.partner.x_guess", Visible),
        (HIDING, "res.partner.email_normalized", Hidden),
        (HIDING, "res.users.email", Hidden),
        (HIDING, "res.partner.x_domain", Hidden),
        (HIDING, "res.partner.x_guess", Hidden),
        (HIDING, "res.partner.bank.display_name", Hidden),
        (HIDING, "res.partner.x_added_since", Hidden),
        (HIDING, "res.users.login", Scrubbed),
        (HIDING, "res.partner.display_name", Visible),
        (HIDING, "res.partner.vat", Visible),
        ("hide = ['res.users.email']", "res.partner.email_normalized", Hidden),
        ("hide = ['res.partner.name']", "res.partner.display_name", Hidden),
        ("hide = ['res.partner.parent_id']", "res.partner.child_ids", Hidden),
        ("hide = ['res.partner.child_ids']", "res.partner.parent_id", Hidden),
        ("hide = ['x.mixin.mood']", "sale.order.mood", Hidden),
        ("hide = ['*.vat']", "res.partner.vat", Hidden),
        ("hide = ['res.partner.email']\nreveal = ['*.email']", "res.partner.email", Hidden),
        ("hide = ['res.partner.email']\nreveal = ['*.email']", "res.users.email", Visible),
        (link, "sale.order.name", Hidden),
        (scrub, "sale.order.partner_note", Scrubbed),
        (scrub, "res.partner.complete_name", Hidden),
    ];
    for (lines, name, expected) in cases {
        let (model, field) = name.rsplit_once('.').unwrap();
        assert_eq!(role(lines).visibility(model, field), *expected, "{name} under {lines}");
    }
}

#[test]
fn an_explanation_runs_from_the_rule_to_the_field() {
    let chain = role("hide = ['res.users.email']").explain("res.partner", "email_normalized");
    let names: Vec<_> = chain.iter().map(|step| step.name.as_str()).collect();
    assert_eq!(names, ["res.users.email", "res.partner.email", "res.partner.email_normalized"]);
}

#[test]
fn an_error_carries_no_row_contents() {
    for (name, message, expected) in [
        (
            "odoo.exceptions.UserError",
            "INV/2027/00001 is posted on 2027-01-02.",
            "INV/2027/00001 is posted on 2027-01-02.",
        ),
        (
            "odoo.exceptions.UserError",
            "a@example.com, BANK134567890, (603)-996-3829",
            "[redacted], [redacted], [redacted]",
        ),
        ("odoo.exceptions.ValidationError", "No name.\nDETAIL:  Failing row contains (9, 7540)", "No name."),
        ("builtins.ValueError", "Invalid field 'x' on model 'y'", "Invalid field 'x' on model 'y'"),
    ] {
        assert_eq!(hiding().error_message(name, message), expected);
    }
    assert!(!hiding().error_message("builtins.KeyError", "'Vine St'").contains("Vine"));
}
