use odoo_firewall_rules::{BUILT_IN_POLICY, MethodList};

use crate::world::*;

#[test]
fn a_fault_names_its_place_and_the_nearest_valid_name() {
    for (line, expected) in [
        ("hdie = []", "line 2, column 1: unknown key `hdie`"),
        ("hdie = []", "Did you mean `hide`?"),
        ("hide = ['res.partner.emial']", "line 2, column 9: `res.partner.emial` matches no field"),
        ("hide = ['res.partner.Email']", "Did you mean `res.partner.email`?"),
        ("hide = ['res.parnter.email']", "Did you mean `res.partner`?"),
        ("hide = ['res.partner']", "It is a model"),
        ("hide = ['res.partner.id']", "Ids are always visible"),
        ("read = ['sales.order']", "Did you mean `sale.order`?"),
        ("read = ['stock.*']", "matches no model"),
        ("call = ['action_confirm']", "model.method"),
        ("packs = ['hr_private']", "Did you mean `hr-private`?"),
        ("limits = { max_rows = 0 }", "between 1 and"),
        ("over_limit = 'truncat'", "Did you mean `truncate`?"),
        ("hide = ['res.partner.vat']\nreveal = ['res.partner.vat']", "both `hide` and `reveal`"),
        ("filters = { 'res.partner' = ['|', ['vat', '=', 'x']] }", "not a whole domain"),
        ("filters = { 'res.partner' = [['company', '=', 1]] }", "Did you mean `company_id`?"),
        ("scrub = [{ fields = ['res.partner.comment'], patterns = ['mail'] }]", "Did you mean `email`?"),
        ("scrub = [{ fields = ['res.partner.comment'], regex = ['x*'] }]", "matches the empty text"),
        ("scrub = [{ fields = ['res.partner.active'], patterns = ['email'] }]", "must be a text field"),
        ("logins = ['bob']\n[roles.other]\nlogins = ['bob']", "Keep it in one"),
        ("[roles.Default]", "Did you mean `default`?"),
    ] {
        let error = compile(&format!("[roles.default]\n{line}"), 19).unwrap_err().to_string();
        assert!(error.contains(expected), "{line}: {error}");
    }
}

#[test]
fn a_method_must_be_a_known_one_or_be_vouched_for() {
    let from_odoo = ["sale.order.action_from_odoo".to_owned()].into();
    for (entry, expected) in [
        ("sale.order.action_confrim", Some("Did you mean `action_confirm`?")),
        ("*.delete", Some("line 3, column 12: `*.delete` names no method")),
        ("res.partner.action_from_odoo", Some("`custom_methods`")),
        ("sale.order.action_from_odoo", None),
        ("sale.order.action_vouched", None),
        ("*.unlink", None),
    ] {
        let policy = format!("custom_methods = ['sale.order.action_vouched']\n[roles.default]\napprove = ['{entry}']");
        let unknown = compile(&policy, 19).unwrap().unknown_methods(MethodList::Approve, &from_odoo).unwrap();
        let error = unknown.first().map(|unknown| unknown.error.to_string());
        assert_eq!(error.is_some(), expected.is_some(), "{entry}: {error:?}");
        assert!(error.unwrap_or_default().contains(expected.unwrap_or_default()), "{entry}");
    }
}

#[test]
fn a_file_as_windows_saves_it_works_like_a_clean_one() {
    let rules =
        compile("\u{feff}\r\n[roles.bot]\r\nlogins = [' Bills-Bot ']\r\nread = ['res.partner ']\r\n", 19).unwrap();
    assert!(rules.role_for("Bills-Bot").unwrap().can_read("res.partner"));
    assert!(rules.role_for("someone else").is_none());
    assert!(compile("```toml\n[roles.default]\n```", 19).unwrap_err().to_string().contains("Markdown"));
}

#[test]
fn the_built_in_policy_loads_where_accounting_is_not_installed() {
    assert!(compile(BUILT_IN_POLICY, 19).unwrap().role_for("x").unwrap().can_read("sale.order"));
}

#[test]
fn a_pattern_covers_no_wizard_and_few_technical_models() {
    let (pattern, exact) = (role("read = ['*']"), role("read = ['x.wizard', 'ir.cron']"));
    for (model, by_pattern) in [("x.wizard", false), ("ir.cron", false), ("res.users", true), ("sale.order", true)] {
        assert_eq!((pattern.can_read(model), exact.can_read(model)), (by_pattern, !by_pattern), "{model}");
    }
}

#[test]
fn a_login_that_the_policy_names_in_another_letter_case_gets_no_role() {
    let rules =
        compile("[roles.default]\n[roles.one]\nlogins = ['ann', 'bob']\n[roles.two]\nlogins = ['Bob']", 19).unwrap();
    let roles = ["ann", "Ann", " ann", "bob", "Bob", "cy"].map(|login| rules.role_for(login).map(|role| role.name()));
    assert_eq!(roles, [Some("one"), None, None, Some("one"), Some("two"), Some("default")]);
    assert!(rules.why_no_role("Ann").contains("letter case"));
}

#[test]
fn a_user_who_shares_a_named_login_gets_only_a_role_that_names_their_number() {
    let policy = "[roles.default]\n[roles.one]\nlogins = ['shop']\n[roles.two]\nlogins = ['shop (user 8)']";
    let rules = compile(policy, 19).unwrap();
    let logins = ["shop", "shop (user 7)", "shop (user 8)", "cy (user 9)"];
    let roles = logins.map(|login| rules.role_for(login).map(|role| role.name()));
    assert_eq!(roles, [Some("one"), None, Some("two"), Some("default")]);
}
