//! The JSON reader agrees with serde_json. A filtered reply is JSON, with no hidden field and nothing left to scrub.

#![no_main]

use std::sync::LazyLock;

use odoo_firewall_fuzz::{oracle, world};
use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{Permit, Role, VisibleRecords};
use serde_json::{Value, json};

static PERMITS: LazyLock<Vec<(&Role, Permit)>> = LazyLock::new(|| {
    let nested = json!({"name": {}, "comment": {}, "child_ids": {"fields": {"name": {}, "email": {}}},
        "company_id": {"fields": {"display_name": {}}}});
    let calls = [
        ("res.partner read", json!([[1], ["name", "email", "comment", "parent_id", "company_id", "child_ids"]])),
        ("res.partner web_read", json!([[1], nested])),
        ("res.partner web_search_read", json!([[], nested])),
        ("res.partner name_search", json!(["a"])),
        ("res.partner fields_get", json!([])),
        ("res.partner export_data", json!([[1], ["name", "parent_id"]])),
        ("res.partner write", json!([[1], {"name": "a"}])),
        ("sale.order read_group", json!([[], ["amount_total:sum"], ["partner_id"]])),
        ("sale.order search_read", json!([[], ["bank_id"]])),
    ];
    let permits = |(target, arguments)| {
        let permits: Vec<_> = oracle::permits(&world::call(target, arguments)).collect();
        assert!(!permits.is_empty(), "{target} is refused");
        permits
    };
    calls.into_iter().flat_map(permits).collect()
});

libfuzzer_sys::fuzz_target!(|reply: &[u8]| {
    let valid = Reader::new(reply).is_ok_and(|mut reader| reader.skip().is_ok() && reader.finish().is_ok());
    match serde_json::from_slice::<Value>(reply).map_err(|error| error.to_string()) {
        // serde_json has narrower bounds than JSON has.
        Err(error) if error.contains("out of range") || error.contains("recursion limit") => return,
        reference => assert_eq!(valid, reference.is_ok()),
    }
    let Ok(start) = Reader::new(reply) else { return };
    for (role, permit) in PERMITS.iter() {
        let mut visible = VisibleRecords::default();
        if permit.plan().needs_records() {
            for check in permit.plan().records_in(&mut start.clone()).unwrap_or_default() {
                visible.insert(&check.model, check.ids.into_iter().filter(|id| id % 2 == 1));
            }
        }
        let mut reader = start.clone();
        let Ok(filtered) = permit.plan().filter(&mut reader, &visible) else { continue };
        assert_eq!(reader.finish().is_ok(), valid);
        if valid {
            let result: Value = serde_json::from_str(&filtered.json).unwrap();
            if matches!(&*permit.call().method, "read" | "web_read" | "search_read") {
                check_records(role, &permit.call().model, &result, permit.call().method == "web_read");
            }
        }
    }
});

fn check_records(role: &Role, model: &str, records: &Value, nested: bool) {
    for (field, value) in records.as_array().into_iter().flatten().filter_map(Value::as_object).flatten() {
        assert!(!oracle::hides(role, model, field), "{model}.{field} is in {records}");
        let text = match &**field {
            "comment" => value.as_str(),
            "bank_id" => value.get(1).and_then(Value::as_str),
            _ => None,
        };
        assert!(!text.is_some_and(|text| text.contains("SECRET")), "{records}");
        if let Some(target) = oracle::target(model, field).filter(|_| nested) {
            check_records(role, target, value, false);
        }
    }
}
