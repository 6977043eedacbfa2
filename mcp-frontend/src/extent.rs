//! How much a JSON text would hold once parsed, told without parsing it.

/// At least the number of values, less one. Text counts too, escaped or not, since an argument may be JSON in text.
pub fn values(json: &[u8]) -> usize {
    let rests = (0..json.len()).filter_map(|start| json.get(start..));
    let may_start_a_value = |rest: &&[u8]| {
        matches!(
            rest,
            [b',' | b'[' | b'{' | b'(', ..] | [b'\\', b'x' | b'U', ..] | [b'\\', b'u', b'0', b'0', b'0'..=b'7', ..]
        )
    };
    rests.filter(may_start_a_value).count()
}

/// How deeply lists and objects nest.
pub fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_text) = (0usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_text) {
            (b'"', _) => in_text = !in_text,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    fn documents() -> impl Strategy<Value = Value> {
        let text = r#"[\[\]{}"\\,aé]{0,6}"#;
        text.prop_map(Value::from).prop_recursive(5, 40, 4, move |inner| {
            let members = prop::collection::vec((text, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![members, prop::collection::vec(inner, 0..4).prop_map(Value::from)]
        })
    }

    /// The number of values, and the nesting.
    fn parsed(value: &Value) -> (usize, usize) {
        let inner: Vec<_> = match value {
            Value::Array(items) => items.iter().map(parsed).collect(),
            Value::Object(members) => members.values().map(parsed).collect(),
            _ => return (1, 0),
        };
        inner.iter().fold((1, 1), |(count, depth), each| (count + each.0, depth.max(each.1 + 1)))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_text_tells_what_parsing_would_give(document in documents()) {
            let (text, (count, depth)) = (document.to_string(), parsed(&document));
            prop_assert_eq!(nesting(text.as_bytes()), depth);
            for spelling in [json!(text).to_string(), text.replace(',', r"\u002c"), text.replace('[', r"\x5b"), text] {
                prop_assert!(values(spelling.as_bytes()) + 1 >= count);
            }
        }
    }

    #[test]
    fn escaped_letters_of_other_alphabets_are_no_values() {
        assert_eq!(values(br#""\u00e9\u4e2d\n\"""#), 0);
    }
}
