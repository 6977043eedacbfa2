//! Tells a repeat of a call from another call, whichever protocol carried it and whatever the policy rewrote.
//! The hash is keyed, so it says nothing about the values to someone who sees only the hash.

use std::collections::BTreeMap;

use odoo_firewall_rules::{Call, Permit};
use odoo_firewall_store::Store;
use serde_json::{Map, Value, json};

use super::job::action_name;

/// Context keys that say who calls or how to repeat, and not what to do.
const INCIDENTAL: [&str; 2] = ["uid", "idempotency_key"];

pub fn of_call(store: &Store, permit: &Permit) -> String {
    let writes = permit.writes().iter().map(|write| {
        json!([write.model, action_name(&write.action), write.ids, write.values, write.copy_of, write.parent])
    });
    let Call { model, method, kwargs, .. } = permit.call();
    of(store, json!([model, method, Value::from_iter(writes), telling_context(kwargs)]))
}

pub fn of_batch(store: &Store, operations: &[Call], atomic: bool) -> String {
    let operations = operations.iter().map(|call| {
        let named = call.kwargs.iter().filter(|(name, _)| *name != "context");
        json!([call.model, call.method, call.args, BTreeMap::from_iter(named), telling_context(&call.kwargs)])
    });
    of(store, json!([atomic, Value::from_iter(operations)]))
}

pub fn of(store: &Store, value: Value) -> String {
    store.keyed_hash("fingerprint", canonical(value).to_string().as_bytes())
}

fn telling_context(kwargs: &Map<String, Value>) -> BTreeMap<&String, &Value> {
    let context = kwargs.get("context").and_then(Value::as_object).into_iter().flatten();
    context.filter(|(key, _)| !INCIDENTAL.contains(&key.as_str())).collect()
}

/// Sorts keys, and spells `1.0` as `1` and null as false, since clients and protocols differ in these.
fn canonical(value: Value) -> Value {
    const EXACT: f64 = (1_i64 << 53) as f64;
    match value {
        Value::Null => false.into(),
        Value::Number(number) => match number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < EXACT) {
            Some(whole) => (whole as i64).into(),
            None => number.into(),
        },
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(mut map) => {
            map.sort_keys();
            map.into_iter().map(|(key, item)| (key, canonical(item))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(json: &str) -> String {
        canonical(serde_json::from_str(json).unwrap()).to_string()
    }

    #[test]
    fn spelling_does_not_change_a_call_but_values_do() {
        assert_eq!(
            text(r#"{"b": [1.0, null], "a": {"y": 2, "x": 1e2}}"#),
            text(r#"{"a":{"x":100,"y":2},"b":[1,false]}"#)
        );
        for (one, other) in
            [("1", "1.5"), ("1", r#""1""#), ("[1,2]", "[2,1]"), ("9007199254740993", "9007199254740992")]
        {
            assert_ne!(text(one), text(other));
        }
    }
}
