//! The parsers of requests, on tables of cases and on generated input.

use odoo_firewall::protocol::limits::NESTING;
use odoo_firewall::protocol::strict_json;
use odoo_firewall::protocol::xmlrpc::{read_call, write_result};
use odoo_firewall_rules::Code;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn call_with(value: &str) -> String {
    format!("<methodCall><methodName>m</methodName><params><param>{value}</param></params></methodCall>")
}

fn read_value(value: &str) -> Result<Value, Option<Code>> {
    read_call(call_with(value).as_bytes()).map(|(_, mut arguments)| arguments.remove(0)).map_err(|error| error.code())
}

#[test]
fn xml_values_are_read_as_odoo_would_take_them() {
    for (xml, expected) in [
        ("<value/>", json!("")),
        ("<value> a&amp;b </value>", json!(" a&b ")),
        ("<value><i4> +7 </i4></value>", json!(7)),
        ("<value><double>1</double></value>", json!(1.0)),
        ("<value><dateTime.iso8601>20250131T23:59:00</dateTime.iso8601></value>", json!("2025-01-31 23:59:00")),
        ("<value><base64>\nYUds\nbg==\n</base64></value>", json!("aGln")),
    ] {
        assert_eq!(read_value(xml), Ok(expected), "{xml}");
    }
}

#[test]
fn xml_with_more_than_one_reading_is_refused() {
    let member = "<member><name>a</name><value/></member>";
    for xml in [
        "<value><int>1</int><int>2</int></value>",
        "<value>1<int>2</int></value>",
        "<value><int>1</int>2</value>",
        "<value/><value/>",
        &format!("<value><struct>{member}{member}</struct></value>"),
        "<value><struct><member><value/><name>a</name></member></struct></value>",
        "<value><string>a<string>b</string></string></value>",
        "<value><boolean>true</boolean></value>",
        "<value><double>nan</double></value>",
        "<value><int>99999999999999999999</int></value>",
        "<value>&secret;</value>",
        "<value><int>1</string></value>",
    ] {
        assert_eq!(read_value(xml), Err(Some(Code::BadRequest)), "{xml}");
    }
}

#[test]
fn nesting_is_accepted_up_to_the_limit_and_refused_past_it() {
    for (depth, expected) in [(NESTING, None), (NESTING + 1, Some(Code::TooLarge)), (100_000, Some(Code::TooLarge))] {
        let json = format!("{}0{}", "[".repeat(depth), "]".repeat(depth));
        let xml =
            format!("{}<value/>{}", "<value><array><data>".repeat(depth), "</data></array></value>".repeat(depth));
        assert_eq!(strict_json::parse(json.as_bytes()).err().and_then(|error| error.code()), expected);
        assert_eq!(read_value(&xml).err().flatten(), expected);
    }
}

/// Values that XML-RPC can carry unchanged: no null, and no control characters.
fn values() -> impl Strategy<Value = Value> {
    let text = r#"[a-z <>&\]'"\\\n\té😀]{0,8}"#;
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        proptest::num::f64::NORMAL.prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            proptest::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn as_xml(value: &Value) -> Option<String> {
    let response = String::from_utf8(write_result(value.to_string().as_bytes()).ok()?).ok()?;
    Some(response.split_once("<param>")?.1.rsplit_once("</param>")?.0.to_owned())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_as_xml_reads_back_the_same(value in values()) {
        prop_assert_eq!(read_value(&as_xml(&value).unwrap()), Ok(value));
    }

    #[test]
    fn no_part_of_an_xml_call_passes_for_a_whole_one(value in values(), cut: prop::sample::Index) {
        let call = call_with(&as_xml(&value).unwrap()).into_bytes();
        prop_assert!(read_call(&call[..cut.index(call.len())]).is_err());
    }

    #[test]
    fn strict_json_accepts_only_what_serde_reads_the_same(value in values(), at: prop::sample::Index, byte in 32..127u8) {
        let mut text = value.to_string().into_bytes();
        prop_assert_eq!(strict_json::parse(&text).ok(), Some(value));
        *at.get_mut(&mut text) = byte;
        if let Ok(parsed) = strict_json::parse(&text) {
            prop_assert_eq!(Some(parsed), serde_json::from_slice(&text).ok());
        }
    }
}
