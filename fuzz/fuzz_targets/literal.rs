//! The MCP frontend's domain reader: JSON reads as JSON, and what it gives is a domain that it would leave alone.

#![no_main]

#[expect(dead_code, reason = "only the readers' own failures are used")]
#[path = "../../mcp-frontend/src/failure.rs"]
mod failure;

#[path = "../../mcp-frontend/src/input/domain.rs"]
mod domain;
#[path = "../../mcp-frontend/src/input/literal.rs"]
mod literal;

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Round brackets only group, and they force the reading as Python.
    if let (Ok(python), Ok(json)) = (literal::unpack("", format!("({text})").into()), text.parse::<Value>()) {
        assert_eq!(python, json);
    }
    if let Ok(terms) = domain::normalise(text.into()) {
        assert!(terms.iter().all(domain::is_term));
        assert_eq!(domain::normalise(terms.clone().into()).unwrap(), terms);
    }
});
