//! A policy loads or names the place of its fault. Once loaded it hides secrets, and reads the same with CRLF.

#![no_main]

use std::sync::{Arc, LazyLock};

use odoo_firewall_fuzz::world;
use odoo_firewall_rules::{Policy, Rules, Schema, Visibility};

static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| world::schema(19));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = Policy::parse(text);
    if parsed.is_ok() && !text.contains(['\r', '\u{feff}']) {
        Policy::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    match parsed.and_then(|policy| Rules::compile(Arc::new(policy), SCHEMA.clone())) {
        Ok(rules) => {
            assert!(rules.roles().all(|role| role.visibility("res.users", "password") == Visibility::Hidden));
        }
        Err(error) => {
            assert!(!error.to_string().is_empty());
            assert!(error.place.is_none_or(|(line, _)| line <= text.lines().count() + 1), "{error}");
        }
    }
});
