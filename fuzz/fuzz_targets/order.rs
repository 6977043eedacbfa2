//! No permitted order sorts by a hidden field.

#![no_main]

use odoo_firewall_fuzz::{oracle, world};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|order: &str| {
    let calls = [
        ("res.partner search", json!([[], 0, 5, order]), 3),
        ("sale.order search", json!([[], 0, 5, order]), 3),
        ("res.partner read_group", json!([[], ["id:count"], ["name", "parent_id"], 0, 5, order]), 5),
    ];
    for (target, arguments, position) in calls {
        for (role, permit) in oracle::permits(&world::call(target, arguments)) {
            oracle::check_order(role, &permit.call().model, &permit.call().args[position]);
        }
    }
});
