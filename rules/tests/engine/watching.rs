use std::collections::{BTreeMap, BTreeSet};

use odoo_firewall_rules::{Code, Grant, Protections, suggest};
use serde_json::json;

use crate::world::*;

#[test]
fn watched_traffic_passes_under_the_loosened_policy_and_nothing_else_does() {
    let rules = compile(&format!("[roles.default]\nwatch = true\n{HIDING}read_only = ['*.state']"), 19).unwrap();
    let traffic = [
        ("res.partner search", json!([[["email", "=", "a"]], 0, 5])),
        ("res.partner read", json!({"ids": [1], "fields": ["name"], "context": {"show_vat": true}})),
        ("sale.order write", json!([[1], {"state": "sale", "order_line": [[2, 7]]}])),
        ("sale.order action_x", json!([[1], "argument"])),
    ];
    let mut grants = BTreeSet::from([Grant::Rows(5000)]);
    for (target, arguments) in &traffic {
        let passed = permit(rules.role("default").unwrap(), target, arguments.clone());
        assert_eq!(passed.call(), &call(target, arguments.clone()));
        assert!(passed.observations().iter().any(|it| it.objection.is_some()), "{target}");
        grants.extend(passed.observations().iter().map(|it| it.grant.clone()));
    }
    let text = suggest(rules.policy(), &BTreeMap::from([("default".into(), grants)]), Protections::Lift);
    assert!(text.starts_with("# CHECK: role \"default\" named the hidden field res.partner.email"), "{text}");
    let suggested = compile(&text, 19).unwrap();
    let role = suggested.role("default").unwrap();
    assert_eq!((role.watched(), role.limits().max_rows), (false, 5000));
    for (target, arguments) in traffic {
        assert!(permit(role, target, arguments).hidden_fields().is_empty());
    }
    let others = [("sale.order unlink", json!([[1]])), ("res.company search", json!([[]]))];
    refused_with(role, Code::ModelNotAllowed, others);
}

#[test]
fn a_watched_role_still_sees_no_secret() {
    let read = permit(&role("watch = true"), "res.users read", json!([[1], ["password", "email"]]));
    assert_eq!(read.call().args[1], json!(["email"]));
}

#[test]
fn a_client_cannot_talk_its_way_past_a_protection_by_trying_it_while_watched() {
    let role = format!("watch = true\n{HIDING}read_only = ['*.state']\nfilters.'res.company' = [['id', '=', 1]]");
    let rules = compile(&format!("[roles.default]\n{role}\n[roles.enforced]\nread = ['sale.order']"), 19).unwrap();
    let tries = [
        (Code::FieldHidden, "res.partner search", json!([[["email", "=", "a"]]])),
        (Code::BadRequest, "res.partner read", json!({"ids": [1], "fields": ["name"], "context": {"show_email": 1}})),
        (Code::FieldReadOnly, "sale.order write", json!([[1], {"state": "sale"}])),
        (Code::RecordNotAllowed, "sale.order export_data", json!([[1], ["company_id/name"]])),
        (Code::ModelNotAllowed, "x.wizard create", json!([{}])),
        (Code::MethodNotAllowed, "ir.cron method_direct_trigger", json!([[1]])),
    ];
    let mut grants = BTreeSet::new();
    for (_, target, arguments) in &tries {
        let passed = permit(rules.role("default").unwrap(), target, arguments.clone());
        grants.extend(passed.observations().iter().map(|it| it.grant.clone()));
    }
    let observed = BTreeMap::from([("default".into(), grants.clone()), ("enforced".into(), grants)]);
    let text = suggest(rules.policy(), &observed, Protections::Keep);
    assert_eq!(text.matches("# CHECK").count(), tries.len(), "{text}");
    let suggested = compile(&text, 19).unwrap();
    for (code, target, arguments) in tries {
        refused_with(suggested.role("default").unwrap(), code, [(target, arguments)]);
    }
    assert!(!suggested.role("enforced").unwrap().can_read("res.partner"));
}
