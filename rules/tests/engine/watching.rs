use std::collections::{BTreeMap, BTreeSet};

use odoo_firewall_rules::{Code, Grant, suggest};
use serde_json::json;

use crate::world::*;

#[test]
fn watched_traffic_passes_under_the_suggested_policy_and_nothing_else_does() {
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
    let text = suggest(rules.policy(), &BTreeMap::from([("default".into(), grants)]));
    assert!(text.starts_with("# CHECK: role \"default\" now sees res.partner.email"), "{text}");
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
