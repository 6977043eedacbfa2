//! No permitted domain looks at a hidden field.

#![no_main]

use odoo_firewall_fuzz::{lenient, oracle, world};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for model in ["res.partner", "sale.order"] {
        let call = world::call(&format!("{model} search"), json!([lenient::values(text)]));
        for (role, permit) in oracle::permits(&call) {
            oracle::check_domain(role, model, &permit.call().args[0]);
        }
    }
});
