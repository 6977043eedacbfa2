//! What the XML-RPC reader accepts, the writer writes so that it reads the same again.

#![no_main]

use odoo_firewall_fuzz::protocol::xmlrpc;
use odoo_firewall_rules::Code;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let Ok((_, arguments)) = xmlrpc::read_call(body) else { return };
    let arguments = Value::from(arguments);
    let response = String::from_utf8(xmlrpc::write_result(arguments.to_string().as_bytes()).unwrap()).unwrap();
    let call = response
        .replace("<methodResponse>", "<methodCall><methodName>echo</methodName>")
        .replace("</methodResponse>", "</methodCall>");
    match (xmlrpc::read_call(call.as_bytes()), as_carried(arguments)) {
        (Ok((_, again)), Some(expected)) => assert_eq!(again, [expected]),
        // The list around the arguments is one more level.
        (Err(failure), Some(_)) => assert_eq!(failure.code(), Some(Code::TooLarge)),
        (_, None) => {}
    }
});

/// `None` if the value has text that XML changes on the way.
fn as_carried(value: Value) -> Option<Value> {
    let changes = |next: char| matches!(next, ..'\t' | '\u{b}'..' ' | '\u{fffe}' | '\u{ffff}');
    let text = |text: String| Some(text).filter(|text| !text.contains(changes));
    match value {
        Value::Null => Some(false.into()),
        Value::String(string) => text(string).map(Value::from),
        Value::Array(items) => items.into_iter().map(as_carried).collect(),
        Value::Object(members) => members.into_iter().map(|(key, item)| text(key).zip(as_carried(item))).collect(),
        plain => Some(plain),
    }
}
