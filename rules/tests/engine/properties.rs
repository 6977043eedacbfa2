use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{Policy, domain_holds};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::world::*;

const WORDS: &[&str] = &[
    "email",
    "name",
    "id",
    "parent_id",
    "child_ids",
    "parent_id.email",
    "display_name",
    "fields",
    "order",
    "=",
    "any",
    "ilike",
    "in",
    "|",
    "!",
    "&",
    "email desc",
    "email:max",
    "child_ids/email",
    "context",
    "field",
    "é\"\\\n😀",
    "",
];
const KEYS: &[&str] = &["id", "name", "email", "email_normalized", "x_added_since", "é\"", ""];
const METHODS: &[&str] = &[
    "search",
    "search_read",
    "read",
    "name_search",
    "web_read",
    "web_search_read",
    "read_group",
    "formatted_read_group",
    "web_read_group",
    "export_data",
    "write",
    "create",
    "copy",
    "load",
    "web_save",
    "onchange",
    "hierarchy_read",
];

fn values() -> impl Strategy<Value = Value> {
    let number = prop_oneof![(0..7).prop_map(Value::from), (-1e9..1e9).prop_map(Value::from)];
    let leaf = prop_oneof![4 => select(WORDS).prop_map(Value::from), 2 => number, 1 => select(vec![json!(null), json!(false)])];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            3 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            1 => prop::collection::vec((select(WORDS), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn domains() -> impl Strategy<Value = Vec<Value>> {
    let leaf = (0..3).prop_map(|company| vec![json!(["company_id", "=", company])]);
    let term = prop_oneof![2 => leaf, 1 => select(&["|", "&", "!"][..]).prop_map(|operator| vec![json!(operator)])];
    prop::collection::vec(term, 0..6).prop_map(|terms| terms.concat())
}

fn reads_whole(bytes: &[u8]) -> bool {
    Reader::new(bytes).is_ok_and(|mut reader| reader.skip().is_ok() && reader.finish().is_ok())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn the_reader_accepts_what_serde_json_accepts(value in values(), at: usize, byte in select(&b"\"\\,:[]{}0-.eu \n\x01\xff"[..])) {
        let mut bytes = value.to_string().replace('😀', "\\ud83d\\ude00").into_bytes();
        prop_assert!(reads_whole(&bytes));
        let at = at % bytes.len();
        bytes[at] = byte;
        let verdict = serde_json::from_slice::<Value>(&bytes);
        prop_assume!(!verdict.as_ref().is_err_and(|error| error.to_string().contains("out of range")));
        prop_assert_eq!(reads_whole(&bytes), verdict.is_ok());
    }

    #[test]
    fn a_filtered_record_is_the_record_less_its_other_keys(records in prop::collection::vec(prop::collection::vec((select(KEYS), values()), 0..5), 0..4)) {
        thread_local!(static READ: odoo_firewall_rules::Permit = permit(&hiding(), "res.partner read", json!([[1], ["name", "email"]])));
        let keeping = |keep: fn(&str) -> bool| -> Value {
            records.iter().map(|record| Value::from_iter(record.iter().filter(|(key, _)| keep(key)).cloned())).collect()
        };
        prop_assert_eq!(READ.with(|read| answer(read, keeping(|_| true))), keeping(|key| key == "id" || key == "name"));
    }

    #[test]
    fn no_arguments_panic_or_bring_a_hidden_field_to_be_read(method in select(METHODS), first in values(), rest in prop::collection::vec(values(), 0..3)) {
        thread_local!(static ROLE: std::sync::Arc<odoo_firewall_rules::Role> = hiding());
        for first in [first, json!([])] {
            let call = call(&format!("res.partner {method}"), std::iter::once(first).chain(rest.clone()).collect());
            if let Ok(permit) = ROLE.with(|role| decide_as(role, call, false)) {
                prop_assert!(!permit.fields_read().iter().any(|field| field.contains("email")));
                prop_assert!(permit.writes().iter().all(|write| !write.values.contains_key("email")));
            }
        }
    }

    #[test]
    fn no_domain_escapes_a_record_filter(domain in domains(), company in 0..3) {
        thread_local!(static ROLE: std::sync::Arc<odoo_firewall_rules::Role> = role("read = ['*']\nfilters.'res.partner' = [['company_id', '=', 1]]"));
        let record = json!({"company_id": company});
        let asked = domain_holds(&domain, record.as_object().unwrap());
        let decision = ROLE.with(|role| decide_as(role, call("res.partner search", json!([domain])), false));
        let sent = decision.ok().map(|permit| domain_holds(permit.call().args[0].as_array().unwrap(), record.as_object().unwrap()));
        prop_assert_eq!(sent, asked.map(|holds| Some(holds && company == 1)));
    }

    #[test]
    fn a_damaged_policy_loads_or_names_its_fault(at: usize, damage in "[\\[\\]\"=.,{}a-z*é\n]{0,3}") {
        let mut text = odoo_firewall_rules::BUILT_IN_POLICY.to_owned();
        let at = at % text.len();
        text.replace_range(at..=at, &damage);
        if let Err(error) = Policy::parse(&text) {
            prop_assert!(error.place.is_some_and(|(line, _)| line <= text.lines().count() + 1), "{error}");
        }
    }
}
