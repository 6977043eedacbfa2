//! No permitted path leads through a hidden field, in any place that takes a path.

#![no_main]

use odoo_firewall_fuzz::{oracle, world};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|path: &str| {
    let uses = [
        ("search", json!([[[path, "=", 1]]]), "/0/0/0"),
        ("export_data", json!([[1], [path]]), "/1/0"),
        ("load", json!([[path], [["1"]]]), "/0/0"),
        ("read_group", json!([[], ["id:count"], [path]]), "/2/0"),
        ("read_group", json!([[], [path], ["name"]]), "/1/0"),
    ];
    for model in ["res.partner", "sale.order"] {
        for (method, arguments, place) in &uses {
            for (role, permit) in oracle::permits(&world::call(&format!("{model} {method}"), arguments.clone())) {
                let sent = json!(permit.call().args);
                let Some(sent) = sent.pointer(place).and_then(|path| path.as_str()) else { continue };
                // In `alias:sum(field)`, only the field is read.
                oracle::check_path(role, model, sent.rsplit('(').next().unwrap().trim_end_matches(')'));
            }
        }
    }
});
