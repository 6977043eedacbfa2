//! `{"$ref": N}` in a batch. Until step N has run, a reserved id stands for the record that it creates, so that the
//! policy can check every step beforehand.

use std::collections::BTreeSet;

use odoo_firewall_rules::{Call, Code, Refusal};
use serde_json::{Value, json};

const KEY: &str = "$ref";
const FIRST_RESERVED_ID: i64 = 2_000_000_000;

/// One reserved id for each step. The default reserves none.
#[derive(Debug, Clone, Copy, Default)]
pub struct Placeholders {
    first: i64,
    count: i64,
}

impl Placeholders {
    /// Reserves ids that the batch does not hold as numbers of its own.
    pub fn avoiding(calls: &[Call]) -> Self {
        let mut taken = BTreeSet::new();
        calls.iter().flat_map(arguments).for_each(|value| collect_large_numbers(value, &mut taken));
        let count = i64::try_from(calls.len()).unwrap_or(i64::MAX);
        let free = |first: i64, number: i64| if number < first.saturating_add(count) { number + 1 } else { first };
        Self { first: taken.into_iter().fold(FIRST_RESERVED_ID, free), count }
    }

    pub fn id_of(self, step: usize) -> Option<i64> {
        i64::try_from(step).ok().filter(|step| *step < self.count).map(|step| self.first + step)
    }

    pub fn step_of(self, id: i64) -> Option<usize> {
        usize::try_from(id.checked_sub(self.first).filter(|step| *step < self.count)?).ok()
    }

    pub fn is_real(self, id: i64) -> bool {
        self.step_of(id).is_none()
    }

    fn step_in(self, value: &Value) -> Option<usize> {
        self.step_of(value.as_i64()?)
    }

    /// The path to each placeholder in `value`, with its step.
    pub fn locate(self, value: &Value) -> Vec<(Vec<Value>, usize)> {
        let inside = |part: Value, item: &Value| {
            self.locate(item).into_iter().map(move |(path, step)| ([vec![part.clone()], path].concat(), step))
        };
        match value {
            _ if self.count == 0 => Vec::new(),
            Value::Array(items) => items.iter().enumerate().flat_map(|(at, item)| inside(at.into(), item)).collect(),
            Value::Object(map) => map.iter().flat_map(|(key, item)| inside(key.as_str().into(), item)).collect(),
            _ => self.step_in(value).map(|step| (Vec::new(), step)).into_iter().collect(),
        }
    }

    /// Spells each placeholder as the client did.
    pub fn spell(self, value: &mut Value) {
        self.replace(value, &|step| json!({ KEY: step }));
    }

    /// A copy of the call with the id that each step made.
    pub fn resolve(self, call: &Call, made: &[Option<i64>]) -> Call {
        let mut call = call.clone();
        for value in call.args.iter_mut().chain(call.kwargs.values_mut()) {
            self.replace(value, &|step| made.get(step).copied().flatten().into());
        }
        call
    }

    fn replace(self, value: &mut Value, with: &impl Fn(usize) -> Value) {
        if let Some(step) = self.step_in(value) {
            *value = with(step);
        } else if self.count > 0 {
            children(value).for_each(|child| self.replace(child, with));
        }
    }
}

/// A copy of the call in which each `{"$ref": N}` is the id that `id_of` gives.
pub fn substitute(call: &Call, id_of: &impl Fn(usize) -> Result<i64, Refusal>) -> Result<Call, Refusal> {
    let mut call = call.clone();
    call.args.iter_mut().chain(call.kwargs.values_mut()).try_for_each(|value| substitute_in(value, id_of))?;
    Ok(call)
}

fn substitute_in(value: &mut Value, id_of: &impl Fn(usize) -> Result<i64, Refusal>) -> Result<(), Refusal> {
    let Some(reference) = value.as_object().filter(|map| map.contains_key(KEY)) else {
        return children(value).try_for_each(|child| substitute_in(child, id_of));
    };
    let step = reference.get(KEY).and_then(Value::as_u64).filter(|_| reference.len() == 1);
    let step = step.and_then(|step| usize::try_from(step).ok()).ok_or_else(|| {
        Refusal::new(Code::BadRequest, r#"Write a reference as {"$ref": N}, where N is an earlier step, from 0."#)
    })?;
    *value = id_of(step)?.into();
    Ok(())
}

fn arguments(call: &Call) -> impl Iterator<Item = &Value> {
    call.args.iter().chain(call.kwargs.values())
}

fn children(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    let (items, map) = match value {
        Value::Array(items) => (Some(items), None),
        Value::Object(map) => (None, Some(map)),
        _ => (None, None),
    };
    items.into_iter().flatten().chain(map.into_iter().flat_map(|map| map.values_mut()))
}

/// Text and floats count too: Odoo and the policy take `"7"` and `7.0` for an id in places.
fn collect_large_numbers(value: &Value, found: &mut BTreeSet<i64>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_large_numbers(item, found)),
        Value::Object(map) => map.values().for_each(|item| collect_large_numbers(item, found)),
        _ => found.extend(super::values::id_in(value).filter(|number| *number >= FIRST_RESERVED_ID)),
    }
}

#[cfg(test)]
mod tests {
    use odoo_firewall_rules::Style;
    use proptest::prelude::*;

    use super::*;

    fn call(args: Vec<Value>) -> Call {
        Call { model: "m".into(), method: "write".into(), args, kwargs: Default::default(), style: Style::Positional }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn only_references_become_placeholders_whatever_numbers_the_batch_holds(
            offsets in prop::collection::vec(-3..20_i64, 0..12),
        ) {
            let numbers: Vec<i64> = offsets.iter().map(|offset| FIRST_RESERVED_ID + offset).collect();
            let sent = json!({"amounts": numbers, "lines": [[4, {"$ref": 1}]]});
            let calls = vec![call(vec![sent.clone()]); 3];
            let placeholders = Placeholders::avoiding(&calls);

            let mut checked = substitute(&calls[2], &|step| Ok(placeholders.id_of(step).unwrap())).unwrap().args.remove(0);

            prop_assert_eq!(placeholders.locate(&checked), vec![(vec![json!("lines"), json!(0), json!(1)], 1)]);
            placeholders.spell(&mut checked);
            prop_assert_eq!(checked, sent);
        }
    }

    #[test]
    fn a_malformed_reference_is_refused() {
        for reference in [json!({"$ref": -1}), json!({"$ref": "0"}), json!({"$ref": 0, "field": "name"})] {
            assert_eq!(substitute(&call(vec![reference]), &|_| Ok(1)).unwrap_err().code, Code::BadRequest);
        }
    }
}
