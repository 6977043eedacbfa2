use std::sync::Arc;

use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{Code, Role, Visibility, VisibleRecords};
use serde_json::json;

use crate::world::*;

fn one_company(version: u32, models: &[&str]) -> Arc<Role> {
    let filters: String =
        models.iter().map(|model| format!("filters.'{model}' = [['company_id', '=', 1]]\n")).collect();
    role_on(version, &format!("{OPEN}{filters}"))
}

#[test]
fn the_filter_joins_searches_and_paths() {
    let (ours, vat) = (json!(["company_id", "=", 1]), json!(["vat", "=", "x"]));
    for (version, model, domain, expected) in [
        (19, "res.partner", json!(["!", vat]), json!([ours, "!", vat])),
        (19, "sale.order", json!([["partner_id.vat", "=", "x"]]), json!([["partner_id", "any", [ours, vat]]])),
        (19, "sale.order", json!([["partner_id", "not any", [vat]]]), json!([["partner_id", "not any", [ours, vat]]])),
        (
            19,
            "res.partner",
            json!([["child_ids", "=", 5]]),
            json!([ours, ["child_ids", "any", [ours, ["id", "in", [5]]]]]),
        ),
        (
            14,
            "sale.order",
            json!([["partner_id.vat", "=", "x"]]),
            json!(["&", ["partner_id.company_id", "=", 1], ["partner_id.vat", "=", "x"]]),
        ),
    ] {
        let search = permit(&one_company(version, &["res.partner"]), &format!("{model} search"), json!([domain]));
        assert_eq!(search.call().args[0], expected);
    }
}

#[test]
fn every_id_in_a_call_is_checked() {
    let values = json!({"parent_id": 4, "child_ids": [[1, 3, {}], [4, 2]]});
    let write = permit(&one_company(19, &["res.partner"]), "res.partner write", json!([[9, 9], values]));
    let checks: Vec<_> = write.record_checks().iter().map(|check| json!([check.model, check.ids])).collect();
    assert_eq!(checks, [json!(["res.partner", [2, 3, 4, 9]])]);
}

#[test]
fn a_result_loses_the_records_outside_the_filter() {
    let named = json!({"fields": {"name": {}}});
    let role = one_company(19, &["res.partner"]);
    let read = permit(&role, "res.partner web_read", json!([[1], {"parent_id": named, "child_ids": named}]));
    let (inside, outside) = (json!({"id": 2, "name": "in"}), json!({"id": 3, "name": "out"}));
    let result = json!([{"id": 1, "parent_id": outside, "child_ids": [outside, inside, outside]}]);
    assert_eq!(read.plan().records_in(&mut Reader::from_text(&result.to_string())).unwrap()[0].ids, [2, 3]);
    let mut visible = VisibleRecords::default();
    visible.insert("res.partner", [2]);
    let expected = json!([{"id": 1, "parent_id": {"id": 3}, "child_ids": [inside]}]);
    assert_eq!(filter(&read, &result, &visible).unwrap().0, expected);
    assert_eq!(role.visibility("res.users", "name"), Visibility::Hidden);
}

#[test]
fn what_a_filter_cannot_follow_is_refused() {
    let cases = [
        ("res.partner create", json!([{"name": "no company"}])),
        ("res.partner write", json!([[1], {"company_id": 2}])),
        ("res.partner write", json!([[1], {"child_ids": [[6, 0, [2]]]}])),
        ("res.partner load", json!([["name"], [["a"]]])),
        ("sale.order search", json!({"domain": [], "order": "partner_id"})),
        ("sale.order search", json!([[["partner_id", "child_of", 1]]])),
        ("sale.order formatted_read_group", json!([[], ["partner_id.vat"]])),
        ("sale.order export_data", json!([[1], ["partner_id"]])),
    ];
    refused_with(&one_company(19, &["res.partner"]), Code::RecordNotAllowed, cases);
    let cascade = [("sale.order unlink", json!([[1]]))];
    refused_with(&one_company(19, &["sale.order.line"]), Code::RecordNotAllowed, cascade);
    let to_many = [("res.partner search", json!([[["child_ids.vat", "=", "x"]]]))];
    refused_with(&one_company(14, &["res.partner"]), Code::RecordNotAllowed, to_many);
}

#[test]
fn a_line_takes_its_company_from_its_order() {
    let role = one_company(19, &["sale.order", "sale.order.line"]);
    let order = permit(&role, "sale.order create", json!([{"company_id": 1, "order_line": [[0, 0, {"name": "a"}]]}]));
    assert_eq!((order.writes().len(), order.record_checks().len()), (2, 0));
    let line = permit(&role, "sale.order.line create", json!([{"order_id": 5}]));
    assert_eq!(line.record_checks()[0].ids, [5]);
}
