//! An input is a route, a line break and a body. The strict reader agrees with serde_json, whatever is decoded gets a
//! sound decision, and every refusal is JSON.

#![no_main]

use odoo_firewall_fuzz::oracle;
use odoo_firewall_fuzz::protocol::{self, Envelope, Operation, Route, Task, strict_json};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let (Some(path), Some(body)) = (parts.next(), parts.next()) else { return };
    compare_readers(body);
    let request = http::Request::post(path).header("content-type", "application/json");
    let Ok(request) = request.header("authorization", "Bearer key").header("cookie", "session_id=1").body(()) else {
        return;
    };
    let head = request.into_parts().0;
    let route = Route::of(&head.method, head.uri.path());
    let mut envelope = Envelope::new(route.protocol(), 19);
    let calls = match protocol::decode(route, &head, body, &mut envelope).map(|request| request.operation) {
        Ok(Operation::Run(_, Task::Call(call) | Task::Preview(call))) => vec![call],
        Ok(Operation::Run(_, Task::Batch(batch))) => batch.operations,
        Ok(_) => return,
        Err(failure) => {
            let response = envelope.failure(&failure).into_body();
            return assert!(response.starts_with(b"<?xml") || serde_json::from_slice::<Value>(&response).is_ok());
        }
    };
    calls.iter().flat_map(oracle::permits).for_each(drop);
});

fn compare_readers(body: &[u8]) {
    let reference = serde_json::from_slice::<Value>(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    match strict_json::parse(body) {
        Ok(value) => assert_eq!(value, reference.unwrap()),
        Err(failure) => {
            let message = failure.to_fault().message;
            assert!(reference.is_err() || message.contains("twice") || message.contains("too_large"), "{message}");
        }
    }
}
