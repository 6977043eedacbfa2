//! Bounds on what one event can put on disk.

use serde_json::Value;

use crate::{Event, digest};

const LONGEST_VALUE: usize = 64 * 1024;
const LONGEST_NAME: usize = 128;
pub const LONGEST_MESSAGE: usize = 2048;
const LONGEST_REFUSAL: usize = 600;
const MOST_REFUSED_IDS: usize = 50;

pub fn text(text: &mut String, longest: usize) {
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push('…');
    }
}

/// A very long value, such as a file, is kept as its start, its length and its hash.
pub fn values(event: &mut Event) {
    text(&mut event.message, LONGEST_MESSAGE);
    for change in &mut event.writes {
        change.before.iter_mut().chain([&mut change.values]).flat_map(|row| row.values_mut()).for_each(value);
    }
}

fn value(item: &mut Value) {
    match item {
        Value::String(long) if long.len() > LONGEST_VALUE => {
            let summary = format!(" ({} bytes, digest {})", long.len(), digest::hash(None, &[long.as_bytes()]));
            text(long, LONGEST_NAME);
            long.push_str(&summary);
        }
        Value::Array(items) => items.iter_mut().for_each(value),
        Value::Object(items) => items.values_mut().for_each(value),
        _ => {}
    }
}

/// Anyone can cause a refusal, so each is small.
pub fn refusal(event: &mut Event) {
    let Event { login, model, method, rule, request_id, address, idempotency_key, .. } = event;
    for name in [login, model, method, rule, request_id, address, idempotency_key] {
        text(name, LONGEST_NAME);
    }
    text(&mut event.message, LONGEST_REFUSAL);
    event.ids.truncate(MOST_REFUSED_IDS);
    event.writes.clear();
    if serde_json::to_string(&event.details).is_ok_and(|details| details.len() > LONGEST_REFUSAL) {
        event.details.clear();
    }
}
